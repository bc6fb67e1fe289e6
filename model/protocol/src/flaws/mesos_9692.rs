//! MESOS-9692: an agent has two kinds of disk, and a grant must be cut to a role's quota. The first
//! kind uses up the whole allowance, however small it is, so the role gets too little.

use super::layer::flaws;
use crate::allocator::Seam;

flaws! {
    /// When a grant is cut to quota, the first entry of a name uses up the whole allowance
    "first-entry-takes-the-allowance": Ticket("MESOS-9692"),
        mirrors "HierarchicalAllocatorProcess::__allocate" => Cycle(keep_first_entry);
}

fn keep_first_entry(seam: &mut Seam) {
    let Seam::Surplus { usable, allowed, .. } = seam else { return };
    for (name, allowance) in allowed.clone().iter() {
        let first = usable.iter().find(|it| it.name() == name).and_then(|it| it.amount());
        if let Some(first) = first.filter(|_| allowance < usable.quantities().get(name)) {
            allowed.set(name, allowance.min(first));
        }
    }
}
