//! Transitions under way. One may pass through several blocks, and what is left of it when it
//! leaves a block is a *task*. Rows that leave the same task go on together.
//!
//! The order of things is that of [`State::take`](crate::State).

use std::sync::{Arc, Mutex};

use itertools::Itertools;

use super::sets::{Block, Row, Sets};
use super::tables::{Cache, Column, Numbering};
use crate::graph::{EMPTY, Input, MessageId, Move, Slot, Tally, ValueId};
use crate::state::MOST_PARTS;
use crate::system::Question;

pub(super) type TaskId = u32;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Task {
    /// By slot.
    pushes: Vec<(u32, MessageId)>,
    /// A head that stays in its channel until its guard has been asked.
    head: Option<(Slot, Input)>,
    inputs: Vec<Input>,
    bounded: bool,
    /// Of each part that is done. They count only if the whole transition is.
    marks: Vec<u32>,
    violates: bool,
}

/// What a task does next.
pub(super) enum Next {
    /// A task of pushes alone for each block, and what is left after them.
    Push(Box<[(Block, TaskId)]>, TaskId),
    Ask(Question<Input, usize>),
    Step(Block),
    End,
}

pub(super) struct Tasks {
    sets: Arc<Sets>,
    tasks: Numbering<Task>,
    nexts: Column<Next>,
    admitted: Cache<(TaskId, u64), TaskId>,
    /// Whether a task that has ended violates a property.
    ended: Column<bool>,
    tally: Mutex<Tally>,
}

impl Tasks {
    pub fn new(sets: Arc<Sets>) -> Self {
        let (tasks, nexts, admitted, ended, tally) = Default::default();
        Self { sets, tasks, nexts, admitted, ended, tally }
    }

    pub fn tally(&self) -> Tally {
        self.tally.lock().unwrap().clone()
    }

    pub fn next(&self, id: TaskId) -> &Next {
        self.nexts.borrow_or(id, || {
            let mut task = self.tasks.get(id).clone();
            if task.pushes.is_empty() {
                return self.after_pushes(&task);
            }
            let pushes = task.pushes.drain(..).into_group_map_by(|it| self.block(it.0));
            let pushes = pushes.into_iter().sorted().map(|(block, pushes)| {
                (block, self.tasks.number(Task { pushes, ..Task::default() }))
            });
            Next::Push(pushes.collect(), self.tasks.number(task))
        })
    }

    fn after_pushes(&self, task: &Task) -> Next {
        match (task.inputs.first(), task.head) {
            (Some(&input), _) if input.needs_facts => Next::Ask(Question::Guard(input)),
            (_, Some((slot, _))) => Next::Step(self.sets.place(slot).0),
            (Some(input), None) => Next::Step(self.block(input.to)),
            (None, None) if task.bounded => Next::Ask(Question::Bounds),
            (None, None) => Next::End,
        }
    }

    fn block(&self, slot: u32) -> Block {
        self.sets.place(slot as Slot).0
    }

    /// The task once its question has been answered with this token.
    pub fn admitted(&self, id: TaskId, token: u64) -> TaskId {
        self.admitted.get_or((id, token), || {
            let mut task = self.tasks.get(id).clone();
            match task.inputs.first_mut() {
                Some(input) => {
                    input.message = self.sets.graph.complete(input.message, token);
                    input.needs_facts = false;
                }
                None => task.bounded = false,
            }
            self.tasks.number(task)
        })
    }

    /// Counts a transition that a reachable state can take, and says whether it is a violation.
    pub fn end(&self, id: TaskId) -> bool {
        self.ended.get_or(id, || {
            let (task, mut tally) = (self.tasks.get(id), self.tally.lock().unwrap());
            task.marks.iter().for_each(|&marks| self.sets.graph.count_marks(marks, &mut tally));
            task.violates
        })
    }

    /// Each way in which a move of the cell at `position` can go within its row.
    pub fn start(&self, row: Row, position: usize, start: &Move) -> Vec<(TaskId, Row)> {
        let (mut cells, mut ways) = (self.sets.cells(row).to_vec(), Vec::new());
        let mut task = Task { inputs: vec![start.input], ..Task::default() };
        if !start.input.needs_facts {
            cells[position] = start.rest;
        } else if start.rest != cells[position] {
            task.head = Some((self.sets.graph.slot(cells[position]), start.input));
        }
        self.advance(self.sets.block_of(row), task, cells, &mut ways);
        ways
    }

    /// Each way in which the task can go on within the row.
    pub fn resume(&self, row: Row, id: TaskId) -> Vec<(TaskId, Row)> {
        let (task, mut ways) = (self.tasks.get(id).clone(), Vec::new());
        self.advance(self.sets.block_of(row), task, self.sets.cells(row).to_vec(), &mut ways);
        ways
    }

    fn advance(
        &self,
        block: Block,
        mut task: Task,
        mut cells: Vec<ValueId>,
        ways: &mut Vec<(TaskId, Row)>,
    ) {
        let Sets { graph, symmetric, .. } = &*self.sets;
        let position = |slot| self.sets.place(slot).1;
        for (slot, message) in task.pushes.extract_if(.., |it| self.block(it.0) == block) {
            let channel = &mut cells[position(slot as Slot)];
            *channel = graph.push(*channel, message);
        }
        if !task.pushes.is_empty()
            || !matches!(self.after_pushes(&task), Next::Step(at) if at == block)
        {
            ways.push((self.tasks.number(task), self.sets.row(&cells)));
        } else if let Some((slot, input)) = task.head.take() {
            let heads = graph.moves(cells[position(slot)], *symmetric).iter();
            for head in heads.filter(|it| it.input == input) {
                cells[position(slot)] = head.rest;
                self.advance(block, task.clone(), cells.clone(), ways);
            }
        } else {
            assert!(task.marks.len() < MOST_PARTS, "sends from node to node do not end");
            let input = task.inputs.remove(0);
            let node = position(input.to as Slot);
            for variant in graph.step(cells[node], input.message, *symmetric) {
                let mut task = task.clone();
                task.pushes.extend(&variant.pushes);
                task.inputs.extend(&variant.direct);
                task.marks.push(variant.marks);
                task.bounded |= variant.bounded;
                task.violates |= variant.violated != EMPTY;
                cells[node] = variant.node;
                self.advance(block, task, cells.clone(), ways);
            }
        }
    }
}
