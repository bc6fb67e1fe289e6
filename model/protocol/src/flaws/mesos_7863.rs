//! MESOS-7863: a kill removes a task that has not started, and leaves its status to the launch.
//! That finds no task, and says nothing.

use super::layer::{AgentStep, flaws};
use crate::outbox::Result;

flaws! {
    /// A kill of a task that has not started removes it and sends no status
    "killed-update-left-to-launch": Ticket("MESOS-7863"), mirrors "Slave::killTask"
        => Agent(remove_silently);
}

fn remove_silently(step: &mut AgentStep) -> Result {
    let Some(task) = step.killed_before_start() else { return step.run() };
    step.actor.stored.tasks.remove(&task);
    step.actor.store(&mut step.out);
    Ok(())
}
