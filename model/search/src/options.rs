//! What to search for, and when to give up.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use reckon_workers::Peers;

use crate::checkpoint::Checkpoint;
use crate::property::{Property, PropertyId, PropertySet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// Level by level wherever that is within reach, and else by boxes.
    #[default]
    Suitable,
    /// Our level-order search over interned states.
    LevelOrder,
    /// Decoupled search. It reaches farthest, but finds neither livelocks nor shortest traces.
    Boxes,
    /// Stateright's `spawn_bfs` over plain values, with no memo and no reduction.
    Stateright,
}

/// Whether a safe search goes on to look for fair runs that never settle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Liveness {
    Skipped,
    /// If the graph is small enough, and the limits on memory and states leave room.
    #[default]
    Wanted,
    /// The search is incomplete without it.
    Required,
}

/// How far a search has come.
#[derive(Clone, Debug)]
pub struct Progress {
    /// For boxes, a lower bound.
    pub states: u64,
    pub depth: usize,
    /// Resident bytes of all its processes, where the platform tells.
    pub memory: Option<u64>,
    pub elapsed: Duration,
    /// The field that multiplies values, once a search has run for a while.
    pub busiest_field: Option<String>,
}

pub type ProgressCallback = Arc<dyn Fn(Progress) + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub engine: Engine,
    pub threads: usize,
    /// Symmetry and partial-order reduction.
    pub reduce: bool,
    pub liveness: Liveness,
    /// Chooses the fingerprints.
    pub seed: u64,
    /// The properties to judge. With `None`, all.
    pub properties: Option<Vec<PropertyId>>,
    pub max_states: Option<u64>,
    /// The greatest depth to judge.
    pub max_depth: Option<usize>,
    /// Resident bytes of the whole process. Never more than most of what is free at the start.
    pub max_memory: Option<u64>,
    pub timeout: Option<Duration>,
    /// Set it, from a signal handler say, to stop the search.
    pub interrupt: Arc<AtomicBool>,
    /// Called about five times a second, from any of the search's threads.
    pub progress: Option<ProgressCallback>,
    /// The other processes of a search by boxes. Only the first goes on to any other engine.
    pub peers: Option<Arc<Peers>>,
    /// Where a search by boxes is saved, and goes on from.
    pub checkpoint: Option<Arc<Checkpoint>>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            engine: Engine::default(),
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            reduce: true,
            liveness: Liveness::default(),
            seed: 0,
            properties: None,
            max_states: None,
            max_depth: None,
            max_memory: None,
            timeout: None,
            interrupt: Arc::default(),
            progress: None,
            peers: None,
            checkpoint: None,
        }
    }
}

impl Options {
    pub(crate) fn selected(&self, properties: &[Property]) -> PropertySet {
        self.properties
            .as_ref()
            .map_or_else(|| (0..properties.len()).collect(), |ids| ids.iter().copied().collect())
    }
}

/// Which random walks a simulation takes. It ends at a violation, after `walks`, or at a limit in
/// [`Options`]; `max_states` counts the states visited, repeats included.
#[derive(Clone, Copy, Debug)]
pub struct Walks {
    pub seed: u64,
    /// How many walks all shards take together. With `None`, there is no end to them.
    pub walks: Option<u64>,
    /// The most steps in one walk.
    pub length: usize,
    /// `(i, n)` with `i < n`: take the walks whose number leaves `i` when divided by `n`.
    pub shard: (u64, u64),
}

impl Default for Walks {
    fn default() -> Self {
        Walks { seed: 0, walks: None, length: 1000, shard: (0, 1) }
    }
}
