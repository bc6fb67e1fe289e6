//! `check show`

use serde_json::json;

use crate::support::{Folder, HUGE, ONE_TASK, Ran, check};

const RUNNING: &str = "framework hears TASK_RUNNING $t";
const FINISHED: &str = "framework hears TASK_FINISHED $t";
const TWO_TASKS: &str = "\
[[agents]]
count = 2
resources = \"cpus:1\"

[[frameworks]]
may = { launch = 2 }

[bounds]
offers = 1
";

fn show(scenario: &str, options: &str, events: &[&str]) -> Ran {
    Folder::with("mine.toml", scenario).ask(&format!("show mine.toml {options}"), events)
}

#[test]
fn a_task_survives_a_failover() {
    let events = ["task starts $t", "Master-Failover", "task-adopted", FINISHED];
    let run = Folder::new().ask("show tasks-master-failover --json", &events).ends(0).run();
    assert_eq!((&run["verdict"], &run["properties"]), (&json!("reached"), &json!([])));
    let trace = run["trace"].as_array().unwrap();
    assert!(trace.iter().any(|step| step["event"] == "fails over to a new master"));
    assert!(trace.last().unwrap()["event"].as_str().unwrap().contains("TASK_FINISHED"));
}

#[test]
fn a_variable_is_one_task_and_two_variables_are_two() {
    for engine in ["level-order", "boxes", "stateright"] {
        let options = format!("--json --engine {engine}");
        let verdict =
            |scenario, events: &[&str]| show(scenario, &options, events).run()["verdict"].take();
        assert_eq!(verdict(TWO_TASKS, &[FINISHED, RUNNING]), "unreachable");
        assert_eq!(verdict(TWO_TASKS, &[FINISHED, "framework hears TASK_RUNNING"]), "reached");
        assert_eq!(
            verdict(ONE_TASK, &[RUNNING, "framework hears TASK_FINISHED $u"]),
            "unreachable"
        );
    }
    show(TWO_TASKS, "", &[FINISHED, RUNNING]).ends(1).says("unreachable").says("may launch 2");
}

/// Symmetry must not take one agent for the other.
#[test]
fn an_id_means_that_one() {
    let events = ["task starts on agent-2", "task starts task-1 on agent-1"];
    show(TWO_TASKS, "", &events).ends(0);
    show(TWO_TASKS, "", &["task starts task-1 on agent-2", events[1]]).ends(1);
    show(TWO_TASKS, "", &["framework-2 hears SUBSCRIBED"]).ends(2).says("not in the scenario");
}

#[test]
fn a_question_about_everything_is_about_each_task_and_operation() {
    let ask = |events: &[&str]| Folder::new().ask("show reconcile-everything", events);
    ask(&["framework calls LAUNCH $t", "framework calls RECONCILE $t"]).ends(0);
    ask(&["framework calls RESERVE $o", "framework calls RECONCILE_OPERATIONS $o"]).ends(0);
}

#[test]
fn a_framework_disconnects_whoever_ends_its_connection() {
    for (scenario, cause) in [
        ("tasks-framework-failover", "framework-failover"),
        ("tasks-teardown", "framework calls TEARDOWN"),
        ("tasks-master-failover", "master-failover"),
    ] {
        Folder::new().ask(&format!("show {scenario}"), &[cause, "framework disconnects"]).ends(0);
    }
    show(ONE_TASK, "", &[RUNNING, "framework disconnects"])
        .ends(1)
        .says("no run has `framework disconnects`");
}

/// The model gives a new offer the id of an old one.
#[test]
fn an_offer_is_not_taken_for_an_older_one() {
    let declined = "framework calls DECLINE $o";
    show(ONE_TASK, "", &[declined, "framework calls ACCEPT $o"]).ends(1);
    show(ONE_TASK, "", &[declined, "framework calls ACCEPT $p"]).ends(0);
    show(ONE_TASK, "", &["framework hears OFFERS on $a", "framework hears OFFER $a"]).ends(0);
}

#[test]
fn what_happens_before_the_first_step_counts() {
    show(ONE_TASK, "", &["framework calls SUBSCRIBE"]).ends(0).says("reached in 0 steps");
}

#[test]
fn a_search_that_is_cut_short_is_not_unreachable() {
    for limit in ["--max-states 500", "--max-depth 5", "--engine boxes --max-states 500"] {
        let ran = show(HUGE, &format!("{limit} --json"), &[FINISHED, RUNNING]).ends(3);
        assert_eq!(ran.run()["verdict"], "incomplete");
    }
}

#[test]
fn a_question_passes_violations_and_sees_a_flaw() {
    let ask =
        |options| Folder::new().ask(&format!("show mesos-4442 {options}"), &["allocator aborts"]);
    ask("").ends(1);
    let killed = ["framework calls KILL $t", "task starts $t", "framework hears TASK_KILLED $t"];
    show(ONE_TASK, "", &killed).ends(0);
    show(ONE_TASK, "--flaw MESOS-947", &killed[..2]).ends(0);
}

#[test]
fn an_answer_is_saved_and_replayed() {
    let folder = Folder::with("mine.toml", ONE_TASK);
    folder.ask("show mine.toml --out out", &[RUNNING, FINISHED]).ends(0);
    let path = folder.written(".trace.json");
    let run = folder.check(&format!("replay {path} --json")).ends(0).run();
    assert_eq!((&run["verdict"], &run["events"]), (&json!("reached"), &json!([RUNNING, FINISHED])));
    folder.write("other.json", folder.read(&path).replace("FINISHED $t", "KILLED $t"));
    folder.check("replay other.json").ends(1).says("no longer reached");
    folder.write("bad.json", folder.read(&path).replace("FINISHED $t", "DONE $t"));
    folder.check("replay bad.json").ends(2).says("bad.json: unknown event");
}

#[test]
fn a_trace_of_version_3_replays() {
    let folder = Folder::with("old.json", include_str!("samples/trace-3.json"));
    folder.check("replay old.json").ends(0).says("still reached");
}

#[test]
fn a_bad_event_is_explained() {
    let long = "a".repeat(100_000);
    for (events, words) in [
        (&["framework hears TASK_RUNING $t"][..], "the nearest is `framework hears TASK_RUNNING`"),
        (&["task-adoptd"], "the nearest is `task-adopted`"),
        (&[" "], "an event is missing"),
        (&[&long], "at most 200 characters"),
        (&["master-failover $a"], "`master-failover` cannot be about `$a`"),
        (&["task starts operation-1"], "cannot be about `operation-1`"),
        (&["task starts $t $u"], "cannot go on with `$u`"),
        (&["framework hears TASK_KILLED because evicte"], "the nearest is `evicted`"),
        (&[RUNNING, "framework hears OPERATION_FINISHED $t"], "`$t` cannot be the same"),
        (&["master-failover -> framework hears TASK_RUNNING"], "give them as two events"),
        (&["framework hears TASK_STAGING -> framework hears TASK_RUNNING"], "as two events"),
        (&["operator calls TEARDOWN -> operator hears DONE"], "as two events"),
        (&["TASK_RUNNING"], "the nearest is `framework hears TASK_RUNNING`"),
        (&["framework hears OFFER offer-1"], "no trace has an id like `offer-1`"),
        (&["task starts framwork-1/task-1"], "no trace has an id like"),
        (&["task starts task-01"], "no trace has an id like"),
        (&["task starts on agent-7"], "names agent-7, which is not in the scenario"),
        (&["framework hears OFFER offer-1.2.1"], "names framework-2"),
        (&[RUNNING; 17], "from 1 to 16 events"),
    ] {
        show(ONE_TASK, "", events).ends(2).says(words);
    }
}

#[test]
fn every_listed_event_can_be_asked_for() {
    let list: serde_json::Value = serde_json::from_str(&check("list --json").ends(0).out).unwrap();
    let items = ["events", "witnesses", "outcomes"].map(|it| list[it].as_array().unwrap());
    let names = Vec::from_iter(items.into_iter().flatten().map(|it| it["name"].as_str().unwrap()));
    for name in &names {
        let pattern = name.parse::<reckon_spec::vocabulary::Pattern>();
        assert_eq!(pattern.unwrap().kind.name(), *name);
    }
    let faults = reckon_cluster::Budget::of_faults().into_iter().map(|it| it.name());
    for wanted in faults.chain(["operator calls DESTROY_VOLUMES", "allocator/held-back-by-filter"])
    {
        assert!(names.contains(&wanted), "{wanted}");
    }
}
