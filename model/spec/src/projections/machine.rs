//! Whole actors side by side, for the properties of a cluster at rest.

use reckon_protocol::agent::Agent;
use reckon_protocol::allocator::{Allocator, Effect, Input};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, FrameworkId};
use reckon_protocol::master::{AgentRecord, Master, RegistryStatus};
use reckon_protocol::outbox::Outbox;
use reckon_protocol::provider::Provider;
use reckon_protocol::resources::{Quantities, Resource, Resources};

use crate::history::{AgentHistory, FrameworkHistory, OwnerHistory};

/// One agent with its providers, and the master.
pub struct Machine<'a> {
    pub id: AgentId,
    pub master: &'a Master,
    pub agent: &'a Agent,
    pub history: &'a AgentHistory,
    pub providers: Vec<(&'a Provider, &'a OwnerHistory)>,
}

impl Machine<'_> {
    pub fn record(&self) -> Option<&AgentRecord> {
        self.master.agents.get(&self.id)
    }

    pub fn is_gone(&self) -> bool {
        self.master.registry.agents.get(&self.id) == Some(&RegistryStatus::Gone)
    }
}

pub struct Frameworks<'a>(pub Vec<(FrameworkId, &'a FrameworkHistory)>);

impl Frameworks<'_> {
    pub fn subscribed(&self) -> impl Iterator<Item = (FrameworkId, &FrameworkHistory)> {
        self.0.iter().copied().filter(|(_, history)| history.subscribed)
    }

    /// Whether anybody is there to acknowledge the framework's statuses.
    pub fn is_answered_for(&self, id: FrameworkId, master: &Master) -> bool {
        master.completed.contains(&id) || self.subscribed().any(|(it, _)| it == id)
    }
}

pub struct Cluster<'a> {
    pub master: &'a Master,
    pub machines: Vec<Machine<'a>>,
    pub frameworks: Frameworks<'a>,
    pub next_cycle: &'a NextCycle,
    /// As the operator has configured it.
    pub min_allocatable: &'a [Quantities],
}

/// What the allocator's next cycle would do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NextCycle {
    /// It grants something unshared, so only a later state shows what is withheld for good.
    Progresses,
    /// It grants at most these shared volumes, which stay free however often they are granted.
    Repeats(Vec<(AgentId, Resources)>),
}

impl NextCycle {
    pub fn of(config: &Config, allocator: &Allocator) -> Self {
        let mut out = Outbox::default();
        config.step(&mut allocator.clone(), Input::ShuffledCycle { seed: 0 }, &mut out);
        let grants = out.effects.into_iter().filter_map(|effect| match effect {
            Effect::Grant(grant) => Some((grant.agent, grant.allocation.resources)),
            Effect::StartTimer { .. } => None,
        });
        let grants: Vec<_> = grants.collect();
        let has_unshared = grants.iter().any(|(_, it)| !it.iter().all(Resource::is_shared));
        if has_unshared || out.failure.is_some() { Self::Progresses } else { Self::Repeats(grants) }
    }
}
