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

/// Gives lengths to the timers that an actor says are set. It asks after steps, at a bounded pace.
pub struct Deadlines<T> {
    /// A timer may start and fire up to this much late.
    pace: Duration,
    earliest_look: Instant,
    has_stepped: bool,
    due: BTreeMap<T, Instant>,
    first_due: Option<Instant>,
}

impl<T: Ord + Clone> Deadlines<T> {
    pub fn new(pace: Duration) -> Self {
        Self {
            pace,
            earliest_look: Instant::now(),
            has_stepped: false,
            due: BTreeMap::new(),
            first_due: None,
        }
    }

    pub fn note_step(&mut self) {
        self.has_stepped = true;
    }

    pub fn next_look(&self) -> Option<Instant> {
        let wanted = if self.has_stepped { Some(self.earliest_look) } else { self.first_due };
        wanted.map(|time| time.max(self.earliest_look))
    }

    pub fn is_due(&self) -> bool {
        self.next_look().is_some_and(|next| next <= Instant::now())
    }

    /// `set` has each timer with its length. One that fires, and stays set, starts again.
    pub fn take_due(&mut self, set: impl Iterator<Item = (T, Duration)>) -> Vec<T> {
        let (now, mut fired) = (Instant::now(), Vec::new());
        if !self.is_due() {
            return fired;
        }
        (self.has_stepped, self.earliest_look) = (false, now + self.pace);
        let earlier = std::mem::take(&mut self.due);
        for (timer, length) in set {
            let mut due = earlier.get(&timer).copied().unwrap_or(now + length);
            if due <= now {
                fired.push(timer.clone());
                due = now + length;
            }
            self.due.insert(timer, due);
        }
        self.first_due = self.due.values().min().copied();
        fired
    }
}
