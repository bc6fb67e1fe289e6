//! One thread's way through the graph: the loop that runs for every state.

use std::sync::Arc;

use super::images::Images;
use super::memo::pair;
use super::shortcuts::{Effect, NONE, Shortcuts, Start, Way};
use super::table::Key;
use super::{EMPTY, Graph, Input, SetId, Slot, Slots, Tally, ValueId, bit};
use crate::mix::mix;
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
    pub violated: SetId,
    /// Names the move, if that is fair.
    pub duty: Option<u64>,
}

pub(crate) struct Expander {
    graph: Arc<Graph>,
    scratch: Scratch,
}

pub(super) struct Scratch {
    pub known: Shortcuts,
    pub agendas: Vec<Agenda>,
    pub tally: Tally,
    pub images: Images,
    marks_seen: Vec<bool>,
    /// The successor in the making.
    next: Vec<ValueId>,
    /// Of a transition in which nodes send to nodes: the state before each part but the first,
    /// the inputs of those parts, and the marks of all the parts that are done.
    before: Vec<ValueId>,
    inputs: Vec<Input>,
    marks: Vec<u32>,
}

/// What some facts make of the conditional checks, as positions among them.
#[derive(PartialEq, Eq)]
pub(super) struct Agenda {
    pub quiescent: bool,
    /// Those whose gate is open.
    pub open: Vec<usize>,
    /// Of these, the ones that do not wait for quiescence in vain.
    pub due: Vec<usize>,
}

/// A sum of one random number for each cell's value. No hash of the values themselves enters it.
#[inline]
fn fingerprint(graph: &Graph, state: &[ValueId]) -> u64 {
    state.iter().fold(0, |sum, &value| sum.wrapping_add(mix(graph.salt ^ u64::from(value))))
}

impl Expander {
    /// With `symmetric`, it takes closed steps and yields one state for each class.
    pub fn new(graph: &Arc<Graph>, symmetric: bool) -> Self {
        let scratch = Scratch {
            known: Shortcuts::new(graph, symmetric && graph.symmetries() > 1),
            agendas: Vec::new(),
            tally: Tally::default(),
            images: Images::default(),
            marks_seen: Vec::new(),
            next: graph.initial.clone(),
            before: Vec::new(),
            inputs: Vec::new(),
            marks: Vec::new(),
        };
        Expander { graph: graph.clone(), scratch }
    }

    pub fn tally(&self) -> &Tally {
        &self.scratch.tally
    }

    /// Changes whenever it meets a new step, which can take a thousand times as long as a known one.
    pub fn novelty(&self) -> usize {
        self.scratch.known.steps_known()
    }

    /// The initial state and its fingerprint.
    pub fn initial(&mut self) -> (Vec<ValueId>, u64) {
        let mut state = &self.graph.initial[..];
        if self.scratch.known.closed {
            state = self.scratch.images.least(&self.graph, state).0;
        }
        (state.to_vec(), fingerprint(&self.graph, state))
    }

    /// Makes this the state at hand, for the methods of the result.
    #[inline]
    pub fn at<'a>(&'a mut self, state: &'a [ValueId], origin: Origin) -> At<'a> {
        let (graph, scratch) = (&*self.graph, &mut self.scratch);
        if scratch.known.is_overgrown() {
            scratch.known = Shortcuts::new(graph, scratch.known.closed);
        }
        let (facts, lone) = scratch.known.enter(graph, state, &mut scratch.tally.held);
        At { graph, scratch, state, origin, facts, lone, sum: 0, count: 0 }
    }
}

pub(crate) struct At<'a> {
    pub(super) graph: &'a Graph,
    pub(super) scratch: &'a mut Scratch,
    pub(super) state: &'a [ValueId],
    pub(super) origin: Origin,
    /// Stands for the state's facts.
    pub(super) facts: Key,
    /// What the checks that read one cell find violated.
    pub(super) lone: SetId,
    /// The state's fingerprint.
    sum: u64,
    /// Its successors so far.
    count: u32,
}

/// What the parts of a transition add up to.
#[derive(Clone, Copy)]
struct SoFar {
    touched: Slots,
    violated: SetId,
    bounded: bool,
    duty: Option<u64>,
}

impl At<'_> {
    /// Yields each successor that the state's origin does not spare. Without symmetry their order
    /// is that of [`State::successors`](crate::State::successors).
    pub fn expand(&mut self, sink: &mut impl FnMut(Edge, &[ValueId])) {
        self.sum = fingerprint(self.graph, self.state);
        for (source, &value) in self.state.iter().enumerate() {
            for index in self.scratch.known.moves(self.graph, value, source) {
                self.take(source, self.scratch.known.starts[index], sink);
            }
        }
        self.scratch.tally.transitions += u64::from(self.count);
    }

    #[inline(always)]
    fn take(&mut self, source: Slot, start: Start, sink: &mut impl FnMut(Edge, &[ValueId])) {
        let (graph, state, input) = (self.graph, self.state, start.input);
        let (to, known, mut way) = (input.to as usize, &mut self.scratch.known, start.way);
        if way == Way::NONE {
            let message = match input.needs_facts {
                true => known.admit(graph, input, state, self.facts),
                false => input.message,
            };
            if message == NONE {
                return;
            }
            way = known.step(graph, state[to], message);
        }
        let duty = start.fair.then(|| pair(source as u32, input.message));
        while let Some(&effect) = self.scratch.known.effects.get(way.effect as usize) {
            let node = std::mem::replace(&mut way, effect.next).node;
            let (touched, is_whole) =
                (effect.touched | bit(source), effect.direct.range().is_empty());
            // A local transition reads no facts, so it commutes with any other on other cells.
            let local = !input.needs_facts && !effect.bounded && is_whole;
            let rank = if local { graph.group.orbit[source] as u32 } else { 0 };
            if local && rank < self.origin.rank && touched & self.origin.touched == 0 {
                self.count += 1;
                self.scratch.tally.skipped += 1;
                continue;
            }
            let Scratch { known, next, .. } = &mut *self.scratch;
            next.copy_from_slice(state);
            next[source] = start.rest;
            next[to] = node;
            known.send(graph, &effect, next);
            if !is_whole {
                self.cascade(
                    &effect,
                    SoFar { touched, violated: EMPTY, bounded: false, duty },
                    sink,
                );
            } else if !effect.bounded || self.next_is_within_bounds() {
                self.mark(effect.marks);
                self.emit(Origin { touched, rank }, effect.violated, duty, sink);
            }
        }
    }

    /// Finishes a transition whose first part sends to nodes.
    #[inline(never)]
    fn cascade(&mut self, first: &Effect, so_far: SoFar, sink: &mut dyn FnMut(Edge, &[ValueId])) {
        let Scratch { before, inputs, marks, .. } = &mut *self.scratch;
        before.clear();
        inputs.clear();
        marks.clear();
        self.follow(first, so_far, sink);
    }

    /// Goes on from a part that has just been applied to `scratch.next`.
    fn follow(&mut self, done: &Effect, so_far: SoFar, mut sink: &mut dyn FnMut(Edge, &[ValueId])) {
        let so_far = SoFar {
            touched: so_far.touched | done.touched,
            violated: self.graph.union(so_far.violated, done.violated),
            bounded: so_far.bounded || done.bounded,
            ..so_far
        };
        let Scratch { known, inputs, marks, .. } = &mut *self.scratch;
        let (parts, waiting) = (marks.len(), inputs.len());
        assert!(parts < MOST_PARTS, "sends from node to node do not end");
        inputs.extend_from_slice(&known.direct[done.direct.range()]);
        marks.push(done.marks);
        if let Some(&input) = inputs.get(parts) {
            self.hand_over(input, so_far, sink);
        } else if !so_far.bounded || self.next_is_within_bounds() {
            (0..=parts).for_each(|part| self.mark(self.scratch.marks[part]));
            let origin = Origin { touched: so_far.touched, rank: 0 };
            self.emit(origin, so_far.violated, so_far.duty, &mut sink);
        }
        self.scratch.inputs.truncate(waiting);
        self.scratch.marks.truncate(parts);
    }

    /// Has a node take what another has sent it, in each way that it can.
    fn hand_over(&mut self, input: Input, so_far: SoFar, sink: &mut dyn FnMut(Edge, &[ValueId])) {
        let (graph, to) = (self.graph, input.to as usize);
        let Scratch { known, next, before, .. } = &mut *self.scratch;
        let facts = input.needs_facts.then(|| known.facts_key(graph, next));
        let message = facts.map_or(input.message, |facts| known.admit(graph, input, next, facts));
        if message == NONE {
            return;
        }
        let (mut way, saved) = (known.step(graph, next[to], message), before.len());
        before.extend_from_slice(next);
        while let Some(&effect) = self.scratch.known.effects.get(way.effect as usize) {
            let node = std::mem::replace(&mut way, effect.next).node;
            let Scratch { known, next, before, .. } = &mut *self.scratch;
            next.copy_from_slice(&before[saved..]);
            next[to] = node;
            known.send(graph, &effect, next);
            self.follow(&effect, so_far, sink);
        }
        self.scratch.before.truncate(saved);
    }

    fn next_is_within_bounds(&mut self) -> bool {
        let Scratch { known, next, .. } = &mut *self.scratch;
        let facts = known.facts_key(self.graph, next);
        known.within_bounds(next, facts)
    }

    #[inline]
    fn mark(&mut self, id: u32) {
        if self.scratch.marks_seen.get(id as usize) != Some(&true) {
            self.mark_first(id);
        }
    }

    #[cold]
    fn mark_first(&mut self, id: u32) {
        let Scratch { marks_seen, tally, .. } = &mut *self.scratch;
        marks_seen.resize(marks_seen.len().max(id as usize + 1), false);
        marks_seen[id as usize] = true;
        self.graph.count_marks(id, tally);
    }

    /// Yields the state in `scratch.next`.
    #[inline(always)]
    fn emit(
        &mut self,
        mut origin: Origin,
        violated: SetId,
        duty: Option<u64>,
        sink: &mut impl FnMut(Edge, &[ValueId]),
    ) {
        let Scratch { known, next, images, .. } = &mut *self.scratch;
        let (next, by) = if known.closed { images.least(self.graph, next) } else { (&next[..], 0) };
        let fingerprint = if by == 0 {
            updated(self.graph, self.sum, self.state, next, origin.touched)
        } else {
            origin.touched = self.graph.group.slots_image(origin.touched, by);
            fingerprint(self.graph, next)
        };
        sink(Edge { index: self.count, origin, fingerprint, violated, duty }, next);
        self.count += 1;
    }
}

/// The fingerprint of `new`, from that of `old`.
#[inline]
fn updated(
    graph: &Graph,
    mut sum: u64,
    old: &[ValueId],
    new: &[ValueId],
    mut touched: Slots,
) -> u64 {
    if new.len() > 64 {
        return fingerprint(graph, new);
    }
    while touched != 0 {
        let slot = touched.trailing_zeros() as usize;
        let [old, new] = [old, new].map(|state| fingerprint(graph, &state[slot..=slot]));
        sum = sum.wrapping_sub(old).wrapping_add(new);
        touched &= touched - 1;
    }
    sum
}
