//! A sum whose parts can be replaced, at a cost that grows with the logarithm of their number.
//!
//! It never subtracts: a sum of ranges forgets what it holds twice.

use std::collections::BTreeMap;

use crate::memo::Summand;

pub(super) struct Tally<K, S> {
    /// Each part's leaf. The leaves that are not `vacant` count from 0.
    leaves: BTreeMap<K, usize>,
    vacant: Vec<usize>,
    /// From the leaves up to the root. Each node is the sum of a pair on the level below.
    levels: Vec<Vec<S>>,
}

impl<K: Ord + Clone, S: Summand> Tally<K, S> {
    pub fn new() -> Self {
        Self { leaves: BTreeMap::new(), vacant: Vec::new(), levels: vec![vec![S::zero()]] }
    }

    pub fn sum(&self) -> &S {
        &self.levels[self.levels.len() - 1][0]
    }

    pub fn set(&mut self, parts: impl Iterator<Item = (K, S)>) {
        let mut changed = Vec::from_iter(parts.filter_map(|(key, part)| self.set_leaf(key, part)));
        changed.sort_unstable();
        let mut level = 0;
        while self.levels[level].len() > 1 {
            changed.iter_mut().for_each(|at| *at /= 2);
            changed.dedup();
            if level + 1 == self.levels.len() {
                self.levels.push(Vec::new());
            }
            let (below, above) = self.levels.split_at_mut(level + 1);
            let (below, above) = (&below[level], &mut above[0]);
            above.resize(below.len().div_ceil(2), S::zero());
            for &at in &changed {
                above[at] = S::total(below[2 * at..].iter().take(2).cloned());
            }
            level += 1;
        }
    }

    /// Returns the leaf, if it has changed. A part that is zero needs none.
    fn set_leaf(&mut self, key: K, part: S) -> Option<usize> {
        let at = if part == S::zero() {
            self.leaves.remove(&key).inspect(|&at| self.vacant.push(at))?
        } else {
            let next = self.leaves.len();
            *self.leaves.entry(key).or_insert_with(|| self.vacant.pop().unwrap_or(next))
        };
        let leaves = &mut self.levels[0];
        if at == leaves.len() {
            leaves.push(S::zero());
        }
        (leaves[at] != part).then(|| {
            leaves[at] = part;
            at
        })
    }
}
