//! What must never be called proved.

use crate::support::{Folder, ONE_TASK, check};

#[test]
fn a_livelock_is_found_unasked() {
    let ran = check("run mesos-8195-agent --flaw answer-question-with-report").ends(1);
    ran.says("violated: operations-settle").says("violated: master-agent-agree").says("for ever");
}

#[test]
fn a_loop_that_raises_a_counter_has_a_trace_that_replays() {
    let folder = Folder::new();
    let run = "run lost-provider-operation --flaw answer-question-with-snapshot";
    folder.check(&format!("{run} --out out")).ends(1).says("violated: operations-settle");
    let replay = format!("replay {}", folder.written(".trace.json"));
    folder.check(&replay).ends(1).says("ever new values");
    folder.check(&format!("{replay} --protocol reference")).ends(0);
    folder.check(&format!("{run} --property offers-valid")).ends(3).says("no end");
}

#[test]
fn a_stopped_actor_is_no_pass_under_any_property() {
    for property in ["master-agent-agree", "fair-order", "task-runs"] {
        let ran = check(&format!("run tasks-unreachable --flaw MESOS-10209 --property {property}"));
        ran.ends(1).says("violated: no-failed-check");
    }
    let run = check("run tasks-kill --property offers-valid --json").ends(0).run();
    assert_eq!(run["properties"].as_array().unwrap().len(), 1);
}

/// The search takes one of each 12 states, and the liveness pass would need them all.
#[test]
fn a_search_without_room_for_the_liveness_pass_proves_only_safety() {
    let twins = "[[agents]]\ncount = 3\nresources = 'cpus:1'\n[[frameworks]]\ncount = 2\n[bounds]\noffers = 1";
    let folder = Folder::with("scenarios/mine.toml", twins);
    let whole = folder.check("run scenarios/mine.toml --json").ends(0).run();
    assert_eq!([&whole["liveness"], &whole["all_properties"]], [true; 2]);
    let limit = format!("--max-states {}", 2 * whole["states"].as_u64().unwrap());
    let run = format!("run scenarios/mine.toml {limit}");
    folder.check(&run).ends(0).says("safety proved");
    let part = folder.check(&format!("{run} --json")).run();
    assert_eq!([&part["liveness"], &part["all_properties"]], [false; 2]);
    let verdict =
        |name| part["properties"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    assert_eq!(
        ["tasks-settle", "master-agent-agree"].map(|it| &verdict(it)["verdict"]),
        ["unknown"; 2]
    );
    folder.check(&format!("{run} --property tasks-settle")).ends(3);
    folder.check(&format!("bless --suite . {limit}")).ends(3);
    folder.write("scenarios/mine.toml", format!("liveness = true\n{twins}"));
    folder.check(&run).ends(3);
}

#[test]
fn a_deep_record_is_stale_once_the_code_or_its_scenario_has_changed() {
    let folder = Folder::with("scenarios/small.toml", ONE_TASK);
    folder.write("scenarios/large.toml", format!("deep = true\n{ONE_TASK}"));
    folder.check("bless --suite . --deep").ends(0);
    assert!(
        !folder.check("--suite .").ends(0).says("every proof is as recorded").out.contains("stale")
    );

    let stamp = folder.read("proofs/deep.stamp");
    folder.write("proofs/deep.stamp", include_str!("samples/stamp-1.json"));
    folder.check("bless --suite .").ends(0);
    folder.check("--suite .").ends(0).says("every proof that was run").says("stale: 1 deep record");
    folder.check("--suite . --json").ends(0).says("\"stale\"");

    folder.write("proofs/deep.stamp", stamp);
    folder.write("scenarios/large.toml", format!("deep = true\n{ONE_TASK}[bounds]\noffers = 1"));
    folder.check("--suite .").ends(0).says("stale: 1 deep record");
}

#[test]
fn another_seed_gives_the_same_proof() {
    let counts = |seed| {
        let run = check(&format!("run tasks-kill --seed {seed} --json")).ends(0).run();
        ["states", "transitions", "properties"].map(|it| run[it].clone())
    };
    assert_eq!(counts(0), counts(12345));
}
