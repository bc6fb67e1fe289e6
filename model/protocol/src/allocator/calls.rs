//! What travels between the master and the allocator. Each way is a FIFO queue that loses nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ids::{AgentId, Epoch, FrameworkId};
use crate::quota::Quota;
use crate::resources::{Conversion, Pool, Quantities, Resource, Resources};
use crate::role::Role;
use crate::sorter::Weight;

/// A call from the master. A cycle can run between any two.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Call {
    /// The framework starts active. What agents already hold for it is charged to the sorters.
    AddFramework {
        framework: FrameworkId,
        profile: Profile,
    },
    UpdateFramework {
        framework: FrameworkId,
        profile: Profile,
    },
    /// Releases all that it holds, grants on their way included. The master drops those.
    RemoveFramework {
        framework: FrameworkId,
    },
    ActivateFramework {
        framework: FrameworkId,
    },
    /// Stops offers and clears filters. Allocations stay.
    DeactivateFramework {
        framework: FrameworkId,
    },
    /// `roles` is never empty.
    Suppress {
        framework: FrameworkId,
        roles: BTreeSet<Role>,
    },
    /// Ends suppression and clears filters. `roles` is never empty.
    Revive {
        framework: FrameworkId,
        roles: BTreeSet<Role>,
    },

    /// The agent starts active. `total` and `target` differ where it is draining a pool.
    /// `used` may name frameworks that have not been added.
    AddAgent {
        agent: AgentId,
        epoch: Epoch,
        total: Resources,
        target: Resources,
        used: Vec<Allocation>,
    },
    /// Releases all that is held there, grants on their way included. The master drops those.
    RemoveAgent {
        agent: AgentId,
    },
    ActivateAgent {
        agent: AgentId,
    },
    DeactivateAgent {
        agent: AgentId,
    },
    /// The first phase of a change of total. From now on only what is free in both total and
    /// target is granted, under this epoch. In the first step in which a pool's target covers what
    /// is allocated from the pool, it becomes that pool's total.
    SetTarget {
        agent: AgentId,
        epoch: Epoch,
        target: Resources,
    },
    /// Mesos's `updateSlave`: replaces one pool's total and target, whatever is allocated. The
    /// reference master never calls it.
    ReplaceTotal {
        agent: AgentId,
        epoch: Epoch,
        pool: Pool,
        total: Resources,
    },

    /// Converts what the framework holds, the total and the target together. It is a failed check
    /// if any of the three lacks the input. The framework need not have been added.
    Convert {
        agent: AgentId,
        framework: FrameworkId,
        role: Role,
        conversion: Conversion,
    },
    /// Charges further copies of shared volumes that the framework already holds.
    AddCopies {
        agent: AgentId,
        allocation: Allocation,
    },
    /// Releases resources, and refuses them to the framework for the time of `filter`. The
    /// framework need not have been added. It is a failed check if they are not held, unless the
    /// agent is unknown, or the framework is unknown and holds nothing there.
    Recover {
        agent: AgentId,
        allocation: Allocation,
        filter: Option<Duration>,
    },

    /// The default quota removes the role's entry.
    SetQuota {
        role: Role,
        quota: Quota,
    },
    SetWeight {
        role: Role,
        weight: Weight,
    },
    /// A paused allocator's cycles grant nothing.
    SetPaused(bool),
}

/// Resources that one framework holds under one role, on an agent that is named beside it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Allocation {
    pub framework: FrameworkId,
    pub role: Role,
    pub resources: Resources,
}

/// What one cycle gave one framework under one role on one agent. It is charged already.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Grant {
    pub agent: AgentId,
    /// The last epoch that the allocator was given for the agent.
    pub epoch: Epoch,
    pub allocation: Allocation,
}

/// What decides which resources a framework is offered.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Profile {
    pub roles: BTreeSet<Role>,
    /// A subset of `roles`.
    pub suppressed: BTreeSet<Role>,
    pub capabilities: Capabilities,
    /// For some roles, what replaces the allocator's own `min_allocatable`.
    pub min_allocatable: BTreeMap<Role, Vec<Quantities>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Capabilities {
    pub shared: bool,
    pub revocable: bool,
    pub refinement: bool,
    pub gpus: bool,
}

impl Capabilities {
    /// Whether a framework with these capabilities may be offered the resource.
    pub fn permit(&self, resource: &Resource) -> bool {
        (self.shared || !resource.is_shared())
            && (self.revocable || !resource.is_revocable())
            && (self.refinement || !resource.is_refined())
    }
}
