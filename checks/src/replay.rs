//! Follows a saved trace on today's code.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use reckon_cluster::{Cluster, Message};
use reckon_protocol::flaws::Config;
use reckon_search::{Judge, PropertyId, State, Trace, Transition};
use reckon_spec::rules::Rule;
use reckon_spec::{NO_FAILED_CHECK, Property};
use serde::Deserialize;

use crate::cli::Options;
use crate::narrate::events;
use crate::run::Subject;
use crate::source::Source;
use crate::status::{Error, Result};
use crate::stored::{SavedStep, SavedTrace};
use crate::transcript::Violation;

pub struct Replay {
    pub saved: SavedTrace,
    pub subject: Subject,
    pub cluster: Arc<Cluster>,
    /// As far as it could be followed, or up to its failure.
    pub trace: Trace<Cluster>,
    /// What is wrong at its end.
    pub broken: Vec<Violation>,
}

impl Replay {
    /// With the flaws that it was found under, unless the options name others.
    pub fn of(path: &Path, options: &Options) -> Result<Self> {
        let saved = SavedTrace::read(path)?;
        let place = format!("{}: its scenario", path.display());
        let arguments = vec![path.display().to_string()];
        let source =
            Source::parse(&saved.scenario, saved.source.as_bytes(), place.as_ref(), arguments)?;
        let mut subject = Subject::new(Arc::new(source), options)?;
        if !options.names_a_protocol() {
            let config = Config::default().with_names(&saved.flaws);
            subject.config = config.map_err(|error| Error::in_file(path, error))?;
        }
        if !saved.question.is_empty() {
            let question = Rule::question(&saved.question);
            subject = subject.asking(question.map_err(|error| Error::in_file(path, error))?);
        }
        let cluster = subject.cluster();
        let traces = follow(&cluster, &saved.steps);
        let was_broken =
            |it: &Property| saved.violated.iter().any(|broken| broken.property == it.name);
        let selected = if subject.properties.is_empty() {
            cluster.spec.properties()
        } else {
            &subject.properties
        };
        let recorded: Vec<_> = selected.iter().copied().filter(was_broken).collect();
        // A trace found under `--property` may pass other violations on the way to its own.
        let failure = [&*recorded, selected, &[NO_FAILED_CHECK]].into_iter().find_map(|wanted| {
            traces.iter().find_map(|trace| {
                first_violation(&cluster, trace, wanted)
                    .or_else(|| endless(&cluster, trace, &saved, wanted))
            })
        });
        let (trace, broken) = failure.unwrap_or_else(|| (traces[0].clone(), Vec::new()));
        Ok(Self { saved, subject, cluster, trace, broken })
    }

    /// The saved step that could not be taken.
    pub fn parting(&self) -> Option<&SavedStep> {
        self.saved.steps.get(self.trace.transitions.len()).filter(|_| self.broken.is_empty())
    }

    /// What the actor of this step could do in its place.
    pub fn alternatives(&self, step: &SavedStep) -> Vec<String> {
        let next = reckon_cluster::successors(&self.cluster, self.trace.last_state());
        let named = next.iter().map(|transition| events::of(&self.cluster, &transition.step));
        let own = named.filter(|it| it.actor.to_string() == step.actor);
        let mut events: Vec<_> = own.map(|it| it.words).collect();
        events.dedup();
        events
    }
}

/// The successors that the step names, with their indices: by its words, or else by its input.
fn named(
    cluster: &Cluster,
    state: &State<Cluster>,
    step: &SavedStep,
) -> Vec<(usize, Transition<Cluster>)> {
    let input = Message::deserialize(&step.input).ok();
    let (mut by_words, mut by_input) = (Vec::new(), Vec::new());
    for (index, next) in reckon_cluster::successors(cluster, state).into_iter().enumerate() {
        let (event, parts) = (events::of(cluster, &next.step), &next.step.parts);
        if event.actor.to_string() != step.actor {
            continue;
        } else if event.words == step.event {
            by_words.push((index, next));
        } else if input.as_ref() == Some(&parts[0].input)
            && parts.iter().map(|part| &part.variant).eq(&step.variants)
        {
            by_input.push((index, next));
        }
    }
    if by_words.is_empty() { by_input } else { by_words }
}

/// The runs that take the most of these steps. There is at least one, and more where two
/// transitions have the same words.
pub fn follow(cluster: &Cluster, steps: &[SavedStep]) -> Vec<Trace<Cluster>> {
    let mut traces = vec![Trace::new(cluster)];
    for step in steps {
        let (mut seen, mut ways) = (HashSet::new(), Vec::new());
        for (which, trace) in traces.iter().enumerate() {
            let next = named(cluster, trace.last_state(), step).into_iter();
            let new = next.filter(|(_, it)| seen.insert(it.state.clone()));
            ways.extend(new.map(|(index, transition)| (which, index, transition)));
        }
        match ways.len() {
            0 => break,
            1 => traces = vec![traces.swap_remove(ways[0].0)],
            _ => traces = ways.iter().map(|(which, ..)| traces[*which].clone()).collect(),
        }
        for (trace, (_, index, transition)) in traces.iter_mut().zip(ways) {
            trace.indices.push(index);
            trace.transitions.push(transition);
        }
    }
    traces
}

/// A run, and what is wrong at its end.
pub type Failure = (Trace<Cluster>, Vec<Violation>);

/// What is wrong after this many steps.
pub fn violations(
    cluster: &Cluster,
    judge: &Judge<Cluster>,
    trace: &Trace<Cluster>,
    steps: usize,
    wanted: &[Property],
) -> Vec<Violation> {
    let step = steps.checked_sub(1).map(|last| &trace.transitions[last].step);
    among(cluster, wanted, judge.violations(cluster, step, trace.state(steps)))
}

fn among(
    cluster: &Cluster,
    wanted: &[Property],
    found: Vec<(PropertyId, String)>,
) -> Vec<Violation> {
    let found = found.into_iter().map(|(id, reason)| (cluster.spec.properties()[id], reason));
    let found = found.filter(|(property, _)| wanted.contains(property));
    found
        .map(|(property, reason)| Violation { property: property.name.to_owned(), reason })
        .collect()
}

fn first_violation(
    cluster: &Cluster,
    trace: &Trace<Cluster>,
    wanted: &[Property],
) -> Option<Failure> {
    let judge = Judge::new(cluster);
    let mut judged =
        (0..=trace.indices.len()).map(|it| (it, violations(cluster, &judge, trace, it, wanted)));
    let (steps, broken) = judged.find(|(_, broken)| !broken.is_empty())?;
    let mut trace = trace.clone();
    trace.transitions.truncate(steps);
    trace.indices.truncate(steps);
    Some((trace, broken))
}

/// Whether the saved loop still goes on for ever, and keeps something from settling.
fn endless(
    cluster: &Cluster,
    trace: &Trace<Cluster>,
    saved: &SavedTrace,
    wanted: &[Property],
) -> Option<Failure> {
    let trace = Trace { loop_start: saved.loop_start, ..trace.clone() };
    (trace.transitions.len() == saved.steps.len()).then_some(())?;
    let broken = among(cluster, wanted, Judge::new(cluster).endless(cluster, &trace));
    (!broken.is_empty()).then_some((trace, broken))
}
