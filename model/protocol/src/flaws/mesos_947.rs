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
    let (latest, is_executor) = (
        status.clone(),
        step.before.stored.tasks.get(&task).is_some_and(|it| it.spec.is_executor()),
    );
    step.actor.send(FromAgent::TaskUpdate { task, status, latest, is_executor }, &mut step.out);
    Ok(())
}
