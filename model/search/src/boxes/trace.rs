//! From a box in trouble to a run. There is no symmetry here.
//!
//! Whatever is true of some state of a box is true of some state of one of its halves. So halving
//! finds the state in trouble, and then, entry by entry, a state that leads to it. The run so far
//! goes from worker to worker, to whoever has the next entry.

use std::collections::VecDeque;
use std::collections::hash_map::Entry::Vacant;

use foldhash::HashMap;
use itertools::Itertools;
use reckon_workers::{Lost, Turn, Worker};

use super::moves::with;
use super::sets::{Row, SetOfRows, Sets};
use super::store::Entry;
use super::{Search, Trouble, gather};
use crate::engine::Ending;
use crate::graph::{EMPTY, Edge, Expander, Origin, ValueId};
use crate::liveness::runaway::Probe;
use crate::report::Stop;

const LOST: &str = "the run to a box was not found again";

/// States, the last first.
type Run = Vec<Vec<Row>>;

/// `finder` is the worker whose trouble is traced.
pub(super) fn ending(
    search: &mut Search,
    worker: &mut Worker,
    finder: usize,
) -> Result<Ending, Lost> {
    let (sets, width) = (search.sets, search.sets.graph.blocks.len());
    let (mut found, mut ending) = (search.trouble.filter(|_| finder == worker.index()), None);
    worker.rounds(&mut |_, letters| {
        let mut further = found.take().map(|it| (it.0, vec![search.state_in_trouble(it.0, it.1)]));
        for letter in &letters {
            for ((trouble, parent), all) in search.post.open::<(_, Option<Entry>)>(letter) {
                let (child, run) = all.split_at(width);
                let mut run = Vec::from_iter(run.chunks(width).map(|it| sets.newest(it)));
                search.extend_to_parent(&mut run, child, parent);
                match parent {
                    Some(_) => further = Some((trouble, run)),
                    None => ending = Some(replayed(sets, trouble, &run)),
                }
            }
        }
        if let Some((trouble, run)) = further {
            let entry = search.store.first_with(&run[run.len() - 1]).expect(LOST);
            let (parent, child) = (search.store.parent(entry), search.store.sets(entry));
            let states = run.iter().flatten().map(|&row| sets.set([row]));
            let all = Vec::from_iter(child.iter().copied().chain(states));
            let to = parent.map_or(search.post.worker, |it| it.worker as usize);
            search.post.send(to, (trouble, parent.map(|it| it.entry)), &all);
        }
        Turn { letters: search.post.letters(), wake: None }
    })?;
    Ok(gather(worker, &ending)?.into_iter().flatten().next().expect(LOST))
}

fn replayed(sets: &Sets, trouble: Trouble, run: &Run) -> Ending {
    let states = Vec::from_iter(run.iter().rev().dedup().map(|rows| sets.state(rows)));
    let (mut expander, mut indices) = (Expander::new(&sets.graph, false), Vec::new());
    let (mut violated, mut probe) = (EMPTY, Probe::new(&sets.graph, states.len()));
    for (state, next) in states.iter().zip(states.iter().skip(1).map(Some).chain([None])) {
        if trouble == Trouble::Runaway && probe.runs_away(state) {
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
        (None, Trouble::Deadlock) => Ending::Deadlock(indices),
        (None, Trouble::Runaway) => Ending::Cut { stop: Stop::Endless, clean: 0, seen: None },
        (None, Trouble::Violation) => panic!("{LOST}"),
    }
}

impl Search<'_> {
    fn state_in_trouble(&self, trouble: Trouble, entry: Entry) -> Vec<Row> {
        let Self { moves, judging, store, .. } = self;
        match trouble {
            Trouble::Violation => self.narrow(store.sets(entry), |part| {
                judging.has_faulty_row(part)
                    || judging.is_violated(part)
                    || moves.successors(part).violate
            }),
            Trouble::Deadlock => self.narrow(store.sets(entry), |part| {
                judging.has_deadlock(part, &moves.successors(part).doubtful)
            }),
            Trouble::Runaway => self.sets.newest(store.sets(entry)),
        }
    }

    /// One state of the box, given a test of whether a part has any that will do.
    fn narrow(&self, sets: &[SetOfRows], has_one: impl Fn(&[SetOfRows]) -> bool) -> Vec<Row> {
        let mut sets = sets.to_vec();
        for block in 0..sets.len() {
            while let rows @ [_, _, ..] = self.sets.members(sets[block]) {
                let (older, newer) = rows.split_at(rows.len() / 2);
                let [older, newer] = [older, newer].map(|half| self.sets.set(half.iter().copied()));
                sets[block] = if has_one(&with(&sets, block, older)) { older } else { newer };
            }
        }
        self.sets.newest(&sets)
    }

    /// Extends a run whose earliest state is in `child` back to a state of the parent, or else to the
    /// initial state.
    fn extend_to_parent(&self, run: &mut Run, child: &[SetOfRows], parent: Option<Entry>) {
        let target = run.pop().expect("a run has a state");
        let within = child.iter().zip(&target);
        let ways = Vec::from_iter(within.map(|(&set, &row)| self.ways_to(row, set)));
        // A state of this box from which local transitions lead to the target.
        let landing = |sets: &[SetOfRows]| -> Option<Vec<Row>> {
            let nearest = |(&set, ways): (&SetOfRows, &HashMap<Row, (usize, Row)>)| {
                let rows = self.sets.members(set);
                rows.iter().filter_map(|row| Some((ways.get(row)?.0, *row))).min().map(|it| it.1)
            };
            sets.iter().zip(&ways).map(nearest).collect()
        };
        let after_exit = |sets: &[SetOfRows]| {
            self.moves.successors(sets).boxes.iter().find_map(|it| landing(it))
        };
        let parent = parent.map(|it| self.store.sets(it));
        let (mut state, before) = match landing(parent.unwrap_or(&self.sets.initial())) {
            Some(landed) => (landed, None),
            None => {
                let before = self.narrow(parent.expect(LOST), |part| after_exit(part).is_some());
                let alone = Vec::from_iter(before.iter().map(|&row| self.sets.set([row])));
                (after_exit(&alone).expect(LOST), Some(before))
            }
        };
        let mut local = vec![state.clone()];
        for (block, ways) in ways.iter().enumerate() {
            while state[block] != target[block] {
                state[block] = ways[&state[block]].1;
                local.push(state.clone());
            }
        }
        run.extend(local.into_iter().rev().chain(before));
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
