//! Real runs of a system.

use crate::state::{Move, State, Step, Transition};
use crate::system::System;

pub struct Trace<S: System> {
    pub initial: State<S>,
    pub transitions: Vec<Transition<S>>,
    /// Each transition's position in [`State::successors`], as in a link of the explorer.
    pub indices: Vec<usize>,
    /// For a run that never settles: the transitions from this one on repeat for ever. If there
    /// are none, the run stays in its last state, where nothing is obliged to happen. A loop that
    /// raises a counter does not end in the state where it began.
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
    /// anywhere on it.
    pub fn is_fair_loop(&self, system: &S) -> bool {
        let Some(start) = self.closed_loop() else { return false };
        let taken = self.moves_from(system, start);
        let is_taken = |duty: &Move<S>| {
            taken.iter().any(|it| (it.source, &it.input) == (duty.source, &duty.input))
        };
        (start..=self.transitions.len())
            .all(|at| self.state(at).duties(system).iter().all(is_taken))
    }

    /// Whether the loop takes fair moves alone, and yet changes a node or is never quiescent.
    pub(crate) fn is_restless(&self, system: &S) -> bool {
        let Some(start) = self.closed_loop() else { return false };
        let mut states = (start..=self.transitions.len()).map(|at| self.state(at));
        let is_at_rest = states.clone().all(|state| state.nodes == self.last_state().nodes)
            && states.any(|state| system.is_quiescent(&state.facts(system)));
        !is_at_rest && self.moves_from(system, start).iter().all(|it| it.fair)
    }

    fn closed_loop(&self) -> Option<usize> {
        let start = self.loop_start.filter(|&start| start <= self.transitions.len())?;
        (self.state(start) == self.last_state()).then_some(start)
    }

    fn moves_from(&self, system: &S, start: usize) -> Vec<Move<S>> {
        let made = |(at, Transition { step, .. }): (usize, &Transition<S>)| {
            self.state(at).moves(system, step.source).swap_remove(step.position)
        };
        self.transitions.iter().enumerate().skip(start).map(made).collect()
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
