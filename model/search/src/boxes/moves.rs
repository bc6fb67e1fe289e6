//! What follows from a box.
//!
//! A transition that stays within one block and asks no question is *local*. Sets are closed under
//! those. Any other is an *exit*, and is taken by all the rows that have it at once.

use std::sync::Arc;

use foldhash::HashSet;

use super::questions::Questions;
use super::sets::{Block, CENTRE, Row, SetOfRows, Sets};
use super::tables::{Cache, Column};
use super::tasks::{Next, TaskId, Tasks};
use crate::watch::Watch;

/// A closure may be endless, so it pauses after this many rows, or once it has doubled the set.
const ROWS_AT_ONCE: usize = 4096;

/// What one row can do.
#[derive(Default)]
pub(super) struct Ways {
    pub local: Vec<Row>,
    /// Each with the row as it is when the task leaves it.
    exits: Vec<(TaskId, Row)>,
    /// The exits that are fair. `None` if a local transition is.
    pub duties: Option<Vec<TaskId>>,
    /// Whether a local transition violates a property.
    pub violate: bool,
}

#[derive(Default)]
pub(super) struct Successors {
    /// Not yet closed.
    pub boxes: Vec<Vec<SetOfRows>>,
    pub violate: bool,
    /// Exits that some state has in a row, and may be unable to take to their end.
    pub doubtful: Vec<TaskId>,
}

pub(super) enum Expansion {
    /// The same box with one set made larger.
    Grown(Vec<SetOfRows>),
    Whole(Successors),
}

type Resumed = Arc<[(TaskId, Row)]>;
type Groups = Arc<[(TaskId, SetOfRows)]>;

pub(super) struct Moves {
    pub sets: Arc<Sets>,
    watch: Arc<Watch>,
    pub tasks: Tasks,
    pub questions: Questions,
    ways: Column<Ways>,
    closures: Column<SetOfRows>,
    exits: Column<Groups>,
    pushed_rows: Cache<(Row, TaskId), Row>,
    pushed_sets: Cache<(SetOfRows, TaskId), SetOfRows>,
    resumed_rows: Cache<(Row, TaskId), Resumed>,
    /// With whether every row can go on.
    resumed_sets: Cache<(SetOfRows, TaskId), (Groups, bool)>,
}

impl Moves {
    pub fn new(sets: Arc<Sets>, watch: Arc<Watch>) -> Self {
        Self {
            tasks: Tasks::new(sets.clone()),
            questions: Questions::new(sets.clone()),
            sets,
            watch,
            ways: Column::default(),
            closures: Column::default(),
            exits: Column::default(),
            pushed_rows: Cache::default(),
            pushed_sets: Cache::default(),
            resumed_rows: Cache::default(),
            resumed_sets: Cache::default(),
        }
    }

    /// Only for a row of a reachable state, since its local transitions are counted as taken.
    pub fn ways(&self, row: Row) -> &Ways {
        self.ways.borrow_or(row, || {
            let mut ways = Ways { duties: Some(Vec::new()), ..Ways::default() };
            let is_leaf = self.sets.block_of(row) != CENTRE;
            for (position, &value) in self.sets.cells(row).iter().enumerate() {
                for start in self.sets.graph.moves(value, self.sets.symmetric) {
                    for (task, next) in self.tasks.start(row, position, start) {
                        if is_leaf && matches!(self.tasks.next(task), Next::End) {
                            ways.violate |= self.tasks.end(task);
                            ways.local.push(next);
                            ways.duties.take_if(|_| start.fair);
                        } else {
                            ways.exits.push((task, next));
                            ways.duties
                                .iter_mut()
                                .filter(|_| start.fair)
                                .for_each(|it| it.push(task));
                        }
                    }
                }
            }
            ways
        })
    }

    /// The set with what local transitions lead to: all of that, unless it pauses.
    pub fn closed(&self, set: SetOfRows) -> SetOfRows {
        if self.sets.is_closed(set) {
            return set;
        }
        self.closures.get_or(set, || {
            let mut rows = self.sets.members(set).to_vec();
            let (mut seen, given) = (HashSet::from_iter(rows.iter().copied()), rows.len());
            let mut done = 0;
            while done < rows.len().min(2 * given + ROWS_AT_ONCE) {
                rows.extend(self.ways(rows[done]).local.iter().filter(|&&next| seen.insert(next)));
                done += 1;
                if done % 256 == 0 && done > given && !self.watch.poll_again() {
                    break;
                }
            }
            let is_closed = done == rows.len();
            self.sets
                .closed_if(is_closed, if rows.len() == given { set } else { self.sets.set(rows) })
        })
    }

    /// An exit that changes no other set, such as a retry, only makes its own set larger. That comes
    /// first, since the larger box does all that this one does.
    pub fn expand(&self, sets: &[SetOfRows]) -> Expansion {
        let mut found = Successors::default();
        for block in 1..sets.len() {
            let (mut grown, earlier) = (sets[block], found.boxes.len());
            if self.closed(grown) == grown {
                self.leave(sets, block, &mut found);
                let is_own = |next: &mut Vec<SetOfRows>| {
                    (0..sets.len()).all(|other| other == block || next[other] == sets[other])
                };
                let own = found.boxes.extract_if(earlier.., is_own);
                grown = own.fold(grown, |all, next| self.sets.union(all, next[block]));
            }
            grown = self.closed(grown);
            if grown != sets[block] {
                return Expansion::Grown(with(sets, block, grown));
            }
        }
        self.leave(sets, CENTRE, &mut found);
        Expansion::Whole(found)
    }

    /// Where all the exits lead.
    pub fn successors(&self, sets: &[SetOfRows]) -> Successors {
        let mut found = Successors::default();
        (0..sets.len()).for_each(|block| self.leave(sets, block, &mut found));
        found
    }

    fn leave(&self, sets: &[SetOfRows], block: Block, found: &mut Successors) {
        let exits = self.exits.borrow_or(sets[block], || {
            let mut exits = Vec::new();
            self.sets
                .members(sets[block])
                .iter()
                .for_each(|&row| exits.extend(&self.ways(row).exits));
            self.grouped(exits)
        });
        for &(task, rows) in exits.iter() {
            if !self.drive(with(sets, block, rows), task, found) {
                found.doubtful.push(task);
            }
        }
    }

    /// The centre's rows stay apart.
    fn grouped(&self, ways: Vec<(TaskId, Row)>) -> Groups {
        if ways.first().is_some_and(|it| self.sets.block_of(it.1) == CENTRE) {
            return ways.into_iter().map(|(task, row)| (task, self.sets.set([row]))).collect();
        }
        self.sets.grouped(ways)
    }

    /// Takes the task to its ends in each state of the box. False if some state may have none.
    fn drive(&self, mut sets: Vec<SetOfRows>, task: TaskId, found: &mut Successors) -> bool {
        match *self.tasks.next(task) {
            Next::Push(ref pushes, rest) => {
                pushes.iter().for_each(|&(block, it)| sets[block] = self.pushed(sets[block], it));
                self.drive(sets, rest, found)
            }
            Next::Ask(question) => {
                let parts = self.questions.ask(question, &sets, true);
                parts.boxes.into_iter().fold(parts.are_the_whole, |is_certain, (token, part)| {
                    self.drive(part, self.tasks.admitted(task, token), found) && is_certain
                })
            }
            Next::Step(block) => {
                let (groups, all_go_on) = self.resumed(sets[block], task);
                groups.iter().fold(all_go_on, |is_certain, &(task, rows)| {
                    self.drive(with(&sets, block, rows), task, found) && is_certain
                })
            }
            Next::End => {
                found.violate |= self.tasks.end(task);
                found.boxes.push(sets);
                true
            }
        }
    }

    fn pushed(&self, set: SetOfRows, pushes: TaskId) -> SetOfRows {
        let push = |&row: &Row| {
            self.pushed_rows.get_or((row, pushes), || self.tasks.resume(row, pushes)[0].1)
        };
        self.pushed_sets
            .get_or((set, pushes), || self.sets.set(self.sets.members(set).iter().map(push)))
    }

    fn resumed(&self, set: SetOfRows, task: TaskId) -> (Groups, bool) {
        self.resumed_sets.get_or((set, task), || {
            let resume = |row| self.tasks.resume(row, task).into();
            let ways: Vec<Arc<[_]>> = match *self.sets.members(set) {
                [row] => vec![resume(row)],
                ref rows => rows
                    .iter()
                    .map(|&it| self.resumed_rows.get_or((it, task), || resume(it)))
                    .collect(),
            };
            (self.grouped(ways.concat()), ways.iter().all(|it| !it.is_empty()))
        })
    }
}

pub(super) fn with(sets: &[SetOfRows], block: Block, set: SetOfRows) -> Vec<SetOfRows> {
    let mut sets = sets.to_vec();
    sets[block] = set;
    sets
}
