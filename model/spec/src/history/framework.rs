//! What a framework has asked for and been told.

use std::collections::BTreeSet;

use reckon_protocol::allocator::Profile;
use reckon_protocol::collections::{Map, Set};
use reckon_protocol::ids::{AgentId, FrameworkId, Name, OfferId, TaskId};
use reckon_protocol::messages::{
    FrameworkCall, FrameworkEvent, OperationState, OperationStatus, Reason, Request, TaskState,
    TaskStatus,
};
use reckon_protocol::role::Role;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FrameworkHistory {
    /// Whether the master has answered on the present connection.
    pub subscribed: bool,
    /// As the calls make it, in the order in which they were sent.
    pub profile: Profile,
    /// The agents on which it has asked for a filter since it last revived all its roles.
    pub filtered: Set<AgentId>,
    pub tasks: Map<TaskId, TaskEntry>,
    /// The operations that asked for feedback, by their name and serial.
    pub operations: Map<(Name, u64), OperationEntry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskEntry {
    pub agent: AgentId,
    /// The most that it has learned.
    pub status: TaskStatus,
    /// Whether a kill on the present connection has had no answer.
    pub is_killing: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OperationEntry {
    pub agent: AgentId,
    /// The most that it has learned.
    pub state: OperationState,
    pub reason: Option<Reason>,
}

impl FrameworkHistory {
    pub fn called(&mut self, call: &FrameworkCall) {
        match call {
            FrameworkCall::Subscribe { profile, .. } | FrameworkCall::UpdateFramework(profile) => {
                self.profile = profile.clone();
                self.profile.suppressed.retain(|role| profile.roles.contains(role));
            }
            FrameworkCall::Accept { offers, requests, filter } => {
                self.note_filter(offers, filter.is_some());
                if let Some(&offer) = offers.first() {
                    requests.iter().for_each(|request| self.note_request(offer, request));
                }
            }
            FrameworkCall::Decline { offers, filter } => self.note_filter(offers, filter.is_some()),
            FrameworkCall::Suppress(roles) => {
                let roles = self.roles_meant(roles);
                self.profile.suppressed.extend(roles);
            }
            FrameworkCall::Revive(roles) => {
                let roles = self.roles_meant(roles);
                self.profile.suppressed.retain(|role| !roles.contains(role));
                if roles == self.profile.roles {
                    self.filtered = Set::new();
                }
            }
            FrameworkCall::Kill { task, .. } => self.note_kill(task),
            FrameworkCall::Teardown => self.disconnected(),
            FrameworkCall::AcknowledgeTask { .. }
            | FrameworkCall::AcknowledgeOperation { .. }
            | FrameworkCall::Reconcile(_)
            | FrameworkCall::ReconcileAllTasks
            | FrameworkCall::ReconcileAllOperations => {}
        }
    }

    /// No roles means all. A call that names a role of another framework means none.
    fn roles_meant(&self, named: &BTreeSet<Role>) -> BTreeSet<Role> {
        let roles = if named.is_empty() { &self.profile.roles } else { named };
        if roles.is_subset(&self.profile.roles) { roles.clone() } else { BTreeSet::new() }
    }

    fn note_filter(&mut self, offers: &[OfferId], has_filter: bool) {
        for offer in offers.iter().filter(|_| has_filter) {
            self.filtered.insert(offer.agent);
        }
    }

    fn note_request(&mut self, offer: OfferId, request: &Request) {
        match request {
            Request::Launch { task, launch, agent, .. } => {
                let id = TaskId { framework: offer.framework, name: task.clone(), launch: *launch };
                let status = TaskState::Staging.into();
                self.tasks.insert(id, TaskEntry { agent: *agent, status, is_killing: false });
            }
            Request::Apply { serial, feedback: Some(name), .. } => {
                let (agent, state) = (offer.agent, OperationState::Pending);
                let entry = OperationEntry { agent, state, reason: None };
                self.operations.insert((name.clone(), *serial), entry);
            }
            Request::Apply { feedback: None, .. } => {}
        }
    }

    fn note_kill(&mut self, name: &Name) {
        let Some(framework) = self.tasks.keys().next().map(|id| id.framework) else { return };
        let latest = self.live_launches(framework, name).last().map(|(id, _)| id.clone());
        if let Some(entry) = latest.and_then(|id| self.tasks.get_mut(&id)) {
            entry.is_killing = self.subscribed;
        }
    }

    fn live_launches(
        &self,
        framework: FrameworkId,
        name: &Name,
    ) -> impl Iterator<Item = (&TaskId, &TaskEntry)> {
        let id = |launch| TaskId { framework, name: name.clone(), launch };
        self.tasks.range(id(0)..=id(u64::MAX)).filter(|(_, entry)| entry.status.state.is_live())
    }

    /// A kill may have been lost with the connection.
    pub fn disconnected(&mut self) {
        self.subscribed = false;
        let killing = self.tasks.iter().filter(|(_, entry)| entry.is_killing);
        for id in killing.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.tasks.get_mut(&id).into_iter().for_each(|entry| entry.is_killing = false);
        }
    }

    pub(crate) fn heard(&mut self, event: &FrameworkEvent) {
        use FrameworkEvent::*;

        match event {
            Subscribed => self.subscribed = true,
            TaskUpdate { status, .. } => {
                let entry = self.task_meant(event).and_then(|id| self.tasks.get_mut(&id));
                entry.into_iter().for_each(|entry| entry.learn(status));
            }
            OperationUpdate { status, .. } => {
                let entry = self.operation_meant(event).and_then(|id| self.operations.get_mut(&id));
                entry.into_iter().for_each(|entry| entry.learn(status));
            }
            Offer { .. } | Rescind(_) | AgentLost(_) | Error(_) => {}
        }
    }

    /// The launch that an update is about. An answer about a task that the master does not know
    /// says something only if the question named the agent.
    pub fn task_meant(&self, event: &FrameworkEvent) -> Option<TaskId> {
        let FrameworkEvent::TaskUpdate { agent, task, .. } = event else { return None };
        if task.launch != 0 {
            return Some(task.clone());
        }
        let mut launches = self.live_launches(task.framework, &task.name);
        launches.find(|(_, entry)| Some(entry.agent) == *agent).map(|(id, _)| id.clone())
    }

    /// The operation that an update is about, unless it goes by a name that several have had.
    pub fn operation_meant(&self, event: &FrameworkEvent) -> Option<(Name, u64)> {
        let FrameworkEvent::OperationUpdate { feedback, acknowledge, .. } = event else {
            return None;
        };
        if let Some((id, _)) = acknowledge {
            return Some((feedback.clone(), id.serial));
        }
        let mut named = self.operations.range((feedback.clone(), 0)..=(feedback.clone(), u64::MAX));
        named.next().filter(|_| named.next().is_none()).map(|(key, _)| key.clone())
    }
}

impl TaskEntry {
    fn learn(&mut self, new: &TaskStatus) {
        use TaskState::{Dropped, Error, GoneByOperator, Running, Staging, Unknown, Unreachable};

        let is_answer = new.reason == Some(Reason::Reconciliation);
        self.is_killing &= !is_answer && !new.state.is_terminal();
        self.status = match (self.status.state, new.state) {
            (_, Staging | Unreachable) | (GoneByOperator, _) => return,
            (Staging | Running, Running) => Running.into(),
            (Staging | Running, _) | (Unknown, Dropped | Error) => new.clone(),
            // An answer to a question lacks the reason, which the status itself now brings.
            (first, second) if first == second && !is_answer => new.clone(),
            _ => return,
        };
    }
}

impl OperationEntry {
    fn learn(&mut self, new: &OperationStatus) {
        use OperationState::{GoneByOperator, Pending, Unknown, Unreachable};

        let is_news = match (self.state, new.state) {
            (_, Pending | Unreachable) | (GoneByOperator, _) => false,
            (Pending | Unknown, _) => true,
            (first, second) => first == second && new.reason != Some(Reason::Reconciliation),
        };
        if is_news {
            (self.state, self.reason) = (new.state, new.reason.clone());
        }
    }
}
