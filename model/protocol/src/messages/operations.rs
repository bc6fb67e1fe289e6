//! Operations on their way, their states, and the snapshots that settle them.

use serde::{Deserialize, Serialize};

use super::Reason;
use crate::allocator::Allocation;
use crate::ids::{Name, OperationId, Version};
use crate::resources::{Operation, Pool, Resources};
use crate::role::Role;

/// All that is needed to route an operation's status and its acknowledgement.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OperationTag {
    pub id: OperationId,
    pub pool: Pool,
    /// The framework's own name for it. With one, the framework acknowledges; without, the master.
    pub feedback: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OperationSpec {
    pub tag: OperationTag,
    pub operation: Operation,
    /// What it holds while it is pending: the input of an operation that is not speculative.
    pub holds: Option<Allocation>,
    /// The role of the offers that it was made from. An operator's has none.
    pub role: Option<Role>,
}

impl OperationSpec {
    /// The resources of `holds`.
    pub fn held(&self) -> Resources {
        self.holds.as_ref().map(|it| it.resources.clone()).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", prefix = "OPERATION_")]
pub enum OperationState {
    Pending,
    Finished,
    Failed,
    /// The master found it invalid.
    Error,
    /// It was not applied, and never will be.
    Dropped,
    GoneByOperator,
    Unreachable,
    /// The master has no such operation. Its owner may still send a status.
    Unknown,
}

/// An owner gives an operation one status beyond `Pending`, and repeats it until acknowledged.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OperationStatus {
    pub state: OperationState,
    pub reason: Option<Reason>,
    /// What a finished operation turned its input into.
    pub converted: Resources,
}

impl OperationState {
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    /// As Mesos spells it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn because(self, reason: Reason) -> OperationStatus {
        OperationStatus { reason: Some(reason), ..self.into() }
    }
}

impl From<OperationState> for OperationStatus {
    fn from(state: OperationState) -> Self {
        Self { state, reason: None, converted: Resources::default() }
    }
}

impl OperationStatus {
    pub fn finished(converted: Resources) -> Self {
        Self { converted, ..OperationState::Finished.into() }
    }

    pub fn is_pending(&self) -> bool {
        self.state == OperationState::Pending
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OperationUpdate {
    pub tag: OperationTag,
    pub status: OperationStatus,
}

/// A pool as its owner has it. Every operation that it lists as finished is in its total.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Snapshot {
    pub pool: Pool,
    pub version: Version,
    pub total: Resources,
    /// Those that are pending or not yet acknowledged.
    pub operations: Vec<OperationUpdate>,
}
