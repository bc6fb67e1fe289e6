//! Executors as processes, and the pages of an agent.

use std::fs;

use serde_json::{Value as Json, json};

use crate::support::wire::{executor, items, launch, scalar, text, with, within};
use crate::support::{Node, Scheduler, Work, assert_audit, fixed_address, is_running, until};
use crate::tasks::await_line;

struct Cluster {
    // The agent ends before its directory does.
    agent: Node,
    master: Node,
    scheduler: Scheduler,
    /// The example executor, with one cpu.
    executor: Json,
    work: Work,
}

impl Cluster {
    fn new(agent_options: &[&str]) -> Self {
        let work = Work::new();
        let master = work.master(&[]);
        let agent = work.agent("agent", &master.endpoint, agent_options);
        let scheduler = Scheduler::new(&master.endpoint, "a");
        let executor = executor("shell", &work.executor(), &[scalar("cpus", 1.0)]);
        Self { agent, master, scheduler, executor, work }
    }

    fn launch(&mut self, name: &str, command: &str) {
        let offer = self.scheduler.offer_where(|it| items(&it["resources"]).len() > 2);
        let launch = launch(&offer, name, command, &[scalar("cpus", 0.5)]);
        self.scheduler.accept(&offer, &[within(&self.executor, launch)]);
    }

    /// Returns its process id. It ends once the file `NAME.end` exists.
    fn start(&mut self, name: &str) -> String {
        let file = self.work.join(name);
        self.launch(
            name,
            &format!("echo $$ > {file:?}; until [ -e {file:?}.end ]; do sleep 0.02; done"),
        );
        assert_eq!(self.scheduler.status(name)["state"], "TASK_RUNNING");
        await_line(&file)
    }

    #[track_caller]
    fn await_used_cpus(&self, cpus: f64) {
        until("the cpus are as expected", || {
            page(&self.master, "/metrics/snapshot")["master/cpus_used"] == cpus
        });
    }

    fn to_executor(&self) -> Json {
        json!({"agent_id": self.master.agent_id(), "executor_id": self.executor["executor_id"]})
    }

    fn failure(&mut self) -> Json {
        self.scheduler.next(|it| it.get("failure"))
    }

    fn audit(self) {
        self.agent.terminate();
        self.master.terminate();
        assert_audit(self.work.path(), 0);
    }
}

fn page(node: &Node, path: &str) -> Json {
    let (status, text) = node.get(path);
    assert_eq!(status, 200, "{text}");
    serde_json::from_str(&text).unwrap()
}

fn state_and_reason(status: &Json) -> [&str; 2] {
    [text(&status["state"]), text(&status["reason"])]
}

#[test]
fn an_executor_is_charged_once_outlives_its_tasks_and_is_shut_down() {
    let mut cluster = Cluster::new(&[]);
    cluster.start("first");
    cluster.executor["command"]["shell"] = true.into();
    let second = cluster.start("second");
    cluster.await_used_cpus(2.0);
    let listed = cluster.master.call("GET_EXECUTORS", Json::Null);
    assert_eq!(text(&listed["executors"][0]["executor_info"]["executor_id"]), "shell");
    let framework = &page(&cluster.master, "/state")["frameworks"][0];
    assert_eq!([&framework["executors"], &framework["tasks"]].map(|it| items(it).len()), [1, 2]);
    assert_eq!(framework["tasks"][0]["executor_id"], "shell");
    let on_agent = &page(&cluster.agent, "/slave(1)/state")["frameworks"][0]["executors"][0];
    assert_eq!((text(&on_agent["id"]), items(&on_agent["tasks"]).len()), ("shell", 2));

    cluster.launch("third", "exit 3");
    let end = cluster.scheduler.end_of("third");
    assert_eq!(
        ["state", "message", "source", "executor_id"].map(|field| text(&end[field])),
        ["TASK_FAILED", "exit status: 3", "SOURCE_EXECUTOR", "shell"]
    );
    fs::write(cluster.work.join("first.end"), "").unwrap();
    assert_eq!(cluster.scheduler.end_of("first")["state"], "TASK_FINISHED");
    cluster.scheduler.call("KILL", json!({"task_id": {"value": "second"}}));
    assert_eq!(cluster.scheduler.end_of("second")["state"], "TASK_KILLED");
    assert!(!is_running(&second, "second"));
    cluster.await_used_cpus(1.0);

    let message = with(cluster.to_executor(), "data", json!("aGVsbG8="));
    cluster.scheduler.call("MESSAGE", message.clone());
    assert_eq!(cluster.scheduler.next(|it| it.get("message")), message);
    cluster.scheduler.call("SHUTDOWN", cluster.to_executor());
    assert_eq!(text(&cluster.failure()["executor_id"]), "shell");
    cluster.await_used_cpus(0.0);
    assert_eq!(cluster.master.call("GET_EXECUTORS", Json::Null)["executors"], json!([]));
    cluster.audit();
}

#[test]
fn an_executor_takes_its_tasks_with_it_and_the_next_launch_starts_another() {
    let mut cluster = Cluster::new(&[]);
    let bystander = cluster.start("bystander");
    cluster.launch("crash", "kill -9 $PPID; sleep 100");
    for task in ["bystander", "crash"] {
        let end = cluster.scheduler.end_of(task);
        assert_eq!(state_and_reason(&end), ["TASK_FAILED", "REASON_EXECUTOR_TERMINATED"]);
    }
    assert!(!is_running(&bystander, "bystander"));
    assert_eq!(cluster.failure()["status"], 9);
    cluster.await_used_cpus(0.0);
    cluster.launch("next", "true");
    assert_eq!(cluster.scheduler.end_of("next")["state"], "TASK_FINISHED");
    cluster.scheduler.call("TEARDOWN", Json::Null);
    cluster.await_used_cpus(0.0);
    cluster.audit();
}

#[test]
fn an_executor_outlives_its_agents_restart_and_tells_what_has_happened_meanwhile() {
    let address = fixed_address();
    let options = [&*address[0], &address[1]];
    let mut cluster = Cluster::new(&options);
    let [ends, stays] = ["ends", "stays"].map(|name| cluster.start(name));
    drop(cluster.agent);
    fs::write(cluster.work.join("ends.end"), "").unwrap();
    until("the task ends", || !is_running(&ends, "ends"));
    cluster.agent = cluster.work.agent("agent", &cluster.master.endpoint, &options);
    assert_eq!(cluster.scheduler.end_of("ends")["state"], "TASK_FINISHED");
    assert!(is_running(&stays, "stays"));
    cluster.scheduler.call("SHUTDOWN", cluster.to_executor());
    assert_eq!(cluster.scheduler.end_of("stays")["state"], "TASK_KILLED");
    cluster.await_used_cpus(0.0);
    cluster.audit();
}

#[test]
fn an_executor_that_never_subscribes_fails_its_tasks() {
    let mut cluster = Cluster::new(&["--executor-registration-timeout=200ms"]);
    let grace_period = json!({"nanoseconds": 1_000_000});
    cluster.executor =
        with(executor("deaf", "sleep 100", &[]), "shutdown_grace_period", grace_period);
    cluster.launch("task", "true");
    let end = cluster.scheduler.end_of("task");
    assert_eq!(state_and_reason(&end), ["TASK_FAILED", "REASON_EXECUTOR_REGISTRATION_TIMEOUT"]);
    assert_eq!(text(&cluster.failure()["executor_id"]), "deaf");
    cluster.audit();
}

#[test]
fn a_kill_before_the_executor_subscribes_ends_both() {
    let mut cluster = Cluster::new(&[]);
    let grace_period = json!({"nanoseconds": 1_000_000});
    cluster.executor =
        with(executor("slow", "sleep 100", &[]), "shutdown_grace_period", grace_period);
    cluster.launch("task", "true");
    cluster.scheduler.call("KILL", json!({"task_id": {"value": "task"}}));
    let end = cluster.scheduler.end_of("task");
    assert_eq!(state_and_reason(&end), ["TASK_KILLED", "REASON_TASK_KILLED_DURING_LAUNCH"]);
    assert_eq!(text(&cluster.failure()["executor_id"]), "slow");
    cluster.audit();
}

#[test]
fn no_other_process_speaks_for_an_executor() {
    let mut cluster = Cluster::new(&[]);
    cluster.start("task");
    let status = json!({"task_id": {"value": "task"}, "state": "TASK_FAILED", "uuid": "AAAAAAAAAAAAAAAAAAAAAA=="});
    for (name, kind, expected) in
        [("shell", "UPDATE", 403), ("shell", "SUBSCRIBE", 403), ("other", "UPDATE", 400)]
    {
        let call = json!({
            "type": kind,
            "framework_id": cluster.scheduler.framework.id,
            "executor_id": {"value": name},
            "update": {"status": status},
            "subscribe": {},
        });
        let head = cluster.agent.endpoint.connect().unwrap().post("/api/v1/executor", &[], &call);
        assert_eq!(head.unwrap().status, expected);
    }
    fs::write(cluster.work.join("task.end"), "").unwrap();
    assert_eq!(cluster.scheduler.end_of("task")["state"], "TASK_FINISHED");
}

#[test]
fn a_launch_with_an_executor_that_cannot_serve_is_refused_with_its_cause() {
    let mut cluster = Cluster::new(&[]);
    cluster.start("task");
    let first = cluster.executor.clone();
    let changes = [
        ("command", json!({"value": "true"}), "another description"),
        ("resources", json!([scalar("cpus", 0.5)]), "other resources"),
        ("command", Json::Null, "needs a `command`"),
        ("container", json!({"type": "DOCKER", "docker": {"image": "x"}}), "an image"),
        ("type", json!("DEFAULT"), "DEFAULT executor"),
        ("framework_id", json!({"value": "other"}), "another framework's"),
        ("executor_id", json!({"value": ".."}), "name of a directory"),
    ];
    let too_large = (executor("large", "true", &[scalar("cpus", 2.5)]), "lack cpus:0.5");
    let changed = changes.map(|(field, value, cause)| (with(first.clone(), field, value), cause));
    for (executor, cause) in changed.into_iter().chain([too_large]) {
        cluster.executor = executor;
        cluster.launch("refused", "true");
        let end = cluster.scheduler.end_of("refused");
        assert!(end["state"] == "TASK_ERROR" && text(&end["message"]).contains(cause), "{end}");
    }
    cluster.await_used_cpus(1.5);
}

#[test]
fn files_are_read_only_within_a_sandbox() {
    let mut cluster = Cluster::new(&[]);
    let secret = cluster.work.join("secret");
    fs::write(&secret, "secret").unwrap();
    let links = format!(
        "mkdir logs; echo hello > logs/own; ln -s logs/own near; ln -s {secret:?} far; \
         ln -s ../../../../../secret up; ln {secret:?} hard; ln -s {:?} folder; mkfifo pipe",
        cluster.work.path()
    );
    cluster.scheduler.launch("task", &links, &[]);
    assert_eq!(cluster.scheduler.end_of("task")["state"], "TASK_FINISHED");
    let state = page(&cluster.agent, "/state");
    let sandbox = text(&state["completed_frameworks"][0]["completed_executors"][0]["directory"]);
    let read = |query: &str| page(&cluster.agent, &format!("/files/read?path={sandbox}/{query}"));
    assert_eq!(read("logs/own"), json!({"offset": 6, "data": ""}));
    assert_eq!(read("near&offset=1&length=3"), json!({"offset": 1, "data": "ell"}));
    let within =
        ["far", "up", "hard", "folder/secret", "pipe", "logs", "../../../../../secret", ""];
    let outside = [format!("{sandbox}.made"), secret.display().to_string(), "secret".into()];
    for path in within.map(|it| format!("{sandbox}/{it}")).into_iter().chain(outside) {
        assert_eq!(
            cluster.agent.get(&format!("/files/read?offset=0&path={path}")).0,
            404,
            "{path}"
        );
    }
    assert_eq!(cluster.agent.get(&format!("/files/read?offset=-2&path={sandbox}/near")).0, 400);
}
