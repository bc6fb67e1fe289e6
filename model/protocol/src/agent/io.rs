//! The agent's inputs and effects.

use serde::{Deserialize, Serialize};

use super::Checkpoint;
use crate::ids::{OperationId, ProviderId, TaskId};
use crate::messages::{
    FromAgent, FromExecutor, FromProvider, TaskSpec, TaskState, ToAgent, ToExecutor, ToOwner,
};
use crate::resources::Resources;

/// The agent has one connection to the master and one from each provider. Once a new one has
/// begun, its host delivers nothing from the old one. What it sends without one is lost.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Input {
    /// The first input, for a new agent as for one that is made from its checkpoint.
    Started,
    /// A new connection to a master has begun.
    Connected,
    FromMaster(ToAgent),
    FromProvider(ProviderId, FromProvider),
    /// Comes before any message of the provider's next connection.
    ProviderClosed(ProviderId),
    /// The revocable total that the estimator now reports, marked revocable.
    Estimate(Resources),
    /// The answer to `PrepareTask`.
    TaskPrepared(TaskId),
    /// No process of the task is left. Also the answer to a `PrepareTask` that failed.
    TaskExited(TaskId, Exit),
    /// A timer: send again the oldest status that is not yet acknowledged.
    RetryTask(TaskId),
    RetryOperation(OperationId),
    /// From a process of this executor. What was sent to it before a `Subscribe` may be lost.
    FromExecutor(TaskId, FromExecutor),
    /// A timer: it has had long enough to subscribe.
    ExecutorTimedOut(TaskId),
}

/// It fires again and again, for as long as [`Agent::timers`](super::Agent::timers) lists it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Task(TaskId, TaskState),
    Operation(OperationId),
    Executor(TaskId),
}

impl Timer {
    pub fn input(self) -> Input {
        match self {
            Self::Task(task, _) => Input::RetryTask(task),
            Self::Operation(id) => Input::RetryOperation(id),
            Self::Executor(id) => Input::ExecutorTimedOut(id),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Exit {
    /// The exit status as a shell gives it: 0 for success, 128 and more for a signal.
    Code(i32),
    /// The host has no such process, and no record of how one ended.
    Vanished,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Effect {
    /// Replaces the checkpoint, durably and all at once.
    Store(Checkpoint),
    ToMaster(FromAgent),
    ToProvider(ProviderId, ToOwner),
    ToExecutor(TaskId, ToExecutor),
    /// Begins to make the sandbox. A restart forgets that it was asked for.
    PrepareTask(TaskSpec),
    /// Starts the process. It outlives a restart, and the host reports its end as `TaskExited`.
    StartTask(TaskSpec),
    /// Begins to end the task's processes. `TaskExited` follows, even if there are none.
    StopTask(TaskId),
    /// After a restart: asks for `TaskExited` once the task has no process, which may be at once.
    WatchTask(TaskId),
    /// Makes a directory for each of these volumes that has none.
    MakeVolumes(Resources),
    /// Deletes the directory of every volume of the agent's own that is not among these.
    KeepVolumes(Resources),
    /// The agent is removed and its tasks have ended. It takes no more input.
    Exit,
}
