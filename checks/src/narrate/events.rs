//! What a step is called. Saved traces hold these words, so a change here must still replay the
//! sample traces.

use std::fmt::Display;

use reckon_cluster::{Actor, Cluster, ExecutorMove, Fault, Message};
use reckon_protocol::agent::Exit;
use reckon_protocol::messages::{FrameworkCall, Request};
use reckon_protocol::{agent, allocator, master, provider};
use reckon_search::{Cell, Part, Step};

use super::messages;
use crate::text::{joined, listed};
use crate::transcript::Phrase;

pub struct Event {
    pub actor: Actor,
    /// What arrived or was chosen, without what the handlers made of it.
    pub words: String,
    pub caption: String,
}

/// The words for an input.
pub enum Label {
    /// A message from another actor, and the sender if the input names one.
    Message(Phrase, Option<String>),
    /// Anything else, in full and as a caption.
    Local(String, String),
}

impl Label {
    /// `peer` is the sender of a message that names none.
    pub fn words(&self, peer: impl Display) -> String {
        match self {
            Label::Message(message, Some(sender)) => format!("gets {message} from {sender}"),
            Label::Message(message, None) => format!("gets {message} from {peer}"),
            Label::Local(words, _) => words.clone(),
        }
    }
}

pub fn of(cluster: &Cluster, step: &Step<Message>) -> Event {
    let first = &step.parts[0];
    let peer = match step.source {
        Cell::Channel(channel) => cluster.layout.route(channel).from,
        Cell::Node(node) => cluster.layout.actor(node),
    };
    let label = if first.input == Message::Cycle { cycle(first) } else { label(&first.input) };
    let mut words = label.words(peer);
    let noted = step.parts.iter().filter(|it| !it.note.is_empty() && it.input != Message::Cycle);
    noted.for_each(|part| words += &format!(" ({})", part.note));
    let caption = match label {
        Label::Message(message, _) => message.name().to_owned(),
        Label::Local(_, caption) => caption,
    };
    let actor = match (&first.input, cluster.layout.actor(first.node)) {
        (Message::Fault(Fault::Disconnect { first, .. }), _) => *first,
        (Message::Fault(fault), _) => fault.victim(),
        (_, actor) => actor,
    };
    Event { actor, words, caption }
}

/// The words for what travels from one actor to another.
pub fn phrase(message: &Message) -> Option<Phrase> {
    match label(message) {
        Label::Message(phrase, _) => Some(phrase),
        Label::Local(..) => None,
    }
}

fn from(sender: impl Display, message: Phrase) -> Label {
    Label::Message(message, Some(sender.to_string()))
}

fn from_peer(message: Phrase) -> Label {
    Label::Message(message, None)
}

fn local(words: impl Display, caption: impl Display) -> Label {
    Label::Local(words.to_string(), caption.to_string())
}

fn label(input: &Message) -> Label {
    match input {
        Message::Call(counted) => from_peer(messages::call(&counted.call)),
        Message::Grant { grant, .. } => from_peer(messages::grant(grant)),
        Message::FromAgent { message, .. } => from_peer(messages::from_agent(message)),
        Message::ToAgent { message, .. } => from_peer(messages::to_agent(message)),
        Message::FromProvider { message, .. } => from_peer(messages::from_provider(message)),
        Message::ToProvider { message, .. } => from_peer(messages::to_owner(message)),
        Message::FromFramework { call, .. } => from_peer(messages::framework_call(call)),
        Message::ToFramework { event, .. } => from_peer(messages::framework_event(event)),
        Message::Reply { reply, .. } => from_peer(messages::operator_reply(reply)),
        Message::Closed { peer, .. } => closed(peer),
        Message::Master(input) => of_master(input),
        Message::Allocator(input) => of_allocator(input),
        Message::Agent(input) => of_agent(input),
        Message::Executor(executor, it) => of_executor(executor, it),
        Message::Provider(input) => of_provider(input),
        Message::Decide(call) | Message::Venture(_, call) => decision(call),
        Message::FailOver => local("fails over to a new scheduler", "fails over"),
        Message::Fault(fault) => of_fault(*fault),
        Message::Cycle => local("runs a cycle", "cycle"),
        // No step begins with one of these.
        Message::Link(_)
        | Message::Dropped(..)
        | Message::Restart
        | Message::Halt
        | Message::Observed(_) => local("", ""),
    }
}

fn closed(peer: impl Display) -> Label {
    local(format!("notices that its connection with {peer} has ended"), "connection ends")
}

fn retry(id: impl Display) -> Label {
    local(format!("retries the status of {id}"), "retry")
}

/// The grants tell the cycles of one state apart.
fn cycle(part: &Part<Message>) -> Label {
    let grants = part.sends.iter().filter_map(|(_, message)| {
        let Message::Grant { grant, .. } = message else { return None };
        Some(format!("{} on {}", messages::allocation(&grant.allocation), grant.agent))
    });
    match joined(grants, ", and ") {
        grants if grants.is_empty() => local("allocates nothing", "cycle"),
        grants => local(format!("allocates {grants}"), "allocates"),
    }
}

fn decision(call: &FrameworkCall) -> Label {
    let message = messages::framework_call(call);
    let mut caption = message.name().to_owned();
    if let FrameworkCall::Accept { requests, .. } = call
        && !requests.is_empty()
    {
        caption = listed(requests.iter().map(|request| match request {
            Request::Launch { .. } => "LAUNCH",
            Request::Apply { operation, .. } => operation.name(),
        }));
    }
    local(format!("calls {message}"), format!("calls {caption}"))
}

fn of_executor(executor: impl Display, chosen: &ExecutorMove) -> Label {
    let (words, caption) = match chosen {
        ExecutorMove::Subscribe { acknowledgements: 0 } => ("subscribes".into(), "subscribes"),
        ExecutorMove::Subscribe { acknowledgements } => (
            format!("subscribes, with {acknowledgements} more of its updates acknowledged"),
            "subscribes",
        ),
        ExecutorMove::Start(task, state) => {
            (format!("takes {} as {}", task.name, state.name()), "takes a task")
        }
        ExecutorMove::Kill(task) => (format!("kills {}", task.name), "kills a task"),
        ExecutorMove::Read(event) => (format!("reads {}", messages::to_executor(event)), "reads"),
        ExecutorMove::Advance(task, state) => {
            (format!("has {} at {}", task.name, state.name()), "reports")
        }
    };
    local(format!("{executor} {words}"), format!("executor {caption}"))
}

pub fn of_master(input: &master::Input) -> Label {
    use master::Input::*;

    match input {
        Started => local("starts", "starts"),
        FromAgent { agent, message, .. } => from(agent, messages::from_agent(message)),
        FromFramework { framework, call, .. } => from(framework, messages::framework_call(call)),
        FromOperator { call, .. } => from("operator", messages::operator_call(call)),
        Grant { grant, .. } => from("allocator", messages::grant(grant)),
        AgentClosed { agent, .. } => closed(agent),
        FrameworkClosed { framework, .. } => closed(framework),
        RegistryWritten(write) => {
            let change = messages::registry_change(&write.change);
            local(format!("has written to the registry: {change}"), "registry written")
        }
        Deferred(call) => local(format!("gets round to {}", messages::call(call)), "deferred call"),
        RemoveFramework(id) => local(format!("gives up waiting for {id}"), "failover timeout"),
        AgentTimedOut(agent) => of_fault(Fault::Unreachable(*agent)),
    }
}

pub fn of_allocator(input: &allocator::Input) -> Label {
    use allocator::Input::*;

    match input {
        Call(call) => from_peer(messages::call(call)),
        Cycle { .. } | ShuffledCycle { .. } => label(&Message::Cycle),
        Expire(it) => {
            local(format!("the filter of {} expires", messages::filter(it)), "filter expires")
        }
    }
}

pub fn of_agent(input: &agent::Input) -> Label {
    use agent::Input::*;

    match input {
        Started => local("starts", "starts"),
        Connected => local("is connected", "connected"),
        FromMaster(message) => from_peer(messages::to_agent(message)),
        FromProvider(provider, message) => from(provider, messages::from_provider(message)),
        ProviderClosed(provider) => closed(provider),
        Estimate(total) => {
            local(format!("the estimate becomes {total}"), format!("estimate {total}"))
        }
        TaskPrepared(task) => local(format!("has prepared {task}"), "task prepared"),
        TaskExited(task, Exit::Code(code)) => {
            local(format!("sees {task} exit with status {code}"), "task exits")
        }
        TaskExited(id, Exit::Vanished) => {
            local(format!("finds no process of {id}"), "task is gone")
        }
        FromExecutor(executor, call) => from(executor, messages::from_executor(call)),
        ExecutorTimedOut(id) => local(format!("gives up waiting for {id}"), "executor times out"),
        RetryTask(task) => retry(task),
        RetryOperation(id) => retry(id),
    }
}

pub fn of_provider(input: &provider::Input) -> Label {
    use provider::Input::*;

    match input {
        Started => local("starts", "starts"),
        Connected => local("is connected", "connected"),
        FromAgent(message) => from_peer(messages::to_owner(message)),
        DiskConverted { id, succeeded: true } => {
            local(format!("has converted the disk of {id}"), "disk converted")
        }
        DiskConverted { id, succeeded: false } => {
            local(format!("fails to convert the disk of {id}"), "conversion fails")
        }
        RetryOperation(id) => retry(id),
    }
}

fn of_fault(fault: Fault) -> Label {
    match fault {
        Fault::Disconnect { client, first } => {
            let peer = client.server().filter(|_| first == client).unwrap_or(client);
            local(format!("loses its connection with {peer}"), "connection breaks")
        }
        Fault::StrayTask(_) => {
            local("loses its connection with master, and gets a task from elsewhere", "stray task")
        }
        Fault::Restart(Actor::Master) => local("fails over to a new master", "fails over"),
        Fault::Restart(_) => local("crashes, and restarts from what it stored", "restarts"),
        Fault::Unreachable(id) => local(format!("gives up waiting for {id}"), "agent timeout"),
    }
}
