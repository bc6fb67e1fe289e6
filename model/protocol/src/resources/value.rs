//! The three kinds of value: scalars, ranges and sets.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::text::write_joined;
use super::{Amount, ResourceError, Result, ensure, invalid};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Value {
    Scalar(Amount),
    Ranges(Ranges),
    Set(Items),
}

/// Inclusive intervals, sorted, and neither overlapping nor adjacent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<(u64, u64)>")]
pub struct Ranges(Arc<Vec<(u64, u64)>>);

/// Distinct strings.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Items(Arc<BTreeSet<Arc<str>>>);

impl Ranges {
    /// The union of inclusive `(begin, end)` pairs.
    pub fn new(intervals: Vec<(u64, u64)>) -> Result<Self> {
        for (begin, end) in &intervals {
            ensure!(begin <= end, "the range {begin}-{end} ends before it begins");
        }
        Ok(Self::coalesce(intervals))
    }

    pub fn intervals(&self) -> &[(u64, u64)] {
        &self.0
    }

    /// How many numbers there are. All of `u64` is one more than a `u64` can count.
    pub fn count(&self) -> u128 {
        self.0.iter().map(|(begin, end)| u128::from(end - begin) + 1).sum()
    }

    fn coalesce(mut intervals: Vec<(u64, u64)>) -> Self {
        intervals.sort();
        intervals.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Self(Arc::new(intervals))
    }

    fn touching(&self, (begin, end): (u64, u64)) -> impl Iterator<Item = &(u64, u64)> {
        let first = self.0.partition_point(|interval| interval.1 < begin);
        self.0[first..].iter().take_while(move |interval| interval.0 <= end)
    }

    fn contains(&self, other: &Self) -> bool {
        other.0.iter().all(|&inner| {
            self.touching(inner)
                .next()
                .is_some_and(|outer| outer.0 <= inner.0 && inner.1 <= outer.1)
        })
    }

    fn without(&self, other: &Self) -> Self {
        let mut kept = Vec::new();
        for &(begin, end) in self.0.iter() {
            let mut next = Some(begin);
            for hole in other.touching((begin, end)) {
                kept.extend(next.filter(|&next| next < hole.0).map(|next| (next, hole.0 - 1)));
                next = hole.1.checked_add(1);
            }
            kept.extend(next.filter(|&next| next <= end).map(|next| (next, end)));
        }
        Self(Arc::new(kept))
    }
}

impl TryFrom<Vec<(u64, u64)>> for Ranges {
    type Error = ResourceError;

    fn try_from(intervals: Vec<(u64, u64)>) -> Result<Self> {
        Self::new(intervals)
    }
}

impl Items {
    /// Fails if an item is listed twice.
    pub fn new<'a>(items: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut set = BTreeSet::new();
        for item in items {
            ensure!(set.insert(Arc::from(item)), "the set lists {item:?} twice");
        }
        Ok(Self(Arc::new(set)))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(AsRef::as_ref)
    }
}

impl Value {
    /// Mesos's word for the kind.
    pub fn kind(&self) -> &'static str {
        ["SCALAR", "RANGES", "SET"][self.rank()]
    }

    pub(super) fn rank(&self) -> usize {
        match self {
            Self::Scalar(_) => 0,
            Self::Ranges(_) => 1,
            Self::Set(_) => 2,
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Scalar(amount) => amount.is_zero(),
            Self::Ranges(ranges) => ranges.0.is_empty(),
            Self::Set(items) => items.0.is_empty(),
        }
    }

    /// The amount, or the number of items, in thousandths.
    pub fn size(&self) -> u128 {
        match self {
            Self::Scalar(amount) => amount.thousandths().into(),
            Self::Ranges(ranges) => ranges.count() * 1000,
            Self::Set(items) => items.0.len() as u128 * 1000,
        }
    }

    /// One unit or the first item, or all there is if that is less.
    pub(super) fn unit(&self) -> Self {
        match self {
            Self::Scalar(amount) => Self::Scalar(Amount::ONE.min(*amount)),
            Self::Ranges(ranges) => Self::Ranges(Ranges::coalesce(
                ranges.0.iter().take(1).map(|&(begin, _)| (begin, begin)).collect(),
            )),
            Self::Set(items) => {
                Self::Set(Items(Arc::new(items.0.iter().take(1).cloned().collect())))
            }
        }
    }

    pub(super) fn plus(&self, other: &Self) -> Result<Self> {
        Ok(match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => Self::Scalar(a.checked_add(*b)?),
            (Self::Ranges(a), Self::Ranges(b)) => {
                Self::Ranges(Ranges::coalesce([a.intervals(), b.intervals()].concat()))
            }
            (Self::Set(a), Self::Set(b)) => Self::Set(Items(Arc::new(&*a.0 | &*b.0))),
            _ => return Err(invalid(format!("cannot add {} to {}", other.kind(), self.kind()))),
        })
    }

    /// Stops at zero.
    pub(super) fn without(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => Self::Scalar(a.saturating_sub(*b)),
            (Self::Ranges(a), Self::Ranges(b)) => Self::Ranges(a.without(b)),
            (Self::Set(a), Self::Set(b)) => Self::Set(Items(Arc::new(&*a.0 - &*b.0))),
            _ => self.clone(),
        }
    }

    pub(super) fn contains(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => a >= b,
            (Self::Ranges(a), Self::Ranges(b)) => a.contains(b),
            (Self::Set(a), Self::Set(b)) => a.0.is_superset(&b.0),
            _ => false,
        }
    }

    /// Whether two ranges or two sets share an item. Scalars have no items.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ranges(a), Self::Ranges(b)) => {
                b.0.iter().any(|&interval| a.touching(interval).next().is_some())
            }
            (Self::Set(a), Self::Set(b)) => !a.0.is_disjoint(&b.0),
            _ => false,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(amount) => amount.fmt(formatter),
            Self::Ranges(ranges) => {
                let intervals = ranges.0.iter().map(|(begin, end)| format!("{begin}-{end}"));
                write_joined(formatter, ["[", ",", "]"], intervals)
            }
            Self::Set(items) => write_joined(formatter, ["{", ",", "}"], items.iter()),
        }
    }
}
