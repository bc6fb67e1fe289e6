//! MESOS-711: an agent returns without a task that the master has sent it. Its resources are freed
//! then, and once more when it is reported lost.

use super::layer::{MasterStep, flaws};
use crate::master::Effect;
use crate::messages::ToAgent;
use crate::outbox::Result;

flaws! {
    /// Re-registration frees a task that the agent does not list, and its terminal status frees it
    /// again
    "reregister-frees-lost-task-twice": Ticket("MESOS-711"), mirrors "Master::reregisterSlave"
        => Master(free_missing_tasks);
}

fn free_missing_tasks(step: &mut MasterStep) -> Result {
    step.run()?;
    for effect in std::mem::take(&mut step.out.effects) {
        if let Effect::ToAgent { agent, message: ToAgent::Registered { missing }, .. } = &effect {
            missing.iter().for_each(|task| step.out.recover(*agent, task.allocation()));
        }
        step.out.push(effect);
    }
    Ok(())
}
