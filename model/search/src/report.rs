//! What a search found.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::options::Engine;
use crate::property::{Property, PropertyId};
use crate::system::{Outcome, System};
use crate::trace::Trace;

/// Why a search ended before it had seen every state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    MaxStates,
    MaxDepth,
    MaxMemory,
    Timeout,
    Interrupted,
    /// A simulation took all its walks.
    WalksDone,
    /// A fair run never comes to rest, which breaks none of the selected properties.
    Endless,
    /// The liveness pass is required, and boxes have found more states than it can hold.
    NoLiveness,
    /// Another process has gone or is silent, as this says.
    PeerLost(String),
    /// The search could not be saved, for this reason.
    Checkpoint(String),
    /// The system or the search panicked, with this message.
    Panicked(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conclusion {
    /// Every reachable state and step was judged, and none violates a selected property.
    Proved,
    Violated,
    Incomplete(Stop),
}

/// What became of one property.
pub enum Finding<S: System> {
    /// For a witness: it was reached, even if the search did not finish.
    Holds,
    /// No state or step gave it anything to judge. For a witness: it cannot be reached.
    Vacuous,
    /// The search stopped first, or this needs the liveness pass and had none.
    Unknown,
    Violated {
        reason: String,
        trace: Trace<S>,
    },
}

pub struct PropertyReport<S: System> {
    pub id: PropertyId,
    pub property: Property,
    pub finding: Finding<S>,
}

/// With `Proved` or `Violated`, the counts, outcomes and traces of a search are the same for any
/// number of threads. Those of a violated search are always those of the unreduced graph.
pub struct Report<S: System> {
    pub conclusion: Conclusion,
    /// Whether it is incomplete since the pass that confirms a violation was cut short.
    pub is_suspect: bool,
    /// The one that gave this result. Under [`Engine::Boxes`], `transitions` and `depth` are lower
    /// bounds, and so is `states` unless it is a proof.
    pub engine: Engine,
    /// Distinct states, or classes of them under symmetry. For a simulation, states visited.
    pub states: u64,
    pub transitions: u64,
    /// Transitions that the partial-order reduction did not need to follow. Varies with threads.
    pub skipped: u64,
    /// Steps from the start: to the farthest state if proved, to the violation if violated, and
    /// the depth to which all is clean if incomplete. For a simulation, the longest walk.
    pub depth: usize,
    pub elapsed: Duration,
    /// The selected properties, in the system's order.
    pub properties: Vec<PropertyReport<S>>,
    pub outcomes: BTreeSet<Outcome>,
    /// Each cell's name and number of distinct values, most first: the first multiplies the
    /// states. Empty where nothing is interned.
    pub cells: Vec<(String, u64)>,
    /// If boxes have finished: the values of the first block, up to symmetry.
    pub centres: Option<u64>,
    /// In a search that was cut short, the field in which most of the first cell's values differ.
    pub busiest_field: Option<String>,
    /// The size of the symmetry group used; 1 for none.
    pub symmetries: usize,
    /// Whether the liveness pass finished. If not, only safety is proved.
    pub liveness: bool,
    /// The limit that left no room for a liveness pass that was only wanted.
    pub liveness_stop: Option<Stop>,
    /// The walks that a simulation finished.
    pub walks: u64,
}

impl<S: System> Report<S> {
    /// An upper bound on the chance that two states shared a 64-bit fingerprint. Boxes have none.
    pub fn collision_odds(&self) -> f64 {
        if self.engine == Engine::Boxes && !self.liveness {
            return 0.0;
        }
        ((self.states as f64).powi(2) / 2f64.powi(65)).min(1.0)
    }

    pub fn finding(&self, name: &str) -> Option<&Finding<S>> {
        let report = self.properties.iter().find(|report| report.property.name == name)?;
        Some(&report.finding)
    }

    /// The names of the violated properties.
    pub fn violated(&self) -> Vec<&'static str> {
        let broken =
            |report: &&PropertyReport<S>| matches!(report.finding, Finding::Violated { .. });
        self.properties.iter().filter(broken).map(|report| report.property.name).collect()
    }
}
