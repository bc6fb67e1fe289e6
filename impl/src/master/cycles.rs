//! When the allocator runs a cycle. The proofs allow one at any moment, over any agents.
//!
//! There is one at each tick of the allocation interval, unless it could change nothing. There is
//! also a *prompt* one as soon as something has come free, over just the agents concerned.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use reckon_protocol::allocator::{Call, Input, Ties};
use reckon_protocol::ids::AgentId;

use crate::clock;

pub struct Cycles {
    interval: Duration,
    origin: Instant,
    /// The next tick. There is none while the last cycle granted nothing and nothing has changed.
    tick: Option<Instant>,
    prompt_agents: BTreeSet<AgentId>,
    is_prompt_everywhere: bool,
}

impl Cycles {
    pub fn new(interval: Duration) -> Self {
        let (origin, prompt_agents) = (Instant::now(), BTreeSet::new());
        Self { interval, origin, tick: None, prompt_agents, is_prompt_everywhere: false }
    }

    pub fn note_change(&mut self) {
        self.tick.get_or_insert_with(|| {
            let now = Instant::now();
            let past = (now - self.origin).as_nanos() % self.interval.as_nanos();
            now + self.interval - Duration::from_nanos(past as u64)
        });
    }

    pub fn prompt_on(&mut self, agent: AgentId) {
        self.prompt_agents.insert(agent);
    }

    pub fn prompt_everywhere(&mut self) {
        self.is_prompt_everywhere = true;
    }

    /// Asks for a prompt cycle wherever this call may leave something to grant.
    pub fn prompt_after(&mut self, call: &Call) {
        match *call {
            Call::Recover { agent, .. }
            | Call::SetTarget { agent, .. }
            | Call::ReplaceTotal { agent, .. } => self.prompt_on(agent),
            Call::AddFramework { .. }
            | Call::UpdateFramework { .. }
            | Call::ActivateFramework { .. }
            | Call::Revive { .. }
            | Call::SetQuota { .. }
            | Call::SetPaused(false) => self.prompt_everywhere(),
            Call::RemoveFramework { .. }
            | Call::DeactivateFramework { .. }
            | Call::Suppress { .. }
            | Call::AddAgent { .. }
            | Call::RemoveAgent { .. }
            | Call::ActivateAgent { .. }
            | Call::DeactivateAgent { .. }
            | Call::Convert { .. }
            | Call::AddCopies { .. }
            | Call::SetWeight { .. }
            | Call::SetPaused(true) => {}
        }
    }

    pub fn next_time(&self) -> Option<Instant> {
        let is_prompt = self.is_prompt_everywhere || !self.prompt_agents.is_empty();
        is_prompt.then(Instant::now).or(self.tick)
    }

    pub fn take_due(&mut self) -> Option<Input> {
        self.tick.take_if(|tick| *tick <= Instant::now())?;
        Some(Input::ShuffledCycle { seed: clock::random() })
    }

    pub fn take_prompt(&mut self) -> Option<Input> {
        let agents = Vec::from_iter(std::mem::take(&mut self.prompt_agents));
        if std::mem::take(&mut self.is_prompt_everywhere) {
            return Some(Input::ShuffledCycle { seed: clock::random() });
        }
        (!agents.is_empty()).then(|| Input::Cycle { agents, ties: Ties::default() })
    }
}
