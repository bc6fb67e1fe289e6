//! MESOS-1696: a registration crosses a launch. The master calls the task lost without asking the
//! agent, which then runs it.

use super::layer::{MasterStep, flaws};
use super::shortcuts::abandon_task;
use crate::master::Input;
use crate::messages::{FromAgent, Reason, TaskState};
use crate::outbox::Result;

flaws! {
    /// Any registration, even one from an old connection, makes the master declare unlisted tasks
    /// lost
    "reregister-marks-missing-task-lost": Ticket("MESOS-1696"), mirrors "Master::reconcile"
        => Master(drop_missing_tasks);
}

fn drop_missing_tasks(step: &mut MasterStep) -> Result {
    if let Input::FromAgent { agent, message: FromAgent::Register(registration), .. } =
        step.input.clone()
    {
        for task in step.actor.missing_tasks(agent, &registration) {
            abandon_task(step, agent, task.id, TaskState::Dropped.because(Reason::NeverArrived))?;
        }
    }
    step.run()
}
