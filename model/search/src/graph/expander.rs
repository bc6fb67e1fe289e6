//! One thread's way through the graph: the loop that runs for every state.

use std::sync::Arc;

use super::memo::pair;
use super::source::Facts;
use super::{
    CheckPlan, Graph, Input, Judgement, MessageId, Move, Slot, Slots, Tally, ValueId, Variant, bit,
};
use crate::mix::mix;
use crate::property::{PropertySet, Verdict};
use crate::state::MOST_PARTS;

/// How a state was reached. It spares checks and transitions whose result is known already.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    /// The cells that the transition read or wrote.
    pub touched: Slots,
    /// Local transitions of a lower rank that touch other cells need not be followed.
    pub rank: u32,
}

impl Origin {
    /// Spares nothing.
    pub const UNKNOWN: Origin = Origin { touched: Slots::MAX, rank: 0 };
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    /// Its position among the state's successors.
    pub index: u32,
    pub origin: Origin,
    /// Of the state it leads to.
    pub fingerprint: u64,
    pub violated: PropertySet,
    /// Names the move, if that is fair.
    pub duty: Option<u64>,
}

pub(crate) struct Expander {
    graph: Arc<Graph>,
    scratch: Scratch,
}

struct Scratch {
    symmetric: bool,
    /// The facts of the state at hand.
    facts: Box<dyn Facts>,
    /// Those of a state in the making.
    later_facts: Box<dyn Facts>,
    next: Vec<ValueId>,
    image: Vec<ValueId>,
    candidates: Vec<usize>,
    key: Vec<u32>,
    marks_seen: Vec<bool>,
    tally: Tally,
}

/// A sum of one random number for each cell's value. No hash of the values themselves enters it.
fn fingerprint(state: &[ValueId]) -> u64 {
    state.iter().fold(0, |sum, &value| sum.wrapping_add(mix(value.into())))
}

impl Expander {
    /// With `symmetric`, it takes closed steps and yields one state for each class.
    pub fn new(graph: &Arc<Graph>, symmetric: bool) -> Self {
        let scratch = Scratch {
            symmetric: symmetric && graph.symmetries() > 1,
            facts: graph.source.new_facts(),
            later_facts: graph.source.new_facts(),
            next: graph.initial.clone(),
            image: graph.initial.clone(),
            candidates: Vec::new(),
            key: Vec::new(),
            marks_seen: Vec::new(),
            tally: Tally::default(),
        };
        Expander { graph: graph.clone(), scratch }
    }

    pub fn tally(&self) -> &Tally {
        &self.scratch.tally
    }

    /// The initial state and its fingerprint.
    pub fn initial(&mut self) -> (Vec<ValueId>, u64) {
        let mut state = self.graph.initial.clone();
        if self.scratch.symmetric {
            self.graph.canonical(&self.graph.initial, &mut self.scratch.candidates, &mut state);
        }
        let fingerprint = fingerprint(&state);
        (state, fingerprint)
    }

    /// Makes this the state at hand, for the methods of the result.
    pub fn at<'a>(&'a mut self, state: &'a [ValueId], origin: Origin) -> At<'a> {
        self.scratch.facts.load(state);
        At { graph: &self.graph, scratch: &mut self.scratch, state, origin, sum: 0, count: 0 }
    }
}

pub(crate) struct At<'a> {
    graph: &'a Graph,
    scratch: &'a mut Scratch,
    state: &'a [ValueId],
    origin: Origin,
    /// The state's fingerprint.
    sum: u64,
    /// Its successors so far.
    count: u32,
}

/// A transition in which nodes send to nodes, part of the way through.
#[derive(Clone)]
struct Cascade {
    state: Vec<ValueId>,
    /// Every input so far; those before `marks.len()` are handled.
    inputs: Vec<Input>,
    marks: Vec<u32>,
    touched: Slots,
    violated: PropertySet,
    bounded: bool,
}

impl At<'_> {
    /// Judges the state, but for checks that read the same as in the state before it.
    pub fn judge(&mut self) -> Judgement {
        let mut judgement = Judgement::default();
        let quiescent = self.scratch.facts.is_quiescent();
        let Origin { touched, .. } = self.origin;
        for check in &self.graph.checks {
            let due = match check.quiescent {
                true => quiescent,
                false => check.gated || check.reads & touched != 0 || touched == Slots::MAX,
            };
            if due {
                self.check(check, &mut judgement);
            }
        }
        judgement.violated &= self.graph.binding;
        self.scratch.tally.held |= judgement.held;
        judgement
    }

    /// Which of these properties the state violates, be it quiescent or not.
    pub fn unsettled(&mut self, properties: PropertySet) -> PropertySet {
        let mut judgement = Judgement::default();
        for check in &self.graph.checks {
            if properties >> check.property & 1 == 1 {
                self.check(check, &mut judgement);
            }
        }
        judgement.violated
    }

    #[inline]
    fn check(&mut self, check: &CheckPlan, judgement: &mut Judgement) {
        let (graph, state, Scratch { facts, key, .. }) =
            (self.graph, self.state, &mut *self.scratch);
        if check.gated && !facts.applies(check.index) {
            return;
        }
        key.clear();
        key.extend(check.cells.iter().map(|&slot| state[slot]));
        key.extend(check.views.iter().map(|&slot| {
            let view = || graph.source.view(check.index, state[slot]);
            graph.views.get_or(pair(check.index as u32, state[slot]), view)
        }));
        let hash = key.iter().fold(mix(check.index as u64), |hash, &id| mix(hash ^ u64::from(id)));
        let (cells, views) = key.split_at(check.cells.len());
        let judge = || match graph.source.judge(check.index, cells, views) {
            Verdict::Nothing => 0,
            Verdict::Holds => 1,
            Verdict::Violated(_) => 2,
        };
        let verdict = u64::from(graph.verdicts.get_or(hash.min(u64::MAX - 1), judge));
        judgement.held |= (verdict & 1) << check.property;
        judgement.violated |= (verdict >> 1) << check.property;
    }

    /// Yields each successor that the state's origin does not spare. Without symmetry their order
    /// is that of [`State::successors`](crate::State::successors).
    pub fn expand(&mut self, sink: &mut impl FnMut(Edge, &[ValueId])) {
        self.sum = fingerprint(self.state);
        for (source, &value) in self.state.iter().enumerate() {
            for start in self.graph.moves(value, self.scratch.symmetric) {
                self.take(source, start, sink);
            }
        }
        self.scratch.tally.transitions += u64::from(self.count);
    }

    #[inline]
    fn take(&mut self, source: Slot, start: &Move, sink: &mut impl FnMut(Edge, &[ValueId])) {
        let (graph, state) = (self.graph, self.state);
        let Some(message) = graph.admit(start.input, &*self.scratch.facts) else { return };
        let duty = start.fair.then(|| pair(source as u32, start.input.message));
        let to = start.input.to as usize;
        for variant in graph.step(state[to], message, self.scratch.symmetric) {
            let touched = variant.touched | bit(source);
            // A local transition reads no facts, so it commutes with any other on other cells.
            let local = !start.input.needs_facts && !variant.bounded && variant.direct.is_empty();
            let rank = if local { graph.group.orbit[source] as u32 } else { 0 };
            if local && rank < self.origin.rank && touched & self.origin.touched == 0 {
                self.count += 1;
                self.scratch.tally.skipped += 1;
                continue;
            }
            let next = &mut self.scratch.next;
            next.copy_from_slice(state);
            next[source] = start.rest;
            graph.apply(variant, to, next);
            if !variant.direct.is_empty() {
                let cascade = Cascade {
                    state: next.clone(),
                    inputs: [start.input].iter().chain(&variant.direct).copied().collect(),
                    marks: vec![variant.marks],
                    touched,
                    violated: variant.violated,
                    bounded: variant.bounded,
                };
                self.follow(&cascade, duty, sink);
            } else if !variant.bounded || self.next_is_within_bounds() {
                self.mark(variant.marks);
                self.emit(Origin { touched, rank }, variant.violated, duty, sink);
            }
        }
    }

    fn follow(
        &mut self,
        so_far: &Cascade,
        duty: Option<u64>,
        sink: &mut impl FnMut(Edge, &[ValueId]),
    ) {
        let Some(&input) = so_far.inputs.get(so_far.marks.len()) else {
            self.scratch.next.copy_from_slice(&so_far.state);
            if !so_far.bounded || self.next_is_within_bounds() {
                so_far.marks.iter().for_each(|&marks| self.mark(marks));
                self.emit(Origin { touched: so_far.touched, rank: 0 }, so_far.violated, duty, sink);
            }
            return;
        };
        assert!(so_far.marks.len() < MOST_PARTS, "sends from node to node do not end");
        if input.needs_facts {
            self.scratch.later_facts.load(&so_far.state);
        }
        let (graph, to) = (self.graph, input.to as usize);
        let Some(message) = graph.admit(input, &*self.scratch.later_facts) else { return };
        for variant in graph.step(so_far.state[to], message, self.scratch.symmetric) {
            let mut further = so_far.clone();
            graph.apply(variant, to, &mut further.state);
            further.inputs.extend(&variant.direct);
            further.marks.push(variant.marks);
            further.touched |= variant.touched;
            further.violated |= variant.violated;
            further.bounded |= variant.bounded;
            self.follow(&further, duty, sink);
        }
    }

    fn next_is_within_bounds(&mut self) -> bool {
        self.scratch.later_facts.load(&self.scratch.next);
        self.scratch.later_facts.within_bounds()
    }

    #[inline]
    fn mark(&mut self, id: u32) {
        let Scratch { marks_seen, tally, .. } = &mut *self.scratch;
        if marks_seen.get(id as usize) != Some(&true) {
            marks_seen.resize(marks_seen.len().max(id as usize + 1), false);
            marks_seen[id as usize] = true;
            let marks = self.graph.marks.get(id);
            tally.held |= marks.held;
            tally.outcomes.extend(&marks.outcomes);
        }
    }

    /// Yields the state in `scratch.next`.
    #[inline]
    fn emit(
        &mut self,
        mut origin: Origin,
        violated: PropertySet,
        duty: Option<u64>,
        sink: &mut impl FnMut(Edge, &[ValueId]),
    ) {
        let Scratch { symmetric, next, image, candidates, .. } = &mut *self.scratch;
        let (next, fingerprint) = if *symmetric {
            let by = self.graph.canonical(next, candidates, image);
            origin.touched = self.graph.slots_image(origin.touched, by);
            (&*image, fingerprint(image))
        } else {
            (&*next, updated(self.sum, self.state, next, origin.touched))
        };
        sink(Edge { index: self.count, origin, fingerprint, violated, duty }, next);
        self.count += 1;
    }
}

/// The fingerprint of `new`, from that of `old`.
#[inline]
fn updated(mut sum: u64, old: &[ValueId], new: &[ValueId], mut touched: Slots) -> u64 {
    if new.len() > 64 {
        return fingerprint(new);
    }
    while touched != 0 {
        let slot = touched.trailing_zeros() as usize;
        sum = sum.wrapping_sub(mix(old[slot].into())).wrapping_add(mix(new[slot].into()));
        touched &= touched - 1;
    }
    sum
}

impl Graph {
    /// The input with its blanks filled, unless a guard forbids it.
    #[inline]
    fn admit(&self, input: Input, facts: &dyn Facts) -> Option<MessageId> {
        if !input.needs_facts {
            return Some(input.message);
        }
        let token = facts.admit(input)?;
        let complete = || self.source.complete(input.message, token);
        Some(match u32::try_from(token) {
            Ok(small) => self.completions.get_or(pair(input.message, small), complete),
            Err(_) => complete(),
        })
    }

    #[inline]
    fn apply(&self, variant: &Variant, at: Slot, state: &mut [ValueId]) {
        state[at] = variant.node;
        for &(slot, message) in &variant.pushes {
            state[slot as usize] = self.push(state[slot as usize], message);
        }
    }
}
