//! Where Mesos is odd, we differ on purpose. `docs/allocator.md` lists these.

use std::collections::BTreeSet;

use reckon_protocol::allocator::Grant;
use reckon_protocol::resources::json::read_resource;
use serde_json::{Value as Json, json};

use crate::allocator::Run;
use crate::compare::{list, role, text};
use crate::{bundled, read_cases, resources, sorter};

fn tagged(file: &str, quirk: &str) -> Vec<Json> {
    let mut cases = read_cases(&bundled(), file);
    cases.retain(|case| case["quirk"] == quirk);
    assert!(!cases.is_empty(), "no case is tagged {quirk}");
    cases
}

fn scalar(name: &str, value: f64) -> Json {
    json!({"name": name, "type": "SCALAR", "scalar": {"value": value}})
}

#[test]
fn each_kind_of_quirk_in_the_data_is_described() {
    let files = ["resources.jsonl", "sorter.jsonl", "allocator.jsonl"];
    let cases = files.map(|file| read_cases(&bundled(), file));
    let page = bundled().join("../../../../../docs/allocator.md");
    let page = std::fs::read_to_string(page).unwrap();
    for quirk in cases.iter().flatten().filter_map(|case| case["quirk"].as_str()) {
        assert!(page.contains(&format!("| `{quirk}` |")), "{quirk} has no row");
    }
}

#[test]
fn malformed_text_is_refused() {
    for case in tagged("resources.jsonl", "lenient-text") {
        assert!(resources::parse(&case).is_err(), "{}", case["text"]);
    }
}

#[test]
fn overlapping_ranges_are_refused_in_any_order() {
    for case in tagged("resources.jsonl", "unordered-overlap") {
        assert_eq!(read_resource(&case["resource"]).unwrap_err().to_string(), "the ranges overlap");
    }
}

#[test]
fn an_exclusive_disk_that_is_listed_twice_counts_twice() {
    for case in tagged("resources.jsonl", "duplicate-exclusive") {
        resources::replay(&case).unwrap();
    }
    let mut mount = scalar("disk", 8.0);
    mount["disk"] = json!({"source": {"type": "MOUNT"}});
    let expect = json!({"contains": false, "equal": false});
    let case = json!({"op": "contains", "a": [mount], "b": [mount, mount], "expect": expect});
    resources::replay(&case).unwrap();
}

#[test]
fn an_operation_that_would_change_the_total_is_refused() {
    for case in tagged("resources.jsonl", "abort") {
        assert!(resources::apply(&case).unwrap_err().to_string().contains("would turn"));
    }
}

#[test]
fn a_change_of_less_than_a_megabyte_is_refused_too() {
    let mut volume = scalar("disk", 1.25);
    volume["disk"] = json!({"persistence": {"id": "v"}});
    let shrink = json!({"volume": volume, "subtract": {"value": 1.5}});
    let case =
        json!({"a": [volume], "operation": {"type": "SHRINK_VOLUME", "shrink_volume": shrink}});
    let error = resources::apply(&case).unwrap_err();
    assert_eq!(error.to_string(), "SHRINK_VOLUME would turn disk:1.25 into disk:1.5");
}

/// Two active clients on an agent with ten cpus, and then `steps`.
fn sorter_case(clients: [&str; 2], steps: Json) -> Json {
    let mut all = vec![json!({"op": "add_agent", "agent": "s", "quantities": {"cpus": 10}})];
    for client in clients {
        all.extend(["add", "activate"].map(|op| json!({"op": op, "client": client})));
    }
    all.extend_from_slice(list(&steps));
    json!({"steps": all})
}

fn allocated(client: &str, cpus: f64, order: [&str; 2]) -> Json {
    let resources = [scalar("cpus", cpus)];
    json!({"op": "allocated", "client": client, "agent": "s", "resources": resources, "order": order})
}

#[test]
fn a_new_weight_on_an_inner_node_counts_at_once() {
    let steps = json!([
        allocated("a/x", 4.0, ["b", "a/x"]),
        allocated("b", 3.0, ["b", "a/x"]),
        {"op": "update_weight", "path": "a", "weight": 2, "order": ["a/x", "b"]},
    ]);
    sorter::replay(&sorter_case(["a/x", "b"], steps)).unwrap();
    for case in tagged("sorter.jsonl", "stale-weight") {
        assert!(sorter::replay(&case).unwrap_err().to_string().starts_with("order after"));
    }
}

#[test]
fn equal_shares_tie_although_their_floats_differ() {
    // As floats, 3 / 10 / 3 is less than 1 / 10, which would put `b` first.
    let steps = json!([
        {"op": "update_weight", "path": "b", "weight": 3},
        allocated("a", 1.0, ["b", "a"]),
        allocated("b", 3.0, ["a", "b"]),
    ]);
    sorter::replay(&sorter_case(["a", "b"], steps)).unwrap();
    for case in tagged("sorter.jsonl", "float-tie") {
        assert!(sorter::replay(&case).unwrap_err().to_string().starts_with("order after"));
    }
}

/// The grants of the first cycle that differs from the recorded one, and the run after it.
fn first_difference(case: &Json) -> Option<(Vec<Grant>, Run)> {
    let mut run = Run::new(case, 0);
    for step in list(&case["steps"]) {
        let grants = run.take(step).unwrap();
        if run.compare(&grants, step).is_err() {
            return Some((grants, run));
        }
    }
    None
}

#[test]
fn one_cycle_offers_a_shared_volume_once() {
    for case in tagged("allocator.jsonl", "shared-reoffered") {
        let (grants, _) = first_difference(&case).unwrap();
        let mut offered = BTreeSet::new();
        for grant in &grants {
            for volume in &grant.allocation.resources.shared() {
                assert!(offered.insert((grant.agent, volume.clone())), "{}", case["id"]);
            }
        }
        assert!(!offered.is_empty(), "{}", case["id"]);
    }
}

#[test]
fn a_limit_caps_the_roles_below_it() {
    let case = json!({"steps": [
        {"op": "update_quota", "role": "a", "limits": {"cpus": 3}},
        add_framework("a/x"),
        add_framework("a/y"),
        {"op": "add_agent", "agent": "s1", "total": [scalar("cpus", 2.0)]},
        {"op": "add_agent", "agent": "s2", "total": [scalar("cpus", 2.0)]},
        {"op": "allocate", "role_totals": {"a/x": {"cpus": 2}, "a/y": {"cpus": 1}}},
    ]});
    crate::allocator::replay(&case).unwrap();

    // A recorded case may differ only where a role below one with a quota is kept to its limit.
    for case in tagged("allocator.jsonl", "subrole-quota") {
        let Some((_, run)) = first_difference(&case) else { continue };
        let steps = list(&case["steps"]).iter().filter(|step| text(&step["op"]) == "update_quota");
        let is_at_limit = steps.map(|step| role(&step["role"])).any(|role| {
            let consumed = run.allocator.quota_sorter().consumed(&role);
            let quota = run.allocator.quotas().get(&role).cloned().unwrap_or_default();
            quota.limits.iter().any(|(name, limit)| consumed.get(name) >= limit)
        });
        assert!(is_at_limit, "{}", case["id"]);
    }
}

// No recorded case shows the differences below.

fn add_framework(name: &str) -> Json {
    json!({"op": "add_framework", "framework": name, "roles": [name]})
}

#[test]
fn only_activation_ends_a_frameworks_deactivation() {
    let case = json!({"steps": [
        add_framework("a"),
        {"op": "add_agent", "agent": "s", "total": [scalar("cpus", 2.0)]},
        {"op": "deactivate_framework", "framework": "a"},
        {"op": "revive", "framework": "a", "roles": []},
        {"op": "update_framework", "framework": "a", "roles": ["a", "b"]},
        {"op": "allocate", "offers": []},
        {"op": "activate_framework", "framework": "a"},
        {"op": "allocate", "role_totals": {"a": {"cpus": 2}}},
    ]});
    crate::allocator::replay(&case).unwrap();
}

#[test]
fn what_an_absent_framework_uses_counts_against_quota() {
    let used = json!([{"framework": "absent", "role": "a", "resources": [scalar("cpus", 2.0)]}]);
    let case = json!({"steps": [
        {"op": "update_quota", "role": "a", "limits": {"cpus": 3}},
        add_framework("a"),
        {"op": "add_agent", "agent": "s", "total": [scalar("cpus", 8.0)], "used": used},
        {"op": "allocate", "role_totals": {"a": {"cpus": 1}}},
    ]});
    crate::allocator::replay(&case).unwrap();
}

#[test]
fn a_revocable_reservation_does_not_count_against_quota() {
    let mut revocable = scalar("cpus", 2.0);
    revocable["revocable"] = json!({});
    revocable["reservations"] = json!([{"type": "STATIC", "role": "a"}]);
    let case = json!({"steps": [
        {"op": "update_quota", "role": "a", "limits": {"cpus": 3}},
        add_framework("a"),
        {"op": "add_agent", "agent": "s", "total": [scalar("cpus", 8.0), revocable]},
        {"op": "allocate", "role_totals": {"a": {"cpus": 3}}},
    ]});
    crate::allocator::replay(&case).unwrap();
}

#[test]
fn an_entry_of_an_operation_cannot_use_the_result_of_another() {
    let reserved = |roles: &[&str]| {
        let mut entry = scalar("cpus", 1.0);
        let stack = roles.iter().map(|role| json!({"type": "DYNAMIC", "role": role}));
        entry["reservations"] = stack.collect();
        entry
    };
    let body = json!({"resources": [reserved(&["a", "a/b"]), reserved(&["a"])]});
    let operation = json!({"type": "UNRESERVE", "unreserve": body});
    let error = resources::apply(&json!({"a": [reserved(&["a", "a/b"])], "operation": operation}));
    assert!(error.unwrap_err().to_string().contains("does not contain"));
}
