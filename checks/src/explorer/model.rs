//! The cluster as a Stateright model whose states and actions print in words.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;
use reckon_cluster::{Cluster, Message, Route, successors};
use reckon_search::{Cell, Step, Trace, Transition};
use stateright::{Model, Path};

use super::{Explorer, panel};
use crate::narrate::{events, ledgers};
use crate::render::terminal;
use crate::transcript::Change;

pub struct Reckon(pub Arc<Explorer>);

/// It prints as the ledgers and the messages in flight.
#[derive(Clone)]
pub struct State {
    cluster: Arc<Cluster>,
    state: reckon_search::State<Cluster>,
}

/// One of all the transitions from a state.
#[derive(Clone)]
pub struct Action {
    cluster: Arc<Cluster>,
    all: Arc<[Transition<Cluster>]>,
    index: usize,
}

impl Model for Reckon {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        let cluster = self.0.cluster.clone();
        vec![State { state: reckon_search::State::initial(&cluster), cluster }]
    }

    fn actions(&self, State { cluster, state }: &State, actions: &mut Vec<Action>) {
        let all = Arc::<[_]>::from(successors(cluster, state));
        let action = |index| Action { cluster: cluster.clone(), all: all.clone(), index };
        actions.extend((0..all.len()).map(action));
    }

    fn next_state(&self, _: &State, Action { cluster, all, index }: Action) -> Option<State> {
        Some(State { cluster, state: all[index].state.clone() })
    }

    fn format_step(&self, before: &State, action: Action) -> Option<String> {
        let states = [&before.state, &action.all[action.index].state];
        let [before, after] = states.map(|state| ledgers::of(&action.cluster, state, &[]));
        let changes = Change::between(&before, &after);
        let lines: Vec<_> = changes.iter().map(|change| change.describe("")).collect();
        Some(if lines.is_empty() { "No ledger changes.".to_owned() } else { lines.join("\n") })
    }

    fn as_svg(&self, path: Path<State, Action>) -> Option<String> {
        let mut trace = Trace::new(&*self.0.cluster);
        for Action { all, index, .. } in path.into_actions() {
            trace.transitions.push(all[index].clone());
            trace.indices.push(index);
        }
        Some(panel::of(&self.0, trace))
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state
    }
}

impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.state.hash(hasher);
    }
}

impl PartialEq for Action {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl fmt::Debug for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = terminal::ledgers(ledgers::of(&self.cluster, &self.state, &[]).iter());
        for (route, channel) in self.cluster.layout.routes().iter().zip(&self.state.channels) {
            let Route { from, to } = route;
            let phrases = channel.messages().filter_map(events::phrase);
            lines.extend(phrases.map(|it| format!("    in flight: {it} from {from} to {to}")));
        }
        // The page takes two states for the same if they print alike, and ledgers leave much out.
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(self);
        write!(formatter, "{}\n    hash of the whole state: {hash:016x}", lines.join("\n"))
    }
}

/// Where two choices have the same words, it says what tells them apart.
impl fmt::Debug for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = |it: &Transition<Cluster>| {
            let event = events::of(&self.cluster, &it.step);
            format!("{}: {}", event.actor, event.words)
        };
        let own = words(&self.all[self.index]);
        let twins = Vec::from_iter(self.all.iter().positions(|it| words(it) == own));
        let connection = |index: &usize| connection(&self.all[*index].step);
        let detail = match connection(&self.index) {
            _ if twins.len() == 1 => String::new(),
            Some(name) if twins.iter().map(connection).all_unique() => format!(" (on {name})"),
            _ => {
                let number = twins.partition_point(|&index| index <= self.index);
                format!(" (way {number} of {})", twins.len())
            }
        };
        write!(formatter, "{own}{detail}")
    }
}

fn connection(step: &Step<Message>) -> Option<String> {
    let session = match (step.source, &step.parts[0].input) {
        (Cell::Node(_), _) => return None,
        (_, Message::Closed { session, .. }) => *session,
        (_, delivered) => delivered.session(),
    };
    Some(format!("connection {}", session.0))
}
