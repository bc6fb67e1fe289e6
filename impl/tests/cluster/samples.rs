//! What earlier releases stored opens whole. `samples/README.md` says what each sample holds.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use reckon_journal::{Reader, Record, segment_name};
use serde_json::{Value as Json, json};

use crate::support::wire::{items, text, volume_ids};
use crate::support::{Node, Scheduler, Work, assert_audit, until};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

fn files(directory: &Path) -> Vec<PathBuf> {
    let inside = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    inside.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn copy_of(name: &str) -> Work {
    let (work, sample) = (Work::new(), sample(name));
    for file in files(&sample) {
        let copy = work.path().join(file.strip_prefix(&sample).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
    work
}

/// The records of all segments, which must have this format.
fn records(name: &str, format: u32) -> Vec<Record> {
    let mut records = Vec::new();
    for file in files(&sample(name)).iter().filter(|it| it.extension() == Some("segment".as_ref()))
    {
        let (mut reader, _) = Reader::open(fs::read(file).unwrap()).unwrap();
        records.extend(std::iter::from_fn(|| reader.next_record().unwrap()));
        assert_eq!((reader.format(), reader.torn_at()), (format, None));
        assert!(format > 1 || reader.has_other_handlers());
    }
    records
}

/// Starts a copy of `work-1` or `work-2`.
fn assert_whole(work: &Work) {
    let cluster = Node::start(&mut work.command("local", "", &[]));
    assert_eq!(cluster.call("GET_WEIGHTS", Json::Null)["weight_infos"][0]["weight"], 2.5);
    let quota = &cluster.call("GET_QUOTA", Json::Null)["status"]["configs"][0];
    assert_eq!(["guarantees", "limits"].map(|it| &quota[it]["cpus"]["value"]), [1.0, 30.0]);

    let mut scheduler = Scheduler::with_id(&cluster.endpoint, "db", json!({"value": "sample"}));
    scheduler.call("RECONCILE", json!({}));
    let ends = ["failed", "running", "revocable"].map(|it| scheduler.end_of(it)["state"].clone());
    assert_eq!(ends, ["TASK_FAILED", "TASK_GONE", "TASK_GONE"]);
    for operation in ["unacknowledged", "unacknowledged-on-ssd", "pending"] {
        scheduler.next(|event| {
            let status = &event["update_operation_status"]["status"];
            let is_finished = status["state"] == "OPERATION_FINISHED";
            (is_finished && text(&status["operation_id"]) == operation).then_some(status)
        });
    }
    let total = || cluster.agents()[0]["total_resources"].clone();
    let count = |word| items(&total()).iter().filter(|it| it.to_string().contains(word)).count();
    until("both providers have their disks", || count("MOUNT") == 2);
    assert_eq!(["revocable", "labels", "RANGES", "SET", "STATIC"].map(count), [1; 5]);
    let total = total();
    let mut volumes = volume_ids(&total);
    volumes.sort_unstable();
    assert_eq!(volumes, ["on-ssd", "own", "shared"]);
    drop(cluster);
    let data = files(work.path()).into_iter().filter(|it| it.ends_with("file"));
    assert_eq!(Vec::from_iter(data.map(|it| fs::read_to_string(it).unwrap())), ["kept\n"; 3]);
    // It replays the old segments, and compares all that was stored with what was recovered.
    assert_audit(work.path(), 0);
}

#[test]
fn a_work_directory_of_version_1_opens_whole() {
    assert_whole(&copy_of("work-1"));
}

/// If a stored field or variant has a new name, give it its old one with `#[serde(alias)]`. A new
/// field that is no `Option` needs `#[serde(default)]`.
#[test]
fn a_work_directory_of_version_2_opens_whole() {
    assert_whole(&copy_of("work-2"));
}

#[test]
fn journals_are_read_whole() {
    assert_eq!(records("work-1", 1).len(), 261);
    assert_eq!(records("work-2", 2).len(), 262);
    let mesos = records("journal-1-mesos", 1);
    assert_eq!(mesos.len(), 89);
    assert!(format!("{mesos:?}").contains("ReplaceTotal"));
}

#[test]
fn a_store_whose_free_pages_need_repair_opens() {
    let work = copy_of("store-1-stopped");
    let cluster = work.local(&[]);
    until("the last estimate is back", || {
        let agents = cluster.agents();
        let total = agents.iter().flat_map(|agent| items(&agent["total_resources"]));
        total.filter(|it| it["revocable"].is_object()).count() == 6
    });
}

/// Kills the node this long after it has begun to write its state. Returns whether it had got as
/// far as its journal.
fn kill_at_start(work: &Work, kind: &str, node: &str, options: &[&str], delay: Duration) -> bool {
    let journal = work.join(node).join("journal");
    let segment = (1..).map(|it| journal.join(segment_name(it))).find(|it| !it.exists()).unwrap();
    let draft = || work.join(node).join("state.new").metadata().and_then(|it| it.modified()).ok();
    let before = draft();
    let mut child = work.command(kind, node, options).stdout(Stdio::null()).spawn().unwrap();
    while draft() == before && !segment.exists() {
        assert_eq!(child.try_wait().unwrap(), None, "it has not started");
        std::thread::sleep(Duration::from_micros(50));
    }
    std::thread::sleep(delay);
    child.kill().unwrap();
    child.wait().unwrap();
    segment.exists()
}

#[test]
fn a_migration_survives_sigkill_at_any_point() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let master = format!("--master={}", silent.local_addr().unwrap());
    let nodes = [("master", "master", &[][..]), ("agent", "agent-1", &[&*master][..])];
    until("both nodes are killed in the middle", || {
        let work = copy_of("work-1");
        let were_interrupted = nodes.map(|(kind, node, options)| {
            let (mut delay, mut was_interrupted) = (Duration::ZERO, false);
            while !kill_at_start(&work, kind, node, options, delay) {
                was_interrupted |= work.join(node).join("state.new").exists();
                delay = delay.mul_f64(1.1) + Duration::from_micros(200);
            }
            was_interrupted
        });
        assert_whole(&work);
        were_interrupted == [true; 2]
    });
}
