//! Frameworks' event streams, and what is listed of them.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use reckon_protocol::ids::{AgentId, FrameworkId, Session};
use reckon_protocol::master::Input;
use reckon_protocol::messages::{FrameworkEvent, OperationState, TaskSpec};
use reckon_wire::executor::wait_status;
use reckon_wire::framework::FrameworkInfo;
use reckon_wire::ids::id;
use reckon_wire::status::{TaskUpdate, operation_status};
use reckon_wire::strictness::Strictness;
use reckon_wire::task::Payload;
use reckon_wire::{object, tagged};
use serde_json::{Value as Json, json};

use super::registry::Write;
use super::{Host, Timer};
use crate::clock;
use crate::http::stream::{EventStream, HEARTBEAT_INTERVAL};

const MOST_PAST_FRAMEWORKS: usize = 50;

pub struct Subscriber {
    pub info: Arc<FrameworkInfo>,
    pub stream_id: String,
    pub stream: EventStream,
    /// Offers that follow one another go out as one event.
    pub offers: Vec<Json>,
}

pub struct KnownFramework {
    pub id: FrameworkId,
    pub info: Arc<FrameworkInfo>,
    /// Both are zero for one that is known only from its tasks.
    pub registered: Duration,
    pub reregistered: Duration,
    pub unregistered: Option<Duration>,
}

impl Subscriber {
    fn send_offers(&mut self) {
        if !self.offers.is_empty() {
            let offers = object([("offers", std::mem::take(&mut self.offers).into())]);
            self.stream.send(&object([("type", "OFFERS".into()), ("offers", offers)]));
        }
    }
}

impl Host {
    pub(super) fn send_to_framework(
        &mut self,
        framework: FrameworkId,
        session: Session,
        event: FrameworkEvent,
    ) {
        let Some(info) = self.subscribers.get(&session).map(|it| it.info.clone()) else { return };
        if self.written_to.last() != Some(&session) {
            self.written_to.push(session);
        }
        let spelled = |agent: AgentId| {
            self.spellings.get(&agent).cloned().unwrap_or_else(|| agent.to_string())
        };
        let event = match event {
            FrameworkEvent::Subscribed => return self.on_subscribed(framework, session, info),
            FrameworkEvent::Offer { id, role, resources } => {
                let ends = self.agents.get(&id.agent).zip(self.subscribers.get_mut(&session));
                if let Some((agent, subscriber)) = ends {
                    subscriber.offers.push(agent.hello.offer(id, &role, &resources, &info));
                }
                return;
            }
            FrameworkEvent::Rescind(offer) => tagged("RESCIND", json!({"offer_id": id(offer)})),
            FrameworkEvent::TaskUpdate { agent, task, status, acknowledge } => {
                let record =
                    agent.and_then(|it| self.node.master.agents.get(&it)?.tasks.get(&task));
                let update = TaskUpdate {
                    executor: record.and_then(|it| it.spec.executor()),
                    host: agent.filter(|_| acknowledge).and_then(|it| self.address_of(it)),
                    task: &task,
                    agent: agent.map(spelled),
                    status: &status,
                    time: clock::now(),
                    is_reported: acknowledge,
                    is_partition_aware: info.has("PARTITION_AWARE"),
                };
                tagged("UPDATE", object([("status", update.json())]))
            }
            FrameworkEvent::OperationUpdate { agent, feedback, status, acknowledge } => {
                let origin = acknowledge.as_ref().map(|(id, pool)| (id.serial, pool));
                // Mesos names no agent for an operation that none has seen.
                let is_hidden = self.settings.strictness == Strictness::Strict
                    && status.state == OperationState::Error;
                let agent = agent.filter(|_| !is_hidden).map(spelled);
                let status =
                    operation_status(Some(&feedback), agent, &status, origin, info.format());
                tagged("UPDATE_OPERATION_STATUS", object([("status", status)]))
            }
            FrameworkEvent::AgentLost(agent) => tagged("FAILURE", json!({"agent_id": id(agent)})),
            FrameworkEvent::ExecutorLost { agent, executor, status } => {
                let (executor, status) = (id(executor.name), wait_status(&status));
                tagged(
                    "FAILURE",
                    json!({"agent_id": id(agent), "executor_id": executor, "status": status}),
                )
            }
            FrameworkEvent::Message { agent, executor, data } => tagged(
                "MESSAGE",
                json!({"agent_id": id(agent), "executor_id": id(executor.name), "data": data}),
            ),
            FrameworkEvent::Error(why) => tagged("ERROR", json!({"message": why})),
        };
        self.send_event(session, &event);
    }

    pub(super) fn address_of(&self, agent: AgentId) -> Option<IpAddr> {
        self.agents.get(&agent).map(|it| it.hello.address.ip())
    }

    /// A new master learns the timeout from the framework's tasks, unless it is stored.
    pub(super) fn note_failover_timeout(&mut self, framework: FrameworkId, timeout: Duration) {
        if self.frameworks.get(&framework).is_none_or(|it| it.info.failover() != timeout) {
            self.failover_timeouts.insert(framework, timeout);
            self.store_failover_timeouts();
        }
    }

    fn store_failover_timeouts(&self) {
        self.registry.send(Write::FailoverTimeouts(self.failover_timeouts.clone())).ok();
    }

    fn send_event(&mut self, session: Session, event: &Json) {
        if let Some(subscriber) = self.subscribers.get_mut(&session) {
            subscriber.send_offers();
            subscriber.stream.send(event);
        }
    }

    pub(super) fn finish_events(&mut self) {
        for session in self.written_to.drain(..) {
            if let Some(subscriber) = self.subscribers.get_mut(&session) {
                subscriber.send_offers();
                subscriber.stream.end_burst();
            }
        }
        self.watchers.iter_mut().for_each(EventStream::end_burst);
    }

    pub(super) fn heartbeat(&mut self, session: Session) {
        if let Some(subscriber) = self.subscribers.get_mut(&session) {
            subscriber.stream.heartbeat();
            self.timers.start(HEARTBEAT_INTERVAL, Timer::Heartbeat(session));
        }
    }

    fn on_subscribed(
        &mut self,
        framework: FrameworkId,
        session: Session,
        info: Arc<FrameworkInfo>,
    ) {
        tracing::info!("{framework} ({:?}) has subscribed", info.name);
        let subscribed = json!({
            "framework_id": id(info.id_text()),
            "heartbeat_interval_seconds": HEARTBEAT_INTERVAL.as_secs_f64(),
            "master_info": self.master_info(),
        });
        self.send_event(session, &tagged("SUBSCRIBED", subscribed));
        self.heartbeat(session);
        // A framework that is new has its id from this very session, and so no tasks.
        if framework.0 != session.0 {
            self.note_failover_timeout(framework, info.failover());
        }
        let (now, earlier) = (clock::now(), self.frameworks.get(&framework));
        let kind = if earlier.is_some() { "FRAMEWORK_UPDATED" } else { "FRAMEWORK_ADDED" };
        let registered = earlier.map(|it| it.registered).filter(|it| !it.is_zero()).unwrap_or(now);
        let known = KnownFramework {
            id: framework,
            info,
            registered,
            reregistered: now,
            unregistered: None,
        };
        self.frameworks.insert(framework, known);
        self.announce_framework(kind, framework);
    }

    pub(super) fn announce_framework(&mut self, kind: &str, framework: FrameworkId) {
        let listed =
            |host: &Host| host.frameworks.get(&framework).map(|it| host.list_framework(it));
        self.announce(kind, |host| json!({"framework": listed(host)}));
    }

    pub(super) fn on_stream_closed(&mut self, framework: FrameworkId, session: Session) {
        if self.subscribers.remove(&session).is_none() {
            return;
        }
        self.step(Input::FrameworkClosed { framework, session });
        self.announce_framework("FRAMEWORK_UPDATED", framework);
    }

    /// An agent has reported this task, whose framework may not have subscribed to this master.
    pub(super) fn recover_framework(&mut self, task: &TaskSpec) {
        let framework = task.id.framework;
        if self.frameworks.contains_key(&framework)
            || self.node.master.completed.contains(&framework)
        {
            return;
        }
        let mut owner = Payload::of(task).framework;
        if let Some(timeout) = self.failover_timeouts.get(&framework) {
            owner.failover_timeout = timeout.as_secs_f64();
        }
        let info = Arc::new(FrameworkInfo::recovered(&owner));
        let [registered, reregistered] = [Duration::ZERO; 2];
        let known =
            KnownFramework { id: framework, info, registered, reregistered, unregistered: None };
        self.frameworks.insert(framework, known);
        self.announce_framework("FRAMEWORK_ADDED", framework);
    }

    pub(super) fn on_torn_down(&mut self, framework: FrameworkId) {
        let Some(known) = self.frameworks.remove(&framework) else { return };
        tracing::info!("{framework} is removed");
        if self.failover_timeouts.remove(&framework).is_some() {
            self.store_failover_timeouts();
        }
        self.retire_ended_of(framework);
        let info = known.info.listed();
        self.announce("FRAMEWORK_REMOVED", |_| json!({"framework_info": info}));
        if self.past_frameworks.len() == MOST_PAST_FRAMEWORKS {
            self.past_frameworks.pop_front();
        }
        self.past_frameworks
            .push_back(KnownFramework { unregistered: Some(clock::now()), ..known });
    }
}
