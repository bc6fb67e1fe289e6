//! The search by boxes against level order, and how one of them is chosen.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use reckon_search::{
    Conclusion, Engine, Finding, Judge, Kind, Liveness, Options, Report, Stop, System, search,
};
use serde::{Deserialize, Serialize};

use crate::machine::{Machine, counters, fair, unfair};
use crate::star::Star;
use crate::trace_of;

fn by(engine: Engine, liveness: Liveness) -> Options {
    Options { engine, liveness, threads: 1, ..Options::default() }
}

fn boxes() -> Options {
    by(Engine::Boxes, Liveness::Wanted)
}

pub fn held<S: System>(report: &Report<S>) -> Vec<usize> {
    report
        .properties
        .iter()
        .filter(|it| matches!(it.finding, Finding::Holds))
        .map(|it| it.id)
        .collect()
}

/// The star's guard is not monotone, and two of its three divisions are no stars.
#[test]
fn any_division_into_blocks_gives_the_same_states_and_outcomes() {
    for (seed, reduce) in (0..18).flat_map(|seed| [(seed, false), (seed, true)]) {
        let system = Arc::new(Star { seed, biased: seed % 2 == 0, rarity: u64::MAX });
        let [ours, theirs] = [Engine::Boxes, Engine::LevelOrder].map(|engine| {
            let threads = 1 + seed as usize % 4;
            search(system.clone(), &Options { reduce, threads, ..by(engine, Liveness::Skipped) })
        });
        assert_eq!((&ours.conclusion, ours.engine), (&Conclusion::Proved, Engine::Boxes));
        assert_eq!((ours.states, &ours.outcomes), (theirs.states, &theirs.outcomes), "{seed}");
        assert_eq!(held(&ours), held(&theirs), "{seed}");
        assert!(ours.transitions <= theirs.transitions && ours.depth <= theirs.depth);
    }
}

#[test]
fn each_property_is_violated_in_boxes_just_if_it_is_in_level_order() {
    let mut seen = BTreeSet::new();
    for (seed, property) in (0..30).flat_map(|seed| [0, 1, 2, 4].map(|it| (seed, it))) {
        let rarity = [40, 400, 4000][seed as usize / 10];
        let system = Arc::new(Star { seed, biased: seed % 2 == 0, rarity });
        let [ours, theirs] = [Engine::Boxes, Engine::LevelOrder].map(|engine| {
            let (properties, threads) = (Some(vec![property]), 1 + seed as usize % 4);
            search(system.clone(), &Options { properties, threads, ..by(engine, Liveness::Wanted) })
        });
        assert_eq!(ours.conclusion, theirs.conclusion, "seed {seed}, property {property}");
        let mut kind = "proved";
        if let Finding::Violated { trace, .. } = &ours.properties[0].finding {
            let judge = Judge::new(&*system);
            let broken = match trace.loop_start {
                Some(_) => judge.endless(&system, trace),
                None => judge.violations(&system, trace.last_step(), trace.last_state()),
            };
            assert!(broken.iter().any(|it| it.0 == property), "seed {seed}");
            kind = if trace.loop_start.is_some() { "deadlock" } else { "violated" };
        }
        seen.insert((property, kind));
    }
    assert_eq!(seen.len(), 9, "{seen:?}");
}

#[test]
fn a_trace_is_shrunk() {
    let system =
        Machine::new(vec![0; 3], |&n: &u32| Vec::from_iter((n < 9).then(|| unfair(n + 1))));
    let system = system.with("low", Kind::Always, |nodes| *nodes[1] + *nodes[2] < 12).shared();
    assert_eq!(trace_of(&search(system, &boxes()), "low").indices.len(), 12);
}

#[test]
fn settling_is_unknown_unless_it_is_required() {
    let small = counters(3, 3).with("rests", Kind::AtQuiescence, |_| true).shared();
    let report = search(small.clone(), &boxes());
    assert_eq!((&report.conclusion, report.liveness), (&Conclusion::Proved, false));
    assert!(matches!(report.finding("rests"), Some(Finding::Unknown)));
    assert!(search(small, &by(Engine::Boxes, Liveness::Required)).liveness);

    let large = counters(9, 9).with("rests", Kind::AtQuiescence, |_| true).shared();
    let report = search(large, &by(Engine::Boxes, Liveness::Required));
    assert_eq!(report.conclusion, Conclusion::Incomplete(Stop::NoLiveness));
}

#[test]
fn boxes_are_chosen_only_where_level_order_is_out_of_reach() {
    for (count, engine) in [(3, Engine::LevelOrder), (6, Engine::LevelOrder), (12, Engine::Boxes)] {
        let system = counters(count, 8).with("rests", Kind::AtQuiescence, |_| true).shared();
        let report = search(system, &Options::default());
        assert_eq!((report.conclusion, report.engine), (Conclusion::Proved, engine));
        assert_eq!((report.states, report.liveness), (9_u64.pow(count as u32), count < 12));
    }
}

#[test]
fn a_loop_that_counts_within_a_block_is_a_violation() {
    let system = Machine::new(vec![0_u32, 1], |&at| match at {
        0 => vec![],
        1..4 => vec![unfair(at + 1)],
        _ => vec![fair(at + 1)],
    });
    let report = search(system.with("rests", Kind::AtQuiescence, |_| true).shared(), &boxes());
    let trace = trace_of(&report, "rests");
    assert_eq!((trace.loop_start, trace.indices.len()), (Some(3), 4));
}

#[test]
fn limits_act_within_an_endless_closure() {
    let interrupt = Arc::new(AtomicBool::new(false));
    let pressed = interrupt.clone();
    let system = Machine::new(vec![0_u32, 1], move |&n| {
        pressed.fetch_or(n > 50_000, Relaxed);
        assert!(n < 51_000, "the interrupt was not heeded");
        Vec::from_iter((n > 0).then(|| unfair(n + 1)))
    });
    let system = system.shared();
    let within = |options| search(system.clone(), &options).conclusion;
    assert_eq!(
        within(Options { max_states: Some(5000), ..boxes() }),
        Conclusion::Incomplete(Stop::MaxStates)
    );
    assert_eq!(
        within(Options { max_depth: Some(1), ..boxes() }),
        Conclusion::Incomplete(Stop::MaxDepth)
    );
    assert_eq!(within(Options { interrupt, ..boxes() }), Conclusion::Incomplete(Stop::Interrupted));
}

#[test]
fn a_cut_search_names_the_field_that_multiplies_values() {
    #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Ledger {
        is_odd: bool,
        version: u32,
    }
    #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Owner {
        ledgers: Vec<Ledger>,
        phase: u32,
    }
    let system = Machine::new(vec![Owner::default()], |owner| {
        let version = owner.ledgers.first().map_or(0, |it| it.version + 1);
        vec![unfair(Owner {
            ledgers: vec![Ledger { is_odd: version % 2 == 1, version }],
            phase: version % 3,
        })]
    });
    let report = search(system.shared(), &Options { max_states: Some(500), ..boxes() });
    assert_eq!(report.busiest_field.as_deref(), Some("ledgers.version"));
}

/// It has 231 states up to symmetry, and 441 in all.
#[test]
fn a_violation_that_was_seen_is_not_lost_to_a_limit() {
    let system = counters(2, 20).with_twins().with("low", Kind::Always, |it| it != [&20, &20]);
    let report = search(system.shared(), &Options { max_states: Some(300), ..boxes() });
    assert_eq!(report.conclusion, Conclusion::Violated);

    let interrupt = Arc::new(AtomicBool::new(false));
    let pressed = interrupt.clone();
    let system = counters(2, 20).with_twins().with("low", Kind::Always, move |it| {
        pressed.fetch_or(it == [&20, &20], Relaxed);
        it != [&20, &20]
    });
    let report = search(system.shared(), &Options { interrupt, ..boxes() });
    assert_eq!(report.conclusion, Conclusion::Incomplete(Stop::Interrupted));
    assert!(report.is_suspect);
}
