use reckon_protocol::master::{Effect, Input, RegistryWrite};

use crate::prelude::*;

/// Each question about an operation is answered, and each call of an operator gets one reply.
///
/// Exempt: a status that an absent framework has to acknowledge, and what a removed agent still has
/// on record.
pub const PROPERTY: Property = Property {
    name: "operations-settle",
    kind: Kind::Eventually,
    summary: "Each operation ends, is acknowledged and is forgotten, and its caller learns of it",
    steps: &[Step::MasterOnAgent(answers_ended_operations), Step::Master(takes_up_the_call)],
    states: &[State::MachineAndFrameworks(operations_settle)],
};

fn operations_settle(machine: &Machine, frameworks: &Frameworks) -> Judgement {
    let agent = machine.id;
    let may_stay = |tag: &OperationTag, status: &OperationStatus| {
        let acknowledger = tag.id.framework.filter(|_| tag.feedback.is_some());
        !status.is_pending()
            && acknowledger
                .is_some_and(|it| !frameworks.is_answered_for(it, machine.master_history))
    };
    for record in machine.record().iter().flat_map(|record| record.operations.values()) {
        let what = format_args!("{} ({})", record.spec.tag.id, record.spec.operation);
        let is_settled = may_stay(&record.spec.tag, &record.status);
        check!(is_settled, "{agent}: {what} stays {} at the master", spelled(record.status.state));
    }
    if !machine.is_gone() {
        let providers = machine.providers.iter().map(|(it, _)| (it.id.as_str(), &it.ledger));
        for (owner, ledger) in
            [("the agent", &machine.agent.stored.ledger)].into_iter().chain(providers)
        {
            for OperationUpdate { tag, status, .. } in ledger.operations.values() {
                check!(
                    may_stay(tag, status),
                    "{agent}: {} stays {} at {owner}, unacknowledged",
                    tag.id,
                    spelled(status.state)
                );
            }
        }
        if let Some(id) = machine.agent.stored.forwarded.keys().next() {
            check!(false, "{agent}: {id} stays PENDING at the agent");
        }
    }
    let owners = machine.providers.iter().map(|(_, past)| *past).chain([&machine.history.owner]);
    let mut has_operations = owners.into_iter().any(|past| !past.applied.is_empty());
    for (framework, history) in frameworks.subscribed() {
        contracts::operations_are_answered_for(framework, history)?;
        has_operations |= !history.operations.is_empty();
    }
    Ok(Judged::when(has_operations))
}

/// An operator's call is answered, or goes on towards its answer.
fn takes_up_the_call(step: &MasterStep) -> Judgement {
    if let Input::FromOperator { ticket, .. }
    | Input::RegistryWritten(RegistryWrite { ticket: Some(ticket), .. }) = *step.input
    {
        let count = replies(step, ticket) + usize::from(step.carries_on(ticket));
        check!(count == 1, "the operator's call {ticket} would get {count} replies");
    }
    Ok(Judged::Nothing)
}

fn answers_ended_operations(step: &MasterStep, agent: AgentId) -> Judgement {
    let recorded = step.before.agents.get(&agent).into_iter().flat_map(|it| it.operations.keys());
    for &id in recorded.take_while(|id| id.framework.is_none()) {
        let ends =
            pending(step.before, agent, id).is_some() && pending(step.after, agent, id).is_none();
        let count = replies(step, id.serial);
        check!(!ends || count == 1, "{agent}: {id} ends, and the operator gets {count} replies");
    }
    Ok(Judged::Nothing)
}

fn replies(step: &MasterStep, to: u64) -> usize {
    let is_reply = |it: &&Effect| matches!(it, Effect::ToOperator { ticket, .. } if *ticket == to);
    step.out.effects.iter().filter(is_reply).count()
}
