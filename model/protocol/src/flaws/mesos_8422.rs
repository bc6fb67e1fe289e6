//! MESOS-8422: a report has an operation's result in its total. The master leaves the operation
//! pending, and converts again when its status arrives.

use super::layer::{MasterStep, flaws};
use super::shortcuts::as_if_pending;
use crate::outbox::Result;

flaws! {
    /// The master leaves an operation pending that a report shows as ended
    "master-reapplies-reported-operation": Ticket("MESOS-8422"), mirrors "Master::updateSlave"
        => Master(leave_pending);
}

fn leave_pending(step: &mut MasterStep) -> Result {
    if let Some((_, snapshot)) = step.snapshot() {
        as_if_pending(snapshot);
    }
    step.run()
}
