//! What the master knows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::registry::Registry;
use crate::allocator::{Allocation, Profile};
use crate::collections::{Map, Set};
use crate::ids::{AgentId, Epoch, FrameworkId, OfferId, OperationId, Session, TaskId, Version};
use crate::messages::{
    OperationSpec, OperationStatus, Question, Registration, TaskSpec, TaskStatus,
};
use crate::resources::{Pool, Resources};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Master {
    /// The registry as of the last write that completed.
    pub registry: Registry,
    /// Every agent that this master has heard from or written about.
    #[serde(alias = "contacts")]
    pub known_agents: Map<AgentId, KnownAgent>,
    /// The agents that the allocator has been given.
    pub agents: Map<AgentId, AgentRecord>,
    /// Admitted by an earlier master, and not yet back.
    pub awaited: Set<AgentId>,
    /// While more agents than this are awaited, quota cannot be judged and the allocator pauses.
    pub paused_above: Option<usize>,
    /// Frameworks that have subscribed, or have tasks or operations here.
    pub frameworks: Map<FrameworkId, FrameworkRecord>,
    /// Torn down. A record stays in `frameworks` until its tasks and operations have ended.
    pub completed: Set<FrameworkId>,
    /// Questions to answer when an awaited or unreachable agent's fate is known.
    pub questions: Map<Option<AgentId>, Set<(FrameworkId, Question)>>,
}

/// The master's dealings with an agent, which outlast its removal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KnownAgent {
    /// The latest connection that has sent a registration.
    pub session: Session,
    /// That registration, while a registry write holds it up.
    pub waiting: Option<Registration>,
    /// Registry writes about the agent that are under way.
    pub writes: u32,
    pub epoch: Epoch,
    /// Kills to send again if the agent returns from being unreachable.
    pub kills: Set<TaskId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AgentRecord {
    /// Whether it is registered on its latest session.
    pub connected: bool,
    /// Grants of an earlier epoch were released when the agent was last removed.
    pub added_in: Epoch,
    /// The owners' last snapshots, with every speculative operation sent since.
    pub view: Resources,
    /// The version of each of those snapshots. An absent provider has none.
    pub versions: Map<Pool, Version>,
    pub offers: Map<OfferId, Allocation>,
    pub tasks: Map<TaskId, TaskRecord>,
    pub operations: Map<OperationId, OperationRecord>,
}

/// Kept until its terminal status is acknowledged.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskRecord {
    pub spec: TaskSpec,
    pub status: TaskStatus,
    pub kill_requested: bool,
    /// Whether it has ended while its RUNNING is not yet acknowledged. That will come again, so
    /// until then the framework is told nothing later.
    #[serde(default)]
    pub is_behind: bool,
}

/// Kept until its terminal status is acknowledged.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OperationRecord {
    pub spec: OperationSpec,
    pub status: OperationStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FrameworkRecord {
    /// Present once it has subscribed to this master, and so been given to the allocator.
    pub profile: Option<Profile>,
    pub principal: Option<Arc<str>>,
    /// The latest connection that has subscribed.
    pub session: Session,
    /// Whether that connection is open, and so the framework active in the allocator.
    pub connected: bool,
    pub offers: Set<OfferId>,
    pub tasks: Map<TaskId, AgentId>,
    pub operations: Map<OperationId, AgentId>,
}
