//! Identifiers and counters. Fresh ids always come from the host, as part of an input.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident = $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(formatter, "{}{}", $prefix, self.0)
            }
        }
    )*};
}

numbers! {
    /// Chosen by the agent's host, and kept for as long as its work directory.
    AgentId = "agent-";
    FrameworkId = "framework-";
    /// Counts the master's changes to one agent's target. It tells a stale grant from a fresh one.
    Epoch = "epoch ";
    /// Counts the snapshots of one pool. Only the pool's owner raises it.
    Version = "v";
    /// Names one connection. A later connection of the same peer has a higher number.
    Session = "session ";
}

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }
    )*};
}

names! {
    /// Unique within one agent.
    ProviderId;
    /// A name that a client chose, for a task or for feedback on an operation.
    Name;
}

/// An offer's id leads to its agent and framework, so the master needs no index of all offers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OfferId {
    pub agent: AgentId,
    pub framework: FrameworkId,
    pub serial: u64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId {
    pub framework: FrameworkId,
    pub name: Name,
    /// Tells this launch from an earlier one of the same name, whose statuses may still be about.
    pub launch: u64,
}

impl TaskId {
    /// The ids of all launches under one name.
    pub fn launches(framework: FrameworkId, name: &Name) -> RangeInclusive<Self> {
        let id = |launch| Self { framework, name: name.clone(), launch };
        id(0)..=id(u64::MAX)
    }
}

/// Mesos's operation UUID. It is never reused, even by another master.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OperationId {
    /// `None` for an operator's operation.
    pub framework: Option<FrameworkId>,
    pub serial: u64,
}

impl fmt::Display for OfferId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "offer-{}.{}.{}", self.agent.0, self.framework.0, self.serial)
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.framework, self.name)
    }
}

impl fmt::Display for OperationId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.framework {
            Some(framework) => write!(formatter, "{framework}/operation-{}", self.serial),
            None => write!(formatter, "operator/operation-{}", self.serial),
        }
    }
}

macro_rules! debug_as_displayed {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, formatter)
            }
        }
    )*};
}

debug_as_displayed!(AgentId, FrameworkId, Epoch, Version, Session, ProviderId, Name);
debug_as_displayed!(OfferId, TaskId, OperationId);
