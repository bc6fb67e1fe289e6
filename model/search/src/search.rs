//! A search from start to report.

use std::sync::Arc;

use crate::engine::{self, Ending, Interned, LevelOrder, Pass};
use crate::graph::Graph;
use crate::judge::Judge;
use crate::liveness::{self, Lasso};
use crate::options::{Engine, Options};
use crate::property::{Kind, PropertyId, PropertySet};
use crate::report::{Conclusion, Finding, PropertyReport, Report};
use crate::state::State;
use crate::system::System;
use crate::trace::Trace;
use crate::watch::Watch;

/// Judges every reachable state and step, up to the least depth that has a violation.
pub fn search<S: System>(system: Arc<S>, options: &Options) -> Report<S> {
    let watch = Arc::new(Watch::new(options));
    let report = watch.guard(|| run(&system, &watch));
    report.unwrap_or_else(|| summarise(&*system, &watch, Pass::failed(&watch), Vec::new()))
}

fn run<S: System>(system: &Arc<S>, watch: &Arc<Watch>) -> Report<S> {
    let options = &watch.options;
    let properties = system.properties();
    let selected = options.selected(&properties);
    let symmetry = options.reduce && options.engine != Engine::Plain;
    let graph = Graph::new(system.clone(), &selected, symmetry);
    let (mut pass, reduced) = match options.engine {
        Engine::LevelOrder => {
            LevelOrder::watched(Interned::of(graph.clone(), false), watch.clone()).wait()
        }
        Engine::Stateright => engine::confirm(engine::interned_pass(&graph, watch), &graph, watch),
        Engine::Plain => engine::confirm(engine::plain_pass(system, watch), &graph, watch),
    };
    let judge = Judge::new(&**system);
    let mut violations = Vec::new();
    if let Ending::Violated(runs) = &pass.ending {
        violations.extend(runs.iter().map(|(id, run)| unsafe_run(&**system, &judge, *id, run)));
    }
    let mut eventual = selected;
    eventual.retain(|&id| properties[id].kind == Kind::Eventually);
    let mut liveness = false;
    if options.liveness && !eventual.is_empty() && matches!(pass.ending, Ending::Exhausted) {
        match liveness::analyse(&graph, &eventual, watch) {
            Ok(lassos) => {
                violations.extend(lassos.iter().map(|run| restless_run(&**system, &judge, run)));
                liveness = true;
            }
            Err(stop) => pass.ending = Ending::Cut { stop, clean: pass.depth, seen: None },
        }
    }
    let cells =
        if options.engine == Engine::Plain { Vec::new() } else { variety(&**system, &graph) };
    let symmetries = if reduced { graph.symmetries() } else { 1 };
    Report { cells, symmetries, liveness, ..summarise(&**system, watch, pass, violations) }
}

pub(crate) type Violation<S> = (PropertyId, String, Trace<S>);

const NOT_REAL: &str = "a counterexample did not replay: the system is not a pure function";

/// Replays a counterexample on plain states, which confirms it and gives the reason.
fn unsafe_run<S: System>(
    system: &S,
    judge: &Judge<S>,
    id: PropertyId,
    run: &[usize],
) -> Violation<S> {
    let trace = Trace::from_indices(system, run).expect(NOT_REAL);
    let violations = judge.violations(system, trace.last_step(), trace.last_state());
    let (_, reason) = violations.into_iter().find(|(found, _)| *found == id).expect(NOT_REAL);
    (id, reason, trace)
}

fn restless_run<S: System>(system: &S, judge: &Judge<S>, lasso: &Lasso) -> Violation<S> {
    let mut trace = Trace::from_indices(system, &lasso.indices).expect(NOT_REAL);
    trace.loop_start = Some(lasso.loop_start);
    assert!(trace.is_fair_loop(system), "{NOT_REAL}");
    let reason = judge.unsettled(system, lasso.property, trace.last_state()).expect(NOT_REAL);
    (lasso.property, reason, trace)
}

fn variety<S: System>(system: &S, graph: &Graph) -> Vec<(String, u64)> {
    let names = State::initial(system).cells().map(|cell| system.cell_name(cell));
    let mut cells: Vec<_> = names.zip(graph.variety()).collect();
    cells.sort_by_key(|(_, values)| std::cmp::Reverse(*values));
    cells
}

pub(crate) fn summarise<S: System>(
    system: &S,
    watch: &Watch,
    pass: Pass,
    violations: Vec<Violation<S>>,
) -> Report<S> {
    let shortest = violations.iter().map(|(_, _, trace)| trace.transitions.len()).min();
    let (conclusion, depth) = match (shortest, &pass.ending) {
        (Some(steps), _) => (Conclusion::Violated, steps),
        (None, Ending::Exhausted) => (Conclusion::Proved, pass.depth),
        (None, Ending::Cut { stop, clean, .. }) => (Conclusion::Incomplete(stop.clone()), *clean),
        (None, Ending::Suspect(_) | Ending::Violated(_)) => panic!("a violation has no trace"),
    };
    let finished = matches!(pass.ending, Ending::Exhausted);
    Report {
        conclusion,
        states: pass.states,
        transitions: pass.tally.transitions,
        skipped: pass.tally.skipped,
        depth,
        elapsed: watch.elapsed(),
        properties: findings(system, &watch.options, &pass.tally.held, finished, violations),
        outcomes: pass.tally.outcomes,
        cells: Vec::new(),
        symmetries: 1,
        liveness: false,
        walks: 0,
    }
}

fn findings<S: System>(
    system: &S,
    options: &Options,
    held: &PropertySet,
    finished: bool,
    mut violations: Vec<Violation<S>>,
) -> Vec<PropertyReport<S>> {
    let properties = system.properties();
    let report = |id: PropertyId| {
        let (property, held) = (properties[id], held.contains(&id));
        let finding = match violations.iter().position(|violation| violation.0 == id) {
            Some(position) => {
                let (_, reason, trace) = violations.swap_remove(position);
                Finding::Violated { reason, trace }
            }
            None if held && (finished || property.kind == Kind::Sometimes) => Finding::Holds,
            None if finished => Finding::Vacuous,
            None => Finding::Unknown,
        };
        PropertyReport { id, property, finding }
    };
    options.selected(&properties).into_iter().map(report).collect()
}
