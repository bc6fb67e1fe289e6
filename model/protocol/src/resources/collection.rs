//! Collections of resources, and their arithmetic.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::trie::Trie;
use super::{Conversion, Pool, Quantities, Resource, ResourceError, Result};
use crate::ids::ProviderId;
use crate::memo::Summand;

/// Sorted, with no empty entry and all divisible entries of one identity merged. An indivisible
/// entry, such as a shared volume, is listed once for each copy.
///
/// `==` also compares the [`VolumeDetails`](super::VolumeDetails), which the arithmetic ignores.
/// [`Resources::same_as`] is Mesos's equality.
#[derive(Clone, Default)]
pub struct Resources(pub(super) Trie);

impl Resources {
    pub const fn new() -> Self {
        Self(Trie::EMPTY)
    }

    /// Adds up entries in any order. Fails on overflow.
    pub fn sum(entries: impl IntoIterator<Item = Resource>) -> Result<Self> {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.retain(|entry| !entry.value.is_empty());
        entries.sort();
        let runs = entries.chunk_by(|a, b| a.is_divisible() && a.cmp_slot(b).is_eq());
        Ok(Self::from_sorted(runs.map(merge).collect::<Result<_>>()?))
    }

    fn from_sorted(entries: Vec<Resource>) -> Self {
        Self(Trie::new(entries, 0))
    }

    fn entries(&self) -> &[Resource] {
        self.0.entries()
    }

    /// Most bookkeeping hands back the very value it was given, which needs no comparing.
    fn is_clone_of(&self, other: &Self) -> bool {
        self.0.is_clone_of(&other.0)
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.0, Trie::Split(None))
    }

    /// Yields a shared volume once for each copy.
    pub fn iter(&self) -> std::slice::Iter<'_, Resource> {
        self.entries().iter()
    }

    /// Yields a shared volume once.
    pub fn distinct(&self) -> impl Iterator<Item = &Resource> {
        let runs = self.entries().chunk_by(|a, b| a.is_shared() && a.cmp_slot(b).is_eq());
        runs.filter_map(<[Resource]>::first)
    }

    pub fn plus(mut self, other: &Self) -> Result<Self> {
        self.add(other).map(|()| self)
    }

    /// Changes nothing on overflow.
    pub fn add(&mut self, other: &Self) -> Result<()> {
        if self.is_empty() {
            self.clone_from(other);
        } else if !other.is_empty() {
            *self = match self.add_parts(other) {
                Some(sum) => sum?,
                None => Self::sum(self.iter().chain(other).cloned())?,
            };
        }
        Ok(())
    }

    /// Changes nothing unless all of `other` is here.
    pub fn subtract(&mut self, other: &Self) -> Result<()> {
        if !self.contains(other) {
            return Err(ResourceError::Missing { held: self.clone(), wanted: other.clone() });
        }
        *self = self.saturating_sub(other);
        Ok(())
    }

    /// Removes as much of `other` as is here, as Mesos's subtraction does.
    pub fn saturating_sub(&self, other: &Self) -> Self {
        if self.is_clone_of(other) {
            return Self::new();
        }
        if self.is_empty() || other.is_empty() {
            return self.clone();
        }
        if let Some(left) = self.cut_parts(other, Self::saturating_sub) {
            return left;
        }
        let left = self.paired_with(other).filter_map(|(held, taken)| match taken {
            None => Some(held.clone()),
            Some(taken) if taken.value.contains(&held.value) => None,
            Some(taken) => Some(held.with_value(held.value.without(&taken.value))),
        });
        Self::from_sorted(left.collect())
    }

    /// Each entry, with the entry of `other` in the same slot. A copy is matched only once.
    fn paired_with<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a Resource, Option<&'a Resource>)> {
        let mut others = other.entries();
        self.iter().map(move |entry| {
            while let Some((next, rest)) = others.split_first() {
                let order = next.cmp_slot(entry);
                if order == Ordering::Greater {
                    break;
                }
                others = rest;
                if order == Ordering::Equal {
                    return (entry, Some(next));
                }
            }
            (entry, None)
        })
    }

    /// Counts shared volumes copy by copy.
    pub fn contains(&self, other: &Self) -> bool {
        if self.is_clone_of(other) || other.is_empty() {
            return true;
        }
        self.all_parts(other, Self::contains).unwrap_or_else(|| {
            let mut pairs = other.paired_with(self);
            pairs.all(|(wanted, held)| held.is_some_and(|held| held.value.contains(&wanted.value)))
        })
    }

    /// As `contains`, but one copy of a shared volume stands for any number: total ⊇ allocated.
    pub fn covers(&self, other: &Self) -> bool {
        self.contains(&other.once())
    }

    /// Whether each contains the other.
    pub fn same_as(&self, other: &Self) -> bool {
        self.contains(other) && other.contains(self)
    }

    /// The same, with one copy of each shared volume.
    pub fn once(&self) -> Self {
        self.thinned(&(), |list, ()| match list.distinct().count() == list.entries().len() {
            true => list.clone(),
            false => Self::from_sorted(list.distinct().cloned().collect()),
        })
    }

    /// All entries of each identity of which `other` has something else, and maybe some more.
    /// `other.unlike(self)` makes the same choice of identities.
    pub fn unlike(&self, other: &Self) -> Self {
        if self.is_empty() || self == other {
            return Self::new();
        }
        self.cut_parts(other, Self::unlike).unwrap_or_else(|| self.clone())
    }

    /// What both hold. Volumes keep the details they have here.
    pub fn intersection(&self, other: &Self) -> Self {
        self.saturating_sub(&self.saturating_sub(other))
    }

    /// Whether ranges or sets of one name share an item, however they are reserved.
    pub fn overlaps(&self, other: &Self) -> bool {
        let mut listed = self.iter().filter(|entry| entry.amount().is_none());
        listed.any(|a| other.iter().any(|b| a.name() == b.name() && a.value.overlaps(&b.value)))
    }

    pub fn filter(&self, mut keep: impl FnMut(&Resource) -> bool) -> Self {
        let Some(first_dropped) = self.iter().position(|entry| !keep(entry)) else {
            return self.clone();
        };
        let (before, after) = self.entries().split_at(first_dropped);
        let after = after.iter().skip(1).filter(|entry| keep(entry));
        Self::from_sorted(before.iter().chain(after).cloned().collect())
    }

    /// As `filter`, but a large collection remembers the result.
    pub fn select(&self, keep: fn(&Resource) -> bool) -> Self {
        self.thinned(&keep, |list, keep| list.filter(keep))
    }

    /// Mesos's `shrinkResources`, in a fixed order: cuts the scalars that `counts` accepts down to
    /// `budget`. An indivisible one that does not fit is left out. The other entries stay.
    pub fn shrunk(&self, budget: &Quantities, counts: impl Fn(&Resource) -> bool) -> Self {
        if budget.contains(&self.quantities_where(&counts)) {
            return self.clone();
        }
        let mut budget = budget.clone();
        let kept = self.iter().filter_map(|entry| {
            let Some(amount) = entry.amount().filter(|_| counts(entry)) else {
                return Some(entry.clone());
            };
            let left = budget.get(entry.name());
            let fits = amount <= left || (entry.is_divisible() && !left.is_zero());
            fits.then(|| {
                budget.set(entry.name(), left.saturating_sub(amount));
                entry.with_amount(amount.min(left))
            })
        });
        Self::from_sorted(kept.collect())
    }

    /// Whether there is this much of each name, in any identity. Ranges and sets count their items.
    pub fn has_at_least(&self, quantities: &Quantities) -> bool {
        quantities.iter().all(|(name, wanted)| {
            let named = self.distinct().filter(|entry| entry.name() == name);
            named.map(|entry| entry.value.size()).sum::<u128>() >= wanted.thousandths().into()
        })
    }

    /// Changes every entry, and merges those that become alike. Fails on overflow.
    pub fn map(&self, change: impl FnMut(&Resource) -> Resource) -> Result<Self> {
        Self::sum(self.iter().map(change))
    }

    pub fn shared(&self) -> Self {
        self.select(Resource::is_shared)
    }

    pub fn unshared(&self) -> Self {
        self.select(|entry| !entry.is_shared())
    }

    pub fn volumes(&self) -> Self {
        self.select(Resource::is_volume)
    }

    pub fn non_revocable(&self) -> Self {
        self.select(|entry| !entry.is_revocable())
    }

    pub fn in_pool(&self, pool: &Pool) -> Self {
        self.thinned(pool, |list, pool| list.filter(|entry| entry.pool() == *pool))
    }

    /// The pools that have an entry here, in order.
    pub fn pools(&self) -> Vec<Pool> {
        Vec::from_iter(self.sum_of(|list| BTreeSet::from_iter(list.iter().map(Resource::pool))))
    }

    /// The entries that are not revocable, made so. Any others are left out.
    pub fn into_revocable(self) -> Self {
        self.non_revocable().relabelled(|entry| entry.with_revocable(true))
    }

    /// The entries that have no provider, given one. Any others are left out.
    pub fn with_provider(&self, provider: &ProviderId) -> Self {
        let own = self.filter(|entry| entry.provider().is_none());
        own.relabelled(|entry| entry.with_provider(provider))
    }

    /// For a change that keeps different identities different.
    fn relabelled(&self, change: impl FnMut(&Resource) -> Resource) -> Self {
        let mut entries: Vec<_> = self.iter().map(change).collect();
        entries.sort();
        Self::from_sorted(entries)
    }

    /// The scalars, summed by name. A shared volume counts once.
    pub fn quantities(&self) -> Quantities {
        self.sum_of(|list| list.quantities_where(|_| true))
    }

    /// The quantities of `self.filter(counts)`.
    pub fn quantities_where(&self, mut counts: impl FnMut(&Resource) -> bool) -> Quantities {
        let counted = self.distinct().filter(|entry| counts(entry));
        counted.filter_map(|entry| Some((entry.name(), entry.amount()?))).collect()
    }

    /// Changes nothing unless all that the conversion consumes is here.
    pub fn apply(&mut self, conversion: &Conversion) -> Result<()> {
        let mut result = self.clone();
        result.subtract(&conversion.consumed)?;
        result.add(&conversion.converted)?;
        *self = result;
        Ok(())
    }
}

/// Adds up a run of entries in one slot. Halving keeps a long run of ranges from taking
/// quadratic time.
fn merge(run: &[Resource]) -> Result<Resource> {
    if let [only] = run {
        return Ok(only.clone());
    }
    let (left, right) = run.split_at(run.len() / 2);
    let mut merged = merge(left)?;
    merged.value = merged.value.plus(&merge(right)?.value)?;
    Ok(merged)
}

impl Summand for Result<Resources> {
    fn zero() -> Self {
        Ok(Resources::new())
    }

    fn absorb(&mut self, other: &Self) {
        if let Ok(sum) = self
            && let Err(error) = other.as_ref().map_err(Clone::clone).and_then(|it| sum.add(it))
        {
            *self = Err(error);
        }
    }
}

impl PartialEq for Resources {
    fn eq(&self, other: &Self) -> bool {
        let are_equal = || self.all_parts(other, Self::eq);
        self.is_clone_of(other)
            || (self.0.len() == other.0.len()
                && are_equal().unwrap_or_else(|| self.entries() == other.entries()))
    }
}

impl Eq for Resources {}

impl Ord for Resources {
    fn cmp(&self, other: &Self) -> Ordering {
        self.entries().cmp(other.entries())
    }
}

impl PartialOrd for Resources {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Resources {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.entries().hash(state);
    }
}

impl From<Resource> for Resources {
    fn from(resource: Resource) -> Self {
        if resource.value.is_empty() { Self::new() } else { Self(Trie::List([resource].into())) }
    }
}

impl<'a> IntoIterator for &'a Resources {
    type Item = &'a Resource;
    type IntoIter = std::slice::Iter<'a, Resource>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.entries().serialize(serializer)
    }
}

/// A damaged file cannot give a collection that is not canonical.
impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::sum(Vec::<Resource>::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
