//! Bad usage and bad files get status 2, with the cause and the place.

use crate::support::{Folder, ONE_TASK, check};

#[track_caller]
fn refused(content: impl AsRef<[u8]>, words: &str) {
    Folder::with("bad.toml", content).check("run bad.toml").ends(2).says("bad.toml").says(words);
}

#[test]
fn an_unknown_name_gets_its_line_and_the_nearest() {
    refused(
        ONE_TASK.replace("launch", "lunch"),
        "line 5: unknown key `lunch`; the nearest is `launch`",
    );
    refused(
        ONE_TASK.replace("[[agents]]", "[[agent]]"),
        "line 1: unknown key `agent`; the nearest is `agents`",
    );
    refused(format!("allocator = \"inlin\"\n{ONE_TASK}"), "the nearest is `inline`");
    let finds = |flaw, property| {
        format!("{ONE_TASK}[[finds]]\nflaws = [\"{flaw}\"]\nbreaks = [\"{property}\"]")
    };
    refused(
        finds("MESOS-4443", "offers-valid"),
        "line 7: unknown flaw `MESOS-4443`; the nearest is `MESOS-4442`",
    );
    refused(
        finds("MESOS-4442", "offer-valid"),
        "line 8: unknown property `offer-valid`; the nearest is `offers-valid`",
    );
}

#[test]
fn a_bad_value_gets_its_line_and_its_cause() {
    refused("", "there is no agent");
    refused("[[agents]\n", "line 1: this is not valid TOML");
    refused(b"title = \"\xff\"", "not text in UTF-8");
    refused(format!("version = 2\nnovelty = 1\n{ONE_TASK}"), "needs a newer reckon");
    for resources in ["cpus", "cpus:-1", "cpus:nan", "ports:[9-1]", "cpus:1e30"] {
        refused(ONE_TASK.replace("cpus:1", resources), "line 2: bad `resources`");
    }
    refused(
        ONE_TASK.replace("launch = 1", "launch = -1"),
        "line 5: `launch` must be a whole number",
    );
}

#[test]
fn sizes_past_the_limits_are_refused() {
    refused("[[agents]]\nresources = \"cpus:1\"\ncount = 1000000000", "from 1 to 64");
    refused(format!("{ONE_TASK}[bounds]\noffers = 99"), "from 1 to 8");
    refused(format!("{ONE_TASK}{}", "#".repeat(70_000)), "at most 65536 bytes");
    refused(format!("title = {}", "[".repeat(60_000)), "not valid TOML");
    check("run /dev/zero").ends(2).says("at most 65536 bytes");
}

#[test]
fn bad_options_are_refused() {
    check("run --flaw shrink-total").ends(2).says("the nearest is `shrink-total-at-once`");
    check("run --protocol mesos-1.1").ends(2).says("the nearest is `mesos-1.11`");
    check("run --property no-double-us").ends(2).says("the nearest is `no-double-use`");
    check("run mesos-444").ends(2).says("the nearest is `mesos-4442`");
    check("run --thread 1").ends(2).says("--threads");
    check("run absent.toml").ends(2).says("absent.toml");
    for option in
        ["--threads 0", "--max-states 0", "--max-memory lots", "--timeout 0", "--shard 3/2"]
    {
        check(&format!("run {option}")).ends(2).says(option.split(' ').next().unwrap());
    }
    Folder::with("file", "").check("run --out file").ends(2).says("cannot write to file");
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let states = |text: &str| {
        Folder::with("mine.toml", text).check("run mine.toml --json").ends(0).run()["states"].take()
    };
    let untidy = ONE_TASK.replace("\"cpus:1\"", "  \" cpus : 1 \"\t").replace('\n', "  \r\n");
    assert_eq!(states(&format!("\u{feff}{untidy}")), states(ONE_TASK));
}

#[test]
fn a_step_with_too_many_results_is_refused() {
    let agent = "[[agents]]\nresources = \"cpus(a):1;cpus(b):1;cpus(c):1;cpus(d):1;cpus(e):1;cpus(f):1;cpus(g):1\"\n";
    let roles =
        "[[frameworks]]\nroles = ['a', 'b', 'c', 'd']\n[[frameworks]]\nroles = ['e', 'f', 'g']";
    refused(format!("{agent}{roles}"), "at most 6 of the frameworks' roles");
    let requests = "[[frameworks]]\nmay = { launch = 4, reserve = 4 }\n[bounds]\nrequests = 4";
    refused(format!("{agent}{requests}"), "line 5: one ACCEPT could take over");
}

#[test]
fn one_search_cannot_be_sharded() {
    check("run tasks-kill --shard 2/2").ends(2).says("whole scenarios");
}
