//! One search over several processes on loopback, and over several sittings.

use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Folder, HUGE, Ran, bundled};

/// Too large for level order to take it again, so its record is the work of boxes.
const WIDE: &str = "\
[[agents]]
count = 2
resources = \"cpus:1\"

[[frameworks]]
count = 2
may = { launch = 1 }

[faults]
disconnect = 1

[bounds]
offers = 1
";

fn start(folder: &Folder, arguments: &str) -> Child {
    folder.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The file is written as an editor on Windows might save it.
fn start_all(folder: &Folder, processes: usize, arguments: impl Fn(usize) -> String) -> Vec<Child> {
    let listeners = Vec::from_iter((0..processes).map(|_| TcpListener::bind("127.0.0.1:0")));
    let lines =
        listeners.into_iter().map(|it| format!(" {} \r\n", it.unwrap().local_addr().unwrap()));
    folder.write("hosts", format!("\u{feff}# on loopback\r\n{}\r\n", String::from_iter(lines)));
    let own = |process| format!("{} --hosts hosts --process {process}", arguments(process));
    (0..processes).map(|process| start(folder, &own(process))).collect()
}

fn wait(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

/// What process 0 says, once all have ended with this status.
fn together(folder: &Folder, processes: usize, arguments: &str, status: i32) -> Ran {
    let children = start_all(folder, processes, |_| arguments.to_owned());
    let mut all = Vec::from_iter(children.into_iter().map(|it| wait(it).ends(status)));
    assert!(all[1..].iter().all(|it| it.out.is_empty() && !it.err.contains("proved")));
    all.remove(0)
}

fn timeless(ran: &Ran) -> Value {
    let mut run = ran.run();
    run["seconds"].take();
    run
}

/// Up to a second each.
fn moments(seed: u64) -> impl Iterator<Item = Duration> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed), next).skip(1).map(|it| Duration::from_millis(it >> 54))
}

fn await_a_save(folder: &Folder) {
    assert!((0..6000).any(|_| {
        sleep(Duration::from_millis(10));
        let manifest = std::fs::read_to_string(folder.path("saved/checkpoint.json"));
        manifest.is_ok_and(|it| it.contains("bytes"))
    }));
}

#[test]
fn one_two_and_three_processes_give_the_same_verdict() {
    let folder = Folder::with("ticket.toml", bundled("mesos-8850"));
    let proof = "run ticket.toml --engine boxes --json";
    let alone = timeless(&folder.check(&format!("{proof} --threads 1")).ends(0));
    assert!(alone["master_values"].as_u64().unwrap() > 1);
    for processes in 1..=3 {
        assert_eq!(timeless(&together(&folder, processes, proof, 0)), alone);
        let flawed = "run ticket.toml --engine boxes --flaw MESOS-8850 --out out";
        together(&folder, processes, flawed, 1).says("violated in");
        folder.check(&format!("replay {}", folder.written(".trace.json"))).ends(1);
        std::fs::remove_dir_all(folder.path("out")).unwrap();
    }
}

#[test]
fn a_small_search_keeps_its_loops_and_its_shortest_trace() {
    let folder = Folder::new();
    for (flaw, status) in [("", 0), ("--flaw MESOS-4442", 1)] {
        let arguments = format!("run mesos-4442 --json {flaw}");
        let mut shared = timeless(&together(&folder, 2, &arguments, status));
        shared.as_object_mut().unwrap().remove("master_values");
        assert_eq!(shared, timeless(&folder.check(&arguments)));
    }
}

#[test]
fn the_record_is_the_same_from_any_number_of_processes_and_after_any_kills() {
    let folder = Folder::with("suite/scenarios/wide.toml", WIDE);
    std::fs::create_dir(folder.path("suite/proofs")).unwrap();
    let take_record = || {
        let record = folder.read("suite/proofs/wide.json");
        std::fs::remove_file(folder.path("suite/proofs/wide.json")).unwrap();
        record
    };
    let bless = "bless wide --suite suite";
    folder.check(&format!("{bless} --threads 1")).ends(0);
    let alone = take_record();
    together(&folder, 3, &format!("{bless} --threads 1"), 0);
    assert_eq!(take_record(), alone);

    for (moment, threads) in moments(7).zip([1, 3, 2, 1]) {
        let mut child = start(&folder, &format!("{bless} --checkpoint saved --threads {threads}"));
        await_a_save(&folder);
        sleep(moment);
        child.kill().unwrap();
        child.wait().unwrap();
    }
    let last = together(&folder, 2, &format!("{bless} --checkpoint saved --threads 1"), 0);
    last.says("going on from the checkpoint");
    assert_eq!(take_record(), alone);
}

#[test]
fn a_peer_that_is_killed_leaves_the_others_incomplete() {
    for (moment, victim) in moments(11).zip([0, 2]) {
        let folder = Folder::with("huge.toml", HUGE);
        let arguments = |_| "run huge.toml --threads 1 --checkpoint saved --timeout 120".to_owned();
        let mut children = start_all(&folder, 3, arguments);
        await_a_save(&folder);
        sleep(moment);
        children[victim].kill().unwrap();
        children.remove(victim).wait().unwrap();
        for child in children {
            let ran = wait(child).ends(3).says("incomplete").says("has gone");
            assert!(!ran.err.contains("panicked"), "{}", ran.err);
        }
    }
}

#[test]
fn a_peer_with_other_flaws_is_refused_by_all() {
    let folder = Folder::new();
    let arguments = |process| format!("run mesos-4442 {}", ["", "--flaw MESOS-4442"][process]);
    for child in start_all(&folder, 2, arguments) {
        wait(child).ends(2).says("has another set of flaws");
    }
}

#[test]
fn a_peer_that_cannot_use_the_checkpoint_tells_the_others() {
    let folder = Folder::new();
    folder.check("run mesos-4442 --checkpoint saved").ends(0);
    let flaws = ["", "--flaw MESOS-4442"];
    for child in
        start_all(&folder, 2, |it| format!("run mesos-4442 --checkpoint saved {}", flaws[it]))
    {
        wait(child).ends(2).says("has another set of flaws");
    }
}

#[test]
fn parts_without_a_manifest_are_left_alone() {
    let folder = Folder::with("mine/part-0", "my notes");
    folder.check("run mesos-4442 --checkpoint mine").ends(2).says("it is missing");
    assert_eq!(folder.read("mine/part-0"), "my notes");
}

#[test]
fn a_checkpoint_of_another_search_is_refused() {
    let folder = Folder::new();
    folder.check("run mesos-4442 --checkpoint saved").ends(0);
    let manifest = folder.read("saved/checkpoint.json");
    for (arguments, what) in [
        ("mesos-5698", "scenario"),
        ("mesos-4442 --flaw MESOS-4442", "set of flaws"),
        ("mesos-4442 --property no-double-use", "choice of properties"),
        ("mesos-4442 --no-reduce", "choice of reductions"),
    ] {
        let ran = folder.check(&format!("run {arguments} --checkpoint saved"));
        ran.ends(2).says(&format!("saved: this checkpoint has another {what}"));
    }
    assert_eq!(folder.read("saved/checkpoint.json"), manifest);
}

#[test]
fn bad_hosts_and_options_are_named() {
    for (hosts, words) in [
        ("", "lists 0, so there is no process 0"),
        ("127.0.0.1\n", "line 1: \"127.0.0.1\" is no HOST:PORT"),
        ("0.0.0.0:2101\n", "is no address that the others could call"),
        ("127.0.0.1:2101\n\n127.0.0.1:2101\n", "line 3: \"127.0.0.1:2101\" is listed twice"),
    ] {
        let folder = Folder::with("hosts", hosts);
        folder.check("run mesos-4442 --hosts hosts --process 0").ends(2).says(words);
    }
    for (arguments, words) in [
        ("run mesos-4442 --process 1", "--hosts"),
        ("run --checkpoint saved", "one scenario"),
        ("safety --checkpoint saved", "one scenario"),
        ("run mesos-4442 --checkpoint saved --engine stateright", "search by boxes"),
    ] {
        Folder::new().check(arguments).ends(2).says(words);
    }
}
