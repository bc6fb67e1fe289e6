//! What a large collection remembers, so that a small change to it costs little.
//!
//! Only results of pure functions are remembered: they are given as `fn`, which captures nothing.
//! So a memo is no part of a value. It is never compared, hashed or stored.

#![expect(clippy::disallowed_types, reason = "no result depends on what is remembered")]

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// A collection of up to this many entries remembers nothing, and computes each result afresh.
pub const FEW: usize = 16;
const MOST_RESULTS: usize = 24;

/// What can be added up in any order and grouping, with the same result.
pub trait Summand: Clone + PartialEq + Send + 'static {
    fn zero() -> Self;
    fn absorb(&mut self, other: &Self);

    fn total(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut sum = Self::zero();
        parts.into_iter().for_each(|part| sum.absorb(&part));
        sum
    }
}

/// Whether any part is true.
impl Summand for bool {
    fn zero() -> Self {
        false
    }

    fn absorb(&mut self, other: &Self) {
        *self |= other;
    }
}

impl<T: Ord + Clone + Send + 'static> Summand for BTreeSet<T> {
    fn zero() -> Self {
        Self::new()
    }

    fn absorb(&mut self, other: &Self) {
        self.extend(other.iter().cloned());
    }
}

impl<K: Ord + Clone + Send + 'static, S: Summand> Summand for BTreeMap<K, S> {
    fn zero() -> Self {
        Self::new()
    }

    fn absorb(&mut self, other: &Self) {
        for (key, part) in other {
            self.entry(key.clone()).or_insert_with(S::zero).absorb(part);
        }
    }
}

/// One result, computed when it is first asked for.
pub(crate) type Once<T> = OnceLock<T>;

/// A number that was never given before. It names a value in another value's memo.
pub(crate) fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Pairs of a question and its answer, of any types. The least recently used is forgotten first.
#[derive(Default)]
pub(crate) struct Memo(Mutex<VecDeque<Box<dyn Any + Send>>>);

impl Memo {
    /// Gives `read` the answer, which it may bring up to date. No lock is held meanwhile.
    pub fn with<Q: PartialEq + Send + 'static, A: Send + 'static, T>(
        &self,
        question: Q,
        answer: impl FnOnce(&Q) -> A,
        read: impl FnOnce(&mut A) -> T,
    ) -> T {
        let mut results = self.lock();
        let is_it = |it: &(Q, A)| it.0 == question;
        let at = results.iter().position(|it| it.downcast_ref().is_some_and(is_it));
        let known = at.and_then(|at| results.remove(at)?.downcast::<(Q, A)>().ok());
        drop(results);
        let mut result = known.unwrap_or_else(|| {
            let answer = answer(&question);
            Box::new((question, answer))
        });
        let read = read(&mut result.1);
        let mut results = self.lock();
        results.truncate(MOST_RESULTS - 1);
        results.push_front(result);
        read
    }

    pub fn recall<Q: PartialEq + Send + 'static, A: Clone + Send + 'static>(
        &self,
        question: Q,
        answer: impl FnOnce(&Q) -> A,
    ) -> A {
        self.with(question, answer, |answer| answer.clone())
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Box<dyn Any + Send>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
