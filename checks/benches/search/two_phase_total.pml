/*
 * The two-phase total of docs/protocol.md, for Spin: one framework, and agents whose revocable
 * estimate swings between one cpu and none. Its states are far simpler than the real protocol's:
 * a few bytes for each agent, with no sorters, roles, sessions, statuses or acknowledgements.
 *
 *     spin -DAGENTS=2 [-DMESOS_4442] -run -E two_phase_total.pml
 */

#ifndef AGENTS
#define AGENTS 2
#endif
#ifndef ESTIMATES
#define ESTIMATES 2
#endif
#ifndef LAUNCHES
#define LAUNCHES 2
#endif

/* For each agent, a queue holds at most one message for each estimate and one about the cpu.
 * A send that found a queue full would be an error, so no run is cut off by these sizes. */
#define ROOM (ESTIMATES + 1)

mtype = { set_target, recover, offer, rescind, accept, decline, estimate, ended };

chan calls = [AGENTS * ROOM] of { mtype, byte, bit };   /* to the allocator: agent, amount */
chan grants = [AGENTS] of { byte, byte };               /* from it: agent, epoch */
chan events = [AGENTS * ROOM] of { mtype, byte, byte }; /* to the framework: agent, offer */
chan answers = [AGENTS * ROOM] of { mtype, byte, byte };
chan reports[AGENTS] = [ROOM] of { mtype, bit };        /* from each agent: amount */

/* An offer is named by the epoch in which it was made. No offer is 0. */
typedef Books { bit total; bit target; bit allocated; byte epoch };
typedef Record { bit view; bit used; byte epoch; byte offered };
typedef Machine { bit pool; bit launching; bit running; byte estimates };

Books allocator[AGENTS];
Record master[AGENTS];
Machine agent[AGENTS];
byte held[AGENTS];
byte launches;

/* The message at hand, which is no part of the state. */
hidden byte kind, at, number;

inline allocator_hears() {
    calls ? kind, at, number;
    if
    :: kind == set_target ->
        allocator[at].target = number;
        allocator[at].epoch++;
#ifdef MESOS_4442
        allocator[at].total = number;
#endif
    :: kind == recover -> allocator[at].allocated--
    fi;
    if
    :: allocator[at].target >= allocator[at].allocated -> allocator[at].total = allocator[at].target
    :: else
    fi;
    /* total-contains-allocated */
    assert(allocator[at].allocated <= allocator[at].total);
    /* allocator-matches-master */
    assert(len(calls) > 0 || len(grants) > 0
        || allocator[at].allocated == (master[at].offered > 0) + master[at].used)
}

inline master_hears_allocator() {
    grants ? at, number;
    if
    :: number == master[at].epoch -> master[at].offered = number; events ! offer, at, number
    :: else -> calls ! recover, at, 1
    fi
}

inline master_hears_framework() {
    answers ? kind, at, number;
    if
    :: number != master[at].offered /* It was rescinded. */
    :: number == master[at].offered && kind == decline ->
        master[at].offered = 0;
        calls ! recover, at, 1
    :: number == master[at].offered && kind == accept ->
        master[at].offered = 0;
        master[at].used = 1;
        agent[at].launching = 1
    fi
}

inline master_hears_agent(a) {
    reports[a] ? kind, number;
    if
    :: kind == ended -> master[a].used = 0; calls ! recover, a, 1
    :: kind == estimate ->
        master[a].view = number;
        master[a].epoch++;
        calls ! set_target, a, number;
        if
        :: master[a].offered > 0 && master[a].view == 0 ->
            events ! rescind, a, master[a].offered;
            master[a].offered = 0;
            calls ! recover, a, 1
        :: else
        fi
    fi
}

inline framework_hears() {
    events ? kind, at, number;
    held[at] = (kind == offer -> number : 0)
}

/* The agent refuses or evicts a task that does not fit. */
inline make_fit(a) {
    if
    :: agent[a].running > agent[a].pool -> agent[a].running = 0; reports[a] ! ended, 0
    :: else
    fi
}

active proctype deliveries() {
    do
    :: d_step { nempty(calls) -> allocator_hears() }
    :: d_step { nempty(grants) -> master_hears_allocator() }
    :: d_step { nempty(answers) -> master_hears_framework() }
    :: d_step { nempty(events) -> framework_hears() }
    od
}

/* All that can happen about one agent. */
#define a (_pid - 1)
active [AGENTS] proctype lane() {
    do
    :: d_step { /* An allocation cycle grants what is free in both the total and the target. */
        allocator[a].total && allocator[a].target && !allocator[a].allocated ->
        allocator[a].allocated = 1;
        grants ! a, allocator[a].epoch
    }
    :: d_step { held[a] > 0 -> answers ! decline, a, held[a]; held[a] = 0 }
    :: d_step {
        held[a] > 0 && launches < LAUNCHES ->
        launches++;
        answers ! accept, a, held[a];
        held[a] = 0
    }
    :: d_step { agent[a].launching -> agent[a].launching = 0; agent[a].running = 1; make_fit(a) }
    :: d_step { agent[a].running -> agent[a].running = 0; reports[a] ! ended, 0 }
    :: d_step {
        agent[a].estimates < ESTIMATES ->
        agent[a].estimates++;
        agent[a].pool = !agent[a].pool;
        reports[a] ! estimate, agent[a].pool;
        make_fit(a)
    }
    :: d_step { nempty(reports[a]) -> master_hears_agent(a) }
    od
}
