//! MESOS-5930: after a failover, a task's framework may not yet be back. The master drops the task's
//! statuses meanwhile, so it shows a task as running that has ended, and keeps its resources.

use super::layer::{MasterStep, flaws};
use crate::master::Input;
use crate::messages::FromAgent;
use crate::outbox::Result;

flaws! {
    /// The master drops a task's status while its framework has not subscribed to it
    "orphan-status-dropped": Ticket("MESOS-5930"), mirrors "Master::statusUpdate"
        => Master(drop_orphans_status);
}

fn drop_orphans_status(step: &mut MasterStep) -> Result {
    if let Input::FromAgent { message: FromAgent::TaskUpdate { task, .. }, .. } = &step.input
        && step.before.frameworks.get(&task.framework).is_some_and(|it| it.profile.is_none())
        && !step.before.completed.contains(&task.framework)
    {
        return Ok(());
    }
    step.run()
}
