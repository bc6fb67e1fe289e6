//! Random walks.

use std::sync::Arc;

use reckon_search::{Conclusion, Finding, Kind, Options, Stop, Walks, simulate};

use crate::machine::{Machine, counters};
use crate::trace_of;

fn needle() -> Arc<Machine<u32>> {
    counters(8, 50).with("apart", Kind::Always, |nodes| *nodes[2] < 7 || *nodes[5] < 4).shared()
}

#[test]
fn walks_never_prove() {
    let system = counters(1, 2).with("any", Kind::Always, |_| true).shared();
    let report =
        simulate(system, &Options::default(), &Walks { walks: Some(9), ..Walks::default() });
    assert!(matches!(report.finding("any"), Some(Finding::Unknown)));
    assert_eq!((report.conclusion, report.walks), (Conclusion::Incomplete(Stop::WalksDone), 9));
}

#[test]
fn a_violation_is_shrunk_to_the_steps_that_matter() {
    for seed in 0..5 {
        let report = simulate(needle(), &Options::default(), &Walks { seed, ..Walks::default() });
        assert_eq!(trace_of(&report, "apart").indices.len(), 11);
    }
}

#[test]
fn a_seed_gives_the_same_trace_on_any_number_of_threads() {
    let found = |seed, threads| {
        let options = Options { threads, ..Options::default() };
        let report = simulate(needle(), &options, &Walks { seed, length: 30, ..Walks::default() });
        trace_of(&report, "apart").indices.clone()
    };
    assert!((0..5).all(|seed| found(seed, 1) == found(seed, 4)));
    assert!((1..5).any(|seed| found(seed, 1) != found(0, 1)));
}

#[test]
fn shards_divide_the_walks_between_them() {
    let system = Machine::new(vec![0], |&n: &u32| match n {
        0 => vec![crate::machine::unfair(0), crate::machine::unfair(1)],
        _ => vec![],
    });
    let system = system.shared();
    let part = |shard| {
        let walks = Walks { walks: Some(100), shard, ..Walks::default() };
        let report = simulate(system.clone(), &Options::default(), &walks);
        (report.walks, report.states)
    };
    let parts = [part((0, 3)), part((1, 3)), part((2, 3))];
    assert_eq!(parts.map(|part| part.0), [34, 33, 33]);
    assert_eq!(parts.iter().map(|part| part.1).sum::<u64>(), part((0, 1)).1);
}
