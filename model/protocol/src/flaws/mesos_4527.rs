//! MESOS-4527: a role's idle reservations do not count against its quota, so it can reserve its way
//! past its limit.

use super::layer::flaws;
use crate::allocator::Seam;
use crate::resources::Quantities;

flaws! {
    /// A role is charged for its reservations only while they are allocated
    "quota-ignores-idle-reservations": Ticket("MESOS-4527"),
        mirrors "HierarchicalAllocatorProcess::__allocate" => Cycle(count_only_allocated);
}

fn count_only_allocated(seam: &mut Seam) {
    let Seam::Quota { allocator, role, consumed, .. } = seam else { return };
    **consumed = Quantities::new();
    for held in allocator.role_sorter().subtree(role).iter().flat_map(|it| it.agents().values()) {
        consumed.add(&held.non_revocable().quantities());
    }
}
