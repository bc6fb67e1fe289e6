//! What a step is called. Saved traces hold these words, so a change here must still replay the
//! sample traces.

use reckon_cluster::{Actor, Cluster, Fault, Message};
use reckon_protocol::agent::Exit;
use reckon_protocol::messages::{FrameworkCall, Request};
use reckon_protocol::{agent, allocator, master, provider};
use reckon_search::{Cell, Part, Step};

use super::messages;
use crate::story::Phrase;
use crate::text::{joined, listed};

pub struct Event {
    pub actor: Actor,
    /// What arrived or was chosen, without what the handlers made of it.
    pub words: String,
    pub caption: String,
}

/// The words and the caption.
type Told = (String, String);

pub fn of(cluster: &Cluster, step: &Step<Message>) -> Event {
    let first = &step.parts[0];
    let sender = match step.source {
        Cell::Channel(channel) => Some(cluster.layout.route(channel).from),
        Cell::Node(_) => None,
    };
    let (mut words, caption) = match (sender, phrase(&first.input)) {
        (Some(sender), Some(message)) => (format!("gets {message} from {sender}"), message.name),
        _ if first.input == Message::Cycle => cycle(first),
        _ => unprompted(&first.input),
    };
    let noted = step.parts.iter().filter(|it| !it.note.is_empty() && it.input != Message::Cycle);
    noted.for_each(|part| words += &format!(" ({})", part.note));
    let actor = match &first.input {
        Message::Fault(Fault::Disconnect { first, .. }) => *first,
        Message::Fault(fault) => fault.victim(),
        _ => cluster.layout.actor(first.node),
    };
    Event { actor, words, caption }
}

/// The words for what travels from one actor to another.
pub fn phrase(message: &Message) -> Option<Phrase> {
    Some(match message {
        Message::Call(counted) => messages::call(&counted.call),
        Message::Grant { grant, .. } => messages::grant(grant),
        Message::FromAgent { message, .. } => messages::from_agent(message),
        Message::ToAgent { message, .. } => messages::to_agent(message),
        Message::FromProvider { message, .. } => messages::from_provider(message),
        Message::ToProvider { message, .. } => messages::to_owner(message),
        Message::FromFramework { call, .. } => messages::framework_call(call),
        Message::ToFramework { event, .. } => messages::framework_event(event),
        Message::Reply { reply, .. } => messages::operator_reply(reply),
        Message::Master(master::Input::FromOperator { call, .. }) => messages::operator_call(call),
        _ => return None,
    })
}

fn told(words: impl Into<String>, caption: &str) -> Told {
    (words.into(), caption.to_owned())
}

pub fn closed(peer: impl std::fmt::Display) -> String {
    format!("notices that its connection with {peer} has ended")
}

/// For an input that no other actor has sent.
pub fn unprompted(input: &Message) -> Told {
    match input {
        Message::Closed { peer, .. } => told(closed(peer), "connection ends"),
        Message::Master(input) => of_master(input),
        Message::Allocator(input @ allocator::Input::Expire(_)) => {
            told(input.to_string(), "filter expires")
        }
        Message::Agent(input) => of_agent(input),
        Message::Provider(input) => of_provider(input),
        Message::Decide(call) | Message::Blunder(call) => decision(call),
        Message::FailOver => told("fails over to a new scheduler", "fails over"),
        Message::Fault(fault) => of_fault(*fault),
        _ => unnamed(),
    }
}

/// For an input that the model has gained and this file has not. A test walks the scenarios to
/// see that there is none.
fn unnamed() -> Told {
    told(UNNAMED, "step")
}

pub const UNNAMED: &str = "takes a step that has no name yet";

/// The grants tell the cycles of one state apart.
fn cycle(part: &Part<Message>) -> Told {
    let grants = part.sends.iter().filter_map(|(_, message)| match message {
        Message::Grant { grant, .. } => {
            Some(format!("{} on {}", messages::allocation(&grant.allocation), grant.agent))
        }
        _ => None,
    });
    match joined(grants, ", and ") {
        grants if grants.is_empty() => told("allocates nothing", "cycle"),
        grants => told(format!("allocates {grants}"), "allocates"),
    }
}

fn decision(call: &FrameworkCall) -> Told {
    let message = messages::framework_call(call);
    let caption = match call {
        FrameworkCall::Accept { requests, .. } if !requests.is_empty() => {
            listed(requests.iter().map(|request| match request {
                Request::Launch { .. } => "LAUNCH",
                Request::Apply { operation, .. } => operation.name(),
            }))
        }
        _ => message.name.clone(),
    };
    (format!("calls {message}"), format!("calls {caption}"))
}

fn of_master(input: &master::Input) -> Told {
    match input {
        master::Input::FromOperator { call, .. } => {
            let message = messages::operator_call(call);
            (format!("gets {message} from operator"), message.name)
        }
        master::Input::RegistryWritten(write) => {
            let change = messages::registry_change(&write.change);
            told(format!("has written to the registry: {change}"), "registry written")
        }
        master::Input::Deferred(call) => {
            told(format!("gets round to {}", messages::call(call)), "deferred call")
        }
        master::Input::RemoveFramework(framework) => {
            told(format!("gives up waiting for {framework}"), "failover timeout")
        }
        master::Input::AgentTimedOut(agent) => of_fault(Fault::Unreachable(*agent)),
        _ => unnamed(),
    }
}

fn of_agent(input: &agent::Input) -> Told {
    match input {
        agent::Input::Estimate(total) => {
            (format!("the estimate becomes {total}"), format!("estimate {total}"))
        }
        agent::Input::TaskPrepared(task) => told(format!("has prepared {task}"), "task prepared"),
        agent::Input::TaskExited(task, Exit::Code(code)) => {
            told(format!("sees {task} exit with status {code}"), "task exits")
        }
        agent::Input::TaskExited(task, Exit::Vanished) => {
            told(format!("finds no process of {task}"), "task is gone")
        }
        agent::Input::RetryTask(task) => told(format!("retries the status of {task}"), "retry"),
        agent::Input::RetryOperation(id) => told(format!("retries the status of {id}"), "retry"),
        _ => unnamed(),
    }
}

fn of_provider(input: &provider::Input) -> Told {
    match input {
        provider::Input::DiskConverted { id, succeeded: true } => {
            told(format!("has converted the disk of {id}"), "disk converted")
        }
        provider::Input::DiskConverted { id, succeeded: false } => {
            told(format!("fails to convert the disk of {id}"), "conversion fails")
        }
        provider::Input::RetryOperation(id) => told(format!("retries the status of {id}"), "retry"),
        _ => unnamed(),
    }
}

fn of_fault(fault: Fault) -> Told {
    match fault {
        Fault::Disconnect { client, first } => {
            let peer = client.server().filter(|_| first == client).unwrap_or(client);
            told(format!("loses its connection with {peer}"), "connection breaks")
        }
        Fault::Restart(Actor::Master) => told("fails over to a new master", "fails over"),
        Fault::Restart(_) => told("crashes, and restarts from what it stored", "restarts"),
        Fault::Unreachable(agent) => told(format!("gives up waiting for {agent}"), "agent timeout"),
    }
}
