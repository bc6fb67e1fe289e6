//! MESOS-9661: a provider that has stored a dropped operation aborts at every start.

use super::layer::{ProviderStep, flaws};
use crate::check;
use crate::messages::OperationState;
use crate::outbox::Result;
use crate::provider::Input;

flaws! {
    /// A provider's recovery treats a stored dropped operation as impossible
    "provider-recovery-rejects-dropped": Ticket("MESOS-9661"),
        mirrors "StorageLocalResourceProviderProcess::reconcileOperationStatuses"
        => Provider(reject_dropped);
}

fn reject_dropped(step: &mut ProviderStep) -> Result {
    if step.input == Input::Started {
        let mut states = step.actor.ledger.operations.values().map(|update| update.status.state);
        check!(!states.any(|state| state == OperationState::Dropped), "a stored DROPPED");
    }
    step.run()
}
