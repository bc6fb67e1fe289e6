//! A sorter's copy of the agents' totals.

use serde::{Deserialize, Serialize};

use crate::check;
use crate::collections::Map;
use crate::ids::AgentId;
use crate::outbox::Result;
use crate::resources::{Quantities, Resources};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Total {
    agents: Map<AgentId, Resources>,
    quantities: Quantities,
}

impl Total {
    /// No entry is empty.
    pub fn agents(&self) -> &Map<AgentId, Resources> {
        &self.agents
    }

    /// Empty for an unknown agent.
    pub fn of(&self, agent: AgentId) -> Resources {
        self.agents.get(&agent).cloned().unwrap_or_default()
    }

    /// The sum over the agents.
    pub fn quantities(&self) -> &Quantities {
        &self.quantities
    }

    /// Replaces an agent's total, and returns the old one. An empty total removes the agent.
    pub fn set(&mut self, agent: AgentId, total: Resources) -> Result<Resources> {
        let old = self.agents.remove(&agent).unwrap_or_default();
        self.quantities.subtract(&old.quantities())?;
        self.quantities.add(&total.quantities());
        if !total.is_empty() {
            self.agents.insert(agent, total);
        }
        check!(!self.quantities.is_saturated(), "the cluster's total overflows with {agent}");
        Ok(old)
    }
}
