//! The fingerprints of the states seen so far.

use std::sync::RwLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::memory::{fetch_once, zeroed};
use crate::watch::Watch;

/// How many slots are on their way from memory while one is looked at.
const AHEAD: usize = 24;
/// The table doubles one part at a time, so the old and the new never both exist whole.
const PARTS: usize = 16;
/// Large enough that chance cannot fill one part while the whole is three quarters full.
const FIRST_PART_SLOTS: usize = 2048;

/// Open addressing, eight bytes a slot. Threads insert side by side; only growth excludes them.
pub(super) struct Visited {
    parts: RwLock<Parts>,
    /// The fingerprints stored, and those that threads are about to try.
    claimed: AtomicUsize,
    len: AtomicU64,
}

/// All of one size. A fingerprint's low bits choose its part.
struct Parts([Box<[AtomicU64]>; PARTS]);

impl Parts {
    fn slots(&self) -> usize {
        self.0[0].len() * PARTS
    }

    fn fits(&self, fingerprints: usize) -> bool {
        fingerprints <= self.slots() / 4 * 3
    }

    #[inline]
    fn of(&self, fingerprint: u64) -> &[AtomicU64] {
        &self.0[fingerprint as usize % PARTS]
    }
}

impl Visited {
    pub fn new() -> Self {
        let parts = Parts(std::array::from_fn(|_| zeroed(FIRST_PART_SLOTS)));
        Visited { parts: RwLock::new(parts), claimed: 0.into(), len: 0.into() }
    }

    pub fn len(&self) -> u64 {
        self.len.load(Relaxed)
    }

    /// Calls `new` with the position of each fingerprint not seen before. If memory does not allow
    /// that, it stops the search instead.
    pub fn insert(&self, fingerprints: &[u64], watch: &Watch, mut new: impl FnMut(usize)) {
        let claimed = self.claimed.fetch_add(fingerprints.len(), Relaxed) + fingerprints.len();
        let mut parts = self.parts.read().expect("another thread panicked");
        if !parts.fits(claimed) {
            drop(parts);
            if !self.grow(claimed, watch) {
                return;
            }
            parts = self.parts.read().expect("another thread panicked");
        }
        let fetch = |&ahead: &u64| fetch_once(&parts.of(ahead)[home(ahead, parts.of(ahead))]);
        fingerprints.iter().take(AHEAD).for_each(fetch);
        let mut added = 0;
        for (position, &fingerprint) in fingerprints.iter().enumerate() {
            fingerprints.get(position + AHEAD).inspect(|ahead| fetch(ahead));
            if insert(parts.of(fingerprint), fingerprint.max(1)) {
                added += 1;
                new(position);
            }
        }
        self.claimed.fetch_sub(fingerprints.len() - added, Relaxed);
        self.len.fetch_add(added as u64, Relaxed);
    }

    #[cold]
    fn grow(&self, claimed: usize, watch: &Watch) -> bool {
        let mut parts = self.parts.write().expect("another thread panicked");
        while !parts.fits(claimed) {
            if !watch.may_take((PARTS + 1) * size_of_val(&*parts.0[0])) {
                return false;
            }
            parts.0.iter_mut().for_each(|part| *part = doubled(part));
        }
        true
    }
}

fn doubled(slots: &mut [AtomicU64]) -> Box<[AtomicU64]> {
    let mut larger: Box<[AtomicU64]> = zeroed(2 * slots.len());
    for fingerprint in slots.iter_mut().map(|slot| *slot.get_mut()).filter(|&old| old != 0) {
        let mut index = home(fingerprint, &larger);
        while *larger[index].get_mut() != 0 {
            index = (index + 1) & (larger.len() - 1);
        }
        *larger[index].get_mut() = fingerprint;
    }
    larger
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
