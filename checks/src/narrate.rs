//! Turns a trace of the model into a [`Transcript`], in Mesos's words.

// A new message, input or effect must fail to build until it has its words.
#![deny(clippy::wildcard_enum_match_arm)]

mod arrows;
pub mod events;
pub mod journal;
pub mod ledgers;
pub mod messages;
mod mismatches;

use reckon_cluster::{Actor, Cluster};
use reckon_search::Trace;

use crate::transcript::{Change, Sent, Setting, Step, Transcript, Violation};

pub fn transcript(cluster: &Cluster, trace: &Trace<Cluster>, broken: Vec<Violation>) -> Transcript {
    let states = (0..=trace.transitions.len()).map(|steps| trace.state(steps));
    let ledgers: Vec<_> = states.map(|state| ledgers::of(cluster, state)).collect();
    let arrows = arrows::of(cluster, trace);
    let mut steps = Vec::new();
    for (index, transition) in trace.transitions.iter().enumerate() {
        let event = events::of(cluster, &transition.step);
        let actor = event.actor.to_string();
        let sent = arrows.iter().filter(|arrow| arrow.sent == index + 1 && arrow.to != actor);
        let outcomes = transition.step.parts.iter().flat_map(|part| &part.outcomes);
        steps.push(Step {
            sent: sent.map(|it| Sent { to: it.to.clone(), message: it.message.clone() }).collect(),
            changes: Change::between(&ledgers[index], &ledgers[index + 1]),
            outcomes: outcomes.filter_map(|&it| Some(cluster.outcome(it)?.to_string())).collect(),
            actor,
            event: event.words,
            caption: event.caption,
        });
    }
    let (setting, lanes) = (setting(cluster), lanes(cluster));
    Transcript { setting, lanes, steps, arrows, ledgers, loop_start: trace.loop_start, broken }
}

pub fn setting(cluster: &Cluster) -> Setting {
    Setting {
        scenario: cluster.scenario.name.clone(),
        title: cluster.scenario.title.clone(),
        flaws: cluster.config.into(),
        bounds: cluster.scenario.summary(),
    }
}

/// Clients on the left and owners on the right, so that most arrows are short.
fn lanes(cluster: &Cluster) -> Vec<String> {
    let layout = &cluster.layout;
    let mut lanes: Vec<_> = layout.frameworks().map(Actor::Framework).collect();
    lanes.extend((!cluster.scenario.operator.is_empty()).then_some(Actor::Operator));
    lanes.extend([Actor::Master, Actor::Allocator]);
    for agent in layout.agents() {
        lanes.push(Actor::Agent(agent));
        lanes.extend(layout.providers(agent).map(|(provider, _)| provider));
    }
    lanes.iter().map(Actor::to_string).collect()
}
