//! Work directories: their formats, and what can go wrong with them.

use std::fs;
use std::path::Path;

use reckon_journal::segment_name;
use rustix::process::{Resource, Rlimit, prlimit};
use serde_json::{Value as Json, json};

use crate::support::wire::{reserved, scalar, volume_ids};
use crate::support::{Node, Scheduler, Work, assert_audit, outcome};

fn weight(role: &str) -> Json {
    json!({"weight_infos": [{"role": role, "weight": 2.0}]})
}

#[track_caller]
fn assert_refused(work: &Work, kind: &str, directory: &str, options: &[&str], cause: &str) {
    let file = work.join(directory).join("state.redb");
    let before = fs::read(&file).ok();
    let (code, said) = outcome(work.command(kind, directory, options).output().unwrap());
    assert!(code == 1 && said.contains(cause) && !said.contains("panic"), "{code}: {said}");
    assert!(fs::read(&file).ok() == before, "the file has changed");
}

fn bytes_in(directory: &Path) -> u64 {
    directory.read_dir().unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
}

/// From now on no file of the process can be written beyond this offset.
fn fill_disk(node: &Node, bytes: u64) {
    let limit = Rlimit { current: Some(bytes), maximum: Some(bytes) };
    prlimit(Some(node.pid()), Resource::Fsize, limit).unwrap();
}

/// `samples/store-1` is what version 1 wrote. It must be readable for good, so never rewrite it.
#[test]
fn version_1_is_read() {
    let work = Work::new();
    for node in ["master", "agent-1"] {
        let sample = format!("{}/tests/samples/store-1/{node}.redb", env!("CARGO_MANIFEST_DIR"));
        fs::create_dir(work.join(node)).unwrap();
        fs::copy(sample, work.join(node).join("state.redb")).unwrap();
    }
    let disk = "providers/ssd/disks/disk-17570797238186910919-946399011496001544";
    for directory in ["volumes/db/v", disk] {
        fs::create_dir_all(work.join("agent-1").join(directory)).unwrap();
    }
    let cluster = work.local(&[]);
    assert_eq!(cluster.call("GET_WEIGHTS", Json::Null), weight("db"));
    let quota = &cluster.call("GET_QUOTA", Json::Null)["status"]["configs"][0];
    assert_eq!(
        [&quota["guarantees"]["cpus"]["value"], &quota["limits"]["cpus"]["value"]],
        [1.0, 3.0]
    );
    let mut scheduler = Scheduler::with_id(&cluster.endpoint, "db", json!({"value": "sample"}));
    let offer = scheduler.offer_where(|offer| offer.to_string().contains("MOUNT"));
    assert_eq!(volume_ids(&offer["resources"]), ["v"]);
    assert!(offer.to_string().contains("revocable"));
    scheduler.call("RECONCILE", json!({}));
    assert_eq!(scheduler.end_of("failed")["state"], "TASK_FAILED");
    assert_eq!(scheduler.end_of("running")["state"], "TASK_GONE");
}

#[test]
fn an_agent_whose_state_has_shrunk_starts_again() {
    let work = Work::new();
    let master = work.master(&[]);
    for length in [4, 20, 60, 120, 200].repeat(2) {
        let agent = work.agent("agent", &master.endpoint, &[]);
        for count in [192, 6] {
            let names =
                Vec::from_iter((0..count).map(|it| format!("{}{it}:1", "n".repeat(length))));
            agent.call("UPDATE_ESTIMATE", json!({"resources": names.join(";")}));
        }
        assert_eq!(agent.terminate().0, 0);
    }
}

#[test]
fn two_processes_cannot_share_a_directory() {
    let work = Work::new();
    let master = work.master(&[]);
    assert_refused(&work, "master", "master", &[], "is in use by another process");
    master.call("UPDATE_WEIGHTS", weight("db"));
}

#[test]
fn a_directory_serves_only_the_node_that_made_it() {
    let work = Work::new();
    let master = work.master(&[]);
    drop(work.agent("agent", &master.endpoint, &["--provider=ssd:100"]));
    let address = format!("--master={}", master.endpoint.address);
    assert_refused(&work, "master", "agent", &[], "belongs to a reckon agent");
    assert_refused(
        &work,
        "agent",
        "agent",
        &[&address, "--resources=cpus:5"],
        "has the resources cpus:4",
    );
    assert_refused(&work, "agent", "agent", &[&address, "--provider=ssd:5"], "has 100 MB");
    fs::remove_file(work.join("agent/state.redb")).unwrap();
    assert_refused(&work, "agent", "agent", &[&address], "is missing");
}

#[test]
fn a_damaged_file_is_refused_and_left_alone() {
    let work = Work::new();
    let master = work.master(&[]);
    master.call("UPDATE_WEIGHTS", weight("earlier"));
    master.call("UPDATE_WEIGHTS", weight("latest"));
    drop(master);
    let file = work.join("master/state.redb");
    let whole = fs::read(&file).unwrap();
    let mut flipped = whole.clone();
    // Only the last commit is hit, which must not pass for one that never happened.
    flipped[whole.windows(6).position(|it| it == b"latest").unwrap()] ^= 1;
    let zeroed = [&whole[..4096], &vec![0; whole.len() - 4096]].concat();
    for damaged in [&flipped, &zeroed, &whole[..whole.len() / 2], &whole[..100], b"text", b""] {
        fs::write(&file, damaged).unwrap();
        assert_refused(
            &work,
            "master",
            "master",
            &[],
            "state.redb, and left it unchanged: it is damaged",
        );
    }
    fs::write(&file, whole).unwrap();
    assert!(work.master(&[]).get("/weights").1.contains("latest"));
}

#[test]
fn a_full_disk_stops_the_master_and_loses_nothing_confirmed() {
    for (room, file) in [(2000, "state.redb"), (10, "the journal")] {
        let work = Work::new();
        let master = work.master(&[]);
        master.call("UPDATE_WEIGHTS", weight("kept"));
        fill_disk(&master, bytes_in(&work.join("master/journal")) + room);
        assert!(!matches!(master.try_call("UPDATE_WEIGHTS", weight("lost")), Ok((200, _))));
        let (code, log) = master.end();
        assert!(code == 1 && log.contains("cannot write") && log.contains(file), "{log}");
        assert_eq!(work.master(&[]).call("GET_WEIGHTS", Json::Null), weight("kept"));
        assert_audit(work.path(), 0);
    }
}

#[test]
fn a_full_disk_stops_the_agent_before_it_confirms() {
    let work = Work::new();
    let master = work.master(&[]);
    let agent = work.agent("agent", &master.endpoint, &[]);
    master.apply("RESERVE_RESOURCES", "resources", &reserved(scalar("cpus", 1.0), "kept"));
    let body = json!({"agent_id": master.agent_id(), "resources": [reserved(scalar("cpus", 1.0), "lost")]});
    fill_disk(&agent, bytes_in(&work.join("agent/journal")) + 2000);
    std::thread::scope(|scope| {
        let answer = scope.spawn(|| master.try_call("RESERVE_RESOURCES", body).unwrap());
        let (code, log) = agent.end();
        assert!(code == 1 && log.contains("cannot write") && log.contains("state.redb"), "{log}");
        crate::support::until("the call is made", || {
            answer.is_finished()
                || master.call("GET_OPERATIONS", Json::Null).to_string().contains("lost")
        });
        let _agent = work.agent("agent", &master.endpoint, &[]);
        assert_eq!(answer.join().unwrap().0, 409);
        master.await_agents(1);
        let total = master.agents()[0].to_string();
        assert!(total.contains("kept") && !total.contains("lost"), "{total}");
    });
}

#[test]
fn a_journal_keeps_to_its_size_and_the_audit_says_what_is_missing() {
    let work = Work::new();
    let cluster = work.local(&["--journal-size=64KB"]);
    let cpu = reserved(scalar("cpus", 1.0), &"r".repeat(500));
    let churn = |rounds| {
        for kind in ["RESERVE_RESOURCES", "UNRESERVE_RESOURCES"].repeat(rounds) {
            cluster.apply(kind, "resources", &cpu);
        }
    };
    let has = |node, number| work.join(node).join("journal").join(segment_name(number)).exists();
    while !has("master", 2) {
        churn(1);
    }
    assert_audit(work.path(), 0);
    while !has("agent-1", 10) {
        churn(1);
    }
    drop(cluster);
    for node in ["master", "agent-1"] {
        let bytes = bytes_in(&work.join(node).join("journal"));
        assert!((32 << 10..=64 << 10).contains(&bytes), "{node} has {bytes} bytes");
    }
    assert!(assert_audit(work.path(), 3).contains("missing"));
}
