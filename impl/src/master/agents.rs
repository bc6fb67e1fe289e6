//! The master's end of the agents' links, and the timer that gives an absent agent up.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use hyper_util::rt::TokioIo;
use reckon_journal::Traffic;
use reckon_protocol::ids::{AgentId, Session};
use reckon_protocol::master::{Input, RegistryStatus};
use reckon_protocol::messages::{FromAgent, Reason, TaskState, ToAgent};
use serde_json::json;
use tokio::sync::mpsc::{self, UnboundedSender};

use super::{Handle, Host, Timer};
use crate::clock;
use crate::http::{Refusal, Reply, decode, header_text, read_json};
use crate::link::{self, Hello};
use crate::wire::ids::id;

/// The master ignores a timeout during a registry write about the agent.
const TIMEOUT_REPEAT: Duration = Duration::from_millis(200);

pub struct Link {
    hello: Arc<Hello>,
    /// Dropping it closes the connection.
    sender: Option<UnboundedSender<ToAgent>>,
}

pub struct KnownAgent {
    pub hello: Arc<Hello>,
    pub registered: Duration,
    pub has_reported: bool,
}

pub async fn connect(State(master): State<Handle>, mut request: Request) -> Reply {
    let (token, upgrade) = (link::upgrade_token(), hyper::upgrade::on(&mut request));
    let (head, body) = request.into_parts();
    let hello = read_json(&head.headers, body).await?;
    if header_text(&head.headers, "upgrade") != Some(&token) {
        let cause = format!("an agent must be of the master's version, {token}");
        return Err(Refusal(StatusCode::UPGRADE_REQUIRED, cause));
    }
    let hello: Hello = decode("hello", &hello)?;
    let (agent, (sender, outgoing)) = (hello.id, mpsc::unbounded_channel());
    let (numbered, session) = tokio::sync::oneshot::channel();
    // A task of its own sees the link to its end, even if this request is dropped.
    tokio::spawn(async move {
        let opened = master.ask(|host| Ok(host.open_link(hello, sender))).await;
        let Ok(session) = opened else { return };
        numbered.send(session).ok();
        if let Ok(socket) = upgrade.await {
            let deliver = |message| master.tell(move |host| host.on_agent(agent, session, message));
            if let Err(error) = link::carry(TokioIo::new(socket), outgoing, deliver).await {
                tracing::info!("{agent} is disconnected: {error}");
            }
        }
        master.tell(move |host| host.on_link_closed(agent, session));
    });
    let session = session.await.map_err(|_| super::stopping())?;
    let headers = [(header::CONNECTION, "upgrade".into()), (header::UPGRADE, token)];
    let session = [(link::SESSION_HEADER, session.0.to_string())];
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers, session).into_response())
}

impl Host {
    fn open_link(&mut self, hello: Hello, sender: UnboundedSender<ToAgent>) -> Session {
        let session = Session(self.fresh_number());
        self.links.insert(session, Link { hello: Arc::new(hello), sender: Some(sender) });
        self.journal.links.insert(session, Traffic::default());
        session
    }

    pub(super) fn close_link(&mut self, session: Session) {
        self.links.get_mut(&session).map(|link| link.sender.take());
    }

    fn latest_session(&self, agent: AgentId) -> Session {
        self.node.master.known_agents.get(&agent).map(|it| it.session).unwrap_or_default()
    }

    fn on_agent(&mut self, agent: AgentId, session: Session, message: FromAgent) {
        self.journal.count(session, |traffic| traffic.received += 1);
        let is_present = self.node.master.agent_session(agent) == Some(session);
        match &message {
            FromAgent::Register(_) if self.latest_session(agent) < session => {
                self.close_link(self.latest_session(agent));
            }
            FromAgent::Report(_) if is_present => {
                self.agents.get_mut(&agent).into_iter().for_each(|it| it.has_reported = true);
                self.cycles.prompt_on(agent);
            }
            FromAgent::TaskUpdate { task, status, latest } if is_present => {
                [status, latest].into_iter().for_each(|it| self.log_status(agent, task, it));
            }
            _ => {}
        }
        self.step(Input::FromAgent { agent, session, message });
    }

    fn on_link_closed(&mut self, agent: AgentId, session: Session) {
        self.step(Input::AgentClosed { agent, session });
        self.links.remove(&session);
        self.journal.links.remove(&session);
        if self.latest_session(agent) == session {
            self.await_agent(agent);
        }
    }

    pub(super) fn await_agent(&mut self, agent: AgentId) {
        let timer = Timer::AgentAway(agent, self.latest_session(agent));
        self.timers.start(self.settings.agent_timeout, timer);
    }

    pub(super) fn on_agent_away(&mut self, agent: AgentId, session: Session) {
        let master = &self.node.master;
        let is_writing = master.known_agents.get(&agent).is_some_and(|known| known.writes > 0);
        let is_admitted = master.registry.status(agent) == Some(RegistryStatus::Admitted);
        if self.latest_session(agent) == session && (is_admitted || is_writing) {
            self.step(Input::AgentTimedOut(agent));
            self.timers.start(TIMEOUT_REPEAT, Timer::AgentAway(agent, session));
        }
    }

    pub(super) fn send_to_agent(&mut self, agent: AgentId, session: Session, message: ToAgent) {
        match &message {
            ToAgent::Registered { .. } => self.on_agent_registered(agent, session),
            ToAgent::RunTask(spec) => self.log_task(agent, spec),
            ToAgent::AcknowledgeTask { task, .. } => self.retire_if_forgotten(agent, task),
            _ => {}
        }
        self.journal.count(session, |traffic| traffic.sent += 1);
        if let Some(sender) = self.links.get(&session).and_then(|link| link.sender.as_ref()) {
            sender.send(message).ok();
        }
    }

    fn on_agent_registered(&mut self, agent: AgentId, session: Session) {
        let Some(hello) = self.links.get(&session).map(|link| link.hello.clone()) else { return };
        tracing::info!("{agent} has registered from {}", hello.address);
        let earlier = self.agents.get(&agent).map(|known| known.registered);
        let registered = earlier.unwrap_or_else(clock::now);
        self.agents.insert(agent, KnownAgent { hello, registered, has_reported: false });
        if earlier.is_none() {
            self.announce("AGENT_ADDED", |host| json!({"agent": host.list_agent(agent)}));
        }
        self.tasks.drop_unreachable_on(agent);
        let tasks = self.node.master.agents.get(&agent).map(|it| it.tasks.clone());
        for task in tasks.unwrap_or_default().values() {
            self.recover_framework(&task.spec);
            self.log_task(agent, &task.spec);
            self.log_status(agent, &task.spec.id, &task.status);
        }
    }

    pub(super) fn on_agent_removed(&mut self, agent: AgentId) {
        let (state, fate) = match self.node.master.registry.status(agent) {
            Some(RegistryStatus::Gone) => (TaskState::GoneByOperator, "gone"),
            _ => (TaskState::Unreachable, "unreachable"),
        };
        tracing::warn!("{agent} is {fate}");
        self.retire_all_on(agent, &state.because(Reason::AgentRemoved));
        self.agents.remove(&agent);
        self.announce("AGENT_REMOVED", |_| json!({"agent_id": id(agent)}));
    }
}
