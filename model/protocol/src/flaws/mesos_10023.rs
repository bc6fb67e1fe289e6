//! MESOS-10023: an ACCEPT finishes in a later step. A REVIVE overtakes it, so the filter that the
//! REVIVE was to clear is set afterwards.

use super::layer::{MasterStep, flaws};
use crate::allocator::Call;
use crate::master::{Effect, Input};
use crate::messages::FrameworkCall;
use crate::outbox::Result;

flaws! {
    /// What an ACCEPT leaves over is recovered in a deferred step, which later calls can overtake
    "accept-finishes-after-revive": Ticket("MESOS-10023"), mirrors "Master::accept"
        => Master(defer_the_filter);
}

fn defer_the_filter(step: &mut MasterStep) -> Result {
    step.run()?;
    if let Input::FromFramework { call: FrameworkCall::Accept { .. }, .. } = step.input {
        for effect in &mut step.out.effects {
            if let Effect::ToAllocator(call @ Call::Recover { filter: Some(_), .. }) = effect {
                *effect = Effect::Defer(call.clone());
            }
        }
    }
    Ok(())
}
