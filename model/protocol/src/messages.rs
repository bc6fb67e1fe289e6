//! What the actors say to each other. The master's talk with its allocator is in `allocator`.

mod agent_link;
mod executor_link;
mod framework_link;
mod operations;
mod tasks;

pub use agent_link::{FromAgent, FromProvider, Registration, ToAgent, ToOwner};
pub use executor_link::{ExecutorUpdate, FromExecutor, ToExecutor};
pub use framework_link::{ExecutorInfo, FrameworkCall, FrameworkEvent, Question, Request, Subject};
pub use operations::{
    OperationSpec, OperationState, OperationStatus, OperationTag, OperationUpdate, Snapshot,
};
pub use tasks::{TaskKind, TaskSpec, TaskState, TaskStatus};

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Why a task or an operation reached its state.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Reason {
    /// The master's answer to a framework's question.
    Reconciliation,
    InvalidOffers(Arc<str>),
    Invalid(Arc<str>),
    /// It was sent, but the connection broke before it arrived.
    NeverArrived,
    /// The operation was made against a snapshot that its owner has since replaced.
    OldVersion,
    /// The owner does not have the resources, or they are in use.
    DoesNotFit,
    /// Its pool no longer has the resources that it ran on.
    Evicted,
    KillRequested,
    CommandFailed {
        code: i32,
    },
    ProviderFailed,
    AgentRestarted,
    AgentRemoved,
    /// Its executor has ended, or is about to.
    ExecutorTerminated,
    /// Its executor did not subscribe in time.
    ExecutorTimedOut,
    /// Said of an executor whose tasks all ended before it got one.
    ExecutorUnused,
}

impl Reason {
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;
}
