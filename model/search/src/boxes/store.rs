//! The boxes that one worker has found, and those of them that wait to be expanded.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use reckon_workers::Round;
use serde::{Deserialize, Serialize};

use super::sets::{CENTRE, Row, SetOfRows, Sets, Sketch};
use super::sweep::Time;
use crate::graph::to_id;

/// A box, by its place among all that were ever stored.
pub(super) type Entry = u32;

/// Each state of an entry is in an earlier entry, or follows from a state of its parent by at most
/// one exit and then local transitions.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Parent {
    pub worker: u32,
    pub entry: Entry,
    /// How many entries lead to it.
    pub depth: u32,
}

struct Origin {
    parent: Option<Parent>,
    is_live: bool,
    /// It is judged, and its successors are on their way.
    is_done: bool,
    is_saved: bool,
}

#[derive(Default)]
struct Centre {
    first: Time,
    /// None of them lies within another.
    live: Vec<(Entry, Sketch)>,
    /// The states of its largest box, up to symmetry.
    fewest_states: u64,
}

pub(super) struct Store<'a> {
    sets: &'a Sets,
    width: usize,
    /// Every entry's sets, end to end. Those that are no longer live are kept for traces.
    boxes: Vec<SetOfRows>,
    origins: Vec<Origin>,
    centres: HashMap<SetOfRows, Centre>,
    waiting: BTreeSet<(Time, SetOfRows, Entry)>,
    fewest_states: u64,
}

impl<'a> Store<'a> {
    pub fn new(sets: &'a Sets) -> Self {
        let (boxes, origins, centres, waiting, fewest_states) = Default::default();
        Self {
            sets,
            width: sets.graph.blocks.len(),
            boxes,
            origins,
            centres,
            waiting,
            fewest_states,
        }
    }

    pub fn sets(&self, entry: Entry) -> &[SetOfRows] {
        &self.boxes[entry as usize * self.width..][..self.width]
    }

    pub fn parent(&self, entry: Entry) -> Option<Parent> {
        self.origins[entry as usize].parent
    }

    /// How many entries lead to this one.
    pub fn depth(&self, entry: Entry) -> u32 {
        self.parent(entry).map_or(0, |it| it.depth + 1)
    }

    pub fn is_done(&self, entry: Entry) -> bool {
        self.origins[entry as usize].is_done
    }

    pub fn finish(&mut self, entry: Entry) {
        let origin = &mut self.origins[entry as usize];
        (origin.is_done, origin.is_saved) = (true, false);
    }

    /// The live entries that are new or newly done since the last call.
    pub fn take_unsaved(&mut self) -> Vec<Entry> {
        let unsaved = |(origin, entry): (&mut Origin, Entry)| {
            (!std::mem::replace(&mut origin.is_saved, true) && origin.is_live).then_some(entry)
        };
        self.origins.iter_mut().zip(0..).filter_map(unsaved).collect()
    }

    pub fn next_round(&self) -> Option<Round> {
        self.waiting.first().map(|it| it.0.round())
    }

    /// When its centre was new.
    pub fn first_time(&self, entry: Entry) -> Time {
        self.centres[&self.sets(entry)[CENTRE]].first
    }

    pub fn centres(&self) -> u64 {
        self.centres.len() as u64
    }

    /// Boxes overlap, so this is only a lower bound.
    pub fn fewest_states(&self) -> u64 {
        self.fewest_states
    }

    /// The live boxes of each centre.
    pub fn by_centre(&self) -> impl Iterator<Item = Vec<&[SetOfRows]>> {
        self.centres.values().map(|centre| centre.live.iter().map(|it| self.sets(it.0)).collect())
    }

    pub fn first_with(&self, rows: &[Row]) -> Option<Entry> {
        let centre = self.sets.set([rows[CENTRE]]);
        self.boxes.chunks(self.width).zip(0..).find_map(|(sets, entry)| {
            let has = |(&set, &row): (&SetOfRows, &Row)| self.sets.contains(set, row);
            (sets[CENTRE] == centre && sets.iter().zip(rows).all(has)).then_some(entry)
        })
    }

    /// Drops a box that lies within a known one, and joins boxes that differ in one set.
    pub fn add(&mut self, mut new: Vec<SetOfRows>, parent: Option<Parent>, now: Time) {
        let Self { sets, width, boxes, origins, .. } = self;
        let of = |entry: Entry| &boxes[entry as usize * *width..][..*width];
        let is_within = |part: &[SetOfRows], whole: &[SetOfRows]| {
            part.iter().zip(whole).all(|(&part, &whole)| sets.is_subset(part, whole))
        };
        let centre = self
            .centres
            .entry(new[CENTRE])
            .or_insert_with(|| Centre { first: now, ..Centre::default() });
        let mut sketch = sets.sketch(&new);
        if centre
            .live
            .iter()
            .rev()
            .any(|(known, its)| sketch.may_be_within(its) && is_within(&new, of(*known)))
        {
            return;
        }
        while let Some((known, block)) = centre.live.iter().find_map(|(known, its)| {
            let known = (sketch.differences(its) <= 1).then(|| of(*known))?;
            let block = (1..*width).filter(|&it| new[it] != known[it]).exactly_one().ok()?;
            (!sets.is_subset(known[block], new[block])).then_some((known, block))
        }) {
            new[block] = sets.union(new[block], known[block]);
            sketch = sets.sketch(&new);
        }
        centre.live.retain(|(known, its)| {
            let is_needless = its.may_be_within(&sketch) && is_within(of(*known), &new);
            if is_needless {
                origins[*known as usize].is_live = false;
            }
            !is_needless
        });

        let sizes = new.iter().map(|&set| sets.members(set).len() as u64);
        let states =
            sizes.fold(1, u64::saturating_mul).div_ceil(sets.to_least(new[CENTRE]).len() as u64);
        let gain = states.saturating_sub(centre.fewest_states);
        centre.fewest_states += gain;
        self.fewest_states = self.fewest_states.saturating_add(gain);

        let entry = to_id(origins.len());
        centre.live.push((entry, sketch));
        origins.push(Origin { parent, is_live: true, is_done: false, is_saved: false });
        self.waiting.insert((now.due_for(centre.first), new[CENTRE], entry));
        boxes.extend(new);
    }

    /// A live entry that is due by this round, and when it was due.
    pub fn next(&mut self, round: Round) -> Option<(Entry, Time)> {
        while self.next_round()? <= round {
            let (time, _, entry) = self.waiting.pop_first()?;
            if self.origins[entry as usize].is_live {
                return Some((entry, time));
            }
        }
        None
    }
}
