//! What one client, or one group of clients, holds.

use serde::{Deserialize, Serialize};

use crate::collections::Map;
use crate::ids::AgentId;
use crate::outbox::Result;
use crate::resources::{Conversion, Quantities, Resources};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Account {
    pub(crate) agents: Map<AgentId, Resources>,
    pub(crate) quantities: Quantities,
    /// Zero, unless the sorter counts grants.
    pub(super) grants: u64,
}

impl Account {
    /// What is held on each agent, copy by copy. No entry is empty.
    pub fn agents(&self) -> &Map<AgentId, Resources> {
        &self.agents
    }

    /// The sum over the agents. A shared volume counts once, however many copies are held.
    pub fn quantities(&self) -> &Quantities {
        &self.quantities
    }

    pub(super) fn add(&mut self, agent: AgentId, new: &Resources) -> Result {
        if !new.is_empty() {
            let held = self.agents.or_default(agent);
            self.quantities.add(&quantities_beside(new, held));
            held.add(new)?;
        }
        Ok(())
    }

    pub(super) fn subtract(&mut self, agent: AgentId, old: &Resources) -> Result {
        let mut held = self.agents.remove(&agent).unwrap_or_default();
        let result = held.subtract(old);
        let freed = quantities_beside(old, &held);
        if !held.is_empty() {
            self.agents.insert(agent, held);
        }
        result?;

        Ok(self.quantities.subtract(&freed)?)
    }

    pub(super) fn convert(
        &mut self,
        agent: AgentId,
        Conversion { consumed, converted }: &Conversion,
    ) -> Result {
        self.subtract(agent, consumed)?;
        self.add(agent, converted)
    }
}

/// What `resources` weigh beside `others`: a shared volume that both have weighs nothing.
fn quantities_beside(resources: &Resources, others: &Resources) -> Quantities {
    resources
        .quantities_where(|entry| !entry.is_shared() || !others.contains(&entry.clone().into()))
}
