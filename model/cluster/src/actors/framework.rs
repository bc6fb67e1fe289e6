//! A framework: what it makes of the master's events, and what its own calls change.

mod blunders;
mod calls;
mod forms;

use reckon_protocol::allocator::{Allocation, Profile};
use reckon_protocol::ids::FrameworkId;
use reckon_protocol::messages::{
    FrameworkCall, FrameworkEvent, OperationState, Question, Request, Subject, TaskState,
};
use reckon_spec::events::Event;
use reckon_spec::history::FrameworkHistory;

pub(crate) use calls::choices;

use super::builder::{Builder, Variants};
use crate::{Actor, Body, Budget, Framework, FrameworkSpec, Launched, Message, Presence};

impl Framework {
    pub(crate) fn new(spec: &FrameworkSpec) -> Self {
        let (roles, capabilities) = (spec.roles.clone(), spec.capabilities);
        let profile = Profile { roles, capabilities, ..Profile::default() };
        let history = FrameworkHistory { profile, ..FrameworkHistory::default() };
        Self {
            history,
            principal: spec.principal.clone(),
            may: spec.may.clone(),
            ..Self::default()
        }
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
    fn note(&mut self, event: Event) {
        self.builder.note(self.builder.cluster.spec.framework_step(event, &mut self.state.history));
    }

    /// A SUBSCRIBE takes a new connection. Offers do not outlive the old one.
    fn call(&mut self, call: FrameworkCall) {
        if let FrameworkCall::Subscribe { principal, .. } = &call {
            self.note(Event::Disconnects);
            let state = &mut self.state;
            (state.presence, state.offers) = Default::default();
            state.principal = principal.clone();
            self.builder.connect(Actor::Master, &mut state.session);
        }
        self.note(Event::Calls(&call));
        let (framework, session) = (self.id, self.state.session);
        self.builder.send(Actor::Master, Message::FromFramework { framework, session, call });
    }

    pub fn subscribe(&mut self) {
        let (profile, principal) =
            (self.state.history.profile.clone(), self.state.principal.clone());
        self.call(FrameworkCall::Subscribe { profile, principal });
    }

    pub fn fail_over(&mut self) {
        self.state.may.spend(Budget::Failover);
        self.subscribe();
    }

    fn leave(&mut self) {
        let state = &mut self.state;
        self.builder.close(Actor::Master, state.session);
        (state.presence, state.offers) = (Presence::Left, Default::default());
        if !state.may.allow(Budget::AnySubscription) {
            (state.may, state.tasks, state.operations) = Default::default();
        }
    }

    pub fn hear(&mut self, event: FrameworkEvent) {
        self.note(Event::Hears(&event));
        let state = &mut self.state;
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
                let is_meant = |it: &&mut Launched| {
                    it.launch == task.launch || (task.launch == 0 && Some(it.agent) == agent)
                };
                if let Some(launched) = state.tasks.get_mut(&task.name).filter(is_meant) {
                    launched.heard = status.state;
                    if status.state.is_terminal() || status.state == TaskState::Unknown {
                        state.tasks.remove(&task.name);
                    }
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
            FrameworkEvent::AgentLost(_)
            | FrameworkEvent::ExecutorLost { .. }
            | FrameworkEvent::Message { .. } => {}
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

    /// It costs one of this budget and nothing else.
    pub fn venture(&mut self, budget: Budget, call: FrameworkCall) {
        let may = self.state.may.clone();
        self.decide(call);
        self.state.may = may;
        self.state.may.spend(budget);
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
            }
        }
        match call {
            FrameworkCall::Accept { offers, requests, .. } => {
                for request in requests {
                    state.may.spend(calls::budget_of(&request));
                    match (request, offers.first()) {
                        (Request::Launch { task, launch, agent, .. }, _) => {
                            state.tasks.insert(
                                task,
                                Launched { agent, launch, heard: TaskState::Staging },
                            );
                        }
                        (Request::Apply { feedback: Some(name), .. }, Some(offer)) => {
                            state.operations.insert(name, offer.agent);
                        }
                        (Request::Apply { .. }, _) => {}
                    }
                }
            }
            FrameworkCall::Kill { .. } => state.may.spend(Budget::Kill),
            FrameworkCall::Shutdown { .. } => state.may.spend(Budget::Shutdown),
            FrameworkCall::Message { .. } => state.may.spend(Budget::Message),
            FrameworkCall::Suppress(_) => state.may.spend(Budget::Suppress),
            FrameworkCall::UpdateFramework(_) => state.may.spend(Budget::ChangeRoles),
            FrameworkCall::ReconcileAllTasks | FrameworkCall::ReconcileAllOperations => {
                state.may.spend(Budget::Reconcile);
            }
            FrameworkCall::Teardown => self.leave(),
            FrameworkCall::Subscribe { .. }
            | FrameworkCall::Revive(_)
            | FrameworkCall::Decline { .. }
            | FrameworkCall::AcknowledgeTask { .. }
            | FrameworkCall::AcknowledgeOperation { .. }
            | FrameworkCall::Reconcile(_) => {}
        }
    }
}
