//! Guards, bounds and gates read the facts of a whole state. Asked of a box, such a question cuts
//! it into smaller boxes that each have one answer.
//!
//! The facts that a question reads of one row are a *bag*. A set has few distinct bags, so the work
//! is done on those.

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;

use super::sets::{Row, SetOfRows, Sets};
use super::tables::{Cache, Numbering};
use crate::graph::{Input, ValueId};
use crate::system::Question;

type QuestionId = u32;
type Bag = u32;
type SetOfBags = u32;

const NO_FACTS: Bag = 0;

/// A part of a box in which a question has one answer.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Case {
    /// `None` is a refusal.
    answer: Option<u64>,
    /// For each block, the last first.
    bags: Vec<SetOfBags>,
}

pub(super) struct Questions<'a> {
    sets: &'a Sets,
    questions: Numbering<Question<Input, usize>>,
    /// Each fact's number, and whether its repeats count.
    bags: Numbering<[(u32, bool)]>,
    lists: Numbering<[u32]>,
    sums: Cache<(Bag, Bag), Bag>,
    of_values: Cache<(QuestionId, ValueId), Bag>,
    of_rows: Cache<(QuestionId, Row), Bag>,
    of_sets: Cache<(QuestionId, SetOfRows), SetOfBags>,
    cases: Cache<(QuestionId, Bag, u32), Rc<[Case]>>,
    parts: Cache<(QuestionId, SetOfRows, SetOfBags), SetOfRows>,
}

/// The parts of a box that get the wanted kind of answer, each with its token.
pub(super) struct Parts {
    pub boxes: Vec<(u64, Vec<SetOfRows>)>,
    pub are_the_whole: bool,
}

impl<'a> Questions<'a> {
    pub fn new(sets: &'a Sets) -> Self {
        let (questions, bags, lists, sums) = Default::default();
        let (of_values, of_rows, of_sets, cases, parts) = Default::default();
        let new =
            Self { sets, questions, bags, lists, sums, of_values, of_rows, of_sets, cases, parts };
        assert_eq!(new.bags.number(Vec::new()), NO_FACTS);
        new
    }

    /// Where the answer is yes, or else where it is no.
    pub fn ask(&self, question: Question<Input, usize>, sets: &[SetOfRows], yes: bool) -> Parts {
        let question = self.questions.number(question);
        let all = Vec::from_iter(sets.iter().map(|&set| self.bags_of(question, set)));
        let cases = self.cases(question, NO_FACTS, &all);
        let part = |((&set, &all), &some): ((&SetOfRows, &SetOfBags), &SetOfBags)| {
            if some == all { set } else { self.part(question, set, some) }
        };
        let wanted = cases.iter().filter(|case| case.answer.is_some() == yes);
        let boxes = Vec::from_iter(wanted.map(|Case { answer, bags }| {
            (answer.unwrap_or(0), sets.iter().zip(&all).zip(bags.iter().rev()).map(part).collect())
        }));
        Parts { are_the_whole: boxes.len() == cases.len(), boxes }
    }

    /// Of the blocks that are `left`, given the facts of those before them. The cases are disjoint.
    fn cases(&self, question: QuestionId, known: Bag, left: &[SetOfBags]) -> Rc<[Case]> {
        self.cases.get_or((question, known, self.lists.number(left)), || {
            let Some((&first, rest)) = left.split_first() else {
                let facts = Vec::from_iter(self.bags.get(known).iter().map(|it| it.0));
                let answer = self.sets.graph.answer(*self.questions.get(question), &facts);
                return [Case { answer, bags: Vec::new() }].into();
            };
            let mut leads = BTreeMap::<Case, Vec<Bag>>::new();
            for &bag in self.lists.get(first).iter() {
                for case in self.cases(question, self.sum(known, bag), rest).iter() {
                    leads.entry(case.clone()).or_default().push(bag);
                }
            }
            let longer = |(mut case, bags): (Case, Vec<Bag>)| {
                case.bags.push(self.lists.number(bags));
                case
            };
            leads.into_iter().map(longer).collect()
        })
    }

    fn part(&self, question: QuestionId, set: SetOfRows, bags: SetOfBags) -> SetOfRows {
        self.parts.get_or((question, set, bags), || {
            let bags = self.lists.get(bags);
            self.sets.filter(set, |row| bags.binary_search(&self.bag_of(question, row)).is_ok())
        })
    }

    fn bags_of(&self, question: QuestionId, set: SetOfRows) -> SetOfBags {
        self.of_sets.get_or((question, set), || {
            self.lists.set(self.sets.members(set).iter().map(|&row| self.bag_of(question, row)))
        })
    }

    fn bag_of(&self, question: QuestionId, row: Row) -> Bag {
        let of_value = |value| {
            let facts = || self.sets.graph.facts_read(*self.questions.get(question), value);
            self.of_values.get_or((question, value), || self.bag(facts()))
        };
        self.of_rows.get_or((question, row), || {
            self.sets.cells(row).iter().fold(NO_FACTS, |bag, &value| self.sum(bag, of_value(value)))
        })
    }

    fn sum(&self, one: Bag, other: Bag) -> Bag {
        if one == NO_FACTS || other == NO_FACTS {
            return one.max(other);
        }
        self.sums
            .get_or((one, other), || self.bag([self.bags.get(one), self.bags.get(other)].concat()))
    }

    fn bag(&self, facts: Vec<(u32, bool)>) -> Bag {
        let is_idle_repeat = |one: &(u32, bool), other: &(u32, bool)| one == other && !one.1;
        self.bags.number(Vec::from_iter(facts.into_iter().sorted().dedup_by(is_idle_repeat)))
    }
}
