//! How two records of behaviour differ.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

/// Each entry is an event, or two with an arrow between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Change {
    pub new: BTreeSet<String>,
    pub lost: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    New,
    Lost,
}

impl Side {
    pub fn name(self) -> &'static str {
        if self == Self::New { "new" } else { "lost" }
    }

    /// As in "clients can newly see".
    pub fn verb(self) -> &'static str {
        if self == Self::New { "newly see" } else { "no longer see" }
    }
}

impl Change {
    pub fn between(before: &BTreeSet<String>, now: &BTreeSet<String>) -> Self {
        Self { new: now - before, lost: before - now }
    }

    pub fn is_empty(&self) -> bool {
        self.new.is_empty() && self.lost.is_empty()
    }

    /// All but the pairs whose second event is itself new or lost, which say nothing more.
    pub fn main_points(&self) -> impl Iterator<Item = (Side, &str)> {
        [(Side::New, &self.new), (Side::Lost, &self.lost)].into_iter().flat_map(|(side, all)| {
            let is_implied = |it: &str| Self::events(it).nth(1).is_some_and(|it| all.contains(it));
            all.iter().filter(move |it| !is_implied(it)).map(move |it| (side, it.as_str()))
        })
    }

    /// The scenarios that have each main point. Single events come before pairs.
    pub fn by_point<'a, T: Clone>(
        changes: impl Iterator<Item = (T, &'a Self)>,
    ) -> Vec<((Side, &'a str), Vec<T>)> {
        let mut points = BTreeMap::<_, Vec<T>>::new();
        for (scenario, change) in changes {
            change
                .main_points()
                .for_each(|it| points.entry(it).or_default().push(scenario.clone()));
        }
        let mut points = Vec::from_iter(points);
        points.sort_by_key(|((_, words), _)| Self::events(words).count());
        points
    }

    /// The one or two events of an entry.
    pub fn events(words: &str) -> impl Iterator<Item = &str> {
        words.split(" -> ")
    }
}
