//! More properties than a word has bits.

use std::sync::Arc;

use reckon_search::{Engine, Finding, Interned, Kind, Options, Verdict, Walks, search, simulate};
use stateright::{Checker, Model};

use crate::machine::{Machine, counters, fair};
use crate::{every_way, trace_of};

/// 300 witnesses `w0`, `w1` and so on, each that the first node has that value.
fn with_witnesses(machine: Machine<u32>) -> Machine<u32> {
    (0..300).fold(machine, |machine, value| {
        let is_at = move |nodes: &[&u32]| match *nodes[0] == value {
            true => Verdict::Holds,
            false => Verdict::Nothing,
        };
        machine.judged(format!("w{value}").leak(), Kind::Sometimes, is_at)
    })
}

fn failing(nodes: usize) -> Arc<Machine<u32>> {
    let machine = with_witnesses(counters(nodes, 9)).with("any", Kind::Always, |_| true);
    let small = |nodes: &[&u32]| *nodes[0] < 4;
    machine.with("small", Kind::Always, small).with("little", Kind::Always, small).shared()
}

#[test]
fn each_is_judged_under_its_own_name() {
    let plain = Options { engine: Engine::Stateright, ..Options::default() };
    for (options, nodes) in every_way().iter().chain([&plain]).flat_map(|it| [(it, 1), (it, 2)]) {
        let report = search(with_witnesses(counters(nodes, 69)).shared(), options);
        let reached = report.properties.iter().map(|it| matches!(it.finding, Finding::Holds));
        assert!(reached.eq((0..300).map(|value| value < 70)));

        let report = search(failing(nodes), options);
        assert_eq!((report.violated(), report.depth), (vec!["small", "little"], 4));
        let last = Options { properties: Some(vec![302]), ..options.clone() };
        assert_eq!(search(failing(nodes), &last).violated(), ["little"]);
    }
}

#[test]
fn so_is_it_on_a_walk_in_a_loop_and_by_stateright() {
    let report = simulate(failing(2), &Options::default(), &Walks::default());
    assert_eq!(report.violated(), ["small", "little"]);

    let restless = with_witnesses(Machine::new(vec![0], |&at| vec![fair(1 - at)]));
    let system = restless.with("settles", Kind::Eventually, |_| false).shared();
    let report = search(system, &Options::default());
    assert!(trace_of(&report, "settles").loop_start.is_some());

    let checker = Interned::new(failing(1), &Options::default()).checker().spawn_bfs().join();
    assert_eq!(checker.assert_any_discovery("w3").into_actions().len(), 3);
    checker.assert_any_discovery("the remaining properties");
}
