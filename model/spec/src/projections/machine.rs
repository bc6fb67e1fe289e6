//! Whole actors side by side, for the properties of a cluster at rest.

use reckon_protocol::agent::Agent;
use reckon_protocol::allocator::Allocator;
use reckon_protocol::ids::{AgentId, FrameworkId};
use reckon_protocol::master::{AgentRecord, Master, RegistryStatus};
use reckon_protocol::provider::Provider;

use crate::history::{AgentHistory, FrameworkHistory, MasterHistory, OwnerHistory};

/// One agent with its providers, and the master.
pub struct Machine<'a> {
    pub id: AgentId,
    pub master: &'a Master,
    pub master_history: &'a MasterHistory,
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
    pub fn is_answered_for(&self, id: FrameworkId, master: &MasterHistory) -> bool {
        master.has_removed(id) || self.subscribed().any(|(it, _)| it == id)
    }
}

pub struct Cluster<'a> {
    pub allocator: &'a Allocator,
    pub machines: Vec<Machine<'a>>,
    pub frameworks: Frameworks<'a>,
}
