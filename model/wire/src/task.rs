//! `TaskInfo`, and the part of it that travels through the protocol as a task's payload.

use std::collections::BTreeMap;
use std::time::Duration;

use reckon_protocol::messages::TaskSpec;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::framework::{FrameworkInfo, Owner};
use super::ids::{Id, check_id};
use super::strictness::Strictness;
use super::{Number, warn_of_ignored};

/// Every checkpoint and registration repeats the payloads of its tasks.
const MAX_PAYLOAD_BYTES: usize = 256 << 10;
/// The rest of Mesos's `TaskInfo`.
const IGNORED: [&str; 5] = ["health_check", "check", "limits", "discovery", "data"];
/// A supervisor's exit status for a task that it killed at its `max_completion_time`. No process
/// can give it, and its low byte is what a shell gives for SIGKILL.
pub const OUT_OF_TIME: i32 = 256 + 137;

#[derive(Deserialize)]
pub struct TaskInfo {
    name: String,
    pub task_id: Id,
    pub agent_id: Id,
    #[serde(default)]
    pub resources: Json,
    command: Option<CommandInfo>,
    executor: Option<Json>,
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
}

impl Payload {
    /// An unreadable one has no program, so its task fails to start.
    pub fn of(spec: &TaskSpec) -> Self {
        serde_json::from_str(&spec.payload).unwrap_or_default()
    }

    /// Whom the task asks to run as.
    pub fn user(&self) -> &str {
        self.command.user.as_deref().unwrap_or(&self.framework.user)
    }
}

impl TaskInfo {
    /// Fails for a task that an agent could not run as it is meant.
    pub fn payload(
        &self,
        framework: &FrameworkInfo,
        strictness: Strictness,
    ) -> Result<String, String> {
        check_id("task", &self.task_id.value)?;
        if self.executor.is_some() {
            return Err("a custom `executor` is not supported".into());
        }
        let container = &self.container;
        let asked = [&container["docker"], &container["mesos"]["image"], &container["volumes"][0]];
        if asked.iter().any(|part| !part.is_null()) {
            return Err("a `container` with an image or volumes is not supported".into());
        }
        strictness.check(container["type"] == "DOCKER", "a DOCKER container needs `docker`")?;
        strictness.check_volumes(&self.resources)?;
        let ignored = IGNORED.into_iter().filter(|field| self.others.contains_key(*field));
        let ignored = ignored.chain((!container.is_null()).then_some("container"));
        ignored.for_each(|field| warn_of_ignored("a task", field));
        let command = Command {
            grace_period: read_duration(
                "kill_policy.grace_period",
                &self.kill_policy.grace_period,
            )?,
            max_completion_time: read_duration("max_completion_time", &self.max_completion_time)?,
            ..self.command.as_ref().ok_or("a task needs a `command`")?.read()?
        };
        let payload = Payload {
            name: self.name.clone(),
            labels: self.labels.clone(),
            framework: Owner {
                id: framework.id_text().into(),
                name: framework.name.clone(),
                user: framework.user.clone(),
                failover_timeout: framework.failover_timeout.0,
            },
            command,
        };
        let payload = serde_json::to_string(&payload).map_err(|error| error.to_string())?;
        if payload.len() > MAX_PAYLOAD_BYTES {
            return Err(format!("a task's command and labels may take {MAX_PAYLOAD_BYTES} bytes"));
        }
        Ok(payload)
    }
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
