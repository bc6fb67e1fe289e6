//! The v1 executor API: its calls and its events.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use reckon_protocol::ids::{FrameworkId, Name};
use reckon_protocol::messages::{
    ExecutorUpdate, FromExecutor, Reason, TaskSpec, TaskState, TaskStatus, ToExecutor,
};
use reckon_protocol::resources::json::{Format, write_resources};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::ids::{Id, Token, id};
use crate::task::{Payload, SIGNALLED};
use crate::{Result, call_type, decode, drop_nulls, invalid, tagged, unless_empty};

/// A subscription repeats each `TaskInfo`. This label tells its launch from an earlier one of the name.
const LAUNCH_LABEL: &str = "reckon.launch";
/// Every checkpoint and registration repeats the details of its statuses.
const MAX_DETAILS_BYTES: usize = 256 << 10;

pub struct Call {
    pub framework: FrameworkId,
    pub executor: Name,
    /// `None` for a HEARTBEAT.
    pub message: Option<FromExecutor>,
}

#[derive(Deserialize)]
struct Subscription {
    #[serde(default)]
    unacknowledged_tasks: Vec<Json>,
    #[serde(default)]
    unacknowledged_updates: Vec<Json>,
}

#[derive(Deserialize)]
struct Status {
    task_id: Id,
    state: String,
    uuid: Arc<str>,
}

/// Of a status, what its framework gets as the executor has sent it. Typed, so that no executor can
/// put into the master's listings what other clients cannot read.
#[derive(Serialize, Deserialize)]
struct Details {
    message: Option<String>,
    data: Option<String>,
    healthy: Option<bool>,
    labels: Option<Labels>,
}

#[derive(Serialize, Deserialize)]
struct Labels {
    #[serde(default)]
    labels: Vec<Label>,
}

#[derive(Serialize, Deserialize)]
struct Label {
    key: String,
    value: Option<String>,
}

pub fn read_call(json: &Json) -> Result<Call> {
    let message = match call_type(json)? {
        "SUBSCRIBE" => Some(read_subscription(&json["subscribe"])?),
        "UPDATE" => Some(FromExecutor::Update(read_update("update.status", &json["update"])?)),
        "MESSAGE" => {
            Some(FromExecutor::Message(read_data("message.data", &json["message"]["data"])?))
        }
        "HEARTBEAT" => None,
        _ => return Err(invalid("an executor's call is SUBSCRIBE, UPDATE, MESSAGE or HEARTBEAT")),
    };
    Ok(Call {
        framework: decode::<Id>("framework_id", &json["framework_id"])?.framework(),
        executor: Name::from(&*decode::<Id>("executor_id", &json["executor_id"])?.value),
        message,
    })
}

/// Bytes stay in base64 all the way.
pub fn read_data(place: &str, json: &Json) -> Result<Arc<str>> {
    let text: Arc<str> = decode(place, json)?;
    BASE64_STANDARD
        .decode(&*text)
        .map_err(|error| invalid(format!("`{place}` is not base64: {error}")))?;
    Ok(text)
}

fn read_subscription(json: &Json) -> Result<FromExecutor> {
    let Subscription { unacknowledged_tasks, unacknowledged_updates } = decode("subscribe", json)?;
    let launch = |task: &Json| {
        let mut labels = task["labels"]["labels"].as_array().into_iter().flatten();
        let label = labels.rfind(|label| label["key"] == LAUNCH_LABEL);
        let number = label.and_then(|label| label["value"].as_str()?.parse().ok());
        number.ok_or_else(|| invalid("`subscribe.unacknowledged_tasks` must have each task as it was sent, with its labels"))
    };
    let update = |it| read_update("subscribe.unacknowledged_updates.status", it);
    Ok(FromExecutor::Subscribe {
        launches: unacknowledged_tasks.iter().map(launch).collect::<Result<_>>()?,
        updates: unacknowledged_updates.iter().map(update).collect::<Result<_>>()?,
    })
}

fn read_update(place: &str, update: &Json) -> Result<ExecutorUpdate> {
    let json = &update["status"];
    let Status { task_id, state, uuid } = decode(place, json)?;
    let state = match &*state {
        "TASK_STARTING" | "TASK_KILLING" => TaskState::Staging,
        "TASK_RUNNING" => TaskState::Running,
        "TASK_FINISHED" => TaskState::Finished,
        "TASK_FAILED" | "TASK_ERROR" => TaskState::Failed,
        "TASK_KILLED" => TaskState::Killed,
        "TASK_LOST" | "TASK_DROPPED" | "TASK_GONE" => TaskState::Gone,
        _ => return Err(invalid(format!("`{place}.state`: an executor cannot report {state:?}"))),
    };
    Token::read(&uuid)?;
    let details: Details = decode(place, json)?;
    if details.data.is_some() {
        read_data(&format!("{place}.data"), &json["data"])?;
    }
    let mut details = json!(details);
    drop_nulls(&mut details);
    let details = details.to_string();
    if details.len() > MAX_DETAILS_BYTES {
        return Err(invalid(format!(
            "`{place}`: its message, data and labels may take {MAX_DETAILS_BYTES} bytes"
        )));
    }
    let status = TaskStatus { details: Some(details.into()), ..state.into() };
    Ok(ExecutorUpdate { task: Name::from(&*task_id.value), status, uuid })
}

pub fn event(event: &ToExecutor, executor: &TaskSpec, agent_info: &Json) -> Json {
    let framework_info = |spec| {
        let owner = Payload::of(spec).framework;
        json!({"id": id(owner.id), "name": owner.name, "user": owner.user, "checkpoint": true})
    };
    match event {
        ToExecutor::Subscribed => tagged(
            "SUBSCRIBED",
            json!({
                "executor_info": info(executor),
                "framework_info": framework_info(executor),
                "agent_info": agent_info,
                "container_id": container_id(executor.id.launch),
            }),
        ),
        ToExecutor::Launch(spec) => {
            let mut task = Payload::of(spec).info;
            let own = json!({"key": LAUNCH_LABEL, "value": spec.id.launch.to_string()});
            let labels = task["labels"]["labels"].as_array().into_iter().flatten().cloned();
            task["labels"] = json!({"labels": Json::from_iter(labels.chain([own]))});
            (task["resources"], task["executor"]) = (resources(spec), info(executor));
            tagged("LAUNCH", json!({"framework_info": framework_info(spec), "task": task}))
        }
        ToExecutor::Kill(task) => tagged("KILL", json!({"task_id": id(task)})),
        ToExecutor::Acknowledged { task, uuid } => {
            tagged("ACKNOWLEDGED", json!({"task_id": id(task), "uuid": uuid}))
        }
        ToExecutor::Message(data) => tagged("MESSAGE", json!({"data": data})),
        ToExecutor::Shutdown => json!({"type": "SHUTDOWN"}),
    }
}

/// Its `ExecutorInfo`.
pub fn info(executor: &TaskSpec) -> Json {
    let mut info = Payload::of(executor).info;
    info["resources"] = resources(executor);
    drop_nulls(&mut info);
    info
}

/// Each launch that has a process stands for a container.
pub fn container_id(launch: u64) -> Json {
    id(format!("container-{launch}"))
}

/// As `waitpid` gives it, or Mesos's -1 where there is none to give.
pub fn wait_status(status: &TaskStatus) -> i32 {
    match status.reason {
        None => 0,
        Some(Reason::CommandFailed { code: code @ SIGNALLED.. }) => code - SIGNALLED,
        Some(Reason::CommandFailed { code }) => code << 8,
        Some(_) => -1,
    }
}

fn resources(spec: &TaskSpec) -> Json {
    let written = write_resources(&spec.resources, Some(&spec.role), Format::Both);
    unless_empty(written.as_array().into_iter().flatten().cloned())
}

#[test]
fn a_status_is_refused_with_the_field_that_is_wrong() {
    let good =
        json!({"task_id": id("t"), "state": "TASK_RUNNING", "uuid": "AAAAAAAAAAAAAAAAAAAAAA=="});
    assert!(read_update("status", &json!({"status": good})).is_ok());
    let wrong = [
        ("data", json!("*")),
        ("labels", json!("x")),
        ("healthy", json!("y")),
        ("message", json!([1])),
        ("uuid", json!("")),
        ("state", json!("TASK_STAGING")),
    ];
    for (field, value) in wrong {
        let mut update = json!({"status": good});
        update["status"][field] = value;
        assert!(read_update("status", &update).unwrap_err().to_string().contains(field), "{field}");
    }
}
