//! A small executor, which the tests use. It runs each task's `data` as a shell command, sends each
//! message back, and subscribes again whenever it loses its agent.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use reckon::http::client::{Connection, Endpoint};
use reckon::http::framework::call;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value as Json, json};

const RECOVERY_TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
struct State {
    running: BTreeMap<String, Pid>,
    unacknowledged_tasks: Vec<Json>,
    unacknowledged_updates: Vec<Json>,
    is_shutting_down: bool,
}

#[derive(Clone, Default)]
struct Executor(Arc<Mutex<State>>);

fn main() {
    let (executor, mut last_contact) = (Executor::default(), Instant::now());
    while last_contact.elapsed() < RECOVERY_TIMEOUT {
        if let Ok(mut events) = executor.subscribe() {
            while let Ok(Some(event)) = events.next_event() {
                executor.hear(&event);
            }
            last_contact = Instant::now();
        }
        std::thread::sleep(PAUSE);
    }
}

fn post(kind: &str, body: Json) -> io::Result<Connection> {
    let variable = |name| std::env::var(name).expect("an agent has started this program");
    let mut request = call(kind, body);
    request["framework_id"] = json!({"value": variable("MESOS_FRAMEWORK_ID")});
    request["executor_id"] = json!({"value": variable("MESOS_EXECUTOR_ID")});
    let agent = Endpoint { address: variable("MESOS_AGENT_ENDPOINT"), authorization: None };
    let mut connection = agent.connect()?;
    match connection.post("/api/v1/executor", &[], &request)?.status {
        200 | 202 => Ok(connection),
        _ => Err(io::Error::other(connection.text()?)),
    }
}

impl Executor {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no thread has panicked")
    }

    /// The lock is held throughout, so that no update falls between the lists and the subscription.
    fn subscribe(&self) -> io::Result<Connection> {
        let state = self.state();
        let (tasks, updates) = (&state.unacknowledged_tasks, &state.unacknowledged_updates);
        post("SUBSCRIBE", json!({"unacknowledged_tasks": tasks, "unacknowledged_updates": updates}))
    }

    fn hear(&self, event: &Json) {
        let mut state = self.state();
        match event["type"].as_str().unwrap_or_default() {
            "LAUNCH" => self.launch(&mut state, &event["launch"]["task"]),
            "KILL" => state.kill(|name| event["kill"]["task_id"]["value"] == name),
            "ACKNOWLEDGED" => {
                let receipt = &event["acknowledged"];
                state.unacknowledged_tasks.retain(|it| it["task_id"] != receipt["task_id"]);
                state.unacknowledged_updates.retain(|it| it["status"]["uuid"] != receipt["uuid"]);
            }
            "MESSAGE" => drop(post("MESSAGE", event["message"].clone())),
            "SHUTDOWN" => {
                state.is_shutting_down = true;
                state.kill(|_| true);
            }
            _ => {}
        }
        state.exit_if_done();
    }

    fn launch(&self, state: &mut State, task: &Json) {
        let name = task["task_id"]["value"].as_str().unwrap_or_default().to_owned();
        let data = BASE64_STANDARD.decode(task["data"].as_str().unwrap_or_default());
        state.unacknowledged_tasks.push(task.clone());
        state.report(&name, "TASK_STARTING", "");
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(&*String::from_utf8_lossy(&data.unwrap_or_default()));
        let mut child = match shell.env("MESOS_TASK_ID", &name).process_group(0).spawn() {
            Ok(child) => child,
            Err(error) => return state.report(&name, "TASK_FAILED", &error.to_string()),
        };
        state.running.insert(name.clone(), Pid::from_child(&child));
        state.report(&name, "TASK_RUNNING", "");
        let executor = self.clone();
        std::thread::spawn(move || {
            let status = child.wait().expect("it is our child");
            let end = match status.code() {
                Some(0) => "TASK_FINISHED",
                Some(_) => "TASK_FAILED",
                None => "TASK_KILLED",
            };
            let mut state = executor.state();
            state.running.remove(&name);
            state.report(&name, end, &status.to_string());
            state.exit_if_done();
        });
    }
}

impl State {
    /// An update that does not arrive goes with the next subscription.
    fn report(&mut self, task: &str, state: &str, message: &str) {
        let uuid = BASE64_STANDARD.encode(uuid::Uuid::new_v4());
        let update = json!({"status": {
            "task_id": {"value": task},
            "state": state,
            "message": message,
            "source": "SOURCE_EXECUTOR",
            "uuid": uuid,
        }});
        self.unacknowledged_updates.push(update.clone());
        post("UPDATE", update).ok();
    }

    fn kill(&self, is_meant: impl Fn(&str) -> bool) {
        for (_, &group) in self.running.iter().filter(|(name, _)| is_meant(name)) {
            kill_process_group(group, Signal::KILL).ok();
        }
    }

    fn exit_if_done(&self) {
        if self.is_shutting_down && self.running.is_empty() {
            std::process::exit(0);
        }
    }
}
