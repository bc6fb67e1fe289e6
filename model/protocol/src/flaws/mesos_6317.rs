//! MESOS-6317: on a smaller estimate, the master recovers the revocable offers and then updates the
//! allocator. A cycle between the two grants them again, and nothing marks that grant as stale.

use super::layer::{MasterStep, flaws};
use super::shortcuts::keep_epoch;
use crate::allocator::Call;
use crate::master::{Effect, Outcome};
use crate::outbox::Result;
use crate::resources::Pool;

flaws! {
    /// Revocable offers are recovered before the allocator hears of the smaller estimate
    "rescind-before-estimate-update": Ticket("MESOS-6317"), mirrors "Master::updateSlave"
        => Master(recover_first);
}

fn recover_first(step: &mut MasterStep) -> Result {
    let is_estimate = step.snapshot().is_some_and(|(_, it)| it.pool == Pool::Revocable);
    step.run()?;
    if is_estimate && step.took(Outcome::OfferRescinded) {
        let mut update = step.out.effects.remove(0);
        if let Effect::ToAllocator(Call::SetTarget { agent, epoch, .. }) = &mut update {
            *epoch = keep_epoch(step, *agent);
        }
        step.out.push(update);
    }
    Ok(())
}
