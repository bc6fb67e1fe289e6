//! What a trace says of where and why.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Folder, ONE_TASK, check};

/// The first property that the run violates.
fn violated(arguments: &str) -> Value {
    let run = check(&format!("run {arguments} --json")).ends(1).run();
    run["properties"].as_array().unwrap().iter().find(|it| it["trace"].is_array()).unwrap().clone()
}

fn steps_with(violated: &Value, field: &str, value: Value) -> Vec<usize> {
    let steps = violated["trace"].as_array().unwrap().iter();
    steps.positions(|step| step[field] == value).map(|index| index + 1).collect()
}

#[test]
fn a_step_names_its_handler() {
    let trace = &violated("mesos-8058 --flaw MESOS-8058")["trace"];
    assert_eq!(
        trace[0]["handler"],
        "Master::on_register in model/protocol/src/master/registration.rs"
    );
    assert_eq!(trace[4]["handler"], "Agent::apply in model/protocol/src/agent/own_pools.rs");
    assert_eq!(trace[5]["handler"], "Master::on_snapshot in model/protocol/src/master/view.rs");
}

#[test]
fn of_many_flaws_only_the_one_that_acted_is_marked() {
    let found = violated("mesos-8058 --flaw MESOS-8058 --flaw MESOS-4442 --flaw MESOS-947");
    assert_eq!(steps_with(&found, "flaws", json!(["ignore-operation-version"])), [5]);
    assert_eq!(steps_with(&found, "flaws", json!([])), [1, 2, 3, 4, 6]);
    assert_eq!(found["flaws"].as_array().unwrap().len(), 1);
}

#[test]
fn a_flaw_cites_mesos_and_says_whether_it_was_confirmed() {
    check("run mesos-4442 --flaw MESOS-4442").says("Master::updateSlave").says("Not confirmed");
    let arguments = "teardown-beside-launch --flaw teardown-frees-running-tasks";
    check(&format!("run {arguments}")).says("Master::removeFramework").says("Confirmed");
    assert!(violated(arguments)["flaws"][0]["confirmed"].is_string());
}

#[test]
fn folded_steps_show_only_with_verbose() {
    let run = "run mesos-8058 --flaw MESOS-8058";
    assert!(!check(run).says("steps 1 to 2 bring the cluster up").out.contains("RegisterSlave"));
    assert!(!check(&format!("{run} --verbose")).says("RegisterSlave").out.contains("cluster up"));
}

#[test]
fn steps_that_nothing_blamed_depends_on_are_folded() {
    let found = violated("mesos-8195 --flaw MESOS-8195 --property operations-settle");
    let (trace, unrelated) = (&found["trace"], steps_with(&found, "fold", json!("unrelated")));
    assert!(!unrelated.is_empty());
    assert!(unrelated.iter().all(|step| trace[step - 1]["actor"] == "allocator"), "{unrelated:?}");
}

/// It changes no blamed entry, but only after it is the acknowledgement the master's to give.
#[test]
fn a_late_teardown_is_not_folded() {
    check("run providers-teardown --flaw MESOS-9434 --property operations-settle")
        .says("gets TEARDOWN")
        .says("in none of these steps");
}

#[test]
fn a_kill_that_comes_to_nothing_is_not_folded() {
    let rule = r#"[[leads-to]]
        name = "kills-land"
        from = "framework calls KILL $t"
        to = ["framework hears TASK_KILLED $t"]"#;
    let folder = Folder::with("mine.toml", format!("{ONE_TASK}{rule}"));
    folder.check("run mine.toml").ends(1).says("gets KILL").says("news of framework-1/task-1");
}

#[test]
fn a_step_that_was_asked_for_is_not_folded() {
    check("show tasks-kill master/agent-added allocator/granted").ends(0).says("is admitted");
}

#[test]
fn what_never_settles_is_named_with_what_it_waits_for() {
    check("run mesos-8195-agent --flaw MESOS-8195").says(
        "framework-1/operation-1 waits at the master for a status from its owner, which has no \
         record of it; ApplyOperation was lost in step",
    );
}

#[test]
fn the_ledgers_show_what_the_reason_names() {
    let ran = check("run tasks-agent-restart --flaw MESOS-7187").says("the master holds v2");
    let rows = Vec::from_iter(ran.out.lines().map(|line| line.split_whitespace().join(" ")));
    for row in
        ["master version of the default pool of agent-1 v2", "agent-1 version of its pool v3"]
    {
        assert!(rows.contains(&row.to_owned()), "no `{row}` in:\n{}", ran.out);
    }
}

#[test]
fn each_file_says_what_made_it() {
    let folder = Folder::new();
    folder.check("run mesos-8058 --flaw MESOS-8058 --out out").ends(1);
    let (version, digest) = (env!("CARGO_PKG_VERSION"), reckon_protocol::source_digest());
    for ending in [".html", ".itf.json", ".trace.json"] {
        let text = folder.read(&folder.written(ending));
        assert!(text.contains(&format!("reckon {version}, protocol {digest}")), "{ending}");
    }
}

/// Apalache refuses a trace unless these are the same.
#[test]
fn every_variable_of_an_itf_trace_has_a_type() {
    let folder = Folder::new();
    folder.check("run mesos-8058 --flaw MESOS-8058 --out out").ends(1);
    let trace: Value = serde_json::from_str(&folder.read(&folder.written(".itf.json"))).unwrap();
    let keys = |it: &Value| {
        Vec::from_iter(it.as_object().unwrap().keys().filter(|it| *it != "#meta").cloned().sorted())
    };
    let declared: Vec<String> = serde_json::from_value(trace["vars"].clone()).unwrap();
    let typed = keys(&trace["#meta"]["varTypes"]);
    assert_eq!(typed, Vec::from_iter(declared.into_iter().sorted()));
    assert!(trace["states"].as_array().unwrap().iter().all(|state| keys(state) == typed));
    assert_eq!(keys(&trace["states"][0]["in_flight"][0]), ["from", "message", "to"]);
}
