//! Tasks and their states.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Reason;
use crate::allocator::Allocation;
use crate::ids::TaskId;
use crate::resources::Resources;
use crate::role::Role;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskSpec {
    pub id: TaskId,
    pub role: Role,
    pub resources: Resources,
    /// What to run. Only hosts read it.
    pub payload: Arc<str>,
    #[serde(default)]
    pub kind: TaskKind,
}

/// An executor is a process that holds resources, so it is booked, supervised and reconciled as a
/// task of its own. Each run of it has its own id.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TaskKind {
    /// The agent's host starts its process.
    #[default]
    Command,
    /// The same, but the process runs other tasks. `digest` is that of its `ExecutorInfo`.
    Executor { digest: u64 },
    /// This executor runs it.
    Within(Arc<TaskId>),
}

impl TaskSpec {
    pub fn is_executor(&self) -> bool {
        matches!(self.kind, TaskKind::Executor { .. })
    }

    /// The executor that runs it.
    pub fn executor(&self) -> Option<&TaskId> {
        if let TaskKind::Within(executor) = &self.kind { Some(executor) } else { None }
    }

    pub fn allocation(&self) -> Allocation {
        Allocation {
            framework: self.id.framework,
            role: self.role.clone(),
            resources: self.resources.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", prefix = "TASK_")]
pub enum TaskState {
    /// Accepted, and not yet started.
    Staging,
    Running,
    Finished,
    Failed,
    Killed,
    /// The master found the launch invalid.
    Error,
    /// It never started, and never will.
    Dropped,
    /// It does not run, and how it ended is not known.
    Gone,
    GoneByOperator,
    /// Its agent is unreachable. It may still run.
    Unreachable,
    /// The master has no such task. If the question named an agent, it does not run there.
    Unknown,
}

impl TaskState {
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    /// As Mesos spells it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the task holds its resources.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Staging | Self::Running)
    }

    pub fn is_terminal(self) -> bool {
        !self.is_live() && !matches!(self, Self::Unreachable | Self::Unknown)
    }
}

/// A task is in each state at most once, so its id and the state identify a status.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskStatus {
    pub state: TaskState,
    pub reason: Option<Reason>,
    /// What an executor has said besides. Only hosts read it.
    pub details: Option<Arc<str>>,
}

impl TaskState {
    pub fn because(self, reason: Reason) -> TaskStatus {
        TaskStatus { state: self, reason: Some(reason), details: None }
    }
}

impl From<TaskState> for TaskStatus {
    fn from(state: TaskState) -> Self {
        Self { state, reason: None, details: None }
    }
}
