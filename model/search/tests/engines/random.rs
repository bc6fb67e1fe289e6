//! The engines against a search too simple to be wrong, on seeded random systems.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use reckon_search::{
    Cell, Conclusion, Engine, Finding, Judge, Liveness, Options, State, Transition, Verdict, search,
};

use crate::star::Star;
use crate::{every_way, trace_of};

#[derive(Default)]
struct Truth {
    states: u64,
    transitions: u64,
    depth: usize,
    held: BTreeSet<usize>,
    violated: BTreeSet<usize>,
    outcomes: BTreeSet<u16>,
    /// Whether some state has a message, and no way to deliver any.
    deadlocks: bool,
}

/// Keeps whole states, and judges every property after every transition.
fn truth(system: &Star) -> Truth {
    let (judge, initial) = (Judge::new(system), State::initial(system));
    let mut truth = Truth::default();
    let note = |truth: &mut Truth, verdicts: Vec<Verdict>| {
        for (id, verdict) in verdicts.into_iter().enumerate() {
            truth.held.extend((verdict == Verdict::Holds).then_some(id));
            truth.violated.extend(matches!(verdict, Verdict::Violated(_)).then_some(id));
        }
    };
    note(&mut truth, judge.verdicts(system, None, &initial));
    let (mut seen, mut level) = (HashSet::from([initial.clone()]), vec![initial]);
    while truth.violated.is_empty() && !level.is_empty() {
        truth.deadlocks |= level.iter().any(|state| {
            let delivers = |it: &Transition<Star>| matches!(it.step.source, Cell::Channel(_));
            state.channels.iter().any(|it| !it.is_empty())
                && !state.successors(system).iter().any(delivers)
        });
        for next in std::mem::take(&mut level).iter().flat_map(|state| state.successors(system)) {
            note(&mut truth, judge.verdicts(system, Some(&next.step), &next.state));
            truth.outcomes.extend(next.step.parts.iter().flat_map(|part| &part.outcomes));
            truth.transitions += 1;
            level.extend(seen.insert(next.state.clone()).then_some(next.state));
        }
        truth.depth += usize::from(!level.is_empty() || !truth.violated.is_empty());
    }
    Truth { states: seen.len() as u64, ..truth }
}

const AT_REST: usize = 2;

fn safety_alone() -> impl Iterator<Item = Options> {
    every_way().into_iter().map(|options| Options { liveness: Liveness::Skipped, ..options })
}

#[test]
fn every_way_finds_the_same_deadlocks() {
    let mut verdicts = BTreeSet::new();
    for seed in 0..10 {
        let system = Arc::new(Star { seed, biased: seed % 2 == 0, rarity: u64::MAX });
        let deadlocks = truth(&system).deadlocks;
        for options in every_way() {
            let report = search(system.clone(), &options);
            assert_eq!(report.violated(), Vec::from_iter(deadlocks.then_some("at rest")), "{seed}");
        }
        verdicts.insert(deadlocks);
    }
    assert_eq!(verdicts.len(), 2);
}

#[test]
fn every_way_finds_the_same_shortest_violations() {
    let mut depths = BTreeSet::new();
    for seed in 0..40 {
        let system = Arc::new(Star { seed, biased: seed % 2 == 0, rarity: 40 });
        let truth = truth(&system);
        let mut traces = HashSet::new();
        for options in safety_alone() {
            let report = search(system.clone(), &options);
            let broken = |it: &&reckon_search::PropertyReport<Star>| {
                matches!(it.finding, Finding::Violated { .. })
            };
            let violated = report.properties.iter().filter(broken).map(|it| it.id);
            assert_eq!(violated.collect::<BTreeSet<_>>(), truth.violated, "seed {seed}");
            assert_eq!(report.conclusion == Conclusion::Proved, truth.violated.is_empty());
            let indices = |name| trace_of(&report, name).indices.clone();
            let found: Vec<_> = report.violated().into_iter().map(indices).collect();
            assert!(found.iter().all(|trace| trace.len() == truth.depth), "seed {seed}");
            traces.insert(found);
        }
        assert_eq!(traces.len(), 1, "seed {seed}");
        depths.insert(truth.depth);
    }
    assert!(depths.len() > 5, "the seeds should fail at many depths: {depths:?}");
}

#[test]
fn every_way_proves_the_same() {
    let (mut skipped, mut all, mut left) = (0, 0, 0);
    for seed in 0..10 {
        let system = Arc::new(Star { seed, biased: seed % 2 == 0, rarity: u64::MAX });
        let truth = truth(&system);
        let mut reduced = HashSet::new();
        for options in safety_alone() {
            let report = search(system.clone(), &options);
            assert_eq!(report.conclusion, Conclusion::Proved, "seed {seed}");
            let held = report.properties.iter().filter(|it| matches!(it.finding, Finding::Holds));
            if !options.reduce || !system.biased {
                assert_eq!(
                    held.map(|it| it.id).collect::<BTreeSet<_>>(),
                    &truth.held - &[AT_REST].into()
                );
                assert_eq!(report.outcomes, truth.outcomes, "seed {seed}");
            }
            if options.reduce {
                reduced.insert((report.states, report.transitions));
                skipped += report.skipped;
            } else {
                assert_eq!((report.states, report.transitions), (truth.states, truth.transitions));
            }
            if !options.reduce && options.engine == Engine::LevelOrder {
                assert_eq!(report.depth, truth.depth, "seed {seed}");
            }
        }
        assert_eq!(reduced.len(), 1, "seed {seed}: {reduced:?}");
        all += truth.states;
        left += reduced.iter().map(|counts| counts.0).sum::<u64>();
    }
    assert!(skipped > 0 && left * 3 < all, "{skipped} skipped, {left} of {all} left");
}
