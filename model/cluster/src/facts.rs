//! What one cell makes known to the whole cluster, for guards, bounds and quiescence.

use reckon_protocol::allocator::{Allocation, Call};
use reckon_protocol::ids::{AgentId, FrameworkId, OfferId, OperationId, TaskId};
use reckon_protocol::messages::{
    FrameworkCall, FrameworkEvent, FromAgent, FromProvider, ToAgent, ToOwner,
};
use reckon_protocol::{agent, provider};

use crate::message::never_queued;
use crate::{Actor, Body, Channel, CountedCall, Message, Node, Route};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// The cell has work left, other than a retry.
    Busy,
    /// The cell mentions this offer.
    Offer(OfferId),
    /// A grant that has no offer yet, or no longer one that anything mentions.
    Grant(AgentId, FrameworkId),
    /// Its owner would send this status again.
    Unacknowledged(Status),
    /// A copy of this status, or its acknowledgement, is on its way.
    InFlight(Status),
    /// The client's latest connection has ended, and it has not yet noticed.
    Down(Actor),
    /// The client's server has not yet seen an old connection end.
    Leftover(Actor),
    /// A call, a grant or a deferred call is queued between master and allocator.
    AllocatorBehind,
}

/// What a status is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// By the framework and the number of the launch.
    Task(FrameworkId, u64),
    Operation(OperationId),
}

pub(crate) fn of_node(node: &Node, facts: &mut Vec<Fact>) {
    let is_busy = match &node.body {
        Body::Master(host) => {
            let offers = host.master.agents.values().flat_map(|agent| agent.offers.keys());
            facts.extend(offers.copied().map(Fact::Offer));
            host.deferred.iter().for_each(|call| of_call(call, facts));
            facts.extend((!host.deferred.is_empty()).then_some(Fact::AllocatorBehind));
            !host.writes.is_empty() || !host.deferred.is_empty()
        }
        Body::Agent(host) => {
            let retries = host.timers().map(Message::Agent);
            facts.extend(retries.filter_map(|it| retried(&it)).map(Fact::Unacknowledged));
            host.has_work()
        }
        Body::Provider(host) => {
            let retries = host.retries().map(Message::Provider);
            facts.extend(retries.filter_map(|it| retried(&it)).map(Fact::Unacknowledged));
            !host.converting.is_empty()
        }
        Body::Framework(state) => {
            facts.extend(state.offers.keys().copied().map(Fact::Offer));
            false
        }
        Body::Allocator(_) | Body::Operator | Body::Faults(_) | Body::Observer(_) => false,
    };
    facts.extend((is_busy || node.aborted).then_some(Fact::Busy));
}

pub(crate) fn of_channel(route: Route, channel: &Channel, facts: &mut Vec<Fact>) {
    if !channel.is_idle() {
        facts.push(Fact::Busy);
        let ends = [route.from, route.to];
        facts.extend(ends.contains(&Actor::Allocator).then_some(Fact::AllocatorBehind));
    }
    if route.to.server() == Some(route.from) && channel.open().is_none() {
        facts.push(Fact::Down(route.to));
    }
    if matches!(route.from, Actor::Provider(..)) && channel.connections.len() > 1 {
        facts.push(Fact::Leftover(route.from));
    }
    channel.messages().for_each(|message| of_message(message, facts));
}

fn of_message(message: &Message, facts: &mut Vec<Fact>) {
    let task = |id: &TaskId| Status::Task(id.framework, id.launch);
    let to_owner = |message: &ToOwner| match *message {
        ToOwner::Acknowledge(id) => Some(Status::Operation(id)),
        ToOwner::Apply { .. } | ToOwner::Reconcile(_) | ToOwner::Refresh => None,
    };
    // The owner's status that the message carries or acknowledges.
    let carried = match message {
        Message::Call(call) => return of_call(call, facts),
        Message::Grant { grant, .. } => {
            return facts.push(Fact::Grant(grant.agent, grant.allocation.framework));
        }
        Message::ToFramework { event, .. } => match event {
            FrameworkEvent::Offer { id, .. } | FrameworkEvent::Rescind(id) => {
                return facts.push(Fact::Offer(*id));
            }
            FrameworkEvent::TaskUpdate { task: id, acknowledge, .. } => {
                acknowledge.then(|| task(id))
            }
            FrameworkEvent::OperationUpdate { acknowledge, .. } => {
                acknowledge.as_ref().map(|(id, _)| Status::Operation(*id))
            }
            FrameworkEvent::Subscribed
            | FrameworkEvent::AgentLost(_)
            | FrameworkEvent::ExecutorLost { .. }
            | FrameworkEvent::Message { .. }
            | FrameworkEvent::Error(_) => None,
        },
        Message::FromFramework { framework, call, .. } => {
            return of_framework(*framework, call, facts);
        }
        Message::FromAgent { message, .. } => match message {
            FromAgent::TaskUpdate { task: id, .. } => Some(task(id)),
            FromAgent::OperationUpdate(update) => Some(Status::Operation(update.tag.id)),
            FromAgent::Register(_)
            | FromAgent::Report(_)
            | FromAgent::ProviderAbsent(_)
            | FromAgent::Message { .. } => None,
        },
        Message::ToAgent { message, .. } => match message {
            ToAgent::AcknowledgeTask { task: id, .. } => Some(task(id)),
            ToAgent::ToOwner { message, .. } => to_owner(message),
            ToAgent::Registered { .. }
            | ToAgent::RunTask(_)
            | ToAgent::RunExecutor { .. }
            | ToAgent::Message { .. }
            | ToAgent::KillTask(_)
            | ToAgent::Shutdown => None,
        },
        Message::FromProvider { message, .. } => match message {
            FromProvider::OperationUpdate(update) => Some(Status::Operation(update.tag.id)),
            FromProvider::Subscribe | FromProvider::Snapshot(_) => None,
        },
        Message::ToProvider { message, .. } => to_owner(message),
        never_queued!() => unreachable!("{message:?} is on a channel"),
    };
    facts.extend(carried.map(Fact::InFlight));
}

fn of_framework(framework: FrameworkId, call: &FrameworkCall, facts: &mut Vec<Fact>) {
    use FrameworkCall::*;

    match *call {
        Accept { ref offers, .. } | Decline { ref offers, .. } => {
            facts.extend(offers.iter().copied().map(Fact::Offer))
        }
        AcknowledgeTask { launch, .. } => {
            facts.push(Fact::InFlight(Status::Task(framework, launch)))
        }
        AcknowledgeOperation { serial, .. } => {
            let id = OperationId { framework: Some(framework), serial };
            facts.push(Fact::InFlight(Status::Operation(id)));
        }
        Subscribe { .. }
        | UpdateFramework(_)
        | Suppress(_)
        | Revive(_)
        | Kill { .. }
        | Reconcile(_)
        | ReconcileAllTasks
        | ReconcileAllOperations
        | Shutdown { .. }
        | Message { .. }
        | Teardown => {}
    }
}

fn of_call(counted: &CountedCall, facts: &mut Vec<Fact>) {
    facts.extend(counted.releases.iter().map(|&(agent, framework)| Fact::Grant(agent, framework)));
    let Call::Recover { agent, allocation: Allocation { framework, .. }, .. } = counted.call else {
        return;
    };
    facts.extend(counted.recovers.iter().map(|&serial| match serial {
        Some(serial) => Fact::Offer(OfferId { agent, framework, serial }),
        None => Fact::Grant(agent, framework),
    }));
}

/// The status that an input asks to have sent again.
pub(crate) fn retried(input: &Message) -> Option<Status> {
    if let Message::Agent(agent::Input::RetryTask(task)) = input {
        return Some(Status::Task(task.framework, task.launch));
    }
    let (Message::Agent(agent::Input::RetryOperation(id))
    | Message::Provider(provider::Input::RetryOperation(id))) = input
    else {
        return None;
    };
    Some(Status::Operation(*id))
}
