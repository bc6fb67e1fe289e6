//! A system's state graph over numbers.
//!
//! Each distinct value of a cell gets a number, so a state is a short row of `u32`. Steps, pushes
//! and checks are remembered by the numbers they read. Only [`source`] knows the system's types,
//! so all else is compiled once, and a change of protocol rebuilds little.

mod checks;
mod expander;
mod images;
mod interner;
mod memo;
mod shelf;
mod shortcuts;
mod source;
mod symmetry;
mod table;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

pub(crate) use expander::{Edge, Expander, Origin};
pub(crate) use interner::{Index, Interner, hash_of, to_id};
pub(crate) use source::CheckPlan;

use self::checks::Checks;
use self::memo::{Memo, pair};
use self::source::{Source, Typed};
use self::symmetry::Group;
use crate::mix::mix;
use crate::options::Options;
use crate::property::{Property, PropertyId, PropertySet, binding, sort_verdicts};
use crate::system::{Outcome, Question, System};

/// A cell's position in a state: nodes, then channels.
pub(crate) type Slot = usize;
/// A value in one particular slot.
pub(crate) type ValueId = u32;
pub(crate) type MessageId = u32;

/// A set of slots. Past 64 they share bits, which only makes sets overlap more often.
pub(crate) type Slots = u64;

fn bit(slot: Slot) -> Slots {
    1 << (slot % 64)
}

/// The positions of the bits that are set.
#[inline]
fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let least = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        least
    })
}

/// The number of a set of properties. It is one word, however many properties there are.
pub(crate) type SetId = u32;
pub(crate) const EMPTY: SetId = 0;

pub(crate) struct Graph {
    source: Box<dyn Source>,
    values: Arc<Values>,
    pub initial: Vec<ValueId>,
    pub properties: Vec<Property>,
    /// The selected properties that can be violated.
    pub binding: PropertySet,
    pub blocks: Vec<Vec<Slot>>,
    /// How many of the first slots hold nodes.
    pub nodes: usize,
    /// Chooses the fingerprints.
    salt: u64,
    checks: Checks,
    group: Group,
    /// As the system gives them, and closed under its symmetries.
    steps: [Memo; 2],
    variants: boxcar::Vec<Box<[Variant]>>,
    marks: Interner<Marks>,
    sets: Interner<PropertySet>,
    /// By a set and a property: the set with that property.
    insertions: Memo,
    pushes: Memo,
    completions: Memo,
    views: Memo,
    renamed_messages: Memo,
    digests: Memo,
}

/// What is known of each value, apart from its type.
struct Values {
    all: boxcar::Vec<Known>,
    per_slot: Vec<AtomicU64>,
}

struct Known {
    slot: u32,
    /// A position on the shelf.
    place: u32,
    /// A position in the source's lists of facts, unless it has none.
    facts: OnceLock<Option<u32>>,
    /// What holds and what is violated, by the checks that read nothing else.
    judgement: OnceLock<(SetId, SetId)>,
    /// As the system gives them, and closed under its symmetries.
    moves: [OnceLock<Box<[Move]>>; 2],
    /// The value under each symmetry.
    images: OnceLock<Box<[ValueId]>>,
}

impl Values {
    #[inline]
    fn get(&self, id: ValueId) -> &Known {
        &self.all[id as usize]
    }
}

/// A choice or a head.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Move {
    pub input: Input,
    /// What the source holds once the input has left it.
    pub rest: ValueId,
    pub fair: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Input {
    pub to: u32,
    pub message: MessageId,
    pub needs_facts: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub node: ValueId,
    pub marks: u32,
    /// By slot. Only the order within one channel matters.
    pub pushes: Box<[(u32, MessageId)]>,
    pub direct: Box<[Input]>,
    pub touched: Slots,
    pub violated: SetId,
    pub bounded: bool,
}

/// What a variant adds to the tally.
#[derive(PartialEq, Eq, Hash)]
struct Marks {
    outcomes: Vec<Outcome>,
    held: PropertySet,
}

/// What a search has come across.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub held: PropertySet,
    pub outcomes: BTreeSet<Outcome>,
    pub transitions: u64,
    pub skipped: u64,
}

impl Tally {
    pub fn add(&mut self, other: &Tally) {
        self.held.extend(&other.held);
        self.outcomes.extend(&other.outcomes);
        self.transitions += other.transitions;
        self.skipped += other.skipped;
    }
}

impl Graph {
    pub fn new<S: System>(system: Arc<S>, options: &Options) -> Arc<Graph> {
        let properties = system.properties();
        let selected = &options.selected(&properties);
        let (source, initial) = Typed::new(system, options.reduce);
        let plans = source.plans(&properties).into_iter();
        let checks =
            Checks::new(plans.filter(|check| selected.contains(&check.property)), initial.len());
        let sets = Interner::default();
        assert_eq!(sets.intern(PropertySet::new()), EMPTY);
        Arc::new(Graph {
            values: source.shelf.values.clone(),
            nodes: source.shelf.nodes,
            blocks: source.blocks(),
            salt: mix(options.seed),
            group: Group::new(source.permutations(), initial.len()),
            source: Box::new(Arc::new(source)),
            initial,
            binding: binding(selected, &properties),
            properties,
            checks,
            steps: Default::default(),
            variants: boxcar::Vec::new(),
            marks: Interner::default(),
            sets,
            insertions: Memo::default(),
            pushes: Memo::default(),
            completions: Memo::default(),
            views: Memo::default(),
            renamed_messages: Memo::default(),
            digests: Memo::default(),
        })
    }

    pub fn set(&self, set: SetId) -> &PropertySet {
        self.sets.get(set)
    }

    #[cold]
    fn inserted(&self, set: SetId, property: PropertyId) -> SetId {
        let insert = || self.sets.intern(self.set(set) | &[property].into());
        self.insertions.get_or(pair(set, to_id(property)), insert)
    }

    #[inline]
    pub fn union(&self, first: SetId, second: SetId) -> SetId {
        if second == EMPTY { first } else { self.extended(first, self.set(second)) }
    }

    #[cold]
    fn extended(&self, set: SetId, more: &PropertySet) -> SetId {
        more.iter().fold(set, |set, &property| self.inserted(set, property))
    }

    pub fn symmetries(&self) -> usize {
        self.group.len()
    }

    /// Where each symmetry moves each slot, the identity first.
    pub fn permutations(&self) -> &[Vec<Slot>] {
        &self.group.forward
    }

    pub fn slot(&self, value: ValueId) -> Slot {
        self.values.get(value).slot as Slot
    }

    /// Of all of it, or else of its [home](System::home). It is the same in every process.
    pub fn digest(&self, value: ValueId, is_whole: bool) -> u64 {
        let digest = || self.source.digest(value, is_whole) as u32;
        self.digests.get_or(pair(value, is_whole.into()), digest).into()
    }

    pub fn export(&self, value: ValueId) -> Vec<u8> {
        self.source.export(value)
    }

    pub fn import(&self, slot: Slot, bytes: &[u8]) -> ValueId {
        self.source.import(slot, bytes)
    }

    /// Each with whether its repeats count.
    pub fn facts(&self, value: ValueId) -> Vec<(u32, bool)> {
        self.source.facts(value)
    }

    pub fn reads(&self, question: Question<Input, usize>, fact: u32) -> bool {
        self.source.reads(question, fact)
    }

    pub fn answer(&self, question: Question<Input, usize>, facts: &[u32]) -> Option<u64> {
        self.source.answer(question, facts)
    }

    pub fn count_marks(&self, marks: u32, tally: &mut Tally) {
        let Marks { outcomes, held } = self.marks.get(marks);
        tally.held.extend(held);
        tally.outcomes.extend(outcomes);
    }

    /// The `Debug` text of some values of the slot that has the most, evenly spread.
    pub fn sample_of_busiest(&self, size: usize) -> Vec<String> {
        let busiest = self.variety().into_iter().enumerate().max_by_key(|it| it.1);
        let (slot, count) = busiest.unwrap_or_default();
        let values = self.values.all.iter().filter(|(_, known)| known.slot as Slot == slot);
        let sample = values.step_by(count as usize / size + 1);
        sample.map(|(value, _)| self.source.describe(to_id(value))).collect()
    }

    /// How many values each slot has held.
    pub fn variety(&self) -> Vec<u64> {
        self.values.per_slot.iter().map(|count| count.load(Ordering::Relaxed)).collect()
    }

    #[inline]
    pub fn moves(&self, value: ValueId, closed: bool) -> &[Move] {
        let known = &self.values.get(value).moves[usize::from(closed)];
        known.get().unwrap_or_else(|| {
            let moves = if closed { self.closed_moves(value) } else { self.source.moves(value) };
            known.get_or_init(|| moves.into())
        })
    }

    #[inline]
    pub fn step(&self, node: ValueId, input: MessageId, closed: bool) -> &[Variant] {
        let compute = || {
            let variants =
                if closed { self.closed_step(node, input) } else { self.plain_step(node, input) };
            to_id(self.variants.push(variants.into()))
        };
        &self.variants[self.steps[usize::from(closed)].get_or(pair(node, input), compute) as usize]
    }

    #[cold]
    fn plain_step(&self, node: ValueId, input: MessageId) -> Vec<Variant> {
        let variants = self.source.step(node, input).into_iter().map(|raw| {
            let (verdicts, mut held) =
                (raw.verdicts.iter().map(|it| (it.0, &it.1)), PropertySet::new());
            let violated = sort_verdicts(verdicts, &self.binding, &mut held);
            let mut outcomes = raw.outcomes;
            outcomes.sort_unstable();
            outcomes.dedup();
            let (direct, pushes): (Vec<_>, Vec<_>) =
                raw.sends.into_iter().partition(|send| (send.to as usize) < self.nodes);
            self.tidy(Variant {
                node: raw.node,
                marks: self.marks.intern(Marks { outcomes, held }),
                pushes: pushes.iter().map(|send| (send.to, send.message)).collect(),
                direct: direct.into(),
                touched: 0,
                violated: self.extended(EMPTY, &violated),
                bounded: raw.bounded,
            })
        });
        variants.collect()
    }

    /// Puts a variant's pushes in order, and works out what it touches.
    fn tidy(&self, mut variant: Variant) -> Variant {
        variant.pushes.sort_by_key(|&(slot, _)| slot);
        let node = bit(self.values.get(variant.node).slot as usize);
        variant.touched = variant.pushes.iter().fold(node, |set, push| set | bit(push.0 as usize));
        variant
    }

    pub fn complete(&self, input: MessageId, token: u64) -> MessageId {
        let complete = || self.source.complete(input, token);
        match u32::try_from(token) {
            Ok(small) => self.completions.get_or(pair(input, small), complete),
            Err(_) => complete(),
        }
    }

    pub fn push(&self, channel: ValueId, message: MessageId) -> ValueId {
        self.pushes.get_or(pair(channel, message), || self.source.push(channel, message))
    }
}
