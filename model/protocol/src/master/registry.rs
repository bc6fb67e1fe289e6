//! What outlives a master. Tasks, operations and reservations are not here: agents report them.

use serde::{Deserialize, Serialize};

use crate::allocator::Weight;
use crate::collections::{Map, Set};
use crate::ids::AgentId;
use crate::quota::Quota;
use crate::role::Role;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Registry {
    pub agents: Map<AgentId, RegistryStatus>,
    pub quotas: Map<Role, Quota>,
    pub weights: Map<Role, Weight>,
    /// The agents that an operator has taken out of offers. None of them is gone.
    #[serde(default)]
    pub deactivated: Set<AgentId>,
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
    Deactivated(AgentId, bool),
}

impl Registry {
    pub fn apply(&mut self, change: RegistryChange) {
        match change {
            RegistryChange::Agent(agent, status) => {
                self.agents.insert(agent, status);
                if status == RegistryStatus::Gone {
                    self.deactivated.remove(&agent);
                }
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
            // The write may have waited behind one that removes the agent.
            RegistryChange::Deactivated(agent, true) if self.is_member(agent) => {
                self.deactivated.insert(agent);
            }
            RegistryChange::Deactivated(agent, _) => {
                self.deactivated.remove(&agent);
            }
        }
    }

    pub fn status(&self, agent: AgentId) -> Option<RegistryStatus> {
        self.agents.get(&agent).copied()
    }

    /// Whether the agent is admitted or unreachable.
    pub fn is_member(&self, agent: AgentId) -> bool {
        self.status(agent).is_some_and(|status| status != RegistryStatus::Gone)
    }
}
