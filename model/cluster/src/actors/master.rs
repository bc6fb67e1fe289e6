//! The master's host: its registry, its connections, its timers and its failover.

use reckon_protocol::master::{
    Effect, Input, Master, OperatorReply, Registry, RegistryChange, Timer,
};
use reckon_protocol::outbox::Outbox;
use reckon_search::{Choice, Variant};
use reckon_spec::steps::ActorStep;

use super::builder::{Builder, Variants, fair, guarded, unfair};
use super::{operator, recoveries};
use crate::{Actor, Body, Cluster, CountedCall, LinkChange, MasterHost, Message, Node, Scenario};

impl MasterHost {
    /// A master whose registry has the scenario's weights and quotas.
    pub(crate) fn new(scenario: &Scenario) -> Self {
        let mut registry = Registry::default();
        for (role, spec) in &scenario.roles {
            registry.apply(RegistryChange::Quota(role.clone(), spec.quota.clone()));
            if let Some(weight) = spec.weight {
                registry.apply(RegistryChange::Weight(role.clone(), weight));
            }
        }
        Self {
            master: Master::new(registry),
            writes: Vec::new(),
            deferred: Vec::new(),
            operator: scenario.operator.clone(),
            tickets: 0,
            history: Default::default(),
        }
    }
}

pub(crate) fn choices(cluster: &Cluster, host: &MasterHost) -> Vec<Choice<Message>> {
    let written = host.writes.first().cloned().map(Input::RegistryWritten);
    let deferred = host.deferred.first().map(|counted| Input::Deferred(counted.call.clone()));
    let timeouts = host.master.timers().filter_map(|timer| match timer {
        Timer::FrameworkAway(..) => Some(timer.input()),
        // Each can be followed by a return and another, so they are a fault with a budget.
        Timer::AgentAway(..) => None,
    });
    let ticket = host.tickets + 1;
    let calls =
        operator::calls(cluster, host).into_iter().map(|call| Input::FromOperator { ticket, call });
    let work = written.into_iter().chain(deferred).map(Message::Master).map(fair);
    work.chain(timeouts.chain(calls).map(Message::Master).map(unfair)).collect()
}

/// A crash between two effects needs no variant of its own: every connection may lose what was
/// last sent on it, and the registry what was last written.
pub(super) fn fail_over(builder: &Builder, old: &MasterHost) -> Variants {
    (0..=old.writes.len()).map(|durable| restart(builder.clone(), old, durable)).collect()
}

fn restart(mut builder: Builder, old: &MasterHost, durable: usize) -> Variant<Node, Message> {
    let mut registry = old.master.registry.clone();
    old.writes[..durable].iter().for_each(|write| registry.apply(write.change.clone()));
    if !old.writes.is_empty() {
        builder.variant.note = format!("{durable} of {} registry writes last", old.writes.len());
    }
    for client in builder.cluster.layout.clients(Actor::Master) {
        builder.hang_up(client, None);
    }
    for change in [LinkChange::Drop(None), LinkChange::Open(Default::default())] {
        builder.change_outbound(Actor::Allocator, change);
        builder.change_inbound(Actor::Allocator, change);
    }
    builder.tell(Actor::Allocator, Message::Restart);
    let master = Master::new(registry);
    let host = MasterHost { master, writes: Vec::new(), deferred: Vec::new(), ..old.clone() };
    step(builder, host, Input::Started)
}

pub(super) fn step(
    mut builder: Builder,
    mut host: MasterHost,
    input: Input,
) -> Variant<Node, Message> {
    let price = if let Input::FromOperator { call, .. } = &input {
        Some(operator::price(builder.cluster, &host, call))
    } else {
        None
    };
    let (before, mut out) = (host.master.clone(), Outbox::default());
    guarded(&mut out, |out| builder.cluster.config.step(&mut host.master, input.clone(), out));
    let step = ActorStep { before: &before, input: &input, after: &host.master, out: &out };
    let agents = Vec::from_iter(builder.cluster.layout.agents());
    builder.record(&out, builder.cluster.spec.master_step(&step, &agents, &mut host.history));
    let mut recovers = recoveries::by_effect(&step);

    match &input {
        Input::RegistryWritten(_) => drop(host.writes.remove(0)),
        Input::Deferred(_) => {
            let carried = host.deferred.remove(0).recovers;
            recovers.first_mut().into_iter().for_each(|first| first.extend(&carried));
        }
        Input::Grant { grant, .. }
            if out.effects.is_empty() && !grant.allocation.resources.shared().is_empty() =>
        {
            builder
                .send(Actor::Allocator, Message::Dropped(grant.agent, grant.allocation.framework));
        }
        // A refusal costs nothing, so it leads to no new state.
        Input::FromOperator { .. } if host.master == before && is_refusal(&out.effects) => {}
        Input::FromOperator { .. } => {
            price.into_iter().for_each(|budget| host.operator.spend(budget));
            host.tickets += 1;
        }
        Input::Started
        | Input::Grant { .. }
        | Input::FromAgent { .. }
        | Input::AgentClosed { .. }
        | Input::AgentTimedOut(_)
        | Input::FromFramework { .. }
        | Input::FrameworkClosed { .. }
        | Input::RemoveFramework(_) => {}
    }
    // A new allocator has no agent, so no cycle could tell whether these calls had to wait.
    let at_once = builder.cluster.scenario.inline_allocator || input == Input::Started;
    for (effect, recovers) in out.effects.into_iter().zip(recovers) {
        match effect {
            Effect::ToAllocator(call) if at_once => {
                builder.tell(Actor::Allocator, Message::Call(CountedCall::new(call, recovers)));
            }
            Effect::ToAllocator(call) => {
                builder.send(Actor::Allocator, Message::Call(CountedCall::new(call, recovers)));
            }
            Effect::Defer(call) => host.deferred.push(CountedCall::new(call, recovers)),
            Effect::WriteRegistry(write) => host.writes.push(write),
            Effect::ToAgent { agent, session, message } => {
                builder.send(Actor::Agent(agent), Message::ToAgent { session, message });
            }
            Effect::CloseAgent { agent, session } => {
                builder.hang_up(Actor::Agent(agent), Some(session));
            }
            Effect::ToFramework { framework, session, event } => {
                builder.send(Actor::Framework(framework), Message::ToFramework { session, event });
            }
            Effect::CloseFramework { framework, session } => {
                builder.close(Actor::Framework(framework), session);
            }
            Effect::ToOperator { ticket, reply } => {
                builder.tell(Actor::Operator, Message::Reply { ticket, reply });
            }
        }
    }
    builder.finish(Body::Master(Box::new(host)))
}

fn is_refusal(effects: &[Effect]) -> bool {
    matches!(effects, [Effect::ToOperator { reply, .. }] if *reply != OperatorReply::Done)
}
