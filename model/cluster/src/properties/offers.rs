//! `offers-valid`: the offers that the master holds, and how it begins and ends them.

use reckon_protocol::allocator::Allocation;
use reckon_protocol::check;
use reckon_protocol::ids::{AgentId, OfferId};
use reckon_protocol::master::{AgentRecord, Effect, Input, Master};
use reckon_protocol::messages::{FrameworkCall, FrameworkEvent};
use reckon_protocol::outbox::{FailedCheck, Result};

use super::master_steps::MasterStep;
use super::sums::{excess, objection, shown, sum, uses};
use super::{Judged, Judgement, all};

/// Every offer on the agent can be used, and together they fit in its view beside what is in use.
pub fn are_valid(master: &Master, agent: AgentId, record: &AgentRecord) -> Judgement {
    if record.offers.is_empty() {
        return Ok(Judged::Nothing);
    }
    for (&id, offer) in record.offers.iter() {
        let (framework, resources) = (offer.framework, &offer.resources);
        check!(record.connected, "{agent}: it is disconnected, but {resources} is on offer");
        check!(
            record.view.covers(resources),
            "{agent}: {resources} is on offer to {framework}, but the master's view is {}",
            shown(&record.view)
        );
        check!(id.agent == agent && id.framework == framework, "{agent}: {id} is for {framework}");
        is_usable(master, agent, offer)?;
    }
    let offered = sum(record.offers.values().map(|offer| &offer.resources))?;
    let used = sum(uses(record).map(|(_, _, resources)| resources))?;
    let unused = record.view.saturating_sub(&used.unshared());
    check!(
        excess(&offered, &unused).is_empty(),
        "{agent}: {offered} is on offer, but only {} of the master's view is not in use",
        shown(&unused)
    );
    Ok(Judged::Holds)
}

fn is_usable(master: &Master, agent: AgentId, offer: &Allocation) -> Result {
    let Allocation { framework, role, resources } = offer;
    check!(!resources.is_empty(), "{agent}: an offer to {framework} is empty");
    let connected = master.frameworks.get(framework).filter(|record| record.connected);
    let profile = connected.and_then(|record| record.profile.as_ref());
    let why = match profile {
        Some(profile) => resources.iter().find_map(|resource| objection(profile, role, resource)),
        None => Some("it is not connected"),
    };
    why.map_or(Ok(()), |why| {
        Err(FailedCheck(format!(
            "{agent}: {resources} is on offer to {framework} as {role}, but {why}"
        )))
    })
}

/// A connected framework hears of each offer that begins, and of each that it did not end itself.
pub(super) fn are_announced(step: &MasterStep<'_>, agent: AgentId) -> Judgement {
    let none = Default::default();
    let [before, after] = [step.before, step.after]
        .map(|master| master.agents.get(&agent).map_or(&none, |record| &record.offers));
    let begun = after.iter().filter(|(id, offer)| before.get(id) != Some(offer));
    let begun = begun.map(|(&id, Allocation { role, resources, .. })| {
        let event = FrameworkEvent::Offer { id, role: role.clone(), resources: resources.clone() };
        check!(tells(step, id, &event), "{agent}: {} is not told of {id}", id.framework);
        Ok(Judged::Holds)
    });
    let ended = before.keys().filter(|id| !after.contains_key(id)).map(|&id| {
        let [old, new] = [step.before, step.after]
            .map(|it| it.frameworks.get(&id.framework).map(|it| (it.connected, it.session)));
        check!(
            old != new
                || gives_back(step.input, id)
                || tells(step, id, &FrameworkEvent::Rescind(id)),
            "{agent}: the master drops {id}, but {} is not told",
            id.framework
        );
        Ok(Judged::Holds)
    });
    all(begun.chain(ended))
}

/// An offer that is sent is on record, and one that is rescinded or given back no longer is.
pub(super) fn match_the_messages(step: &MasterStep<'_>) -> Judgement {
    let is_held = |id: &OfferId| {
        step.after.agents.get(&id.agent).is_some_and(|it| it.offers.contains_key(id))
    };
    for effect in &step.out.effects {
        match effect {
            Effect::ToFramework { event: FrameworkEvent::Offer { id, .. }, .. } => {
                check!(is_held(id), "{}: {id} is sent, but is not on record", id.agent);
            }
            Effect::ToFramework { event: FrameworkEvent::Rescind(id), .. } => {
                check!(!is_held(id), "{}: {id} is rescinded, but stays on record", id.agent);
            }
            _ => {}
        }
    }
    if let Input::FromFramework { framework, session, call } = step.input
        && step
            .before
            .frameworks
            .get(framework)
            .is_some_and(|it| it.connected && it.session == *session)
    {
        for id in offers_named(call).iter().filter(|id| id.framework == *framework) {
            check!(
                !is_held(id),
                "{}: {framework} has answered {id}, but it stays on record",
                id.agent
            );
        }
    }
    Ok(Judged::Nothing)
}

pub(super) fn offers_named(call: &FrameworkCall) -> &[OfferId] {
    match call {
        FrameworkCall::Accept { offers, .. } | FrameworkCall::Decline { offers, .. } => offers,
        _ => &[],
    }
}

fn gives_back(input: &Input, id: OfferId) -> bool {
    matches!(input, Input::FromFramework { framework, call, .. }
        if *framework == id.framework && offers_named(call).contains(&id))
}

/// Whether the step sends the event on the present connection of the offer's framework.
fn tells(step: &MasterStep<'_>, id: OfferId, expected: &FrameworkEvent) -> bool {
    let present = step.after.frameworks.get(&id.framework).map(|record| record.session);
    step.out.effects.iter().any(|effect| {
        matches!(effect, Effect::ToFramework { framework, session, event }
            if *framework == id.framework && Some(*session) == present && event == expected)
    })
}
