//! MESOS-621: removing an agent leaves it to later recoveries to clear the sorters, and those are
//! ignored once the agent is gone.

use super::layer::{AllocatorStep, flaws};
use crate::allocator::{Call, Input};
use crate::outbox::Result;

flaws! {
    /// Removing an agent leaves what was allocated on it charged in the sorters
    "remove-agent-keeps-sorter-allocation": Ticket("MESOS-621"),
        mirrors "HierarchicalAllocatorProcess::removeSlave" => Allocator(release_nothing);
}

fn release_nothing(step: &mut AllocatorStep) -> Result {
    if let Input::Call(Call::RemoveAgent { agent }) = step.input {
        step.actor.agent_mut(agent)?.allocations.clear();
    }
    step.run()
}
