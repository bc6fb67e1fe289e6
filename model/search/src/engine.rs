//! The engines, and what they have in common.
//!
//! A first pass, by either engine, only tells whether there may be a violation. If so, a second
//! pass on one thread and with no reduction decides what fails, and finds the traces.

mod checker;
mod interned;
mod levels;
mod stock;
mod visit;
mod visited;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use checker::LevelOrder;
pub use interned::Interned;
pub(crate) use stock::plain_pass;

use crate::graph::{Graph, Tally};
use crate::property::PropertyId;
use crate::report::Stop;
use crate::watch::Watch;

/// The result of one walk over the graph.
#[derive(Clone)]
pub(crate) struct Pass {
    pub ending: Ending,
    pub states: u64,
    pub depth: usize,
    pub tally: Tally,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Ending {
    Exhausted,
    /// Something seems to be violated at this depth.
    Suspect(usize),
    /// For each property, the indices of the successors that lead to its violation.
    Violated(Vec<(PropertyId, Vec<usize>)>),
    /// The indices of a run that violates this property, and need not be short.
    Detour(PropertyId, Vec<usize>),
    /// The same, of a run to a state with work left that nobody can do.
    Deadlock(Vec<usize>),
    /// The indices of a run to a state from which fair moves lead to ever new states.
    Runaway(Vec<usize>),
    /// `seen` is a depth by which something seems to be violated.
    Cut {
        stop: Stop,
        clean: usize,
        seen: Option<usize>,
    },
}

impl Pass {
    /// A pass that could not begin.
    pub fn failed(watch: &Watch) -> Pass {
        let stop = watch.reason().unwrap_or(Stop::Panicked("the search did not run".into()));
        let ending = Ending::Cut { stop, clean: 0, seen: None };
        Pass { ending, states: 0, depth: 0, tally: Tally::default() }
    }
}

/// Turns a suspicion into traces. Only one that a symmetry has raised may be refuted. Also says
/// whether the first pass stands.
pub(crate) fn confirm(first: Pass, graph: &Arc<Graph>, watch: &Watch) -> (Pass, bool) {
    let depth = match first.ending {
        Ending::Suspect(depth) | Ending::Cut { seen: Some(depth), .. } => depth,
        _ => return (first, true),
    };
    watch.restart_for_trace(depth);
    let mut second = levels::trace(graph, watch);
    if matches!(second.ending, Ending::Exhausted) && graph.symmetries() == 1 {
        let why = format!("a violation at depth {depth} was not found again");
        second.ending = Ending::Cut { stop: Stop::Panicked(why), clean: 0, seen: None };
    } else if let Ending::Cut { clean, seen, .. } = &mut second.ending {
        if let Ending::Cut { clean: known, .. } = first.ending {
            *clean = known.max(*clean);
        }
        *seen = seen.or((*clean < depth).then_some(depth));
    }
    (second, false)
}
