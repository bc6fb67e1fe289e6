//! A search that was cut short never passes.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Folder, HUGE, check, in_package, interrupt};

#[test]
fn each_limit_gives_incomplete_on_either_engine() {
    let folder = Folder::with("huge.toml", HUGE);
    for engine in ["level-order", "stateright"] {
        for limit in ["--max-states 2000", "--timeout 0.3", "--max-memory 1M", "--max-depth 5"] {
            let arguments = format!("run huge.toml --threads 1 --engine {engine} {limit} --json");
            let run = folder.check(&arguments).ends(3).run();
            assert_eq!(run["verdict"], "incomplete");
            assert!(
                run["properties"].as_array().unwrap().iter().all(|it| it["verdict"] == "unknown")
            );
        }
    }
}

#[test]
fn an_audit_stops_at_its_timeout() {
    let sample = in_package("../impl/tests/samples/journal-1");
    let audit = |seconds| check(&format!("audit {} --timeout {seconds}", sample.display()));
    audit("0.000001").ends(3).says("the time was up");
    audit("1000").ends(0);
}

#[test]
fn ctrl_c_gives_incomplete_and_names_what_grows() {
    let folder = Folder::with("huge.toml", HUGE);
    let mut command = folder.command("run huge.toml --threads 1");
    let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(process.stderr.take().unwrap()).lines();
    assert!(progress.next().unwrap().unwrap().contains("/s, depth"));
    interrupt(&process);
    let output = process.wait_with_output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(text.contains("incomplete, clean to depth") && text.contains("growth"), "{text}");
}

#[test]
fn a_suite_that_is_cut_short_is_incomplete() {
    check("--max-states 10 --shard 1/20").ends(3).says("incomplete");
}

#[test]
fn a_simulation_proves_nothing_but_finds_a_bug() {
    check("simulate mesos-4442 --walks 20").ends(3).says("incomplete: no violation in 20 walks");
    check("simulate mesos-4442 --flaw MESOS-4442 --walks 2000").ends(1).says("violated");
}

#[test]
fn a_search_of_one_property_is_not_called_a_proof() {
    let ran = check("run tasks-kill --property offers-valid").ends(0).says("no full proof");
    assert!(!ran.out.contains("proved"));
}
