//! `[[never]]` and `[[leads-to]]` in a scenario.

use serde_json::Value;

use crate::support::{Folder, ONE_TASK, Ran, bundled};

const KILLS_LAND: &str = r#"
[[leads-to]]
name = "mine"
from = "framework calls KILL $t"
to = ["framework hears TASK_KILLED $t", "framework hears TASK_FINISHED $t",
      "framework hears TASK_FAILED $t"]
"#;

fn never(events: &[&str]) -> String {
    format!("[[never]]\nname = 'mine'\nsequence = {events:?}\n")
}

fn leads_to(from: &str, to: &str) -> String {
    format!("[[leads-to]]\nname = 'mine'\nfrom = '{from}'\nto = '{to}'\n")
}

fn run(rules: &str, options: &str) -> Ran {
    let folder = Folder::with("mine.toml", format!("{ONE_TASK}{rules}"));
    folder.check(&format!("run mine.toml {options}"))
}

/// It must be the same under each engine.
fn verdict(rules: &str, options: &str) -> Value {
    let [first, others @ ..] = ["stateright", "level-order", "boxes"].map(|engine| {
        let run = run(rules, &format!("--json --engine {engine} {options}")).run();
        let mut properties = run["properties"].as_array().unwrap().iter();
        properties.find(|it| it["name"] == "mine").unwrap()["verdict"].clone()
    });
    assert_eq!(others, [first.clone(), first.clone()]);
    first
}

#[test]
fn a_sequence_holds_is_violated_or_is_vacuous() {
    let [running, finished, gone] =
        ["RUNNING", "FINISHED", "GONE"].map(|it| format!("framework hears TASK_{it} $t"));
    assert_eq!(verdict(&never(&[&finished, &running]), ""), "holds");
    assert_eq!(verdict(&never(&[&running, &finished]), ""), "violated");
    assert_eq!(verdict(&never(&[&gone, &running]), ""), "vacuous");
    assert_eq!(verdict(&never(&["framework calls SUBSCRIBE", &gone]), ""), "holds");
    let ran = run(&never(&[&running, &finished]), "").ends(1);
    ran.says("TASK_RUNNING framework-1/task-1, then");
}

#[test]
fn a_kill_lands_unless_a_flaw_loses_it() {
    assert_eq!(verdict(KILLS_LAND, ""), "holds");
    assert_eq!(verdict(KILLS_LAND, "--flaw MESOS-947 --property mine"), "violated");
    let only_killed = leads_to("framework calls KILL $t", "framework hears TASK_KILLED $t");
    assert_eq!(verdict(&only_killed, ""), "violated");
    assert_eq!(verdict(&leads_to("master-failover", "task starts"), ""), "vacuous");
}

/// Offer and decline can go on for ever, so something is owed again and again.
#[test]
fn an_event_that_recurs_is_answered_each_time() {
    assert_eq!(verdict(&leads_to("framework calls DECLINE", "master/offer-declined"), ""), "holds");
}

/// The flaw has master and agent talk for ever, so no quiescent state shows it.
#[test]
fn an_event_that_a_livelock_holds_up_is_never_answered() {
    let rule = "[[leads-to]]\nname = 'mine'\nfrom = 'master/operation-converted'\n\
                to = ['reservation-made', 'operation-dropped']\n";
    let folder = Folder::with("mine.toml", bundled("lost-operation-liveness") + rule);
    folder.check("run mine.toml").ends(0);
    let flawed = "run mine.toml --flaw answer-question-with-report --property mine --out out";
    folder.check(flawed).ends(1).says("for ever");
    let replay = format!("replay {}", folder.written(".trace.json"));
    folder.check(&replay).ends(1).says("still fails").says(": mine");
}

#[test]
fn a_rule_is_incomplete_without_the_whole_graph() {
    run(KILLS_LAND, "--max-states 50").ends(3).says("incomplete");
}

#[test]
fn a_broken_rule_is_saved_replayed_and_found_by_a_suite() {
    let find = "[[finds]]\nflaws = ['MESOS-947']\nbreaks = ['mine']\n";
    let folder = Folder::with("scenarios/own.toml", format!("{ONE_TASK}{KILLS_LAND}{find}"));
    folder.write("scenarios/plain.toml", ONE_TASK);
    folder.check("run own --suite . --flaw MESOS-947 --property mine --out out").ends(1);
    let replay = format!("replay {}", folder.written(".trace.json"));
    folder.check(&replay).ends(1).says("still fails").says(": mine");
    folder.check(&format!("{replay} --protocol reference")).ends(0);
    folder.check("bless --suite .").ends(0).says("Found 1 of 1");
    assert!(folder.read("proofs/own.json").contains("\"mine\""));
    folder.check("--suite . --property mine").ends(0).says("no violation in 1 of 1");
    folder.check("--suite . --property mane").ends(2).says("the nearest is `mine`");
}

#[test]
fn a_bad_rule_is_refused_with_its_line() {
    let good = never(&["task starts $t"]);
    for (rules, words) in [
        (never(&["task strats"]), "line 8: bad `sequence`: unknown event `task strats`"),
        (never(&[]), "line 8: `sequence` must name an event"),
        (good.replace("name = 'mine'\n", ""), "`[[never]]` needs `name`"),
        (good.replace("mine", "../a"), "line 7: a rule's `name`"),
        (good.replace("mine", "tasks-settle"), "is taken"),
        (good.clone() + KILLS_LAND, "the name `mine` is taken"),
        (leads_to("task starts", "task exits").replace("from", "form"), "the nearest is `from`"),
    ] {
        run(&rules, "").ends(2).says(words);
    }
}
