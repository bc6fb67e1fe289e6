//! What a journal holds.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use reckon_protocol::agent::{self, Agent};
use reckon_protocol::allocator::{self, Allocator, Call, Grant};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{ProviderId, Session};
use reckon_protocol::master::{self, Master, RegistryWrite};
use reckon_protocol::provider::{self, Provider};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// One more than that of the segment before, even across a restart.
    pub number: u64,
    /// The number of the first segment that this process wrote. If it is this one, the snapshot
    /// is what the node recovered, before `Started`; otherwise it follows the previous record.
    pub run: u64,
    pub config: Config,
    /// The open connections between master and agent. No two masters use the same session.
    pub links: BTreeMap<Session, Traffic>,
    pub snapshot: Snapshot,
}

/// Messages on one connection so far, as this node's effects and inputs count them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    pub sent: u64,
    pub received: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Snapshot {
    Master(Box<MasterNode>),
    Agent(Box<AgentNode>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MasterNode {
    pub master: Master,
    pub allocator: Allocator,
    pub calls: VecDeque<Call>,
    pub grants: VecDeque<Grant>,
    /// Begun, and not yet handed back.
    pub writes: VecDeque<RegistryWrite>,
    pub deferred: VecDeque<Call>,
}

/// Each provider connects once in a run. No message to or from one is queued at a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentNode {
    pub agent: Agent,
    pub providers: BTreeMap<ProviderId, Provider>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// Since 1970, by the node's clock. It is for people, and orders nothing.
    pub micros: u64,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    Master(master::Input),
    Allocator(allocator::Input),
    Agent(agent::Input),
    Provider(ProviderId, provider::Input),
    /// Comes just before the agent's `Connected`: the master's number for the new connection.
    /// What the agent sends from here on goes there, and what it receives comes from there.
    Link(Session),
}
