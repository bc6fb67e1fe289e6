//! MESOS-1389: the master forgets a task as soon as it ends. A scheduler that has failed over asks
//! about it, and hears that it is unknown.

use super::layer::{MasterStep, flaws};
use crate::master::{Input, Master, Outcome};
use crate::outbox::Result;

flaws! {
    /// The master forgets a task at its terminal status, before the framework has acknowledged it
    "forget-task-before-ack": Ticket("MESOS-1389"), mirrors "Master::statusUpdate"
        => Master(forget_ended_tasks);
}

fn forget_ended_tasks(step: &mut MasterStep) -> Result {
    step.run()?;
    if let Input::FromAgent { agent, .. } = step.input
        && step.took(Outcome::TaskEnded)
    {
        for id in step.before.agent(agent)?.tasks.keys() {
            let is_live = |master: &Master| {
                Some(master.agents.get(&agent)?.tasks.get(id)?.status.state.is_live())
            };
            if is_live(step.before) == Some(true) && is_live(step.actor) == Some(false) {
                step.actor.forget_task(agent, id, &mut step.out)?;
            }
        }
    }
    Ok(())
}
