//! MESOS-8339: what one role has reserved beyond its guarantee counts as headroom, although no
//! other role can ever have it.

use super::layer::flaws;
use crate::allocator::Seam;

flaws! {
    /// One role's surplus reservation counts as headroom for another's guarantee
    "headroom-pools-reservations": Ticket("MESOS-8339"),
        mirrors "HierarchicalAllocatorProcess::__allocate" => Cycle(count_surplus_reservations);
}

fn count_surplus_reservations(seam: &mut Seam) {
    if let Seam::Quota { allocator, role, quota, headroom, .. } = seam
        && let Some(reserved) = allocator.quota_sorter().reserved().get(*role)
    {
        headroom.add(&reserved.saturating_sub(&quota.guarantees));
    }
}
