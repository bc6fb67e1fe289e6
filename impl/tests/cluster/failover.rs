//! One fault at a time.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value as Json, json};

use crate::support::proxy::Proxy;
use crate::support::wire::{items, reserved, scalar};
use crate::support::{Node, Scheduler, Work, assert_audit, is_running, outcome, reckon, until};
use crate::tasks::await_line;

#[test]
fn a_task_that_ends_while_its_agent_is_down_keeps_its_status() {
    let work = Work::new();
    let master = work.master(&[]);
    let agent = work.agent("agent", &master.endpoint, &[]);
    let mut scheduler = Scheduler::new(&master.endpoint, "web");
    let (process, gate) = (work.join("process"), work.join("gate"));
    let command =
        format!("echo $$ > {process:?}; until [ -e {gate:?} ]; do sleep 0.02; done; exit 7");
    for (task, command) in [("short", &*command), ("long", "sleep 100")] {
        scheduler.launch(task, command, &[]);
        assert_eq!(scheduler.status(task)["state"], "TASK_RUNNING");
    }
    let process = await_line(&process);
    drop(agent);
    fs::write(gate, "").unwrap();
    until("the task ends", || !is_running(&process, "short"));

    let agent = work.agent("agent", &master.endpoint, &[]);
    let end = scheduler.end_of("short");
    assert_eq!([&end["state"], &end["labels"]["labels"][0]["value"]], ["TASK_FAILED", "7"]);
    scheduler.call("KILL", json!({"task_id": {"value": "long"}}));
    assert_eq!(scheduler.end_of("long")["state"], "TASK_KILLED");
    drop((agent, master));
    assert_audit(work.path(), 0);
}

#[test]
fn run_outlives_its_master() {
    let work = Work::new();
    let master = work.master(&[]);
    let proxy = Proxy::new(&master.endpoint);
    let _agent = work.agent("agent", &proxy.endpoint, &[]);
    let gate = work.join("gate");
    let command =
        format!("echo started; until [ -e {gate:?} ]; do sleep 0.02; done; echo done; exit 4");
    let mut run = reckon();
    run.args(["run", "--master", &proxy.endpoint.address, "--", &command]).stdout(Stdio::piped());
    let mut run = run.spawn().unwrap();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    drop(master);
    fs::write(gate, "").unwrap();
    let master = work.master(&[]);
    proxy.cut_and_lead_to(Some(&master.endpoint));
    assert_eq!(outcome(run.wait_with_output().unwrap()), (4, "done\n".into()));
}

#[test]
fn an_unreachable_agent_returns_and_a_removed_one_exits() {
    let work = Work::new();
    let master = work.master(&["--agent-reregister-timeout=100ms"]);
    let proxy = Proxy::new(&master.endpoint);
    let agent = work.agent("agent", &proxy.endpoint, &[]);
    let (mut scheduler, process) = (Scheduler::new(&master.endpoint, "web"), work.join("process"));
    scheduler.launch("t", &format!("echo $$ > {process:?}; sleep 100"), &[]);
    assert_eq!(scheduler.status("t")["state"], "TASK_RUNNING");
    let counts = || {
        let tasks = master.call("GET_TASKS", Json::Null);
        ["tasks", "unreachable_tasks", "completed_tasks"].map(|list| items(&tasks[list]).len())
    };

    proxy.cut_and_lead_to(None);
    assert_eq!(scheduler.end_of("t")["state"], "TASK_UNREACHABLE");
    assert_eq!(counts(), [0, 1, 0]);
    proxy.cut_and_lead_to(Some(&master.endpoint));
    assert_eq!(scheduler.status("t")["state"], "TASK_RUNNING");
    assert_eq!(counts(), [1, 0, 0]);

    master.call("MARK_AGENT_GONE", json!({"agent_id": master.agent_id()}));
    assert_eq!(scheduler.end_of("t")["state"], "TASK_GONE_BY_OPERATOR");
    assert_eq!((counts(), agent.end().0), ([0, 0, 1], 0));
    assert!(!is_running(&await_line(&process), "t"));
    drop(master);
    assert_audit(work.path(), 0);
}

#[test]
fn a_deactivated_agent_keeps_its_task_and_is_not_offered_by_a_new_master() {
    let work = Work::new();
    let master = work.master(&[]);
    let proxy = Proxy::new(&master.endpoint);
    let agent = work.agent("agent", &proxy.endpoint, &[]);
    let mut scheduler = Scheduler::new(&master.endpoint, "web");
    scheduler.launch("t", "sleep 100", &[]);
    assert_eq!(scheduler.status("t")["state"], "TASK_RUNNING");
    let (offer, known) = (scheduler.offer(), json!({"agent_id": master.agent_id()}));
    let assert_deactivated = |master: &Node, expected: bool| {
        let page: Json = serde_json::from_str(&master.get("/slaves").1).unwrap();
        for listed in [&master.agents()[0], &page["slaves"][0]] {
            assert_eq!([&listed["deactivated"], &listed["active"]], [expected, !expected]);
        }
    };
    let unknown = json!({"agent_id": {"value": "no-such-agent"}});
    assert_eq!(master.try_call("DEACTIVATE_AGENT", unknown).unwrap().0, 400);
    assert_eq!(master.try_call("REACTIVATE_AGENT", known.clone()).unwrap().0, 400);

    assert_eq!(master.try_call("DEACTIVATE_AGENT", known.clone()).unwrap().0, 200);
    assert_eq!(scheduler.next(|it| it["rescind"].get("offer_id")), offer["id"]);
    assert_deactivated(&master, true);

    drop(master);
    let master = work.master(&[]);
    proxy.cut_and_lead_to(Some(&master.endpoint));
    until("the agent is back", || !master.agents().is_empty());
    scheduler.subscribe_again(&master.endpoint);
    scheduler.call("REVIVE", Json::Null);
    scheduler.call("RECONCILE", json!({"tasks": []}));
    assert_eq!(scheduler.status("t")["state"], "TASK_RUNNING");
    assert_deactivated(&master, true);
    assert_eq!(master.agents()[0]["offered_resources"], Json::Null);

    assert_eq!(master.try_call("REACTIVATE_AGENT", known.clone()).unwrap().0, 200);
    assert_eq!(scheduler.next_offer().unwrap()["agent_id"], known["agent_id"]);
    assert_deactivated(&master, false);
    drop((agent, master));
    assert_audit(work.path(), 0);
}

#[test]
fn an_operators_reservation_that_is_dropped_gets_an_error() {
    let work = Work::new();
    let master = work.master(&[]);
    let agent = work.agent("agent", &master.endpoint, &[]);
    let body =
        json!({"agent_id": master.agent_id(), "resources": [reserved(scalar("cpus", 1.0), "db")]});
    rustix::process::kill_process(agent.pid(), rustix::process::Signal::STOP).unwrap();
    std::thread::scope(|scope| {
        let answer = scope.spawn(|| master.try_call("RESERVE_RESOURCES", body).unwrap());
        until("it is pending", || master.call("GET_OPERATIONS", Json::Null) != json!({}));
        assert!(!answer.is_finished());
        drop(agent);
        let _agent = work.agent("agent", &master.endpoint, &[]);
        let (status, cause) = answer.join().unwrap();
        assert!(status == 409 && cause.contains("OPERATION_DROPPED"), "{status} {cause}");
        assert!(!master.agents()[0].to_string().contains("DYNAMIC"));
    });
}
