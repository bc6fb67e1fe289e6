//! The master: it turns grants into offers, accepts what frameworks and operators ask for, and
//! keeps a view of each agent that the agent's own reports correct.

mod accept;
mod executors;
mod frameworks;
mod io;
mod launch;
mod offers;
mod operations;
mod operator;
mod questions;
mod registration;
mod registry;
mod removal;
mod state;
mod tasks;
mod timers;
mod view;

pub use accept::{Seam, Seams};
pub use io::{Effect, Input, OperatorCall, OperatorReply, RegistryWrite};
pub use registry::{Registry, RegistryChange, RegistryStatus};
pub use state::{AgentRecord, FrameworkRecord, KnownAgent, Master, OperationRecord, TaskRecord};
pub use timers::Timer;

use crate::allocator::{Allocation, Call};
use crate::ids::{AgentId, FrameworkId, Session};
use crate::messages::{FrameworkEvent, FromAgent, ToAgent};
use crate::outbox::{FailedCheck, Outbox, Result};
use crate::outcomes;
use crate::resources::{Pool, Resources};

outcomes!("master":
    AllocatorPaused, AllocatorResumed,
    AgentAdded, AgentReregistered, RegistrationWaits, AgentShutDown, AgentDisconnected,
    OldAgentMessageDiscarded, AgentMarkedUnreachable, AgentMarkedGone,
    TargetSet, ProviderAbsent, AskedAboutOperations, AskedAboutTasks,
    GrantOffered, GrantHandedBack, GrantOfRemovedPartyDropped, OfferRescinded, OfferDeclined,
    OffersInvalid, LaunchAccepted, LaunchInvalid, SharedCopyAdded,
    OperationConverted, OperationHeld, SharedVolumeDestroyed, OperationInvalid,
    TaskEnded, TaskForgotten, KillSent, KillSentAgain,
    OperationEnded, OperationEndedBySnapshot, DiskConverted, OperationForgotten,
    FrameworkAdded, FrameworkResubscribed, FrameworkDisconnected, OldFrameworkCallDiscarded,
    FrameworkUpdated, Suppressed, Revived, FrameworkTornDown, FrameworkRemoved,
    QuestionAnswered, QuestionWaits,
    OperatorOperationSent, OperatorRefused, QuotaSet, WeightSet,
    AgentDeactivated, AgentReactivated, AgentHasUnknownTask,
    ExecutorLaunched, ExecutorJoined, ExecutorEnded, MessageToExecutor, MessageToFramework,
);

type Out = Outbox<Effect>;

impl Master {
    /// A master that has read the registry, and knows nothing else.
    pub fn new(registry: Registry) -> Self {
        Self { registry, ..Self::default() }
    }

    pub fn step(&mut self, input: Input, seams: Seams, out: &mut Out) -> Result {
        match input {
            Input::Started => self.start(out),
            Input::FromAgent { agent, session, message } => {
                self.on_agent_message(agent, session, message, out)?;
            }
            Input::AgentClosed { agent, session } => self.on_agent_closed(agent, session, out)?,
            Input::AgentTimedOut(agent) => self.begin_marking_unreachable(agent, out)?,
            Input::FromFramework { framework, session, call } => {
                self.on_framework_call(framework, session, call, seams, out)?;
            }
            Input::FrameworkClosed { framework, session } => {
                if self.framework_session(framework) == Some(session) {
                    self.disconnect_framework(framework, out)?;
                }
            }
            Input::RemoveFramework(framework) => self.tear_down(framework, out)?,
            Input::Grant { grant, serial } => self.on_grant(grant, serial, out)?,
            Input::FromOperator { ticket, call } => {
                self.on_operator_call(ticket, call, out)?;
            }
            Input::RegistryWritten(write) => self.on_registry_written(write, out)?,
            Input::Deferred(call) => out.call(call),
        }
        Ok(())
    }

    /// What is left of an old connection can arrive after a new one has begun. It is discarded,
    /// because the agent says it all again after its new registration.
    fn on_agent_message(
        &mut self,
        agent: AgentId,
        session: Session,
        message: FromAgent,
        out: &mut Out,
    ) -> Result {
        let is_registration = matches!(message, FromAgent::Register(_));
        if !is_registration && self.agent_session(agent) != Some(session) {
            out.note(Outcome::OldAgentMessageDiscarded);
            return Ok(());
        }
        match message {
            FromAgent::Register(registration) => {
                self.on_register(agent, session, registration, out)
            }
            FromAgent::Report(snapshots) => snapshots
                .into_iter()
                .try_for_each(|snapshot| self.on_snapshot(agent, snapshot, out)),
            FromAgent::ProviderAbsent(provider) => {
                out.note(Outcome::ProviderAbsent);
                let pool = Pool::Provider(provider);
                let record = self.agent_mut(agent)?;
                record.versions.remove(&pool);
                let view = record.view.with_pool(&pool, &Resources::default())?;
                self.adopt_view(agent, view, out)
            }
            FromAgent::TaskUpdate { task, status, latest, is_executor: false } => {
                self.on_task_update(agent, task, status, latest, out)
            }
            FromAgent::TaskUpdate { task, status, latest, is_executor: true } => {
                self.on_executor_update(agent, task, status, latest, out)
            }
            FromAgent::Message { executor, data } => {
                self.pass_to_framework(agent, executor, data, out);
                Ok(())
            }
            FromAgent::OperationUpdate(update) => self.on_operation_update(agent, update, out),
        }
    }

    pub(crate) fn agent(&self, agent: AgentId) -> Result<&AgentRecord> {
        self.agents.get(&agent).ok_or_else(|| FailedCheck(format!("{agent} is unknown")))
    }

    pub(crate) fn agent_mut(&mut self, agent: AgentId) -> Result<&mut AgentRecord> {
        self.agents.get_mut(&agent).ok_or_else(|| FailedCheck(format!("{agent} is unknown")))
    }

    pub(crate) fn framework_mut(&mut self, framework: FrameworkId) -> Result<&mut FrameworkRecord> {
        let unknown = || FailedCheck(format!("{framework} is unknown"));
        self.frameworks.get_mut(&framework).ok_or_else(unknown)
    }

    /// The connection on which the agent is registered, if there is one.
    pub fn agent_session(&self, agent: AgentId) -> Option<Session> {
        self.agents.get(&agent).filter(|record| record.connected)?;
        Some(self.known_agents.get(&agent)?.session)
    }

    /// Whether the agent's resources may be offered.
    pub fn is_active(&self, agent: AgentId) -> bool {
        self.agent_session(agent).is_some() && !self.registry.deactivated.contains(&agent)
    }

    /// The connection on which the framework is subscribed, if there is one.
    pub fn framework_session(&self, framework: FrameworkId) -> Option<Session> {
        let record = self.frameworks.get(&framework)?;
        record.connected.then_some(record.session)
    }

    /// A disconnected agent is told nothing. Its next registration shows what it has missed.
    fn tell_agent(&self, agent: AgentId, message: ToAgent, out: &mut Out) {
        if let Some(session) = self.agent_session(agent) {
            out.push(Effect::ToAgent { agent, session, message });
        }
    }

    /// A disconnected framework is told nothing. It reconciles when it is back.
    pub(crate) fn tell_framework(
        &self,
        framework: FrameworkId,
        event: FrameworkEvent,
        out: &mut Out,
    ) {
        if let Some(session) = self.framework_session(framework) {
            out.push(Effect::ToFramework { framework, session, event });
        }
    }
}

impl Out {
    pub(crate) fn call(&mut self, call: Call) {
        self.push(Effect::ToAllocator(call));
    }

    pub(crate) fn recover(&mut self, agent: AgentId, allocation: Allocation) {
        if !allocation.resources.is_empty() {
            self.call(Call::Recover { agent, allocation, filter: None });
        }
    }

    fn reply(&mut self, ticket: u64, reply: OperatorReply) {
        self.push(Effect::ToOperator { ticket, reply });
    }
}
