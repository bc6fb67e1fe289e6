//! Things to do later, in the order of their times.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

pub struct Timers<T> {
    /// The number keeps two of the same instant apart.
    waiting: BTreeMap<(Instant, u64), T>,
    started: u64,
}

impl<T> Timers<T> {
    pub fn new() -> Self {
        Self { waiting: BTreeMap::new(), started: 0 }
    }

    pub fn start(&mut self, after: Duration, timer: T) {
        self.started += 1;
        self.waiting.insert((Instant::now() + after, self.started), timer);
    }

    pub fn next_time(&self) -> Option<Instant> {
        self.waiting.keys().next().map(|&(time, _)| time)
    }

    pub fn take_due(&mut self, now: Instant) -> Option<T> {
        Some(self.waiting.first_entry().filter(|first| first.key().0 <= now)?.remove())
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.waiting.retain(|_, timer| keep(timer));
    }
}
