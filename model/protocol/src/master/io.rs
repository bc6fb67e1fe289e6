//! The master's inputs and effects.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::registry::RegistryChange;
use crate::allocator::{Call, Grant, Weight};
use crate::ids::{AgentId, FrameworkId, Session};
use crate::messages::{FrameworkCall, FrameworkEvent, FromAgent, OperationStatus, ToAgent};
use crate::quota::Quota;
use crate::resources::Operation;
use crate::role::Role;

/// Sessions count from 1. A host may deliver what is left of an old connection after a new one
/// has begun, but each connection's own messages come in order, and its closing last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Input {
    /// The first input, which tells a new allocator what the registry holds.
    Started,
    FromAgent {
        agent: AgentId,
        session: Session,
        message: FromAgent,
    },
    AgentClosed {
        agent: AgentId,
        session: Session,
    },
    /// A [`Timer`](super::Timer) has run out, or the agent's connection has long been silent.
    AgentTimedOut(AgentId),
    FromFramework {
        framework: FrameworkId,
        session: Session,
        call: FrameworkCall,
    },
    FrameworkClosed {
        framework: FrameworkId,
        session: Session,
    },
    /// Its [`Timer`](super::Timer) has run out: it has been away for its failover timeout.
    RemoveFramework(FrameworkId),
    /// The offer gets `serial`, which nothing may still mention for that agent and framework.
    Grant {
        grant: Grant,
        serial: u64,
    },
    /// `ticket` is never reused, even by another master. It is the serial of any operation.
    FromOperator {
        ticket: u64,
        call: OperatorCall,
    },
    /// Writes complete in the order in which they began.
    RegistryWritten(RegistryWrite),
    Deferred(Call),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Effect {
    ToAllocator(Call),
    ToAgent {
        agent: AgentId,
        session: Session,
        message: ToAgent,
    },
    /// The agent will notice, and connect again.
    CloseAgent {
        agent: AgentId,
        session: Session,
    },
    ToFramework {
        framework: FrameworkId,
        session: Session,
        event: FrameworkEvent,
    },
    /// What was sent before this still arrives.
    CloseFramework {
        framework: FrameworkId,
        session: Session,
    },
    ToOperator {
        ticket: u64,
        reply: OperatorReply,
    },
    /// Begins a write. Once it is durable, the host hands it back as `RegistryWritten`.
    WriteRegistry(RegistryWrite),
    /// The host hands it back later as `Deferred`. Only a flaw defers anything.
    Defer(Call),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RegistryWrite {
    pub change: RegistryChange,
    /// The operator's call that waits for it.
    pub ticket: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum OperatorCall {
    /// A speculative operation.
    Apply {
        agent: AgentId,
        operation: Operation,
        principal: Option<Arc<str>>,
    },
    /// Mesos's `MARK_AGENT_GONE`.
    RemoveAgent(AgentId),
    /// Without `force`, it is invalid if the guarantees would add up to more than the cluster has.
    SetQuota {
        role: Role,
        quota: Quota,
        force: bool,
    },
    SetWeight(Role, Weight),
    /// Nothing on the agent is offered until it is reactivated. Its tasks run on.
    DeactivateAgent(AgentId),
    /// It is invalid unless the agent is deactivated.
    ReactivateAgent(AgentId),
    Teardown(FrameworkId),
}

/// Every call gets one reply, unless the master fails first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum OperatorReply {
    /// The registry has the change, or the operation's owner has stored it.
    Done,
    UnknownAgent,
    Invalid(Arc<str>),
    /// The call is valid, but the resources are absent or in use, or the agent is disconnected.
    Conflict(Arc<str>),
    /// The operation was sent, and did not finish or is not known to have.
    NotFinished(OperationStatus),
}

impl OperatorReply {
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;
}
