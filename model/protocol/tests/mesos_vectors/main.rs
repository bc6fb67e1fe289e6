//! Replays cases recorded from Apache Mesos 1.11.0. `data/README.md` describes the format.
//!
//! `MESOS_VECTORS=DIR` replays another set. A case that is tagged as a quirk is left to `quirks`.

mod allocator;
mod compare;
mod quirks;
mod resources;
mod sorter;

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

/// `Err` says how our result differs from the recorded one.
type Replay = Result<(), Box<dyn std::error::Error>>;

fn bundled() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mesos_vectors/data")
}

/// Cargo runs a test in its crate, so a relative path is taken from where the user stood.
fn chosen() -> PathBuf {
    let Some(directory) = std::env::var_os("MESOS_VECTORS") else { return bundled() };
    PathBuf::from(std::env::var_os("PWD").unwrap_or_default()).join(directory)
}

fn read_cases(directory: &Path, file: &str) -> Vec<Json> {
    let path = directory.join(file);
    let text = std::fs::read_to_string(&path)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    let parse = |(line, number): (&str, usize)| {
        serde_json::from_str(line)
            .unwrap_or_else(|error| panic!("{}, line {number}: {error}", path.display()))
    };
    lines.filter(|(line, _)| !line.trim().is_empty()).map(parse).collect()
}

fn replay_all(file: &str, replay: fn(&Json) -> Replay) {
    let mut cases = read_cases(&chosen(), file);
    cases.retain(|case| case["quirk"].is_null());
    assert!(!cases.is_empty(), "{file} has no case to replay");
    let failures: Vec<_> = cases
        .iter()
        .filter_map(|case| replay(case).err().map(|error| format!("{}: {error}", case["id"])))
        .collect();
    let (failed, count) = (failures.len(), cases.len());
    assert!(failed == 0, "{failed} of {count} cases differ:\n{}", failures.join("\n"));
    println!("{file}: {count} cases agree with Mesos");
}

#[test]
fn resources_agree_with_mesos() {
    replay_all("resources.jsonl", resources::replay);
}

#[test]
fn the_sorter_agrees_with_mesos() {
    replay_all("sorter.jsonl", sorter::replay);
}

#[test]
fn the_allocator_agrees_with_mesos() {
    replay_all("allocator.jsonl", allocator::replay);
}
