//! MESOS-8352: a role that is owed cpus gets the agent's memory with them, although another role's
//! guarantee needs it.

use super::layer::flaws;
use crate::allocator::{Seam, Stage};

flaws! {
    /// The first stage adds resources outside the role's guarantee with no test of headroom
    "quota-stage-skips-headroom": Ticket("MESOS-8352"),
        mirrors "HierarchicalAllocatorProcess::__allocate" => Cycle(skip_headroom);
}

fn skip_headroom(seam: &mut Seam) {
    if let Seam::Surplus { stage: Stage::Guarantees, within_limits, allowed, .. } = seam {
        **allowed = within_limits.clone();
    }
}
