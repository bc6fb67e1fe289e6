//! MESOS-7323: an agent returns with a task in a role that its framework has left, and the
//! framework gets offers in that role again.

use super::layer::{AllocatorStep, flaws};
use crate::allocator::{Allocation, Call, Input};
use crate::outbox::Result;

flaws! {
    /// Adding an agent activates a framework in a role that it has left
    "add-agent-activates-dropped-role": Ticket("MESOS-7323"),
        mirrors "HierarchicalAllocatorProcess::addSlave" => Allocator(activate_in_role);
}

fn activate_in_role(step: &mut AllocatorStep) -> Result {
    step.run()?;
    let Input::Call(Call::AddAgent { used, .. }) = &step.input else { return Ok(()) };
    for Allocation { framework, role, .. } in used {
        if step.before.frameworks().get(framework).is_some_and(|it| !it.tracked.contains(role)) {
            step.actor.framework_sorter(role)?.set_active(framework, true)?;
        }
    }
    Ok(())
}
