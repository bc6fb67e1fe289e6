//! Numbers for values.

use std::hash::{BuildHasher, Hash};
use std::sync::Mutex;

use hashbrown::HashTable;

use crate::mix::mix;

const SHARDS: usize = 64;

/// Finds a value's number by `Eq`, so a poor `Hash` costs time but never merges two values. The
/// numbers depend on the threads' timing: nothing that is reported may be ordered by them.
pub(crate) struct Index {
    shards: Box<[Mutex<HashTable<Entry>>]>,
}

struct Entry {
    hash: u32,
    id: u32,
}

pub(crate) fn hash_of(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

impl Default for Index {
    fn default() -> Self {
        Index { shards: (0..SHARDS).map(|_| Mutex::default()).collect() }
    }
}

impl Index {
    /// The number of the stored value that `same` accepts, or else the one that `store` gives.
    pub fn number<T>(
        &self,
        hash: u64,
        value: T,
        same: impl Fn(u32, &T) -> bool,
        store: impl FnOnce(T) -> usize,
    ) -> u32 {
        let shard = &self.shards[(hash >> 32) as usize % SHARDS];
        let mut table = shard.lock().expect("another thread panicked");
        let hash = hash as u32;
        let place = mix(hash.into());
        if let Some(entry) = table.find(place, |entry| entry.hash == hash && same(entry.id, &value))
        {
            return entry.id;
        }
        let id = to_id(store(value));
        table.insert_unique(place, Entry { hash, id }, |entry| mix(entry.hash.into()));
        id
    }
}

pub(crate) fn to_id(index: usize) -> u32 {
    assert!(index < u32::MAX as usize, "more distinct values than a search can number");
    index as u32
}

/// An index with its values.
pub(crate) struct Interner<T> {
    index: Index,
    values: boxcar::Vec<T>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Interner { index: Index::default(), values: boxcar::Vec::new() }
    }
}

impl<T: Hash + Eq> Interner<T> {
    pub fn intern(&self, value: T) -> u32 {
        let same = |id, value: &T| self.get(id) == value;
        self.index.number(hash_of(&value), value, same, |value| self.values.push(value))
    }

    #[inline]
    pub fn get(&self, id: u32) -> &T {
        &self.values[id as usize]
    }
}
