//! Rows, sets of rows, and their images under the symmetries.

use std::sync::Arc;

use itertools::Itertools;

use super::tables::{Cache, Column, Numbering};
use crate::graph::{Graph, Slot, ValueId};
use crate::mix::mix;

/// The values of one block's cells.
pub(super) type Row = u32;
/// Rows of one block.
pub(super) type SetOfRows = u32;
/// A position in [`System::blocks`](crate::System::blocks).
pub(super) type Block = usize;

pub(super) const CENTRE: Block = 0;
pub(super) const NO_ROWS: SetOfRows = 0;

/// A Bloom filter of each of a box's first sets. It shows at once that most boxes are not within
/// each other.
#[derive(Clone, Copy, Default)]
pub(super) struct Sketch([u128; 6]);

impl Sketch {
    #[inline]
    pub fn may_be_within(&self, other: &Sketch) -> bool {
        self.0.iter().zip(&other.0).all(|(ours, theirs)| ours & !theirs == 0)
    }

    /// At least this many of the sets differ.
    #[inline]
    pub fn differences(&self, other: &Sketch) -> usize {
        self.0.iter().zip(&other.0).filter(|(ours, theirs)| ours != theirs).count()
    }
}

pub(super) struct Sets {
    pub graph: Arc<Graph>,
    /// Whether steps are closed under the symmetries, and one box stands for all its images.
    pub symmetric: bool,
    /// For each slot, its block and its position in that block's rows.
    places: Vec<(Block, usize)>,
    /// `block_images[by][block]`
    pub block_images: Vec<Vec<Block>>,
    rows: Numbering<[ValueId]>,
    sets: Numbering<[Row]>,
    unions: Cache<(SetOfRows, SetOfRows), SetOfRows>,
    subsets: Cache<(SetOfRows, SetOfRows), bool>,
    filters: Column<u128>,
    /// The sets that are known to be closed. So are their unions and their images.
    closed: Column<()>,
    row_images: Vec<Column<Row>>,
    set_images: Vec<Column<SetOfRows>>,
    /// For a centre, the symmetries that lead to its least image.
    to_least: Column<Box<[usize]>>,
}

impl Sets {
    pub fn new(graph: &Arc<Graph>, symmetric: bool) -> Self {
        let blocks = graph.blocks.iter().enumerate();
        let places = blocks.flat_map(|(block, slots)| {
            slots.iter().enumerate().map(move |(position, &slot)| (slot, (block, position)))
        });
        let (slots, places): (Vec<Slot>, Vec<_>) = places.sorted().unzip();
        assert!(slots.into_iter().eq(0..graph.initial.len()), "each cell must be in one block");
        let block_image = |to: &[Slot], slots: &Vec<Slot>| {
            let blocks = slots.iter().map(|&slot| places[to[slot]].0);
            blocks
                .dedup()
                .exactly_one()
                .unwrap_or_else(|_| panic!("a symmetry tears a block apart"))
        };
        let group = graph.permutations().iter().take(if symmetric { usize::MAX } else { 1 });
        let block_images: Vec<Vec<Block>> =
            group.map(|to| graph.blocks.iter().map(|it| block_image(to, it)).collect()).collect();
        assert!(block_images.iter().all(|it| it[CENTRE] == CENTRE), "a symmetry moves the centre");
        let sets = Numbering::default();
        assert_eq!(sets.set([]), NO_ROWS);
        Self {
            graph: graph.clone(),
            symmetric,
            places,
            rows: Numbering::default(),
            sets,
            unions: Cache::default(),
            subsets: Cache::default(),
            filters: Column::default(),
            closed: Column::default(),
            row_images: block_images.iter().map(|_| Column::default()).collect(),
            set_images: block_images.iter().map(|_| Column::default()).collect(),
            block_images,
            to_least: Column::default(),
        }
    }

    pub fn place(&self, slot: Slot) -> (Block, usize) {
        self.places[slot]
    }

    pub fn row(&self, cells: &[ValueId]) -> Row {
        self.rows.number(cells)
    }

    pub fn cells(&self, row: Row) -> &[ValueId] {
        self.rows.get(row)
    }

    pub fn block_of(&self, row: Row) -> Block {
        self.places[self.graph.slot(self.cells(row)[0])].0
    }

    /// How many there have been.
    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    pub fn set(&self, rows: impl IntoIterator<Item = Row>) -> SetOfRows {
        self.sets.set(rows)
    }

    /// In the order in which they were first seen.
    pub fn members(&self, set: SetOfRows) -> &[Row] {
        self.sets.get(set)
    }

    pub fn contains(&self, set: SetOfRows, row: Row) -> bool {
        self.members(set).binary_search(&row).is_ok()
    }

    pub fn filter(&self, set: SetOfRows, mut keep: impl FnMut(Row) -> bool) -> SetOfRows {
        self.sets.number(Vec::from_iter(self.members(set).iter().copied().filter(|&it| keep(it))))
    }

    /// For each key, the set of the rows that have it.
    pub fn grouped(&self, mut pairs: Vec<(u32, Row)>) -> Arc<[(u32, SetOfRows)]> {
        pairs.sort_unstable();
        let groups = pairs.chunk_by(|one, other| one.0 == other.0);
        groups.map(|group| (group[0].0, self.set(group.iter().map(|it| it.1)))).collect()
    }

    pub fn union(&self, one: SetOfRows, other: SetOfRows) -> SetOfRows {
        if one == NO_ROWS || one == other {
            return other;
        }
        self.unions.get_or((one.min(other), one.max(other)), || {
            let rows = [one, other].map(|it| self.members(it));
            let all = Vec::from_iter(rows[0].iter().merge(rows[1].iter()).dedup().copied());
            self.closed_if(self.is_closed(one) && self.is_closed(other), self.sets.number(all))
        })
    }

    pub fn is_closed(&self, set: SetOfRows) -> bool {
        self.closed.has(set)
    }

    /// Notes that it is, and returns the set.
    pub fn closed_if(&self, is_closed: bool, set: SetOfRows) -> SetOfRows {
        if is_closed {
            self.closed.get_or(set, || ());
        }
        set
    }

    #[inline]
    pub fn is_subset(&self, part: SetOfRows, whole: SetOfRows) -> bool {
        part == whole
            || self.subsets.get_or((part, whole), || {
                let (part, whole) = (self.members(part), self.members(whole));
                let mut left = whole.iter();
                part.len() < whole.len()
                    && part.iter().all(|row| left.find(|it| *it >= row) == Some(row))
            })
    }

    pub fn sketch(&self, sets: &[SetOfRows]) -> Sketch {
        let mut sketch = Sketch::default();
        for (filter, &set) in sketch.0.iter_mut().zip(&sets[1..]) {
            let add = |filter, &row: &Row| filter | 1 << (mix(row.into()) % 128);
            *filter = self.filters.get_or(set, || self.members(set).iter().fold(0, add));
        }
        sketch
    }

    /// The box of the initial state alone.
    pub fn initial(&self) -> Vec<SetOfRows> {
        let cells =
            |slots: &Vec<Slot>| Vec::from_iter(slots.iter().map(|&it| self.graph.initial[it]));
        self.graph.blocks.iter().map(|slots| self.set([self.row(&cells(slots))])).collect()
    }

    /// The rows of one state of the box.
    pub fn newest(&self, sets: &[SetOfRows]) -> Vec<Row> {
        sets.iter().map(|&set| *self.members(set).last().expect("no box is empty")).collect()
    }

    pub fn state(&self, rows: &[Row]) -> Vec<ValueId> {
        self.places.iter().map(|&(block, position)| self.cells(rows[block])[position]).collect()
    }

    pub fn row_image(&self, row: Row, by: usize) -> Row {
        self.row_images[by].get_or(row, || self.row(&self.cells_of_image(row, by)))
    }

    pub fn cells_of_image(&self, row: Row, by: usize) -> Vec<ValueId> {
        let mut images = self.cells(row).to_vec();
        if by != 0 {
            images.iter_mut().for_each(|it| *it = self.graph.images(*it)[by]);
            images.sort_by_key(|&it| self.places[self.graph.slot(it)]);
        }
        images
    }

    fn set_image(&self, set: SetOfRows, by: usize) -> SetOfRows {
        let image = || self.set(self.members(set).iter().map(|&row| self.row_image(row, by)));
        let image = || self.closed_if(self.is_closed(set), image());
        if by == 0 { set } else { self.set_images[by].get_or(set, image) }
    }

    pub fn image(&self, sets: &[SetOfRows], by: usize) -> Vec<SetOfRows> {
        let mut image = sets.to_vec();
        for (&set, &block) in sets.iter().zip(&self.block_images[by]) {
            image[block] = self.set_image(set, by);
        }
        image
    }

    /// For a centre that is its own least image, these are the symmetries that keep it. The least
    /// has the values that were seen first, so most steps lead to it, and no set need be renamed.
    pub fn to_least(&self, centre: SetOfRows) -> &[usize] {
        let image = |&by: &usize| self.cells_of_image(self.members(centre)[0], by);
        self.to_least
            .borrow_or(centre, || (0..self.block_images.len()).min_set_by_key(image).into())
    }

    pub fn first_cell(&self, centre: SetOfRows) -> ValueId {
        self.cells(self.members(centre)[0])[0]
    }

    pub fn least_image(&self, sets: Vec<SetOfRows>) -> Vec<SetOfRows> {
        if !self.symmetric {
            return sets;
        }
        let images = self.to_least(sets[CENTRE]).iter().map(|&by| self.image(&sets, by)).min();
        images.expect("some image is the least")
    }
}
