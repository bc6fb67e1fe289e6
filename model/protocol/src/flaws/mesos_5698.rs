//! MESOS-5698: the quota sorter has its own copy of each agent's total, and converts it only for a
//! role with quota. Removing the agent subtracts the real total from the stale copy, and something
//! stays behind.

use super::layer::{AllocatorStep, flaws};
use crate::allocator::{Call, Input};
use crate::outbox::Result;
use crate::resources::{Conversion, Resource};

flaws! {
    /// The quota sorter's total is converted only for a role that has quota
    "quota-sorter-misses-conversions": Ticket("MESOS-5698"),
        mirrors "HierarchicalAllocatorProcess::updateAllocation" => Allocator(miss_conversions);
    /// Removing an agent subtracts its total from the quota sorter and skips what does not match
    "remove-agent-by-value": Ticket("MESOS-5698"),
        mirrors "HierarchicalAllocatorProcess::removeSlave",
        needs "quota-sorter-misses-conversions" => Allocator(remove_by_value);
    /// Removing an agent subtracts its total from the quota sorter, and a mismatch is a failed
    /// check
    "only-check-the-removal": HalfFix("MESOS-5698"), needs "quota-sorter-misses-conversions"
        => Allocator(check_the_removal);
    /// For a role without quota, the quota sorter follows RESERVE but no other conversion
    "quota-sorter-follows-reserve-only": HalfFix("MESOS-5698") => Allocator(follow_reserve_only);
}

fn miss_conversions(step: &mut AllocatorStep) -> Result {
    miss(step, |_| true)
}

fn remove_by_value(step: &mut AllocatorStep) -> Result {
    step.run()?;
    let Input::Call(Call::RemoveAgent { agent }) = step.input else { return Ok(()) };
    let copy = step.before.quota_sorter.total().of(agent);
    let left = copy.saturating_sub(&step.before.agent(agent)?.target);
    step.actor.quota_sorter.set_total(agent, &left)
}

fn check_the_removal(step: &mut AllocatorStep) -> Result {
    if let Input::Call(Call::RemoveAgent { agent }) = step.input {
        let mut copy = step.actor.quota_sorter.total().of(agent);
        copy.subtract(&step.actor.agent(agent)?.target.non_revocable())?;
    }
    step.run()
}

fn follow_reserve_only(step: &mut AllocatorStep) -> Result {
    miss(step, |conversion| {
        let unreserved = conversion.converted.map(Resource::without_reservation);
        !unreserved.is_ok_and(|it| it.same_as(&conversion.consumed))
    })
}

fn miss(step: &mut AllocatorStep, is_missed: fn(&Conversion) -> bool) -> Result {
    step.run()?;
    if let Input::Call(Call::Convert { agent, role, conversion, .. }) = &step.input
        && is_missed(conversion)
        && !step.actor.quotas().contains_key(&role.top_level())
    {
        step.actor.quota_sorter.set_total(*agent, &step.before.quota_sorter.total().of(*agent))?;
    }
    Ok(())
}
