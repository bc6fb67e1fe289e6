//! A first pass by Stateright's own `spawn_bfs` over plain values, kept clear of its traps.
//!
//! It is given one property, which judges all of ours and always holds. So no discovery ends the
//! search or overwrites another, and the calls count the states that were really judged. Limits
//! are ours: a search is stopped by offering it no more actions.
//!
//! Stateright tells states apart by `Hash` alone, and neighbouring `imbl` collections hash as one.
//! So it is given a number for each cell's value, which `Eq` decides.

use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use stateright::{Checker, Model, Property};

use super::visit::Visit;
use super::{Ending, Pass};
use crate::graph::{Graph, Interner, Tally};
use crate::judge::Judge;
use crate::liveness::runaway;
use crate::property::{PropertyId, PropertySet, binding, sort_verdicts};
use crate::report::Stop;
use crate::state::{State, Transition};
use crate::system::{Check, System};
use crate::watch::Watch;

struct Watched<S: System> {
    system: Arc<S>,
    judge: Judge<S>,
    nodes: Interner<Arc<S::Node>>,
    channels: Interner<Arc<S::Channel>>,
    selected: PropertySet,
    binding: PropertySet,
    tally: Mutex<Tally>,
    watch: Arc<Watch>,
    judged: AtomicU64,
    deepest: AtomicUsize,
    /// The least depth at which a violation was seen.
    suspect: AtomicUsize,
    /// States that the limit on depth left unexpanded.
    clipped: AtomicUsize,
    /// Only for finding a runaway, which is then confirmed on plain values.
    graph: Arc<Graph>,
    runaway: OnceLock<Vec<usize>>,
}

#[derive(Clone)]
struct Deep<T> {
    visit: T,
    /// The length of the path that found it.
    depth: usize,
    identity: Identity,
}

#[derive(Clone, PartialEq, Hash)]
struct Identity {
    seed: u64,
    cells: Vec<u32>,
    broken: Vec<PropertyId>,
}

impl<T> Hash for Deep<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity.hash(hasher);
    }
}

impl<T> PartialEq for Deep<T> {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl<S: System> Watched<S> {
    fn successors(&self, visit: &Visit<S>) -> Vec<Visit<S>> {
        let after = |Transition { step, state }| Visit { step: Some(step.into()), state };
        let mut visits =
            Vec::from_iter(visit.state.successors(&self.system).into_iter().map(after));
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
        let Self { system, judge, .. } = self;
        let facts = state.facts(system);
        let wanted = |check: &Check<S::Check>| self.selected.contains(&check.property);
        let verdicts = judge.verdicts_of(system, step.as_deref(), state, &facts, wanted);
        let held = &mut self.tally.lock().unwrap().held;
        !sort_verdicts(verdicts.iter().enumerate(), &self.binding, held).is_empty()
    }

    fn is_over(&self) -> bool {
        self.watch.is_stopped()
            || self.suspect.load(Relaxed) != usize::MAX
            || self.runaway.get().is_some()
    }

    fn sentinel(&self, &Deep { ref visit, depth, .. }: &Deep<Visit<S>>) -> bool {
        if self.is_over() {
            return true;
        }
        let judged = self.judged.load(Relaxed);
        if self.deepest.fetch_max(depth, Relaxed) < depth
            && runaway::is_due(depth)
            && let Some(prefix) = runaway::nearest(&self.graph, &self.watch, depth, judged)
        {
            self.runaway.get_or_init(|| prefix);
        }
        // Stateright's table doubles, and each waiting state holds its whole path.
        let has_room = !judged.is_power_of_two() || self.watch.may_take(judged as usize * 64);
        if judged == 0 || (has_room && self.watch.poll(judged + 1, depth)) {
            if self.watch.guard(|| self.is_violated(visit)) == Some(true) {
                self.suspect.fetch_min(depth, Relaxed);
            }
            self.judged.fetch_add(1, Relaxed);
        }
        true
    }

    fn after(&self, parent: Option<&Deep<Visit<S>>>, visit: Visit<S>) -> Deep<Visit<S>> {
        let State { nodes, channels } = &visit.state;
        let kept = |slot: usize, same: &dyn Fn(&State<S>) -> bool| {
            parent.filter(|it| same(&it.visit.state)).map(|it| it.identity.cells[slot])
        };
        let of_nodes = nodes.iter().enumerate().map(|(at, node)| {
            kept(at, &|old| Arc::ptr_eq(&old.nodes[at], node))
                .unwrap_or_else(|| self.nodes.intern(node.clone()))
        });
        let of_channels = channels.iter().enumerate().map(|(at, channel)| {
            kept(nodes.len() + at, &|old| Arc::ptr_eq(&old.channels[at], channel))
                .unwrap_or_else(|| self.channels.intern(channel.clone()))
        });
        let identity = Identity {
            seed: self.watch.options.seed,
            cells: of_nodes.chain(of_channels).collect(),
            broken: visit.broken().collect(),
        };
        Deep { visit, depth: parent.map_or(0, |it| it.depth + 1), identity }
    }
}

impl<S: System> Model for Watched<S> {
    type State = Deep<Visit<S>>;
    type Action = Deep<Visit<S>>;

    fn init_states(&self) -> Vec<Self::State> {
        vec![self.after(None, Visit { step: None, state: State::initial(&self.system) })]
    }

    fn actions(&self, from: &Self::State, actions: &mut Vec<Self::Action>) {
        if self.watch.options.max_depth == Some(from.depth) {
            self.clipped.fetch_add(1, Relaxed);
        } else if !self.is_over() {
            let successors = self.watch.guard(|| self.successors(&from.visit));
            actions
                .extend(successors.into_iter().flatten().map(|next| self.after(Some(from), next)));
        }
    }

    fn next_state(&self, _: &Self::State, action: Self::Action) -> Option<Self::State> {
        Some(action)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("every state is judged", Self::sentinel)]
    }
}

pub(crate) fn plain_pass<S: System>(
    system: &Arc<S>,
    graph: &Arc<Graph>,
    watch: &Arc<Watch>,
) -> Pass {
    let (threads, judge) = (watch.options.threads.max(1), Judge::new(&**system));
    let selected = watch.options.selected(&judge.properties);
    let model = Watched {
        binding: binding(&selected, &judge.properties),
        system: system.clone(),
        judge,
        nodes: Interner::default(),
        channels: Interner::default(),
        selected,
        tally: Mutex::default(),
        watch: watch.clone(),
        judged: 0.into(),
        deepest: 0.into(),
        suspect: usize::MAX.into(),
        clipped: 0.into(),
        graph: graph.clone(),
        runaway: OnceLock::new(),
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
    let ending = match (model.suspect.load(Relaxed), watch.reason(), model.runaway.get()) {
        (usize::MAX, _, Some(prefix)) => Ending::Runaway(prefix.clone()),
        (usize::MAX, Some(stop), _) => cut(stop, depth.saturating_sub(1)),
        (usize::MAX, ..) if model.clipped.load(Relaxed) > 0 => cut(Stop::MaxDepth, depth),
        (usize::MAX, ..) if model.judged.load(Relaxed) == states => Ending::Exhausted,
        (usize::MAX, ..) => cut(Stop::Panicked("Stateright left states unjudged".into()), 0),
        (suspect, ..) => Ending::Suspect(suspect),
    };
    Pass { ending, states, depth, tally: model.tally.lock().unwrap().clone() }
}
