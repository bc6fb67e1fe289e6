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

fn chosen() -> PathBuf {
    let Some(given) = std::env::var_os("MESOS_VECTORS") else { return bundled() };
    let shell = std::env::var_os("PWD").map(PathBuf::from);
    locate(Path::new(&given), shell.as_deref()).unwrap_or_else(|error| panic!("{error}"))
}

/// Cargo runs a test in its crate, so a relative path is taken from where the user's shell stood.
/// A program that starts Cargo may leave that stale, so the workspace's root is tried next.
fn locate(given: &Path, shell: Option<&Path>) -> Result<PathBuf, String> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    let mut candidates = shell.into_iter().chain(workspace).map(|base| base.join(given));
    let found = candidates.find(|candidate| candidate.is_dir());
    found.ok_or_else(|| format!("MESOS_VECTORS names {given:?}, which is not a directory"))
}

fn parse_cases(text: &str) -> Result<Vec<Json>, String> {
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    let parse = |(line, number): (&str, usize)| {
        serde_json::from_str(line).map_err(|error| format!("the case on line {number}: {error}"))
    };
    lines.filter(|(line, _)| !line.trim().is_empty()).map(parse).collect()
}

fn read_cases(directory: &Path, file: &str) -> Vec<Json> {
    let path = directory.join(file);
    let text = std::fs::read_to_string(&path).map_err(|error| error.to_string());
    text.and_then(|text| parse_cases(&text))
        .unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

fn replay_all(file: &str, replay: fn(&Json) -> Replay) {
    let (cases, quirks): (Vec<_>, Vec<_>) =
        read_cases(&chosen(), file).into_iter().partition(|case| case["quirk"].is_null());
    assert!(!cases.is_empty(), "{file} has no case to replay");
    let failure = |case: &Json| {
        // A malformed case must not hide the others, or its own id.
        let result = std::panic::catch_unwind(|| replay(case));
        let error = result.unwrap_or_else(|_| Err("panicked, see above".into())).err()?;
        Some(format!("{}: {error}", case["id"]))
    };
    let failures: Vec<_> = cases.iter().filter_map(failure).collect();
    let (failed, count) = (failures.len(), cases.len());
    assert!(failed == 0, "{failed} of {count} cases differ:\n{}", failures.join("\n"));
    println!("{file}: {count} cases agree with Mesos, {} are tagged as quirks", quirks.len());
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

#[test]
fn another_set_is_found_from_the_shell_or_the_workspace() {
    let elsewhere = bundled();
    assert_eq!(locate(Path::new("data"), elsewhere.parent()), Ok(bundled()));
    let from_workspace = Path::new("model/protocol/tests/mesos_vectors/data");
    assert_eq!(locate(from_workspace, Some(&elsewhere)), Ok(bundled()));
    assert_eq!(locate(&bundled(), None), Ok(bundled()));
    let missing = locate(Path::new("nowhere"), Some(&elsewhere)).unwrap_err();
    assert_eq!(missing, "MESOS_VECTORS names \"nowhere\", which is not a directory");
}

#[test]
fn a_file_with_a_bom_and_crlf_reads_like_a_clean_one() {
    let clean = parse_cases("{\"id\":1}\n{\"id\":2}").unwrap();
    assert_eq!(parse_cases("\u{feff}{\"id\":1} \r\n\r\n {\"id\":2}\r\n"), Ok(clean));
    assert!(parse_cases("{}\n\n{").unwrap_err().starts_with("the case on line 3: "));
}
