//! The first state: every actor has started, and each client's first message is on its way.

use reckon_protocol::ids::Session;

use crate::actors::allocator;
use crate::straight_run::StraightRun;
use crate::{
    Actor, AgentHost, Body, Channel, Cluster, Fault, Framework, MasterHost, Message, Node,
    ProviderHost, provider_id,
};

/// A first start is a restart from nothing.
pub(crate) fn start(cluster: &Cluster) -> StraightRun {
    let layout = &cluster.layout;
    let node = |&actor| Node { body: blank(cluster, actor), aborted: false };
    let mut run = StraightRun {
        nodes: layout.actors().iter().map(node).collect(),
        channels: vec![Channel::default(); layout.routes().len()],
        verdicts: Vec::new(),
    };
    if let Some(state) = &cluster.resumes {
        let nodes = run.nodes.iter_mut().zip(&state.nodes);
        for (node, resumed) in nodes.filter(|(it, _)| !matches!(it.body, Body::Observer(_))) {
            node.clone_from(resumed);
        }
        run.channels = state.channels.iter().map(|it| Channel::clone(it)).collect();
        return run;
    }
    for &actor in layout.actors() {
        let input = match actor {
            Actor::Master | Actor::Agent(_) => Message::Fault(Fault::Restart(actor)),
            Actor::Framework(_) => Message::Closed { peer: Actor::Master, session: Session(0) },
            Actor::Allocator
            | Actor::Operator
            | Actor::Faults
            | Actor::Provider(..)
            | Actor::Observer => continue,
        };
        run.give(cluster, layout.node(actor), input);
    }
    run
}

fn blank(cluster: &Cluster, actor: Actor) -> Body {
    let scenario = &cluster.scenario;
    match actor {
        Actor::Master => Body::Master(Box::new(MasterHost::new(scenario))),
        Actor::Allocator => allocator::new(scenario),
        Actor::Operator => Body::Operator,
        Actor::Observer => Body::Observer(vec![Default::default(); scenario.rules.len()]),
        Actor::Faults => Body::Faults(scenario.faults.clone()),
        Actor::Agent(id) => Body::Agent(Box::new(AgentHost::new(id, scenario.agent(id)))),
        Actor::Provider(agent, number) => {
            let total = scenario.agent(agent).providers[usize::from(number) - 1].clone();
            Body::Provider(Box::new(ProviderHost::new(provider_id(number), total)))
        }
        Actor::Framework(id) => Body::Framework(Box::new(Framework::new(scenario.framework(id)))),
    }
}
