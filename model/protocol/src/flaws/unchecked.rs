//! Calls that Mesos 1.11 carries out without a check that they need. No known ticket describes them.

use super::layer::{MasterStep, flaws};
use crate::allocator::{Allocation, Call};
use crate::check;
use crate::ids::{AgentId, FrameworkId, OperationId};
use crate::master::{Effect, Input, OperatorCall, Outcome};
use crate::messages::{FrameworkCall, FrameworkEvent, OperationSpec, OperationTag, Request};
use crate::outbox::Result;
use crate::resources::{Operation, Resource};

flaws! {
    /// RESERVE, UNRESERVE or CREATE of the amount 0 passes validation, and the master aborts
    "zero-amount-aborts": Rule, mirrors "Slave::apply", in "mesos-1.11",
        confirmed "the master aborted"
        => Master(abort_on_zero);
    /// The master aborts when an operation is acknowledged towards another agent than its own
    "acknowledge-on-other-agent": Rule, mirrors "Master::acknowledgeOperationStatus",
        in "mesos-1.11",
        confirmed "the master aborted"
        => Master(abort_on_other_agent);
    /// An operator's CREATE of a shared volume that exists passes validation, and the master aborts
    "shared-volume-created-twice": Rule, mirrors "validateUniquePersistenceID", in "mesos-1.11",
        confirmed "the master aborted"
        => Master(abort_on_second_copy);
    /// An ACCEPT or a DECLINE takes away another framework's offer, with no RESCIND
    "decline-anothers-offer": Rule, mirrors "Master::decline", in "mesos-1.11",
        confirmed "the offer was gone, and its framework was not told"
        => Master(discard_foreign_offers);
    /// An operation may have the id of one that is still on record
    "operation-id-taken-twice": Rule, mirrors "Framework::addOperation", in "mesos-1.11",
        confirmed "both operations finished, and the first stayed on record"
        => Master(overlook_ids);
    /// A framework refines the reservation of a shared volume that others hold
    "shared-volume-refined": Rule, mirrors "Master::_accept", in "mesos-1.11",
        confirmed "the volume changed its role while another framework held it"
        => Master(refine_shared_volume);
    /// An operator's RESERVE with a `source` takes a static reservation away
    "static-reservation-moved": Rule, mirrors "validation::operation::validate", in "mesos-1.11",
        confirmed "the static reservation became a dynamic one"
        => Master(move_static_reservation);
}

/// The call, unless it comes on an old connection.
fn live_call(step: &MasterStep) -> Option<(FrameworkId, FrameworkCall)> {
    let Input::FromFramework { framework, session, call } = &step.input else { return None };
    let is_live = step.before.framework_session(*framework) == Some(*session);
    is_live.then(|| (*framework, call.clone()))
}

fn operators_operation(step: &MasterStep) -> Option<(u64, AgentId, Operation)> {
    let Input::FromOperator { ticket, call: OperatorCall::Apply { agent, operation, .. } } =
        &step.input
    else {
        return None;
    };
    step.before.agent_session(*agent).map(|_| (*ticket, *agent, operation.clone()))
}

fn abort_on_zero(step: &mut MasterStep) -> Result {
    step.run()?;
    let mut operations = Vec::from_iter(operators_operation(step).map(|(.., it)| it));
    if let Some((_, FrameworkCall::Accept { requests, .. })) = live_call(step)
        && !step.took(Outcome::OffersInvalid)
    {
        operations.extend(requests.into_iter().filter_map(|request| match request {
            Request::Apply { operation, .. } => Some(operation),
            Request::Launch { .. } => None,
        }));
    }
    for operation in operations {
        if let Operation::Reserve { resources, source: None }
        | Operation::Unreserve { resources }
        | Operation::Create { volumes: resources } = &operation
        {
            check!(!resources.is_empty(), "{} of nothing has no provider", operation.name());
        }
    }
    Ok(())
}

/// Mesos finds the operation by the framework's index, and then expects it on the named agent.
fn abort_on_other_agent(step: &mut MasterStep) -> Result {
    if let Some((framework, FrameworkCall::AcknowledgeOperation { agent, serial, .. })) =
        live_call(step)
        && step.before.agent_session(agent).is_some()
    {
        for (home, record) in step.before.operations_of(framework) {
            let tag = &record.spec.tag;
            let is_meant = tag.id.serial == serial && tag.feedback.is_some();
            check!(!is_meant || home == agent, "{agent} has no record of {}", tag.id);
        }
    }
    step.run()
}

/// The new volume and the old are added up before their ids are compared, and merge into one entry.
/// The disk that the second one took is then missing from the total.
fn abort_on_second_copy(step: &mut MasterStep) -> Result {
    if let Some((_, agent, operation)) = operators_operation(step)
        && let Operation::Create { volumes } = &operation
    {
        let record = step.before.agent(agent)?;
        let free = record.view.saturating_sub(&record.used()?);
        let again = record.view.intersection(&volumes.shared());
        check!(
            again.is_empty() || !free.contains(&operation.consumed()?),
            "a second {again} changes the size of the disk"
        );
    }
    step.run()
}

fn discard_foreign_offers(step: &mut MasterStep) -> Result {
    step.run()?;
    let Some((
        framework,
        FrameworkCall::Accept { offers, .. } | FrameworkCall::Decline { offers, .. },
    )) = live_call(step)
    else {
        return Ok(());
    };
    for id in offers.into_iter().filter(|id| id.framework != framework) {
        if step.actor.offer_to(id.framework, id).is_some() {
            step.actor.rescind_all(vec![id], &mut step.out)?;
            step.out.unnote(Outcome::OfferRescinded);
            step.out.effects.retain(|effect| {
                !matches!(effect, Effect::ToFramework { event: FrameworkEvent::Rescind(_), .. })
            });
        }
    }
    Ok(())
}

/// In Mesos the later one takes over the id, so that the earlier one can never be acknowledged.
fn overlook_ids(step: &mut MasterStep) -> Result {
    let Some((framework, FrameworkCall::Accept { .. })) = live_call(step) else {
        return step.run();
    };
    let earlier = std::mem::take(&mut step.actor.framework_mut(framework)?.operations);
    step.run()?;
    for (&id, &agent) in earlier.iter() {
        step.actor.framework_mut(framework)?.operations.insert(id, agent);
    }
    Ok(())
}

/// One copy is converted like any other resource, and the other copies stay as they are.
fn refine_shared_volume(step: &mut MasterStep) -> Result {
    let Some((framework, FrameworkCall::Accept { offers, requests, .. })) = live_call(step) else {
        return step.run();
    };
    let (&[id], [Request::Apply { serial, feedback, operation }]) = (&*offers, &*requests) else {
        return step.run();
    };
    let (Some(offer), Operation::Reserve { resources, source: None }, Ok(conversion)) =
        (step.before.offer_to(framework, id), operation, operation.conversion())
    else {
        return step.run();
    };
    let is_refined = |it: &Resource| it.is_shared() && it.reservation_role() == Some(&offer.role);
    let may_refine = !resources.is_empty() && resources.iter().all(is_refined);
    if !may_refine || !offer.resources.contains(&conversion.consumed) {
        return step.run();
    }
    let (agent, role, mut rest) = (id.agent, offer.role.clone(), offer.resources.clone());
    step.actor.framework_mut(framework)?.offers.remove(&id);
    let record = step.actor.agent_mut(agent)?;
    record.offers.remove(&id);
    record.view.apply(&conversion)?;
    rest.apply(&conversion)?;
    step.out.note(Outcome::OperationConverted);
    step.out.call(Call::Convert { agent, framework, role: role.clone(), conversion });
    let id = OperationId { framework: Some(framework), serial: *serial };
    let tag = OperationTag { id, pool: operation.pool()?, feedback: feedback.clone() };
    let (operation, holds) = (operation.clone(), None);
    let spec = OperationSpec { tag, operation, holds, role: Some(role.clone()) };
    step.actor.send_operation(agent, spec, &mut step.out)?;
    step.out.recover(agent, Allocation { framework, role, resources: rest });
    Ok(())
}

/// Mesos compares the two sides with every reservation taken off, the static ones too.
fn move_static_reservation(step: &mut MasterStep) -> Result {
    if let Some((ticket, agent, operation)) = operators_operation(step)
        && let Operation::Reserve { resources, source: Some(source) } = &operation
        && source.iter().any(|it| it.reservations().iter().any(|entry| !entry.dynamic))
        && source.volumes().is_empty()
        && resources.iter().all(Resource::is_dynamically_reserved)
        && source.map(Resource::unreserved)? == resources.map(Resource::unreserved)?
        && let record = step.before.agent(agent)?
        && record.view.saturating_sub(&record.used()?).contains(source)
    {
        return step.actor.apply_for_operator(ticket, agent, operation.clone(), &mut step.out);
    }
    step.run()
}
