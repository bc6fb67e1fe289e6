//! The whole state graph, with its edges.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::FixedState;

use crate::graph::{Edge, Expander, Graph, Origin, ValueId};
use crate::watch::Watch;

/// States are numbered breadth first, in the order of successors.
pub(super) struct Net {
    width: usize,
    /// The states, one after the other.
    rows: Vec<ValueId>,
    parents: Vec<u32>,
    /// Where the links of each expanded state end.
    ends: Vec<usize>,
    links: Vec<Link>,
}

#[derive(Clone, Copy)]
pub(super) struct Link {
    pub to: u32,
    duty: u32,
}

const NO_DUTY: u32 = u32::MAX;
/// States whose successors are looked up together, so that the table's misses overlap.
const BATCH: usize = 64;

impl Link {
    pub fn duty(&self) -> Option<u32> {
        (self.duty != NO_DUTY).then_some(self.duty)
    }
}

/// Numbers keys in the order of their first use.
#[derive(Default)]
struct Numbers(HashMap<u64, u32, FixedState>);

impl Numbers {
    fn of(&mut self, key: u64) -> u32 {
        let next = u32::try_from(self.0.len()).expect("too many states for the liveness pass");
        *self.0.entry(key).or_insert(next)
    }
}

impl Net {
    /// Goes on for as long as `is_wanted` says so of each state. `None` if a limit stops it.
    pub fn build(
        graph: &Arc<Graph>,
        watch: &Watch,
        mut is_wanted: impl FnMut(u32, &[ValueId]) -> bool,
    ) -> Option<Net> {
        let (mut numbers, mut duties) = (Numbers::default(), Numbers::default());
        let mut expander = Expander::new(graph, false);
        let (rows, fingerprint) = expander.initial();
        numbers.of(fingerprint);
        let (width, ends, links) = (rows.len(), Vec::new(), Vec::new());
        let mut net = Net { width, rows, parents: vec![0], ends, links };
        let (mut found, mut rows) = (Vec::new(), Vec::new());
        while net.ends.len() < net.len() {
            // The table of numbers is about to double, at 17 bytes a slot.
            let is_full = numbers.0.capacity() - net.len() < 4096;
            let has_room = !is_full || watch.may_take(net.len() * 40);
            (watch.poll(net.len() as u64, 0) && has_room).then_some(())?;
            for from in net.ends.len() as u32..net.len().min(net.ends.len() + BATCH) as u32 {
                if !is_wanted(from, net.row(from)) {
                    return Some(net);
                }
                let mut at = expander.at(net.row(from), Origin::UNKNOWN);
                at.expand(&mut |edge: Edge, next: &[ValueId]| {
                    let duty = edge.duty.map_or(NO_DUTY, |key| duties.of(key));
                    found.push((from, edge.fingerprint, duty));
                    rows.extend_from_slice(next);
                });
                net.ends.push(net.links.len() + found.len());
            }
            for ((from, fingerprint, duty), row) in found.drain(..).zip(rows.chunks(width)) {
                let to = numbers.of(fingerprint);
                if to as usize == net.len() {
                    net.rows.extend_from_slice(row);
                    net.parents.push(from);
                }
                net.links.push(Link { to, duty });
            }
            rows.clear();
        }
        Some(net)
    }

    pub fn len(&self) -> usize {
        self.parents.len()
    }

    pub fn row(&self, state: u32) -> &[ValueId] {
        &self.rows[state as usize * self.width..][..self.width]
    }

    /// In the order of the state's successors.
    pub fn links(&self, state: u32) -> &[Link] {
        let start = state.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.links[start..self.ends[state as usize]]
    }

    pub fn duties(&self, state: u32) -> impl Iterator<Item = u32> {
        self.links(state).iter().filter_map(Link::duty)
    }

    /// The indices of a shortest run to the state.
    pub fn path_to(&self, mut state: u32) -> Vec<usize> {
        let mut indices = Vec::new();
        while state != 0 {
            let parent = self.parents[state as usize];
            indices.extend(self.links(parent).iter().position(|link| link.to == state));
            state = parent;
        }
        indices.reverse();
        indices
    }
}
