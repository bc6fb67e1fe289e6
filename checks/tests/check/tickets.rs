//! Each ticket's own steps lead to the ticket's own ending.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use reckon_check::narrate::events;
use reckon_cluster::{Actor, Cluster, Message, Node, successors};
use reckon_protocol::flaws::Flaw;
use reckon_protocol::ids::{AgentId, FrameworkId};
use reckon_search::{Cell, Judge, System, Trace};

use crate::support::{TICKETS, bundled, check, cluster};

const AGENT: AgentId = AgentId(1);

struct Script {
    cluster: Arc<Cluster>,
    trace: Trace<Cluster>,
}

impl Script {
    fn of(scenario: &str, flaws: &[&str]) -> Self {
        let cluster = cluster(&bundled(scenario), flaws);
        Self { trace: Trace::new(&cluster), cluster }
    }

    /// Takes the fewest steps, none of them a fault, and then one that begins with these words.
    #[track_caller]
    fn then(mut self, words: &str) -> Self {
        let start = (self.trace.last_state().clone(), self.trace.indices.clone());
        let (mut seen, mut queue) = (HashSet::new(), VecDeque::from([start]));
        while let Some((state, path)) = queue.pop_front().filter(|_| seen.len() < 50_000) {
            for (index, next) in successors(&self.cluster, &state).into_iter().enumerate() {
                let (event, path) =
                    (events::of(&self.cluster, &next.step), [&path[..], &[index]].concat());
                if format!("{} {}", event.actor, event.words).starts_with(words) {
                    self.trace = Trace::from_indices(&*self.cluster, &path).unwrap();
                    return self;
                }
                let is_fault = matches!(next.step.parts[0].input, Message::Fault(_));
                if !is_fault && seen.insert(next.state.clone()) {
                    queue.push_back((next.state, path));
                }
            }
        }
        panic!("nothing leads to `{words}`");
    }

    /// Delivers all that is on its way.
    #[track_caller]
    fn then_rest(mut self) -> Self {
        let cluster = &*self.cluster;
        while self.trace.extend(cluster, |_, _, next| matches!(next.step.source, Cell::Channel(_)))
        {
        }
        assert!(cluster.is_quiescent(&self.trace.last_state().facts(cluster)));
        self
    }

    fn node(&self, actor: Actor) -> &Node {
        &self.trace.last_state().nodes[self.cluster.layout.node(actor).0]
    }

    fn record(&self) -> &reckon_protocol::master::AgentRecord {
        self.node(Actor::Master).master().master.agents.get(&AGENT).unwrap()
    }

    /// The allocator's total, and what it has allocated.
    fn books(&self) -> [String; 2] {
        let agent = self.node(Actor::Allocator).allocator().agents().get(&AGENT).unwrap();
        [agent.total.to_string(), agent.allocated().unwrap().to_string()]
    }

    fn is_in_flight(&self, name: &str) -> bool {
        let mut messages = self.trace.last_state().channels.iter().flat_map(|it| it.messages());
        messages.any(|message| events::phrase(message).unwrap().name() == name)
    }

    #[track_caller]
    fn breaks(&self, property: &str) -> String {
        let judge = Judge::new(&*self.cluster);
        let broken =
            judge.violations(&self.cluster, self.trace.last_step(), self.trace.last_state());
        broken.into_iter().find(|(id, _)| judge.properties[*id].name == property).expect(property).1
    }
}

fn mesos_1_11() -> Vec<&'static str> {
    Flaw::all().filter(|flaw| flaw.about().in_mesos_1_11).map(|flaw| flaw.name()).collect()
}

fn revocable_cpu_on_offer(flaws: &[&str]) -> Script {
    Script::of("mesos-4442", flaws).then("framework-1 gets OFFER(offer-1.1.1: cpus:1; cpus{REV}:1")
}

#[test]
fn mesos_4442_with_the_offer_outstanding() {
    for flaws in [vec!["MESOS-4442"], mesos_1_11()] {
        let script = revocable_cpu_on_offer(&flaws)
            .then("allocator gets updateSlave(agent-1: revocable total {}");
        assert_eq!(script.node(Actor::Framework(FrameworkId(1))).framework().offers.len(), 1);
        assert_eq!(script.books(), ["cpus:1", "cpus:1; cpus{REV}:1"]);
        script.breaks("total-contains-allocated");
    }
}

#[test]
fn mesos_4442_with_the_launch_on_its_way() {
    let script = revocable_cpu_on_offer(&["MESOS-4442"])
        .then("master gets ACCEPT(offer-1.1.1: LAUNCH task-1 on cpus{REV}:1)")
        .then("allocator gets updateSlave(agent-1: revocable total {}");
    assert!(script.is_in_flight("RunTask") && script.record().offers.is_empty());
    assert_eq!(script.books(), ["cpus:1", "cpus{REV}:1"]);
    script.breaks("total-contains-allocated");
}

#[test]
fn the_repair_of_mesos_4442_keeps_the_total_until_the_launch_is_refused() {
    let script = revocable_cpu_on_offer(&[])
        .then("master gets ACCEPT(offer-1.1.1: LAUNCH task-1 on cpus{REV}:1)")
        .then("allocator gets setTarget(agent-1: cpus:1, ");
    assert_eq!(script.books(), ["cpus:1; cpus{REV}:1", "cpus{REV}:1"]);
    let script = script.then("framework-1 gets UPDATE(task-1: TASK_DROPPED").then_rest();
    assert_eq!(script.books(), ["cpus:1", "{}"]);
}

#[test]
fn mesos_5698_leaves_a_megabyte_in_the_quota_sorter() {
    let left_behind = |flaws| {
        let script = Script::of("mesos-5698", flaws)
            .then("allocator gets updateAllocation(agent-1: disk:1 → disk(dynamic a):1")
            .then("allocator gets removeSlave");
        let allocator = script.node(Actor::Allocator).allocator();
        assert!(allocator.agents().is_empty());
        allocator.quota_sorter().total().quantities().to_string()
    };
    assert_eq!([left_behind(&["MESOS-5698"]), left_behind(&[])], ["disk:1", "{}"]);
}

#[test]
fn mesos_8058_leaves_two_views_that_differ() {
    let views = |flaws| {
        let script = Script::of("mesos-8058", flaws)
            .then("agent-1 gets SlaveRegistered")
            .then("master gets ACCEPT(offer-1.1.1: RESERVE cpus(dynamic a):4)")
            .then("master gets UpdateSlave(own total cpus:4")
            .then("agent-1 gets ApplyOperation")
            .then_rest();
        [&script.record().view, &script.node(Actor::Agent(AGENT)).agent().disk.total]
            .map(ToString::to_string)
    };
    assert_eq!(views(&["MESOS-8058"]), ["cpus:4", "cpus(dynamic a):4"]);
    assert_eq!(views(&[]), ["cpus:4", "cpus:4"]);
}

#[test]
fn mesos_8195_leaves_the_operation_pending() {
    let lose_it = |flaws| {
        let script = Script::of("mesos-8195", flaws)
            .then("master has written to the registry")
            .then_rest()
            .then("master gets ACCEPT(offer-1.1.1: CREATE_DISK")
            .then("agent-1 loses its connection with master");
        assert!(!script.is_in_flight("ApplyOperation"));
        script.then_rest()
    };
    let script = lose_it(&["MESOS-8195"]);
    assert!(script.breaks("operations-settle").contains("stays PENDING at the master"));
    assert_eq!(script.books()[1], "disk@provider-1[RAW standard]:1");

    let repaired = lose_it(&[]);
    assert!(repaired.record().operations.is_empty());
    assert_eq!(repaired.books()[1], "{}");
}

const VOLUME: &str = "disk(a)[volume-1-1]<SHARED>:1";

#[test]
fn mesos_8850_offers_the_dead_volume_and_fails_the_sorters_check() {
    for flaws in [vec!["MESOS-8850"], mesos_1_11()] {
        let script = Script::of("mesos-8850", &flaws)
            .then(&format!("framework-2 gets OFFER(offer-1.2.1: {VOLUME}"))
            .then(&format!("allocator allocates {VOLUME} to framework-1"))
            .then("master gets ACCEPT(offer-1.2.1: DESTROY")
            .then(&format!("allocator gets updateAllocation(agent-1: {VOLUME} → disk(a):1"));
        script.breaks("total-contains-allocated");
        let script = script
            .then(&format!("framework-1 gets OFFER(offer-1.1.1: {VOLUME}"))
            .then(&format!("allocator gets recoverResources(agent-1: {VOLUME} from framework-1"));
        assert!(script.breaks("no-failed-check").contains("sorter"));
    }
}

#[test]
fn an_inline_allocator_ends_the_race_and_leaves_the_other_two_routes() {
    check("run mesos-8850-inline --flaw MESOS-8850").ends(0).says("proved over");
    for (route, last) in [("sub-role", "gets ACCEPT"), ("operator", "gets DESTROY")] {
        let run = check(&format!("run mesos-8850-{route}-inline --protocol mesos-1.11 --json"))
            .ends(1)
            .run();
        let mut properties = run["properties"].as_array().unwrap().iter();
        let broken = properties.find(|it| it["name"] == "offers-valid").unwrap();
        let event = broken["trace"].as_array().unwrap().last().unwrap()["event"].as_str().unwrap();
        assert!(event.starts_with(last) && event.contains("DESTROY"), "{event}");
    }
}

/// Stateright's own search, unreduced, finds nothing one step short of each reported trace.
#[test]
fn each_tickets_trace_is_minimal() {
    for ticket in TICKETS {
        let run = format!("run {ticket} --flaw {ticket} --json");
        let steps = check(&run).ends(1).run()["depth"].as_u64().unwrap();
        let other = |depth| {
            format!("{run} --engine stateright --no-reduce --threads 1 --max-depth {depth}")
        };
        assert_eq!(check(&other(steps - 1)).ends(3).run()["depth"], steps - 1, "{ticket}");
        assert_eq!(check(&other(steps)).ends(1).run()["depth"], steps, "{ticket}");
    }
}
