//! The behaviour in a record, and `check diff`.

use serde_json::{Value, json};

use crate::proofs::blessed;
use crate::support::{Folder, ONE_TASK, Ran, check};

const RECORD: &str = "proofs/mine.json";
const KILLED: &str = "framework hears TASK_KILLED because kill-requested";

fn edit(folder: &Folder, change: impl FnOnce(&mut Value)) {
    let mut record = serde_json::from_str(&folder.read(RECORD)).unwrap();
    change(&mut record);
    folder.write(RECORD, record.to_string());
}

fn differences(ran: Ran) -> Vec<Value> {
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    report["differences"].as_array().unwrap().clone()
}

#[test]
fn each_recorded_behaviour_has_a_run_and_is_the_same_in_every_search() {
    let folder =
        blessed(&ONE_TASK.replace("[[agents]]", "[bounds]\noffers = 1\n[[agents]]\ncount = 2"));
    let [record, examples] = [RECORD, "proofs/examples.runs"]
        .map(|it| serde_json::from_str::<Value>(&folder.read(it)).unwrap());
    let recorded = record["behaviour"].as_array().unwrap();
    assert!(recorded.contains(&json!(format!("framework calls LAUNCH -> {KILLED}"))));
    assert!(recorded.iter().all(|it| examples["runs"][it.as_str().unwrap()].is_object()));
    for options in ["--no-reduce", "--threads 3", "--engine stateright", "--engine boxes"] {
        folder.check(&format!("diff --suite . {options}")).ends(0).says("the same");
    }
}

#[test]
fn what_is_new_is_named_even_if_no_count_differs() {
    let folder = blessed(ONE_TASK);
    edit(&folder, |record| {
        record["behaviour"].as_array_mut().unwrap().retain(|it| !it.to_string().contains(KILLED));
    });
    let ran = folder.check("--suite .").ends(1);
    ran.says(&format!("Clients can newly see `{KILLED}`, in mine.")).says("check diff --suite .");
    let [new] = &differences(folder.check("diff --suite . --json").ends(1))[..] else { panic!() };
    assert_eq!([&new["scenario"], &new["events"]], [&json!("mine"), &json!([KILLED])]);
    assert!(new["trace"].as_array().unwrap().last().unwrap().to_string().contains("TASK_KILLED"));
}

#[test]
fn what_is_lost_has_its_recorded_run() {
    let folder = blessed(ONE_TASK);
    folder.write("scenarios/mine.toml", ONE_TASK.replace(", kill = 1", ""));
    folder.check("--suite .").ends(1).says("Clients can no longer see `framework calls KILL`");
    let ran = folder.check("diff mine --suite .").ends(1);
    ran.says("A recorded run of mine")
        .says("calls KILL(task-1")
        .says("cannot be taken")
        .says("not the one that was recorded");
    let lost = differences(folder.check("diff --suite . --json"));
    assert!(lost.iter().all(|it| it["change"] == "lost" && it["trace"].is_array()));
}

#[test]
fn other_counts_with_the_same_events_are_just_that() {
    let folder = blessed(ONE_TASK);
    edit(&folder, |record| record["states"] = 7.into());
    folder.check("--suite .").ends(1).says("Clients see the same events");
    folder.check("diff --suite .").ends(0);
}

#[test]
fn a_record_without_behaviour_vouches_for_none_until_it_is_blessed() {
    let folder = blessed(ONE_TASK);
    edit(&folder, |record| {
        record["version"] = 1.into();
        record.as_object_mut().unwrap().remove("behaviour");
    });
    folder.check("--suite .").ends(0).says("behaviour not compared: 1 record");
    folder.check("diff --suite .").ends(3).says("no behaviour is recorded");
    folder.check("bless --suite .").ends(0).says("1 of them anew");
    folder.check("diff --suite .").ends(0);
}

#[test]
fn a_flaw_is_compared_with_the_reference_past_its_violations() {
    let folder = Folder::with("mine.toml", ONE_TASK);
    let ran = folder.check("diff mine.toml --flaw MESOS-947 --out out").ends(1);
    ran.says(&format!("no longer see `framework calls LAUNCH -> {KILLED}`")).says("the reference:");
    folder.check(&format!("replay {}", folder.written(".trace.json"))).ends(0);
    folder.check("diff mine.toml --flaw MESOS-4442").ends(0).says("the same");
    folder.check("diff mine.toml").ends(2).says("no record");
    let seen = differences(check("diff mesos-8850 --protocol mesos-1.11 --json").ends(1));
    assert!(seen.iter().any(|it| it["change"] == "new" && it["trace"].is_array()));
}

#[test]
fn a_search_that_is_cut_short_loses_nothing() {
    let folder = blessed(ONE_TASK);
    for options in ["", "--flaw MESOS-947"] {
        let ran = folder.check(&format!("diff --suite . --json --max-states 20 {options}")).ends(3);
        assert_eq!(differences(ran), [] as [Value; 0]);
    }
}

#[test]
fn records_with_behaviour_open() {
    let folder = Folder::with("scenarios/mine.toml", ONE_TASK.replace(", kill = 1", ""));
    folder.write(RECORD, include_str!("samples/proof-3.json"));
    folder.write("proofs/work.family", include_str!("samples/family-2.json"));
    folder.write("proofs/examples.runs", include_str!("samples/examples-1.json"));
    folder.check("diff mine --suite .").ends(1).says(KILLED).says("A recorded run");
    assert!([0, 1].contains(&folder.check("diff tasks-teardown --suite .").status));
    folder.write("proofs/examples.runs", "{");
    folder.check("bless mine --suite .").ends(2).says("examples.runs");
}
