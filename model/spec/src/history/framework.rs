//! What a framework has asked for and been told: the state that `contracts.rs` speaks of.

use std::collections::BTreeSet;

use reckon_protocol::allocator::Profile;
use reckon_protocol::collections::{Map, Set};
use reckon_protocol::ids::{AgentId, FrameworkId, Name, OfferId, TaskId};
use reckon_protocol::messages::{
    FrameworkCall, FrameworkEvent, OperationState, OperationStatus, Reason, Request, Subject,
    TaskState, TaskStatus,
};
use reckon_protocol::role::Role;
use serde::{Deserialize, Serialize};

use crate::events::Event;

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
    /// What it has asked about on the present connection, and not heard of since.
    pub asked: Set<Subject>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskEntry {
    pub agent: AgentId,
    /// The most that it has learned. `Unreachable` stands for an answer that may have been about
    /// another launch of the same name.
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
    pub(crate) fn note(&mut self, event: Event) {
        match event {
            Event::Calls(call) => self.called(call),
            Event::Hears(event) => self.heard(event),
            Event::Disconnects => self.disconnected(),
        }
    }

    fn called(&mut self, call: &FrameworkCall) {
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
            FrameworkCall::Reconcile(questions) => {
                for question in questions {
                    self.asked.insert(question.subject.clone());
                }
            }
            FrameworkCall::AcknowledgeTask { .. }
            | FrameworkCall::AcknowledgeOperation { .. }
            | FrameworkCall::Shutdown { .. }
            | FrameworkCall::Message { .. }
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
        let live = self.launches(framework, name).filter(|(_, entry)| entry.status.state.is_live());
        let latest = live.last().map(|(id, _)| id.clone());
        if let Some(entry) = latest.and_then(|id| self.tasks.get_mut(&id)) {
            entry.is_killing = self.subscribed;
        }
    }

    fn launches(
        &self,
        framework: FrameworkId,
        name: &Name,
    ) -> impl Iterator<Item = (&TaskId, &TaskEntry)> {
        let id = |launch| TaskId { framework, name: name.clone(), launch };
        self.tasks.range(id(0)..=id(u64::MAX))
    }

    fn operations_named(&self, name: &Name) -> impl Iterator<Item = &(Name, u64)> {
        self.operations.range((name.clone(), 0)..=(name.clone(), u64::MAX)).map(|(key, _)| key)
    }

    /// A kill or a question may have been lost with the connection.
    fn disconnected(&mut self) {
        (self.subscribed, self.asked) = Default::default();
        let killing = self.tasks.iter().filter(|(_, entry)| entry.is_killing);
        for id in killing.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.tasks.get_mut(&id).into_iter().for_each(|entry| entry.is_killing = false);
        }
    }

    fn heard(&mut self, event: &FrameworkEvent) {
        use FrameworkEvent::*;

        match event {
            Subscribed => self.subscribed = true,
            TaskUpdate { task, status, .. } => {
                self.asked.remove(&Subject::Task(task.name.clone()));
                if let Some(entry) = self.task_meant(event).and_then(|id| self.tasks.get_mut(&id)) {
                    entry.learn(status);
                }
                if status.reason == Some(Reason::Reconciliation) {
                    self.note_answer(task);
                }
            }
            OperationUpdate { feedback, status, .. } => {
                self.asked.remove(&Subject::Operation(feedback.clone()));
                let (keys, status) = match self.operation_meant(event) {
                    Some(key) => (vec![key], status),
                    None => (
                        self.operations_named(feedback).cloned().collect(),
                        &OperationState::Unknown.into(),
                    ),
                };
                for key in keys {
                    self.operations.get_mut(&key).into_iter().for_each(|entry| entry.learn(status));
                }
            }
            Error(_) => self.disconnected(),
            Offer { .. } | Rescind(_) | AgentLost(_) | ExecutorLost { .. } | Message { .. } => {}
        }
    }

    /// A kill that finds no task is answered like a question, and must be repeated.
    fn note_answer(&mut self, task: &TaskId) {
        let launches =
            Vec::from_iter(self.launches(task.framework, &task.name).map(|it| it.0.clone()));
        for id in &launches {
            let Some(entry) = self.tasks.get_mut(id) else { continue };
            entry.is_killing = false;
            if launches.len() > 1 && id != task && entry.status.state.is_live() {
                entry.status = TaskState::Unreachable.into();
            }
        }
    }

    /// The launch that an update is about. An answer about a task that the master does not know
    /// says something only if the question named the agent, and the name was used once.
    pub fn task_meant(&self, event: &FrameworkEvent) -> Option<TaskId> {
        let FrameworkEvent::TaskUpdate { agent, task, .. } = event else { return None };
        if task.launch != 0 {
            return Some(task.clone());
        }
        let (id, entry) = only(self.launches(task.framework, &task.name))?;
        (entry.status.state.is_live() && Some(entry.agent) == *agent).then(|| id.clone())
    }

    /// The operation that an update is about, unless it goes by a name that several have had, or
    /// answers a question that named another agent.
    pub fn operation_meant(&self, event: &FrameworkEvent) -> Option<(Name, u64)> {
        let FrameworkEvent::OperationUpdate { feedback, acknowledge, agent, .. } = event else {
            return None;
        };
        if let Some((id, _)) = acknowledge {
            return Some((feedback.clone(), id.serial));
        }
        let key = only(self.operations_named(feedback))?;
        agent
            .is_none_or(|named| self.operations.get(key).is_some_and(|it| it.agent == named))
            .then(|| key.clone())
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

impl TaskEntry {
    fn learn(&mut self, new: &TaskStatus) {
        use TaskState::{Dropped, Error, GoneByOperator, Running, Staging, Unknown, Unreachable};

        let is_answer = new.reason == Some(Reason::Reconciliation);
        self.is_killing &= !new.state.is_terminal();
        self.status = match (self.status.state, new.state) {
            (_, Staging | Unreachable) | (GoneByOperator, _) => return,
            (Staging | Running | Unreachable, Running) => Running.into(),
            (Staging | Running | Unreachable, _) | (Unknown, Dropped | Error) => new.clone(),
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
