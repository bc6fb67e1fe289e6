//! What each kind of node may do, and how it takes an input.
//!
//! The hosts run the protocol's own step functions and carry out their effects. They decide
//! nothing: where a real host would meet chance, they offer every possibility.

mod agent;
pub(crate) mod allocator;
mod builder;
mod executor;
mod faults;
mod framework;
mod master;
mod menu;
mod observer;
mod operator;
mod provider;
mod recoveries;

use reckon_protocol::agent::Input as AgentInput;
use reckon_protocol::allocator::Input as AllocatorInput;
use reckon_protocol::master::Input as MasterInput;
use reckon_protocol::provider::Input as ProviderInput;
use reckon_search::{Choice, Variant};

pub(crate) use builder::verdict;
use builder::{Builder, Variants};

use crate::{Actor, Body, Cluster, Fault, Message, Node};

pub(crate) fn choices(cluster: &Cluster, me: Actor, node: &Node) -> Vec<Choice<Message>> {
    match (&node.body, me) {
        _ if node.aborted => Vec::new(),
        (Body::Master(host), _) => master::choices(cluster, host),
        (Body::Allocator(allocator), _) => allocator::choices(allocator),
        (Body::Faults(left), _) => faults::choices(cluster, left),
        (Body::Agent(host), _) => agent::choices(host),
        (Body::Provider(host), _) => provider::choices(host),
        (Body::Framework(state), Actor::Framework(id)) => {
            framework::choices(&cluster.scenario, id, state)
        }
        (Body::Operator | Body::Framework(_) | Body::Observer(_), _) => Vec::new(),
    }
}

/// Each variant also has its behaviours among its outcomes, and tells the observer of its events.
pub(crate) fn step(cluster: &Cluster, me: Actor, node: &Node, input: &Message) -> Variants {
    let mut variants = take(cluster, me, node, input);
    variants.iter_mut().for_each(|variant| observer::tell(cluster, me, node, input, variant));
    variants
}

/// The one place that says what becomes of each message.
fn take(cluster: &Cluster, me: Actor, node: &Node, input: &Message) -> Variants {
    // It swallows what it is told within a transition, so that the transition is judged.
    if node.aborted {
        return vec![Variant::new(node.clone())];
    }
    if matches!(&node.body, Body::Agent(host) if host.exited)
        || matches!(&node.body, Body::Provider(host) if host.exited && *input != Message::Halt)
    {
        return Vec::new();
    }
    let builder = || Builder::new(cluster, me);
    let master = |input| vec![master::step(builder(), node.master().clone(), input)];
    let allocator = |input| allocator::step(builder(), node.allocator(), input);
    let agent = || agent::Run { builder: builder(), host: node.agent().clone() };
    let provider = || provider::Run::new(builder(), node.provider());
    let framework =
        |act: &dyn Fn(&mut framework::Run)| framework::step(builder(), node.framework(), act);
    let closed = |peer, session| match (me, peer) {
        (Actor::Master, Actor::Agent(agent)) => master(MasterInput::AgentClosed { agent, session }),
        (Actor::Master, Actor::Framework(framework)) => {
            master(MasterInput::FrameworkClosed { framework, session })
        }
        (Actor::Agent(_), Actor::Provider(_, number)) => agent().lose_provider(number),
        (Actor::Agent(_), _) => agent().connect(),
        (Actor::Provider(..), _) => provider().connect(),
        (Actor::Framework(_), _) => framework(&|it| it.subscribe()),
        _ => unreachable!("{me} has no connection with {peer}"),
    };
    match input.clone() {
        Message::Master(input) => master(input),
        Message::Grant { grant, serial } => master(MasterInput::Grant { grant, serial }),
        Message::FromAgent { agent, session, message } => {
            master(MasterInput::FromAgent { agent, session, message })
        }
        Message::FromFramework { framework, session, call } => {
            master(MasterInput::FromFramework { framework, session, call })
        }
        Message::Allocator(input) => allocator(input),
        Message::Call(counted) => allocator(AllocatorInput::Call(counted.call)),
        Message::Cycle => allocator::cycles(&builder(), node.allocator()),
        Message::Agent(input) => agent().own_event(input),
        Message::Executor(executor, it) => agent().let_executor_move(executor, it),
        Message::ToAgent { message, .. } => agent().with_crashes(AgentInput::FromMaster(message)),
        Message::FromProvider { provider, session, message } => {
            agent().hear_provider(provider, session, message)
        }
        Message::Provider(input) => provider().with_crashes(input),
        Message::ToProvider { message, .. } => {
            provider().with_crashes(ProviderInput::FromAgent(message))
        }
        Message::Halt => provider().halt(),
        Message::ToFramework { event, .. } => framework(&|it| it.hear(event.clone())),
        Message::Decide(call) => framework(&|it| it.decide(call.clone())),
        Message::Venture(budget, call) => framework(&|it| it.venture(budget, call.clone())),
        Message::FailOver => framework(&|it| it.fail_over()),
        Message::Reply { .. } => vec![Variant::new(node.clone())],
        Message::Closed { peer, session } => closed(peer, session),

        Message::Fault(fault) if me == Actor::Faults => {
            faults::step(builder(), node.faults(), fault)
        }
        // It may still be connected: a link that falls silent breaks, and that sets the timer.
        Message::Fault(Fault::Unreachable(agent)) if !node.master().master.may_time_out(agent) => {
            Vec::new()
        }
        Message::Fault(Fault::Unreachable(agent)) => master(MasterInput::AgentTimedOut(agent)),
        Message::Fault(Fault::StrayTask(_)) => agent().get_stray_task(),
        Message::Fault(Fault::Disconnect { first, .. }) => {
            let (server, session) = (me.server().expect("it is a client"), node.session());
            match first == me {
                true => closed(server, session),
                false => vec![builder().lose(server, session).finish(node.body.clone())],
            }
        }
        Message::Restart | Message::Fault(Fault::Restart(_)) => match me {
            Actor::Master => master::fail_over(&builder(), node.master()),
            Actor::Allocator => vec![builder().finish(allocator::new(&cluster.scenario))],
            Actor::Agent(_) => agent().restart(),
            Actor::Provider(..) => provider().restart(),
            Actor::Operator | Actor::Faults | Actor::Framework(_) | Actor::Observer => {
                unreachable!("{me} restarts")
            }
        },
        Message::Observed(events) => vec![observer::step(builder(), node.observer(), &events)],
        Message::Link(_) | Message::Dropped(..) => unreachable!("only a channel takes {input:?}"),
    }
}
