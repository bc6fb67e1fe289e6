//! What one cell makes known to the whole cluster, for guards, bounds and quiescence.

use reckon_protocol::ids::{AgentId, FrameworkId, OfferId, OperationId};

use crate::Actor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// The cell has work left, other than a retry.
    Busy,
    /// The cell mentions this offer.
    Offer(OfferId),
    /// A grant that has no offer yet, or no longer one that anything mentions.
    Grant(AgentId, FrameworkId),
    /// Its owner would send this status again.
    Unacknowledged(Status),
    /// A copy of this status, or its acknowledgement, is on its way.
    InFlight(Status),
    /// The client's latest connection has ended, and it has not yet noticed.
    Down(Actor),
    /// The client's server has not yet seen an old connection end.
    Leftover(Actor),
    /// The master waits for this framework to subscribe.
    Awaited(FrameworkId),
    /// The framework has left for good.
    Left(FrameworkId),
    /// A call, a grant or a deferred call is queued between master and allocator.
    AllocatorBehind,
}

/// What a status is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// By the framework and the number of the launch.
    Task(FrameworkId, u64),
    Operation(OperationId),
}
