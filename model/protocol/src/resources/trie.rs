//! How a collection of resources is laid out: a sorted list, or a trie of such lists.
//!
//! A large collection is split by the hashes of its identities. An entry only ever meets those of
//! its own identity, so the arithmetic on two collections is that on their parts, pair by pair.
//! A change copies one path, and each node remembers what has been computed of it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use super::Resource;
use crate::memo::{self, FEW, Memo, Once};

/// How many bits of the hash each level takes.
const BITS: u32 = 2;
pub(super) const WIDTH: usize = 1 << BITS;

#[derive(Clone)]
pub(super) enum Trie {
    List(Arc<[Resource]>),
    /// `None` is the empty collection. A variant of its own would cost every state a word.
    Split(Option<Arc<Node>>),
}

impl Default for Trie {
    fn default() -> Self {
        Self::EMPTY
    }
}

pub(super) struct Node {
    /// Names it in other nodes' memos. No two nodes ever have the same.
    pub serial: u64,
    pub depth: u32,
    pub parts: [Trie; WIDTH],
    pub memo: Memo,
    len: usize,
    sorted: Once<Vec<Resource>>,
}

impl Trie {
    pub const EMPTY: Self = Self::Split(None);

    /// `entries` are sorted.
    pub fn new(entries: Vec<Resource>, depth: u32) -> Self {
        match &entries[..] {
            [] => Self::EMPTY,
            [first, .., last]
                if entries.len() > FEW
                    && first.identity != last.identity
                    && depth * BITS < u64::BITS =>
            {
                let trie = Self::join(split(&entries, depth), depth);
                if let (Some(node), 0) = (trie.node(), depth) {
                    node.sorted.get_or_init(|| entries);
                }
                trie
            }
            _ => Self::List(entries.into()),
        }
    }

    /// The inverse of `parts`. A part that was made as if it were a whole is split anew.
    pub fn join(parts: [Self; WIDTH], depth: u32) -> Self {
        let len = parts.iter().map(Self::len).sum();
        if len <= FEW {
            return Self::new(gathered(&parts), depth);
        }
        let parts = parts.map(|part| match part.node() {
            Some(node) if node.depth != depth + 1 => Self::new(part.entries().to_vec(), depth + 1),
            Some(_) | None => part,
        });
        let (serial, (memo, sorted)) = (memo::serial(), Default::default());
        Self::Split(Some(Arc::new(Node { serial, depth, parts, memo, len, sorted })))
    }

    pub fn parts(&self, depth: u32) -> [Self; WIDTH] {
        self.node().map_or_else(|| split(self.entries(), depth), |node| node.parts.clone())
    }

    #[inline]
    pub fn node(&self) -> Option<&Node> {
        match self {
            Self::Split(node) => node.as_deref(),
            Self::List(_) => None,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.node().map_or_else(|| self.entries().len(), |node| node.len)
    }

    /// In order. That takes a sort, the first time that a node is asked.
    #[inline]
    pub fn entries(&self) -> &[Resource] {
        match self {
            Self::Split(None) => &[],
            Self::List(entries) => entries,
            Self::Split(Some(node)) => node.sorted.get_or_init(|| gathered(&node.parts)),
        }
    }

    #[inline]
    pub fn is_clone_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Split(None), Self::Split(None)) => true,
            (Self::List(a), Self::List(b)) => Arc::ptr_eq(a, b),
            (Self::Split(Some(a)), Self::Split(Some(b))) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

fn split(entries: &[Resource], depth: u32) -> [Trie; WIDTH] {
    let mut parts: [Vec<Resource>; WIDTH] = Default::default();
    for entry in entries {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&entry.identity);
        parts[(hash >> (depth * BITS)) as usize % WIDTH].push(entry.clone());
    }
    parts.map(|part| Trie::new(part, depth + 1))
}

fn gathered(parts: &[Trie; WIDTH]) -> Vec<Resource> {
    let (mut entries, mut ahead) = (Vec::new(), Vec::from_iter(parts));
    while let Some(part) = ahead.pop() {
        match part.node() {
            Some(node) => ahead.extend(&node.parts),
            None => entries.extend_from_slice(part.entries()),
        }
    }
    entries.sort();
    entries
}
