use reckon_protocol::master::{Effect, Input};

use crate::prelude::*;

/// A grant goes to an active framework that wants it, from an active agent. A framework hears of
/// the beginning and the end of each of its offers. Its filters last until it leaves or revives their
/// role, whatever else it changes of its profile. An absent provider's disks are not to be had.
///
/// Exempt: a grant on its way to the master is not judged against the view.
pub const PROPERTY: Property = Property {
    name: "offers-valid",
    kind: Kind::Always,
    summary: "An offer goes to a framework that can use it, and lies within the master's view",
    steps: &[
        Step::Grants(grants_are_wanted),
        Step::Allocator(filters_outlast_an_update),
        Step::Agent(absent_disks_are_withdrawn),
        Step::MasterOnAgent(are_announced),
        Step::Master(match_the_messages),
    ],
    states: &[State::MasterOnAgent(are_valid)],
};

/// Every offer on the agent can be used, and together they fit in its view beside what is in use.
fn are_valid(master: &Master, agent: AgentId, record: &AgentRecord) -> Judgement {
    if record.offers.is_empty() {
        return Ok(Judged::Nothing);
    }
    check!(!record.offers.sum_of(|it| it.resources.is_empty()), "{agent}: an offer is empty");
    let offers = offered_at_master(record)?;
    for ((framework, role), resources) in &offers {
        check!(record.connected, "{agent}: it is disconnected, but {resources} is on offer");
        check!(
            record.view.covers(resources),
            "{agent}: {resources} is on offer to {framework}, but the master's view is {}",
            shown(&record.view)
        );
        is_usable(master, agent, (framework, role), resources)?;
    }
    let offered = sum(offers.values())?;
    let used = sum(used_at_master(record)?.values())?;
    let unused = record.view.saturating_sub(&used.unshared());
    check!(
        excess(&offered, &unused).is_empty(),
        "{agent}: {offered} is on offer, but only {} of the master's view is not in use",
        shown(&unused)
    );
    Ok(Judged::Holds)
}

fn is_usable(
    master: &Master,
    agent: AgentId,
    (framework, role): (&FrameworkId, &Role),
    resources: &Resources,
) -> Result {
    let connected = master.frameworks.get(framework).filter(|record| record.connected);
    let profile = connected.and_then(|record| record.profile.as_ref());
    let why = match profile {
        Some(profile) => objection(profile, role, resources),
        None => Some("it is not connected"),
    };
    why.map_or(Ok(()), |why| {
        Err(FailedCheck(format!(
            "{agent}: {resources} is on offer to {framework} as {role}, but {why}"
        )))
    })
}

fn grants_are_wanted(step: &AllocatorStep, grants: &[&Grant]) -> Judgement {
    all(grants.iter().map(|grant| is_wanted(step.before, grant)))
}

fn is_wanted(allocator: &Allocator, grant: &Grant) -> Judgement {
    let (agent, Allocation { framework, role, resources }) = (grant.agent, &grant.allocation);
    let is_filtered = allocator.filters().any(|filter| {
        let refused = &filter.refused;
        (filter.agent, refused.framework, &refused.role) == (agent, *framework, role)
            && refused.resources.contains(resources)
    });
    let why = match allocator.frameworks().get(framework).filter(|it| it.active) {
        _ if allocator.is_paused() => Some("the allocator is paused"),
        _ if !granted_from(allocator, agent)?.active => Some("the agent is not active"),
        _ if resources.is_empty() => Some("no grant may be empty"),
        _ if is_filtered => Some("it has a filter against that"),
        None => Some("it is not active"),
        Some(it) if it.profile.suppressed.contains(role) => Some("it has suppressed that role"),
        Some(it) if is_too_small(allocator, &it.profile, &grant.allocation) => {
            Some("that is less than the minimum allocatable size")
        }
        Some(it) => objection(&it.profile, role, resources),
    };
    why.map_or(Ok(Judged::Holds), |why| {
        let resources = shown(resources);
        Err(FailedCheck(format!(
            "{agent}: {resources} is granted to {framework} as {role}, but {why}"
        )))
    })
}

fn filters_outlast_an_update(step: &AllocatorStep) -> Judgement {
    let allocator::Input::Call(allocator::Call::UpdateFramework { framework, profile }) =
        step.input
    else {
        return Ok(Judged::Nothing);
    };
    let Some(old) = step.before.frameworks().get(framework) else { return Ok(Judged::Nothing) };
    for filter in step.before.filters().filter(|it| it.refused.framework == *framework) {
        let role = &filter.refused.role;
        let is_revived =
            old.profile.suppressed.contains(role) && !profile.suppressed.contains(role);
        check!(
            is_revived
                || !profile.roles.contains(role)
                || step.after.filters().any(|it| it == filter),
            "{framework}: its filter on {} is dropped, although it neither leaves nor revives {role}",
            filter.agent
        );
    }
    Ok(Judged::Nothing)
}

fn absent_disks_are_withdrawn(
    step: &AgentStep,
    stored: &Checkpoint,
    _: &AgentHistory,
) -> Judgement {
    let agent::Input::ProviderClosed(provider) = step.input else { return Ok(Judged::Nothing) };
    let left = stored.target.in_pool(&Pool::Provider(provider.clone()));
    check!(left.is_empty(), "{}: {provider} has gone, but {left} is still to be had", stored.id);
    Ok(Judged::Nothing)
}

fn is_too_small(allocator: &Allocator, profile: &Profile, granted: &Allocation) -> bool {
    let own = profile.min_allocatable.get(&granted.role);
    let sizes = own.unwrap_or(&allocator.options().min_allocatable);
    !sizes.is_empty() && !sizes.iter().any(|size| granted.resources.has_at_least(size))
}

/// A connected framework hears of each offer that begins, and of each that it did not end itself.
fn are_announced(step: &MasterStep, agent: AgentId) -> Judgement {
    let none = Default::default();
    let [before, after] = [step.before, step.after]
        .map(|master| master.agents.get(&agent).map_or(&none, |record| &record.offers));
    let begun = after.changes_since(before).filter_map(|(id, offer)| Some((id, offer?)));
    let begun = begun.map(|(&id, Allocation { framework, role, resources })| {
        check!(id.agent == agent && id.framework == *framework, "{agent}: {id} is for {framework}");
        let event = FrameworkEvent::Offer { id, role: role.clone(), resources: resources.clone() };
        check!(tells(step, id, &event), "{agent}: {} is not told of {id}", id.framework);
        Ok(Judged::Holds)
    });
    let ended = after.changes_since(before).filter(|it| it.1.is_none()).map(|(&id, _)| {
        let [old, new] = [step.before, step.after]
            .map(|it| it.frameworks.get(&id.framework).map(|it| (it.connected, it.session)));
        check!(
            old != new || gives_back(step, id) || tells(step, id, &FrameworkEvent::Rescind(id)),
            "{agent}: the master drops {id}, but {} is not told",
            id.framework
        );
        Ok(Judged::Holds)
    });
    all(begun.chain(ended))
}

/// An offer that is sent is on record, and one that is rescinded or given back no longer is.
fn match_the_messages(step: &MasterStep) -> Judgement {
    let is_held = |id: &OfferId| {
        step.after.agents.get(&id.agent).is_some_and(|it| it.offers.contains_key(id))
    };
    for effect in &step.out.effects {
        let Effect::ToFramework { event, .. } = effect else { continue };
        if let FrameworkEvent::Offer { id, .. } = event {
            check!(is_held(id), "{}: {id} is sent, but is not on record", id.agent);
        } else if let FrameworkEvent::Rescind(id) = event {
            check!(!is_held(id), "{}: {id} is rescinded, but stays on record", id.agent);
        }
    }
    if let Input::FromFramework { framework, session, .. } = step.input
        && step
            .before
            .frameworks
            .get(framework)
            .is_some_and(|it| it.connected && it.session == *session)
    {
        for id in step.answered_offers().iter().filter(|id| id.framework == *framework) {
            check!(
                !is_held(id),
                "{}: {framework} has answered {id}, but it stays on record",
                id.agent
            );
        }
    }
    Ok(Judged::Nothing)
}

fn gives_back(step: &MasterStep, id: OfferId) -> bool {
    matches!(step.input, Input::FromFramework { framework, .. } if *framework == id.framework)
        && step.answered_offers().contains(&id)
}

/// Whether the step sends the event on the present connection of the offer's framework.
fn tells(step: &MasterStep, id: OfferId, expected: &FrameworkEvent) -> bool {
    let present = step.after.frameworks.get(&id.framework).map(|record| record.session);
    step.out.effects.iter().any(|effect| {
        matches!(effect, Effect::ToFramework { framework, session, event }
            if *framework == id.framework && Some(*session) == present && event == expected)
    })
}
