//! The faults' budgets, which all victims share.

use reckon_search::Choice;

use super::builder::{Builder, Variants, unfair};
use crate::{Actor, Body, Budgets, Cluster, Fault, Message};

pub(crate) fn choices(cluster: &Cluster, left: &Budgets) -> Vec<Choice<Message>> {
    let faults = cluster.layout.actors().iter().flat_map(|&actor| faults_of(actor));
    faults.filter(|fault| left.allow(fault.budget())).map(Message::Fault).map(unfair).collect()
}

fn faults_of(actor: Actor) -> Vec<Fault> {
    let disconnect = |first| Fault::Disconnect { client: actor, first };
    let restart = Fault::Restart(actor);
    match actor {
        Actor::Master => vec![restart],
        Actor::Agent(agent) => {
            let (timeout, stray) = (Fault::Unreachable(agent), Fault::StrayTask(agent));
            vec![disconnect(actor), disconnect(Actor::Master), restart, timeout, stray]
        }
        Actor::Provider(agent, _) => {
            vec![disconnect(actor), disconnect(Actor::Agent(agent)), restart]
        }
        Actor::Allocator
        | Actor::Operator
        | Actor::Faults
        | Actor::Framework(_)
        | Actor::Observer => Vec::new(),
    }
}

pub(crate) fn step(mut builder: Builder, left: &Budgets, fault: Fault) -> Variants {
    if !left.allow(fault.budget()) {
        return Vec::new();
    }
    let mut left = left.clone();
    left.spend(fault.budget());
    let scenario = &builder.cluster.scenario;
    if scenario.bounds.faults == Some(scenario.faults.sum() - left.sum()) {
        left = Budgets::default();
    }
    builder.tell(fault.victim(), Message::Fault(fault));
    vec![builder.finish(Body::Faults(left))]
}
