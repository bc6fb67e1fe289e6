//! The allocator's gauges beside the master's state. They are sums over the cluster, so the
//! properties are shown one agent and one framework that stand for all.

use reckon_protocol::ids::Epoch;
use reckon_protocol::resources::{Amount, Quantities, Resource, Resources};
use reckon_protocol::role::Role;
use reckon_spec::State as Function;
use reckon_spec::projections::{AgentBook, Books};
use reckon_wire::metrics::{GAUGED, Metrics, allocated_gauge, total_gauge};
use reckon_wire::state::{Agent, State};

use super::Judge;
use super::agents::reserved_disk;
use super::names::{ALL_AGENTS, ALL_FRAMEWORKS};

/// Of each resource that has its gauges.
pub struct Comparison(Vec<Row>);

/// The allocator's figure first, and then the master's.
struct Row {
    name: &'static str,
    total: [Amount; 2],
    held: [Amount; 2],
}

impl Comparison {
    pub fn new(state: &State, metrics: &Metrics) -> Self {
        let [mut total, mut held, mut twice] = <[Quantities; 3]>::default();
        for agent in state.agents.values() {
            total.add(&agent.total.quantities());
            held.add(&held_on(agent, state.is_detailed));
            if !state.is_detailed {
                twice.add(&possibly_twice(agent));
            }
        }
        let least = held.saturating_sub(&twice);
        let rows = GAUGED.into_iter().filter_map(|name| {
            let allocated = metrics.amount(&allocated_gauge(name))?;
            Some(Row {
                name,
                total: [metrics.amount(&total_gauge(name))?, total.get(name)],
                held: [allocated, allocated.clamp(least.get(name), held.get(name))],
            })
        });
        Self(rows.collect())
    }

    /// By how many thousandths the allocator's total and allocation exceed the master's, for each
    /// resource in which they differ.
    pub fn differences(&self) -> Vec<(&'static str, [i128; 2])> {
        let excess = |[kept, known]: [Amount; 2]| {
            i128::from(kept.thousandths()) - i128::from(known.thousandths())
        };
        let all = self.0.iter().map(|row| (row.name, [row.total, row.held].map(excess)));
        all.filter(|(_, excess)| *excess != [0, 0]).collect()
    }

    /// One snapshot can catch a grant on its way to the master. Unless its options say otherwise,
    /// Mesos grants nothing without cpus or memory.
    pub fn doubt_of_one_reading(&self) -> Option<&'static str> {
        let may_be_a_grant = self.differences().iter().any(|(name, _)| *name != "disk");
        may_be_a_grant.then_some("an offer may have been on its way, which --master can rule out")
    }

    pub(super) fn judge(&self, doubt: Option<&str>, judge: &mut Judge) {
        if self.0.is_empty() {
            return;
        }
        let [kept, known] = [0, 1].map(|side| {
            let resources = |figure: fn(&Row) -> [Amount; 2]| {
                let entries = self.0.iter().map(|it| Resource::scalar(it.name, figure(it)[side]));
                Resources::sum(entries).expect("no name is there twice")
            };
            let book = AgentBook {
                active: true,
                epoch: Epoch::default(),
                target: resources(|it| it.total),
                held: [((ALL_FRAMEWORKS, Role::any()), resources(|it| it.held))].into(),
            };
            Books { agents: [(ALL_AGENTS, book)].into(), ..Books::default() }
        });
        judge.show(doubt, |function| {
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
