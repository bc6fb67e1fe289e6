//! Tells which grants each of the master's `Recover` calls gives back, since a grant counts
//! against the bound on offers until its recovery has arrived. A task's resources do not.

use reckon_protocol::allocator::{Allocation, Call};
use reckon_protocol::ids::AgentId;
use reckon_protocol::master::{Effect, Input, Master};
use reckon_spec::steps::MasterStep;

/// A grant that the master let go of in this step.
struct Ended<'a> {
    agent: AgentId,
    allocation: &'a Allocation,
    /// Its offer's, unless nothing can mention that any more.
    serial: Option<u64>,
}

/// [`CountedCall::recovers`](crate::CountedCall::recovers) for each of the step's effects.
pub(super) fn by_effect(step: &MasterStep) -> Vec<Vec<Option<u64>>> {
    let recoveries: Vec<_> = step.out.effects.iter().map(recovery).collect();
    let mut counted = vec![Vec::new(); recoveries.len()];
    let mut partly_used = Vec::new();
    for grant in ended(step) {
        let is_whole = |&at: &usize| recoveries[at] == Some((grant.agent, grant.allocation));
        match (0..counted.len()).filter(is_whole).find(|&at| counted[at].is_empty()) {
            Some(at) => counted[at].push(grant.serial),
            None => partly_used.push(grant),
        }
    }
    // What an ACCEPT leaves over comes back in one call for all its offers, or in none.
    let unclaimed: Vec<_> = (0..counted.len()).filter(|&at| counted[at].is_empty()).collect();
    for grant in partly_used {
        let is_rest = |(agent, rest): (AgentId, &Allocation)| {
            agent == grant.agent && rest.framework == grant.allocation.framework
        };
        if let Some(&at) = unclaimed.iter().rfind(|&&at| recoveries[at].is_some_and(is_rest)) {
            counted[at].push(grant.serial);
        }
    }
    counted
}

fn recovery(effect: &Effect) -> Option<(AgentId, &Allocation)> {
    let (Effect::ToAllocator(call) | Effect::Defer(call)) = effect else { return None };
    let Call::Recover { agent, allocation, .. } = call else { return None };
    Some((*agent, allocation))
}

fn ended<'a>(step: &MasterStep<'a>) -> Vec<Ended<'a>> {
    let answered = step.answered_offers();
    let offers = |master: &'a Master| master.agents.values().flat_map(|agent| agent.offers.iter());
    let gone = offers(step.before).filter(|(id, _)| offers(step.after).all(|(it, _)| it != *id));
    let mut ended: Vec<_> = gone
        .map(|(id, allocation)| Ended {
            agent: id.agent,
            allocation,
            serial: (!answered.contains(id)).then_some(id.serial),
        })
        .collect();
    // If the grant was not offered, a recovery of it is the only one that the step can have.
    if let Input::Grant { grant, .. } = step.input {
        ended.push(Ended { agent: grant.agent, allocation: &grant.allocation, serial: None });
    }
    ended
}
