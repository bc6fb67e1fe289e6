//! The engines on small systems whose answers are known.

mod boxes;
mod checkpoints;
mod limits;
mod liveness;
mod machine;
mod many;
mod peers;
mod random;
mod simulation;
mod star;
mod traps;

use reckon_search::{Engine, Finding, Options, Report, System, Trace};

/// The engines that go level by level, on one thread and on several, reduced and not.
fn every_way() -> Vec<Options> {
    let mut ways = Vec::new();
    let engines =
        [(Engine::LevelOrder, false), (Engine::LevelOrder, true), (Engine::Stateright, false)];
    for (engine, reduce) in engines {
        for (threads, seed) in [(1, 0), (3, 7)] {
            ways.push(Options { engine, threads, reduce, seed, ..Options::default() });
        }
    }
    ways
}

fn trace_of<'a, S: System>(report: &'a Report<S>, property: &str) -> &'a Trace<S> {
    match report.finding(property) {
        Some(Finding::Violated { trace, .. }) => trace,
        _ => panic!("{property} is not violated: {:?}", report.conclusion),
    }
}
