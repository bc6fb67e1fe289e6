//! MESOS-6444: a conversion edits the role sorter's total by taking off the framework's allocation.
//! That may have two copies of a shared volume, where the total has one.

use super::layer::{AllocatorStep, flaws};
use crate::allocator::{Call, Input};
use crate::outbox::Result;

flaws! {
    /// A conversion edits the role sorter's total with the framework's whole allocation, copies
    /// included
    "sorter-total-from-allocation": Ticket("MESOS-6444"),
        mirrors "HierarchicalAllocatorProcess::updateAllocation" => Allocator(subtract_allocation);
}

fn subtract_allocation(step: &mut AllocatorStep) -> Result {
    step.run()?;
    if let Input::Call(Call::Convert { agent, framework, role, .. }) = &step.input {
        let held = step.before.agent(*agent)?.held(*framework, role);
        step.before.role_sorter_total().of(*agent).subtract(&held)?;
    }
    Ok(())
}
