//! Decoupled search. `docs/search.md` has the idea, and the argument that it is exact.
//!
//! The cells are divided into *blocks*, and the values of one block are a *row*. A *box* has one row
//! of the first block, the centre, and a set of rows for each other. It stands for every state that
//! takes one row from each set, and all of those are reachable. Each box belongs to the worker
//! that owns its centre.

mod count;
mod dictionary;
mod judging;
mod moves;
mod post;
mod questions;
mod saving;
mod sets;
mod stints;
mod store;
mod sweep;
mod tables;
mod tasks;
mod trace;

use std::sync::{Arc, Mutex, Weak};

use reckon_workers::{Lost, Round, Worker};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::judging::{Judged, Judging};
use self::moves::{Expansion, Moves};
use self::post::Post;
use self::sets::{CENTRE, SetOfRows, Sets};
use self::store::{Entry, Parent, Store};
use self::sweep::Time;
use crate::checkpoint::Checkpoint;
use crate::engine::{Ending, Pass};
use crate::graph::{Graph, Tally};
use crate::liveness::runaway::Probe;
use crate::options::Liveness;
use crate::report::Stop;
use crate::watch::Watch;

/// What a box may have wrong with it, the gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Trouble {
    /// One of its states, or a step from one, violates a property.
    Violation,
    /// Fair moves lead from its newest state to ever new ones.
    Runaway,
    Deadlock,
}

/// What the threads of one process share in one pass.
struct Shared {
    moves: Moves,
    judged: Judged,
}

/// One worker's share of one pass.
struct Search<'a> {
    sets: &'a Sets,
    moves: &'a Moves,
    judging: Judging<'a>,
    store: Store<'a>,
    post: Post<'a>,
    watch: &'a Watch,
    trouble: Option<(Trouble, Entry)>,
    next_probe: usize,
    /// From a checkpoint.
    earlier: Tally,
    states_elsewhere: u64,
}

pub(crate) struct Searched {
    pub pass: Pass,
    /// Whether the states are counted up to symmetry.
    pub symmetric: bool,
    pub centres: Option<u64>,
}

/// As in the other engines, only a search without symmetry may confirm a violation.
pub(crate) fn search(graph: &Arc<Graph>, watch: &Arc<Watch>) -> Searched {
    let shared = (graph.clone(), watch.clone(), <[Mutex<Weak<Shared>>; 2]>::default());
    reckon_workers::run(watch.options.threads, watch.options.peers.as_deref(), move |worker| {
        let (graph, watch, passes) = &shared;
        // The first thread to begin a pass makes them, and the last to end it frees them.
        let tables = |pass: usize, symmetric| {
            let mut known = passes[pass].lock().expect("another thread panicked");
            known.upgrade().unwrap_or_else(|| {
                let sets = Arc::new(Sets::new(graph, symmetric));
                let (judged, moves) = (Judged::new(&sets), Moves::new(sets, watch.clone()));
                let new = Arc::new(Shared { moves, judged });
                *known = Arc::downgrade(&new);
                new
            })
        };
        let searched = watch.guard(|| {
            let saved = watch.options.checkpoint.as_deref();
            let first = pass(&tables(0, graph.symmetries() > 1), watch, worker, saved)?;
            if !matches!(first.pass.ending, Ending::Suspect(_)) {
                return Ok(first);
            }
            // Threads share the watch, so none may be in a pass while it starts again.
            gather(worker, &())?;
            watch.restart_for_trace(usize::MAX);
            gather(worker, &())?;
            let mut second = pass(&tables(1, false), watch, worker, None)?;
            if let Ending::Cut { seen, .. } = &mut second.pass.ending {
                *seen = Some(usize::MAX);
            }
            let is_refuted = matches!(second.pass.ending, Ending::Exhausted);
            assert!(first.symmetric || !is_refuted, "a violation was not found again");
            Ok(second)
        });
        let searched = searched.unwrap_or_else(|| Err(worker.give_up("a worker has panicked")));
        searched.unwrap_or_else(|Lost(why)| {
            watch.stop(Stop::PeerLost(why));
            let pass = Pass { states: watch.states_so_far(), ..Pass::failed(watch) };
            Searched { pass, symmetric: false, centres: None }
        })
    })
}

fn pass(
    Shared { moves, judged }: &Shared,
    watch: &Watch,
    worker: &mut Worker,
    checkpoint: Option<&Checkpoint>,
) -> Result<Searched, Lost> {
    let sets = &*moves.sets;
    let threads = watch.options.peers.as_ref().map_or(worker.count(), |it| it.threads);
    let mut search = Search {
        sets,
        moves,
        judging: Judging::new(moves, judged),
        store: Store::new(sets),
        post: Post::new(sets, worker.index(), worker.count(), threads),
        watch,
        trouble: None,
        next_probe: 1024,
        earlier: Tally::default(),
        states_elsewhere: 0,
    };
    let (pass, centres) = search.pass(worker, checkpoint)?;
    Ok(Searched { pass, symmetric: sets.symmetric, centres })
}

fn gather<T: Serialize + DeserializeOwned>(worker: &mut Worker, ours: &T) -> Result<Vec<T>, Lost> {
    Ok(worker.gather(&post::encode(ours))?.iter().map(|it| post::decode(it)).collect())
}

impl Search<'_> {
    fn must_halt(&self) -> bool {
        self.watch.is_stopped() || self.trouble.is_some_and(|it| it.0 != Trouble::Deadlock)
    }

    /// Says whether a box was due by this round.
    fn expand_next(&mut self, round: Round) -> bool {
        let Some((entry, now)) = self.store.next(round) else { return false };
        let found = self.expand(entry, now).map(|trouble| (trouble, entry));
        self.trouble = self.trouble.into_iter().chain(found).min_by_key(|it| it.0);
        true
    }

    fn expand(&mut self, entry: Entry, now: Time) -> Option<Trouble> {
        let (options, depth) = (&self.watch.options, self.store.depth(entry));
        let sets = self.store.sets(entry).to_vec();
        if self.judging.has_faulty_row(&sets) {
            return Some(Trouble::Violation);
        } else if options.max_depth.is_some_and(|most| depth as usize >= most) {
            self.watch.stop(Stop::MaxDepth);
        }
        if !self.watch.poll(self.store.fewest_states().saturating_add(self.states_elsewhere), 0) {
            return None;
        }
        if entry as usize + self.sets.rows() >= self.next_probe {
            self.next_probe *= 2;
            let newest = self.sets.state(&self.sets.newest(&sets));
            if Probe::new(&self.sets.graph, depth as usize).runs_away(&newest) {
                return Some(Trouble::Runaway);
            }
        }
        let parent = Parent { worker: self.post.worker as u32, entry, depth };
        let successors = match self.moves.expand(&sets) {
            Expansion::Grown(larger) => {
                self.store.add(larger, Some(parent), now);
                return None;
            }
            Expansion::Whole(successors) => successors,
        };
        if successors.violate || self.judging.is_violated(&sets) {
            return Some(Trouble::Violation);
        }
        // After one deadlock no more are looked for, so no later box is done.
        let trouble = self.trouble.map(|it| it.0).or_else(|| {
            let is_asked = options.liveness != Liveness::Skipped;
            (is_asked && self.judging.has_deadlock(&sets, &successors.doubtful))
                .then_some(Trouble::Deadlock)
        });
        if trouble.is_none() {
            self.store.finish(entry);
        }
        let stage = self.sets.first_cell(sets[CENTRE]);
        for next in successors.boxes {
            let time = match next[CENTRE] {
                centre if centre == sets[CENTRE] => now,
                centre => now.next(self.sets.first_cell(centre) != stage),
            };
            match self.post.owner(next[CENTRE]) {
                owner if owner == self.post.worker => self.keep(next, Some(parent), time),
                owner => self.post.send(owner, (parent, time), &next),
            }
        }
        trouble
    }

    fn keep(&mut self, mut sets: Vec<SetOfRows>, parent: Option<Parent>, now: Time) {
        sets[1..].iter_mut().for_each(|set| *set = self.moves.closed(*set));
        self.store.add(self.sets.least_image(sets), parent, now);
    }
}
