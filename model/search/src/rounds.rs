//! One fair way to run on from a state. A *round* takes each fair move that is possible, once.

use std::collections::HashSet;

use crate::state::{Move, State, Step};
use crate::system::System;

/// How many rounds may pass before a run of so many steps has come to rest. A round takes a message
/// from every queue, and a step sends only a few.
pub(crate) fn most_rounds(steps: usize) -> usize {
    1024 + 8 * steps
}

/// Rounds that have neither ended nor repeated a state within the bound.
pub(crate) struct Runaway<S: System> {
    pub rounds: Vec<Vec<Step<S::Message>>>,
    pub end: State<S>,
}

impl<S: System> Runaway<S> {
    /// From a state that took so many steps to reach.
    pub fn from(system: &S, mut state: State<S>, steps: usize) -> Option<Self> {
        let (mut rounds, mut seen) = (Vec::new(), HashSet::new());
        while rounds.len() < most_rounds(steps) {
            seen.insert(state.clone()).then_some(())?;
            let mut round = Vec::new();
            for Move { source, input, .. } in state.duties(system) {
                let mut moves = state.moves(system, source).into_iter();
                let again = moves.find(|it| it.fair && it.input == input);
                let taken = again.map(|it| state.take(system, &it, &state.facts(system)));
                if let Some(transition) = taken.into_iter().flatten().next() {
                    round.push(transition.step);
                    state = transition.state;
                }
            }
            rounds.push(round);
        }
        Some(Self { rounds, end: state })
    }

    /// The first round and the number of rounds from which on the same branches are taken again and
    /// again. If there is no such pattern, the first round alone.
    pub fn pattern(&self) -> (usize, usize) {
        let branches = |step: &Step<S::Message>| (step.source, step.parts[0].outcomes.clone());
        let rounds = self.rounds.iter().map(|it| Vec::from_iter(it.iter().map(branches)));
        let rounds = Vec::from_iter(rounds);
        let patterns = (1..=32).map(|period| {
            let last_break = (period..rounds.len()).rfind(|&at| rounds[at] != rounds[at - period]);
            (last_break.map_or(0, |at| at + 1 - period), period)
        });
        patterns.into_iter().find(|(start, _)| *start < rounds.len() / 2).unwrap_or((0, 1))
    }
}
