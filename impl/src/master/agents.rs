//! The master's end of the agents' links.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use hyper_util::rt::TokioIo;
use reckon_journal::Traffic;
use reckon_protocol::ids::{AgentId, Session};
use reckon_protocol::master::{Input, RegistryStatus};
use reckon_protocol::messages::{FromAgent, Reason, TaskState, ToAgent};
use reckon_wire::decode;
use reckon_wire::ids::id;
use serde_json::json;
use tokio::sync::mpsc::{self, UnboundedSender};

use super::{Handle, Host};
use crate::clock;
use crate::http::{Refusal, Reply, header_text, read_json};
use crate::link::{self, Hello};

/// What a link brings in this time may have been sent before its agent ended.
const LATE_ARRIVALS: Duration = Duration::from_secs(1);
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

pub struct Link {
    hello: Arc<Hello>,
    /// Dropping it closes the connection.
    sender: Option<UnboundedSender<ToAgent>>,
    /// How many messages have come, empty ones too.
    heard: Arc<AtomicU64>,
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
    let link = Link { hello: Arc::new(hello), sender: Some(sender), heard: Arc::default() };
    let (heard, (numbered, session)) = (link.heard.clone(), tokio::sync::oneshot::channel());
    // A task of its own sees the link to its end, even if this request is dropped.
    tokio::spawn(async move {
        let session = match admit(&master, link).await {
            Ok(session) => session,
            Err(refusal) => return drop(numbered.send(Err(refusal))),
        };
        numbered.send(Ok(session)).ok();
        if let Ok(socket) = upgrade.await {
            let deliver = |message| {
                heard.fetch_add(1, Ordering::Relaxed);
                if let Some(message) = message {
                    master.tell(move |host| host.on_agent(agent, session, message));
                }
            };
            if let Err(error) =
                link::carry_with_pings(TokioIo::new(socket), outgoing, deliver).await
            {
                tracing::info!("{agent} is disconnected: {error}");
            }
        }
        master.tell(move |host| host.on_link_closed(agent, session));
    });
    let session = session.await.map_err(|_| super::stopping())??;
    let headers = [(header::CONNECTION, "upgrade".into()), (header::UPGRADE, token)];
    let session = [(link::SESSION_HEADER, session.0.to_string())];
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers, session).into_response())
}

/// Opens the link, unless a live agent in another work directory has the same id.
async fn admit(master: &Handle, mut link: Link) -> Reply<Session> {
    loop {
        let rival;
        (link, rival) = match master.ask(|host| Ok(host.open_link(link))).await? {
            Ok(session) => return Ok(session),
            Err(waiting) => waiting,
        };
        if let Some(first) = await_sign_of_life(master, rival).await? {
            let cause = format!(
                "{} already runs on {} at {}, so one of the two has a copy of the other's work \
                 directory; give a new agent an empty one",
                first.id, first.hostname, first.address
            );
            tracing::warn!("refusing the agent at {}: {cause}", link.hello.address);
            return Err(Refusal(StatusCode::CONFLICT, cause));
        }
        master.tell(move |host| host.close_link(rival));
    }
}

/// The link of a machine that has rebooted looks open, but brings no more pings. Time is counted
/// in looks, so that a master that has been stopped gives no verdict on waking.
async fn await_sign_of_life(master: &Handle, session: Session) -> Reply<Option<Arc<Hello>>> {
    let (mut waited, mut earlier) = (Duration::ZERO, 0);
    while waited < link::PING_INTERVAL + 3 * LATE_ARRIVALS {
        let look = move |host: &mut Host| {
            let link = host.links.get(&session);
            Ok(link.map(|it| (it.hello.clone(), it.heard.load(Ordering::Relaxed))))
        };
        let Some((hello, heard)) = master.ask(look).await? else { break };
        if waited > LATE_ARRIVALS && heard > earlier {
            return Ok(Some(hello));
        }
        tokio::time::sleep(WATCH_INTERVAL).await;
        (waited, earlier) = (waited + WATCH_INTERVAL, heard);
    }
    Ok(None)
}

/// Only one process at a time has a work directory, or listens on an address.
fn is_same_place(old: &Hello, new: &Hello) -> bool {
    match old.directory.zip(new.directory) {
        Some((old, new)) => old == new,
        None => (&old.hostname, old.address) == (&new.hostname, new.address),
    }
}

impl Host {
    /// Gives the link back if the agent has an open one from another place, with that one's session.
    fn open_link(&mut self, link: Link) -> Result<Session, (Link, Session)> {
        let agent = link.hello.id;
        let is_rival = |session: &Session| {
            let old = self.links.get(session).filter(|old| old.sender.is_some());
            old.is_some_and(|old| !is_same_place(&old.hello, &link.hello))
        };
        let own = self.linked_agents.range((agent, Session(0))..=(agent, Session(u64::MAX)));
        if let Some(rival) = own.map(|&(_, session)| session).find(is_rival) {
            return Err((link, rival));
        }
        let session = Session(self.fresh_number());
        self.links.insert(session, link);
        self.linked_agents.insert((agent, session));
        self.journal.links.insert(session, Traffic::default());
        Ok(session)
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
            FromAgent::TaskUpdate { task, status, latest, .. } if is_present => {
                [status, latest].into_iter().for_each(|it| self.log_status(agent, task, it));
            }
            FromAgent::Register(_)
            | FromAgent::Report(_)
            | FromAgent::TaskUpdate { .. }
            | FromAgent::ProviderAbsent(_)
            | FromAgent::Message { .. }
            | FromAgent::OperationUpdate(_) => {}
        }
        self.step(Input::FromAgent { agent, session, message });
    }

    fn on_link_closed(&mut self, agent: AgentId, session: Session) {
        self.step(Input::AgentClosed { agent, session });
        self.links.remove(&session);
        self.linked_agents.remove(&(agent, session));
        self.journal.links.remove(&session);
    }

    pub(super) fn send_to_agent(&mut self, agent: AgentId, session: Session, message: ToAgent) {
        match &message {
            ToAgent::Registered { .. } => self.on_agent_registered(agent, session),
            ToAgent::RunTask(task) | ToAgent::RunExecutor { task, .. } => {
                self.log_task(agent, task)
            }
            ToAgent::AcknowledgeTask { task, .. } => self.retire_if_forgotten(agent, task),
            ToAgent::KillTask(_)
            | ToAgent::ToOwner { .. }
            | ToAgent::Message { .. }
            | ToAgent::Shutdown => {}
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
            Some(RegistryStatus::Admitted | RegistryStatus::Unreachable) | None => {
                (TaskState::Unreachable, "unreachable")
            }
        };
        tracing::warn!("{agent} is {fate}");
        self.retire_all_on(agent, &state.because(Reason::AgentRemoved));
        self.agents.remove(&agent);
        self.announce("AGENT_REMOVED", |_| json!({"agent_id": id(agent)}));
    }
}
