//! Bad input gets an error that names the cause: never a panic, and never a wrapped number.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use reckon_protocol::quota::Quota;
use reckon_protocol::resources::json::{Format, read_resources, write_resources};
use reckon_protocol::resources::{
    Amount, Limits, MAX_ENTRIES, MAX_ITEMS, MAX_TEXT_BYTES, Operation, Quantities, Resource,
    ResourceError, Resources,
};
use reckon_protocol::role::Role;
use serde_json::{Value as Json, json};

use crate::for_all;
use crate::generate::{entry, parsed, resources, role};

#[test]
fn bad_text_is_refused_with_its_cause() {
    for (text, cause) in [
        ("cpus:NaN", "finite"),
        ("cpus:inf", "finite"),
        ("cpus:1e999", "finite"),
        ("cpus:-1", "negative"),
        ("cpus:0.0004", "below the least amount"),
        ("cpus:18446744073709551.616", "cannot exceed"),
        ("cpus:6e10;cpus:6e10", "cannot exceed"),
        ("ports:[9-3]", "ends before it begins"),
        ("ports:[0-18446744073709551616]", "below 2^64"),
        ("zones:{a,a}", "twice"),
        ("cpus:1;cpus:[1-2]", "cannot be both"),
        ("cpus(a/..):1", "role \"a/..\" is invalid"),
        (&"cpus:1;".repeat(MAX_ENTRIES + 1), "at most 4096 entries"),
        (&format!("ports:[{}1-1]", "1-1,".repeat(MAX_ITEMS)), "at most 65536 items"),
        (&" ".repeat(MAX_TEXT_BYTES + 1), "at most 1048576 bytes"),
        (&format!("cpus({}a):1", "a/".repeat(32)), "32 components"),
    ] {
        let error = text.parse::<Resources>().unwrap_err().to_string();
        assert!(error.contains(cause) && error.len() < 200, "{error}");
    }
}

#[test]
fn bad_json_is_refused_with_its_cause_and_place() {
    let scalar =
        |value: Json| json!({"name": "cpus", "type": "SCALAR", "scalar": {"value": value}});
    let ranges = |list: Json| json!({"name": "ports", "type": "RANGES", "ranges": {"range": list}});
    let many = Json::from(vec![json!({"begin": 1, "end": 1}); MAX_ITEMS + 1]);
    for (bad, cause) in [
        (scalar(json!("NaN")), "finite"),
        (scalar(json!("Infinity")), "finite"),
        (scalar(json!(-0.001)), "negative"),
        (scalar(json!(1e300)), "cannot exceed"),
        (scalar(json!(u64::MAX)), "cannot exceed"),
        (ranges(json!([{"begin": 9, "end": 3}])), "ends before it begins"),
        (ranges(json!([{"begin": -1, "end": 3}])), "a whole number"),
        (ranges(json!([{"begin": 0, "end": 2e19}])), "a whole number"),
        (ranges(many), "at most 65536"),
    ] {
        let error = read_resources(&json!([scalar(json!(1)), bad])).unwrap_err().to_string();
        assert!(error.starts_with("resource 2: ") && error.contains(cause), "{error}");
    }
    assert!(read_resources(&vec![scalar(json!(1)); MAX_ENTRIES + 1].into()).is_err());
}

#[test]
fn a_sum_that_overflows_is_an_error_and_changes_nothing() {
    let most = Resources::from(Resource::scalar("disk", Amount::MAX));
    let mut held = most.clone();
    assert_eq!(held.add(&parsed("cpus:1;disk:0.001")), Err(ResourceError::Overflow));
    assert_eq!(held, most);
    let volume = entry("disk(a):1").with_volume("v", false).with_amount(Amount::MAX);
    let grow = Operation::GrowVolume { volume, addition: entry("disk(a):1") };
    assert_eq!(grow.conversion(), Err(ResourceError::Overflow));
}

#[test]
fn a_range_may_hold_every_number() {
    let all = parsed("ports:[0-18446744073709551615]");
    assert!(all.has_at_least(&"ports:1e11".parse().unwrap()));
    let ends = all.saturating_sub(&parsed("ports:[1-18446744073709551614]"));
    assert_eq!(ends, parsed("ports:[0-0,18446744073709551615-18446744073709551615]"));
}

#[test]
fn a_quota_needs_a_top_level_role_and_a_guarantee_within_its_limit() {
    let quota = |guarantees: &str, limits: &str| Quota {
        guarantees: guarantees.parse().unwrap(),
        limits: limits.parse().unwrap(),
    };
    assert_eq!(quota("cpus:2;mem:9", "cpus:2").validate(&role("a")), Ok(()));
    assert!(quota("cpus:2", "cpus:1.999").validate(&role("a")).is_err());
    assert!(quota("cpus:1", "").validate(&role("a/b")).is_err());
    assert!(quota("cpus:1", "").validate(&Role::any()).is_ok());
    assert!("cpus:1;cpus:2".parse::<Limits>().is_err());
}

#[test]
fn any_text_is_refused_or_read_as_valid_resources() {
    let tokens = select(&[
        "cpus",
        "cpus:",
        "ports:[",
        ":",
        ";",
        "(",
        ")",
        "(a)",
        "[",
        "]",
        "{",
        "}",
        ",",
        "-",
        "/",
        "*",
        " ",
        "é",
        "\0",
        "1",
        "1-2",
        ".",
        "e99",
        "NaN",
        "18446744073709551615",
    ]);
    for_all(20_000, vec(tokens, 0..7), |tokens| {
        let text = tokens.concat();
        for entry in &text.parse::<Resources>().unwrap_or_default() {
            assert_eq!(entry.validate(), Ok(()));
        }
        assert!(!text.parse::<Quantities>().unwrap_or_default().is_saturated());
    });
}

fn pointers(json: &Json, here: String, found: &mut Vec<String>) {
    for (key, field) in json.as_object().into_iter().flatten() {
        pointers(field, format!("{here}/{key}"), found);
    }
    for (index, item) in json.as_array().into_iter().flatten().enumerate() {
        pointers(item, format!("{here}/{index}"), found);
    }
    found.push(here);
}

#[test]
fn damaged_json_is_refused_or_read_as_valid_resources() {
    let junk = json!([null, true, -1, 0, 1e300, u64::MAX, "", "*", "NaN", [], [[]], {}]);
    let junk = select(junk.as_array().unwrap().clone());
    for_all(3000, (resources(), any::<Index>(), junk), |(resources, place, junk)| {
        let (mut json, mut places) = (write_resources(&resources, None, Format::Both), Vec::new());
        pointers(&json, String::new(), &mut places);
        *json.pointer_mut(place.get::<String>(&places)).unwrap() = junk;
        for entry in &read_resources(&json).map(|read| read.value).unwrap_or_default() {
            assert_eq!(entry.validate(), Ok(()));
        }
    });
}
