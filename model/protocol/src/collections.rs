//! Persistent, ordered collections that are safe to put in a state.
//!
//! `im`'s own collections hash no length, so moving an item between two neighbouring collections
//! leaves the hash unchanged, and a search would take two states for one. These wrappers hash it.

mod tally;

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::RangeBounds;
use std::sync::Arc;

use im::ordmap::DiffItem;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::memo::{FEW, Memo, Summand};
use tally::Tally;

/// An ordered map whose copies share their unchanged values. Those of a large map share a memo too.
#[derive(Clone)]
pub struct Map<K: Ord, V>(im::OrdMap<K, Arc<V>>, Option<Arc<Memo>>);

impl<K: Ord + Clone, V: Clone> Map<K, V> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains_key<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.0.contains_key(key)
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.0.get(key).map(Arc::as_ref)
    }

    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.0.get_mut(key).map(Arc::make_mut)
    }

    /// The value at `key`, inserted as the default if it is missing.
    pub fn or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.fit_memo();
        Arc::make_mut(self.0.entry(key).or_default())
    }

    pub fn update_all(&mut self, mut change: impl FnMut(&mut V)) {
        for key in self.0.clone().keys() {
            self.get_mut(key).into_iter().for_each(&mut change);
        }
    }

    /// Returns whether the key is new.
    pub fn insert(&mut self, key: K, value: V) -> bool {
        self.fit_memo();
        self.0.insert(key, Arc::new(value)).is_none()
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.fit_memo();
        self.0.remove(key).map(Arc::unwrap_or_clone)
    }

    fn fit_memo(&mut self) {
        self.1 = (self.len() > FEW).then(|| self.1.take().unwrap_or_default());
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.0.iter().map(|(key, value)| (key, value.as_ref()))
    }

    pub fn range(&self, range: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.0.range(range).map(|(key, value)| (key, value.as_ref()))
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &K> {
        self.0.keys()
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> {
        self.0.values().map(Arc::as_ref)
    }

    /// The keys whose values differ from `older`'s, each with its value here. What the two maps
    /// still share is skipped, so the time depends on the changes.
    pub fn changes_since<'a>(
        &'a self,
        older: &'a Self,
    ) -> impl Iterator<Item = (&'a K, Option<&'a V>)>
    where
        V: Eq,
    {
        older.0.diff(&self.0).map(|change| match change {
            DiffItem::Add(key, value) | DiffItem::Update { new: (key, value), .. } => {
                (key, Some(value.as_ref()))
            }
            DiffItem::Remove(key, _) => (key, None),
        })
    }
}

impl<K: Ord + Clone + Send + Sync + 'static, V: PartialEq + Send + Sync + 'static> Map<K, V> {
    /// The sum of `part` over the values. A large map pays only for what has changed since it, or
    /// a copy of it, was last asked.
    pub fn sum_of<S: Summand>(&self, part: fn(&V) -> S) -> S {
        let Some(memo) = &self.1 else {
            return if self.0.is_empty() {
                S::zero()
            } else {
                S::total(self.0.values().map(|it| part(it)))
            };
        };
        let nothing = |_: &_| (im::OrdMap::new(), Tally::new());
        memo.with(part, nothing, |(summed, tally)| {
            tally.set(summed.diff(&self.0).map(|change| match change {
                DiffItem::Add(key, value) | DiffItem::Update { new: (key, value), .. } => {
                    (key.clone(), part(value))
                }
                DiffItem::Remove(key, _) => (key.clone(), S::zero()),
            }));
            summed.clone_from(&self.0);
            tally.sum().clone()
        })
    }
}

impl<K: Ord, V> Default for Map<K, V> {
    fn default() -> Self {
        Self(im::OrdMap::new(), None)
    }
}

impl<K: Ord, V: PartialEq> PartialEq for Map<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<K: Ord, V: Eq> Eq for Map<K, V> {}

impl<K: Ord, V: PartialOrd> PartialOrd for Map<K, V> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.0.partial_cmp(&other.0)
    }
}

impl<K: Ord, V: Ord> Ord for Map<K, V> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<K: Ord + Hash, V: Hash> Hash for Map<K, V> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.0.len());
        // Even an empty tree's iterator is dear, and most maps of a state are empty.
        if !self.0.is_empty() {
            self.0.iter().for_each(|entry| entry.hash(state));
        }
    }
}

impl<K: Ord + fmt::Debug, V: fmt::Debug> fmt::Debug for Map<K, V> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.0.iter()).finish()
    }
}

impl<K: Ord + Clone, V: Clone> FromIterator<(K, V)> for Map<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        for (key, value) in entries {
            map.insert(key, value);
        }
        map
    }
}

/// Stored as a list of pairs, because JSON allows only strings as keys.
impl<K: Ord + Serialize, V: Serialize> Serialize for Map<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter())
    }
}

impl<'de, K, V> Deserialize<'de> for Map<K, V>
where
    K: Ord + Clone + Deserialize<'de>,
    V: Clone + Deserialize<'de>,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<(K, V)>::deserialize(deserializer)?.into_iter().collect())
    }
}

/// An ordered set whose copies share structure.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Set<T: Ord>(im::OrdSet<T>);

impl<T: Ord + Clone> Set<T> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains<Q: Ord + ?Sized>(&self, item: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.0.contains(item)
    }

    /// Returns whether the item is new.
    pub fn insert(&mut self, item: T) -> bool {
        self.0.insert(item).is_none()
    }

    /// Returns whether the item was there.
    pub fn remove<Q: Ord + ?Sized>(&mut self, item: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.0.remove(item).is_some()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.0.iter()
    }

    pub fn range(&self, range: impl RangeBounds<T>) -> impl DoubleEndedIterator<Item = &T> {
        self.0.range(range)
    }
}

impl<T: Ord> Default for Set<T> {
    fn default() -> Self {
        Self(im::OrdSet::new())
    }
}

impl<T: Ord + Hash> Hash for Set<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.0.len());
        if !self.0.is_empty() {
            self.0.iter().for_each(|item| item.hash(state));
        }
    }
}

impl<T: Ord + fmt::Debug> fmt::Debug for Set<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.0.iter()).finish()
    }
}

impl<T: Ord + Clone> FromIterator<T> for Set<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl<T: Ord + Serialize> Serialize for Set<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter())
    }
}

impl<'de, T: Ord + Clone + Deserialize<'de>> Deserialize<'de> for Set<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<T>::deserialize(deserializer)?.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use super::*;

    fn hash(value: impl Hash) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
    }

    #[test]
    fn moving_an_item_between_neighbours_changes_the_hash() {
        let (full, empty) = (Map::from_iter([(1, 2)]), Map::<i32, i32>::new());
        assert_ne!(hash((&full, &empty)), hash((&empty, &full)));
        let (full, empty) = (Set::from_iter([1]), Set::<i32>::new());
        assert_ne!(hash((&full, &empty)), hash((&empty, &full)));
    }

    #[test]
    fn a_copy_does_not_see_later_changes() {
        let mut map = Map::from_iter([(1, vec![2])]);
        let copy = map.clone();
        map.or_default(1).push(3);
        assert_eq!(copy.get(&1), Some(&vec![2]));
        assert_eq!(map.get(&1), Some(&vec![2, 3]));
    }
}
