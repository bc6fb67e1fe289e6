//! MESOS-9542: teardown frees the disk that a pending operation holds, and it is offered while the
//! provider converts it.

use super::layer::{MasterStep, flaws};
use crate::allocator::Call;
use crate::outbox::Result;

flaws! {
    /// Teardown removes a framework from the allocator while its operations are pending
    "teardown-frees-pending-operation": Ticket("MESOS-9542"), mirrors "Master::removeFramework"
        => Master(remove_at_once);
}

fn remove_at_once(step: &mut MasterStep) -> Result {
    step.run()?;
    if let Some(framework) = step.torn_down()
        && let Some(record) = step.actor.frameworks.get_mut(&framework)
        && !record.operations.is_empty()
    {
        record.profile = None;
        step.out.call(Call::RemoveFramework { framework });
    }
    Ok(())
}
