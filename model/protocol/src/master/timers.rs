//! The master's timeouts. Which are set follows from its state, and a host only gives them a length.

use super::{Input, Master, RegistryStatus};
use crate::ids::{AgentId, FrameworkId, Session};

/// Each holds the peer's latest session, so that a later absence is another timer. That is 0 for a
/// peer that has not yet come to this master.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    AgentAway(AgentId, Session),
    FrameworkAway(FrameworkId, Session),
}

impl Timer {
    pub fn input(self) -> Input {
        match self {
            Self::AgentAway(agent, _) => Input::AgentTimedOut(agent),
            Self::FrameworkAway(framework, _) => Input::RemoveFramework(framework),
        }
    }
}

impl Master {
    /// The timeouts that are set. Each may fire at any step, or never.
    pub fn timers(&self) -> impl Iterator<Item = Timer> {
        let agents = self.registry.agents.keys().copied();
        let agents = agents.filter(|&id| self.agent_session(id).is_none() && self.may_time_out(id));
        let agents = agents.map(|id| {
            Timer::AgentAway(
                id,
                self.known_agents.get(&id).map(|it| it.session).unwrap_or_default(),
            )
        });
        let away = self
            .frameworks
            .iter()
            .filter(|(id, it)| !it.connected && !self.completed.contains(*id));
        agents.chain(away.map(|(&id, record)| Timer::FrameworkAway(id, record.session)))
    }

    /// Whether the agent's timer is set whenever it has no connection.
    pub fn may_time_out(&self, agent: AgentId) -> bool {
        self.registry.status(agent) == Some(RegistryStatus::Admitted)
            && self.known_agents.get(&agent).is_none_or(|known| known.writes == 0)
    }
}
