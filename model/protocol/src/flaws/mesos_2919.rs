//! MESOS-2919: after a failover, a task can run on revocable resources before its framework is
//! back. The allocator overlooks it, and offers them again.

use super::layer::flaws;
use crate::allocator::Seam;
use crate::resources::Pool;

flaws! {
    /// Free revocable resources are reckoned without the use by frameworks that have not
    /// resubscribed
    "revocable-free-ignores-absent-frameworks": Ticket("MESOS-2919"),
        mirrors "HierarchicalAllocatorProcess::updateSlave" => Cycle(overlook_absent);
}

fn overlook_absent(seam: &mut Seam) {
    let Seam::Free { allocator, agent, taken, .. } = seam else { return };
    for held in &agent.allocations {
        if !allocator.frameworks().contains_key(&held.framework) {
            **taken = taken.saturating_sub(&held.resources.in_pool(&Pool::Revocable));
        }
    }
}
