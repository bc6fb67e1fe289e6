//! Messages between master and agent, and between agent and provider.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    OperationSpec, OperationTag, OperationUpdate, Snapshot, TaskSpec, TaskState, TaskStatus,
};
use crate::ids::{OperationId, ProviderId, TaskId, Version};
use crate::resources::{Pool, Resources};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FromAgent {
    /// The first message of every connection, and the only one until it is answered.
    Register(Registration),
    /// Mesos's `UpdateSlave`.
    Report(Vec<Snapshot>),
    ProviderAbsent(ProviderId),
    /// The oldest status that is not yet acknowledged, and the latest.
    TaskUpdate {
        task: TaskId,
        status: TaskStatus,
        latest: TaskStatus,
        /// A repeated status may find no record at the master that would tell.
        #[serde(default)]
        is_executor: bool,
    },
    OperationUpdate(OperationUpdate),
    /// From an executor to its framework.
    Message {
        executor: TaskId,
        data: Arc<str>,
    },
}

/// All that a master needs to take an agent on. Every provider counts as absent in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Registration {
    /// It covers what `tasks` and `operations` use.
    pub total: Resources,
    pub target: Resources,
    /// Of the agent's own pools.
    pub versions: Vec<(Pool, Version)>,
    /// Those that are live or not yet acknowledged, with their latest status.
    pub tasks: Vec<(TaskSpec, TaskStatus)>,
    /// Those of them that have ended while their RUNNING is not yet acknowledged.
    #[serde(default)]
    pub behind: BTreeSet<TaskId>,
    /// Those that hold resources, were sent on to a provider, and are not known to have ended.
    pub operations: Vec<OperationSpec>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ToAgent {
    /// Names the live tasks that the master knows and the registration did not list.
    Registered {
        missing: Vec<TaskSpec>,
    },
    RunTask(TaskSpec),
    KillTask(TaskId),
    AcknowledgeTask {
        task: TaskId,
        state: TaskState,
    },
    /// For the agent itself, or for it to send on to the pool's provider.
    ToOwner {
        pool: Pool,
        message: ToOwner,
    },
    /// An operator has removed the agent for good.
    Shutdown,
    /// A new executor with its first task, so that neither is lost without the other.
    RunExecutor {
        executor: TaskSpec,
        task: TaskSpec,
    },
    /// From a framework to its executor.
    Message {
        executor: TaskId,
        data: Arc<str>,
    },
}

/// What the owner of a pool hears, be it an agent or a provider.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ToOwner {
    /// `version` is that of the last snapshot that the master had handled.
    Apply {
        spec: OperationSpec,
        version: Version,
    },
    /// Mesos's `ReconcileOperations`: these are pending at the master, and a snapshot lacks them.
    Reconcile(Vec<OperationTag>),
    Acknowledge(OperationId),
    /// Asks for a snapshot, and for every status that is not yet acknowledged.
    Refresh,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FromProvider {
    /// The first message of every connection.
    Subscribe,
    /// Mesos's `UPDATE_STATE`.
    Snapshot(Snapshot),
    OperationUpdate(OperationUpdate),
}
