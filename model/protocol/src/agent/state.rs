//! What the agent knows.

use serde::{Deserialize, Serialize};

use crate::collections::{Map, Set};
use crate::ids::{AgentId, OperationId, ProviderId, TaskId, Version};
use crate::messages::{OperationSpec, Reason, TaskSpec, TaskStatus};
use crate::owner::Ledger;
use crate::resources::Resources;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Agent {
    pub stored: Checkpoint,
    /// Whether the master has answered on the present connection.
    pub registered: bool,
    /// The subscribed providers, each with the version last relayed to the master on the present
    /// connections. Until there is one, the provider counts as absent.
    pub providers: Map<ProviderId, Option<Version>>,
    /// The executors that have subscribed since the agent started.
    #[serde(default)]
    pub executors: Set<TaskId>,
}

/// What outlives a restart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Checkpoint {
    pub id: AgentId,
    /// What each pool should have: the agent's own resources, the last estimate, and a copy of
    /// each present provider's total.
    pub target: Resources,
    /// Covers all that is in use. A pool's target becomes its total once it covers that too.
    pub total: Resources,
    /// The version and the operations of the default pool.
    pub ledger: Ledger,
    /// The version of the revocable pool: 0 until there is an estimate.
    pub estimates: Version,
    pub tasks: Map<TaskId, Task>,
    /// Operations that hold a provider's resources, and are not known to have ended.
    pub forwarded: Map<OperationId, OperationSpec>,
    /// Whether an operator has removed the agent.
    pub removed: bool,
}

/// Kept until its terminal status is acknowledged.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Task {
    pub spec: TaskSpec,
    pub status: TaskStatus,
    /// Oldest first. Only the oldest is sent.
    pub unacknowledged: Vec<TaskStatus>,
    /// Why its host or its executor was told to stop it.
    pub stopping: Option<Reason>,
    /// An executor's own is `Arrived` once that of any of its tasks was.
    #[serde(default)]
    pub delivery: Delivery,
}

/// How far a task has got on its way to its executor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Delivery {
    #[default]
    Unsent,
    /// It may run.
    Sent,
    /// The executor has said that it has the task.
    Arrived,
}
