//! Carries the arithmetic of lists over to collections that are split, part by part.
//!
//! Those that take two collections return `None` if both are plain lists.

use super::trie::{Node, Trie, WIDTH};
use super::{Resources, Result};
use crate::memo::Summand;

impl Resources {
    /// The sum of `part` over lists that make up the collection. No identity is in two of them.
    #[inline]
    pub fn sum_of<S: Summand>(&self, part: fn(&Self) -> S) -> S {
        let Some(node) = self.0.node() else { return part(self) };
        node.memo.recall(part, |_| S::total(node.parts.clone().map(|it| Self(it).sum_of(part))))
    }

    /// What `thin` leaves of each of those lists.
    #[inline]
    pub(super) fn thinned<A: Clone + PartialEq + Send + 'static>(
        &self,
        argument: &A,
        thin: fn(&Self, &A) -> Self,
    ) -> Self {
        let Some(node) = self.0.node() else { return thin(self, argument) };
        let left = node.memo.recall((thin, argument.clone()), |_| {
            changed(node, node.parts.clone().map(|it| Self(it).thinned(argument, thin).0))
        });
        left.unwrap_or_else(|| self.clone())
    }

    /// Nothing is remembered: a node would keep alive all that was ever made of it.
    #[inline]
    pub(super) fn add_parts(&self, other: &Self) -> Option<Result<Self>> {
        let depth = self.split_depth(other)?;
        let (mut sums, mut outcome) = (self.pairs(other, depth), Ok(()));
        sums.iter_mut().for_each(|(sum, part)| outcome = outcome.clone().and(sum.add(part)));
        Some(outcome.map(|()| Self(Trie::join(sums.map(|(sum, _)| sum.0), depth))))
    }

    #[inline]
    pub(super) fn cut_parts(&self, other: &Self, cut: fn(&Self, &Self) -> Self) -> Option<Self> {
        let depth = self.split_depth(other)?;
        let left = self.recall_with(other, cut, || {
            let parts = self.pairs(other, depth).map(|(mine, theirs)| cut(&mine, &theirs).0);
            match self.0.node() {
                Some(node) => changed(node, parts),
                None => Some(Self(Trie::join(parts, depth))),
            }
        });
        Some(left.unwrap_or_else(|| self.clone()))
    }

    #[inline]
    pub(super) fn all_parts(&self, other: &Self, test: fn(&Self, &Self) -> bool) -> Option<bool> {
        let depth = self.split_depth(other)?;
        Some(self.recall_with(other, test, || {
            self.pairs(other, depth).iter().all(|(mine, theirs)| test(mine, theirs))
        }))
    }

    #[inline]
    fn split_depth(&self, other: &Self) -> Option<u32> {
        Some(self.0.node().or(other.0.node())?.depth)
    }

    fn pairs(&self, other: &Self, depth: u32) -> [(Self, Self); WIDTH] {
        let (mut mine, mut theirs) = (self.0.parts(depth), other.0.parts(depth));
        let take = |part: &mut Trie| Self(std::mem::take(part));
        std::array::from_fn(|at| (take(&mut mine[at]), take(&mut theirs[at])))
    }

    fn recall_with<T: 'static, A: Clone + Send + 'static>(
        &self,
        other: &Self,
        question: fn(&Self, &Self) -> T,
        answer: impl FnOnce() -> A,
    ) -> A {
        match self.0.node().zip(other.0.node()) {
            Some((node, other)) => node.memo.recall((question, other.serial), |_| answer()),
            None => answer(),
        }
    }
}

/// `None` stands for the node itself, which would never be freed if its own memo held it.
fn changed(node: &Node, parts: [Trie; WIDTH]) -> Option<Resources> {
    let is_same = parts.iter().zip(&node.parts).all(|(new, old)| new.is_clone_of(old));
    (!is_same).then(|| Resources(Trie::join(parts, node.depth)))
}
