//! Messages between an agent and an executor. An executor names a task by its name alone.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{TaskSpec, TaskStatus};
use crate::ids::Name;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FromExecutor {
    /// The first message of every connection, with all that the agent has not acknowledged: the
    /// `launch` of each task that has arrived, and the updates, oldest first.
    Subscribe {
        launches: Vec<u64>,
        updates: Vec<ExecutorUpdate>,
    },
    Update(ExecutorUpdate),
    /// For its framework. It may be lost.
    Message(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ExecutorUpdate {
    pub task: Name,
    /// `Staging` says only that the executor has the task.
    pub status: TaskStatus,
    /// The acknowledgement repeats it.
    pub uuid: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ToExecutor {
    Subscribed,
    Launch(TaskSpec),
    Kill(Name),
    Acknowledged {
        task: Name,
        uuid: Arc<str>,
    },
    Message(Arc<str>),
    /// Its host will end it soon.
    Shutdown,
}
