//! What the owner of a pool keeps about operations, be it an agent or a provider.

use serde::{Deserialize, Serialize};

use crate::collections::Map;
use crate::ids::{OperationId, Version};
use crate::messages::{
    OperationState, OperationStatus, OperationTag, OperationUpdate, Reason, Snapshot,
};
use crate::resources::{Pool, Resources};

/// It is stored in one write with the pool's total, so a status and its effect are never apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ledger {
    pub version: Version,
    /// Each operation's status, from its arrival to its acknowledgement.
    pub operations: Map<OperationId, OperationUpdate>,
}

impl Ledger {
    /// An operation of another version was made against a view that a snapshot has replaced
    /// since, or is about to. That snapshot lacks it, so refusing it keeps both sides equal.
    pub fn refuses(&self, version: Version) -> bool {
        version != self.version
    }

    pub fn record(&mut self, tag: OperationTag, status: OperationStatus) -> OperationUpdate {
        let update = OperationUpdate { tag, status };
        self.operations.insert(update.tag.id, update.clone());
        update
    }

    /// A question follows its operation on the same path, so an unknown one is lost, not late.
    /// A known one needs no answer: its own status is repeated until it is acknowledged.
    pub fn drop_unknown(&mut self, asked: Vec<OperationTag>) -> Vec<OperationUpdate> {
        let mut dropped = Vec::new();
        for tag in asked {
            if !self.operations.contains_key(&tag.id) {
                let status = OperationState::Dropped.because(Reason::NeverArrived);
                dropped.push(self.record(tag, status));
            }
        }
        dropped
    }

    /// The status of an operation that has ended and is not yet acknowledged.
    pub fn ended(&self, id: OperationId) -> Option<&OperationUpdate> {
        self.operations.get(&id).filter(|update| !update.status.is_pending())
    }

    pub fn unacknowledged(&self) -> impl Iterator<Item = &OperationUpdate> {
        self.operations.values().filter(|update| !update.status.is_pending())
    }

    /// Returns whether there was anything to forget.
    pub fn acknowledge(&mut self, id: OperationId) -> bool {
        self.ended(id).is_some() && self.operations.remove(&id).is_some()
    }

    /// Every snapshot takes a new version, which is stored before the snapshot is sent.
    pub fn next_version(&mut self) {
        self.version.0 += 1;
    }

    pub fn snapshot(&self, pool: Pool, total: Resources) -> Snapshot {
        let operations = self.operations.values().cloned().collect();
        Snapshot { pool, version: self.version, total, operations }
    }
}
