//! The whole state graph, with its edges.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use foldhash::fast::FixedState;

use crate::graph::{Edge, Expander, Graph, Origin, SetId, ValueId};
use crate::property::PropertySet;
use crate::watch::Watch;

/// States are numbered breadth first, in the order of successors.
pub(super) struct Net {
    states: Vec<Place>,
    links: Vec<Link>,
}

struct Place {
    /// Where its links end.
    end: usize,
    unsettled: SetId,
    parent: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Link {
    pub to: u32,
    duty: u32,
}

const NO_DUTY: u32 = u32::MAX;

impl Link {
    pub fn duty(&self) -> Option<u32> {
        (self.duty != NO_DUTY).then_some(self.duty)
    }
}

/// Numbers keys in the order of their first use.
#[derive(Default)]
struct Numbers(HashMap<u64, u32, FixedState>);

impl Numbers {
    fn of(&mut self, key: u64) -> (u32, bool) {
        let next = u32::try_from(self.0.len()).expect("too many states for the liveness pass");
        let number = *self.0.entry(key).or_insert(next);
        (number, number == next)
    }
}

impl Net {
    /// `None` if a limit stops it.
    pub fn build(graph: &Arc<Graph>, properties: &PropertySet, watch: &Watch) -> Option<Net> {
        let mut net = Net { states: Vec::new(), links: Vec::new() };
        let (mut numbers, mut duties) = (Numbers::default(), Numbers::default());
        let mut expander = Expander::new(graph, false);
        let (initial, fingerprint) = expander.initial();
        numbers.of(fingerprint);
        let mut queue = VecDeque::from([(initial.into_boxed_slice(), 0, 0)]);
        while let Some((state, parent, depth)) = queue.pop_front() {
            let (number, known) = (net.states.len() as u32, numbers.0.len());
            // The table of numbers is about to double, at 17 bytes a slot.
            let is_full = numbers.0.capacity() - known < 4096;
            if number % 64 == 0
                && !(watch.poll(known as u64, depth) && (!is_full || watch.may_take(known * 40)))
            {
                return None;
            }
            let mut at = expander.at(&state, Origin::UNKNOWN);
            let unsettled = at.unsettled(properties);
            at.expand(&mut |edge: Edge, next: &[ValueId]| {
                let (to, is_new) = numbers.of(edge.fingerprint);
                if is_new {
                    queue.push_back((next.into(), number, depth + 1));
                }
                net.links
                    .push(Link { to, duty: edge.duty.map_or(NO_DUTY, |key| duties.of(key).0) });
            });
            net.states.push(Place { end: net.links.len(), unsettled, parent });
        }
        Some(net)
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    /// In the order of the state's successors.
    pub fn links(&self, state: u32) -> &[Link] {
        let start = state.checked_sub(1).map_or(0, |before| self.states[before as usize].end);
        &self.links[start..self.states[state as usize].end]
    }

    pub fn duties(&self, state: u32) -> impl Iterator<Item = u32> {
        self.links(state).iter().filter_map(Link::duty)
    }

    pub fn unsettled(&self, state: u32) -> SetId {
        self.states[state as usize].unsettled
    }

    /// The indices of a shortest run to the state.
    pub fn path_to(&self, mut state: u32) -> Vec<usize> {
        let mut indices = Vec::new();
        while state != 0 {
            let parent = self.states[state as usize].parent;
            indices.extend(self.links(parent).iter().position(|link| link.to == state));
            state = parent;
        }
        indices.reverse();
        indices
    }
}
