//! A map that many threads read without a lock.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use crate::mix::mix;

const SHARDS: usize = 16;

/// Remembers a `u32` for each `u64` key but the greatest.
#[derive(Default)]
pub(crate) struct Memo {
    shards: Box<[Shard; SHARDS]>,
}

/// Grows by copying into a new generation. Old ones stay, since a reader may still be in one.
#[derive(Default)]
struct Shard {
    newest: AtomicUsize,
    generations: [OnceLock<Box<[Slot]>>; 28],
    len: Mutex<usize>,
}

/// The key is stored inverted, so that zero means free.
#[derive(Default)]
struct Slot {
    key: AtomicU64,
    value: AtomicU32,
}

pub(crate) fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) << 32 | u64::from(second)
}

impl Memo {
    /// Two threads may both compute a missing value. The first to finish decides.
    #[inline]
    pub fn get_or(&self, key: u64, compute: impl FnOnce() -> u32) -> u32 {
        let hash = mix(key);
        let shard = &self.shards[(hash >> 60) as usize];
        let slots = shard.generations[shard.newest.load(Acquire)].get();
        match slots.and_then(|slots| find(slots, key, hash).ok()) {
            Some(value) => value,
            None => shard.insert(key, hash, compute()),
        }
    }
}

/// The key's value, or else the free slot where it belongs.
#[inline]
fn find(slots: &[Slot], key: u64, hash: u64) -> Result<u32, &Slot> {
    let mut index = hash as usize;
    loop {
        let slot = &slots[index & (slots.len() - 1)];
        match slot.key.load(Acquire) {
            0 => return Err(slot),
            stored if stored == !key => return Ok(slot.value.load(Relaxed)),
            _ => index = index.wrapping_add(1),
        }
    }
}

fn put(slots: &[Slot], key: u64, hash: u64, value: u32) -> u32 {
    find(slots, key, hash).unwrap_or_else(|free| {
        free.value.store(value, Relaxed);
        free.key.store(!key, Release);
        value
    })
}

impl Shard {
    #[cold]
    fn insert(&self, key: u64, hash: u64, value: u32) -> u32 {
        let mut len = self.len.lock().expect("no thread panics while it holds this lock");
        let newest = self.newest.load(Relaxed);
        let mut slots = self.generation(newest);
        *len += 1;
        if *len * 4 > slots.len() * 3 {
            let larger = self.generation(newest + 1);
            for slot in slots.iter().filter(|slot| slot.key.load(Relaxed) != 0) {
                let key = !slot.key.load(Relaxed);
                put(larger, key, mix(key), slot.value.load(Relaxed));
            }
            self.newest.store(newest + 1, Release);
            slots = larger;
        }
        put(slots, key, hash, value)
    }

    fn generation(&self, number: usize) -> &[Slot] {
        let create = || (0..64usize << number).map(|_| Slot::default()).collect();
        self.generations[number].get_or_init(create)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_first_value_through_growth_and_races() {
        let memo = Memo::default();
        let fill =
            |offset: u32| (0..20_000u32).map(|n| memo.get_or(n.into(), || n + offset)).collect();
        let (first, second): (Vec<u32>, Vec<u32>) = std::thread::scope(|scope| {
            let other = scope.spawn(|| fill(0));
            (fill(1 << 20), other.join().unwrap())
        });
        assert_eq!(first, second);
        assert!(first.iter().zip(0..).all(|(value, n)| value % (1 << 20) == n));
    }
}
