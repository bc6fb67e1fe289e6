//! From a box in trouble to a run. There is no symmetry here.
//!
//! Whatever is true of some state of a box is true of some state of one of its halves. So halving
//! finds the state in trouble, and then, entry by entry, a state that leads to it.

use std::collections::VecDeque;
use std::collections::hash_map::Entry::Vacant;

use foldhash::HashMap;
use itertools::Itertools;

use super::moves::with;
use super::sets::{Row, SetOfRows};
use super::{Search, Trouble};
use crate::engine::Ending;
use crate::graph::{EMPTY, Edge, Expander, Origin, ValueId};
use crate::liveness::runaway::Probe;
use crate::report::Stop;

const LOST: &str = "the run to a box was not found again";

pub(super) fn ending(search: &mut Search, trouble: Trouble) -> Ending {
    let Search { sets, moves, judging, store, .. } = &*search;
    let last = match trouble {
        Trouble::Violation(entry) => search.narrow(store.sets(entry), |part| {
            judging.has_faulty_row(part)
                || judging.is_violated(part)
                || moves.successors(part).violate
        }),
        Trouble::Deadlock(entry) => search.narrow(store.sets(entry), |part| {
            judging.has_deadlock(part, &moves.successors(part).certain)
        }),
        Trouble::Runaway(entry) => sets.newest(store.sets(entry)),
    };
    let states = Vec::from_iter(search.run_to(last).iter().rev().map(|rows| sets.state(rows)));
    let (mut expander, mut indices) = (Expander::new(&sets.graph, false), Vec::new());
    let (mut violated, mut probe) = (EMPTY, Probe::new(&sets.graph, states.len()));
    for (state, next) in states.iter().zip(states.iter().skip(1).map(Some).chain([None])) {
        if matches!(trouble, Trouble::Runaway(_)) && probe.runs_away(state) {
            return Ending::Runaway(indices);
        }
        let (mut at, mut edges) = (expander.at(state, Origin::UNKNOWN), Vec::new());
        violated = at.judge();
        if violated != EMPTY {
            break;
        }
        at.expand(&mut |edge: Edge, to: &[ValueId]| {
            edges.push((edge, next.is_some_and(|it| it == to)))
        });
        if let Some((edge, _)) = edges.iter().find(|(edge, _)| edge.violated != EMPTY) {
            indices.push(edge.index as usize);
            violated = edge.violated;
            break;
        } else if next.is_some() {
            indices.push(edges.iter().find(|(_, is_next)| *is_next).expect(LOST).0.index as usize);
        }
    }
    match (sets.graph.set(violated).first(), trouble) {
        (Some(&property), _) => Ending::Detour(property, indices),
        (None, Trouble::Deadlock(_)) => Ending::Deadlock(indices),
        (None, Trouble::Runaway(_)) => Ending::Cut { stop: Stop::Endless, clean: 0, seen: None },
        (None, Trouble::Violation(_)) => panic!("{LOST}"),
    }
}

impl Search<'_> {
    /// One state of the box, given a test of whether a part has any that will do.
    fn narrow(&self, sets: &[SetOfRows], has_one: impl Fn(&[SetOfRows]) -> bool) -> Vec<Row> {
        let mut sets = sets.to_vec();
        for block in 0..sets.len() {
            while let rows @ [_, _, ..] = &*self.sets.members(sets[block]) {
                let (older, newer) = rows.split_at(rows.len() / 2);
                let [older, newer] = [older, newer].map(|half| self.sets.set(half.iter().copied()));
                sets[block] = if has_one(&with(&sets, block, older)) { older } else { newer };
            }
        }
        self.sets.newest(&sets)
    }

    /// The states from this one back to the initial one.
    fn run_to(&self, last: Vec<Row>) -> Vec<Vec<Row>> {
        let (mut run, mut target) = (Vec::new(), last);
        loop {
            let entry = self.store.first_with(&target).expect(LOST);
            let within = self.store.sets(entry).iter().zip(&target);
            let ways = Vec::from_iter(within.map(|(&set, &row)| self.ways_to(row, set)));
            // A state of this box from which local transitions lead to the target.
            let landing = |sets: &[SetOfRows]| -> Option<Vec<Row>> {
                let nearest = |(&set, ways): (&SetOfRows, &HashMap<Row, (usize, Row)>)| {
                    let rows = self.sets.members(set);
                    rows.iter()
                        .filter_map(|row| Some((ways.get(row)?.0, *row)))
                        .min()
                        .map(|it| it.1)
                };
                sets.iter().zip(&ways).map(nearest).collect()
            };
            let after_exit = |sets: &[SetOfRows]| {
                self.moves.successors(sets).boxes.iter().find_map(|it| landing(it))
            };
            let parent = self.store.parent(entry).map(|it| self.store.sets(it));
            let (landed, before) = match landing(parent.unwrap_or(&self.sets.initial())) {
                Some(landed) => (landed, None),
                None => {
                    let before =
                        self.narrow(parent.expect(LOST), |part| after_exit(part).is_some());
                    let alone = Vec::from_iter(before.iter().map(|&row| self.sets.set([row])));
                    (after_exit(&alone).expect(LOST), Some(before))
                }
            };
            let (mut state, mut local) = (landed.clone(), vec![landed.clone()]);
            for (block, ways) in ways.iter().enumerate() {
                while state[block] != target[block] {
                    state[block] = ways[&state[block]].1;
                    local.push(state.clone());
                }
            }
            run.extend(local.into_iter().rev());
            if parent.is_none() {
                return run.into_iter().dedup().collect();
            }
            target = before.unwrap_or(landed);
        }
    }

    /// The rows of the set that lead to the goal locally, each with its distance and its next row.
    fn ways_to(&self, goal: Row, set: SetOfRows) -> HashMap<Row, (usize, Row)> {
        let edges = self
            .sets
            .members(set)
            .iter()
            .flat_map(|&row| {
                Vec::from_iter(self.moves.ways(row).local.iter().map(|&next| (next, row)))
            })
            .into_group_map();
        let mut ways = HashMap::from_iter([(goal, (0, goal))]);
        let mut queue = VecDeque::from([(goal, 1)]);
        while let Some((next, distance)) = queue.pop_front() {
            for &row in edges.get(&next).into_iter().flatten() {
                if let Vacant(place) = ways.entry(row) {
                    place.insert((distance, next));
                    queue.push_back((row, distance + 1));
                }
            }
        }
        ways
    }
}
