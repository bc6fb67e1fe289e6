//! The fingerprints of the states seen so far.

use std::sync::RwLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::memory::{fetch_once, zeroed};
use crate::watch::Watch;

/// How many slots are on their way from memory while one is looked at.
const AHEAD: usize = 24;

/// Open addressing, eight bytes a slot. Threads insert side by side; only growth excludes them.
pub(super) struct Visited {
    slots: RwLock<Box<[AtomicU64]>>,
    /// The fingerprints stored, and those that threads are about to try.
    claimed: AtomicUsize,
    len: AtomicU64,
}

impl Visited {
    pub fn new() -> Self {
        Visited { slots: RwLock::new(zeroed(1 << 12)), claimed: 0.into(), len: 0.into() }
    }

    pub fn len(&self) -> u64 {
        self.len.load(Relaxed)
    }

    /// Calls `new` with the position of each fingerprint not seen before. If memory does not allow
    /// that, it stops the search instead.
    pub fn insert(&self, fingerprints: &[u64], watch: &Watch, mut new: impl FnMut(usize)) {
        let claimed = self.claimed.fetch_add(fingerprints.len(), Relaxed) + fingerprints.len();
        let mut slots = self.slots.read().expect("another thread panicked");
        if !fits(claimed, &slots) {
            drop(slots);
            if !self.grow(claimed, watch) {
                return;
            }
            slots = self.slots.read().expect("another thread panicked");
        }
        let fetch = |&ahead: &u64| fetch_once(&slots[home(ahead, &slots)]);
        fingerprints.iter().take(AHEAD).for_each(fetch);
        let mut added = 0;
        for (position, &fingerprint) in fingerprints.iter().enumerate() {
            fingerprints.get(position + AHEAD).inspect(|ahead| fetch(ahead));
            if insert(&slots, fingerprint.max(1)) {
                added += 1;
                new(position);
            }
        }
        self.claimed.fetch_sub(fingerprints.len() - added, Relaxed);
        self.len.fetch_add(added as u64, Relaxed);
    }

    #[cold]
    fn grow(&self, claimed: usize, watch: &Watch) -> bool {
        let mut slots = self.slots.write().expect("another thread panicked");
        while !fits(claimed, &slots) {
            if !watch.may_take(2 * size_of_val(&**slots)) {
                return false;
            }
            let mut larger: Box<[AtomicU64]> = zeroed(2 * slots.len());
            for fingerprint in slots.iter_mut().map(|slot| *slot.get_mut()).filter(|&old| old != 0)
            {
                let mut index = home(fingerprint, &larger);
                while *larger[index].get_mut() != 0 {
                    index = (index + 1) & (larger.len() - 1);
                }
                *larger[index].get_mut() = fingerprint;
            }
            *slots = larger;
        }
        true
    }
}

fn fits(fingerprints: usize, slots: &[AtomicU64]) -> bool {
    fingerprints <= slots.len() / 4 * 3
}

/// By the high bits, so that growth writes the new table from front to back.
#[inline]
fn home(fingerprint: u64, slots: &[AtomicU64]) -> usize {
    (fingerprint >> (64 - slots.len().trailing_zeros())) as usize
}

#[inline]
fn insert(slots: &[AtomicU64], fingerprint: u64) -> bool {
    let mut index = home(fingerprint, slots);
    loop {
        let stored = match slots[index].load(Relaxed) {
            0 => match slots[index].compare_exchange(0, fingerprint, Relaxed, Relaxed) {
                Ok(_) => return true,
                Err(stored) => stored,
            },
            stored => stored,
        };
        if stored == fingerprint {
            return false;
        }
        index = (index + 1) & (slots.len() - 1);
    }
}
