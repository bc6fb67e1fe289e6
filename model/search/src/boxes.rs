//! Decoupled search. `docs/search.md` has the idea, and the argument that it is exact.
//!
//! The cells are divided into *blocks*, and the values of one block are a *row*. A *box* has one row
//! of the first block, the centre, and a set of rows for each other. It stands for every state that
//! takes one row from each set, and all of those are reachable.

mod count;
mod judging;
mod moves;
mod questions;
mod sets;
mod store;
mod tables;
mod tasks;
mod trace;

use std::sync::Arc;

use self::judging::Judging;
use self::moves::{Expansion, Moves};
use self::sets::{SetOfRows, Sets};
use self::store::{Entry, Store};
use crate::engine::{Ending, Pass};
use crate::graph::{Graph, Tally};
use crate::liveness::runaway::Probe;
use crate::options::Liveness;
use crate::report::Stop;
use crate::watch::Watch;

/// What a box may have wrong with it.
#[derive(Clone, Copy)]
enum Trouble {
    /// One of its states, or a step from one, violates a property.
    Violation(Entry),
    Deadlock(Entry),
    /// Fair moves lead from its newest state to ever new ones.
    Runaway(Entry),
}

struct Search<'a> {
    sets: &'a Sets,
    moves: &'a Moves<'a>,
    judging: Judging<'a>,
    store: Store<'a>,
    watch: &'a Watch,
}

/// Also says whether the states are counted up to symmetry. As in the other engines, only a search
/// without it may confirm a violation.
pub(crate) fn search(graph: &Arc<Graph>, watch: &Watch) -> (Pass, bool) {
    if graph.symmetries() > 1 {
        let first = pass(graph, watch, true);
        if !matches!(first.ending, Ending::Suspect(_)) {
            return (first, true);
        }
    }
    (pass(graph, watch, false), false)
}

fn pass(graph: &Arc<Graph>, watch: &Watch, symmetric: bool) -> Pass {
    let sets = Sets::new(graph, symmetric);
    let moves = Moves::new(&sets, watch);
    let (judging, store) = (Judging::new(&sets, &moves), Store::new(&sets));
    let mut search = Search { sets: &sets, moves: &moves, judging, store, watch };
    let trouble = search.run();
    let states = match (trouble, watch.is_stopped()) {
        (None, false) => count::states(&sets, &search.store, watch),
        _ => search.store.fewest_states(),
    };
    watch.poll(states, 0);
    let ending = match (trouble, watch.reason()) {
        (Some(_), _) if symmetric => Ending::Suspect(0),
        (Some(trouble), _) => trace::ending(&mut search, trouble),
        (None, Some(stop)) => Ending::Cut { stop, clean: 0, seen: None },
        (None, None) => Ending::Exhausted,
    };
    let mut tally = Tally { transitions: states.saturating_sub(1), ..search.judging.tally() };
    tally.add(&moves.tasks.tally());
    Pass { ending, states, depth: 0, tally }
}

impl Search<'_> {
    /// A violation comes before a deadlock, which may only be its consequence.
    fn run(&mut self) -> Option<Trouble> {
        let options = &self.watch.options;
        let (mut deadlock, mut next_probe) = (None, 1024);
        self.add(self.sets.initial(), None);
        while let Some(entry) = self.store.next() {
            let sets = self.store.sets(entry).to_vec();
            if self.judging.has_faulty_row(&sets) {
                return Some(Trouble::Violation(entry));
            } else if options.max_depth.is_some_and(|most| self.store.depth(entry) >= most) {
                self.watch.stop(Stop::MaxDepth);
            }
            if !self.watch.poll(self.store.fewest_states(), 0) {
                break;
            }
            if entry as usize + self.sets.rows() >= next_probe {
                next_probe *= 2;
                let newest = self.sets.state(&self.sets.newest(&sets));
                if Probe::new(&self.sets.graph, self.store.depth(entry)).runs_away(&newest) {
                    return Some(Trouble::Runaway(entry));
                }
            }
            let successors = match self.moves.expand(&sets) {
                Expansion::Grown(larger) => {
                    self.store.add(larger, Some(entry));
                    continue;
                }
                Expansion::Whole(successors) => successors,
            };
            if successors.violate || self.judging.is_violated(&sets) {
                return Some(Trouble::Violation(entry));
            }
            if deadlock.is_none()
                && options.liveness != Liveness::Skipped
                && self.judging.has_deadlock(&sets, &successors.certain)
            {
                deadlock = Some(Trouble::Deadlock(entry));
            }
            successors.boxes.into_iter().for_each(|next| self.add(next, Some(entry)));
        }
        deadlock
    }

    fn add(&mut self, mut sets: Vec<SetOfRows>, parent: Option<Entry>) {
        sets[1..].iter_mut().for_each(|set| *set = self.moves.closed(*set));
        self.store.add(self.sets.least_image(sets), parent);
    }
}
