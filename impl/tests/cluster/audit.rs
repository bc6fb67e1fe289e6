//! `check audit` on the journals of real runs, and on journals that have been tampered with.

use std::fs;
use std::path::Path;

use reckon_journal::{self as journal, Event, Header, Reader, Record, Snapshot, Writer};
use reckon_protocol::ids::FrameworkId;
use reckon_protocol::{agent, allocator, master};

use crate::support::wire::{reserved, scalar};
use crate::support::{Node, Scheduler, Work, assert_audit};

const MASTER: &str = "master/journal/00000001.segment";
const AGENT: &str = "agent-1/journal/00000001.segment";

fn reserve(cluster: &Node, role: &str) {
    cluster.apply("RESERVE_RESOURCES", "resources", &reserved(scalar("mem", 1.0), role));
}

fn recorded_run() -> Work {
    let work = Work::new();
    let cluster = work.local(&[]);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "web");
    scheduler.launch("t", "true", &[]);
    scheduler.end_of("t");
    reserve(&cluster, "db");
    drop(cluster);
    assert!(assert_audit(work.path(), 0).contains("clean"));
    work
}

/// Audits with the file changed, and puts it back.
#[track_caller]
fn assert_with(work: &Work, file: &str, change: impl Fn(&[u8]) -> Vec<u8>, code: i32, cause: &str) {
    let whole = fs::read(work.join(file)).unwrap();
    fs::write(work.join(file), change(&whole)).unwrap();
    let report = assert_audit(work.path(), code);
    assert!(report.contains(cause), "{report}");
    fs::write(work.join(file), whole).unwrap();
}

/// The result has the right checksums.
fn rewritten(bytes: &[u8], change: impl Fn(&mut Header, &mut Vec<Record>)) -> Vec<u8> {
    let (mut reader, mut header) = Reader::open(bytes.to_vec()).unwrap();
    let mut records = Vec::from_iter(std::iter::from_fn(|| reader.next_record().unwrap()));
    change(&mut header, &mut records);
    let mut writer = Writer::new(&header).unwrap();
    records.iter().for_each(|record| writer.append(record).unwrap());
    writer.take()
}

#[test]
fn the_sample_of_version_1_is_clean() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/journal-1");
    assert!(assert_audit(&sample, 0).contains("58 events in 2 journals"));
}

#[test]
fn a_message_that_is_overtaken_lost_or_repeated_is_found() {
    type Change = fn(&mut Vec<Record>, usize, usize);
    type Link = fn(&Event) -> bool;
    let changes: [Change; 3] = [
        |records, first, second| records.swap(first, second),
        |records, first, _| drop(records.remove(first)),
        |records, first, _| records.insert(first, records[first].clone()),
    ];
    let links: [(&str, Link); 3] = [
        (MASTER, |it| matches!(it, Event::Master(master::Input::FromAgent { .. }))),
        (MASTER, |it| matches!(it, Event::Allocator(allocator::Input::Call(_)))),
        (AGENT, |it| matches!(it, Event::Agent(agent::Input::FromMaster(_)))),
    ];
    let work = recorded_run();
    for (file, is_on_link) in links {
        for change in changes {
            let tamper = |_: &mut Header, records: &mut Vec<Record>| {
                let places =
                    Vec::from_iter((0..records.len()).filter(|&at| is_on_link(&records[at].event)));
                change(records, places[1], places[2]);
            };
            assert_with(&work, file, |bytes| rewritten(bytes, tamper), 1, "links-in-order");
        }
    }
}

#[test]
fn a_snapshot_that_the_inputs_do_not_lead_to_is_found() {
    let work = Work::new();
    let cluster = work.local(&["--journal-size=64KB"]);
    let second = "master/journal/00000002.segment";
    while !work.join(second).exists() {
        reserve(&cluster, &"r".repeat(500));
    }
    drop(cluster);
    assert_audit(work.path(), 0);
    let tamper = |header: &mut Header, _: &mut Vec<Record>| {
        let Snapshot::Master(node) = &mut header.snapshot else { panic!("it is the master's") };
        node.master.completed.insert(FrameworkId(1));
    };
    assert_with(&work, second, |bytes| rewritten(bytes, tamper), 1, "state-follows-inputs");
    fs::remove_file(work.join(MASTER)).unwrap();
    assert!(assert_audit(work.path(), 3).contains("segment 1 is missing"));
}

#[test]
fn a_node_that_loses_what_it_has_confirmed_is_found() {
    for node in ["master", "agent-1"] {
        let work = recorded_run();
        let files = ["state.redb", "state.count"].map(|file| work.join(node).join(file));
        let old = files.each_ref().map(|file| fs::read(file).unwrap());
        let cluster = work.local(&[]);
        reserve(&cluster, "lost");
        cluster.call(
            "UPDATE_WEIGHTS",
            serde_json::json!({"weight_infos": [{"role": "lost", "weight": 2}]}),
        );
        drop(cluster);
        files.iter().zip(old).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
        drop(work.local(&[]));
        assert!(assert_audit(work.path(), 1).contains("stored-before-sent"));
    }
}

#[test]
fn what_cannot_be_read_never_passes_for_clean() {
    let work = recorded_run();
    let frames = |bytes: &[u8]| bytes[journal::first_line().len()..].to_vec();
    let newer =
        |bytes: &[u8]| [b"reckon journal 999 protocol 1\n".to_vec(), frames(bytes)].concat();
    assert_with(&work, MASTER, newer, 3, "format 999");
    assert_with(&work, AGENT, |bytes| bytes[..bytes.len() / 2].to_vec(), 3, "it ends before");
    assert_with(&work, MASTER, |_| b"text\n".to_vec(), 2, "not a journal");
    let flipped = |bytes: &[u8]| [&bytes[..900], &[!bytes[900]], &bytes[901..]].concat();
    assert_with(&work, MASTER, flipped, 2, "damaged at byte");
    // A crash may tear the last record, and nothing has come of that one.
    assert_with(&work, MASTER, |bytes| [bytes, &frames(bytes)[..20]].concat(), 0, "clean");
    assert!(assert_audit(&work.join("master"), 3).contains("no journal of agent-"));
    assert!(assert_audit(&work.join("agent-1"), 3).contains("no journal of a master"));
    assert!(assert_audit(&work.join("agent-1/sandboxes"), 2).contains("no journal is here"));
}
