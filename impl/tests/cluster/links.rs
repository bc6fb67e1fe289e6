//! Whom a master keeps connected: one agent of each id, and subscribers that keep up.

use std::process::Command;

use serde_json::{Value as Json, json};

use crate::support::proxy::Proxy;
use crate::support::wire::{reserved, scalar};
use crate::support::{Scheduler, Work, assert_audit, is_running};
use crate::tasks::await_line;

fn copy(work: &Work, from: &str, to: &str) {
    let status = Command::new("cp").arg("-a").args([work.join(from), work.join(to)]).status();
    assert!(status.unwrap().success());
}

#[test]
fn an_agent_from_a_copied_directory_is_refused_and_disturbs_nothing() {
    let work = Work::new();
    let master = work.master(&[]);
    let first = work.agent("agent", &master.endpoint, &[]);
    let (mut scheduler, file) = (Scheduler::new(&master.endpoint, "web"), work.join("task"));
    scheduler.launch("t", &format!("echo $$ > {file:?}; sleep 100"), &[]);
    let task = await_line(&file);
    drop(first);
    copy(&work, "agent", "copy");
    let first = work.agent("agent", &master.endpoint, &[]);
    master.apply("RESERVE_RESOURCES", "resources", &reserved(scalar("cpus", 1.0), "db"));

    let (code, log) = work.agent("copy", &master.endpoint, &[]).end();
    assert!(
        code == 1 && log.contains("a copy of") && log.contains(&first.endpoint.address),
        "{log}"
    );
    assert!(is_running(&task, "t"));
    assert!(!first.terminate().1.contains("lost the master"));
}

#[test]
fn an_agent_whose_old_link_is_half_open_gets_in() {
    let work = Work::new();
    let master = work.master(&[]);
    let proxy = Proxy::new(&master.endpoint);
    proxy.hide_closes();
    // After a reboot, as after a move, the master cannot tell that the directory is the same.
    for directory in ["agent", "agent", "moved"] {
        if directory == "moved" {
            copy(&work, "agent", "moved");
            std::fs::remove_dir_all(work.join("agent")).unwrap();
        }
        let agent = work.agent(directory, &proxy.endpoint, &[]);
        let port = agent.endpoint.address.rsplit(':').next().unwrap().parse::<u16>().unwrap();
        let has_port = |it: &Json| it["agent_info"]["port"] == port;
        crate::support::until("it registers", || master.agents().iter().any(has_port));
    }
    let (_, log) = master.terminate();
    assert!(!log.contains("silent") && !log.contains("refusing"), "{log}");
    assert_audit(work.path(), 0);
}

#[test]
fn an_answer_larger_than_the_backlog_reaches_a_subscriber_that_reads() {
    let work = Work::new();
    let master = work.master(&[]);
    let mut scheduler = Scheduler::new(&master.endpoint, "web");
    let count = 100_000;
    let tasks =
        Json::from_iter((0..count).map(|task| json!({"task_id": {"value": task.to_string()}})));
    scheduler.call("RECONCILE", json!({"tasks": tasks}));
    let mut bytes = 0;
    for _ in 0..count {
        bytes += scheduler.next(|it| it.get("update").and(Some(it))).to_string().len();
    }
    assert!(bytes > 17 << 20, "{bytes}");
}
