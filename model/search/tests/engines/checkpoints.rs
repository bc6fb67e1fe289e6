//! A search that is stopped, and goes on from its checkpoint.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reckon_search::{Checkpoint, Conclusion, Engine, Identity, Liveness, Options, Report, search};

use crate::boxes::held;
use crate::machine::{Machine, counters};
use crate::star::Star;

fn identity(scenario: &str) -> Identity {
    Identity::default().with("scenario", scenario)
}

fn unsaved(threads: usize) -> Options {
    Options { engine: Engine::Boxes, liveness: Liveness::Wanted, threads, ..Options::default() }
}

fn saved_in(folder: &Path, threads: usize, max_states: Option<u64>) -> Options {
    let checkpoint = Checkpoint::open(folder, identity("ours"), true).unwrap();
    Options { checkpoint: Some(checkpoint.into()), max_states, ..unsaved(threads) }
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// Each run may see twice the states of the one before, and has another number of workers.
fn in_many_runs(system: &Arc<Star>, property: Option<usize>) -> (Report<Star>, usize) {
    let folder = tempfile::tempdir().unwrap();
    let run = |number: usize| {
        let options = saved_in(folder.path(), 1 + number % 3, Some(4 << number));
        (
            search(system.clone(), &Options { properties: property.map(|it| vec![it]), ..options }),
            number,
        )
    };
    (0..).map(run).find(|it| !matches!(it.0.conclusion, Conclusion::Incomplete(_))).unwrap()
}

#[test]
fn a_proof_in_many_runs_equals_one_in_one() {
    let mut stops = 0;
    for seed in 0..9 {
        let system = Arc::new(Star { seed, biased: seed % 2 == 0, rarity: u64::MAX });
        let options = Options { properties: Some(vec![1]), ..unsaved(1) };
        let (expected, (report, runs)) =
            (search(system.clone(), &options), in_many_runs(&system, Some(1)));
        assert_eq!(report.conclusion, Conclusion::Proved);
        assert_eq!((report.states, report.centres), (expected.states, expected.centres), "{seed}");
        assert_eq!((&report.outcomes, held(&report)), (&expected.outcomes, held(&expected)));
        stops += runs;
    }
    assert!(stops > 27, "{stops}");
}

#[test]
fn no_violation_or_deadlock_is_lost_between_runs() {
    let mut violated = 0;
    for (seed, property) in (0..12).flat_map(|seed| [1, 2, 4].map(|it| (seed, it))) {
        let system = Arc::new(Star { seed, biased: false, rarity: 400 });
        let options = Options { properties: Some(vec![property]), ..unsaved(1) };
        let expected = search(system.clone(), &options).conclusion;
        assert_eq!(
            in_many_runs(&system, Some(property)).0.conclusion,
            expected,
            "{seed} {property}"
        );
        violated += usize::from(expected == Conclusion::Violated);
    }
    assert!(violated > 5, "{violated}");
}

#[test]
fn what_is_done_is_not_done_again() {
    let folder = tempfile::tempdir().unwrap();
    let first = search(counters(3, 9).shared(), &saved_in(folder.path(), 2, None));
    let idle = Machine::new(vec![0_u32; 3], |&n| {
        assert_eq!(n, 0, "only the initial state is looked at");
        Vec::new()
    });
    let second = search(idle.shared(), &saved_in(folder.path(), 1, None));
    assert_eq!((second.conclusion, second.states, first.states), (Conclusion::Proved, 1000, 1000));
}

#[test]
fn a_checkpoint_that_is_damaged_busy_or_of_another_search_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |scenario| {
        let before = contents(folder.path());
        let error = Checkpoint::open(folder.path(), identity(scenario), true).err().unwrap();
        assert_eq!(contents(folder.path()), before);
        error.to_string()
    };
    let options = saved_in(folder.path(), 2, None);
    search(counters(2, 3).shared(), &options);
    assert_eq!(refusal("ours"), "another search is saving here");
    drop(options);
    assert_eq!(refusal("other"), "this checkpoint has another scenario (ours, not other)");

    for (path, bytes) in contents(folder.path()).into_iter().filter(|it| !it.1.is_empty()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &bytes[..at]] {
                fs::write(&path, damaged).unwrap();
                assert!(refusal("ours").starts_with(name), "{name} at {at}: {}", refusal("ours"));
            }
        }
        fs::write(&path, bytes).unwrap();
    }
}

#[test]
fn what_a_kill_left_half_written_does_not_count() {
    let folder = tempfile::tempdir().unwrap();
    search(counters(3, 9).shared(), &saved_in(folder.path(), 1, Some(50)));
    let part = folder.path().join("part-0");
    fs::write(&part, [fs::read(&part).unwrap(), b"half a frame".into()].concat()).unwrap();
    for name in ["part-1", "checkpoint.new"] {
        fs::write(folder.path().join(name), "half").unwrap();
    }
    assert_eq!(search(counters(3, 9).shared(), &saved_in(folder.path(), 2, None)).states, 1000);
}

/// The sample is of `counters(3, 9)`, stopped after some 300 states.
#[test]
fn a_checkpoint_of_version_1_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/checkpoint-1");
    for (path, bytes) in contents(&sample) {
        fs::write(folder.path().join(path.file_name().unwrap()), bytes).unwrap();
    }
    let options = saved_in(folder.path(), 3, None);
    assert_eq!(options.checkpoint.as_ref().unwrap().parts(), 2);
    let report = search(counters(3, 9).shared(), &options);
    assert_eq!((report.conclusion, report.states), (Conclusion::Proved, 1000));
}
