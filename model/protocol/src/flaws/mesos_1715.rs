//! MESOS-1715: a registration omits the tasks that have yet to start, so a new master offers their
//! resources.

use super::layer::{AgentStep, flaws};
use crate::agent::Effect;
use crate::messages::{FromAgent, TaskState};
use crate::outbox::Result;

flaws! {
    /// Registration leaves out the tasks that have not started
    "reregister-omits-pending-tasks": Ticket("MESOS-1715"), mirrors "Slave::doReliableRegistration"
        => Agent(omit_staging_tasks);
}

fn omit_staging_tasks(step: &mut AgentStep) -> Result {
    step.run()?;
    for effect in &mut step.out.effects {
        if let Effect::ToMaster(FromAgent::Register(registration)) = effect {
            registration.tasks.retain(|(_, status)| status.state != TaskState::Staging);
        }
    }
    Ok(())
}
