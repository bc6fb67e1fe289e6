//! The one record of a family: a line for each member.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

use super::Proof;
use super::format::{decode, encode};
use crate::status::{Error, Result};

const VERSION: u64 = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FamilyRecord<L = Line> {
    /// These three list all that any member reaches.
    properties: Vec<String>,
    witnesses: Vec<String>,
    outcomes: Vec<String>,
    /// Each event and pair of events, with how many members have it, which shows a change in a
    /// review. Version 1 lacks it.
    #[serde(default)]
    behaviour: BTreeMap<String, usize>,
    pub members: BTreeMap<String, L>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Line {
    pub digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Brief>,
    /// The limit on states at which its search was given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfinished_at: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Brief {
    pub states: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    transitions: Option<u64>,
    symmetries: usize,
    liveness: bool,
    /// A bit for each name of the three lists in turn, four to a hexadecimal digit.
    reached: String,
    /// The same for the behaviours, unless the proof was recorded without them.
    #[serde(skip_serializing_if = "Option::is_none")]
    behaviour: Option<String>,
}

pub enum Entry {
    Proved(Proof),
    Unfinished { digest: String, at: u64 },
}

impl FamilyRecord {
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let record: Self = decode("family", VERSION, bytes, path)?;
        let names = record.lists().iter().map(|it| it.len()).sum();
        let has = |bits: usize, digits: &String| {
            digits.len() == bits.div_ceil(4) && digits.bytes().all(|it| it.is_ascii_hexdigit())
        };
        let is_whole = |line: &Line| match &line.proof {
            Some(Brief { reached, behaviour, .. }) => {
                has(names, reached) && behaviour.iter().all(|it| has(record.behaviour.len(), it))
            }
            None => line.unfinished_at.is_some(),
        };
        match record.members.iter().find(|(_, line)| !is_whole(line)) {
            Some((name, _)) => Err(Error::in_file(path, format!("the line of {name} is damaged"))),
            None => Ok(record),
        }
    }

    fn lists(&self) -> [&[String]; 3] {
        [&self.properties, &self.witnesses, &self.outcomes]
    }

    pub fn entries(&self) -> impl Iterator<Item = (String, Entry)> {
        self.members.iter().map(|(name, line)| (name.clone(), self.entry(name, line.clone())))
    }

    fn entry(&self, name: &str, Line { digest, proof, unfinished_at }: Line) -> Entry {
        let Some(Brief { states, transitions, symmetries, liveness, reached, behaviour }) = proof
        else {
            return Entry::Unfinished { digest, at: unfinished_at.unwrap_or_default() };
        };
        let behaviour = behaviour.map(|digits| {
            let named = self.behaviour.keys().zip(bits(&digits));
            named.filter(|(_, bit)| *bit).map(|(name, _)| name.clone()).collect()
        });
        let mut bits = bits(&reached);
        let [properties, witnesses, outcomes] = self
            .lists()
            .map(|names| names.iter().filter(|_| bits.next() == Some(true)).cloned().collect());
        Entry::Proved(Proof {
            scenario: name.to_owned(),
            digest,
            states,
            transitions,
            symmetries,
            liveness,
            properties,
            witnesses,
            outcomes,
            behaviour,
        })
    }

    pub fn text(entries: &BTreeMap<String, Entry>) -> String {
        fn sets(proof: &Proof) -> [&BTreeSet<String>; 3] {
            [&proof.properties, &proof.witnesses, &proof.outcomes]
        }
        let proofs = entries.values().filter_map(Entry::proof);
        let lists = [0, 1, 2].map(|list| {
            let names: BTreeSet<_> = proofs.clone().flat_map(|it| sets(it)[list]).collect();
            Vec::from_iter(names.into_iter().cloned())
        });
        let behaviour = proofs.flat_map(|it| it.behaviour.iter().flatten().cloned()).counts();
        let behaviour = BTreeMap::from_iter(behaviour);
        let reached = |proof: &Proof| {
            let lists = lists.iter().zip(sets(proof));
            digits(lists.flat_map(|(names, set)| names.iter().map(|name| set.contains(name))))
        };
        let seen = |set: &BTreeSet<String>| digits(behaviour.keys().map(|it| set.contains(it)));
        let line = |entry: &Entry| match entry {
            Entry::Unfinished { digest, at } => {
                Line { digest: digest.clone(), proof: None, unfinished_at: Some(*at) }
            }
            Entry::Proved(it @ Proof { digest, .. }) => {
                let Proof { states, transitions, symmetries, liveness, .. } = *it;
                let (reached, behaviour) = (reached(it), it.behaviour.as_ref().map(seen));
                let brief = Brief { states, transitions, symmetries, liveness, reached, behaviour };
                Line { digest: digest.clone(), proof: Some(brief), unfinished_at: None }
            }
        };
        // A raw value stays on one line.
        let raw = |entry| to_raw_value(&line(entry)).expect("its keys are text");
        let members = entries.iter().map(|(name, entry)| (name.clone(), raw(entry))).collect();
        let [properties, witnesses, outcomes] = lists;
        encode(
            "family",
            VERSION,
            &FamilyRecord { properties, witnesses, outcomes, behaviour, members },
        )
    }
}

fn digits(bits: impl Iterator<Item = bool>) -> String {
    let fours = bits.map(u32::from).chunks(4);
    let digits = fours.into_iter().map(|it| it.zip(0..).map(|(bit, at)| bit << at).sum());
    digits.filter_map(|digit| char::from_digit(digit, 16)).collect()
}

fn bits(digits: &str) -> impl Iterator<Item = bool> {
    let digits = digits.chars().filter_map(|it| it.to_digit(16));
    digits.flat_map(|digit| (0..4).map(move |bit| digit >> bit & 1 == 1))
}

impl Entry {
    pub fn proof(&self) -> Option<&Proof> {
        match self {
            Self::Proved(proof) => Some(proof),
            Self::Unfinished { .. } => None,
        }
    }
}
