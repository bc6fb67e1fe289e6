//! Finds the agents where a framework has something, without a scan of the cluster.

use serde::{Deserialize, Serialize};

use crate::collections::Set;
use crate::ids::{AgentId, FrameworkId};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct AgentIndex(Set<(FrameworkId, AgentId)>);

impl AgentIndex {
    pub fn set(&mut self, framework: FrameworkId, agent: AgentId, present: bool) {
        if present {
            self.0.insert((framework, agent));
        } else {
            self.0.remove(&(framework, agent));
        }
    }

    pub fn of(&self, framework: FrameworkId) -> Vec<AgentId> {
        let entries = self.0.range((framework, AgentId(0))..=(framework, AgentId(u64::MAX)));
        entries.map(|&(_, agent)| agent).collect()
    }

    pub fn agents(&self) -> impl Iterator<Item = AgentId> {
        self.0.iter().map(|&(_, agent)| agent)
    }
}
