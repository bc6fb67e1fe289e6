use crate::prelude::*;

/// A shared volume serves any number of holders.
pub const PROPERTY: Property = Property {
    name: "total-contains-allocated",
    kind: Kind::Always,
    summary: "The allocator's total of each agent contains all that it has allocated there",
    steps: &[],
    states: &[State::AllocatorOnAgent(total_contains_allocated)],
};

fn total_contains_allocated(id: AgentId, agent: &allocator::Agent) -> Judgement {
    let held = agent.allocations.iter();
    let lacking = take_off(&agent.total, held.clone().map(|it| &it.resources))?;
    check!(
        lacking.is_empty(),
        "{id}: the allocator's total is {}, which lacks {lacking} of what is allocated: {}",
        shown(&agent.total),
        listed(held.map(|it| format!("{} to {}", it.resources, it.framework)))
    );
    Ok(Judged::when(!agent.allocations.is_empty()))
}

/// What the holders have beyond `total`, where a shared volume serves any number of them. One is
/// taken off after the other, because a sum of ranges forgets what it holds twice.
fn take_off<'a>(
    total: &Resources,
    holders: impl IntoIterator<Item = &'a Resources>,
) -> Result<Resources> {
    let (mut free, mut lacking) = (total.clone(), Resources::new());
    for held in holders {
        lacking.add(&excess(held, &free))?;
        free = free.saturating_sub(&held.unshared());
    }
    Ok(lacking.once())
}
