//! The bridge between numbers and a system's own types.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::interner::{Interner, to_id};
use super::shelf::{Held, Shelf};
use super::{Input, MessageId, Move, Slot, Slots, ValueId, bit};
use crate::property::{Property, PropertyId, Verdict};
use crate::system::{Cell, ChannelId, Check, NodeId, Outcome, Question, Seen, Symmetry, System};

/// A system's methods over numbers. They are called only for what is not remembered yet.
pub(super) trait Source: Send + Sync {
    fn moves(&self, value: ValueId) -> Vec<Move>;
    fn step(&self, node: ValueId, input: MessageId) -> Vec<RawVariant>;
    fn push(&self, channel: ValueId, message: MessageId) -> ValueId;
    fn complete(&self, input: MessageId, token: u64) -> MessageId;
    /// Each fact's number, and whether its repeats count.
    fn facts(&self, value: ValueId) -> Vec<(u32, bool)>;
    fn reads(&self, question: Question<Input, usize>, fact: u32) -> bool;
    /// A token, or `None` for no.
    fn answer(&self, question: Question<Input, usize>, facts: &[u32]) -> Option<u64>;
    fn view(&self, check: usize, value: ValueId) -> u32;
    fn judge(&self, check: usize, cells: &[ValueId], views: &[u32]) -> Verdict;
    fn rename(&self, symmetry: usize, value: ValueId) -> ValueId;
    fn rename_message(&self, symmetry: usize, message: MessageId) -> MessageId;
    fn digest(&self, value: ValueId, is_whole: bool) -> u64;
    fn export(&self, value: ValueId) -> Vec<u8>;
    fn import(&self, slot: Slot, bytes: &[u8]) -> ValueId;
    fn describe(&self, value: ValueId) -> String;
    fn new_facts(&self) -> Box<dyn Facts>;
}

/// The facts of one state at a time.
pub(super) trait Facts: Send {
    fn load(&mut self, state: &[ValueId]);
    fn admit(&self, input: Input) -> Option<u64>;
    fn within_bounds(&self) -> bool;
    fn is_quiescent(&self) -> bool;
    fn applies(&self, check: usize) -> bool;
}

#[derive(Clone)]
pub(crate) struct CheckPlan {
    /// Its position in the system's checks.
    pub index: usize,
    pub property: usize,
    pub cells: Vec<Slot>,
    /// Each with its place among the views of that slot's values.
    pub views: Vec<(Slot, usize)>,
    pub reads: Slots,
    pub gated: bool,
    pub quiescent: bool,
}

pub(super) struct RawVariant {
    pub node: ValueId,
    pub sends: Vec<Input>,
    pub outcomes: Vec<Outcome>,
    pub verdicts: Vec<(PropertyId, Verdict)>,
    pub bounded: bool,
}

pub(super) struct Typed<S: System> {
    system: Arc<S>,
    pub shelf: Shelf<S>,
    facts: boxcar::Vec<Box<[S::Fact]>>,
    fact_numbers: Interner<S::Fact>,
    messages: Interner<S::Message>,
    views: Interner<S::View>,
    checks: Vec<Check<S::Check>>,
    symmetries: Vec<Symmetry<S::Renaming>>,
}

impl<S: System> Typed<S> {
    /// Also returns the initial state.
    pub fn new(system: Arc<S>, symmetry: bool) -> (Self, Vec<ValueId>) {
        let (nodes, channels) = system.initial();
        let typed = Typed {
            shelf: Shelf::new(system.clone(), nodes.len(), channels.len()),
            facts: boxcar::Vec::new(),
            fact_numbers: Interner::default(),
            messages: Interner::default(),
            views: Interner::default(),
            checks: system.checks(),
            symmetries: if symmetry { system.symmetries() } else { Vec::new() },
            system,
        };
        let nodes = nodes.into_iter().zip(0..).map(|(node, at)| typed.node_id(NodeId(at), node));
        let channels = (channels.into_iter().zip(0..))
            .map(|(channel, at)| typed.channel_id(ChannelId(at), channel));
        let initial = nodes.chain(channels).collect();
        (typed, initial)
    }

    pub fn plans(&self, properties: &[Property]) -> Vec<CheckPlan> {
        let slots = |cells: &[Cell]| cells.iter().map(|&cell| self.slot(cell)).collect::<Vec<_>>();
        let plans = self.checks.iter().enumerate().map(|(index, check)| {
            let (cells, views) = (slots(&check.cells), slots(&check.views));
            CheckPlan {
                index,
                property: check.property,
                reads: cells.iter().chain(&views).fold(0, |set, &slot| set | bit(slot)),
                cells,
                views: views.into_iter().map(|slot| (slot, 0)).collect(),
                gated: check.gated,
                quiescent: properties[check.property].kind.waits_for_quiescence(),
            }
        });
        plans.collect()
    }

    pub fn blocks(&self) -> Vec<Vec<Slot>> {
        let slots = |cells: Vec<Cell>| cells.into_iter().map(|cell| self.slot(cell)).collect();
        self.system.blocks().into_iter().map(slots).collect()
    }

    /// Where each symmetry moves each slot.
    pub fn permutations(&self) -> Vec<Vec<Slot>> {
        let slots = |symmetry: &Symmetry<S::Renaming>| {
            let channels = symmetry.channels.iter().map(|&to| self.slot(to.into()));
            symmetry.nodes.iter().map(|to| to.0).chain(channels).collect()
        };
        self.symmetries.iter().map(slots).collect()
    }

    fn slot(&self, cell: Cell) -> Slot {
        match cell {
            Cell::Node(id) => id.0,
            Cell::Channel(id) => self.shelf.nodes + id.0,
        }
    }

    fn get(&self, value: ValueId) -> (Cell, Arc<Held<S>>) {
        let (slot, held) = self.shelf.get(value);
        let channel = slot.checked_sub(self.shelf.nodes);
        (channel.map_or(NodeId(slot).into(), |index| ChannelId(index).into()), held)
    }

    fn node_id(&self, at: NodeId, node: S::Node) -> ValueId {
        self.shelf.number(at.0, Held::Node(node))
    }

    fn channel_id(&self, at: ChannelId, channel: S::Channel) -> ValueId {
        self.shelf.number(self.slot(at.into()), Held::Channel(channel))
    }

    /// Calls the one of the two that suits the value.
    fn with<T>(
        &self,
        value: ValueId,
        of_node: impl FnOnce(NodeId, &S::Node) -> T,
        of_channel: impl FnOnce(ChannelId, &S::Channel) -> T,
    ) -> T {
        let (slot, held) = self.shelf.get(value);
        match &*held {
            Held::Node(node) => of_node(NodeId(slot), node),
            Held::Channel(channel) => of_channel(ChannelId(slot - self.shelf.nodes), channel),
        }
    }

    fn input(&self, to: Cell, message: S::Message) -> Input {
        let needs_facts = matches!(to, Cell::Node(_)) && self.system.needs_facts(&message);
        Input { to: to_id(self.slot(to)), message: self.messages.intern(message), needs_facts }
    }

    fn facts_of(&self, value: ValueId) -> &[S::Fact] {
        let list = self.shelf.values.get(value).facts.get_or_init(|| self.list_facts(value));
        list.map_or(&[], |list| &self.facts[list as usize])
    }

    #[cold]
    fn list_facts(&self, value: ValueId) -> Option<u32> {
        let (at, held) = self.get(value);
        let mut facts = Vec::new();
        self.system.facts(at, held.content(), &mut facts);
        (!facts.is_empty()).then(|| to_id(self.facts.push(facts.into())))
    }
}

impl<S: System> Source for Arc<Typed<S>> {
    fn moves(&self, value: ValueId) -> Vec<Move> {
        let choices = |at, node: &_| {
            let choices = self.system.choices(at, node).into_iter();
            Vec::from_iter(choices.map(|choice| Move {
                input: self.input(at.into(), choice.input),
                rest: value,
                fair: choice.fair,
            }))
        };
        let heads = |at, channel: &_| {
            Vec::from_iter(self.system.heads(at, channel).into_iter().map(|head| Move {
                input: self.input(head.to.into(), head.message),
                rest: self.channel_id(at, head.rest),
                fair: true,
            }))
        };
        self.with(value, choices, heads)
    }

    fn step(&self, value: ValueId, input: MessageId) -> Vec<RawVariant> {
        let step = |at, node: &S::Node| {
            let variants = self.system.step(at, node, self.messages.get(input)).into_iter();
            Vec::from_iter(variants.map(|variant| RawVariant {
                node: if variant.node == *node { value } else { self.node_id(at, variant.node) },
                sends: variant.sends.into_iter().map(|(to, sent)| self.input(to, sent)).collect(),
                outcomes: variant.outcomes,
                verdicts: variant.verdicts,
                bounded: variant.bounded,
            }))
        };
        self.with(value, step, |_, _| panic!("only a node takes a step"))
    }

    fn push(&self, value: ValueId, message: MessageId) -> ValueId {
        let push = |at, channel: &_| {
            self.channel_id(at, self.system.push(at, channel, self.messages.get(message)))
        };
        self.with(value, |_, _| panic!("only a channel queues"), push)
    }

    fn complete(&self, input: MessageId, token: u64) -> MessageId {
        self.messages.intern(self.system.complete(self.messages.get(input), token))
    }

    fn facts(&self, value: ValueId) -> Vec<(u32, bool)> {
        let numbered = |fact| (self.fact_numbers.intern(fact), self.system.is_counted(&fact));
        self.facts_of(value).iter().copied().map(numbered).collect()
    }

    fn reads(&self, question: Question<Input, usize>, fact: u32) -> bool {
        let question = match question {
            Question::Guard(input) => Question::Guard(self.messages.get(input.message)),
            Question::Bounds => Question::Bounds,
            Question::Quiescence => Question::Quiescence,
            Question::Gate(check) => Question::Gate(&self.checks[check].check),
        };
        self.system.reads(question, self.fact_numbers.get(fact))
    }

    fn answer(&self, question: Question<Input, usize>, facts: &[u32]) -> Option<u64> {
        let facts = facts.iter().map(|&fact| *self.fact_numbers.get(fact)).collect();
        let facts = TypedFacts { source: self.clone(), facts };
        match question {
            Question::Guard(input) => facts.admit(input),
            Question::Bounds => facts.within_bounds().then_some(0),
            Question::Quiescence => facts.is_quiescent().then_some(0),
            Question::Gate(check) => facts.applies(check).then_some(0),
        }
    }

    fn view(&self, check: usize, value: ValueId) -> u32 {
        let (at, held) = self.get(value);
        self.views.intern(self.system.view(&self.checks[check].check, at, held.content()))
    }

    fn judge(&self, check: usize, cells: &[ValueId], views: &[u32]) -> Verdict {
        let check = &self.checks[check];
        let views = views.iter().map(|&view| self.views.get(view));
        let cells = Vec::from_iter(cells.iter().map(|&value| self.get(value)));
        let seen = Seen {
            cells: cells.iter().map(|(at, held)| (*at, held.content())).collect(),
            views: check.views.iter().copied().zip(views).collect(),
        };
        self.system.judge(&check.check, &seen)
    }

    fn rename(&self, symmetry: usize, value: ValueId) -> ValueId {
        let Symmetry { nodes, channels, renaming } = &self.symmetries[symmetry];
        self.with(
            value,
            |at, node| self.node_id(nodes[at.0], self.system.rename_node(renaming, node)),
            |at, it| self.channel_id(channels[at.0], self.system.rename_channel(renaming, it)),
        )
    }

    fn rename_message(&self, symmetry: usize, message: MessageId) -> MessageId {
        let renaming = &self.symmetries[symmetry].renaming;
        self.messages.intern(self.system.rename_message(renaming, self.messages.get(message)))
    }

    fn digest(&self, value: ValueId, is_whole: bool) -> u64 {
        match is_whole {
            true => xxh3_64(&self.shelf.bytes(value)),
            false => self.with(value, |_, node| xxh3_64(&self.system.home(node)), |_, _| 0),
        }
    }

    fn export(&self, value: ValueId) -> Vec<u8> {
        self.shelf.export(value).into_owned()
    }

    fn import(&self, slot: Slot, bytes: &[u8]) -> ValueId {
        self.shelf.number(slot, self.shelf.unpack(slot, bytes))
    }

    fn describe(&self, value: ValueId) -> String {
        self.with(value, |_, node| format!("{node:#?}"), |_, channel| format!("{channel:#?}"))
    }

    fn new_facts(&self) -> Box<dyn Facts> {
        Box::new(TypedFacts { source: self.clone(), facts: Vec::new() })
    }
}

struct TypedFacts<S: System> {
    source: Arc<Typed<S>>,
    facts: Vec<S::Fact>,
}

impl<S: System> Facts for TypedFacts<S> {
    fn load(&mut self, state: &[ValueId]) {
        self.facts.clear();
        for &value in state {
            self.facts.extend_from_slice(self.source.facts_of(value));
        }
    }

    fn admit(&self, input: Input) -> Option<u64> {
        let message = self.source.messages.get(input.message);
        self.source.system.admit(NodeId(input.to as usize), message, &self.facts)
    }

    fn within_bounds(&self) -> bool {
        self.source.system.within_bounds(&self.facts)
    }

    fn is_quiescent(&self) -> bool {
        self.source.system.is_quiescent(&self.facts)
    }

    fn applies(&self, check: usize) -> bool {
        self.source.system.applies(&self.source.checks[check].check, &self.facts)
    }
}
