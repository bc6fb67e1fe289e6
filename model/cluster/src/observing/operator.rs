//! The operator's calls and their replies, which are both within the master's steps.

use reckon_protocol::ids::AgentId;
use reckon_protocol::master::{Input, Master, OperatorCall, RegistryChange};
use reckon_spec::steps::operator_operation;
use reckon_spec::vocabulary::{About, EventKind, Observation, Subject};

use crate::Message;

pub(super) fn events<'a>(
    master: &Master,
    input: &Message,
    sent: impl Iterator<Item = &'a Message>,
) -> Vec<Observation> {
    let mut events = Vec::new();
    if let Message::Master(Input::FromOperator { ticket, call }) = input {
        events.push(called(*ticket, call));
    }
    for message in sent {
        let Message::Reply { ticket, reply } = message else { continue };
        let call = answered(master, input, *ticket);
        let about = call.into_iter().flat_map(|Observation { kind, about, .. }| {
            about.into_iter().map(move |about| About { after: vec![kind], ..about })
        });
        let kind = EventKind::named(&format!("operator hears {}", <&str>::from(reply)));
        events.push(Observation::new(kind, about));
    }
    events
}

fn called(ticket: u64, call: &OperatorCall) -> Observation {
    match *call {
        OperatorCall::Apply { agent, ref operation, .. } => {
            let about = About::new(Subject::Operation(operator_operation(ticket)), Some(agent));
            Observation::new(EventKind::of_operator(operation), [about])
        }
        OperatorCall::RemoveAgent(agent) => named("MARK_AGENT_GONE", Some(agent)),
        OperatorCall::DeactivateAgent(agent) => named("DEACTIVATE_AGENT", Some(agent)),
        OperatorCall::ReactivateAgent(agent) => named("REACTIVATE_AGENT", Some(agent)),
        OperatorCall::SetQuota { .. } => named("UPDATE_QUOTA", None),
        OperatorCall::SetWeight(..) => named("UPDATE_WEIGHTS", None),
        OperatorCall::Teardown(_) => named("TEARDOWN", None),
    }
}

fn named(call: &str, agent: Option<AgentId>) -> Observation {
    Observation::new(EventKind::named(&format!("operator calls {call}")), agent.map(About::agent))
}

/// The call that has this ticket: the input, or the one that waits for a write or an operation.
fn answered(master: &Master, input: &Message, ticket: u64) -> Option<Observation> {
    if let Message::Master(Input::FromOperator { ticket: own, call }) = input
        && *own == ticket
    {
        return Some(called(ticket, call));
    }
    let call = if let Message::Master(Input::RegistryWritten(write)) = input
        && write.ticket == Some(ticket)
    {
        match write.change {
            RegistryChange::Agent(agent, _) => OperatorCall::RemoveAgent(agent),
            RegistryChange::Deactivated(agent, true) => OperatorCall::DeactivateAgent(agent),
            RegistryChange::Deactivated(agent, false) => OperatorCall::ReactivateAgent(agent),
            RegistryChange::Quota(..) | RegistryChange::Weight(..) => return None,
        }
    } else {
        master.agents.iter().find_map(|(&agent, record)| {
            let spec = &record.operations.get(&operator_operation(ticket))?.spec;
            Some(OperatorCall::Apply { agent, operation: spec.operation.clone(), principal: None })
        })?
    };
    Some(called(ticket, &call))
}
