//! MESOS-8850: a shared volume can be in many offers. DESTROY rescinds those that the master holds,
//! and has the allocator turn the volume into plain disk. A further copy may be on its way from the
//! allocator, and is then offered although the volume is gone. When it comes back, the sorter takes
//! the disk off a second time, and Mesos aborts.

use super::layer::{AllocatorStep, MasterStep, flaws};
use super::shortcuts::{keep_epoch, update_accounts, without_offers};
use crate::allocator::{self, Allocator, Call};
use crate::master::{Effect, Input, OperatorCall, Outcome, Seam};
use crate::messages::FrameworkCall;
use crate::outbox::Result;
use crate::resources::Quantities;
use crate::sorter::Account;

flaws! {
    /// DESTROY of a shared volume rescinds the offers that the master holds, then converts at once
    "destroy-converts-at-once": Ticket("MESOS-8850"), mirrors "Master::_accept", in "mesos-1.11"
        => Accept(convert_at_once);
    /// A sorter's conversion of a shared volume takes off its whole size although copies remain
    "sorter-ignores-other-copies": Ticket("MESOS-8850"), mirrors "DRFSorter::update",
        in "mesos-1.11", confirmed "the dead volume was offered, and the master then aborted",
        needs "destroy-converts-at-once" => Allocator(ignore_other_copies);
    /// DESTROY of a shared volume leaves the offers of it that were made to another role
    "rescind-misses-other-roles": Ticket("MESOS-8850"), mirrors "Master::_accept", in "mesos-1.11",
        confirmed "the dead volume stayed on offer",
        needs "destroy-converts-at-once" => Master(miss_other_roles);
    /// An operator's DESTROY rescinds one offer of a shared volume, then converts at once
    "operator-rescinds-one-copy": Ticket("MESOS-8850"), mirrors "Master::Http::_operation",
        in "mesos-1.11", confirmed "the dead volume stayed on offer" => Master(rescind_one_copy);
    /// The master hands back a grant that its view lacks, but still converts at once
    "filter-grants-by-view": HalfFix("MESOS-8850"), needs "destroy-converts-at-once"
        => Master(filter_by_view);
    /// The master sets a target but offers grants that were made before it
    "offer-stale-grants": HalfFix("MESOS-8850") => Master(offer_stale_grants);
    /// A sorter's subtraction stops at zero and fails no check
    "saturating-sorter": HalfFix("MESOS-8850"), needs "sorter-ignores-other-copies"
        => Allocator(saturate);
}

pub(super) fn convert_at_once(seam: &mut Seam) {
    if let Seam::Conversion { master, agent, shared, at_once, out, .. } = seam {
        **at_once = true;
        let offers = master.offers_on(*agent, |it| !it.resources.intersection(shared).is_empty());
        let rescinded = offers.and_then(|offers| master.rescind_all(offers, out));
        out.finish(rescinded);
    }
}

fn ignore_other_copies(step: &mut AllocatorStep) -> Result {
    step.run()?;
    let allocator::Input::Call(Call::Convert { agent, framework, role, conversion }) = &step.input
    else {
        return Ok(());
    };
    update_accounts(step.actor, *framework, role, |account| {
        let held = account.agents.get(agent).cloned().unwrap_or_default();
        let copies = held.intersection(&conversion.consumed.shared());
        account.quantities = account.quantities.saturating_sub(&copies.quantities());
    })
}

fn miss_other_roles(step: &mut MasterStep) -> Result {
    if let Input::FromFramework { call: FrameworkCall::Accept { offers, .. }, .. } = &step.input
        && let Some(first) = offers.first()
        && let Some(role) = step.before.offer_to(first.framework, *first).map(|it| &it.role)
    {
        let mut missed = step.before.offers_on(first.agent, |offer| offer.role != *role)?;
        missed.retain(|id| !offers.contains(id));
        return without_offers(step, missed);
    }
    step.run()
}

fn rescind_one_copy(step: &mut MasterStep) -> Result {
    step.run()?;
    let Input::FromOperator { call: OperatorCall::Apply { agent, operation, .. }, .. } =
        step.input.clone()
    else {
        return Ok(());
    };
    if !step.took(Outcome::OperatorOperationSent) || operation.consumed()?.shared().is_empty() {
        return Ok(());
    }
    step.undo();
    let shared = operation.consumed()?.shared();
    let mut copies = step.actor.offers_on(agent, |offer| offer.resources.contains(&shared))?;
    copies.truncate(1);
    step.actor.rescind_all(copies, &mut step.out)?;
    without_offers(step, step.actor.offers_on(agent, |_| true)?)?;
    let (epoch, pool) = (keep_epoch(step, agent), operation.pool()?);
    let total = step.actor.agent(agent)?.view.in_pool(&pool);
    let is_target = |it: &&mut Effect| matches!(it, Effect::ToAllocator(Call::SetTarget { .. }));
    if let Some(effect) = step.out.effects.iter_mut().find(is_target) {
        *effect = Effect::ToAllocator(Call::ReplaceTotal { agent, epoch, pool, total });
    }
    step.out.unnote(Outcome::TargetSet);
    Ok(())
}

fn filter_by_view(step: &mut MasterStep) -> Result {
    step.run()?;
    if let Input::Grant { grant, .. } = step.input.clone()
        && step.took(Outcome::GrantOffered)
        && !step.actor.agent(grant.agent)?.view.covers(&grant.allocation.resources)
    {
        step.undo();
        step.out.note(Outcome::GrantHandedBack);
        step.out.recover(grant.agent, grant.allocation);
    }
    Ok(())
}

fn offer_stale_grants(step: &mut MasterStep) -> Result {
    if let Input::Grant { grant, .. } = &mut step.input
        && step.actor.agents.get(&grant.agent).is_some_and(|it| it.added_in <= grant.epoch)
    {
        grant.epoch = step.actor.known_agents.or_default(grant.agent).epoch;
    }
    step.run()
}

/// Lends each account so much that no subtraction can fail, and takes back what is left of that.
fn saturate(step: &mut AllocatorStep) -> Result {
    let allocator::Input::Call(
        Call::Recover { .. }
        | Call::Convert { .. }
        | Call::RemoveAgent { .. }
        | Call::RemoveFramework { .. },
    ) = step.input
    else {
        return step.run();
    };
    let mut loan = Quantities::new();
    for held in step.actor.agents().values().flat_map(|agent| &agent.allocations) {
        loan.add(&held.resources.quantities());
    }
    each_account(step.actor, |account| account.quantities.add(&loan));
    let result = step.run();
    each_account(step.actor, |it| it.quantities = it.quantities.saturating_sub(&loan));
    result
}

fn each_account(allocator: &mut Allocator, change: impl Fn(&mut Account)) {
    allocator.role_sorter.update_all(&change);
    allocator.framework_sorters.update_all(|sorter| sorter.update_all(&change));
}
