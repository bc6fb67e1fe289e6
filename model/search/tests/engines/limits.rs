//! What a search says when it is stopped.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use reckon_search::{Conclusion, Engine, Kind, Options, Stop, search};

use crate::every_way;
use crate::machine::{Machine, counters, fair};

#[test]
fn an_interrupt_stops_the_search_and_names_the_cell_with_most_values() {
    for options in every_way() {
        let interrupt = Arc::new(AtomicBool::new(false));
        let pressed = interrupt.clone();
        let system = Machine::new(vec![0, 1, 0], move |&n: &u32| {
            pressed.fetch_or(n > 100, Relaxed);
            Vec::from_iter((n > 0).then(|| fair(n + 1)))
        });
        let report = search(system.shared(), &Options { interrupt, ..options });
        assert_eq!(report.conclusion, Conclusion::Incomplete(Stop::Interrupted));
        if options.engine != Engine::Stateright {
            assert_eq!(report.cells[0].0, "Node(NodeId(1))");
        }
    }
}

#[test]
fn an_interrupt_waits_for_few_new_steps() {
    let (interrupt, late) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    let (pressed, counted) = (interrupt.clone(), late.clone());
    let system = Machine::new(vec![0], move |&n: &u32| {
        counted.fetch_add(pressed.fetch_or(n == 1001, Relaxed).into(), Relaxed);
        let next = if n == 0 { 1..1001 } else { n + 1000..n + 1001 };
        next.map(fair).collect()
    });
    let report = search(system.shared(), &Options { interrupt, threads: 1, ..Options::default() });
    assert_eq!(report.conclusion, Conclusion::Incomplete(Stop::Interrupted));
    assert!(late.load(Relaxed) < 10, "{late:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn an_endless_search_stops_at_the_limit_on_memory() {
    for options in every_way().into_iter().step_by(3) {
        let max_memory = reckon_search::memory::resident().map(|bytes| bytes + (2 << 20));
        let report = search(counters(6, u32::MAX).shared(), &Options { max_memory, ..options });
        assert_eq!(report.conclusion, Conclusion::Incomplete(Stop::MaxMemory));
    }
}

/// Wherever the cut falls, "clean to depth N" must not reach the violation.
#[test]
fn no_cut_vouches_for_a_depth_that_has_a_violation() {
    let system = counters(4, 9).with("last", Kind::Always, |nodes| *nodes[3] < 9).shared();
    for options in every_way() {
        let mut verdicts = Vec::new();
        for most in (0..1200).step_by(37) {
            let report =
                search(system.clone(), &Options { max_states: Some(most), ..options.clone() });
            match report.conclusion {
                Conclusion::Violated => assert_eq!(report.depth, 9),
                Conclusion::Incomplete(Stop::MaxStates) => assert!(report.depth < 9),
                other => panic!("{other:?} at {most} states"),
            }
            verdicts.push(report.conclusion);
        }
        assert!(verdicts.contains(&Conclusion::Incomplete(Stop::MaxStates)));
    }
}

#[test]
fn a_limit_that_is_just_met_allows_the_proof() {
    for options in every_way() {
        let within = |most| {
            let options = Options { max_states: Some(most), ..options.clone() };
            search(counters(2, 9).shared(), &options).conclusion
        };
        assert_eq!(within(100), Conclusion::Proved);
        assert_eq!(within(99), Conclusion::Incomplete(Stop::MaxStates));
    }
}

#[test]
fn the_odds_of_a_collision_follow_the_birthday_bound() {
    let mut report = search(counters(1, 1).shared(), &Options::default());
    report.states = 100_000_000;
    assert!((report.collision_odds() - 2.7e-4).abs() < 1e-5);
}
