//! `TaskInfo`, and the part of it that travels through the protocol as a task's payload.

use std::collections::BTreeMap;

use reckon_protocol::messages::TaskSpec;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::framework::FrameworkInfo;
use super::ids::{Id, check_id};

/// Every checkpoint and registration repeats the payloads of its tasks.
const MAX_PAYLOAD_BYTES: usize = 256 << 10;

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
}

#[derive(Deserialize)]
struct CommandInfo {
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

/// Enough for a new master to list the task, and to time its framework out.
#[derive(Default, Serialize, Deserialize)]
pub struct Owner {
    pub id: String,
    pub name: String,
    pub user: String,
    pub failover_timeout: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Command {
    pub program: String,
    /// From the zeroth on.
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
}

impl Payload {
    /// An unreadable one has no program, so its task fails to start.
    pub fn of(spec: &TaskSpec) -> Self {
        serde_json::from_str(&spec.payload).unwrap_or_default()
    }
}

impl TaskInfo {
    /// Fails for a task that an agent could not run as it is meant.
    pub fn payload(&self, framework: &FrameworkInfo) -> Result<String, String> {
        check_id("task", &self.task_id.value)?;
        if self.executor.is_some() {
            return Err("a custom `executor` is not supported".into());
        }
        let container = &self.container;
        let asked = [&container["docker"], &container["mesos"]["image"], &container["volumes"][0]];
        if asked.iter().any(|part| !part.is_null()) {
            return Err("a `container` with an image or volumes is not supported".into());
        }
        let payload = Payload {
            name: self.name.clone(),
            labels: self.labels.clone(),
            framework: Owner {
                id: framework.id_text().into(),
                name: framework.name.clone(),
                user: framework.user.clone(),
                failover_timeout: framework.failover_timeout.0,
            },
            command: self.command.as_ref().ok_or("a task needs a `command`")?.read()?,
        };
        let payload = serde_json::to_string(&payload).map_err(|error| error.to_string())?;
        if payload.len() > MAX_PAYLOAD_BYTES {
            return Err(format!("a task's command and labels may take {MAX_PAYLOAD_BYTES} bytes"));
        }
        Ok(payload)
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
            _ => ("/bin/sh".into(), vec!["sh".into(), "-c".into(), value]),
        };
        Ok(Command { program, arguments, environment })
    }
}
