//! `TaskInfo` and `ExecutorInfo`, and the part of each that travels through the protocol as a payload.

use std::collections::BTreeMap;
use std::time::Duration;

use reckon_protocol::messages::TaskSpec;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::framework::{FrameworkInfo, Owner};
use super::ids::{Id, check_id, id};
use super::strictness::Strictness;
use super::{Number, warn_of_ignored};

/// Every checkpoint and registration repeats the payloads of its tasks.
const MAX_PAYLOAD_BYTES: usize = 256 << 10;
/// The rest of Mesos's `TaskInfo`.
const IGNORED: [&str; 5] = ["health_check", "check", "limits", "discovery", "data"];
/// As in Mesos.
const DEFAULT_SHUTDOWN_GRACE_PERIOD: Duration = Duration::from_secs(5);
/// A supervisor's exit status for a task that it killed at its `max_completion_time`. No process
/// can give it, and its low byte is what a shell gives for SIGKILL.
pub const OUT_OF_TIME: i32 = 256 + 137;
/// With the signal added, the same for an executor that a signal has ended.
pub const SIGNALLED: i32 = 512;

#[derive(Deserialize)]
pub struct TaskInfo {
    name: String,
    pub task_id: Id,
    pub agent_id: Id,
    #[serde(default)]
    pub resources: Json,
    command: Option<CommandInfo>,
    pub executor: Option<ExecutorInfo>,
    #[serde(default)]
    container: Json,
    #[serde(default)]
    labels: Json,
    #[serde(default)]
    kill_policy: KillPolicy,
    max_completion_time: Option<DurationInfo>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
pub struct ExecutorInfo {
    pub executor_id: Id,
    framework_id: Option<Id>,
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default)]
    name: String,
    #[serde(default)]
    pub resources: Json,
    command: Option<CommandInfo>,
    #[serde(default)]
    container: Json,
    shutdown_grace_period: Option<DurationInfo>,
}

#[derive(Default, Deserialize)]
struct KillPolicy {
    grace_period: Option<DurationInfo>,
}

#[derive(Deserialize)]
struct DurationInfo {
    nanoseconds: Number,
}

#[derive(Deserialize)]
struct CommandInfo {
    user: Option<String>,
    value: Option<String>,
    shell: Option<bool>,
    #[serde(default)]
    arguments: Vec<String>,
    #[serde(default)]
    environment: Environment,
    #[serde(default)]
    uris: Vec<Json>,
}

#[derive(Default, Deserialize)]
struct Environment {
    #[serde(default)]
    variables: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: Option<String>,
}

/// Stored in checkpoints as JSON, so a new field needs a default.
#[derive(Default, Serialize, Deserialize)]
pub struct Payload {
    pub name: String,
    pub labels: Json,
    pub framework: Owner,
    pub command: Command,
    /// An `ExecutorInfo`, or the `TaskInfo` of an executor's task, as it was sent.
    #[serde(default, skip_serializing_if = "Json::is_null")]
    pub info: Json,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Command {
    pub program: String,
    /// From the zeroth on.
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Between SIGTERM and SIGKILL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_period: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_completion_time: Option<Duration>,
    /// An executor is told to stop by an event, and its tasks may have process groups of their own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_executor: bool,
}

impl Payload {
    /// An unreadable one has no program, so its task fails to start.
    pub fn of(spec: &TaskSpec) -> Self {
        serde_json::from_str(&spec.payload).unwrap_or_default()
    }

    fn written(&self) -> Result<String, String> {
        let text = serde_json::to_string(self).map_err(|error| error.to_string())?;
        if text.len() > MAX_PAYLOAD_BYTES {
            return Err(format!(
                "a task's command, labels and data may take {MAX_PAYLOAD_BYTES} bytes"
            ));
        }
        Ok(text)
    }

    /// Whom the task asks to run as.
    pub fn user(&self) -> &str {
        self.command.user.as_deref().unwrap_or(&self.framework.user)
    }
}

impl TaskInfo {
    /// Fails for a task that an agent could not run as it is meant. `json` is all of it.
    pub fn payload(
        &self,
        json: &Json,
        framework: &FrameworkInfo,
        strictness: Strictness,
    ) -> Result<String, String> {
        check_id("task", &self.task_id.value)?;
        check_container(&self.container, strictness)?;
        strictness.check_volumes(&self.resources)?;
        let (command, info) = match (&self.command, &self.executor) {
            (Some(command), None) => (self.read_command(command)?, Json::Null),
            (None, Some(_)) => (Command::default(), json.clone()),
            _ => return Err("a task needs a `command` or an `executor`, and not both".into()),
        };
        let (name, labels) = (self.name.clone(), self.labels.clone());
        Payload { name, labels, framework: owner(framework), command, info }.written()
    }

    fn read_command(&self, command: &CommandInfo) -> Result<Command, String> {
        let ignored = IGNORED.into_iter().filter(|field| self.others.contains_key(*field));
        ignored.for_each(|field| warn_of_ignored("a task", field));
        Ok(Command {
            grace_period: read_duration(
                "kill_policy.grace_period",
                &self.kill_policy.grace_period,
            )?,
            max_completion_time: read_duration("max_completion_time", &self.max_completion_time)?,
            ..command.read()?
        })
    }
}

impl ExecutorInfo {
    /// With the digest of what a later launch must repeat. The master compares the resources itself.
    pub fn payload(
        &self,
        json: &Json,
        framework: &FrameworkInfo,
        strictness: Strictness,
    ) -> Result<(String, u64), String> {
        check_id("executor", &self.executor_id.value)?;
        if self.kind.as_deref() == Some("DEFAULT") {
            return Err("the DEFAULT executor is not supported".into());
        }
        if self.framework_id.as_ref().is_some_and(|it| it.value != framework.id_text()) {
            return Err("the executor's `framework_id` is another framework's".into());
        }
        check_container(&self.container, strictness)?;
        strictness.check_volumes(&self.resources)?;
        let grace_period = read_duration("shutdown_grace_period", &self.shutdown_grace_period)?;
        let command = Command {
            grace_period: grace_period.or(Some(DEFAULT_SHUTDOWN_GRACE_PERIOD)),
            is_executor: true,
            ..self.command.as_ref().ok_or("an executor needs a `command`")?.read()?
        };
        let mut info = json.clone();
        (info["framework_id"], info["resources"]) = (id(framework.id_text()), Json::Null);
        // The command is taken as it was read, so that its defaults may be spelled out or not.
        let mut meant = info.clone();
        (meant["command"], meant["type"]) = (json!(command), Json::Null);
        meant.sort_all_objects();
        let digest = reckon_journal::digest(meant.to_string().as_bytes());
        let (name, labels) = (self.name.clone(), Json::Null);
        Ok((
            Payload { name, labels, framework: owner(framework), command, info }.written()?,
            digest,
        ))
    }
}

fn owner(framework: &FrameworkInfo) -> Owner {
    Owner {
        id: framework.id_text().into(),
        name: framework.name.clone(),
        user: framework.user.clone(),
        failover_timeout: framework.failover_timeout.0,
    }
}

fn check_container(container: &Json, strictness: Strictness) -> Result<(), String> {
    let asked = [&container["docker"], &container["mesos"]["image"], &container["volumes"][0]];
    if asked.iter().any(|part| !part.is_null()) {
        return Err("a `container` with an image or volumes is not supported".into());
    }
    strictness.check(container["type"] == "DOCKER", "a DOCKER container needs `docker`")?;
    if !container.is_null() {
        warn_of_ignored("a task", "container");
    }
    Ok(())
}

fn read_duration(field: &str, given: &Option<DurationInfo>) -> Result<Option<Duration>, String> {
    match given.as_ref().map(|it| it.nanoseconds.0) {
        Some(nanoseconds) if nanoseconds >= 0.0 => {
            Ok(Some(Duration::from_nanos(nanoseconds as u64)))
        }
        Some(_) => Err(format!("a task's `{field}` must not be negative")),
        None => Ok(None),
    }
}

impl CommandInfo {
    fn read(&self) -> Result<Command, String> {
        if !self.uris.is_empty() {
            return Err("fetching `uris` is not supported".into());
        }
        let value = self.value.clone().ok_or("a `command` needs a `value`")?;
        let mut environment = BTreeMap::new();
        for Variable { name, value } in &self.environment.variables {
            let value =
                value.clone().ok_or_else(|| format!("the variable `{name}` has no `value`"))?;
            environment.insert(name.clone(), value);
        }
        let (program, arguments) = match self.shell {
            Some(false) => (value, self.arguments.clone()),
            Some(true) | None => ("/bin/sh".into(), vec!["sh".into(), "-c".into(), value]),
        };
        Ok(Command {
            program,
            arguments,
            environment,
            user: self.user.clone(),
            ..Command::default()
        })
    }
}
