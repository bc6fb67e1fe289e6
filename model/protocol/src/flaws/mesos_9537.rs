//! MESOS-9537: a provider drops an operation and keeps no record of it. Asked about it later, it
//! answers as if it had never arrived.

use super::layer::{ProviderStep, flaws};
use crate::messages::ToOwner;
use crate::outbox::Result;
use crate::provider::{Effect, Input, Outcome};

flaws! {
    /// A provider reports an operation of an old version dropped but does not record it
    "provider-forgets-dropped-operation": Ticket("MESOS-9537"),
        mirrors "StorageLocalResourceProviderProcess::dropOperation" => Provider(forget_refusal);
}

fn forget_refusal(step: &mut ProviderStep) -> Result {
    step.run()?;
    if let Input::FromAgent(ToOwner::Apply { spec, .. }) = &step.input
        && step.took(Outcome::OperationRefused)
    {
        step.actor.ledger.operations.remove(&spec.tag.id);
        step.out.effects[0] = Effect::Store(step.actor.clone());
    }
    Ok(())
}
