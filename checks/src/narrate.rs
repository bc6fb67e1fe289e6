//! Turns a trace of the model into a [`Transcript`], in Mesos's words.

// A new message, input or effect must fail to build until it has its words.
#![deny(clippy::wildcard_enum_match_arm)]

mod arrows;
mod blame;
mod details;
pub mod events;
mod flaws;
mod folds;
mod handlers;
pub mod journal;
pub mod ledgers;
pub mod messages;
mod mismatches;
mod waits;

use reckon_cluster::{Actor, Cluster};
use reckon_search::Trace;

use crate::transcript::{Change, Sent, Setting, Step, Transcript, Violation};

pub fn transcript(cluster: &Cluster, trace: &Trace<Cluster>, broken: Vec<Violation>) -> Transcript {
    let reasons = blame::with_subjects(cluster, trace, &broken);
    let states = (0..=trace.transitions.len()).map(|steps| trace.state(steps));
    let mut ledgers: Vec<_> = states.map(|state| ledgers::of(cluster, state, &reasons)).collect();
    let (arrows, flaws) = (arrows::of(cluster, trace), flaws::Comparison::new(cluster));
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
            handler: handlers::of(cluster, trace.state(index), &transition.step),
            flaws: flaws.acting_in(trace.state(index), &transition.step),
            fold: None,
            actor,
            event: event.words,
            caption: event.caption,
        });
    }
    blame::mark(&mut ledgers[steps.len()], &reasons, &steps);
    let waits = match broken.iter().any(|it| is_of_settling(cluster, it)) {
        true => waits::of(cluster, trace.last_state(), &arrows),
        false => Vec::new(),
    };
    let (setting, lanes, loop_start) = (setting(cluster), lanes(cluster), trace.loop_start);
    let mut whole =
        Transcript { setting, lanes, steps, arrows, ledgers, loop_start, broken, waits };
    let folds = folds::of(cluster, trace, &whole);
    whole.steps.iter_mut().zip(folds).for_each(|(step, fold)| step.fold = fold);
    whole
}

fn is_of_settling(cluster: &Cluster, broken: &Violation) -> bool {
    let mut properties = cluster.spec.properties().iter();
    properties.any(|it| it.name == broken.property && it.kind.is_of_settling())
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
