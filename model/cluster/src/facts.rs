//! What one cell makes known to the whole cluster, for guards, bounds and quiescence.

use reckon_protocol::allocator::{Allocation, Call};
use reckon_protocol::ids::{AgentId, FrameworkId, OfferId, OperationId};
use reckon_protocol::messages::{
    FrameworkCall, FrameworkEvent, FromAgent, FromProvider, ToAgent, ToOwner,
};
use reckon_protocol::{agent, provider};

use crate::{Actor, Body, Channel, CountedCall, Message, Node, Presence, Route};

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
    /// The master waits for this framework to subscribe.
    Awaited(FrameworkId),
    /// The framework has left for good.
    Left(FrameworkId),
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

pub(crate) fn of_node(actor: Actor, node: &Node, facts: &mut Vec<Fact>) {
    let is_busy = match &node.body {
        Body::Master(host) => {
            let offers = host.master.agents.values().flat_map(|agent| agent.offers.keys());
            facts.extend(offers.copied().map(Fact::Offer));
            facts.extend(host.awaited_frameworks().map(Fact::Awaited));
            host.deferred.iter().for_each(|call| of_call(call, facts));
            facts.extend((!host.deferred.is_empty()).then_some(Fact::AllocatorBehind));
            !host.writes.is_empty() || !host.deferred.is_empty()
        }
        Body::Agent(host) => {
            let retries = host.retries().into_iter().map(Message::Agent);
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
            if let (Actor::Framework(id), Presence::Left) = (actor, state.presence) {
                facts.push(Fact::Left(id));
            }
            false
        }
        Body::Allocator(_) | Body::Operator | Body::Faults(_) => false,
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
    match message {
        Message::Call(call) => of_call(call, facts),
        Message::Grant { grant, .. } => {
            facts.push(Fact::Grant(grant.agent, grant.allocation.framework));
        }
        Message::ToFramework {
            event: FrameworkEvent::Offer { id, .. } | FrameworkEvent::Rescind(id),
            ..
        } => facts.push(Fact::Offer(*id)),
        Message::FromFramework {
            call: FrameworkCall::Accept { offers, .. } | FrameworkCall::Decline { offers, .. },
            ..
        } => facts.extend(offers.iter().copied().map(Fact::Offer)),
        _ => facts.extend(carried(message).map(Fact::InFlight)),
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

/// The owner's status that a message carries or acknowledges.
fn carried(message: &Message) -> Option<Status> {
    use Message as On;
    match message {
        On::FromAgent { message: FromAgent::TaskUpdate { task, .. }, .. }
        | On::ToAgent { message: ToAgent::AcknowledgeTask { task, .. }, .. }
        | On::ToFramework {
            event: FrameworkEvent::TaskUpdate { task, acknowledge: true, .. },
            ..
        } => Some(Status::Task(task.framework, task.launch)),
        On::FromAgent { message: FromAgent::OperationUpdate(update), .. }
        | On::FromProvider { message: FromProvider::OperationUpdate(update), .. } => {
            Some(Status::Operation(update.tag.id))
        }
        On::ToAgent {
            message: ToAgent::ToOwner { message: ToOwner::Acknowledge(id), .. }, ..
        }
        | On::ToProvider { message: ToOwner::Acknowledge(id), .. }
        | On::ToFramework {
            event: FrameworkEvent::OperationUpdate { acknowledge: Some((id, _)), .. },
            ..
        } => Some(Status::Operation(*id)),
        &On::FromFramework { framework, ref call, .. } => match *call {
            FrameworkCall::AcknowledgeTask { launch, .. } => Some(Status::Task(framework, launch)),
            FrameworkCall::AcknowledgeOperation { serial, .. } => {
                Some(Status::Operation(OperationId { framework: Some(framework), serial }))
            }
            _ => None,
        },
        _ => None,
    }
}

/// The status that an input asks to have sent again.
pub(crate) fn retried(input: &Message) -> Option<Status> {
    match input {
        Message::Agent(agent::Input::RetryTask(task)) => {
            Some(Status::Task(task.framework, task.launch))
        }
        Message::Agent(agent::Input::RetryOperation(id))
        | Message::Provider(provider::Input::RetryOperation(id)) => Some(Status::Operation(*id)),
        _ => None,
    }
}
