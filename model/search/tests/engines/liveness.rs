//! Fair runs that never settle.

use reckon_search::{Choice, Conclusion, Finding, Kind, Liveness, Options, Report, Stop, search};

use crate::machine::{Machine, fair, unfair};
use crate::{every_way, trace_of};

const SETTLED: u32 = 0;

/// One node that starts at 1 and follows these edges.
fn analysed(edges: Vec<(u32, Choice<u32>)>, liveness: bool) -> Report<Machine<u32>> {
    let system = Machine::new(vec![1], move |&at| {
        edges.iter().filter(|edge| edge.0 == at).map(|edge| edge.1.clone()).collect()
    });
    let system = system.with("settles", Kind::Eventually, |nodes| *nodes[0] == SETTLED);
    let liveness = if liveness { Liveness::Wanted } else { Liveness::Skipped };
    search(system.shared(), &Options { liveness, ..Options::default() })
}

/// The values of the prefix, and those of the loop.
fn lasso(report: &Report<Machine<u32>>) -> (Vec<u32>, Vec<u32>) {
    let trace = trace_of(report, "settles");
    let mut values: Vec<_> = trace.transitions.iter().map(|it| *it.state.nodes[0]).collect();
    let repeated = values.split_off(trace.loop_start.expect("it is a loop"));
    (values, repeated)
}

#[test]
fn a_livelock_shows_in_no_quiescent_state_but_as_a_prefix_and_a_loop() {
    let edges = vec![(1, fair(SETTLED)), (1, fair(2)), (2, fair(3)), (3, fair(2))];
    let quiescent = analysed(edges.clone(), false);
    assert!(matches!(quiescent.finding("settles"), Some(Finding::Unknown)));
    assert_eq!((quiescent.conclusion, quiescent.liveness), (Conclusion::Proved, false));
    assert_eq!(lasso(&analysed(edges, true)), (vec![2], vec![3, 2]));
}

#[test]
fn a_fair_way_out_that_comes_again_and_again_is_taken() {
    let report = analysed(vec![(1, fair(2)), (2, fair(1)), (2, fair(SETTLED))], true);
    assert_eq!((report.conclusion, report.liveness), (Conclusion::Proved, true));
}

#[test]
fn nothing_counts_on_an_unfair_move() {
    let report = analysed(vec![(1, fair(2)), (2, fair(1)), (2, unfair(SETTLED))], true);
    assert_eq!(lasso(&report), (vec![], vec![2, 1]));
}

#[test]
fn a_loop_may_avoid_the_only_state_with_a_way_out() {
    let edges = vec![(1, fair(2)), (2, fair(1)), (2, unfair(3)), (3, fair(1)), (3, fair(SETTLED))];
    assert_eq!(lasso(&analysed(edges, true)), (vec![], vec![2, 1]));
}

#[test]
fn one_arm_of_a_diamond_that_ends_unsettled_fails() {
    let edges = vec![(1, fair(SETTLED)), (1, fair(2)), (SETTLED, unfair(3)), (2, fair(3))];
    assert_eq!(analysed(edges, true).violated(), ["settles"]);
}

#[test]
fn settling_again_and_again_is_not_settling() {
    let report = analysed(vec![(1, fair(SETTLED)), (SETTLED, fair(1))], true);
    assert_eq!(lasso(&report), (vec![], vec![SETTLED, 1]));
}

#[test]
fn a_busy_neighbour_cannot_starve_a_node() {
    let system = Machine::new(vec![1, 10], |&at: &u32| match at {
        SETTLED => vec![],
        1 => vec![fair(SETTLED)],
        _ => vec![fair(21 - at)],
    });
    let system = system.with("settles", Kind::Eventually, |nodes| *nodes[0] == SETTLED);
    let report = search(system.shared(), &Options::default());
    assert_eq!((report.conclusion, report.liveness), (Conclusion::Proved, true));
}

#[test]
fn a_loop_of_fair_moves_breaks_a_property_of_quiescence_and_one_with_an_unfair_move_does_not() {
    for (back, broken) in [(fair(1), &["rests"][..]), (unfair(1), &[])] {
        let system =
            Machine::new(vec![1], move |&at| vec![if at == 1 { fair(2) } else { back.clone() }]);
        let system = system.with("rests", Kind::AtQuiescence, |_| true).shared();
        for options in every_way() {
            assert_eq!(search(system.clone(), &options).violated(), broken);
        }
    }
}

#[test]
fn a_loop_that_counts_is_a_violation_with_one_turn_of_the_loop() {
    let system =
        Machine::new(vec![0_u32], |&at| vec![if at < 3 { unfair(at + 1) } else { fair(at + 1) }]);
    let system = system.with("rests", Kind::AtQuiescence, |_| true);
    let system = system.with("safe", Kind::Always, |_| true).shared();
    for options in every_way() {
        let report = search(system.clone(), &options);
        let trace = trace_of(&report, "rests");
        assert_eq!((trace.loop_start, trace.indices.len()), (Some(3), 4));
        let safety = search(system.clone(), &Options { properties: Some(vec![1]), ..options });
        assert_eq!(safety.conclusion, Conclusion::Incomplete(Stop::Endless));
    }
}

#[test]
fn a_long_run_that_ends_is_no_runaway() {
    let system = crate::machine::counters(1, 900).with("rests", Kind::AtQuiescence, |_| true);
    let report = search(system.shared(), &Options::default());
    assert_eq!((report.conclusion, report.liveness), (Conclusion::Proved, true));
}
