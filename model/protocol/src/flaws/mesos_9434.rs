//! MESOS-9434: an operation ends after its framework was torn down. Nobody acknowledges its status,
//! so it is repeated for ever.

use super::layer::{MasterStep, flaws};
use crate::master::Input;
use crate::messages::FromAgent;
use crate::outbox::Result;

flaws! {
    /// The master leaves an operation's acknowledgement to a framework that is torn down
    "no-ack-for-completed-framework": Ticket("MESOS-9434"), mirrors "Master::updateOperationStatus"
        => Master(overlook_teardown);
}

fn overlook_teardown(step: &mut MasterStep) -> Result {
    if let Input::FromAgent { message: FromAgent::OperationUpdate(update), .. } = &step.input
        && let Some(framework) = update.tag.id.framework.filter(|_| update.tag.feedback.is_some())
    {
        step.actor.completed.remove(&framework);
        let result = step.run();
        step.actor.completed = step.before.completed.clone();
        return result;
    }
    step.run()
}
