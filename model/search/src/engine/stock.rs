//! A first pass by Stateright's own `spawn_bfs`, kept clear of its traps.
//!
//! It is given one property, which judges all of ours and always holds. So no discovery ends the
//! search or overwrites another, and the calls count the states that were really judged. Limits
//! are ours: a search is stopped by offering it no more actions.

use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use stateright::{Checker, Model, Property};

use super::interned::{Interned, Row};
use super::{Ending, Pass};
use crate::graph::{EMPTY, Graph, Tally};
use crate::plain::{Plain, Visit};
use crate::property::{PropertySet, binding, sort_verdicts};
use crate::report::Stop;
use crate::system::System;
use crate::watch::Watch;

pub(crate) fn interned_pass(graph: &Arc<Graph>, watch: &Arc<Watch>) -> Pass {
    run(Interned::of(graph.clone(), watch.options.reduce), watch)
}

pub(crate) fn plain_pass<S: System>(system: &Arc<S>, watch: &Arc<Watch>) -> Pass {
    let model = Plain::new(system.clone());
    let properties = &model.judge.properties;
    let selected = watch.options.selected(properties);
    let binding = binding(&selected, properties);
    run(PlainSubject { model, selected, binding, tally: Mutex::default() }, watch)
}

/// What the pass needs of a model.
trait Subject: Send + Sync + 'static {
    type State: Clone + Hash + PartialEq + Send + Sync + 'static;

    fn initial(&self) -> Vec<Self::State>;
    fn successors(&self, state: &Self::State) -> Vec<Self::State>;
    fn is_violated(&self, state: &Self::State) -> bool;
    fn total(&self) -> Tally;
}

impl Subject for Interned {
    type State = Row;

    fn initial(&self) -> Vec<Row> {
        self.init_states()
    }

    fn successors(&self, row: &Row) -> Vec<Row> {
        self.next_states(row)
    }

    fn is_violated(&self, row: &Row) -> bool {
        self.violated(row) != EMPTY
    }

    fn total(&self) -> Tally {
        self.tally()
    }
}

struct PlainSubject<S: System> {
    model: Plain<S>,
    selected: PropertySet,
    binding: PropertySet,
    tally: Mutex<Tally>,
}

impl<S: System> Subject for PlainSubject<S> {
    type State = Visit<S>;

    fn initial(&self) -> Vec<Visit<S>> {
        self.model.init_states()
    }

    fn successors(&self, visit: &Visit<S>) -> Vec<Visit<S>> {
        let mut visits = self.model.next_states(visit);
        let mut tally = self.tally.lock().unwrap();
        tally.transitions += visits.len() as u64;
        for visit in &mut visits {
            let Some(step) = visit.step.take() else { continue };
            let verdicts = step.verdicts().map(|(id, verdict)| (*id, verdict));
            let violated = sort_verdicts(verdicts, &self.binding, &mut tally.held);
            tally.outcomes.extend(step.parts.iter().flat_map(|part| &part.outcomes));
            visit.step = (!violated.is_empty()).then_some(step);
        }
        visits
    }

    fn is_violated(&self, Visit { step, state }: &Visit<S>) -> bool {
        let Plain { system, judge } = &self.model;
        let facts = state.facts(system);
        let wanted = |check: &crate::Check<S::Check>| self.selected.contains(&check.property);
        let verdicts = judge.verdicts_of(system, step.as_deref(), state, &facts, wanted);
        let held = &mut self.tally.lock().unwrap().held;
        !sort_verdicts(verdicts.iter().enumerate(), &self.binding, held).is_empty()
    }

    fn total(&self) -> Tally {
        self.tally.lock().unwrap().clone()
    }
}

struct Watched<M> {
    subject: M,
    watch: Arc<Watch>,
    judged: AtomicU64,
    deepest: AtomicUsize,
    /// The least depth at which a violation was seen.
    suspect: AtomicUsize,
    /// States that the limit on depth left unexpanded.
    clipped: AtomicUsize,
}

/// A state with the length of the path that found it, which is no part of its identity.
#[derive(Clone)]
struct Deep<T>(T, usize);

impl<T: Hash> Hash for Deep<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

impl<T: PartialEq> PartialEq for Deep<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<M: Subject> Watched<M> {
    fn is_over(&self) -> bool {
        self.watch.is_stopped() || self.suspect.load(Relaxed) != usize::MAX
    }

    fn sentinel(&self, Deep(state, depth): &Deep<M::State>) -> bool {
        if self.is_over() {
            return true;
        }
        let judged = self.judged.load(Relaxed);
        self.deepest.fetch_max(*depth, Relaxed);
        // Stateright's table doubles, and each waiting state holds its whole path.
        let has_room = !judged.is_power_of_two() || self.watch.may_take(judged as usize * 64);
        if judged == 0 || (has_room && self.watch.poll(judged + 1, *depth)) {
            if self.watch.guard(|| self.subject.is_violated(state)) == Some(true) {
                self.suspect.fetch_min(*depth, Relaxed);
            }
            self.judged.fetch_add(1, Relaxed);
        }
        true
    }
}

impl<M: Subject> Model for Watched<M> {
    type State = Deep<M::State>;
    type Action = Deep<M::State>;

    fn init_states(&self) -> Vec<Self::State> {
        self.subject.initial().into_iter().map(|state| Deep(state, 0)).collect()
    }

    fn actions(&self, Deep(state, depth): &Self::State, actions: &mut Vec<Self::Action>) {
        if self.watch.options.max_depth == Some(*depth) {
            self.clipped.fetch_add(1, Relaxed);
        } else if !self.is_over() {
            let successors = self.watch.guard(|| self.subject.successors(state));
            actions.extend(successors.into_iter().flatten().map(|next| Deep(next, depth + 1)));
        }
    }

    fn next_state(&self, _: &Self::State, action: Self::Action) -> Option<Self::State> {
        Some(action)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("every state is judged", Self::sentinel)]
    }
}

fn run<M: Subject>(subject: M, watch: &Arc<Watch>) -> Pass {
    let threads = watch.options.threads.max(1);
    let model = Watched {
        subject,
        watch: watch.clone(),
        judged: 0.into(),
        deepest: 0.into(),
        suspect: usize::MAX.into(),
        clipped: 0.into(),
    };
    let mut checker = model.checker().threads(threads).spawn_bfs();
    for handle in checker.handles() {
        handle.join().unwrap_or_else(|panic| watch.panicked(&*panic));
    }
    let (model, states) = (checker.model(), checker.unique_state_count() as u64);
    let depth = model.deepest.load(Relaxed);
    // Only one thread goes level by level. With more, a cut search vouches for no depth.
    let cut =
        |stop, clean| Ending::Cut { stop, clean: if threads == 1 { clean } else { 0 }, seen: None };
    let ending = match (model.suspect.load(Relaxed), watch.reason()) {
        (usize::MAX, Some(stop)) => cut(stop, depth.saturating_sub(1)),
        (usize::MAX, None) if model.clipped.load(Relaxed) > 0 => cut(Stop::MaxDepth, depth),
        (usize::MAX, None) if model.judged.load(Relaxed) == states => Ending::Exhausted,
        (usize::MAX, None) => cut(Stop::Panicked("Stateright left states unjudged".into()), 0),
        (suspect, _) => Ending::Suspect(suspect),
    };
    Pass { ending, states, depth, tally: model.subject.total() }
}
