//! Guards, bounds and gates read the facts of a whole state. Asked of a box, such a question cuts
//! it into smaller boxes that each have one answer.
//!
//! The facts of one row, or those that a question reads, are a *bag*. A set has few distinct bags, so the work
//! is done on those.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::sets::{Row, SetOfRows, Sets};
use super::tables::{Cache, Column, Numbering};
use crate::graph::Input;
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

pub(super) struct Questions {
    sets: Arc<Sets>,
    questions: Numbering<Question<Input, usize>>,
    /// Each fact's number, and whether its repeats count.
    bags: Numbering<[(u32, bool)]>,
    lists: Numbering<[u32]>,
    sums: Cache<(Bag, Bag), Bag>,
    of_rows: Column<Bag>,
    of_sets: Column<SetOfBags>,
    /// What a question reads of a bag, and of each in a set of them.
    read_of_bags: Cache<(QuestionId, Bag), Bag>,
    read_of_sets: Cache<(QuestionId, SetOfBags), SetOfBags>,
    cases: Cache<(QuestionId, Bag, u32), Arc<[Case]>>,
    parts: Cache<(QuestionId, SetOfRows, SetOfBags), SetOfRows>,
}

/// The parts of a box that get the wanted kind of answer, each with its token.
pub(super) struct Parts {
    pub boxes: Vec<(u64, Vec<SetOfRows>)>,
    pub are_the_whole: bool,
}

impl Questions {
    pub fn new(sets: Arc<Sets>) -> Self {
        let (questions, bags, lists, sums) = Default::default();
        let (of_rows, of_sets, read_of_bags, read_of_sets, cases, parts) = Default::default();
        let new = Self {
            sets,
            questions,
            bags,
            lists,
            sums,
            of_rows,
            of_sets,
            read_of_bags,
            read_of_sets,
            cases,
            parts,
        };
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
    fn cases(&self, question: QuestionId, known: Bag, left: &[SetOfBags]) -> Arc<[Case]> {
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
            let (wanted, mut all) =
                (self.lists.get(bags), self.lists.get(self.all_bags(set)).to_vec());
            all.retain(|&bag| wanted.binary_search(&self.read(question, bag)).is_ok());
            self.sets.filter(set, |row| all.binary_search(&self.bag_of(row)).is_ok())
        })
    }

    fn bags_of(&self, question: QuestionId, set: SetOfRows) -> SetOfBags {
        let all = self.all_bags(set);
        self.read_of_sets.get_or((question, all), || {
            self.lists.set(self.lists.get(all).iter().map(|&bag| self.read(question, bag)))
        })
    }

    fn read(&self, question: QuestionId, bag: Bag) -> Bag {
        self.read_of_bags.get_or((question, bag), || {
            let (question, mut facts) =
                (*self.questions.get(question), self.bags.get(bag).to_vec());
            facts.retain(|it| self.sets.graph.reads(question, it.0));
            self.bags.number(facts)
        })
    }

    fn all_bags(&self, set: SetOfRows) -> SetOfBags {
        let bags = || self.lists.set(self.sets.members(set).iter().map(|&row| self.bag_of(row)));
        self.of_sets.get_or(set, bags)
    }

    fn bag_of(&self, row: Row) -> Bag {
        self.of_rows.get_or(row, || {
            self.bag(
                self.sets.cells(row).iter().flat_map(|&it| self.sets.graph.facts(it)).collect(),
            )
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
