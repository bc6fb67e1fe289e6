//! MESOS-4102: a cycle that runs for one agent looks for the guarantees' headroom on that agent
//! alone. It finds too little, and holds back what the rest of the cluster could spare.

use super::layer::flaws;
use crate::allocator::Seam;
use crate::resources::Quantities;

flaws! {
    /// Headroom is counted only on the agents of this cycle
    "headroom-of-this-cycle-only": Ticket("MESOS-4102"),
        mirrors "HierarchicalAllocatorProcess::allocate" => Cycle(overlook_other_agents);
}

fn overlook_other_agents(seam: &mut Seam) {
    let Seam::Quota { allocator, agents, headroom, .. } = seam else { return };
    let mut here = Quantities::new();
    for agent in agents.iter().filter_map(|id| allocator.agents().get(id)) {
        let held = agent.allocations.iter();
        let free = held.fold(agent.target.clone(), |free, it| free.saturating_sub(&it.resources));
        here.add(&free.quantities_where(|it| !it.is_reserved()));
    }
    **headroom = headroom.intersection(&here);
}
