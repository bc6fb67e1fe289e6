//! What the flaws break, and where they break nothing.

use std::collections::BTreeSet;

use expect_test::expect_file;
use reckon_protocol::flaws::{Flaw, Origin};
use regex_lite::Regex;

use crate::support::{Folder, TICKETS, check, in_package};

#[test]
fn the_catalogue_is_current() {
    expect_file![in_package("../docs/catalogue.md")].assert_eq(&check("catalogue").ends(0).out);
}

#[test]
fn each_finding_shows_alone_and_among_all_of_mesos() {
    let row = Regex::new(r"\| `(\S+)` \| `(\S+)` \| `(\S+)` \|").unwrap();
    let page = include_str!("../../../docs/findings.md");
    let findings = Vec::from_iter(row.captures_iter(page).map(|it| it.extract().1));
    assert!(findings.len() >= 12);
    for [flaw, scenario, property] in findings {
        check(&format!("run {scenario} --flaw {flaw} --property {property}")).ends(1);
        check(&format!("run {scenario} --protocol mesos-1.11 --property {property}")).ends(1);
    }
}

/// The scenario's proof shows as much of a flaw that needs no other.
#[test]
fn no_find_is_met_without_its_own_flaw() {
    let mut tried = 0;
    for (scenario, _) in reckon_check::bundled() {
        let name = &scenario.name;
        for find in scenario.finds.iter().filter(|find| find.protocol.is_none()) {
            let is_own = |flaw: &Flaw| {
                find.flaws.iter().any(|it| [Some(flaw.name()), flaw.ticket()].contains(&Some(it)))
            };
            let others = find.config.flaws().filter(|flaw| !is_own(flaw));
            let flaws = String::from_iter(others.map(|flaw| format!(" --flaw {flaw}")));
            if flaws.is_empty() {
                continue;
            }
            let is_broken = |property: &String| {
                let run = check(&format!("run {name}{flaws} --property {property} --json")).run();
                let mut listed = run["properties"].as_array().unwrap().iter();
                listed.any(|it| it["name"] == *property && it["verdict"] == "violated")
            };
            let is_met = find.breaks.iter().all(is_broken) && !find.hides.iter().any(is_broken);
            assert!(!is_met, "{name}: {:?} makes no difference", find.flaws);
            tried += 1;
        }
    }
    assert!(tried >= 3);
}

#[test]
fn a_find_fails_once_its_half_fix_hides_nothing() {
    let text = include_str!("../../scenarios/mesos-8850.toml");
    let text = text.replace("filter-grants-by-view", "destroy-converts-at-once");
    let folder = Folder::with("scenarios/mine.toml", &text);
    folder.check("--suite .").ends(1).says("no longer hides offers-valid");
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
fn the_bound_on_offers_cannot_forbid_every_cycle() {
    let scenario = r#"agents = [{ resources = "cpus(a):1;cpus(b):1", estimates = ["cpus:1", ""] }]
                      frameworks = [{ roles = ["a", "b"], capabilities = ["revocable"] }]
                      bounds.offers = 1"#;
    let folder = Folder::with("mine.toml", scenario);
    folder.check("run mine.toml --flaw MESOS-4442").ends(1);
    folder.check("run mine.toml").ends(0).says("offers 1 or one for each role");
}
