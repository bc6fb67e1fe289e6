//! Generated scenarios, their one record, and `check cover`.

use serde_json::{Value, json};

use crate::support::{Folder, ONE_TASK, check};

const RECORD: &str = "proofs/work.family";
const SAMPLE: &str = include_str!("samples/family-1.json");

/// A suite of one's own has the families of which it has a record.
fn with_work() -> Folder {
    let folder = Folder::with("scenarios/mine.toml", ONE_TASK);
    folder.write(RECORD, SAMPLE);
    folder
}

fn cover(folder: &Folder) -> Value {
    serde_json::from_str(&folder.check("cover --suite . --json").ends(0).out).unwrap()
}

fn has(report: &Value, list: &str, item: Value) -> bool {
    report[list].as_array().unwrap().contains(&item)
}

#[test]
fn every_scenario_of_the_first_release_is_still_bundled() {
    let bundled = Vec::from_iter(reckon_check::bundled().into_iter().map(|(it, _)| it.name));
    for name in include_str!("samples/names-1.txt").lines() {
        assert_eq!(bundled.iter().filter(|it| *it == name).count(), 1, "{name}");
    }
    check("run tasks-kill").ends(0).says("proved over");
}

#[test]
fn a_record_of_version_1_opens_and_a_bless_keeps_its_other_lines() {
    let folder = with_work();
    let report = cover(&folder);
    assert!(has(&report, "met", json!(["launch", "kill"])));
    assert_eq!(report["unfinished"], json!(["volumes-disconnect"]));
    folder.check("bless tasks-teardown --suite .").ends(0);
    let members = |text: &str| serde_json::from_str::<Value>(text).unwrap()["members"].take();
    let (before, after) = (members(SAMPLE), members(&folder.read(RECORD)));
    assert_eq!(after["volumes-disconnect"], before["volumes-disconnect"]);
    assert_eq!(after["tasks-kill"]["proof"]["states"], before["tasks-kill"]["proof"]["states"]);
    assert!(after["tasks-teardown"]["proof"].is_object());
}

#[test]
fn only_a_finished_proof_covers_a_pair() {
    let (folder, pair) = (with_work(), json!(["launch", "teardown"]));
    assert!(has(&cover(&folder), "never", pair.clone()));
    let ran = folder.check("bless tasks-teardown --suite . --max-states 10");
    ran.says("incomplete, and recorded so");
    assert!(has(&cover(&folder), "never", pair.clone()));
    folder.check("bless tasks-teardown --suite . --deep").ends(0);
    assert!(has(&cover(&folder), "met", pair));
}

#[test]
fn a_damaged_or_newer_record_is_refused_and_kept() {
    let folder = with_work();
    for (bad, words) in [
        (SAMPLE[..SAMPLE.len() / 2].to_owned(), "damaged"),
        (SAMPLE.replace("\"reached\":\"", "\"reached\":\"f"), "the line of tasks-kill is damaged"),
        (SAMPLE.replace("\"version\": 1", "\"version\": 3"), "needs a newer `check`"),
    ] {
        folder.write(RECORD, &bad);
        folder.check("cover --suite .").ends(2).says("work.family").says(words);
        folder.check("bless tasks-kill --suite .").ends(2);
        assert_eq!(folder.read(RECORD), bad);
    }
}

#[test]
fn cover_searches_what_has_one_budget() {
    let folder = Folder::with("scenarios/mine.toml", ONE_TASK);
    folder.write("scenarios/other.toml", ONE_TASK.replace(", kill = 1", ""));
    folder.check("cover --suite . --with kill").ends(0).says("Proved 1 of 1 scenario");
    folder.check("cover --suite . --with kill --flaw MESOS-947").ends(1);
    folder.check("cover --suite . --with kil").ends(2).says("kill");
    folder.check("cover --suite . --with grow").ends(2).says("no scenario");
}
