//! `resources.jsonl`: parsing, validation and arithmetic.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;

use reckon_protocol::resources::json::{read_operation, read_resource};
use reckon_protocol::resources::{Quantities, ResourceError, Resources};
use reckon_protocol::role::Role;
use serde_json::Value as Json;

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
    let operation = read_operation(&case["operation"])?;
    let mut collections = by_role(&case["a"])?;
    let part = collections.entry(operation.role).or_default();
    *part = operation.value.applied_to(part)?;
    Ok(collections)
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
