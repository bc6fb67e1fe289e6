//! MESOS-8293: once the unmet guarantees need all that is free, the second stage stops.
//! Reservations are held back too, though they can meet no other role's guarantee.

use super::layer::flaws;
use crate::allocator::Seam;

flaws! {
    /// An unmet guarantee stops the second stage, even for reservations
    "headroom-blocks-reservations": Ticket("MESOS-8293"),
        mirrors "HierarchicalAllocatorProcess::__allocate" => Cycle(skip_second_stage);
}

fn skip_second_stage(seam: &mut Seam) {
    if let Seam::SecondStage { usage, runs } = seam {
        **runs = usage.required.iter().all(|(name, needed)| usage.available.get(name) > needed);
    }
}
