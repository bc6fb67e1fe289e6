//! Judging every state of a box, without listing those that are not quiescent.

use std::cell::RefCell;
use std::sync::Arc;

use itertools::Itertools;

use super::moves::Moves;
use super::sets::{Block, NO_ROWS, Row, SetOfRows, Sets};
use super::tables::{Cache, Column, Numbering, any_of_product};
use super::tasks::TaskId;
use crate::graph::{CheckPlan, EMPTY, Edge, Expander, Origin, Slot, Tally, ValueId};
use crate::property::{Kind, PropertySet};
use crate::system::Question;

/// A check that reads several cells, or has a gate.
struct Comparison {
    plan: CheckPlan,
    /// The cells that it reads whole, and then those that it views.
    slots: Vec<Slot>,
    blocks: Vec<Block>,
    /// What it reads of a row, and all that it reads of a set's rows.
    of_rows: Column<u32>,
    of_sets: Column<u32>,
    /// Whether it is violated, by what it reads of a state and of a box.
    states: Cache<Vec<u32>, bool>,
    boxes: Cache<Vec<u32>, bool>,
}

/// What has been judged so far.
#[derive(Default)]
pub(super) struct Judged {
    comparisons: Vec<Comparison>,
    lists: Numbering<[u32]>,
    faulty_rows: Column<bool>,
    faulty: Column<bool>,
    /// Whether a quiescent state is violated, and whether one of a box of them is.
    quiescent_states: Cache<Vec<Row>, bool>,
    quiescent_boxes: Cache<Vec<SetOfRows>, bool>,
    duties: Column<Option<u32>>,
    /// The rows without a local duty, by the list of their duties.
    idle: Column<Arc<[(u32, SetOfRows)]>>,
}

impl Judged {
    pub fn new(sets: &Sets) -> Self {
        let comparison = |plan: &CheckPlan| {
            let views = plan.views.iter().map(|it| it.0);
            let slots = Vec::from_iter(plan.cells.iter().copied().chain(views));
            let blocks = slots.iter().map(|&it| sets.place(it).0).sorted().dedup().collect();
            let (of_rows, of_sets, states, boxes) = Default::default();
            Comparison { plan: plan.clone(), slots, blocks, of_rows, of_sets, states, boxes }
        };
        Self { comparisons: sets.graph.comparisons().map(comparison).collect(), ..Self::default() }
    }
}

/// One thread's part. A property that holds is noted by whichever thread judges it first.
pub(super) struct Judging<'a> {
    sets: &'a Sets,
    moves: &'a Moves,
    known: &'a Judged,
    /// For single states: as the search takes steps, and without symmetry.
    expander: RefCell<Expander>,
    plain: RefCell<Expander>,
    held: RefCell<PropertySet>,
}

impl<'a> Judging<'a> {
    pub fn new(moves: &'a Moves, known: &'a Judged) -> Self {
        let sets = &*moves.sets;
        Self {
            sets,
            moves,
            known,
            expander: Expander::new(&sets.graph, sets.symmetric).into(),
            plain: Expander::new(&sets.graph, false).into(),
            held: RefCell::default(),
        }
    }

    pub fn tally(&self) -> Tally {
        Tally {
            held: &*self.held.borrow() | &self.expander.borrow().tally().held,
            ..Tally::default()
        }
    }

    /// Whether a check of one cell is violated, or a local transition is a violation.
    pub fn has_faulty_row(&self, sets: &[SetOfRows]) -> bool {
        let graph = &self.sets.graph;
        let is_faulty = |&value: &ValueId| {
            let (holds, violated) = graph.judge_alone(value);
            if holds != EMPTY && !graph.set(holds).is_subset(&self.held.borrow()) {
                self.held.borrow_mut().extend(graph.set(holds));
            }
            violated != EMPTY
        };
        let is_faulty =
            |row| self.sets.cells(row).iter().any(is_faulty) || self.moves.ways(row).violate;
        let is_faulty = |&row: &Row| self.known.faulty_rows.get_or(row, || is_faulty(row));
        sets.iter().any(|&set| {
            self.known.faulty.get_or(set, || self.sets.members(set).iter().any(is_faulty))
        })
    }

    /// By any of the other checks.
    pub fn is_violated(&self, sets: &[SetOfRows]) -> bool {
        let parts = |question| {
            self.moves.questions.ask(question, sets, true).boxes.into_iter().map(|it| it.1)
        };
        self.known.comparisons.iter().any(|check| match check.plan.gated {
            true => parts(Question::Gate(check.plan.index)).any(|part| self.breaks(check, &part)),
            false => self.breaks(check, sets),
        }) || parts(Question::Quiescence).any(|part| self.breaks_at_rest(part))
    }

    /// It is judged on the product of what it reads of each set, which is far smaller than the box.
    fn breaks(&self, check: &Comparison, sets: &[SetOfRows]) -> bool {
        let of_set = |&block: &Block| {
            let rows = || self.sets.members(sets[block]);
            check.of_sets.get_or(sets[block], || {
                self.known.lists.set(rows().iter().map(|&it| self.reading(check, it)))
            })
        };
        let readings = Vec::from_iter(check.blocks.iter().map(of_set));
        check.boxes.get_or(readings.clone(), || {
            let lists = Vec::from_iter(readings.into_iter().map(|it| self.known.lists.get(it)));
            any_of_product(&lists, |it| {
                check.states.get_or(it.to_vec(), || self.verdict(check, it))
            })
        })
    }

    /// For each of the check's slots, the value or the view, or else 0 if it is in another block.
    fn reading(&self, check: &Comparison, row: Row) -> u32 {
        check.of_rows.get_or(row, || {
            let (cells, block) = (self.sets.cells(row), self.sets.block_of(row));
            let read = |(at, &slot): (usize, &Slot)| match self.sets.place(slot) {
                (other, _) if other != block => 0,
                (_, position) if at < check.plan.cells.len() => cells[position],
                (_, position) => self.sets.graph.view(&check.plan, cells[position]),
            };
            self.known.lists.number(Vec::from_iter(check.slots.iter().enumerate().map(read)))
        })
    }

    fn verdict(&self, check: &Comparison, readings: &[u32]) -> bool {
        let read = |at: usize| readings.iter().map(|&it| self.known.lists.get(it)[at]).sum();
        let all = Vec::from_iter((0..check.slots.len()).map(read));
        let (cells, views) = all.split_at(check.plan.cells.len());
        self.sets.graph.is_violated(&check.plan, cells, views, &mut self.held.borrow_mut())
    }

    fn breaks_at_rest(&self, part: Vec<SetOfRows>) -> bool {
        self.known.quiescent_boxes.get_or(part.clone(), || {
            self.any_state(&part, |rows| {
                self.known.quiescent_states.get_or(rows.to_vec(), || {
                    let state = self.sets.state(rows);
                    self.expander.borrow_mut().at(&state, Origin::UNKNOWN).judge() != EMPTY
                })
            })
        })
    }

    fn any_state(&self, sets: &[SetOfRows], visit: impl FnMut(&[Row]) -> bool) -> bool {
        any_of_product(&Vec::from_iter(sets.iter().map(|&it| self.sets.members(it))), visit)
    }

    /// Whether some state has work left and no duty, which breaks a selected property. Only those
    /// are listed whose rows have no duty but these doubtful exits.
    pub fn has_deadlock(&self, sets: &[SetOfRows], exits: &[TaskId]) -> bool {
        let doubtful = |&set: &SetOfRows| {
            let is_doubtful = |list| self.known.lists.get(list).iter().all(|it| exits.contains(it));
            let idle = self.idle_rows(set);
            let rows = idle.iter().filter(|it| is_doubtful(it.0)).map(|it| it.1);
            rows.reduce(|all, more| self.sets.union(all, more)).filter(|&it| it != NO_ROWS)
        };
        let Some(sets): Option<Vec<_>> = sets.iter().map(doubtful).collect() else { return false };
        let busy = self.moves.questions.ask(Question::Quiescence, &sets, false).boxes;
        busy.iter()
            .any(|(_, part)| self.any_state(part, |rows| self.is_stuck(&self.sets.state(rows))))
    }

    fn idle_rows(&self, set: SetOfRows) -> &[(u32, SetOfRows)] {
        self.known.idle.borrow_or(set, || {
            let list = |row| Some(self.known.lists.set(self.moves.ways(row).duties.clone()?));
            let duties = |&row: &Row| Some((self.known.duties.get_or(row, || list(row))?, row));
            self.sets.grouped(self.sets.members(set).iter().filter_map(duties).collect())
        })
    }

    fn is_stuck(&self, state: &[ValueId]) -> bool {
        let (mut expander, mut has_duty) = (self.plain.borrow_mut(), false);
        let mut at = expander.at(state, Origin::UNKNOWN);
        at.expand(&mut |edge: Edge, _: &[ValueId]| has_duty |= edge.duty.is_some());
        let graph = &self.sets.graph;
        let of_kind = |kind| {
            graph.binding.iter().copied().filter(move |&it| graph.properties[it].kind == kind)
        };
        !has_duty
            && (of_kind(Kind::AtQuiescence).next().is_some()
                || at.unsettled(&of_kind(Kind::Eventually).collect()) != EMPTY)
    }
}
