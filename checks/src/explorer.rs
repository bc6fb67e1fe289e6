//! The cluster as Stateright's explorer shows it: in words, with a diagram and the ledgers.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use reckon_cluster::{Cluster, Route};
use reckon_search::{Judged, Plain, PropertyId, Trace, Transition, Verdict, Visit};
use reckon_spec::{Kind, Property};
use stateright::{Model, Path};

use crate::narrate::{self, events, ledgers};
use crate::render::{html, terminal};
use crate::replay::{self, Failure};
use crate::transcript::Change;

pub struct Explorer {
    plain: Plain<Cluster>,
    properties: Vec<Property>,
    /// The same, as the search has them.
    listed: Vec<reckon_search::Property>,
    /// A run that never settles shows in no single state, so the one that was found is kept.
    found: Option<Failure>,
}

/// A state, with the step that led to it. It prints as the ledgers and the messages in flight.
#[derive(Clone)]
pub struct State {
    visit: Visit<Cluster>,
    cluster: Arc<Cluster>,
}

/// It prints as the step that leads to its state.
#[derive(Clone, PartialEq)]
pub struct Action(State);

impl Explorer {
    /// With no properties named, all but the witnesses.
    pub fn new(cluster: Arc<Cluster>, named: &[Property], found: Option<Failure>) -> Self {
        let is_shown = |it: &Property| match named {
            [] => it.kind != Kind::Sometimes,
            _ => named.contains(it),
        };
        let properties: Vec<_> =
            reckon_spec::properties().iter().copied().filter(is_shown).collect();
        let plain = Plain::new(cluster);
        let listed = properties.iter().map(|it| plain.judge.properties[it.id()]).collect();
        Self { plain, properties, listed, found }
    }

    fn state(&self, visit: Visit<Cluster>) -> State {
        State { visit, cluster: self.plain.system.clone() }
    }
}

impl Judged for Explorer {
    fn listed(&self) -> &[reckon_search::Property] {
        &self.listed
    }

    fn verdict(&self, property: PropertyId, state: &State) -> Verdict {
        self.plain.verdict(self.properties[property].id(), &state.visit)
    }
}

impl Model for Explorer {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        self.plain.init_states().into_iter().map(|visit| self.state(visit)).collect()
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        let next = reckon_cluster::successors(&state.cluster, &state.visit.state).into_iter();
        actions.extend(next.map(|Transition { step, state }| {
            Action(self.state(Visit { step: Some(step.into()), state }))
        }));
    }

    fn next_state(&self, _: &State, action: Action) -> Option<State> {
        Some(action.0)
    }

    fn properties(&self) -> Vec<stateright::Property<Self>> {
        reckon_search::stateright_properties(self)
    }

    fn format_step(&self, before: &State, Action(after): Action) -> Option<String> {
        let [before, after] = [before, &after].map(|it| ledgers::of(&it.cluster, &it.visit.state));
        let changes = Change::between(&before, &after);
        let lines: Vec<_> = changes.iter().map(|change| change.describe("")).collect();
        Some(if lines.is_empty() { "No ledger changes.".to_owned() } else { lines.join("\n") })
    }

    fn as_svg(&self, path: Path<State, Action>) -> Option<String> {
        let cluster = &*self.plain.system;
        let mut trace = Trace::new(cluster);
        for State { visit, .. } in path.into_states().into_iter().skip(1) {
            let step = Arc::unwrap_or_clone(visit.step?);
            trace.transitions.push(Transition { step, state: visit.state });
        }
        let is_this = |(found, _): &&Failure| {
            let steps = found.transitions.iter().map(|it| &it.step);
            steps.eq(trace.transitions.iter().map(|it| &it.step))
        };
        let transcript = match self.found.as_ref().filter(is_this) {
            Some((found, broken)) => narrate::transcript(cluster, found, broken.clone()),
            None => {
                let (judge, steps) = (&self.plain.judge, trace.transitions.len());
                let broken = replay::violations(cluster, judge, &trace, steps, &self.properties);
                narrate::transcript(cluster, &trace, broken)
            }
        };
        Some(html::panel(&transcript))
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        self.visit == other.visit
    }
}

impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.visit.hash(hasher);
    }
}

impl fmt::Debug for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = ledgers::of(&self.cluster, &self.visit.state);
        let mut lines = terminal::ledgers(entries.iter());
        for (route, channel) in self.cluster.layout.routes().iter().zip(&self.visit.state.channels)
        {
            let Route { from, to } = route;
            let phrases = channel.messages().filter_map(events::phrase);
            lines.extend(phrases.map(|it| format!("    in flight: {it} from {from} to {to}")));
        }
        formatter.write_str(&lines.join("\n"))
    }
}

impl fmt::Debug for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(step) = &self.0.visit.step else { return formatter.write_str("the start") };
        let event = events::of(&self.0.cluster, step);
        write!(formatter, "{}: {}", event.actor, event.words)
    }
}
