//! What one thread remembers of the graph, laid out flat so that the hot loop chases no pointer and
//! takes no lock. All of it can be worked out again, so it is dropped when it grows too large.

use std::ops::Range;

use super::interner::to_id;
use super::memo::pair;
use super::source::Facts;
use super::table::{Key, Table, exact, scattered};
use super::{Graph, Input, Judgement, MessageId, Slot, Slots, ValueId};
use crate::property::PropertySet;

/// For one thread's tables and lists. What it keeps for each value is small beside the value.
const MOST_BYTES: usize = 128 << 20;

/// No number: a refused input, the end of a list, or something not worked out yet.
pub(super) const NONE: u32 = u32::MAX;

/// Kinds of scattered keys. Those of checks follow.
pub(super) mod kind {
    pub const FACT: u64 = 0;
    pub const CELL: u64 = 1;
    pub const GUARD: u64 = 2;
    pub const BOUNDS: u64 = 3;
    pub const CHECKS: u64 = 4;
}

pub(super) struct Shortcuts {
    /// Whether steps are closed under the symmetries.
    pub closed: bool,
    /// By value.
    pub values: Vec<Local>,
    pub starts: Vec<Start>,
    pub ways: Vec<Way>,
    pub pushes: Vec<(u32, MessageId)>,
    pub direct: Vec<Input>,
    steps: Table,
    pushed: Table,
    /// By the sum of a state's facts and of the question.
    guards: Table,
    pub facts: Box<dyn Facts>,
    /// For each value, the keys of its views. Zero until one is needed.
    pub views: Vec<Key>,
    pub verdicts: Table,
    /// By the sum of a state's facts: a position in the expander's agendas.
    pub agendas: Table,
}

/// What a thread knows of one value. It fills one line of the cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Local {
    /// Stands for its facts. Zero until it is needed.
    pub facts: Key,
    /// Of the checks that read nothing else.
    pub judgement: Judgement,
    /// Where its views begin, once it has been judged.
    pub views: u32,
    moves: Span,
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    fn of<T>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Span {
        let start = to_id(list.len());
        list.extend(items);
        Span { start, end: to_id(list.len()) }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A choice or a head.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub input: Input,
    pub rest: ValueId,
    pub fair: bool,
    /// The first of its ways, if they depend on no other cell.
    pub ways: u32,
}

/// A variant of a step.
#[derive(Clone, Copy)]
pub(super) struct Way {
    pub node: ValueId,
    pub marks: u32,
    pub pushes: Span,
    pub direct: Span,
    pub touched: Slots,
    pub violated: PropertySet,
    pub bounded: bool,
    /// The step's next way.
    pub next: u32,
}

impl Shortcuts {
    pub fn new(graph: &Graph, closed: bool) -> Self {
        Shortcuts {
            closed,
            values: Vec::new(),
            starts: Vec::new(),
            ways: Vec::new(),
            pushes: Vec::new(),
            direct: Vec::new(),
            steps: Table::default(),
            pushed: Table::default(),
            guards: Table::default(),
            facts: graph.source.new_facts(),
            views: Vec::new(),
            verdicts: Table::default(),
            agendas: Table::default(),
        }
    }

    #[inline]
    pub fn is_overgrown(&self) -> bool {
        let tables = [&self.steps, &self.pushed, &self.guards, &self.verdicts, &self.agendas];
        tables.map(Table::bytes).iter().sum::<usize>() + size_of_val(&*self.ways) > MOST_BYTES
    }

    /// Also makes room for the value in `values`.
    #[inline]
    pub fn facts_of(&mut self, graph: &Graph, value: ValueId) -> Key {
        match self.values.get(value as usize) {
            Some(local) if local.facts != 0 => local.facts,
            _ => self.learn_facts(graph, value),
        }
    }

    #[cold]
    fn learn_facts(&mut self, graph: &Graph, value: ValueId) -> Key {
        let moves = Span { start: NONE, end: NONE };
        let unknown = Local { facts: 0, judgement: Judgement::default(), views: NONE, moves };
        self.values.resize(self.values.len().max(value as usize + 1), unknown);
        let keys = graph.source.facts(value).into_iter().map(|it| scattered(kind::FACT, it.into()));
        let facts = keys.fold(scattered(kind::CELL, 0), Key::wrapping_add);
        self.values[value as usize].facts = facts;
        facts
    }

    /// Positions in `starts`.
    #[inline]
    pub fn moves(&mut self, graph: &Graph, value: ValueId, slot: Slot) -> Range<usize> {
        let moves = self.values[value as usize].moves;
        if moves.start == NONE { self.learn_moves(graph, value, slot) } else { moves }.range()
    }

    #[cold]
    fn learn_moves(&mut self, graph: &Graph, value: ValueId, slot: Slot) -> Span {
        let mut starts = Vec::new();
        for known in graph.moves(value, self.closed) {
            let input = known.input;
            let is_alone = input.to as usize == slot && !input.needs_facts;
            let ways = if is_alone { self.step(graph, value, input.message) } else { NONE };
            if !is_alone || ways != NONE {
                starts.push(Start { input, rest: known.rest, fair: known.fair, ways });
            }
        }
        let moves = Span::of(&mut self.starts, starts);
        self.values[value as usize].moves = moves;
        moves
    }

    /// The first of the step's ways.
    #[inline]
    pub fn step(&mut self, graph: &Graph, node: ValueId, input: MessageId) -> u32 {
        self.steps.get(exact(node, input)).unwrap_or_else(|| self.learn_step(graph, node, input))
    }

    #[cold]
    fn learn_step(&mut self, graph: &Graph, node: ValueId, input: MessageId) -> u32 {
        let mut next = NONE;
        for variant in graph.step(node, input, self.closed).iter().rev() {
            self.ways.push(Way {
                node: variant.node,
                marks: variant.marks,
                pushes: Span::of(&mut self.pushes, variant.pushes.iter().copied()),
                direct: Span::of(&mut self.direct, variant.direct.iter().copied()),
                touched: variant.touched,
                violated: variant.violated,
                bounded: variant.bounded,
                next,
            });
            next = to_id(self.ways.len() - 1);
        }
        self.steps.insert(exact(node, input), next)
    }

    #[inline]
    pub fn apply(&mut self, graph: &Graph, way: &Way, at: Slot, state: &mut [ValueId]) {
        state[at] = way.node;
        for index in way.pushes.range() {
            let (slot, message) = self.pushes[index];
            let channel = &mut state[slot as usize];
            let known = self.pushed.get(exact(*channel, message));
            *channel = known.unwrap_or_else(|| self.learn_push(graph, *channel, message));
        }
    }

    #[cold]
    fn learn_push(&mut self, graph: &Graph, channel: ValueId, message: MessageId) -> ValueId {
        self.pushed.insert(exact(channel, message), graph.push(channel, message))
    }

    /// The input with its blanks filled, unless a guard forbids it. `facts` are the state's.
    #[inline]
    pub fn admit(&mut self, graph: &Graph, input: Input, state: &[ValueId], facts: Key) -> u32 {
        let key = facts.wrapping_add(scattered(kind::GUARD, pair(input.to, input.message)));
        self.guards.get(key).unwrap_or_else(|| self.learn_guard(graph, input, state, key))
    }

    #[cold]
    fn learn_guard(&mut self, graph: &Graph, input: Input, state: &[ValueId], key: Key) -> u32 {
        self.facts.load(state);
        let message = self.facts.admit(input).map(|token| graph.complete(input.message, token));
        self.guards.insert(key, message.unwrap_or(NONE))
    }

    #[inline]
    pub fn within_bounds(&mut self, state: &[ValueId], facts: Key) -> bool {
        let key = facts.wrapping_add(scattered(kind::BOUNDS, 0));
        self.guards.get(key).unwrap_or_else(|| self.learn_bounds(state, key)) == 1
    }

    #[cold]
    fn learn_bounds(&mut self, state: &[ValueId], key: Key) -> u32 {
        self.facts.load(state);
        self.guards.insert(key, self.facts.within_bounds().into())
    }
}
