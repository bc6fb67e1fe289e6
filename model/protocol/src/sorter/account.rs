//! What one client, or one group of clients, holds.

use serde::{Deserialize, Serialize};

use crate::collections::Map;
use crate::flaws::{Config, Flaw};
use crate::ids::AgentId;
use crate::outbox::Result;
use crate::resources::{Conversion, Quantities, Resources};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Account {
    agents: Map<AgentId, Resources>,
    quantities: Quantities,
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

    pub(super) fn add(&mut self, config: &Config, agent: AgentId, new: &Resources) -> Result {
        let mut new = new.clone();
        if config.has(Flaw::SorterPoolsAgents) {
            new = self.agents.values().fold(new, |new, held| {
                new.saturating_sub(&held.filter(|entry| entry.amount().is_none()))
            });
        }
        if !new.is_empty() {
            let held = self.agents.or_default(agent);
            self.quantities.add(&quantities_beside(&new, held));
            held.add(&new)?;
        }
        Ok(())
    }

    pub(super) fn subtract(&mut self, config: &Config, agent: AgentId, old: &Resources) -> Result {
        let mut held = self.agents.remove(&agent).unwrap_or_default();
        let result = held.subtract(old);
        let freed = quantities_beside(old, &held);
        if !held.is_empty() {
            self.agents.insert(agent, held);
        }
        result?;
        if config.has(Flaw::SaturatingSorter) {
            self.quantities = self.quantities.saturating_sub(&freed);
            return Ok(());
        }
        Ok(self.quantities.subtract(&freed)?)
    }

    pub(super) fn convert(
        &mut self,
        config: &Config,
        agent: AgentId,
        Conversion { consumed, converted }: &Conversion,
    ) -> Result {
        let mut quantities = self.quantities.clone();
        self.subtract(config, agent, consumed)?;
        self.add(config, agent, converted)?;
        // Further copies for tasks consume nothing, and are not what this flaw is about.
        if config.has(Flaw::SorterIgnoresOtherCopies) && !consumed.is_empty() {
            quantities = quantities.saturating_sub(&consumed.quantities());
            quantities.add(&converted.quantities());
            self.quantities = quantities;
        }
        Ok(())
    }
}

/// What `resources` weigh beside `others`: a shared volume that both have weighs nothing.
fn quantities_beside(resources: &Resources, others: &Resources) -> Quantities {
    resources
        .quantities_where(|entry| !entry.is_shared() || !others.contains(&entry.clone().into()))
}
