//! Amounts by name alone, as shares and quotas count them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::text::{parse_amounts, write_amounts};
use super::{Amount, ResourceError, Result};
use crate::memo::Summand;

/// The allocator adds these up several times for each offer, so they have slots of their own.
const COMMON: [&str; 4] = ["cpus", "disk", "gpus", "mem"];

/// A missing name means zero. Sums may exceed [`Amount::MAX`].
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantities {
    common: [u64; COMMON.len()],
    /// Never empty, and never holds a zero.
    others: Option<Arc<BTreeMap<Arc<str>, u64>>>,
}

/// A missing name means no limit, and zero is a real one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Limits(BTreeMap<Arc<str>, Amount>);

fn common_slot(name: &str) -> Option<usize> {
    match name {
        "cpus" => Some(0),
        "disk" => Some(1),
        "gpus" => Some(2),
        "mem" => Some(3),
        _ => None,
    }
}

impl Quantities {
    pub const fn new() -> Self {
        Self { common: [0; COMMON.len()], others: None }
    }

    pub fn is_empty(&self) -> bool {
        self.common == [0; COMMON.len()] && self.others.is_none()
    }

    pub fn get(&self, name: &str) -> Amount {
        Amount::from_thousandths(match common_slot(name) {
            Some(slot) => self.common[slot],
            None => self.others.as_ref().and_then(|others| others.get(name).copied()).unwrap_or(0),
        })
    }

    pub fn set(&mut self, name: &str, amount: Amount) {
        if let Some(slot) = common_slot(name) {
            self.common[slot] = amount.thousandths();
            return;
        }
        let others = Arc::make_mut(self.others.get_or_insert_default());
        if amount.is_zero() {
            others.remove(name);
        } else {
            others.insert(name.into(), amount.thousandths());
        }
        if others.is_empty() {
            self.others = None;
        }
    }

    /// The names with an amount above zero.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Amount)> {
        let common = COMMON.iter().copied().zip(self.common).filter(|(_, amount)| *amount > 0);
        common.chain(self.uncommon()).map(|(name, amount)| (name, Amount::from_thousandths(amount)))
    }

    fn uncommon(&self) -> impl Iterator<Item = (&str, u64)> {
        self.others.iter().flat_map(|others| others.iter().map(|(name, amount)| (&**name, *amount)))
    }

    /// Calls `each` with every amount here, and the amount of that name in `other`.
    pub fn for_each_with(&self, other: &Self, mut each: impl FnMut(Amount, Amount)) {
        for (mine, theirs) in self.common.into_iter().zip(other.common) {
            if mine > 0 {
                each(Amount::from_thousandths(mine), Amount::from_thousandths(theirs));
            }
        }
        if self.others.is_some() {
            for (name, mine) in self.uncommon() {
                each(Amount::from_thousandths(mine), other.get(name));
            }
        }
    }

    /// Combines the amounts name by name. A zero in `other` must leave an amount unchanged.
    fn combine(&mut self, other: &Self, combined: impl Fn(u64, u64) -> u64) {
        for (mine, theirs) in self.common.iter_mut().zip(other.common) {
            *mine = combined(*mine, theirs);
        }
        if other.others.is_some() {
            for (name, theirs) in other.uncommon() {
                let amount = combined(self.get(name).thousandths(), theirs);
                self.set(name, Amount::from_thousandths(amount));
            }
        }
    }

    /// Stops at the largest number there is, which takes 184,000 of the largest resources.
    pub fn add(&mut self, other: &Self) {
        self.combine(other, u64::saturating_add);
    }

    /// Whether a sum has stopped at the largest number, and so is too small.
    pub fn is_saturated(&self) -> bool {
        self.iter().any(|(_, amount)| amount.thousandths() == u64::MAX)
    }

    /// Changes nothing unless all of `other` is here.
    pub fn subtract(&mut self, other: &Self) -> Result<()> {
        super::ensure!(self.contains(other), "the quantities {self} do not contain {other}");
        self.combine(other, u64::saturating_sub);
        Ok(())
    }

    pub fn saturating_sub(&self, other: &Self) -> Self {
        let mut left = self.clone();
        left.combine(other, u64::saturating_sub);
        left
    }

    /// The smaller amount of each name.
    pub fn intersection(&self, other: &Self) -> Self {
        self.saturating_sub(&self.saturating_sub(other))
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.common.iter().zip(&other.common).all(|(mine, theirs)| mine >= theirs)
            && (other.others.is_none()
                || other.uncommon().all(|(name, theirs)| self.get(name).thousandths() >= theirs))
    }
}

impl Summand for Quantities {
    fn zero() -> Self {
        Self::new()
    }

    fn absorb(&mut self, other: &Self) {
        self.add(other);
    }
}

impl Limits {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<Amount> {
        self.0.get(name).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Amount)> {
        self.0.iter().map(|(name, limit)| (&**name, *limit))
    }
}

/// Amounts of one name add up.
impl<'a> FromIterator<(&'a str, Amount)> for Quantities {
    fn from_iter<I: IntoIterator<Item = (&'a str, Amount)>>(amounts: I) -> Self {
        let mut sums = Self::new();
        for (name, amount) in amounts {
            if let Some(slot) = common_slot(name) {
                sums.common[slot] = sums.common[slot].saturating_add(amount.thousandths());
            } else {
                let sum = sums.get(name).thousandths().saturating_add(amount.thousandths());
                sums.set(name, Amount::from_thousandths(sum));
            }
        }
        sums
    }
}

impl<'a> FromIterator<(&'a str, Amount)> for Limits {
    fn from_iter<I: IntoIterator<Item = (&'a str, Amount)>>(limits: I) -> Self {
        Self(limits.into_iter().map(|(name, limit)| (name.into(), limit)).collect())
    }
}

/// Reads `cpus:1;mem:32`.
impl FromStr for Quantities {
    type Err = ResourceError;

    fn from_str(text: &str) -> Result<Self> {
        Ok(parse_amounts(text)?.into_iter().collect())
    }
}

/// Reads `cpus:1;mem:0`.
impl FromStr for Limits {
    type Err = ResourceError;

    fn from_str(text: &str) -> Result<Self> {
        let amounts = parse_amounts(text)?;
        let limits: Self = amounts.iter().copied().collect();
        super::ensure!(limits.0.len() == amounts.len(), "a name can have only one limit");
        Ok(limits)
    }
}

impl fmt::Display for Quantities {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_amounts(formatter, self.iter())
    }
}

impl fmt::Debug for Quantities {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_amounts(formatter, self.iter())
    }
}

/// Stored as a plain map, so that the slots can change.
impl Serialize for Quantities {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.iter().collect::<BTreeMap<_, _>>().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Quantities {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amounts = BTreeMap::<String, Amount>::deserialize(deserializer)?;
        Ok(amounts.iter().map(|(name, amount)| (name.as_str(), *amount)).collect())
    }
}
