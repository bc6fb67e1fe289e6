//! Recording proofs, and comparing with them.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Folder, HUGE, ONE_TASK, interrupt};

const RECORD: &str = "proofs/mine.json";

pub fn blessed(scenario: &str) -> Folder {
    let folder = Folder::with("scenarios/mine.toml", scenario);
    folder.check("--suite .").ends(1).says("no record");
    folder.check("bless --suite .").ends(0).says("recorded 1 proof");
    folder
}

#[test]
fn a_record_does_not_depend_on_threads_or_engine() {
    let folder = blessed(ONE_TASK);
    for options in ["--threads 1", "--threads 3", "--engine stateright", "--engine boxes"] {
        folder.check(&format!("--suite . {options}")).ends(0).says("unchanged");
    }
}

#[test]
fn a_lost_outcome_is_named() {
    let folder = blessed(ONE_TASK);
    folder.write("scenarios/mine.toml", ONE_TASK.replace(", kill = 1", ""));
    folder.check("--suite .").ends(1).says("still safe").says("lost master/kill-sent");
}

#[test]
fn a_violation_is_broken_with_its_trace() {
    let ran = blessed(ONE_TASK).check("--suite . --flaw MESOS-947");
    ran.ends(1).says("broken: 1 scenario").says("gets KillTask");
}

#[test]
fn a_flaw_that_is_not_found_or_a_lost_witness_fails_and_is_not_blessed() {
    let find = "[[finds]]\nflaws = [\"MESOS-4442\"]\nbreaks = [\"offers-valid\"]\n";
    for (scenario, words) in [
        (format!("{ONE_TASK}{find}"), "no longer found"),
        (
            format!("witnesses = [\"volume-created\"]\n{ONE_TASK}"),
            "no longer reaches volume-created",
        ),
    ] {
        let folder = Folder::with("scenarios/mine.toml", scenario);
        folder.check("bless --suite .").ends(1).says(words).says("nothing was recorded");
        assert!(!folder.path(RECORD).exists());
        folder.check("run scenarios/mine.toml").ends(0);
    }
}

#[test]
fn deleting_a_scenario_is_noticed() {
    let folder = blessed(ONE_TASK);
    std::fs::rename(folder.path("scenarios/mine.toml"), folder.path("scenarios/other.toml"))
        .unwrap();
    folder.check("--suite .").ends(1).says("its scenario is gone");
}

#[test]
fn an_interrupted_bless_loses_nothing() {
    let folder = blessed(ONE_TASK);
    let before = folder.read(RECORD);
    folder.write("scenarios/mine.toml", ONE_TASK.replace(", kill = 1", ""));
    folder.write("scenarios/huge.toml", HUGE);
    folder.check("bless --suite . --max-states 5000").ends(3).says("nothing was recorded");
    for is_killed in [false, true] {
        let mut command = folder.command("bless --suite .");
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut progress = BufReader::new(process.stderr.take().unwrap()).lines();
        progress.next().unwrap().unwrap();
        if is_killed {
            process.kill().unwrap()
        } else {
            interrupt(&process)
        }
        assert!(!process.wait().unwrap().success());
    }
    assert_eq!(folder.read(RECORD), before);
    assert_eq!(std::fs::read_dir(folder.path("proofs")).unwrap().count(), 2);
}

#[test]
fn a_damaged_foreign_or_newer_record_is_refused_and_kept() {
    let folder = blessed(ONE_TASK);
    let good = folder.read(RECORD);
    for (bad, words) in [
        (good[..good.len() / 2].to_owned(), "damaged"),
        (good.replace("\"states\"", "\"stats\""), "missing field `states`"),
        ("{\"name\": \"x\"}".to_owned(), "not a reckon proof"),
        (good.replace("\"version\": 3", "\"version\": 4"), "needs a newer `check`"),
        (good.replace("\"mine\"", "\"yours\""), "another scenario"),
    ] {
        folder.write(RECORD, &bad);
        folder.check("--suite .").ends(2).says("mine.json").says(words);
        folder.check("bless --suite .").ends(2);
        assert_eq!(folder.read(RECORD), bad);
    }
    folder.write(RECORD, format!("\u{feff}{}", good.replace('\n', "\r\n")));
    folder.check("--suite .").ends(0);
}

/// The counts may change with the protocol. The file must still be read, and its digest match.
#[test]
fn a_scenario_and_a_proof_of_version_1_open() {
    let folder = Folder::with("scenarios/mine.toml", include_str!("samples/scenario-1.toml"));
    folder.write(RECORD, include_str!("samples/proof-1.json"));
    let ran = folder.check("--suite . --json");
    assert_eq!(ran.run()["verdict"], "proved");
    assert!(["unchanged", "changed"].contains(&ran.run()["record"]["answer"].as_str().unwrap()));
    assert!(!ran.out.contains("edited"));
}

/// Version 2 is what boxes record: it has no count of transitions.
#[test]
fn a_proof_of_version_2_opens() {
    let folder = Folder::with("scenarios/mine.toml", include_str!("samples/scenario-1.toml"));
    folder.write(RECORD, include_str!("samples/proof-2.json"));
    let ran = folder.check("--suite . --json");
    assert_eq!(ran.run()["record"]["answer"], "changed");
    assert!(ran.run()["record"]["gained"].to_string().contains("the liveness pass"));
}
