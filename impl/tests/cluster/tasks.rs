//! Tasks as processes, and `reckon run`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value as Json, json};

use crate::support::wire::{items, reserved, scalar, text, volume};
use crate::support::{Node, Scheduler, Work, eventually, is_running, outcome, reckon, until};

pub fn run(master: &Node, arguments: &[&str]) -> Command {
    let mut command = reckon();
    command.args(["run", "--master", &master.endpoint.address]).args(arguments);
    command
}

/// Starts a task that runs on, and returns its process id too.
fn run_long(master: &Node) -> (Child, String) {
    let mut child =
        run(master, &["--", "echo $$; sleep 100"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut process = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut process).unwrap();
    assert!(is_running(&process, "run"));
    (child, process)
}

pub fn await_line(path: &Path) -> String {
    eventually("a task writes", || fs::read_to_string(path).ok().filter(|it| it.ends_with('\n')))
}

#[test]
fn run_gives_the_output_and_the_status_of_its_command() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let result = |arguments: &[&str]| outcome(run(&cluster, arguments).output().unwrap());
    assert_eq!(result(&["--", "echo", "hello"]), (0, "hello\n".into()));
    assert_eq!(result(&["--", "echo", "$HOME; a_b", "--c_d"]), (0, "$HOME; a_b --c_d\n".into()));
    assert_eq!(result(&["--", "head -c 3000000 /dev/zero"]).1.len(), 3_000_000);
    assert_eq!(result(&["--", "kill -9 $$"]).0, 137);
    assert_eq!(result(&["--", "no-such-program", "x"]).0, 127);
    let failed = run(&cluster, &["--", "echo out; echo err >&2; exit 3"]).output().unwrap();
    assert_eq!(
        (failed.status.code(), &*failed.stdout, &*failed.stderr),
        (Some(3), &b"out\n"[..], &b"err\n"[..])
    );
    let (code, said) = result(&["--resources=cpus:5", "--wait=200ms", "--", "true"]);
    assert!(code == 125 && said.contains("no agent has offered cpus:5"), "{said}");
}

#[test]
fn a_task_ends_with_its_run() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let (mut child, process) = run_long(&cluster);
    child.kill().unwrap();
    child.wait().unwrap();
    until("the task ends", || !is_running(&process, "run"));
}

#[test]
fn local_needs_no_set_up_and_leaves_nothing() {
    let work = Work::new();
    let cluster = Node::start(reckon().args(["local", "--port=0"]).env("TMPDIR", work.path()));
    let agents = cluster.agents();
    let names = items(&agents[0]["total_resources"]).iter().map(|it| text(&it["name"]));
    assert_eq!(Vec::from_iter(names), ["cpus", "disk", "mem", "ports"]);
    let (mut child, process) = run_long(&cluster);
    assert_eq!(cluster.terminate().0, 0);
    assert!(!is_running(&process, "run"));
    assert_eq!(work.path().read_dir().unwrap().count(), 0);
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_kill_ends_the_whole_group_even_if_it_ignores_sigterm() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let (mut scheduler, file) = (Scheduler::new(&cluster.endpoint, "web"), work.join("child"));
    scheduler.launch("t", &format!("trap '' TERM; sleep 100 & echo $! > {file:?}; wait"), &[]);
    let child = await_line(&file);
    until("the child runs", || is_running(&child, "t"));
    scheduler.call("KILL", json!({"task_id": {"value": "t"}}));
    assert_eq!(scheduler.end_of("t")["state"], "TASK_KILLED");
    assert!(!is_running(&child, "t"));
}

#[test]
fn nothing_outlives_its_command_or_its_supervisor() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "web");
    for (task, end, state) in
        [("a", "true", "TASK_FINISHED"), ("b", "kill -9 $PPID; wait", "TASK_GONE")]
    {
        let file = work.join(task);
        scheduler.launch(task, &format!("sleep 100 & echo $! > {file:?}; {end}"), &[]);
        assert_eq!(scheduler.end_of(task)["state"], state);
        assert!(!is_running(&await_line(&file), task));
    }
    until("the supervisors' directories go", || work.processes().is_empty());
}

#[test]
fn a_volume_outlives_its_tasks_and_their_sandboxes() {
    let work = Work::new();
    let cluster = work.local(&["--gc-delay=200ms", "--status-retry-interval=1secs"]);
    let disk = reserved(scalar("disk", 8.0), "db/eu");
    let data = volume(disk.clone(), "v", "var/data");
    cluster.apply("RESERVE_RESOURCES", "resources", &disk);
    cluster.apply("CREATE_VOLUMES", "volumes", &data);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "db/eu");
    let mut ends = |task, command| {
        scheduler.launch(task, command, std::slice::from_ref(&data));
        scheduler.end_of(task)["state"].clone()
    };
    assert_eq!(ends("writer", "echo kept > var/data/file"), "TASK_FINISHED");
    let sandboxes = work.join("agent-1/sandboxes");
    until("the sandbox is collected", || sandboxes.read_dir().unwrap().count() == 0);
    assert_eq!(ends("reader", "grep kept var/data/file"), "TASK_FINISHED");
    let directory = work.join("agent-1/volumes/db eu/v");
    assert_eq!(fs::read_to_string(directory.join("file")).unwrap(), "kept\n");

    let resize = |kind, field: &str, by: Json, volume: &Json| {
        cluster.call(kind, json!({"agent_id": cluster.agent_id(), "volume": volume, field: by}));
    };
    let small = volume(reserved(scalar("disk", 6.0), "db/eu"), "v", "var/data");
    resize("SHRINK_VOLUME", "subtract", json!({"value": 2}), &data);
    resize("GROW_VOLUME", "addition", reserved(scalar("disk", 2.0), "db/eu"), &small);
    assert_eq!(ends("after-resize", "grep kept var/data/file"), "TASK_FINISHED");

    cluster.apply("DESTROY_VOLUMES", "volumes", &data);
    assert!(!directory.exists());
    cluster.apply("CREATE_VOLUMES", "volumes", &data);
    assert_eq!(ends("fresh", "test -e var/data/file"), "TASK_FAILED");
}
