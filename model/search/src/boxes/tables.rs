//! Tables of one thread that can be filled while they are being read.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::hash::Hash;
use std::rc::Rc;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use indexmap::IndexSet;

use crate::graph::to_id;

/// Gives equal values one number, counting from 0.
pub(super) struct Numbering<T: ?Sized>(RefCell<IndexSet<Rc<T>, FixedState>>);

impl<T: ?Sized> Default for Numbering<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Hash + Eq + ?Sized> Numbering<T> {
    pub fn number(&self, value: impl Borrow<T> + Into<Rc<T>>) -> u32 {
        let mut values = self.0.borrow_mut();
        let known = values.get_index_of(value.borrow());
        to_id(known.unwrap_or_else(|| values.insert_full(value.into()).0))
    }

    pub fn get(&self, number: u32) -> Rc<T> {
        self.0.borrow()[number as usize].clone()
    }

    pub fn len(&self) -> usize {
        self.0.borrow().len()
    }
}

impl Numbering<[u32]> {
    /// The number of a set, as a sorted list.
    pub fn set(&self, members: impl IntoIterator<Item = u32>) -> u32 {
        let mut members = Vec::from_iter(members);
        members.sort_unstable();
        members.dedup();
        self.number(members)
    }
}

pub(super) struct Cache<K, V>(RefCell<HashMap<K, V>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    #[inline]
    pub fn get_or(&self, key: K, compute: impl FnOnce() -> V) -> V {
        if let Some(known) = self.0.borrow().get(&key) {
            return known.clone();
        }
        let value = compute();
        self.0.borrow_mut().insert(key, value.clone());
        value
    }
}

/// A cache whose keys are the numbers of a [`Numbering`].
pub(super) struct Column<V>(RefCell<Vec<Option<V>>>);

impl<V> Default for Column<V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<V: Clone> Column<V> {
    pub fn has(&self, key: u32) -> bool {
        matches!(self.0.borrow().get(key as usize), Some(Some(_)))
    }

    #[inline]
    pub fn get_or(&self, key: u32, compute: impl FnOnce() -> V) -> V {
        if let Some(Some(known)) = self.0.borrow().get(key as usize) {
            return known.clone();
        }
        let (value, mut values) = (compute(), self.0.borrow_mut());
        if values.len() <= key as usize {
            values.resize(key as usize + 1, None);
        }
        values[key as usize].insert(value).clone()
    }
}

/// Calls `visit` with each way to take one item from every list, until it returns true.
pub(super) fn any_of_product(lists: &[Rc<[u32]>], mut visit: impl FnMut(&[u32]) -> bool) -> bool {
    fn extend(
        lists: &[Rc<[u32]>],
        taken: &mut Vec<u32>,
        visit: &mut dyn FnMut(&[u32]) -> bool,
    ) -> bool {
        let Some(list) = lists.get(taken.len()) else { return visit(taken) };
        list.iter().any(|&item| {
            taken.push(item);
            let found = extend(lists, taken, visit);
            taken.pop();
            found
        })
    }
    extend(lists, &mut Vec::new(), &mut visit)
}
