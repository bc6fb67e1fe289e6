//! MESOS-6257: DESTROY rescinds the other offers of a shared volume, and the allocator is never
//! told.

use super::layer::{MasterStep, flaws};
use crate::master::{Effect, Outcome};
use crate::messages::FrameworkEvent;
use crate::outbox::Result;

flaws! {
    /// Offers rescinded for a shared volume's destruction are not given back to the allocator
    "rescind-without-recover-on-destroy": Ticket("MESOS-6257"), mirrors "Master::_accept"
        => Master(skip_recoveries);
}

fn skip_recoveries(step: &mut MasterStep) -> Result {
    step.run()?;
    if step.took(Outcome::SharedVolumeDestroyed) {
        // Each offer's recovery comes just before its RESCIND.
        for effect in std::mem::take(&mut step.out.effects) {
            if let Effect::ToFramework { event: FrameworkEvent::Rescind(_), .. } = effect {
                step.out.effects.pop();
            }
            step.out.push(effect);
        }
    }
    Ok(())
}
