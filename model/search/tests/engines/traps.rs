//! Each way in which a search by Stateright can pass falsely, or mislead.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use reckon_search::{
    Conclusion, Engine, Finding, Interned, Kind, LevelOrder, Options, Stop, Verdict, search,
};
use stateright::{Checker, Model};

use crate::machine::{Machine, counters, fair, unfair};
use crate::{every_way, trace_of};

/// Two lists that hash as one, as neighbouring `imbl` collections do.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
struct Lists(Vec<u8>, Vec<u8>);

impl Hash for Lists {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.iter().chain(&self.1).for_each(|item| item.hash(hasher));
    }
}

#[test]
fn a_hash_that_is_blind_to_lengths_merges_no_states() {
    let system = Machine::new(vec![Lists(vec![1, 2, 3], vec![])], |lists| {
        let Lists(mut left, mut right) = lists.clone();
        let Some(last) = left.pop() else { return Vec::new() };
        right.insert(0, last);
        vec![fair(Lists(left, right))]
    });
    let system = system.with("some stay", Kind::Always, |nodes| !nodes[0].0.is_empty()).shared();
    for options in every_way() {
        let report = search(system.clone(), &options);
        assert_eq!((report.states, trace_of(&report, "some stay").indices.len()), (4, 3));
    }
}

#[test]
fn a_cut_search_is_incomplete_and_its_properties_unknown() {
    let system = counters(3, 30).with("any", Kind::Always, |_| true).shared();
    for options in every_way() {
        let report = search(system.clone(), &Options { max_states: Some(1000), ..options });
        assert_eq!(report.conclusion, Conclusion::Incomplete(Stop::MaxStates));
        assert!(matches!(report.finding("any"), Some(Finding::Unknown)));
    }
}

#[test]
fn a_panic_in_a_handler_or_a_property_is_never_a_proof() {
    let handler = Machine::new(vec![0; 3], |&n: &u32| {
        assert!(n < 12, "twelve");
        vec![fair(n + 1)]
    });
    let property = counters(3, 20).with("fragile", Kind::Always, |nodes| {
        assert!(nodes != [&20, &20, &20], "twelve");
        true
    });
    for system in [handler.shared(), property.shared()] {
        for options in every_way() {
            let report = search(system.clone(), &options);
            assert_eq!(report.conclusion, Conclusion::Incomplete(Stop::Panicked("twelve".into())));
        }
    }
}

#[test]
fn a_timeout_ends_an_endless_search_on_any_number_of_threads() {
    for options in every_way() {
        let options = Options { timeout: Some(Duration::from_millis(20)), ..options };
        let report = search(counters(3, u32::MAX).shared(), &options);
        assert_eq!(report.conclusion, Conclusion::Incomplete(Stop::Timeout));
    }
}

#[test]
fn a_system_without_properties_is_searched_to_its_end() {
    for options in every_way() {
        let report = search(counters(3, 9).shared(), &options);
        let counts = (report.states, report.transitions, report.depth);
        assert_eq!((report.conclusion, counts), (Conclusion::Proved, (1000, 2700, 27)));
    }
}

#[test]
fn a_witness_that_is_reached_at_once_does_not_end_the_search() {
    let system = counters(2, 60).with("at once", Kind::Sometimes, |_| true).shared();
    for options in every_way() {
        assert_eq!(search(system.clone(), &options).states, 61 * 61);
    }
}

#[test]
fn all_that_fails_at_the_least_depth_is_reported_and_nothing_deeper() {
    let system = counters(3, 40)
        .with("first", Kind::Always, |nodes| *nodes[0] < 20)
        .with("sum", Kind::Always, |nodes| *nodes[1] < 10 || *nodes[2] < 10)
        .with("deeper", Kind::Always, |nodes| *nodes[2] < 21)
        .shared();
    for options in every_way() {
        let report = search(system.clone(), &options);
        assert_eq!((report.violated(), report.depth), (vec!["first", "sum"], 20));
        assert_eq!(trace_of(&report, "first").indices, [0; 20]);
        assert_eq!(trace_of(&report, "sum").indices, [[1; 10], [2; 10]].concat());
        assert!(matches!(report.finding("deeper"), Some(Finding::Unknown)));
    }
}

#[test]
fn a_limit_on_depth_counts_steps() {
    let system = counters(2, 9).with("small", Kind::Always, |nodes| *nodes[0] < 3).shared();
    for options in every_way() {
        let to =
            |depth| search(system.clone(), &Options { max_depth: Some(depth), ..options.clone() });
        assert_eq!(to(2).conclusion, Conclusion::Incomplete(Stop::MaxDepth));
        assert_eq!(to(3).conclusion, Conclusion::Violated);
    }
}

#[test]
fn a_pass_with_nothing_to_judge_is_vacuous() {
    let system = counters(1, 3)
        .judged("empty", Kind::Always, |_| Verdict::Nothing)
        .with("unreached", Kind::Sometimes, |nodes| *nodes[0] == 4)
        .with("reached", Kind::Sometimes, |nodes| *nodes[0] == 3)
        .with("ends", Kind::AtQuiescence, |nodes| *nodes[0] == 3)
        .shared();
    for options in every_way() {
        let report = search(system.clone(), &options);
        let held = report.properties.iter().map(|it| matches!(it.finding, Finding::Holds));
        assert_eq!(held.collect::<Vec<_>>(), [false, false, true, true]);
        assert!(matches!(report.finding("empty"), Some(Finding::Vacuous)));
        assert_eq!(report.conclusion, Conclusion::Proved);
    }
}

#[test]
fn a_property_that_is_not_selected_stops_nothing() {
    let system = counters(1, 5)
        .with("early", Kind::Always, |nodes| *nodes[0] < 1)
        .with("late", Kind::Always, |nodes| *nodes[0] < 4)
        .shared();
    for options in every_way() {
        let report = search(system.clone(), &Options { properties: Some(vec![1]), ..options });
        assert_eq!((report.violated(), report.depth), (vec!["late"], 4));
    }
}

#[test]
fn our_checker_counts_and_discovers_as_staterights_does() {
    let options = Options { reduce: false, ..Options::default() };
    let model = |most| {
        let system = counters(3, 9).with("small", Kind::Always, move |nodes| *nodes[1] <= most);
        Interned::new(system.shared(), &options)
    };
    let (ours, theirs) = (LevelOrder::spawn(model(9), &options), model(9).checker().spawn_bfs());
    let (ours, theirs) = (ours.join(), theirs.join());
    assert_eq!(ours.stop(), None);
    assert_eq!(
        (ours.unique_state_count(), ours.state_count(), ours.max_depth()),
        (theirs.unique_state_count(), theirs.state_count(), theirs.max_depth()),
    );
    ours.assert_properties();
    let path = LevelOrder::spawn(model(4), &options).join().assert_any_discovery("small");
    assert_eq!(path.into_actions().len(), 5);
}

/// A check at quiescence may run a handler, and so favour the first of two equal nodes.
#[test]
fn symmetry_hides_no_violation_at_quiescence_that_only_one_image_has() {
    for loser in 0..2 {
        let twins =
            Machine::new(vec![0, 0], |&n: &u32| Vec::from_iter((n == 0).then(|| unfair(1))));
        let fails = move |nodes: &[&u32]| (*nodes[loser], *nodes[1 - loser]) == (1, 0);
        let system = twins.with("rest", Kind::AtQuiescence, move |nodes| !fails(nodes));
        let system = system.with_twins().shared();
        for options in every_way() {
            assert_eq!(trace_of(&search(system.clone(), &options), "rest").indices, [loser]);
        }
    }
}

/// A fault in a memo would look like this: the check fails once, and never again.
#[test]
fn a_violation_that_is_not_found_again_is_an_internal_error() {
    let has_failed = std::sync::atomic::AtomicBool::new(false);
    let system = counters(2, 3).with("fickle", Kind::Always, move |nodes| {
        *nodes[0] != 2 || has_failed.swap(true, std::sync::atomic::Ordering::Relaxed)
    });
    let report = search(system.shared(), &Options { threads: 1, ..Options::default() });
    assert!(matches!(report.conclusion, Conclusion::Incomplete(Stop::Panicked(_))));
}

#[test]
fn a_field_that_packing_loses_stops_the_search() {
    #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
    struct Counter(u32, #[serde(skip)] u32);

    let system = Machine::new(vec![Counter::default()], |&Counter(count, hidden)| {
        let more = (1..=9000).map(|it| unfair(Counter(it, 1)));
        if count + hidden == 0 { more.collect() } else { vec![unfair(Counter(count, 2))] }
    });
    let system = system.with("low", Kind::Always, |nodes| nodes[0].1 < 3).shared();
    for (engine, threads) in [(Engine::LevelOrder, 1), (Engine::Boxes, 1), (Engine::Boxes, 2)] {
        let report = search(system.clone(), &Options { engine, threads, ..Options::default() });
        let Conclusion::Incomplete(Stop::Panicked(why)) = report.conclusion else {
            panic!("{:?}", report.conclusion)
        };
        assert!(why.contains("packed"), "{why}");
    }
}
