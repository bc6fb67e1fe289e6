//! The allocator's gauges beside the master's state. They are sums over the cluster, so the
//! properties are shown one agent and one framework that stand for all.

use reckon_protocol::allocator::{self, Allocation};
use reckon_protocol::ids::Epoch;
use reckon_protocol::resources::{Amount, Quantities, Resource, Resources};
use reckon_protocol::role::Role;
use reckon_spec::State as Function;
use reckon_spec::prelude::sum;
use reckon_spec::projections::{AgentBook, Books};
use reckon_wire::metrics::{GAUGED, Metrics, allocated_gauge, total_gauge};
use reckon_wire::state::{Agent, State};

use super::Judge;
use super::agents::{is_absent, reserved_disk};
use super::names::{ALL_AGENTS, ALL_FRAMEWORKS};

pub struct Comparison {
    /// Of each resource that has its gauges.
    rows: Vec<Row>,
    is_detailed: bool,
}

/// The allocator's figure first, and then the master's.
struct Row {
    name: &'static str,
    total: [Amount; 2],
    held: [Amount; 2],
    /// The allocator's total and what must fit into it: nothing revocable, and a shared volume once.
    firm: [Amount; 2],
}

impl Comparison {
    pub fn new(state: &State, metrics: &Metrics) -> Self {
        let [mut total, mut revocable, mut held, mut twice, mut firm, mut outlasting] =
            <[Quantities; 6]>::default();
        for agent in state.agents.values() {
            total.add(&agent.total.quantities());
            revocable.add(&agent.total.quantities_where(Resource::is_revocable));
            held.add(&held_on(agent, state.is_detailed));
            let all = sum(agent.used.values().chain(agent.offered.values())).unwrap_or_default();
            let beyond = all.saturating_sub(&agent.total);
            outlasting
                .add(&beyond.quantities_where(|it| it.is_revocable() || is_absent(agent, it)));
            if state.is_detailed {
                firm.add(&all.non_revocable().quantities());
            } else {
                twice.add(&possibly_twice(agent));
            }
        }
        let loose = held.saturating_sub(&firm);
        let least = held.saturating_sub(&twice);
        let rows = GAUGED.into_iter().filter_map(|name| {
            let allocated = metrics.amount(&allocated_gauge(name))?;
            let (kept, known) = (metrics.amount(&total_gauge(name))?, total.get(name));
            // An allocator may keep what has left the view for as long as that is in use.
            let is_draining = !outlasting.get(name).is_zero();
            Some(Row {
                name,
                total: [kept, if is_draining { known.max(kept) } else { known }],
                held: [allocated, allocated.clamp(least.get(name), held.get(name))],
                firm: [
                    kept.saturating_sub(revocable.get(name)),
                    allocated.saturating_sub(loose.get(name)),
                ],
            })
        });
        Self { rows: rows.collect(), is_detailed: state.is_detailed }
    }

    /// By how many thousandths the allocator's total and allocation exceed the master's, for each
    /// resource in which they differ.
    pub fn differences(&self) -> Vec<(&'static str, [i128; 2])> {
        let excess = |[kept, known]: [Amount; 2]| {
            i128::from(kept.thousandths()) - i128::from(known.thousandths())
        };
        let all = self.rows.iter().map(|row| (row.name, [row.total, row.held].map(excess)));
        all.filter(|(_, excess)| *excess != [0, 0]).collect()
    }

    /// One snapshot can catch a grant on its way to the master. Unless its options say otherwise,
    /// Mesos grants nothing without cpus or memory.
    pub fn doubt_of_one_reading(&self) -> Option<&'static str> {
        let may_be_a_grant = self.differences().iter().any(|(name, _)| *name != "disk");
        may_be_a_grant.then_some("an offer may have been on its way, which --master can rule out")
    }

    pub(super) fn judge(&self, doubt: Option<&str>, judge: &mut Judge) {
        if self.rows.is_empty() {
            return;
        }
        let column = |figures: fn(&Row) -> [Amount; 2], side: usize| {
            let entries = self.rows.iter().map(|it| Resource::scalar(it.name, figures(it)[side]));
            Resources::sum(entries).expect("no name is there twice")
        };
        let (framework, role, epoch) = (ALL_FRAMEWORKS, Role::any(), Epoch::default());
        let [kept, known] = [0, 1].map(|side| {
            let held = [((framework, role.clone()), column(|it| it.held, side))].into();
            let book = AgentBook { active: true, epoch, target: column(|it| it.total, side), held };
            Books { agents: [(ALL_AGENTS, book)].into(), ..Books::default() }
        });
        let [total, resources] = [0, 1].map(|side| column(|it| it.firm, side));
        let allocations = vec![Allocation { framework, role, resources }];
        let all =
            allocator::Agent { epoch, active: true, target: total.clone(), total, allocations };
        judge.show(doubt, |function| {
            if let Function::AllocatorOnAgent(ask) = function {
                return self.is_detailed.then(|| ask(ALL_AGENTS, &all));
            }
            let Function::Books(ask) = function else { return None };
            Some(ask(&kept, &known))
        });
    }
}

/// As the allocator's gauge counts: revocable resources too, and a shared volume once for each role.
fn held_on(agent: &Agent, is_detailed: bool) -> Quantities {
    let mut held = Quantities::new();
    agent.used.values().for_each(|used| held.add(&used.quantities()));
    for (role, offered) in &agent.offered {
        let shared = agent.used.get(role).filter(|_| is_detailed).map(Resources::shared);
        held.add(&offered.once().saturating_sub(&shared.unwrap_or_default()).quantities());
    }
    held
}

/// `/state` cannot tell whether a role's offers and its tasks have the same shared volume.
fn possibly_twice(agent: &Agent) -> Quantities {
    let disk = |sums: &reckon_wire::state::ByRole| {
        sums.values().map(|it| it.quantities().get("disk")).max().unwrap_or(Amount::ZERO)
    };
    let both = disk(&agent.used).min(disk(&agent.offered));
    Quantities::from_iter((!reserved_disk(agent).is_zero()).then_some(("disk", both)))
}
