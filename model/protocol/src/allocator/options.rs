//! What is fixed when an allocator starts.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::resources::{Amount, Quantities};

/// The default turns everything off, which is how the checker runs it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Options {
    /// Breaks ties by Mesos's count of grants, and numbers the filters. Counts grow without
    /// bound, so a search keeps none and tries every tied order instead.
    pub keeps_counts: bool,
    /// A grant must have all of one of these. With none, anything is granted.
    pub min_allocatable: Vec<Quantities>,
    /// Names that count for no share.
    pub fairness_excluded: BTreeSet<String>,
    /// Keeps agents that have GPUs for frameworks with that capability.
    pub reserves_gpu_agents: bool,
    /// The time between cycles. No filter is shorter, so that it acts on at least one.
    pub interval: Duration,
}

impl Options {
    /// The defaults of a Mesos master.
    pub fn mesos() -> Self {
        let least = [("cpus", Amount::from_thousandths(10)), ("mem", Amount::whole(32))];
        Self {
            keeps_counts: true,
            min_allocatable: least.map(|amount| Quantities::from_iter([amount])).into(),
            fairness_excluded: BTreeSet::new(),
            reserves_gpu_agents: true,
            interval: Duration::from_secs(1),
        }
    }
}
