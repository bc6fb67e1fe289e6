//! A search from start to report.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::engine::{self, Ending, Interned, LevelOrder, Pass};
use crate::graph::Graph;
use crate::judge::Judge;
use crate::liveness::{self, Lasso};
use crate::options::{Engine, Liveness, Options};
use crate::property::PropertyId;
use crate::report::{Conclusion, Finding, Report, Stop};
use crate::rounds::Runaway;
use crate::state::State;
use crate::summary::{Violation, summarise};
use crate::system::System;
use crate::trace::Trace;
use crate::watch::Watch;
use crate::{boxes, growth, simulation};

/// The liveness pass holds the whole graph, at some 150 bytes a state. Without symmetry, a graph of
/// up to this many states gets that pass, and its shortest traces.
const MOST_STATES_FOR_LIVENESS: u64 = 10_000_000;
/// Up to here, a trial by boxes would cost more than it could save.
const FEW_STATES: u64 = 1_000_000;

/// Judges every reachable state and step, up to the least depth that has a violation. If there is
/// none, it looks for fair runs that never settle.
pub fn search<S: System>(system: Arc<S>, options: &Options) -> Report<S> {
    let (started, graph) = (Instant::now(), OnceLock::new());
    let options = &Options {
        reduce: options.reduce && options.engine != Engine::Stateright,
        ..options.clone()
    };
    let attempt = |engine, most_states: Option<u64>| {
        let watch = Arc::new(Watch::since(
            started,
            &Options {
                engine,
                max_states: most_states.into_iter().chain(options.max_states).min(),
                ..options.clone()
            },
        ));
        let report = watch.guard(|| {
            let graph = graph.get_or_init(|| Graph::new(system.clone(), options));
            watch.observe(graph);
            run(&system, graph, &watch)
        });
        report.unwrap_or_else(|| summarise(&*system, &watch, Pass::failed(&watch), Vec::new()))
    };
    match options.engine {
        _ if options.peers.as_ref().is_some_and(|it| it.process > 0) => {
            attempt(Engine::Boxes, None)
        }
        Engine::Suitable if options.peers.is_some() || options.checkpoint.is_some() => {
            after_boxes(attempt(Engine::Boxes, None), attempt)
        }
        Engine::Suitable
            if options.liveness == Liveness::Required || options.max_depth.is_some() =>
        {
            attempt(Engine::LevelOrder, None)
        }
        Engine::Suitable
            if options.max_states.is_some_and(|most| most <= MOST_STATES_FOR_LIVENESS) =>
        {
            attempt(Engine::LevelOrder, None)
        }
        Engine::Suitable => suitable(attempt),
        engine => attempt(engine, None),
    }
}

/// The size of a graph is known only once it has been searched. The attempts share their handlers'
/// results, which are most of the cost.
fn suitable<S: System>(attempt: impl Fn(Engine, Option<u64>) -> Report<S>) -> Report<S> {
    let is_cut = |report: &Report<S>| report.conclusion == Conclusion::Incomplete(Stop::MaxStates);
    let first = attempt(Engine::LevelOrder, Some(FEW_STATES));
    if first.liveness_stop == Some(Stop::MaxStates) {
        return attempt(Engine::LevelOrder, None);
    } else if !is_cut(&first) {
        return first;
    }
    let boxes = attempt(Engine::Boxes, None);
    let depth = if boxes.conclusion == Conclusion::Violated { boxes.depth } else { first.depth };
    after_boxes(Report { depth, ..boxes }, attempt)
}

/// Level order takes a graph again if it is small enough for the liveness pass or a shortest trace.
fn after_boxes<S: System>(
    boxes: Report<S>,
    attempt: impl Fn(Engine, Option<u64>) -> Report<S>,
) -> Report<S> {
    match boxes.conclusion {
        Conclusion::Incomplete(Stop::NoLiveness) => attempt(Engine::LevelOrder, None),
        Conclusion::Proved
            if boxes.states <= FEW_STATES
                || has_room_for_liveness(boxes.states, boxes.symmetries) =>
        {
            let report = attempt(Engine::LevelOrder, None);
            let is_other = report.conclusion == Conclusion::Proved
                && report.symmetries == boxes.symmetries
                && report.states != boxes.states;
            let stop = Stop::Panicked("two engines count other states".into());
            if is_other {
                Report { conclusion: Conclusion::Incomplete(stop), ..report }
            } else {
                Report { centres: boxes.centres, ..report }
            }
        }
        Conclusion::Violated => {
            let shorter = attempt(Engine::LevelOrder, Some(MOST_STATES_FOR_LIVENESS));
            if shorter.conclusion == Conclusion::Violated {
                shorter
            } else {
                Report { elapsed: shorter.elapsed, ..boxes }
            }
        }
        Conclusion::Proved | Conclusion::Incomplete(_) => boxes,
    }
}

fn has_room_for_liveness(states: u64, symmetries: usize) -> bool {
    states.saturating_mul(symmetries as u64) <= MOST_STATES_FOR_LIVENESS
}

fn run<S: System>(system: &Arc<S>, graph: &Arc<Graph>, watch: &Arc<Watch>) -> Report<S> {
    let options = &watch.options;
    let mut centres = None;
    let (mut pass, reduced) = match options.engine {
        Engine::LevelOrder | Engine::Suitable => {
            LevelOrder::watched(Interned::of(graph.clone()), watch.clone()).wait()
        }
        Engine::Boxes => {
            let searched = boxes::search(graph, watch);
            centres = searched.centres;
            (searched.pass, searched.symmetric)
        }
        Engine::Stateright => {
            engine::confirm(engine::plain_pass(system, graph, watch), graph, watch)
        }
    };
    let (system, symmetries) = (&**system, if reduced { graph.symmetries() } else { 1 });
    let judge = Judge::new(system);
    let mut settling = options.selected(&judge.properties);
    settling.retain(|&id| judge.properties[id].kind.waits_for_quiescence());
    let is_due = match options.liveness {
        Liveness::Skipped => false,
        Liveness::Wanted => {
            options.engine != Engine::Boxes && has_room_for_liveness(pass.states, symmetries)
        }
        Liveness::Required => true,
    };
    let (mut violations, mut liveness) = (Vec::new(), false);
    let (mut stop, mut liveness_stop) = (None, None);
    match &pass.ending {
        Ending::Violated(runs) => {
            violations.extend(runs.iter().map(|(id, run)| unsafe_run(system, &judge, *id, run)));
        }
        Ending::Detour(property, run) => {
            let trace = Trace::from_indices(system, run).expect(NOT_REAL);
            violations = simulation::shrunk(system, watch, *property, &trace);
        }
        Ending::Deadlock(run) => {
            let mut trace = Trace::from_indices(system, run).expect(NOT_REAL);
            trace.loop_start = Some(run.len());
            let property =
                settling.iter().find(|&&it| judge.is_stuck(system, it, trace.last_state()));
            violations = simulation::shrunk(system, watch, *property.expect(NOT_REAL), &trace);
        }
        Ending::Exhausted
            if is_due
                && !settling.is_empty()
                && options.engine == Engine::Boxes
                && !has_room_for_liveness(pass.states, symmetries) =>
        {
            stop = Some(Stop::NoLiveness);
        }
        Ending::Runaway(prefix) => {
            let trace = runaway_run(system, prefix);
            let broken = judge.endless(system, &trace).into_iter();
            let broken = broken.filter(|(id, _)| settling.contains(id));
            violations.extend(broken.map(|(id, reason)| (id, reason, trace.clone())));
            stop = Some(Stop::Endless);
        }
        Ending::Exhausted if is_due && !settling.is_empty() => {
            if let Some((states, lassos)) = liveness::analyse(graph, &settling, watch) {
                assert!(symmetries > 1 || states == pass.states, "two passes count other states");
                violations.extend(lassos.iter().map(|run| restless_run(system, &judge, run)));
                liveness = true;
            } else {
                let reason = watch.reason().unwrap_or(Stop::Interrupted);
                let is_room = matches!(reason, Stop::MaxMemory | Stop::MaxStates);
                let may_lack = is_room && options.liveness == Liveness::Wanted;
                *(if may_lack { &mut liveness_stop } else { &mut stop }) = Some(reason);
            }
        }
        Ending::Exhausted | Ending::Suspect(_) | Ending::Cut { .. } => {}
    }
    if let Some(stop) = stop {
        pass.ending = Ending::Cut { stop, clean: pass.depth.saturating_sub(1), seen: None };
    }
    let is_interned = options.engine != Engine::Stateright;
    let cells = if is_interned { variety(system, graph) } else { Vec::new() };
    let is_cut = is_interned && matches!(pass.ending, Ending::Cut { .. });
    let mut report = Report {
        cells,
        centres,
        busiest_field: is_cut.then(|| growth::busiest_field(graph)).flatten(),
        symmetries,
        liveness,
        liveness_stop,
        ..summarise(system, watch, pass, violations)
    };
    for unjudged in report.properties.iter_mut().filter(|it| !liveness && settling.contains(&it.id))
    {
        if matches!(unjudged.finding, Finding::Holds | Finding::Vacuous) {
            unjudged.finding = Finding::Unknown;
        }
    }
    report
}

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
    let mut broken = judge.endless(system, &trace).into_iter();
    let (id, reason) = broken.find(|(id, _)| *id == lasso.property).expect(NOT_REAL);
    (id, reason, trace)
}

/// The prefix, the rounds up to their pattern, and that pattern once.
fn runaway_run<S: System>(system: &S, prefix: &[usize]) -> Trace<S> {
    let mut trace = Trace::from_indices(system, prefix).expect(NOT_REAL);
    let runaway = Runaway::from(system, trace.last_state().clone(), prefix.len()).expect(NOT_REAL);
    let (start, period) = runaway.pattern();
    trace.loop_start = Some(prefix.len() + runaway.rounds[..start].concat().len());
    for step in runaway.rounds[..start + period].concat() {
        assert!(trace.extend(system, |_, _, next| next.step == step), "{NOT_REAL}");
    }
    trace
}

fn variety<S: System>(system: &S, graph: &Graph) -> Vec<(String, u64)> {
    let names = State::initial(system).cells().map(|cell| system.cell_name(cell));
    let mut cells: Vec<_> = names.zip(graph.variety()).collect();
    cells.sort_by_key(|(_, values)| std::cmp::Reverse(*values));
    cells
}
