//! `POST /api/v1/scheduler`.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::IntoResponse;
use reckon_protocol::allocator::refusal_time;
use reckon_protocol::ids::{AgentId, FrameworkId, Name, OfferId, OperationId, Session, TaskId};
use reckon_protocol::master::Input;
use reckon_protocol::messages::{
    FrameworkCall, FrameworkEvent, OperationState, Question, Reason, Request, Subject, TaskState,
};
use reckon_protocol::resources::Pool;
use reckon_wire::accept::{Malformed, Reader};
use reckon_wire::executor::read_data;
use reckon_wire::framework::{FrameworkInfo, Subscription, read_roles};
use reckon_wire::ids::{Id, Token};
use reckon_wire::{Number, call_type, decode, tagged, warn_of_ignored};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::frameworks::Subscriber;
use super::{Handle, Host};
use crate::http::stream::EventStream;
use crate::http::{
    Principal, Refusal, Reply, bad_request, header_text, not_supported, read_call,
    require_json_accepted,
};

const STREAM_ID: &str = "mesos-stream-id";
const DEFAULT_REFUSAL_SECONDS: f64 = 5.0;
const UNSUPPORTED: [&str; 3] = ["UNKNOWN", "ACCEPT_INVERSE_OFFERS", "DECLINE_INVERSE_OFFERS"];

/// The body of ACCEPT and of DECLINE.
#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    offer_ids: Vec<Id>,
    #[serde(default)]
    operations: Vec<Json>,
    #[serde(default)]
    filters: Filters,
}

#[derive(Default, Deserialize)]
struct Filters {
    refuse_seconds: Option<Number>,
}

#[derive(Default, Deserialize)]
struct Roles {
    #[serde(default)]
    roles: Vec<String>,
    /// The form before Mesos 1.2.
    role: Option<String>,
}

#[derive(Deserialize)]
struct Named {
    #[serde(alias = "operation_id")]
    task_id: Id,
    agent_id: Option<Id>,
}

#[derive(Deserialize)]
struct ToExecutor {
    agent_id: Id,
    executor_id: Id,
}

#[derive(Deserialize)]
struct Questions {
    #[serde(default, alias = "operations")]
    tasks: Vec<Named>,
}

#[derive(Deserialize)]
struct TaskAcknowledgement {
    agent_id: Id,
    task_id: Id,
    uuid: String,
}

#[derive(Deserialize)]
struct OperationAcknowledgement {
    agent_id: Id,
    resource_provider_id: Option<Id>,
    operation_id: Option<Id>,
    uuid: String,
}

impl Answer {
    fn offers(&self) -> Vec<OfferId> {
        self.offer_ids.iter().map(Id::offer).collect()
    }

    fn filter(&self) -> Option<Duration> {
        refusal_time(self.filters.refuse_seconds.map_or(DEFAULT_REFUSAL_SECONDS, |it| it.0))
    }
}

pub async fn post(
    State(master): State<Handle>,
    Extension(Principal(principal)): Extension<Principal>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let call = read_call(&headers, body).await?;
    let stream_id = header_text(&headers, STREAM_ID).map(str::to_owned);
    if call_type(&call)? != "SUBSCRIBE" {
        let status = master.ask(move |host| host.on_call(&call, stream_id, principal)).await?;
        return Ok(status.into_response());
    }
    require_json_accepted(&headers)?;
    if stream_id.is_some() {
        return Err(bad_request("a SUBSCRIBE must not have a Mesos-Stream-Id header"));
    }
    let subscription = read_subscription(&call, "subscribe", principal)?;
    master.ask(move |host| host.subscribe(subscription, &headers)).await
}

fn read_subscription(call: &Json, name: &str, principal: Option<Arc<str>>) -> Reply<Subscription> {
    let mut subscription: Subscription = decode(name, &call[name])?;
    if call[name].get("offer_constraints").is_some() {
        warn_of_ignored("a framework", "offer_constraints");
    }
    let info = &mut subscription.framework_info;
    info.json = call[name]["framework_info"].clone();
    let outer = call.get("framework_id").map(|id| decode::<Id>("framework_id", id)).transpose()?;
    // An empty id is none, and asks for a new one.
    let outer = outer.filter(|id| !id.value.is_empty());
    info.id.take_if(|id| id.value.is_empty());
    if outer != info.id {
        return Err(bad_request(format!("`framework_id` and `{name}.framework_info.id` differ")));
    }
    if let Some(principal) = principal
        && *info.principal.get_or_insert_with(|| principal.clone()) != principal
    {
        return Err(bad_request(format!("the framework's `principal` must be `{principal}`")));
    }
    Ok(subscription)
}

impl Host {
    fn subscribe(&mut self, subscription: Subscription, headers: &HeaderMap) -> Reply {
        let (mut stream, mut response, closed) = EventStream::open(headers);
        let stream_id = uuid::Uuid::new_v4().to_string();
        let header = HeaderValue::from_str(&stream_id).map_err(bad_request)?;
        response.headers_mut().insert(STREAM_ID, header);
        let profile = match subscription.profile(self.settings.strictness) {
            Ok(profile) => profile,
            Err(why) => {
                stream.send(&tagged("ERROR", json!({"message": why})));
                return Ok(response);
            }
        };
        let (mut info, number) = (subscription.framework_info, self.fresh_number());
        let fresh = || Id { value: FrameworkId(number).to_string() };
        let (framework, session) = (info.id.get_or_insert_with(fresh).framework(), Session(number));
        self.keep_fixed_fields(framework, &mut info);
        let call = FrameworkCall::Subscribe { profile, principal: info.principal.clone() };
        let subscriber = Subscriber { info: Arc::new(info), stream_id, stream, offers: Vec::new() };
        self.subscribers.insert(session, subscriber);
        self.step(Input::FromFramework { framework, session, call });
        let master = self.handle.clone();
        tokio::spawn(async move {
            closed.await.ok();
            master.tell(move |host| host.on_stream_closed(framework, session));
        });
        Ok(response)
    }

    fn keep_fixed_fields(&self, framework: FrameworkId, new: &mut FrameworkInfo) {
        let Some(known) = self.frameworks.get(&framework) else { return };
        // Tasks do not tell a new master of their framework's `checkpoint`.
        let checkpoints =
            if known.registered.is_zero() { &*new } else { &known.info }.checkpoints();
        let is_changed = (&new.user, new.checkpoints()) != (&known.info.user, checkpoints);
        let rule = "a new SUBSCRIBE leaves a framework's `user` and `checkpoint` as they are";
        if self.settings.strictness.check(is_changed, rule).is_err() {
            new.user.clone_from(&known.info.user);
            new.json["checkpoint"] = checkpoints.into();
        }
    }

    fn on_call(
        &mut self,
        json: &Json,
        stream_id: Option<String>,
        principal: Option<Arc<str>>,
    ) -> Reply<StatusCode> {
        let kind = call_type(json)?;
        let framework = decode::<Id>("framework_id", &json["framework_id"])?.framework();
        let (session, info) = self.subscription_of(framework, stream_id, &principal)?;
        let mut status = StatusCode::ACCEPTED;
        self.spellings.clear();
        self.accepts += usize::from(kind == "ACCEPT");
        self.declines += usize::from(kind == "DECLINE");
        let call = match kind {
            "ACCEPT" => self.read_accept(framework, session, &info, &json["accept"])?,
            "UPDATE_FRAMEWORK" => {
                status = StatusCode::OK;
                let update = read_subscription(json, "update_framework", principal)?;
                self.read_update(framework, session, &info, update)?
            }
            // Mesos's allocator ignores these too.
            "REQUEST" => return Ok(status),
            _ => match self.read_other(framework, kind, json)? {
                Some(call) => call,
                None => return Ok(status),
            },
        };
        self.step(Input::FromFramework { framework, session, call });
        if kind == "UPDATE_FRAMEWORK" {
            self.announce_framework("FRAMEWORK_UPDATED", framework);
        }
        Ok(status)
    }

    fn subscription_of(
        &self,
        framework: FrameworkId,
        stream_id: Option<String>,
        principal: &Option<Arc<str>>,
    ) -> Reply<(Session, Arc<FrameworkInfo>)> {
        if !self.frameworks.contains_key(&framework) {
            return Err(bad_request("no framework has this `framework_id`"));
        }
        let session = self.node.master.framework_session(framework);
        let Some((session, subscriber)) =
            session.and_then(|it| Some((it, self.subscribers.get(&it)?)))
        else {
            return Err(Refusal(
                StatusCode::FORBIDDEN,
                "the framework must subscribe first".into(),
            ));
        };
        if principal.is_some() && *principal != subscriber.info.principal {
            return Err(bad_request("the framework belongs to another principal"));
        }
        match stream_id {
            Some(given) if given == subscriber.stream_id => Ok((session, subscriber.info.clone())),
            Some(_) => Err(bad_request("the Mesos-Stream-Id is not of the framework's stream")),
            None => Err(bad_request("the call needs the Mesos-Stream-Id header of its stream")),
        }
    }

    /// `None` for a call that is accepted and ignored, as it is in Mesos.
    fn read_other(
        &mut self,
        framework: FrameworkId,
        kind: &str,
        json: &Json,
    ) -> Reply<Option<FrameworkCall>> {
        let name = &kind.to_ascii_lowercase();
        let (body, strictness) = (&json[name], self.settings.strictness);
        let roles = || {
            let Roles { mut roles, role } =
                if body.is_null() { Roles::default() } else { decode(name, body)? };
            roles.extend(role);
            let ignore = |why: &String| tracing::warn!("ignoring a {kind} of {framework}: {why:?}");
            Reply::Ok(read_roles(&roles).inspect_err(ignore).ok())
        };
        Ok(Some(match kind {
            "TEARDOWN" => FrameworkCall::Teardown,
            "SUPPRESS" => return Ok(roles()?.map(FrameworkCall::Suppress)),
            "REVIVE" => return Ok(roles()?.map(FrameworkCall::Revive)),
            "DECLINE" => {
                let answer: Answer = decode(name, body)?;
                FrameworkCall::Decline { offers: answer.offers(), filter: answer.filter() }
            }
            "KILL" => {
                let Named { task_id, agent_id } = decode(name, body)?;
                if body.get("kill_policy").is_some() {
                    warn_of_ignored("a KILL", "kill_policy");
                }
                let (task, agent) =
                    (Name::from(&*task_id.value), agent_id.map(|id| self.spelled(id)));
                let home = self.node.master.find_task(framework, &task).map(|(home, _)| home);
                let is_elsewhere = agent.zip(home).is_some_and(|(named, home)| named != home);
                if strictness
                    .check(is_elsewhere, "a KILL must name its task's agent, or none")
                    .is_err()
                {
                    return Ok(None);
                }
                FrameworkCall::Kill { task, agent }
            }
            "SHUTDOWN" | "MESSAGE" => {
                let ToExecutor { agent_id, executor_id } = decode(name, body)?;
                let (agent, executor) = (agent_id.agent(), Name::from(&*executor_id.value));
                if kind == "SHUTDOWN" {
                    return Ok(Some(FrameworkCall::Shutdown { agent, executor }));
                }
                FrameworkCall::Message {
                    agent,
                    executor,
                    data: read_data("message.data", &body["data"])?,
                }
            }
            "ACKNOWLEDGE" => {
                let TaskAcknowledgement { agent_id, task_id, uuid } = decode(name, body)?;
                let token = Token::read(&uuid)?;
                let Some(state) = token.task_state() else { return Ok(None) };
                let (agent, task) = (agent_id.agent(), Name::from(&*task_id.value));
                FrameworkCall::AcknowledgeTask { agent, task, launch: token.serial, state }
            }
            "ACKNOWLEDGE_OPERATION_STATUS" => {
                let OperationAcknowledgement { agent_id, resource_provider_id, operation_id, uuid } =
                    decode(name, body)?;
                let provider = resource_provider_id.map(|id| Pool::Provider((*id.value).into()));
                let (serial, pool) =
                    (Token::read(&uuid)?.serial, provider.unwrap_or(Pool::Default));
                let rule = "an acknowledgement must have the `operation_id` of its status";
                strictness.check(operation_id.is_none(), rule).map_err(bad_request)?;
                let (agent, id) =
                    (agent_id.agent(), OperationId { framework: Some(framework), serial });
                let record =
                    self.node.master.agents.get(&agent).and_then(|it| it.operations.get(&id));
                let named = operation_id.map(|id| Name::from(&*id.value));
                let is_misnamed = record.is_some_and(|it| it.spec.tag.feedback != named);
                if strictness.check(is_misnamed, rule).is_err() {
                    return Ok(None);
                }
                FrameworkCall::AcknowledgeOperation { agent, serial, pool }
            }
            "RECONCILE" => {
                let questions = self.questions(decode(name, body)?, Subject::Task);
                questions.unwrap_or(FrameworkCall::ReconcileAllTasks)
            }
            "RECONCILE_OPERATIONS" => {
                let questions = self.questions(decode(name, body)?, Subject::Operation);
                questions.unwrap_or(FrameworkCall::ReconcileAllOperations)
            }
            _ if UNSUPPORTED.contains(&kind) => return Err(not_supported(kind)),
            _ => return Err(bad_request("a call of this `type` is not supported, nor Mesos's")),
        }))
    }

    fn spelled(&mut self, id: Id) -> AgentId {
        let agent = id.agent();
        self.spellings.insert(agent, id.value);
        agent
    }

    fn questions(
        &mut self,
        asked: Questions,
        subject: fn(Name) -> Subject,
    ) -> Option<FrameworkCall> {
        let questions = asked.tasks.into_iter().map(|Named { task_id, agent_id }| Question {
            agent: agent_id.map(|id| self.spelled(id)),
            subject: subject(Name::from(&*task_id.value)),
        });
        Some(Vec::from_iter(questions)).filter(|it| !it.is_empty()).map(FrameworkCall::Reconcile)
    }

    fn read_update(
        &mut self,
        framework: FrameworkId,
        session: Session,
        old: &FrameworkInfo,
        update: Subscription,
    ) -> Reply<FrameworkCall> {
        let profile = update.profile(self.settings.strictness).map_err(bad_request)?;
        let info = Arc::new(update.framework_info);
        if (&info.principal, &info.user) != (&old.principal, &old.user) {
            return Err(bad_request("a framework's `principal` and `user` cannot change"));
        }
        let (is_changed, rule) =
            (info.checkpoints() != old.checkpoints(), "a framework's `checkpoint` cannot change");
        self.settings.strictness.check(is_changed, rule).map_err(bad_request)?;
        self.note_failover_timeout(framework, info.failover());
        self.subscribers.entry(session).and_modify(|it| it.info = info.clone());
        self.frameworks.entry(framework).and_modify(|it| it.info = info);
        Ok(FrameworkCall::UpdateFramework(profile))
    }

    fn read_accept(
        &mut self,
        framework: FrameworkId,
        session: Session,
        info: &FrameworkInfo,
        body: &Json,
    ) -> Reply<FrameworkCall> {
        let answer: Answer = decode("accept", body)?;
        let (offers, agents) = (answer.offers(), &self.node.master.agents);
        let first = offers.first().and_then(|id| agents.get(&id.agent)?.offers.get(id));
        let role = first.map(|offer| offer.role.clone());
        let strictness = self.settings.strictness;
        let mut reader =
            Reader { framework: info, role, strictness, fresh_number: &mut || self.fresh_number() };
        let mut requests: Vec<Request> = Vec::new();
        for read in reader.read(&answer.operations)? {
            match read {
                Ok((request, agent)) => {
                    agent.map(|id| self.spelled(id));
                    requests.push(request);
                }
                Err(malformed) => self.refuse(framework, session, malformed),
            }
        }
        Ok(FrameworkCall::Accept { offers, requests, filter: answer.filter() })
    }

    fn refuse(&mut self, framework: FrameworkId, session: Session, malformed: Malformed) {
        let event = match malformed {
            Malformed::Task { task, agent, why } => FrameworkEvent::TaskUpdate {
                agent: Some(self.spelled(agent)),
                task: TaskId { framework, name: Name::from(&*task.value), launch: 0 },
                status: TaskState::Error.because(Reason::Invalid(why.into())),
                acknowledge: false,
            },
            Malformed::Operation { feedback: Some(feedback), why } => {
                let status = OperationState::Error.because(Reason::Invalid(why.into()));
                FrameworkEvent::OperationUpdate { agent: None, feedback, status, acknowledge: None }
            }
            Malformed::Operation { feedback: None, why } => {
                return tracing::warn!("dropping an operation of {framework}: {why:?}");
            }
        };
        self.send_to_framework(framework, session, event);
    }
}
