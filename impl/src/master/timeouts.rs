//! How long the master's timeouts are. The protocol says which are set.

use std::time::Duration;

use reckon_protocol::ids::Session;
use reckon_protocol::master::Timer;

use super::Host;

/// A look at the timers takes a pass over all agents and frameworks.
pub const PACE: Duration = Duration::from_millis(100);
/// Whatever its failover timeout, a framework has this long to find a new master.
const LEAST_WAIT_AFTER_FAILOVER: Duration = Duration::from_secs(600);

impl Host {
    pub(super) fn fire_timeouts(&mut self) {
        let master = &self.node.master;
        if self.timeouts.is_due() {
            // One that was known only from its tasks goes with the last of them.
            self.frameworks.retain(|id, _| master.frameworks.contains_key(id));
        }
        let length = |timer| match timer {
            Timer::AgentAway(..) => self.settings.agent_timeout,
            Timer::FrameworkAway(id, session) => {
                let own = self.frameworks.get(&id).map(|it| it.info.failover()).unwrap_or_default();
                if session == Session::default() { own.max(LEAST_WAIT_AFTER_FAILOVER) } else { own }
            }
        };
        for timer in self.timeouts.take_due(master.timers().map(|it| (it, length(it)))) {
            self.step(timer.input());
        }
    }
}
