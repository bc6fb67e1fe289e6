//! Everything that is put on a channel or given to a node.

use reckon_protocol::allocator::{Call, Grant};
use reckon_protocol::ids::{AgentId, FrameworkId, ProviderId, Session, TaskId};
use reckon_protocol::master::OperatorReply;
use reckon_protocol::messages::{
    FrameworkCall, FrameworkEvent, FromAgent, FromProvider, TaskState, ToAgent, ToExecutor, ToOwner,
};
use reckon_protocol::{agent, allocator, master, provider};
use reckon_spec::vocabulary::Observation;
use serde::{Deserialize, Serialize};

use crate::{Actor, Budget, FaultBudget};

/// What travels is delivered as it was sent, but for a grant's serial.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Message {
    Call(CountedCall),
    /// `serial` is 0 until it is delivered.
    Grant {
        grant: Grant,
        serial: u64,
    },
    FromAgent {
        agent: AgentId,
        session: Session,
        message: FromAgent,
    },
    ToAgent {
        session: Session,
        message: ToAgent,
    },
    FromProvider {
        provider: ProviderId,
        session: Session,
        message: FromProvider,
    },
    ToProvider {
        session: Session,
        message: ToOwner,
    },
    FromFramework {
        framework: FrameworkId,
        session: Session,
        call: FrameworkCall,
    },
    ToFramework {
        session: Session,
        event: FrameworkEvent,
    },
    /// It reaches the operator in the step that sends it.
    Reply {
        ticket: u64,
        reply: OperatorReply,
    },

    /// Pushed on a channel to change its connections. It is never delivered.
    Link(LinkChange),
    /// Pushed towards the allocator when the master drops a grant of a shared volume. It is never
    /// delivered: it joins the removal that will release the grant, if that is still queued.
    Dropped(AgentId, FrameworkId),
    /// The node notices that its connection with `peer` has ended, and what was left on it is
    /// lost. An agent, a provider or a framework then connects again in the same step.
    Closed {
        peer: Actor,
        session: Session,
    },

    /// An operator's call, a timer, the end of a registry write, or a deferred call.
    Master(master::Input),
    /// An allocation cycle. Each variant's note gives its order of agents.
    Cycle,
    /// A filter's expiry.
    Allocator(allocator::Input),
    /// An estimate, a retry, or the end of a task's preparation or process.
    Agent(agent::Input),
    /// A step of one of the agent's executors, and the agent's if it hears of it.
    Executor(TaskId, ExecutorMove),
    /// A retry, or the end of a disk's conversion.
    Provider(provider::Input),
    /// The framework decides to make this call.
    Decide(FrameworkCall),
    /// The same, for a call outside its ordinary menu. It costs one of this budget and no other.
    Venture(Budget, FrameworkCall),
    /// The framework's scheduler is replaced by one that connects anew.
    FailOver,

    /// [`Actor::Faults`] chooses it, pays for it and hands it to its victim. A node that crashes
    /// between two effects sends its own `Restart` there.
    Fault(Fault),
    /// A provider goes down with its agent, or the allocator with its master, and starts again.
    Restart,
    /// A provider goes down for good, with its removed agent.
    Halt,
    /// The events of a step that bear on a rule. [`Actor::Observer`] takes them within that step.
    Observed(Vec<Observation>),
}

/// The pattern of the messages that no channel holds. A new variant goes here, or else fails to
/// build wherever queued messages are read.
#[rustfmt::skip]
macro_rules! never_queued {
    () => {
        Message::Reply { .. } | Message::Link(_) | Message::Dropped(..) | Message::Closed { .. }
            | Message::Master(_) | Message::Cycle | Message::Allocator(_) | Message::Agent(_)
            | Message::Provider(_) | Message::Decide(_) | Message::Venture(..) | Message::FailOver
            | Message::Fault(_) | Message::Restart | Message::Halt | Message::Observed(_)
            | Message::Executor(..)
    };
}
pub(crate) use never_queued;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ExecutorMove {
    /// Having read so many more acknowledgements. The rest of its inbox is lost.
    Subscribe { acknowledgements: usize },
    /// It takes the launch that is next in its inbox, and reports this state.
    Start(TaskId, TaskState),
    /// It kills this task, for the KILL or SHUTDOWN that is next.
    Kill(TaskId),
    /// It reads a KILL that finds no task, or a message, which it sends back.
    Read(ToExecutor),
    /// The task comes to run, or ends by itself.
    Advance(TaskId, TaskState),
}

/// A call to the allocator, with what the bound on offers must know of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CountedCall {
    pub call: Call,
    /// The grants that it recovers, each by its offer's serial if anything else may still mention
    /// that offer.
    pub recovers: Vec<Option<u64>>,
    /// For a removal, the dropped grants that it releases. Were they not counted, the allocator
    /// could grant a shared volume without end before it reads the removal.
    pub releases: Vec<(AgentId, FrameworkId)>,
}

impl CountedCall {
    pub(crate) fn new(call: Call, recovers: Vec<Option<u64>>) -> Self {
        Self { call, recovers, releases: Vec::new() }
    }

    pub(crate) fn removes(&self, agent: AgentId, framework: FrameworkId) -> bool {
        self.call == Call::RemoveAgent { agent } || self.call == Call::RemoveFramework { framework }
    }
}

/// No session means every connection of the channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LinkChange {
    /// A new connection begins, and any older one is broken.
    Open(Session),
    /// The sender is gone. Any prefix of what it sent may still arrive.
    Break(Option<Session>),
    /// The sender closes in good order. All that it sent still arrives.
    Finish(Session),
    /// The receiver is gone, and what was on its way is lost.
    Drop(Option<Session>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fault {
    /// The connection of an agent or a provider breaks, and `first` of its two ends notices.
    Disconnect { client: Actor, first: Actor },
    /// Of an agent or a provider. For the master it is a failover.
    Restart(Actor),
    /// The master's patience with the agent ends.
    Unreachable(AgentId),
    /// The agent's connection breaks, and it gets a task from elsewhere, as from another master.
    StrayTask(AgentId),
}

impl Fault {
    pub fn budget(self) -> Budget {
        Budget::Fault(match self {
            Fault::Disconnect { client: Actor::Provider(..), .. } => {
                FaultBudget::ProviderDisconnect
            }
            Fault::Disconnect { .. } => FaultBudget::Disconnect,
            Fault::Restart(Actor::Master) => FaultBudget::MasterFailover,
            Fault::Restart(Actor::Provider(..)) => FaultBudget::ProviderRestart,
            Fault::Restart(_) => FaultBudget::AgentRestart,
            Fault::Unreachable(_) => FaultBudget::Unreachable,
            Fault::StrayTask(_) => FaultBudget::StrayTask,
        })
    }

    /// The node that carries it out.
    pub fn victim(self) -> Actor {
        match self {
            Fault::Disconnect { client: victim, .. } | Fault::Restart(victim) => victim,
            Fault::Unreachable(_) => Actor::Master,
            Fault::StrayTask(agent) => Actor::Agent(agent),
        }
    }
}

impl Message {
    /// The connection that it travels on. The allocator's two queues have only session 0.
    pub fn session(&self) -> Session {
        match self {
            Message::FromAgent { session, .. }
            | Message::ToAgent { session, .. }
            | Message::FromProvider { session, .. }
            | Message::ToProvider { session, .. }
            | Message::FromFramework { session, .. }
            | Message::ToFramework { session, .. } => *session,
            Message::Call(_) | Message::Grant { .. } => Session(0),
            never_queued!() => unreachable!("{self:?} does not travel"),
        }
    }
}
