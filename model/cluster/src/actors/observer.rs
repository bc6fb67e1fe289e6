//! The observer, which holds the memory of a scenario's rules.
//!
//! It is a node like any other, and is told of events within the transition that has them. So the
//! engines see which steps touch a rule, and need no premise about rules.

use reckon_search::Variant;
use reckon_spec::rules::Memory;
use reckon_spec::vocabulary::Observation;
use reckon_spec::{Findings, Judged, all};

use super::builder::Builder;
use crate::observing::NodeStep;
use crate::{Actor, Body, Cluster, Message, Node};

pub(super) fn tell(
    cluster: &Cluster,
    me: Actor,
    before: &Node,
    input: &Message,
    variant: &mut Variant<Node, Message>,
) {
    let (rules, step) = (&cluster.scenario.rules, NodeStep { me, before, input, variant });
    let mut events = step.outward();
    if rules.iter().any(|rule| rule.looks_inward()) {
        events.extend(step.inward(cluster));
    }
    let behaviours = events.iter().flat_map(Observation::behaviours);
    variant.outcomes.extend(behaviours.map(|it| cluster.number_of_behaviour(it)));
    events.retain(|event| rules.iter().any(|rule| rule.reads(event)));
    if !events.is_empty() {
        let observer = cluster.layout.node(Actor::Observer);
        variant.sends.push((observer.into(), Message::Observed(events)));
    }
}

pub(super) fn step(
    mut builder: Builder,
    memories: &[Memory],
    events: &[Observation],
) -> Variant<Node, Message> {
    let (mut memories, mut findings) = (memories.to_vec(), Vec::new());
    for ((property, rule), memory) in builder.cluster.rules().zip(&mut memories) {
        let judgements = Vec::from_iter(events.iter().map(|event| rule.step(memory, event)));
        findings.push((property, all(judgements)));
    }
    findings.retain(|(_, judgement)| *judgement != Ok(Judged::Nothing));
    builder.note(Findings(findings));
    builder.finish(Body::Observer(memories))
}
