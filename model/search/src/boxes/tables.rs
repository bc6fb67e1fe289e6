//! Tables that all threads of a process fill while they read them. Two threads may both compute a
//! missing entry, and the first to finish decides.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::OnceLock;

use dashmap::DashMap;
use foldhash::fast::FixedState;

use crate::graph::{Index, hash_of};

/// Gives equal values one number, counting from 0.
pub(super) struct Numbering<T: ?Sized> {
    index: Index,
    values: boxcar::Vec<Box<T>>,
}

impl<T: ?Sized> Default for Numbering<T> {
    fn default() -> Self {
        Self { index: Index::default(), values: boxcar::Vec::new() }
    }
}

impl<T: Hash + Eq + ?Sized> Numbering<T> {
    pub fn number<V: Borrow<T> + Into<Box<T>>>(&self, value: V) -> u32 {
        let same = |number, value: &V| self.get(number) == value.borrow();
        self.index.number(hash_of(value.borrow()), value, same, |it| self.values.push(it.into()))
    }

    #[inline]
    pub fn get(&self, number: u32) -> &T {
        &self.values[number as usize]
    }

    pub fn len(&self) -> usize {
        self.values.count()
    }
}

impl Numbering<[u32]> {
    /// The number of a set, as a sorted list.
    pub fn set(&self, members: impl IntoIterator<Item = u32>) -> u32 {
        let mut members = Vec::from_iter(members);
        members.sort_unstable();
        members.dedup();
        self.number(&members[..])
    }
}

pub(super) struct Cache<K, V>(DashMap<K, V, FixedState>);

impl<K: Hash + Eq, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(DashMap::with_hasher_and_shard_amount(FixedState::default(), 64))
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    #[inline]
    pub fn get_or(&self, key: K, compute: impl FnOnce() -> V) -> V {
        if let Some(known) = self.0.get(&key) {
            return known.clone();
        }
        let value = compute();
        self.0.entry(key).or_insert(value).clone()
    }
}

const PAGE: usize = 256;

/// It is made when it is first used, and never moves.
type Array<T> = OnceLock<Box<[T]>>;

#[inline]
fn items<T: Default>(array: &Array<T>, length: usize) -> &[T] {
    array.get_or_init(|| (0..length).map(|_| T::default()).collect())
}

/// A cache whose keys are the numbers of a [`Numbering`]. Each list has twice the pages of the last.
pub(super) struct Column<V>([Array<Array<OnceLock<V>>>; 25]);

impl<V> Default for Column<V> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<V> Column<V> {
    #[inline]
    fn cell(&self, key: u32) -> &OnceLock<V> {
        let page = key as usize / PAGE + 1;
        let list = page.ilog2() as usize;
        &items(&items(&self.0[list], 1 << list)[page - (1 << list)], PAGE)[key as usize % PAGE]
    }

    pub fn has(&self, key: u32) -> bool {
        self.cell(key).get().is_some()
    }

    #[inline]
    pub fn borrow_or(&self, key: u32, compute: impl FnOnce() -> V) -> &V {
        let cell = self.cell(key);
        cell.get().unwrap_or_else(|| {
            let value = compute();
            cell.get_or_init(|| value)
        })
    }

    #[inline]
    pub fn get_or(&self, key: u32, compute: impl FnOnce() -> V) -> V
    where
        V: Copy,
    {
        *self.borrow_or(key, compute)
    }
}

/// Calls `visit` with each way to take one item from every list, until it returns true.
pub(super) fn any_of_product(lists: &[&[u32]], mut visit: impl FnMut(&[u32]) -> bool) -> bool {
    fn extend(
        lists: &[&[u32]],
        taken: &mut Vec<u32>,
        visit: &mut dyn FnMut(&[u32]) -> bool,
    ) -> bool {
        let Some(list) = lists.get(taken.len()) else { return visit(taken) };
        list.iter().any(|&item| {
            taken.push(item);
            let found = extend(lists, taken, visit);
            taken.pop();
            found
        })
    }
    extend(lists, &mut Vec::new(), &mut visit)
}

#[test]
fn a_column_keeps_each_key_apart() {
    let (column, keys) = (Column::default(), (0..5000).chain([1 << 20, (1 << 20) - 1]));
    keys.clone().for_each(|key| assert_eq!(column.get_or(key, || key), key));
    keys.for_each(|key| assert_eq!(column.get_or(key, || 0), key));
}
