//! What outlives a master. Tasks, operations and reservations are not here: agents report them.

use serde::{Deserialize, Serialize};

use crate::allocator::Weight;
use crate::collections::Map;
use crate::ids::AgentId;
use crate::quota::Quota;
use crate::role::Role;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Registry {
    pub agents: Map<AgentId, RegistryStatus>,
    pub quotas: Map<Role, Quota>,
    pub weights: Map<Role, Weight>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum RegistryStatus {
    Admitted,
    /// It may return, and its tasks may still run.
    Unreachable,
    /// An operator has removed it for good.
    Gone,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum RegistryChange {
    Agent(AgentId, RegistryStatus),
    Quota(Role, Quota),
    Weight(Role, Weight),
}

impl Registry {
    pub fn apply(&mut self, change: RegistryChange) {
        match change {
            RegistryChange::Agent(agent, status) => {
                self.agents.insert(agent, status);
            }
            RegistryChange::Quota(role, quota) if quota == Quota::default() => {
                self.quotas.remove(&role);
            }
            RegistryChange::Quota(role, quota) => {
                self.quotas.insert(role, quota);
            }
            RegistryChange::Weight(role, weight) => {
                self.weights.insert(role, weight);
            }
        }
    }

    pub fn status(&self, agent: AgentId) -> Option<RegistryStatus> {
        self.agents.get(&agent).copied()
    }
}
