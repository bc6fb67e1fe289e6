//! What one thread remembers of the graph, laid out flat so that the hot loop chases no pointer and
//! takes no lock. All of it can be worked out again, so it is dropped when it grows too large.

use std::collections::HashMap;
use std::ops::Range;

use super::interner::to_id;
use super::memo::pair;
use super::source::Facts;
use super::table::{Key, Table, exact, scattered};
use super::{EMPTY, Graph, Input, MessageId, SetId, Slot, Slots, ValueId, Variant};

/// For one thread's tables and lists. What it keeps for each value is small beside the value.
const MOST_BYTES: usize = 128 << 20;

/// No number: a refused input, the end of a list, or something not worked out yet.
pub(super) const NONE: u32 = u32::MAX;

/// Kinds of scattered keys. Those of checks follow.
pub(super) mod kind {
    pub const FACT: u64 = 0;
    pub const FLAGS: u64 = 1;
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
    pub effects: Vec<Effect>,
    /// Many steps do the same but for the node they leave, and share an effect.
    shared_effects: HashMap<Variant, u32>,
    pub pushes: Vec<(u32, MessageId)>,
    pub direct: Vec<Input>,
    steps: Table<64>,
    pushed: Table<32>,
    /// By a state's facts and the question.
    guards: Table<32>,
    pub facts: Box<dyn Facts>,
    /// For each value, the keys of its views. Zero until one is needed.
    pub views: Vec<Key>,
    pub verdicts: Table<32>,
    /// By a state's facts: a position in the expander's agendas.
    pub agendas: Table<32>,
}

/// What a thread knows of one value. It fills one line of the cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Local {
    pub facts: FactSum,
    has_facts: bool,
    /// By the checks that read nothing else.
    pub violated: SetId,
    /// Where its views begin, once it has been judged.
    pub views: u32,
    moves: Span,
}

/// Stands for the facts of some cells.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(8))]
pub(super) struct FactSum {
    counted: Key,
    /// A bit for each fact whose repeats mean nothing, so that more states have the same sum.
    flags: u64,
}

impl FactSum {
    #[inline]
    pub fn plus(self, other: FactSum) -> FactSum {
        FactSum {
            counted: self.counted.wrapping_add(other.counted),
            flags: self.flags | other.flags,
        }
    }

    #[inline]
    pub fn key(self) -> Key {
        self.counted.wrapping_add(scattered(kind::FLAGS, self.flags))
    }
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
    pub way: Way,
}

/// A variant of a step, and through its effect the variants after it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Way {
    pub node: ValueId,
    pub effect: u32,
}

impl Way {
    /// Ends a list of ways.
    pub const NONE: Way = Way { node: NONE, effect: NONE };
}

#[derive(Clone, Copy)]
pub(super) struct Effect {
    pub marks: u32,
    pub pushes: Span,
    pub direct: Span,
    pub touched: Slots,
    pub violated: SetId,
    pub bounded: bool,
    pub next: Way,
}

impl Shortcuts {
    pub fn new(graph: &Graph, closed: bool) -> Self {
        Shortcuts {
            closed,
            values: Vec::new(),
            starts: Vec::new(),
            effects: Vec::new(),
            shared_effects: HashMap::new(),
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
        let tables = [&self.pushed, &self.guards, &self.verdicts, &self.agendas].map(Table::bytes);
        tables.iter().sum::<usize>() + self.steps.bytes() + size_of_val(&*self.effects) > MOST_BYTES
    }

    pub fn steps_known(&self) -> usize {
        self.steps.len()
    }

    /// Stands for the state's facts.
    pub fn facts_key(&mut self, graph: &Graph, state: &[ValueId]) -> Key {
        let add = |sum: FactSum, &value: &ValueId| sum.plus(self.facts_of(graph, value));
        state.iter().fold(FactSum::default(), add).key()
    }

    /// Also makes room for the value in `values`.
    #[inline]
    pub fn facts_of(&mut self, graph: &Graph, value: ValueId) -> FactSum {
        match self.values.get(value as usize) {
            Some(local) if local.has_facts => local.facts,
            _ => self.learn_facts(graph, value),
        }
    }

    #[cold]
    fn learn_facts(&mut self, graph: &Graph, value: ValueId) -> FactSum {
        let (moves, facts) = (Span { start: NONE, end: NONE }, FactSum::default());
        let unknown = Local { facts, has_facts: false, violated: EMPTY, views: NONE, moves };
        self.values.resize(self.values.len().max(value as usize + 1), unknown);
        let of_one = |(number, is_counted): (u32, bool)| match 1u64.checked_shl(number) {
            Some(flags) if !is_counted => FactSum { counted: 0, flags },
            _ => FactSum { counted: scattered(kind::FACT, number.into()), flags: 0 },
        };
        let facts = graph.source.facts(value).into_iter().map(of_one).fold(facts, FactSum::plus);
        self.values[value as usize] = Local { facts, has_facts: true, ..unknown };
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
            let way = if is_alone { self.step(graph, value, input.message) } else { Way::NONE };
            if !is_alone || way != Way::NONE {
                starts.push(Start { input, rest: known.rest, fair: known.fair, way });
            }
        }
        let moves = Span::of(&mut self.starts, starts);
        self.values[value as usize].moves = moves;
        moves
    }

    /// The first of the step's ways.
    #[inline]
    pub fn step(&mut self, graph: &Graph, node: ValueId, input: MessageId) -> Way {
        let known = self.steps.get(exact(node, input));
        let both = known.unwrap_or_else(|| self.learn_step(graph, node, input));
        Way { node: (both >> 32) as u32, effect: both as u32 }
    }

    #[cold]
    fn learn_step(&mut self, graph: &Graph, node: ValueId, input: MessageId) -> u64 {
        let variants = graph.step(node, input, self.closed).iter();
        let first = variants.rfold(Way::NONE, |next, variant| Way {
            node: variant.node,
            effect: self.effect(variant, next),
        });
        self.steps.insert(exact(node, input), pair(first.node, first.effect))
    }

    fn effect(&mut self, variant: &Variant, next: Way) -> u32 {
        let mut add = || {
            self.effects.push(Effect {
                marks: variant.marks,
                pushes: Span::of(&mut self.pushes, variant.pushes.iter().copied()),
                direct: Span::of(&mut self.direct, variant.direct.iter().copied()),
                touched: variant.touched,
                violated: variant.violated,
                bounded: variant.bounded,
                next,
            });
            to_id(self.effects.len() - 1)
        };
        if next != Way::NONE {
            return add();
        }
        *self.shared_effects.entry(Variant { node: NONE, ..variant.clone() }).or_insert_with(add)
    }

    /// Pushes what an effect sends.
    #[inline]
    pub fn send(&mut self, graph: &Graph, effect: &Effect, state: &mut [ValueId]) {
        for index in effect.pushes.range() {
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
