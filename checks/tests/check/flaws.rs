//! What the flaws break, and where they break nothing.

use std::collections::BTreeSet;

use expect_test::expect_file;
use reckon_protocol::flaws::{Flaw, Origin};

use crate::support::{Folder, TICKETS, check, in_package};

#[test]
fn the_catalogue_is_current() {
    expect_file![in_package("../docs/catalogue.md")].assert_eq(&check("catalogue").ends(0).out);
}

/// Each flaw of Mesos 1.11 that has a trace of its own, with a scenario and a property that show it.
const FINDINGS: [[&str; 3]; 12] = [
    ["sorter-ignores-other-copies", "mesos-8850", "no-failed-check"],
    ["rescind-misses-other-roles", "mesos-8850-sub-role-inline", "offers-valid"],
    ["operator-rescinds-one-copy", "mesos-8850-operator-inline", "offers-valid"],
    ["teardown-frees-running-tasks", "teardown-beside-launch", "no-double-use"],
    ["launch-ignores-size", "mesos-4442", "no-double-use"],
    ["shrink-total-at-once", "mesos-4442", "total-contains-allocated"],
    [
        "provider-total-vanishes-at-once",
        "providers-provider-disconnect",
        "total-contains-allocated",
    ],
    ["registration-omits-draining-total", "revocable-master-failover", "total-contains-allocated"],
    ["roll-back-total-at-once", "mesos-8058", "total-contains-allocated"],
    ["grant-outlives-its-agent", "tasks-unreachable", "allocator-matches-master"],
    ["reregister-during-mark-unreachable", "tasks-unreachable", "no-failed-check"],
    ["report-does-not-store-version", "tasks-agent-restart", "master-agent-agree"],
];

#[test]
fn the_traces_of_the_findings_are_current() {
    let mut page = "# Traces of the findings\n\nA test writes this page from the commands in it. \
                    [findings.md](findings.md) says what each means.\n"
        .to_owned();
    for [flaw, scenario, property] in FINDINGS {
        let command = format!("run {scenario} --flaw {flaw} --property {property}");
        let found = check(&format!("{command} --json")).ends(1).run()["properties"][0].take();
        page += &format!("\n## `{flaw}`\n\n```text\n$ check {command}\n");
        for (step, number) in found["trace"].as_array().unwrap().iter().zip(1..) {
            let [actor, event] = ["actor", "event"].map(|key| step[key].as_str().unwrap());
            page += &format!("{number:>2} {actor}: {event}\n");
        }
        page += &format!("{}\n```\n", found["reason"].as_str().unwrap());
        check(&format!("run {scenario} --protocol mesos-1.11 --property {property}")).ends(1);
    }
    expect_file![in_package("../docs/finding-traces.md")].assert_eq(&page);
}

#[test]
fn a_ticket_alone_is_enough_to_find_its_bug() {
    for ticket in Flaw::all().filter_map(|flaw| flaw.ticket()).collect::<BTreeSet<_>>() {
        check(&format!("run --flaw {}", ticket.to_lowercase())).ends(1).says("violated in");
    }
}

#[test]
fn each_of_the_five_tickets_has_two_half_fixes() {
    for ticket in TICKETS.map(str::to_uppercase) {
        let is_half_fix =
            |flaw: &Flaw| matches!(flaw.about().origin, Origin::HalfFix(of) if of == ticket);
        assert!(Flaw::all().filter(is_half_fix).count() >= 2, "{ticket}");
    }
}

#[test]
fn no_flaw_breaks_a_cluster_that_only_offers() {
    let folder = Folder::with("idle.toml", "[[agents]]\nresources = \"cpus:1\"\n[[frameworks]]\n");
    for flaw in Flaw::all() {
        folder.check(&format!("run idle.toml --flaw {flaw}")).ends(0).says("proved over");
    }
}

/// Other names, sizes and counts than the bundled scenarios have, each with its ticket.
const VARIATIONS: [(&str, &str); 5] = [
    (
        "MESOS-4442",
        r#"unit = "mem:64"
           agents = [{ resources = "gpus:1", estimates = ["mem:192", "mem:64"] }]
           frameworks = [{ roles = ["batch/night"], capabilities = ["revocable"], may.launch = 1 }]"#,
    ),
    (
        "MESOS-5698",
        r#"unit = "cpus:0.5"
           agents = [{ resources = "cpus:2.5" }]
           frameworks = [{ roles = ["web"], may.reserve = 1 }]
           roles.db.guarantee = "cpus:1"
           operator.may.remove-agent = 1"#,
    ),
    (
        "MESOS-8058",
        r#"agents = [{ count = 2, resources = "ports:[80-81]" }]
           operator.may.reserve = 1"#,
    ),
    (
        "MESOS-8195",
        r#"agents = [{ providers = ["disk:4096"] }]
           frameworks = [{ roles = ["store"], may.create-disk = 1 }]
           faults.provider-disconnect = 1"#,
    ),
    (
        "MESOS-8850",
        r#"unit = "disk:64"
           agents = [{ resources = "disk(eng):64" }]
           frameworks = [{ roles = ["eng"], capabilities = ["shared"], may = { create-shared = 1, destroy = 1 } }]"#,
    ),
];

#[test]
fn unseen_scenarios_are_proved_and_show_their_ticket() {
    for (ticket, text) in VARIATIONS {
        let folder = Folder::with("mine.toml", text);
        folder.check("run mine.toml").ends(0).says("proved over");
        folder.check(&format!("run mine.toml --flaw {ticket}")).ends(1);
    }
}

#[test]
fn a_flaw_that_cannot_act_breaks_nothing() {
    let revocable = Folder::with("mine.toml", VARIATIONS[0].1);
    revocable
        .check(
            "run mine.toml --flaw MESOS-5698 --flaw MESOS-8058 --flaw MESOS-8195 --flaw MESOS-8850",
        )
        .ends(0);
    let reserving = Folder::with("mine.toml", VARIATIONS[1].1);
    reserving.check("run mine.toml --flaw MESOS-4442 --flaw MESOS-8195 --flaw MESOS-8850").ends(0);
}

#[test]
fn only_the_liveness_pass_sees_the_livelock() {
    let run = |scenario| format!("run {scenario} --flaw answer-question-with-report");
    check(&run("lost-operation-liveness")).ends(1).says("can repeat for ever");
    check(&run("mesos-8195-agent")).ends(0).says("at quiescence only");
}

#[test]
fn the_bound_on_offers_cannot_forbid_every_cycle() {
    let scenario = r#"agents = [{ resources = "cpus(a):1;cpus(b):1", estimates = ["cpus:1", ""] }]
                      frameworks = [{ roles = ["a", "b"], capabilities = ["revocable"] }]
                      bounds.offers = 1"#;
    let folder = Folder::with("mine.toml", scenario);
    folder.check("run mine.toml --flaw MESOS-4442").ends(1);
    folder.check("run mine.toml").ends(0).says("offers 1 or one for each role");
}
