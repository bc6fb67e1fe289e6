//! MESOS-947: a kill arrives before the task has started. The agent answers that the task is lost,
//! and then starts it.

use super::layer::{AgentStep, flaws};
use crate::messages::{FromAgent, Reason, TaskState};
use crate::outbox::Result;

flaws! {
    /// A kill of a task that has not started reports it lost and lets it start
    "kill-misses-pending-task": Ticket("MESOS-947"), mirrors "Slave::killTask"
        => Agent(report_lost);
}

fn report_lost(step: &mut AgentStep) -> Result {
    let Some(task) = step.killed_before_start() else { return step.run() };
    let status = TaskState::Gone.because(Reason::KillRequested);
    step.actor.send(FromAgent::TaskUpdate { task, latest: status.clone(), status }, &mut step.out);
    Ok(())
}
