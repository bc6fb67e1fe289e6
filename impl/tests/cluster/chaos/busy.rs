//! A framework and an operator that keep asking for things.

use std::collections::BTreeSet;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use reckon::http::client::Endpoint;
use reckon::http::framework::{Framework, call};
use serde_json::{Value as Json, json};

use super::ledger::{Deed, Ledger, names_of};
use crate::support::wire::{
    executor, framework_info, items, launch, operation, reserved, scalar, text, volume, with,
    within,
};
use crate::support::{PATIENCE, Random};

const ROLE: &str = "db";
const EXECUTORS: [&str; 2] = ["first", "second"];
const BREATH: Duration = Duration::from_millis(20);
/// Long enough for the last retries of statuses to be acknowledged.
const LAST_SILENCE: Duration = Duration::from_secs(2);
const MOST_RESERVATIONS: usize = 12;
/// On each agent. It gives the rest up, so that a long run is no slower at its end.
const MOST_OPERATORS_RESERVATIONS: usize = 10;

struct Busy<'a> {
    ledger: &'a Mutex<Ledger>,
    random: Random,
    /// Tasks that it wants dead.
    condemned: BTreeSet<String>,
    agents: BTreeSet<String>,
    is_over: &'a AtomicBool,
    deadline: Option<Instant>,
}

/// It asks about a task or an operation only once on each connection, and never polls.
pub fn framework(master: &Endpoint, ledger: &Mutex<Ledger>, random: Random, is_over: &AtomicBool) {
    let info = with(framework_info(ROLE), "id", json!({"value": "busy"}));
    let subscription = json!({"framework_info": with(info, "failover_timeout", json!(3600))});
    let mut busy = Busy {
        ledger,
        random,
        condemned: BTreeSet::new(),
        agents: BTreeSet::new(),
        is_over,
        deadline: None,
    };
    while Framework::subscribe(master, subscription.clone()).and_then(|it| busy.work(it)).is_err() {
        busy.is_winding_down();
        std::thread::sleep(BREATH);
    }
}

fn shut_down(framework: &mut Framework, agent: &str, executor: &str) -> io::Result<()> {
    framework
        .call("SHUTDOWN", json!({"agent_id": {"value": agent}, "executor_id": {"value": executor}}))
}

fn labelled(resource: Json, role: &str, name: &str) -> Json {
    let mut resource = reserved(resource, role);
    resource["reservations"][0]["labels"] = json!({"labels": [{"key": name}]});
    resource
}

impl Busy<'_> {
    fn is_winding_down(&mut self) -> bool {
        if self.is_over.load(Ordering::Relaxed) {
            let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + PATIENCE);
            let Ledger { live_tasks, pending, .. } = &*self.ledger.lock().unwrap();
            let open = Vec::from_iter(live_tasks.keys().chain(pending.keys()));
            assert!(Instant::now() < deadline, "these never end: {open:?}");
        }
        self.deadline.is_some()
    }

    fn work(&mut self, mut framework: Framework) -> io::Result<()> {
        self.reconcile(&mut framework)?;
        let mut last_status = Instant::now();
        loop {
            let is_winding_down = self.is_winding_down();
            match framework.events.recv_timeout(BREATH) {
                Ok(event) => {
                    if text(&event["type"]).starts_with("UPDATE") {
                        last_status = Instant::now();
                    }
                    self.on_event(&mut framework, &event, is_winding_down)?;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            let ledger = self.ledger.lock().unwrap();
            let is_idle = ledger.live_tasks.is_empty() && ledger.pending.is_empty();
            if is_winding_down && is_idle && last_status.elapsed() > LAST_SILENCE {
                let mut all =
                    self.agents.iter().flat_map(|agent| EXECUTORS.map(|name| (agent, name)));
                return all.try_for_each(|(agent, name)| shut_down(&mut framework, agent, name));
            }
            let mut spared =
                ledger.live_tasks.iter().filter(|(task, _)| !self.condemned.contains(*task));
            if let Some((task, agent)) = spared.next()
                && (is_winding_down || self.random.below(40) == 0)
            {
                self.condemned.insert(task.clone());
                framework.call("KILL", json!({"task_id": {"value": task}, "agent_id": agent}))?;
            }
        }
    }

    fn reconcile(&self, framework: &mut Framework) -> io::Result<()> {
        let ledger = self.ledger.lock().unwrap();
        let question =
            |field: &str, name, agent| json!({field: {"value": name}, "agent_id": agent});
        let tasks = ledger.live_tasks.iter().map(|(name, agent)| question("task_id", name, agent));
        let operations =
            ledger.pending.iter().map(|(name, (agent, _))| question("operation_id", name, agent));
        framework.call("RECONCILE", json!({"tasks": Json::from_iter(tasks)}))?;
        framework.call("RECONCILE_OPERATIONS", json!({"operations": Json::from_iter(operations)}))
    }

    fn on_event(
        &mut self,
        framework: &mut Framework,
        event: &Json,
        is_winding_down: bool,
    ) -> io::Result<()> {
        let status = &event["update"]["status"];
        match text(&event["type"]) {
            "UPDATE" => self.ledger.lock().unwrap().on_task(status),
            "UPDATE_OPERATION_STATUS" => {
                self.ledger
                    .lock()
                    .unwrap()
                    .on_operation(&event["update_operation_status"]["status"]);
            }
            _ => {}
        }
        framework.acknowledge(event)?;
        // A master that did not yet know the task has taken the kill for a question.
        let is_live = matches!(text(&status["state"]), "TASK_STAGING" | "TASK_RUNNING");
        if is_live && self.condemned.contains(text(&status["task_id"])) {
            framework.call(
                "KILL",
                json!({"task_id": status["task_id"], "agent_id": status["agent_id"]}),
            )?;
        }
        for offer in items(&event["offers"]["offers"]).iter().filter(|_| !is_winding_down) {
            self.agents.insert(text(&offer["agent_id"]).into());
            if self.random.below(40) == 0 {
                shut_down(framework, text(&offer["agent_id"]), EXECUTORS[0])?;
            }
            let operations = Vec::from_iter((0..2).filter_map(|_| self.choose(offer)));
            let filters = json!({"refuse_seconds": 0.05});
            framework.call(
                "ACCEPT",
                json!({"offer_ids": [offer["id"]], "operations": operations, "filters": filters}),
            )?;
        }
        Ok(())
    }

    fn choose(&mut self, offer: &Json) -> Option<Json> {
        let (resources, agent) = (items(&offer["resources"]), &offer["agent_id"]);
        let resource = &resources[self.random.below(resources.len())];
        let (mut ledger, coin) = (self.ledger.lock().unwrap(), self.random.below(2) == 0);
        let (kind, subject, deed) = match names_of(resource) {
            _ if resource["name"] == "cpus"
                || (coin && resource["disk"]["persistence"].is_object()) =>
            {
                // A job is a task in an executor.
                let is_cpus = resource["name"] == "cpus";
                let is_job = is_cpus && coin;
                let task = ledger.fresh_name(if is_job { "job" } else { "task" });
                let seconds = ["0", "0.1", "0.5", "600"][self.random.below(4)];
                let start = format!("echo $$ >> {:?}", ledger.starts_file(&task));
                let write = names_of(resource)[1].map(|volume| ledger.writing_to(volume));
                let command =
                    format!("{start}; {} exec sleep {seconds}", write.unwrap_or_default());
                let used = if is_cpus {
                    with(resource.clone(), "scalar", json!({"value": 0.5}))
                } else {
                    resource.clone()
                };
                ledger.live_tasks.insert(task.clone(), agent.clone());
                if !is_job {
                    return Some(launch(offer, &task, &command, &[used]));
                }
                // Now and then a job brings its executor down.
                let crash = if self.random.below(10) == 0 { "kill -9 $PPID;" } else { "" };
                let name = EXECUTORS[self.random.below(EXECUTORS.len())];
                let executor = executor(name, &ledger.executor, &[scalar("mem", 1.0)]);
                return Some(within(
                    &executor,
                    launch(offer, &task, &format!("{crash} {command}"), &[used]),
                ));
            }
            [_, Some(name), _] => ("DESTROY", resource.clone(), Deed::Remove(name.into())),
            [_, _, Some(name)] => ("DESTROY_DISK", resource.clone(), Deed::Remove(name.into())),
            [Some(name), ..] if coin => ("UNRESERVE", resource.clone(), Deed::Remove(name.into())),
            [Some(_), ..] => {
                let name = ledger.fresh_name("volume");
                let shared = (self.random.below(3) == 0).then(|| json!({}));
                (
                    "CREATE",
                    with(volume(resource.clone(), &name, "data"), "shared", shared.into()),
                    Deed::Make(name),
                )
            }
            _ if resource["provider_id"].is_object() => (
                "CREATE_DISK",
                with(resource.clone(), "scalar", json!({"value": 1})),
                Deed::MakeDisk,
            ),
            _ if resources.len() > MOST_RESERVATIONS => return None,
            _ => {
                let name = ledger.fresh_name("reservation");
                ("RESERVE", labelled(scalar("disk", 1.0), ROLE, &name), Deed::Make(name))
            }
        };
        Some(with(operation(kind, &subject), "id", json!({"value": ledger.begin(agent, deed)})))
    }
}

/// Reserves for a role that has no framework, so that nobody else removes what it makes.
pub fn operator(
    master: &Endpoint,
    ledger: &Mutex<Ledger>,
    mut random: Random,
    is_over: &AtomicBool,
) {
    let mut reserve = || -> io::Result<()> {
        let mut connection = master.connect()?;
        connection.post("/api/v1", &[], &call("GET_AGENTS", Json::Null))?;
        let listed: Json = serde_json::from_str(&connection.text()?)?;
        let Some(agent) = listed["get_agents"]["agents"].get(random.below(super::AGENTS)) else {
            return Ok(());
        };
        let name = ledger.lock().unwrap().fresh_name("reservation");
        let resources = [labelled(scalar("mem", 0.125), "operator", &name)];
        let body =
            |resources| json!({"agent_id": agent["agent_info"]["id"], "resources": resources});
        if connection.post("/api/v1", &[], &call("RESERVE_RESOURCES", body(resources)))?.status
            == 202
        {
            ledger.lock().unwrap().confirm(&name);
        }
        let is_own = |it: &&Json| it["reservations"][0]["role"] == "operator";
        let own = items(&agent["total_resources"]).iter().filter(is_own);
        for surplus in own.rev().skip(MOST_OPERATORS_RESERVATIONS) {
            ledger.lock().unwrap().give_up(names_of(surplus)[0].unwrap());
            connection.post(
                "/api/v1",
                &[],
                &call("UNRESERVE_RESOURCES", body([surplus.clone()])),
            )?;
        }
        Ok(())
    };
    while !is_over.load(Ordering::Relaxed) {
        reserve().ok();
        std::thread::sleep(10 * BREATH);
    }
}
