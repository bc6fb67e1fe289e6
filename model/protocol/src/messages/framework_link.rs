//! Messages between a framework and the master.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{OperationStatus, TaskState, TaskStatus};
use crate::allocator::Profile;
use crate::ids::{AgentId, Name, OfferId, OperationId, TaskId};
use crate::resources::{Operation, Pool, Resources};
use crate::role::Role;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FrameworkCall {
    /// The first call of every connection.
    Subscribe {
        profile: Profile,
        principal: Option<Arc<str>>,
    },
    UpdateFramework(Profile),
    Accept {
        offers: Vec<OfferId>,
        requests: Vec<Request>,
        filter: Option<Duration>,
    },
    Decline {
        offers: Vec<OfferId>,
        filter: Option<Duration>,
    },
    /// No roles means all of the framework's.
    Suppress(BTreeSet<Role>),
    Revive(BTreeSet<Role>),
    /// A kill of a task that the master does not know is answered as a question about it.
    Kill {
        task: Name,
        agent: Option<AgentId>,
    },
    AcknowledgeTask {
        agent: AgentId,
        task: Name,
        launch: u64,
        state: TaskState,
    },
    AcknowledgeOperation {
        agent: AgentId,
        serial: u64,
        pool: Pool,
    },
    Reconcile(Vec<Question>),
    /// Asks for the state of every task that the master knows.
    ReconcileAllTasks,
    /// Asks for the state of every operation with feedback that the master knows.
    ReconcileAllOperations,
    Teardown,
    /// Ends the framework's executor of that name on that agent, and its tasks with it.
    Shutdown {
        agent: AgentId,
        executor: Name,
    },
    /// It is lost unless that executor is subscribed.
    Message {
        agent: AgentId,
        executor: Name,
        data: Arc<str>,
    },
}

/// One of the things that an ACCEPT asks for. The host supplies `launch` and `serial`, and never
/// gives a framework the same pair of `task` and `launch`, or the same `serial`, twice.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Request {
    Launch {
        task: Name,
        launch: u64,
        agent: AgentId,
        resources: Resources,
        payload: Arc<str>,
        executor: Option<ExecutorInfo>,
    },
    Apply {
        serial: u64,
        feedback: Option<Name>,
        operation: Operation,
    },
}

/// The executor that is to run a task. It starts, and is charged, only if the framework has none of
/// that name on the agent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ExecutorInfo {
    pub name: Name,
    /// As fresh as a task's.
    pub launch: u64,
    /// It may have none.
    pub resources: Resources,
    pub payload: Arc<str>,
    /// Of all that a later launch must repeat to join it.
    pub digest: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Question {
    pub agent: Option<AgentId>,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Subject {
    Task(Name),
    /// By the name that the framework gave for feedback.
    Operation(Name),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FrameworkEvent {
    Subscribed,
    Offer {
        id: OfferId,
        role: Role,
        resources: Resources,
    },
    Rescind(OfferId),
    /// `task.launch` is 0 in an answer about a task that the master does not know.
    TaskUpdate {
        agent: Option<AgentId>,
        task: TaskId,
        status: TaskStatus,
        /// An agent's status is repeated until it is acknowledged. The master's is sent once.
        acknowledge: bool,
    },
    OperationUpdate {
        agent: Option<AgentId>,
        feedback: Name,
        status: OperationStatus,
        /// Present in an owner's status, which is repeated until it is acknowledged.
        acknowledge: Option<(OperationId, Pool)>,
    },
    AgentLost(AgentId),
    /// The master closes the connection after this.
    Error(Arc<str>),
    /// The executor has ended, or will never start. It is sent at most once.
    ExecutorLost {
        agent: AgentId,
        executor: TaskId,
        status: TaskStatus,
    },
    Message {
        agent: AgentId,
        executor: TaskId,
        data: Arc<str>,
    },
}
