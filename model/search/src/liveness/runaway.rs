//! Fair runs that never repeat a state, such as a loop that raises a counter.
//!
//! They make the graph endless, so the liveness pass would never begin. A search that gets very
//! deep therefore runs on from its states in [rounds](crate::rounds). It is a violation if they
//! neither end nor repeat within a bound.

use std::collections::HashSet;
use std::sync::Arc;

use super::net::Net;
use crate::graph::{Edge, Expander, Graph, Origin, ValueId};
use crate::rounds::most_rounds;
use crate::watch::Watch;

/// Whether a search that has got this deep should look for a runaway.
pub(crate) fn is_due(depth: usize) -> bool {
    depth >= 128 && depth.is_power_of_two()
}

pub(crate) struct Probe {
    expander: Expander,
    /// The states between two rounds so far. A run that meets one goes a known way.
    seen: HashSet<u64>,
    rounds: usize,
}

impl Probe {
    /// For states up to this depth.
    pub fn new(graph: &Arc<Graph>, depth: usize) -> Self {
        let (expander, seen) = (Expander::new(graph, false), HashSet::new());
        Self { expander, seen, rounds: most_rounds(depth) }
    }

    pub fn runs_away(&mut self, state: &[ValueId]) -> bool {
        let mut state = state.to_vec();
        (0..self.rounds).all(|_| {
            let mut reached = None;
            for (duty, ..) in self.duties(&state) {
                if let Some((_, next, row)) =
                    self.duties(&state).into_iter().find(|it| it.0 == duty)
                {
                    (reached, state) = (Some(next), row);
                }
            }
            reached.is_some_and(|fingerprint| self.seen.insert(fingerprint))
        })
    }

    /// Each with the first state that it leads to, and that one's fingerprint.
    fn duties(&mut self, state: &[ValueId]) -> Vec<(u64, u64, Vec<ValueId>)> {
        let mut duties: Vec<(u64, _, _)> = Vec::new();
        self.expander.at(state, Origin::UNKNOWN).expand(&mut |edge: Edge, next: &[ValueId]| {
            let new = edge.duty.filter(|duty| duties.iter().all(|it| it.0 != *duty));
            duties.extend(new.map(|duty| (duty, edge.fingerprint, next.to_vec())));
        });
        duties
    }
}

/// The shortest run to a state that runs away, among the first `states`.
pub(crate) fn nearest(
    graph: &Arc<Graph>,
    watch: &Watch,
    depth: usize,
    states: u64,
) -> Option<Vec<usize>> {
    let (mut probe, mut found) = (Probe::new(graph, depth), None);
    let net = Net::build(graph, watch, |state, row| {
        found = probe.runs_away(row).then_some(state);
        found.is_none() && u64::from(state) < states
    })?;
    Some(net.path_to(found?))
}
