//! Fair runs that never settle.

use reckon_search::{Choice, Conclusion, Kind, Options, Report, search};

use crate::machine::{Machine, fair, unfair};
use crate::trace_of;

const SETTLED: u32 = 0;

/// One node that starts at 1 and follows these edges.
fn analysed(edges: Vec<(u32, Choice<u32>)>, liveness: bool) -> Report<Machine<u32>> {
    let system = Machine::new(vec![1], move |&at| {
        edges.iter().filter(|edge| edge.0 == at).map(|edge| edge.1.clone()).collect()
    });
    let system = system.with("settles", Kind::Eventually, |nodes| *nodes[0] == SETTLED);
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
    let report = search(system.shared(), &Options { liveness: true, ..Options::default() });
    assert_eq!((report.conclusion, report.liveness), (Conclusion::Proved, true));
}
