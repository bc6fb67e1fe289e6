//! What each node holds: an actor of the protocol with its host, or a client.

use std::sync::Arc;

use reckon_protocol::agent::{Agent, Checkpoint};
use reckon_protocol::allocator::{Allocation, Allocator};
use reckon_protocol::collections::{Map, Set};
use reckon_protocol::ids::{AgentId, Name, OfferId, OperationId, ProviderId, Session, TaskId};
use reckon_protocol::master::{Master, RegistryWrite};
use reckon_protocol::messages::{ExecutorUpdate, TaskState, ToExecutor};
use reckon_protocol::provider::Provider;
use reckon_protocol::resources::Resources;
use reckon_spec::history::{AgentHistory, FrameworkHistory, MasterHistory, OwnerHistory};
use reckon_spec::rules::Memory;
use serde::{Deserialize, Serialize};

use crate::{Budgets, CountedCall};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    pub body: Body,
    /// Whether a check has failed here. The node takes no step after it, as Mesos would abort.
    pub aborted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Body {
    Master(Box<MasterHost>),
    Allocator(Box<Allocator>),
    Operator,
    Faults(Budgets),
    Agent(Box<AgentHost>),
    Provider(Box<ProviderHost>),
    Framework(Box<Framework>),
    /// One for each rule.
    Observer(Vec<Memory>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MasterHost {
    pub master: Master,
    /// Registry writes that have begun, oldest first.
    pub writes: Vec<RegistryWrite>,
    pub deferred: Vec<CountedCall>,
    /// What the operator may still do.
    pub operator: Budgets,
    /// How many of the operator's calls were taken on.
    pub tickets: u64,
    /// Only properties read it. It outlives a failover.
    pub history: MasterHistory,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AgentHost {
    pub agent: Agent,
    /// The last `Store`.
    pub disk: Checkpoint,
    /// Only properties read it. It has the volumes' directories, which no handler reads.
    pub history: AgentHistory,
    /// Its latest connection to the master.
    pub session: Session,
    /// The providers' connections that it has heard from, and not seen end.
    pub provider_sessions: Map<ProviderId, Session>,
    pub preparing: Set<TaskId>,
    /// What really runs.
    pub processes: Map<TaskId, Supervision>,
    /// What goes on inside those that are executors.
    pub executors: Map<TaskId, Executor>,
    /// Tasks with no process, for which the agent is owed a `TaskExited`.
    pub vanished: Set<TaskId>,
    /// The estimates that are still to come, next first.
    pub estimates: Vec<Resources>,
    /// Whether the agent has been removed and has ended.
    pub exited: bool,
}

/// A framework's executor. It keeps to the executor API, but may never subscribe, and may exit at
/// any step.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Executor {
    /// Whether it has subscribed since the agent last started.
    pub is_connected: bool,
    /// Sent to it and not yet read, oldest first.
    pub inbox: Vec<ToExecutor>,
    /// Those that run, each with what it last reported.
    pub tasks: Map<TaskId, TaskState>,
    /// The launches of which no update is acknowledged.
    pub launches: Set<TaskId>,
    /// Those that are not acknowledged, oldest first.
    pub updates: Vec<ExecutorUpdate>,
}

/// What the host has been asked to do about a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Supervision {
    /// Nothing since a restart, so its end goes unreported.
    Unwatched,
    Watched,
    Stopping,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProviderHost {
    pub provider: Provider,
    /// The last `Store`.
    pub disk: Provider,
    /// Only properties read it.
    pub history: OwnerHistory,
    /// Its latest connection to the agent.
    pub session: Session,
    /// The operations whose `ConvertDisk` is not yet answered.
    pub converting: Set<OperationId>,
    /// Whether it has ended with its removed agent.
    pub exited: bool,
}

/// A scheduler. It knows only what it has been told.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Framework {
    pub presence: Presence,
    /// Its latest connection to the master.
    pub session: Session,
    /// The one that it last subscribed under.
    pub principal: Option<Arc<str>>,
    pub may: Budgets,
    pub offers: Map<OfferId, Allocation>,
    /// The launches whose end it has not heard of. The answer `Unknown` counts as an end.
    pub tasks: Map<Name, Launched>,
    /// The operations with feedback whose end it has not heard of. `Unknown` counts here too.
    pub operations: Map<Name, AgentId>,
    /// All that it has asked for and heard. Its profile and its filters are here too.
    pub history: FrameworkHistory,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Presence {
    /// It waits for the answer to its SUBSCRIBE.
    #[default]
    Subscribing,
    Subscribed,
    /// It has sent TEARDOWN or been told of an error. Only `any-subscription` brings it back.
    Left,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launched {
    pub agent: AgentId,
    pub launch: u64,
    /// `Staging` until it hears otherwise.
    pub heard: TaskState,
}

impl Node {
    /// An agent's or a provider's latest connection to its server.
    pub(crate) fn session(&self) -> Session {
        if let Body::Agent(host) = &self.body { host.session } else { self.provider().session }
    }
}

macro_rules! accessors {
    ($($name:ident $variant:ident $body:ty;)*) => {
        impl Node {$(
            /// Panics on a node of another kind.
            pub fn $name(&self) -> &$body {
                let Body::$variant(body) = &self.body else {
                    panic!(concat!("not a node of kind ", stringify!($name)))
                };
                body
            }
        )*}
    };
}

accessors! {
    master Master MasterHost;
    allocator Allocator Allocator;
    faults Faults Budgets;
    agent Agent AgentHost;
    provider Provider ProviderHost;
    framework Framework Framework;
    observer Observer [Memory];
}
