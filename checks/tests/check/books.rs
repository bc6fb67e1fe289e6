//! `check audit` on the books of a stock Mesos.

mod live;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, Ran, check, in_package};

const FORMS: [&str; 2] = ["state", "get-state"];
const GAUGE: &str = "allocator/mesos/resources/disk/offered_or_allocated";
const LIMIT: &str = "allocator/mesos/quota/roles/b/resources/mem/limit";

fn sample(name: &str, form: &str) -> Value {
    let path = in_package(&format!("tests/check/samples/mesos/{name}.{form}.json"));
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn edited(mut json: Value, pointer: &str, value: Value) -> Value {
    *json.pointer_mut(pointer).expect(pointer) = value;
    json
}

fn with_gauge(mut metrics: Value, name: &str, value: f64) -> Value {
    metrics[name] = value.into();
    metrics
}

fn audit(state: &Value, metrics: Option<&Value>) -> Ran {
    let folder = Folder::with("state", state.to_string());
    metrics.iter().for_each(|it| folder.write("metrics", it.to_string()));
    let option = if metrics.is_some() { "--metrics metrics" } else { "" };
    folder.check(&format!("audit --json --state state {option}"))
}

fn named(ran: &Ran, verdict: &str) -> String {
    let run = ran.run();
    let properties = run["properties"].as_array().unwrap().iter();
    let names =
        properties.filter(|it| it["verdict"] == verdict).filter_map(|it| it["name"].as_str());
    Vec::from_iter(names).join(" ")
}

#[test]
fn the_volume_that_mesos_8850_leaves_on_offer_is_found() {
    let ran = audit(&sample("8850", "state"), None).ends(1).says("disk:1088").says("-S0: ");
    assert_eq!(named(&ran, "violated"), "total-contains-allocated no-double-use");
    let ran = audit(&sample("8850", "get-state"), None).ends(1).says("<SHARED>:64");
    assert_eq!(named(&ran, "violated"), "total-contains-allocated no-double-use offers-valid");
}

#[test]
fn the_disk_that_a_shrink_loses_shows_only_in_the_gauges() {
    for form in FORMS {
        audit(&sample("shrink", form), None).ends(0).says("They need --metrics");
        let ran = audit(&sample("shrink", form), Some(&sample("shrink", "metrics"))).ends(1);
        assert_eq!(named(&ran.says("disk:1000"), "violated"), "allocator-matches-master");
    }
}

#[test]
fn shared_volumes_revocable_resources_and_quota_raise_no_alarm() {
    for form in FORMS {
        let ran = audit(&sample("busy", form), Some(&sample("busy", "metrics"))).ends(0);
        assert_eq!(
            named(&ran, "holds"),
            "total-contains-allocated no-double-use conversions-apply-once \
             allocator-matches-master offers-valid quota-limit-respected"
        );
    }
    let fallen =
        ["resources", "unreserved_resources"].iter().fold(sample("busy", "state"), |it, sum| {
            edited(it, &format!("/slaves/1/{sum}/cpus_revocable"), json!(0.1))
        });
    audit(&fallen, None).ends(0);
}

#[test]
fn reads_of_different_moments_leave_the_gauges_open() {
    let (state, metrics) = (sample("shrink", "state"), sample("shrink", "metrics"));
    let sent = metrics.as_object().unwrap().keys().find(|it| it.ends_with("/sent")).unwrap();
    let cpus = GAUGE.replace("disk", "cpus");
    let changes =
        [("master/outstanding_offers", 2.0), ("master/mem_used", 1.0), (sent, 3.0), (&cpus, 5.0)];
    let pairs = changes.map(|(name, it)| (state.clone(), with_gauge(metrics.clone(), name, it)));
    for (state, metrics) in
        pairs.iter().chain([&(sample("moved", "state"), sample("moved", "metrics"))])
    {
        let ran = audit(state, Some(metrics)).ends(0).says("open: allocator-matches-master");
        assert!(named(&ran, "unknown").contains("allocator-matches-master"));
    }
}

#[test]
fn a_role_above_its_limit_is_a_violation_only_with_an_offer() {
    // Two offers came and went after the last in the state. Without them the moment is certain.
    let mut metrics = sample("busy", "metrics");
    for (name, count) in metrics.as_object_mut().unwrap() {
        if name.ends_with("-0003/offers/sent") || name.ends_with("-0003/offers/accepted") {
            *count = json!(count.as_f64().unwrap() - 2.0);
        }
    }
    let uncertain = with_gauge(sample("busy", "metrics"), LIMIT, 100.0);
    let lowered = with_gauge(metrics.clone(), LIMIT, 100.0);
    let forced = with_gauge(metrics, &LIMIT.replace("mem", "cpus"), 0.1);
    for form in FORMS {
        let ran = audit(&sample("busy", form), Some(&lowered)).ends(1).says("192 mem");
        assert_eq!(named(&ran, "violated"), "quota-limit-respected");
        audit(&sample("busy", form), Some(&forced)).ends(0).says("may have forced");
        audit(&sample("busy", form), Some(&uncertain)).ends(0).says("of different moments");
    }
}

#[test]
fn each_kind_of_broken_book_breaks_its_property() {
    let agent = "/get_state/get_agents/agents/0";
    for (form, pointer, value, property) in [
        ("state", "/slaves/0/reserved_resources/a/disk", json!(701), "conversions-apply-once"),
        ("state", "/slaves/0/used_resources/cpus", json!(0.501), "no-double-use"),
        ("state", "/slaves/0/offered_resources/disk", json!(3000), "total-contains-allocated"),
        ("state", "/frameworks/0/tasks/0/resources/ports", json!("[31000-31000]"), "no-double-use"),
        ("state", "/frameworks/0/tasks/0/slave_id", json!("absent"), "no-double-use"),
        ("state", "/frameworks/0/connected", json!(false), "offers-valid"),
        ("state", "/frameworks/0/roles/0", json!("other"), "offers-valid"),
        ("state", "/slaves/0/active", json!(false), "offers-valid"),
        ("get-state", &format!("{agent}/deactivated"), json!(true), "deactivation-respected"),
        (
            "get-state",
            &format!("{agent}/agent_info/resources"),
            json!([]),
            "conversions-apply-once",
        ),
    ] {
        let ran = audit(&edited(sample("busy", form), pointer, value), None).ends(1);
        assert!(named(&ran, "violated").contains(property), "{pointer}: {}", ran.out);
    }
}

#[test]
fn a_wrong_or_cut_file_is_named_with_its_cause() {
    let (state, metrics) = (sample("busy", "state"), sample("busy", "metrics"));
    let text = state.to_string();
    let negative = edited(state.clone(), "/slaves/1/resources/cpus", json!(-1));
    let nameless = "/get_state/get_agents/agents/0/total_resources/0/name";
    for (content, cause) in [
        (String::new(), "it is empty"),
        (text[..text.len() / 2].into(), "it is cut short"),
        ("<html>".into(), "it is not JSON: expected value at line 1"),
        ("[".repeat(100_000), "bad: "),
        (metrics.to_string(), "this is not a master's state"),
        (negative.to_string(), "slaves[1].resources: `cpus`"),
        (edited(sample("busy", "get-state"), nameless, json!(1)).to_string(), "needs a `name`"),
    ] {
        Folder::with("bad", content).check("audit --state bad").ends(2).says("bad: ").says(cause);
    }
    audit(&state, Some(&state)).ends(2).says("metrics: these are not a master's metrics");
    let pretty = serde_json::to_string_pretty(&state).unwrap().replace('\n', "\r\n");
    Folder::with("saved", format!("\u{feff}{pretty}\r\n")).check("audit --state saved").ends(0);
    for arguments in ["", "--metrics m", "--state s --watch", "--state s dir", "--master nowhere"] {
        check(&format!("audit {arguments}")).ends(2).says("--help");
    }
}

#[test]
fn a_use_may_outlast_its_provider_but_not_the_allocators_total() {
    let disk = json!({
        "name": "disk",
        "type": "SCALAR",
        "scalar": {"value": 5000},
        "provider_id": {"value": "absent"},
        "allocation_info": {"role": "db"},
    });
    let mut state = sample("shrink", "get-state");
    state["get_state"]["get_agents"]["agents"][0]["allocated_resources"] = json!([disk]);
    audit(&state, None).ends(0);
    let metrics = with_gauge(sample("shrink", "metrics"), "master/disk_used", 5000.0);
    let vanished = with_gauge(metrics, GAUGE, 6000.0);
    let ran = audit(&state, Some(&vanished)).ends(1);
    assert_eq!(named(&ran, "violated"), "total-contains-allocated");
    let draining = with_gauge(vanished, "allocator/mesos/resources/disk/total", 6024.0);
    audit(&state, Some(&draining)).ends(0);
}
