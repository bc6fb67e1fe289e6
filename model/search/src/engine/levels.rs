//! Breadth-first search, one whole level at a time.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::visited::Visited;
use super::{Ending, Pass};
use crate::graph::{EMPTY, Edge, Expander, Graph, Origin, SetId, Tally, ValueId};
use crate::liveness::runaway;
use crate::property::PropertyId;
use crate::report::Stop;
use crate::watch::Watch;

/// States that a thread takes at a time.
const CHUNK: usize = 128;
/// Successors that a thread gathers before it looks them up.
const BATCH: usize = 256;
/// A row is a state and these many words for its origin.
const ORIGIN: usize = 3;

/// Judges every state in the least number of steps, with all threads, and with reductions if the
/// options allow. It keeps no paths, so a violation is only suspected.
pub(super) fn explore(graph: &Arc<Graph>, watch: &Watch) -> Pass {
    let reduce = watch.options.reduce;
    let workers = (0..watch.options.threads.max(1)).map(|_| Worker::new(graph, reduce, None));
    run(graph, watch, &mut workers.collect::<Vec<_>>())
}

/// Searches on one thread, unreduced, and keeps paths. Each violated property gets the first of
/// its shortest runs in the order of successors.
pub(super) fn trace(graph: &Arc<Graph>, watch: &Watch) -> Pass {
    let mut workers = [Worker::new(graph, false, Some(Paths::default()))];
    let mut pass = run(graph, watch, &mut workers);
    if let (Ending::Suspect(depth), Some(paths)) = (&pass.ending, &workers[0].paths) {
        pass.ending = Ending::Violated(paths.shortest(graph, *depth));
    }
    pass
}

fn run(graph: &Arc<Graph>, watch: &Watch, workers: &mut [Worker]) -> Pass {
    let visited = Visited::new();
    let mut frontier = VecDeque::new();
    let (mut depth, mut states, mut transitions) = (0, 1, 0);
    watch.guard(|| {
        let (mut row, fingerprint) = workers[0].expander.initial();
        visited.insert(&[fingerprint], watch, |_| {});
        row.extend(encode(Origin::UNKNOWN));
        frontier.push_back(row);
    });
    let mut violated_on_arrival = false;
    let ending = loop {
        let level = Level {
            width: graph.initial.len(),
            depth,
            expand: watch.options.max_depth != Some(depth),
            todo: Mutex::new(frontier),
            visited: &visited,
            watch,
            violated: AtomicBool::new(violated_on_arrival),
            violated_next: AtomicBool::new(false),
        };
        level.run(workers);
        let violated = level.violated.load(Relaxed);
        violated_on_arrival = level.violated_next.load(Relaxed);
        if let Some(stop) = watch.reason() {
            states = visited.len();
            transitions = tally(workers).transitions;
            let clean = depth.saturating_sub(1);
            // The states of this level that were left could hide a violation nearer than one seen.
            let seen = (violated || violated_on_arrival).then_some(depth + 1);
            break Ending::Cut { stop, clean, seen };
        } else if violated {
            break Ending::Suspect(depth);
        } else if !level.expand {
            break Ending::Cut { stop: Stop::MaxDepth, clean: depth, seen: None };
        }
        (states, transitions) = (visited.len(), tally(workers).transitions);
        frontier = workers.iter_mut().flat_map(|worker| worker.found.drain(..)).collect();
        if frontier.is_empty() && !violated_on_arrival {
            break Ending::Exhausted;
        }
        depth += 1;
        if runaway::is_due(depth)
            && let Some(prefix) =
                watch.guard(|| runs_away(graph, watch, &frontier, depth)).flatten()
        {
            break Ending::Runaway(prefix);
        }
    };
    Pass { ending, states, depth, tally: Tally { transitions, ..tally(workers) } }
}

fn runs_away(
    graph: &Arc<Graph>,
    watch: &Watch,
    frontier: &VecDeque<Vec<u32>>,
    depth: usize,
) -> Option<Vec<usize>> {
    let (mut probe, width) = (runaway::Probe::new(graph, depth), graph.initial.len());
    let mut rows = frontier.iter().flat_map(|chunk| chunk.chunks_exact(width + ORIGIN));
    let states = watch.states.load(Relaxed);
    rows.any(|row| watch.poll(states, depth) && probe.runs_away(&row[..width])).then_some(())?;
    runaway::nearest(graph, watch, depth, states.max(1) * graph.symmetries() as u64)
}

fn tally(workers: &[Worker]) -> Tally {
    let mut total = Tally::default();
    workers.iter().for_each(|worker| total.add(worker.expander.tally()));
    total
}

struct Level<'a> {
    width: usize,
    depth: usize,
    expand: bool,
    /// Chunks of rows.
    todo: Mutex<VecDeque<Vec<u32>>>,
    visited: &'a Visited,
    watch: &'a Watch,
    /// By this level's states, or by the steps to it.
    violated: AtomicBool,
    /// By the steps from it.
    violated_next: AtomicBool,
}

impl Level<'_> {
    fn run(&self, workers: &mut [Worker]) {
        let busy = (self.todo.lock().unwrap().len() / 2).clamp(1, workers.len());
        let (first, others) = workers[..busy].split_at_mut(1);
        std::thread::scope(|scope| {
            for worker in others {
                // If the system gives no more threads, the rest do the work.
                let work = || self.watch.guard(|| worker.work(self));
                drop(std::thread::Builder::new().spawn_scoped(scope, work));
            }
            self.watch.guard(|| first[0].work(self));
        });
    }

    fn next_chunk(&self) -> Option<Vec<u32>> {
        let chunk = self.todo.lock().unwrap().pop_front()?;
        self.may_go_on().then_some(chunk)
    }

    fn may_go_on(&self) -> bool {
        // The initial state is always judged, so that "clean to depth 0" is true.
        self.depth == 0 || self.watch.poll(self.visited.len(), self.depth)
    }
}

struct Worker {
    expander: Expander,
    sleep: bool,
    batch: Batch,
    /// Its part of the next level.
    found: Vec<Vec<u32>>,
    paths: Option<Paths>,
}

#[derive(Default)]
struct Batch {
    fingerprints: Vec<u64>,
    rows: Vec<u32>,
    /// Only where paths are kept.
    links: Vec<Link>,
}

impl Worker {
    fn new(graph: &Arc<Graph>, reduce: bool, paths: Option<Paths>) -> Self {
        let expander = Expander::new(graph, reduce);
        Worker { expander, sleep: reduce, batch: Batch::default(), found: Vec::new(), paths }
    }

    fn work(&mut self, level: &Level<'_>) {
        while let Some(chunk) = level.next_chunk() {
            let mut novelty = self.expander.novelty();
            for row in chunk.chunks_exact(level.width + ORIGIN) {
                let before = std::mem::replace(&mut novelty, self.expander.novelty());
                if before != novelty && !level.may_go_on() {
                    break;
                }
                self.visit(row, level);
                if self.batch.fingerprints.len() >= BATCH {
                    self.flush(level);
                }
            }
        }
        self.flush(level);
    }

    fn visit(&mut self, row: &[u32], level: &Level<'_>) {
        let (state, origin) = row.split_at(level.width);
        let touched = u64::from(origin[0]) << 32 | u64::from(origin[1]);
        let rank = if self.sleep { origin[2] } else { 0 };
        let mut at = self.expander.at(state, Origin { touched, rank });
        let violated = at.judge();
        if violated != EMPTY {
            level.violated.store(true, Relaxed);
        }
        let (batch, paths) = (&mut self.batch, &mut self.paths);
        if let Some(paths) = paths {
            paths.enter(violated, level.depth);
        }
        if !level.expand || level.violated.load(Relaxed) {
            return;
        }
        at.expand(&mut |edge: Edge, next: &[ValueId]| {
            if edge.violated != EMPTY {
                level.violated_next.store(true, Relaxed);
            }
            if let Some(paths) = paths {
                batch.links.push(paths.leave(edge, level.depth));
            }
            batch.fingerprints.push(edge.fingerprint);
            batch.rows.extend_from_slice(next);
            batch.rows.extend_from_slice(&encode(edge.origin));
        });
    }

    fn flush(&mut self, level: &Level<'_>) {
        let Worker { batch, found, paths, .. } = self;
        let stride = level.width + ORIGIN;
        level.visited.insert(&batch.fingerprints, level.watch, |position| {
            let row = &batch.rows[position * stride..][..stride];
            match found.last_mut().filter(|chunk| chunk.len() < CHUNK * stride) {
                Some(chunk) => chunk.extend_from_slice(row),
                None => {
                    let mut chunk = Vec::with_capacity(CHUNK * stride);
                    chunk.extend_from_slice(row);
                    found.push(chunk);
                }
            }
            if let Some(paths) = paths {
                paths.links.push(batch.links[position]);
            }
        });
        batch.fingerprints.clear();
        batch.rows.clear();
        batch.links.clear();
    }
}

fn encode(origin: Origin) -> [u32; ORIGIN] {
    [(origin.touched >> 32) as u32, origin.touched as u32, origin.rank]
}

/// A state, numbered in the order of visits, and the index of one of its successors.
#[derive(Clone, Copy)]
struct Link {
    from: u32,
    index: u32,
}

#[derive(Default)]
struct Paths {
    /// How each state but the initial one was first reached.
    links: Vec<Link>,
    entered: u32,
    /// For each set of properties and each depth, the last step of its first violation there.
    first: Vec<(SetId, usize, Option<Link>)>,
}

impl Paths {
    fn enter(&mut self, violated: SetId, depth: usize) {
        self.note(violated, depth, self.link_to(self.entered));
        self.entered += 1;
    }

    fn leave(&mut self, edge: Edge, depth: usize) -> Link {
        let link = Link { from: self.entered - 1, index: edge.index };
        self.note(edge.violated, depth + 1, Some(link));
        link
    }

    fn link_to(&self, state: u32) -> Option<Link> {
        state.checked_sub(1).map(|index| self.links[index as usize])
    }

    fn note(&mut self, violated: SetId, depth: usize, last: Option<Link>) {
        if violated != EMPTY && !self.first.iter().any(|it| (it.0, it.1) == (violated, depth)) {
            self.first.push((violated, depth, last));
        }
    }

    fn shortest(&self, graph: &Graph, depth: usize) -> Vec<(PropertyId, Vec<usize>)> {
        let path = |last| {
            let links = std::iter::successors(last, |link: &Link| self.link_to(link.from));
            let mut indices: Vec<_> = links.map(|link| link.index as usize).collect();
            indices.reverse();
            indices
        };
        let mut runs = Vec::new();
        for &(set, _, last) in self.first.iter().filter(|first| first.1 == depth) {
            for &property in graph.set(set) {
                if runs.iter().all(|&(known, _)| known != property) {
                    runs.push((property, path(last)));
                }
            }
        }
        runs
    }
}
