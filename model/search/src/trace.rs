//! Real runs of a system.

use crate::state::{State, Step, Transition};
use crate::system::System;

pub struct Trace<S: System> {
    pub initial: State<S>,
    pub transitions: Vec<Transition<S>>,
    /// Each transition's position in [`State::successors`], which is also its action's index in
    /// [`Plain`](crate::Plain) and so in Stateright's explorer.
    pub indices: Vec<usize>,
    /// For a run that never settles: the transitions from this one on repeat for ever. If there
    /// are none, the run rests in its last state, where nothing is obliged to happen.
    pub loop_start: Option<usize>,
}

impl<S: System> Trace<S> {
    /// The run of no steps.
    pub fn new(system: &S) -> Self {
        let initial = State::initial(system);
        Trace { initial, transitions: Vec::new(), indices: Vec::new(), loop_start: None }
    }

    /// The run that takes these successors, if they exist.
    pub fn from_indices(system: &S, indices: &[usize]) -> Option<Self> {
        let mut trace = Trace::new(system);
        let mut steps = indices.iter();
        steps.all(|&wanted| trace.extend(system, |index, _, _| index == wanted)).then_some(trace)
    }

    /// Takes the first successor that `wanted` accepts, given its index, the state before it and
    /// the transition. Returns whether there was one. To replay a stored trace, call this for
    /// each of its steps, comparing names.
    pub fn extend(
        &mut self,
        system: &S,
        mut wanted: impl FnMut(usize, &State<S>, &Transition<S>) -> bool,
    ) -> bool {
        let before = self.last_state();
        let mut successors = before.successors(system).into_iter().enumerate();
        let Some((index, next)) = successors.find(|(index, next)| wanted(*index, before, next))
        else {
            return false;
        };
        self.indices.push(index);
        self.transitions.push(next);
        true
    }

    /// The state after this many steps.
    pub fn state(&self, steps: usize) -> &State<S> {
        steps.checked_sub(1).map_or(&self.initial, |last| &self.transitions[last].state)
    }

    pub fn last_state(&self) -> &State<S> {
        self.state(self.transitions.len())
    }

    pub fn last_step(&self) -> Option<&Step<S::Message>> {
        self.transitions.last().map(|transition| &transition.step)
    }

    /// Whether the loop returns to where it began, and takes every fair move that is possible
    /// anywhere on it. A replayed run that never settles is a failure only if this holds.
    pub fn is_fair_loop(&self, system: &S) -> bool {
        let end = self.transitions.len();
        let Some(start) = self.loop_start.filter(|&start| start <= end) else { return false };
        let taken: Vec<_> = (start..end)
            .map(|index| {
                let step = &self.transitions[index].step;
                let mut moves = self.state(index).moves(system, step.source);
                (step.source, moves.swap_remove(step.position).input)
            })
            .collect();
        let is_served = |state: &State<S>| {
            let facts = state.facts(system);
            let moves = state.cells().flat_map(|cell| state.moves(system, cell));
            moves
                .filter(|next| next.fair && !state.take(system, next, &facts).is_empty())
                .all(|next| taken.contains(&(next.source, next.input)))
        };
        self.state(start) == self.last_state() && (start..=end).all(|at| is_served(self.state(at)))
    }
}

impl<S: System> Clone for Trace<S> {
    fn clone(&self) -> Self {
        Trace {
            initial: self.initial.clone(),
            transitions: self.transitions.clone(),
            indices: self.indices.clone(),
            loop_start: self.loop_start,
        }
    }
}
