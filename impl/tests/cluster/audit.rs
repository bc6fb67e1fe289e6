//! `check audit` on the journals of real runs, and on journals that have been tampered with.

use std::fs;
use std::path::Path;
use std::time::Duration;

use reckon_journal::{self as journal, Event, Header, Reader, Record, Snapshot, Writer};
use reckon_protocol::ids::FrameworkId;
use reckon_protocol::{agent, allocator, master};

use crate::support::wire::{operation, reserved, scalar};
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

/// A second run, in which master and agent each store something.
fn write_more(work: &Work) {
    let cluster = work.local(&[]);
    reserve(&cluster, "lost");
    let weights = serde_json::json!({"weight_infos": [{"role": "lost", "weight": 2}]});
    cluster.call("UPDATE_WEIGHTS", weights);
}

fn unwrapped(report: &str) -> String {
    Vec::from_iter(report.split_whitespace()).join(" ")
}

/// Audits with the file changed, and puts it back.
#[track_caller]
fn assert_with(work: &Work, file: &str, change: impl Fn(&[u8]) -> Vec<u8>, code: i32, cause: &str) {
    let whole = fs::read(work.join(file)).unwrap();
    fs::write(work.join(file), change(&whole)).unwrap();
    let report = assert_audit(work.path(), code);
    assert!(unwrapped(&report).contains(cause), "{report}");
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
fn a_master_that_dies_before_its_first_step_is_not_blamed() {
    let work = recorded_run();
    write_more(&work);
    drop(work.master(&[]));
    let unstarted = |bytes: &[u8]| rewritten(bytes, |_, records| records.clear());
    assert_with(&work, "master/journal/00000003.segment", unstarted, 0, "clean");
}

#[test]
fn the_sample_of_version_1_is_clean() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/journal-1");
    assert!(assert_audit(&sample, 0).contains("58 events in 2 journals"));
}

/// As if other handlers had written it.
fn foreign(bytes: &[u8]) -> Vec<u8> {
    let line = format!("reckon journal {} protocol other\n", journal::FORMAT_VERSION);
    [line.as_bytes(), &bytes[journal::first_line().len()..]].concat()
}

/// A run that ends with a sorter that does not match its allocator.
fn run_with_a_flaw(work: &Work) {
    let cluster = work.local(&["--flaw=quota-sorter-misses-conversions"]);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "web");
    let offer = scheduler.offer();
    scheduler.accept(&offer, &[operation("RESERVE", &reserved(scalar("mem", 1.0), "web"))]);
    // An answer leaves only once the journal has all that came before.
    scheduler.offer();
}

/// Without the allocator's last call but one.
fn without_a_call(bytes: &[u8]) -> Vec<u8> {
    rewritten(bytes, |_, records| {
        let is_call =
            |at: &usize| matches!(records[*at].event, Event::Allocator(allocator::Input::Call(_)));
        let at = (0..records.len()).filter(is_call).nth_back(1).unwrap();
        records.remove(at);
    })
}

#[test]
fn an_old_journal_that_todays_handlers_part_ways_with_is_incomplete() {
    let work = recorded_run();
    assert_with(&work, MASTER, foreign, 0, "clean");
    assert_with(&work, MASTER, without_a_call, 1, "links-in-order");
    assert_with(&work, MASTER, |it| foreign(&without_a_call(it)), 3, "part ways");
    assert_with(&work, MASTER, |it| foreign(&without_a_call(it)), 3, "00000001.segment, record");

    // What today's handlers have written since is still judged.
    let old = foreign(&without_a_call(&fs::read(work.join(MASTER)).unwrap()));
    fs::write(work.join(MASTER), old).unwrap();
    run_with_a_flaw(&work);
    assert!(assert_audit(work.path(), 1).contains("00000002.segment"));
}

#[test]
fn a_violation_in_an_old_journal_stands_only_if_the_replay_is_faithful() {
    let work = Work::new();
    run_with_a_flaw(&work);
    write_more(&work);
    let second = "master/journal/00000002.segment";
    fs::write(work.join(MASTER), foreign(&fs::read(work.join(MASTER)).unwrap())).unwrap();
    assert_with(&work, second, foreign, 1, "sorters-match-allocator");
    let open = "open whether this step breaks sorters-match-allocator";
    assert_with(&work, second, |it| foreign(&without_a_call(it)), 3, open);
}

#[test]
fn a_master_that_was_wiped_or_restored_makes_it_incomplete() {
    let with_journal = ["state.redb", "state.count", "journal/00000001.segment"];
    for restored in [&with_journal[..2], &with_journal, &[]] {
        let work = recorded_run();
        let paths = Vec::from_iter(restored.iter().map(|file| work.join("master").join(file)));
        let backup = Vec::from_iter(paths.iter().map(|path| fs::read(path).unwrap()));
        write_more(&work);
        if restored.is_empty() {
            fs::remove_dir_all(work.join("master")).unwrap();
        } else if restored == with_journal {
            fs::remove_file(work.join("master/journal/00000002.segment")).unwrap();
        }
        paths.iter().zip(backup).for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        // A master that has forgotten its numbers takes new ones from the clock.
        std::thread::sleep(Duration::from_secs(3));
        reserve(&work.local(&[]), "new");
        let report = assert_audit(work.path(), 3);
        assert!(unwrapped(&report).contains("as after a wipe or a restore"), "{report}");
    }
}

#[test]
fn a_master_that_recovers_what_it_never_wrote_is_found() {
    let work = recorded_run();
    write_more(&work);
    let tamper = |header: &mut Header, _: &mut Vec<Record>| {
        let Snapshot::Master(node) = &mut header.snapshot else { panic!("it is the master's") };
        node.master.registry.weights.insert("made-up".parse().unwrap(), allocator::Weight(3));
    };
    let second = "master/journal/00000002.segment";
    assert_with(&work, second, |bytes| rewritten(bytes, tamper), 1, "stored-before-sent");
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
fn an_agent_that_loses_what_it_has_confirmed_is_found() {
    let work = recorded_run();
    let files = ["state.redb", "state.count"].map(|file| work.join("agent-1").join(file));
    let old = files.each_ref().map(|file| fs::read(file).unwrap());
    write_more(&work);
    files.iter().zip(old).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
    drop(work.local(&[]));
    assert!(assert_audit(work.path(), 1).contains("stored-before-sent"));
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
