//! `resources.jsonl`: parsing, validation and arithmetic.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;

use reckon_protocol::resources::json::{read_operation, read_resource};
use reckon_protocol::resources::{Quantities, ResourceError, Resources};
use reckon_protocol::role::Role;
use serde_json::{Value as Json, json};

use crate::Replay;
use crate::compare::{amounts, list, normal, role, same, text, written};

/// Mesos keeps the allocation role inside each entry. We keep it beside the collection.
pub type ByRole = BTreeMap<Option<Role>, Resources>;

pub fn by_role(entries: &Json) -> Result<ByRole, ResourceError> {
    let mut collections = ByRole::new();
    for entry in list(entries) {
        let read = read_resource(entry)?;
        collections.entry(read.role).or_default().add(&read.value.into())?;
    }
    Ok(collections)
}

pub fn replay(case: &Json) -> Replay {
    let expect = &case["expect"];
    match text(&case["op"]) {
        "parse" => same_outcome(parse(case).map(|parsed| [(None, parsed)].into()), expect),
        "validate" => {
            same("valid", Some(read_resource(&case["resource"]).is_ok()), expect["valid"].as_bool())
        }
        "add" => same_outcome(combine(case, |a, b| a.add(b)), expect),
        "subtract" => {
            let checked = combine(case, |a, b| a.subtract(b));
            same("subtracts", Some(checked.is_ok()), expect["contains"].as_bool())?;
            if checked.is_ok() {
                same_outcome(checked, expect)?;
            }
            let saturating = |a: &mut Resources, b: &Resources| {
                *a = a.saturating_sub(b);
                Ok(())
            };
            same_outcome(combine(case, saturating), expect)
        }
        "contains" => {
            let pairs = pairs(case)?;
            let contains = pairs.iter().all(|(_, a, b)| a.contains(b));
            same("contains", Some(contains), expect["contains"].as_bool())?;
            same(
                "equal",
                Some(pairs.iter().all(|(_, a, b)| a.same_as(b))),
                expect["equal"].as_bool(),
            )
        }
        "quantities" => {
            let mut sum = Quantities::new();
            by_role(&case["a"])?.values().for_each(|part| sum.add(&part.quantities()));
            same("quantities", sum, amounts(&expect["quantities"]))
        }
        "apply" => same_outcome(apply(case), expect),
        other => Err(format!("unknown op `{other}`").into()),
    }
}

pub fn parse(case: &Json) -> Result<Resources, ResourceError> {
    Resources::parse(text(&case["text"]), &case.get("default_role").map_or_else(Role::any, role))
}

pub fn apply(case: &Json) -> Result<ByRole, ResourceError> {
    let mut collections = by_role(&case["a"])?;
    for operation in split_by_role(&case["operation"]) {
        let operation = read_operation(&operation)?;
        let part = collections.entry(operation.role).or_default();
        *part = operation.value.applied_to(part)?;
    }
    Ok(collections)
}

/// Only Mesos's master keeps an operation to one allocation role; its arithmetic takes several.
/// Entries of different roles never interact, so such a list is one operation for each role.
fn split_by_role(operation: &Json) -> Vec<Json> {
    let key = operation["type"].as_str().unwrap_or_default().to_ascii_lowercase();
    let body = &operation[&key];
    let field = if body["volumes"].is_null() { "resources" } else { "volumes" };
    let mut lists = BTreeMap::<Option<&str>, Vec<Json>>::new();
    for entry in list(&body[field]) {
        lists.entry(entry["allocation_info"]["role"].as_str()).or_default().push(entry.clone());
    }
    if lists.len() < 2 || !list(&body["source"]).is_empty() {
        return vec![operation.clone()];
    }
    let part = |entries| json!({"type": operation["type"], &key: {field: entries}});
    lists.into_values().map(part).collect()
}

/// Both operands, for each allocation role.
pub fn pairs(case: &Json) -> Result<Vec<(Option<Role>, Resources, Resources)>, ResourceError> {
    let (a, b) = (by_role(&case["a"])?, by_role(&case["b"])?);
    let part = |all: &ByRole, role| all.get(role).cloned().unwrap_or_default();
    let roles: BTreeSet<_> = a.keys().chain(b.keys()).collect();
    Ok(roles.into_iter().map(|role| (role.clone(), part(&a, role), part(&b, role))).collect())
}

fn combine(
    case: &Json,
    change: impl Fn(&mut Resources, &Resources) -> Result<(), ResourceError>,
) -> Result<ByRole, ResourceError> {
    pairs(case)?
        .into_iter()
        .map(|(role, mut a, b)| change(&mut a, &b).map(|()| (role, a)))
        .collect()
}

fn same_outcome(ours: Result<ByRole, ResourceError>, expect: &Json) -> Result<(), Box<dyn Error>> {
    match (ours, expect.get("result")) {
        (Err(_), None) => Ok(()),
        (Err(error), Some(_)) => Err(format!("we refuse what Mesos took: {error}").into()),
        (Ok(ours), None) => Err(format!("Mesos refused what we make {ours:?} of").into()),
        (Ok(ours), Some(result)) => {
            let entries = ours.iter().flat_map(|(role, part)| written(part, role.as_ref()));
            same("result", normal(&entries.collect::<Vec<_>>()), normal(list(result)))
        }
    }
}

#[test]
fn a_case_may_name_several_allocation_roles_in_one_operation() {
    let cpus = |role: &str| {
        let allocation = json!({"role": role});
        json!({"name": "cpus", "type": "SCALAR", "scalar": {"value": 1}, "allocation_info": allocation})
    };
    let plain = [cpus("a"), cpus("a/b")];
    let reserved = plain.clone().map(|mut entry| {
        entry["reservations"] = json!([{"type": "DYNAMIC", "role": "a"}]);
        entry
    });
    let operation = json!({"type": "RESERVE", "reserve": {"resources": reserved}});
    assert!(read_operation(&operation).is_err());
    let expect = json!({"result": reserved});
    replay(&json!({"op": "apply", "a": plain, "operation": operation, "expect": expect})).unwrap();
}
