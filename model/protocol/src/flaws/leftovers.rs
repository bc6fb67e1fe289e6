//! What Mesos 1.11 leaves behind after a valid call. No known ticket describes them.

use super::layer::{MasterStep, flaws};
use super::shortcuts::without_offers;
use crate::allocator::{Allocation, Call};
use crate::master::{Effect, Input, Outcome};
use crate::messages::{FrameworkCall, Request};
use crate::outbox::Result;
use crate::resources::{Operation, Resources};

flaws! {
    /// SHRINK_VOLUME frees disk, and as much of the offer's other free disk is never given back
    "shrink-loses-disk": Rule, mirrors "Master::_accept", in "mesos-1.11",
        confirmed "the disk stayed allocated, with no offer or task to hold it"
        => Master(lose_disk);
    /// A framework that gives up a capability keeps the offers that need it
    "offers-outlast-capability": Rule, mirrors "Master::updateFramework", in "mesos-1.11",
        confirmed "the shared volume stayed on offer"
        => Master(rescind_by_role_alone);
    /// A grant is offered although its framework has left the role since it was made
    "grant-outlives-its-role": Rule, mirrors "Master::offer", in "mesos-1.11",
        confirmed "the offer came after the role was left, and stayed"
        => Master(overlook_roles);
}

/// Mesos gives back what is new, and then what remains less what is new. A resized volume and its
/// freed disk are new, but were never among what remains.
fn lose_disk(step: &mut MasterStep) -> Result {
    step.run()?;
    let Input::FromFramework {
        framework,
        call: FrameworkCall::Accept { offers, requests, filter },
        ..
    } = step.input.clone()
    else {
        return Ok(());
    };
    let mut resized = Resources::new();
    for request in &requests {
        if let Request::Apply { serial, operation, .. } = request
            && let Operation::ShrinkVolume { .. } | Operation::GrowVolume { .. } = operation
            && step.actor.operations_of(framework).any(|(_, it)| it.spec.tag.id.serial == *serial)
        {
            resized.add(&operation.conversion()?.converted)?;
        }
    }
    if resized.iter().all(|it| it.is_volume()) {
        return Ok(());
    }
    let (mut offered, mut returned, mut holder) = (Resources::new(), Resources::new(), None);
    for offer in offers.iter().filter_map(|&id| step.before.offer_to(framework, id)) {
        offered.add(&offer.resources)?;
    }
    while let Some(Effect::ToAllocator(Call::Recover { agent, allocation, .. })) =
        step.out.effects.last()
    {
        returned.add(&allocation.resources)?;
        holder = Some((*agent, allocation.role.clone()));
        step.out.effects.pop();
    }
    let Some((agent, role)) = holder else { return Ok(()) };
    let new = returned.saturating_sub(&offered);
    let declined = returned.saturating_sub(&resized).saturating_sub(&new);
    for (resources, filter) in [(declined, filter), (new, None)] {
        if !resources.is_empty() {
            let allocation = Allocation { framework, role: role.clone(), resources };
            step.out.call(Call::Recover { agent, allocation, filter });
        }
    }
    Ok(())
}

fn rescind_by_role_alone(step: &mut MasterStep) -> Result {
    let Input::FromFramework { framework, call: FrameworkCall::UpdateFramework(new), .. } =
        &step.input
    else {
        return step.run();
    };
    let record = step.before.frameworks.get(framework);
    let mut kept = Vec::from_iter(record.iter().flat_map(|it| it.offers.iter().copied()));
    kept.retain(|&id| {
        step.before.offer_to(*framework, id).is_some_and(|it| new.roles.contains(&it.role))
    });
    without_offers(step, kept)
}

fn overlook_roles(step: &mut MasterStep) -> Result {
    step.run()?;
    let Input::Grant { grant, .. } = &step.input else { return Ok(()) };
    if !step.took(Outcome::GrantHandedBack) {
        return Ok(());
    }
    let Allocation { framework, role, .. } = grant.allocation.clone();
    step.undo();
    let record = step.actor.framework_mut(framework)?;
    let profile = record.profile.clone();
    record.profile.iter_mut().for_each(|it| it.roles.extend([role.clone()]));
    step.run()?;
    step.actor.framework_mut(framework)?.profile = profile;
    Ok(())
}
