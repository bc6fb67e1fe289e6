//! What a framework hears and calls in one step.

use reckon_protocol::ids::{AgentId, FrameworkId, Name, OfferId, OperationId, Session, TaskId};
use reckon_protocol::messages::{
    self, FrameworkCall, FrameworkEvent, OperationState, Reason, Request, TaskState,
};
use reckon_spec::vocabulary::{About, EventKind, Observation, Subject, Topic};

use crate::{Framework, Message, Presence};

pub(super) fn events<'a>(
    id: FrameworkId,
    (state, after): (&Framework, &Framework),
    input: &Message,
    sent: impl Iterator<Item = &'a Message>,
) -> Vec<Observation> {
    let (client, mut events) = (Client { id, state }, Vec::new());
    if let Message::ToFramework { event, .. } = input {
        events.push(client.hears(event));
    } else if matches!(input, Message::FailOver) {
        events.push(bare("framework-failover"));
    }
    let is_connected = state.session != Session(0) && state.presence != Presence::Left;
    let is_replaced = after.session != state.session;
    events.extend((is_connected && is_replaced).then(|| bare("framework disconnects")));
    for message in sent {
        if let Message::FromFramework { call, .. } = message {
            events.extend(client.calls(call));
        }
    }
    let has_left = after.presence == Presence::Left;
    events.extend((is_connected && has_left).then(|| bare("framework disconnects")));
    let owned = |event: Observation| Observation {
        framework: event.kind.is_of_a_client().then_some(id),
        ..event
    };
    events.into_iter().map(owned).collect()
}

fn bare(name: &str) -> Observation {
    Observation::new(EventKind::named(name), [])
}

fn heard(name: &str) -> EventKind {
    EventKind::named(&format!("framework hears {name}"))
}

fn called(name: &str) -> EventKind {
    EventKind::named(&format!("framework calls {name}"))
}

fn offer(id: &OfferId) -> About {
    About::new(Subject::Offer(*id), Some(id.agent))
}

/// A framework before its step.
struct Client<'a> {
    id: FrameworkId,
    state: &'a Framework,
}

impl Client<'_> {
    fn hears(&self, event: &FrameworkEvent) -> Observation {
        let status = |name, about, reason: &Option<Reason>| Observation {
            reason: reason.as_ref().map(Into::into),
            ..Observation::new(heard(name), [about])
        };
        match event {
            FrameworkEvent::Subscribed => Observation::new(heard("SUBSCRIBED"), []),
            FrameworkEvent::Error(_) => Observation::new(heard("ERROR"), []),
            FrameworkEvent::AgentLost(id) => {
                Observation::new(heard("FAILURE"), [About::agent(*id)])
            }
            FrameworkEvent::ExecutorLost { agent, .. } => {
                Observation::new(heard("EXECUTOR_FAILURE"), [About::agent(*agent)])
            }
            FrameworkEvent::Message { agent, .. } => {
                Observation::new(heard("MESSAGE"), [About::agent(*agent)])
            }
            FrameworkEvent::Offer { id, .. } => Observation::new(heard("OFFER"), [offer(id)]),
            FrameworkEvent::Rescind(id) => {
                let after = Vec::from_iter(self.state.offers.get(id).map(|_| heard("OFFER")));
                Observation::new(heard("RESCIND"), [About { after, ..offer(id) }])
            }
            FrameworkEvent::TaskUpdate { agent, task, status: new, .. } => {
                let task = self.task(&task.name, task.launch);
                let about = About { after: self.news_of_task(&task), ..self.on(task, *agent) };
                status(new.state.name(), about, &new.reason)
            }
            FrameworkEvent::OperationUpdate { agent, feedback, status: new, acknowledge } => {
                let serial = acknowledge.as_ref().map(|(id, _)| id.serial);
                let serial = serial.unwrap_or_else(|| self.serial(feedback));
                let after = self.news_of_operation(feedback, serial);
                status(
                    new.state.name(),
                    About { after, ..self.operation(serial, *agent) },
                    &new.reason,
                )
            }
        }
    }

    fn calls(&self, call: &FrameworkCall) -> Vec<Observation> {
        let one = |name, about: Option<About>| vec![Observation::new(called(name), about)];
        match call {
            FrameworkCall::Subscribe { .. } => one("SUBSCRIBE", None),
            FrameworkCall::UpdateFramework(_) => one("UPDATE_FRAMEWORK", None),
            FrameworkCall::Suppress(_) => one("SUPPRESS", None),
            FrameworkCall::Revive(_) => one("REVIVE", None),
            FrameworkCall::Teardown => one("TEARDOWN", None),
            FrameworkCall::Shutdown { agent, .. } => one("SHUTDOWN", Some(About::agent(*agent))),
            FrameworkCall::Message { agent, .. } => one("MESSAGE", Some(About::agent(*agent))),
            FrameworkCall::ReconcileAllTasks => {
                let tasks = self.state.tasks.iter();
                let about = tasks.map(|(name, it)| self.on(self.task(name, it.launch), None));
                vec![Observation::new(called("RECONCILE"), about)]
            }
            FrameworkCall::ReconcileAllOperations => {
                let names = self.state.operations.keys();
                let about = names.map(|name| self.operation(self.serial(name), None));
                vec![Observation::new(called("RECONCILE_OPERATIONS"), about)]
            }
            FrameworkCall::Accept { offers, requests, .. } => self.accepts(offers, requests),
            FrameworkCall::Decline { offers, .. } => {
                vec![Observation::new(called("DECLINE"), offers.iter().map(offer))]
            }
            FrameworkCall::Kill { task, agent } => {
                one("KILL", Some(self.on(self.task(task, 0), *agent)))
            }
            FrameworkCall::AcknowledgeTask { agent, task, launch, .. } => {
                one("ACKNOWLEDGE", Some(self.on(self.task(task, *launch), Some(*agent))))
            }
            FrameworkCall::AcknowledgeOperation { agent, serial, .. } => {
                one("ACKNOWLEDGE_OPERATION_STATUS", Some(self.operation(*serial, Some(*agent))))
            }
            FrameworkCall::Reconcile(questions) => self.asks(questions),
        }
    }

    /// The ACCEPT, and then each of its requests.
    fn accepts(&self, offers: &[OfferId], requests: &[Request]) -> Vec<Observation> {
        let request = |request: &Request| match request {
            Request::Launch { task, launch, agent, .. } => Observation::new(
                called("LAUNCH"),
                [self.on(self.task(task, *launch), Some(*agent))],
            ),
            Request::Apply { serial, operation, .. } => {
                let about = self.operation(*serial, offers.first().map(|it| it.agent));
                Observation::new(called(operation.name()), [about])
            }
        };
        let mut events = Vec::from_iter(requests.iter().map(request));
        let about = offers.iter().map(offer).chain(events.iter().flat_map(|it| it.about.clone()));
        events.insert(0, Observation::new(called("ACCEPT"), about));
        events
    }

    /// Mesos has one call for tasks, and one for operations.
    fn asks(&self, questions: &[messages::Question]) -> Vec<Observation> {
        let about = questions.iter().map(|question| match &question.subject {
            messages::Subject::Task(name) => self.on(self.task(name, 0), question.agent),
            messages::Subject::Operation(name) => self.operation(self.serial(name), question.agent),
        });
        let (tasks, operations): (Vec<_>, _) =
            about.partition(|it| it.subject.topic() == Topic::Task);
        let calls = [("RECONCILE", tasks), ("RECONCILE_OPERATIONS", operations)].into_iter();
        let made = calls.filter(|(_, about)| !about.is_empty());
        made.map(|(name, about)| Observation::new(called(name), about)).collect()
    }

    /// A name with launch 0 means its latest launch that has not ended, or else its latest.
    fn task(&self, name: &Name, launch: u64) -> TaskId {
        let launches = self.state.history.tasks.iter();
        let meant = launches.filter(|(id, _)| launch == 0 && id.name == *name);
        let latest = meant.max_by_key(|(id, it)| (!it.status.state.is_terminal(), id.launch));
        let launch = latest.map_or(launch, |(id, _)| id.launch);
        TaskId { framework: self.id, name: name.clone(), launch }
    }

    /// On the agent that it was launched on, or else the one that the message names.
    fn on(&self, task: TaskId, named: Option<AgentId>) -> About {
        let agent = self.state.history.tasks.get(&task).map(|entry| entry.agent);
        About::new(Subject::Task(task), agent.or(named))
    }

    /// That of the latest operation of this name that has not ended, or else of the latest, or 0.
    fn serial(&self, name: &Name) -> u64 {
        let named = self.state.history.operations.iter().filter(|((it, _), _)| it == name);
        let latest = named.max_by_key(|(_, it)| it.state == OperationState::Pending);
        latest.map_or(0, |((_, serial), _)| *serial)
    }

    fn operation(&self, serial: u64, named: Option<AgentId>) -> About {
        let mut known = self.state.history.operations.iter();
        let agent = known.find(|((_, it), _)| *it == serial).map(|(_, entry)| entry.agent);
        let id = OperationId { framework: Some(self.id), serial };
        About::new(Subject::Operation(id), agent.or(named))
    }

    fn news_of_task(&self, task: &TaskId) -> Vec<EventKind> {
        let Framework { tasks, history, .. } = self.state;
        let entry = history.tasks.get(task);
        // In the history, `Unreachable` stands for doubt, and need not have been heard.
        let learned = entry.map(|it| it.status.state).filter(|it| *it != TaskState::Unreachable);
        let live = tasks.get(&task.name).filter(|it| it.launch == task.launch);
        let latest = live.map(|it| it.heard).or(learned).map(|state| {
            if state == TaskState::Staging { called("LAUNCH") } else { heard(state.name()) }
        });
        let killed = entry.is_some_and(|it| it.is_killing).then(|| called("KILL"));
        let is_asked = history.asked.contains(&messages::Subject::Task(task.name.clone()));
        [latest, killed, is_asked.then(|| called("RECONCILE"))].into_iter().flatten().collect()
    }

    fn news_of_operation(&self, name: &Name, serial: u64) -> Vec<EventKind> {
        let history = &self.state.history;
        let is_shared = history.operations.keys().filter(|(it, _)| it == name).count() > 1;
        let learned = history.operations.get(&(name.clone(), serial)).map(|it| it.state);
        // Under a name that several have had, `Unknown` stands for doubt as well.
        let latest = learned.filter(|it| !is_shared || *it != OperationState::Unknown).map(|it| {
            if it == OperationState::Pending { called("ACCEPT") } else { heard(it.name()) }
        });
        let is_asked = history.asked.contains(&messages::Subject::Operation(name.clone()));
        latest.into_iter().chain(is_asked.then(|| called("RECONCILE_OPERATIONS"))).collect()
    }
}
