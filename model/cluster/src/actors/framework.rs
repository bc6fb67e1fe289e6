//! A framework: what it makes of the master's events, and what its own calls change.

mod blunders;
mod calls;

use reckon_protocol::allocator::{Allocation, Profile};
use reckon_protocol::ids::FrameworkId;
use reckon_protocol::messages::{
    FrameworkCall, FrameworkEvent, OperationState, Question, Request, Subject, TaskState,
};

pub(crate) use calls::choices;

use super::builder::{Builder, Variants};
use crate::{Actor, Body, Budget, Framework, FrameworkSpec, Launched, Message, Presence};

impl Framework {
    pub(crate) fn new(spec: &FrameworkSpec) -> Self {
        let (roles, capabilities) = (spec.roles.clone(), spec.capabilities);
        let profile = Profile { roles, capabilities, ..Profile::default() };
        Self { profile, may: spec.may.clone(), ..Self::default() }
    }
}

pub(super) fn step(builder: Builder, state: &Framework, act: &dyn Fn(&mut Run)) -> Variants {
    let Actor::Framework(id) = builder.me else { unreachable!("{} is no framework", builder.me) };
    let mut run = Run { builder, id, state: state.clone() };
    act(&mut run);
    vec![run.builder.finish(Body::Framework(Box::new(run.state)))]
}

pub(super) struct Run<'a> {
    builder: Builder<'a>,
    id: FrameworkId,
    state: Framework,
}

impl Run<'_> {
    fn call(&mut self, call: FrameworkCall) {
        self.state.history.called(&call);
        let (framework, session) = (self.id, self.state.session);
        self.builder.send(Actor::Master, Message::FromFramework { framework, session, call });
    }

    /// On a new connection. Offers do not outlive the old one.
    pub fn subscribe(&mut self) {
        let state = &mut self.state;
        state.history.disconnected();
        (state.presence, state.offers) = Default::default();
        self.builder.connect(Actor::Master, &mut state.session);
        let profile = state.profile.clone();
        self.call(FrameworkCall::Subscribe { profile, principal: None });
    }

    pub fn fail_over(&mut self) {
        self.state.may.spend(Budget::Failover);
        self.subscribe();
    }

    fn leave(&mut self) {
        let (session, history) = (self.state.session, self.state.history.clone());
        self.builder.close(Actor::Master, session);
        self.state =
            Framework { presence: Presence::Left, session, history, ..Framework::default() };
    }

    pub fn hear(&mut self, event: FrameworkEvent) {
        let state = &mut self.state;
        self.builder.note(self.builder.cluster.spec.framework_hears(&event, &mut state.history));
        match event {
            FrameworkEvent::Subscribed => {
                state.presence = Presence::Subscribed;
                self.reconcile();
            }
            FrameworkEvent::Offer { id, role, resources } => {
                state.offers.insert(id, Allocation { framework: self.id, role, resources });
            }
            FrameworkEvent::Rescind(id) => drop(state.offers.remove(&id)),
            FrameworkEvent::TaskUpdate { agent, task, status, acknowledge } => {
                if status.state.is_terminal() || status.state == TaskState::Unknown {
                    state.tasks.remove(&task.name);
                } else if let Some(launched) = state.tasks.get_mut(&task.name) {
                    launched.heard = status.state;
                }
                if let Some(agent) = agent.filter(|_| acknowledge) {
                    let (task, launch, state) = (task.name, task.launch, status.state);
                    self.call(FrameworkCall::AcknowledgeTask { agent, task, launch, state });
                }
            }
            FrameworkEvent::OperationUpdate { agent, feedback, status, acknowledge } => {
                if !matches!(status.state, OperationState::Pending | OperationState::Unreachable) {
                    state.operations.remove(&feedback);
                }
                if let Some((agent, (id, pool))) = agent.zip(acknowledge) {
                    let serial = id.serial;
                    self.call(FrameworkCall::AcknowledgeOperation { agent, serial, pool });
                }
            }
            FrameworkEvent::AgentLost(_) => {}
            FrameworkEvent::Error(_) => self.leave(),
        }
    }

    fn reconcile(&mut self) {
        let ask = |agent, subject| Question { agent: Some(agent), subject };
        let Framework { tasks, operations, .. } = &self.state;
        let tasks = tasks.iter().map(|(name, it)| ask(it.agent, Subject::Task(name.clone())));
        let operations =
            operations.iter().map(|(name, &agent)| ask(agent, Subject::Operation(name.clone())));
        let questions: Vec<_> = tasks.chain(operations).collect();
        if !questions.is_empty() {
            self.call(FrameworkCall::Reconcile(questions));
        }
    }

    /// It costs one blunder and nothing else, and leaves the profile as it is.
    pub fn blunder(&mut self, call: FrameworkCall) {
        let (may, profile) = (self.state.may.clone(), self.state.profile.clone());
        self.decide(call);
        (self.state.may, self.state.profile) = (may, profile);
        self.state.may.spend(Budget::Blunder);
    }

    pub fn decide(&mut self, call: FrameworkCall) {
        self.call(call.clone());
        let state = &mut self.state;
        if let FrameworkCall::Accept { offers, filter, .. }
        | FrameworkCall::Decline { offers, filter } = &call
        {
            offers.iter().for_each(|offer| drop(state.offers.remove(offer)));
            if filter.is_some() {
                state.may.spend(Budget::Filter);
                state.has_filtered = true;
            }
        }
        match call {
            FrameworkCall::Accept { offers, requests, .. } => {
                for request in requests {
                    state.may.spend(calls::budget_of(&request));
                    match request {
                        Request::Launch { task, agent, .. } => {
                            state.tasks.insert(task, Launched { agent, heard: TaskState::Staging });
                        }
                        Request::Apply { feedback: Some(name), .. } => {
                            state.operations.insert(name, offers[0].agent);
                        }
                        Request::Apply { feedback: None, .. } => {}
                    }
                }
            }
            FrameworkCall::Kill { .. } => state.may.spend(Budget::Kill),
            FrameworkCall::Suppress(roles) => {
                state.may.spend(Budget::Suppress);
                state.profile.suppressed.extend(roles);
            }
            FrameworkCall::Revive(_) => {
                state.profile.suppressed.clear();
                state.has_filtered = false;
            }
            FrameworkCall::UpdateFramework(profile) => {
                state.may.spend(Budget::ChangeRoles);
                state.profile = profile;
            }
            FrameworkCall::ReconcileAllTasks | FrameworkCall::ReconcileAllOperations => {
                state.may.spend(Budget::Reconcile);
            }
            FrameworkCall::Teardown => self.leave(),
            FrameworkCall::Subscribe { .. }
            | FrameworkCall::Decline { .. }
            | FrameworkCall::AcknowledgeTask { .. }
            | FrameworkCall::AcknowledgeOperation { .. }
            | FrameworkCall::Reconcile(_) => {}
        }
    }
}
