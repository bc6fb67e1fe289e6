//! One of the trace's frameworks on a live master: what it holds, and what it makes of an event.

use std::collections::BTreeMap;
use std::sync::Arc;

use reckon_audit::client::Client;
use reckon_protocol::allocator::{Allocation, Profile};
use reckon_protocol::ids::{AgentId, FrameworkId, Name, OfferId, OperationId, TaskId};
use reckon_protocol::messages::{
    FrameworkCall, FrameworkEvent, OperationState, OperationStatus, Reason, TaskState, TaskStatus,
};
use reckon_protocol::resources::Pool;
use reckon_spec::history::FrameworkHistory;
use reckon_wire::events::{Event, OperationUpdate, TaskUpdate};
use reckon_wire::ids::Id;

use crate::fit::Fit;

/// Stands for any agent that has no part in the trace.
pub const OTHER_AGENT: AgentId = AgentId(0);

#[derive(Default)]
pub struct Framework {
    /// As the master spells it, once it has answered a SUBSCRIBE.
    pub id: Option<String>,
    pub principal: Option<Arc<str>>,
    pub stream: Option<Stream>,
    pub history: FrameworkHistory,
    /// The offers that it has heard of, and neither answered nor seen rescinded.
    pub offers: BTreeMap<OfferId, Allocation>,
    /// The master's id of every offer that it has had. An offer's serial is its position, from 1.
    pub offer_ids: Vec<String>,
    /// The statuses that come with a `uuid`.
    pub receipts: Vec<Receipt>,
    /// How many of its operations the master has refused.
    pub refusals: usize,
    /// The tasks that were never launched, and that the master has answered for.
    pub answers: Vec<Name>,
}

pub struct Stream {
    pub id: String,
    /// Tells its events from those of an earlier one.
    pub number: usize,
    pub client: Client,
}

pub struct Receipt {
    /// The call that acknowledges the status.
    pub call: FrameworkCall,
    pub name: Name,
    pub uuid: String,
    pub is_acknowledged: bool,
    /// Whether the protocol has a status like it, so that the trace says when to acknowledge it.
    pub is_in_protocol: bool,
}

impl Framework {
    pub fn is_subscribed(&self) -> bool {
        self.stream.is_some() && self.history.subscribed
    }

    /// Whether the master may make it an offer.
    pub fn is_open(&self) -> bool {
        let Profile { roles, suppressed, .. } = &self.history.profile;
        self.is_subscribed() && roles != suppressed
    }

    pub fn hang_up(&mut self) {
        self.offers.clear();
        self.stream.take().into_iter().for_each(|stream| stream.client.shut_down());
    }

    /// Takes note of an event. Returns it in the protocol's terms, if it has any and if it is clear
    /// what the event is about.
    pub fn hear(&mut self, me: FrameworkId, event: Event, fit: &Fit) -> Option<FrameworkEvent> {
        let agent = |id: &Id| fit.agent_of(&id.value).unwrap_or(OTHER_AGENT);
        Some(match event {
            Event::Subscribed(id) => {
                self.id = Some(id.value);
                FrameworkEvent::Subscribed
            }
            Event::Offer(offer) => {
                self.offer_ids.push(offer.id.value);
                let serial = self.offer_ids.len() as u64;
                let id = OfferId { agent: agent(&offer.agent), framework: me, serial };
                let (role, resources) = (offer.role, offer.resources);
                let held =
                    Allocation { framework: me, role: role.clone(), resources: resources.clone() };
                self.offers.insert(id, held);
                FrameworkEvent::Offer { id, role, resources }
            }
            Event::Rescind(text) => {
                let id =
                    *self.offers.keys().find(|&&id| self.offer_text(id) == Some(&text.value))?;
                self.offers.remove(&id);
                FrameworkEvent::Rescind(id)
            }
            Event::Task(update) => {
                self.hear_of_task(me, update.agent_id.as_ref().map(agent), update)?
            }
            Event::Operation(update) => {
                self.hear_of_operation(me, update.agent_id.as_ref().map(agent), update)?
            }
            Event::AgentLost(id) => FrameworkEvent::AgentLost(agent(&id)),
            Event::Error(message) => {
                self.hang_up();
                FrameworkEvent::Error(message.into())
            }
        })
    }

    pub fn offer_text(&self, offer: OfferId) -> Option<&String> {
        self.offer_ids.get(usize::try_from(offer.serial).ok()?.checked_sub(1)?)
    }

    /// The latest receipt that this call means, whichever agent it names.
    pub fn receipt(&self, call: &FrameworkCall) -> Option<usize> {
        use FrameworkCall::{AcknowledgeOperation, AcknowledgeTask};

        self.receipts.iter().rposition(|receipt| match (&receipt.call, call) {
            (
                AcknowledgeTask { task: a, state: x, .. },
                AcknowledgeTask { task: b, state: y, .. },
            ) => (a, x) == (b, y),
            (AcknowledgeOperation { serial: a, .. }, AcknowledgeOperation { serial: b, .. }) => {
                a == b
            }
            _ => false,
        })
    }

    fn keep(&mut self, call: FrameworkCall, name: &Name, uuid: String, is_in_protocol: bool) {
        if self.receipts.iter().all(|it| it.uuid != uuid) {
            let name = name.clone();
            self.receipts.push(Receipt {
                call,
                name,
                uuid,
                is_acknowledged: false,
                is_in_protocol,
            });
        }
    }

    fn hear_of_task(
        &mut self,
        framework: FrameworkId,
        agent: Option<AgentId>,
        update: TaskUpdate,
    ) -> Option<FrameworkEvent> {
        use TaskState::{GoneByOperator, Staging, Unknown, Unreachable};

        let (name, state) = (Name::from(&*update.task_id.value), update.state());
        let launches = self.history.tasks.keys().filter(|id| id.name == name);
        let launches = Vec::from_iter(launches.map(|id| id.launch));
        let Some(&launch) = launches.last() else {
            self.answers.push(name);
            return None;
        };
        if let Some((agent, uuid)) = agent.zip(update.uuid.clone()) {
            let (task, state) = (name.clone(), state.unwrap_or(Staging));
            let call = FrameworkCall::AcknowledgeTask { agent, task, launch, state };
            self.keep(call, &name, uuid, state != Staging);
        }
        // A status does not say which launch of its name it is about.
        let state = state.filter(|_| launches.len() == 1)?;
        let is_of_no_record =
            update.is_answer() && matches!(state, Unknown | Unreachable | GoneByOperator);
        let task = TaskId { framework, name, launch: if is_of_no_record { 0 } else { launch } };
        let status = TaskStatus {
            state,
            reason: update.is_answer().then_some(Reason::Reconciliation),
            details: None,
        };
        Some(FrameworkEvent::TaskUpdate { agent, task, status, acknowledge: update.uuid.is_some() })
    }

    fn hear_of_operation(
        &mut self,
        framework: FrameworkId,
        agent: Option<AgentId>,
        update: OperationUpdate,
    ) -> Option<FrameworkEvent> {
        let (state, feedback) = (update.state()?, Name::from(&*update.operation_id?.value));
        let serials = self.history.operations.keys().filter(|(name, _)| *name == feedback);
        let serials = Vec::from_iter(serials.map(|(_, serial)| *serial));
        let pool = update
            .resource_provider_id
            .map_or(Pool::Default, |it| Pool::Provider((*it.value).into()));
        let mut acknowledge = None;
        if let Some((agent, uuid)) = agent.zip(update.uuid) {
            let call =
                |serial| FrameworkCall::AcknowledgeOperation { agent, serial, pool: pool.clone() };
            let has_none = |serial: &&u64| self.receipt(&call(**serial)).is_none();
            let serial = *serials.iter().find(has_none).or(serials.last())?;
            self.keep(call(serial), &feedback, uuid.value, state != OperationState::Pending);
            acknowledge = Some((OperationId { framework: Some(framework), serial }, pool));
        }
        // The master's own statuses are refusals, or else say what it knows.
        self.refusals += usize::from(acknowledge.is_none() && state == OperationState::Error);
        let is_answer = acknowledge.is_none() && state != OperationState::Error;
        let status =
            OperationStatus { reason: is_answer.then_some(Reason::Reconciliation), ..state.into() };
        let acknowledge = acknowledge.filter(|_| serials.len() == 1);
        Some(FrameworkEvent::OperationUpdate { agent, feedback, status, acknowledge })
    }
}
