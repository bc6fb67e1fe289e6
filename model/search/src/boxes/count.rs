//! The exact number of states in boxes that overlap. It is the number that the other engines count.

use std::rc::Rc;

use foldhash::HashMap;
use itertools::Itertools;

use super::sets::{Block, CENTRE, Row, SetOfRows, Sets};
use super::tables::Cache;

/// For each choice among some sets: how many rows are in just those.
type Overlaps = Rc<[(Vec<usize>, u128)]>;

pub(super) struct Counter<'a> {
    sets: &'a Sets,
    overlaps: Cache<Vec<SetOfRows>, Overlaps>,
}

impl<'a> Counter<'a> {
    pub fn new(sets: &'a Sets) -> Self {
        Self { sets, overlaps: Cache::default() }
    }

    /// Of the boxes of one centre. By Burnside's lemma, it has as many classes of states as its
    /// symmetries keep states, on average.
    pub fn classes(&self, boxes: &[&[SetOfRows]]) -> u128 {
        let group = self.sets.to_least(boxes[0][CENTRE]);
        let images = boxes.iter().cartesian_product(group).map(|(it, &by)| self.sets.image(it, by));
        let all = Vec::from_iter(images.sorted().dedup());
        let kept = group.iter().map(|&by| {
            let kept = Vec::from_iter(all.iter().map(|it| self.kept(it, by)));
            self.union(kept.iter().map(Vec::as_slice).collect())
        });
        kept.sum::<u128>() / group.len() as u128
    }

    /// The states of the box that a symmetry keeps. In each cycle of blocks, the first row decides
    /// the others, so they are a box with a set for each cycle.
    fn kept(&self, sets: &[SetOfRows], by: usize) -> Vec<SetOfRows> {
        if by == 0 {
            return sets.to_vec();
        }
        let onward = &self.sets.block_images[by];
        let cycle = |first: Block| {
            std::iter::successors(Some(onward[first]), move |&it| (it != first).then(|| onward[it]))
        };
        let comes_back = |first: Block, row: Row| {
            let step = |row, block: Block| {
                Some(self.sets.row_image(row, by)).filter(|&it| self.sets.contains(sets[block], it))
            };
            cycle(first).try_fold(row, step) == Some(row)
        };
        let firsts = (0..sets.len()).filter(|&first| cycle(first).all(|it| it >= first));
        firsts.map(|first| self.sets.filter(sets[first], |row| comes_back(first, row))).collect()
    }

    fn union(&self, mut boxes: Vec<&[SetOfRows]>) -> u128 {
        boxes.sort_unstable();
        boxes.dedup();
        if let [only] = boxes[..] {
            return only.iter().map(|&set| self.sets.members(set).len() as u128).product();
        }
        let groups = Vec::from_iter(boxes.chunk_by(|one, other| one[0] == other[0]));
        let overlaps = self.overlaps(groups.iter().map(|group| group[0][0]).collect());
        let with_rest = |(chosen, rows): &(Vec<usize>, u128)| {
            rows * self.union(chosen.iter().flat_map(|&at| groups[at]).map(|it| &it[1..]).collect())
        };
        overlaps.iter().map(with_rest).sum()
    }

    fn overlaps(&self, sets: Vec<SetOfRows>) -> Overlaps {
        self.overlaps.get_or(sets.clone(), || {
            // Each set splits the classes of rows. A class is an earlier one, and the set that split it.
            let (mut classes, mut of_rows) = (vec![(0, 0)], HashMap::<Row, usize>::default());
            let mut splits = HashMap::<usize, usize>::default();
            for (at, &set) in sets.iter().enumerate() {
                splits.clear();
                for &row in self.sets.members(set) {
                    let class = of_rows.entry(row).or_default();
                    *class = *splits.entry(*class).or_insert_with(|| {
                        classes.push((*class, at));
                        classes.len() - 1
                    });
                }
            }
            let chosen = |class: usize| {
                let earlier = std::iter::successors(Some(class), |&it| Some(classes[it].0));
                Vec::from_iter(earlier.take_while(|&it| it != 0).map(|it| classes[it].1))
            };
            let counts = of_rows.into_values().counts().into_iter();
            counts.map(|(class, rows)| (chosen(class), rows as u128)).collect()
        })
    }
}
