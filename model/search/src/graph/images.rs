//! Choosing the one state that stands for a class.

use super::shortcuts::NONE;
use super::{Graph, ValueId, members};

/// One thread's flat copy of each value's images.
#[derive(Default)]
pub(super) struct Images {
    /// A row for each value, with a column for each symmetry.
    table: Vec<ValueId>,
    least: Vec<ValueId>,
}

impl Images {
    /// The state's least image, and the symmetry that gives it. Which image is least differs from
    /// run to run, but within one run a class always has the same.
    pub fn least<'a>(&'a mut self, graph: &Graph, state: &'a [ValueId]) -> (&'a [ValueId], usize) {
        let (group, size) = (&graph.group, graph.group.len());
        let mut candidates = u64::MAX >> (64 - size);
        for sources in &group.backward {
            let (mut least, mut kept) = (ValueId::MAX, 0);
            for by in members(candidates) {
                let value = self.image(graph, size, state[sources[by]], by);
                kept = if value < least { 0 } else { kept } | u64::from(value <= least) << by;
                least = least.min(value);
            }
            candidates = kept;
            if candidates & (candidates - 1) == 0 {
                break;
            }
        }
        let by = candidates.trailing_zeros() as usize;
        if by == 0 {
            return (state, 0);
        }
        let mut least = std::mem::take(&mut self.least);
        least.resize(state.len(), 0);
        self.write(graph, state, by, &mut least);
        self.least = least;
        (&self.least, by)
    }

    /// Writes the state's image under one symmetry.
    #[inline]
    pub fn write(&mut self, graph: &Graph, state: &[ValueId], by: usize, image: &mut [ValueId]) {
        for (&value, &to) in state.iter().zip(&graph.group.forward[by]) {
            image[to] = self.image(graph, graph.group.len(), value, by);
        }
    }

    #[inline]
    fn image(&mut self, graph: &Graph, size: usize, value: ValueId, by: usize) -> ValueId {
        match self.table.get(value as usize * size + by) {
            Some(&image) if image != NONE => image,
            _ => self.learn(graph, value)[by],
        }
    }

    #[cold]
    fn learn<'a>(&mut self, graph: &'a Graph, value: ValueId) -> &'a [ValueId] {
        let images = graph.images(value);
        let row = value as usize * images.len()..(value as usize + 1) * images.len();
        self.table.resize(self.table.len().max(row.end), NONE);
        self.table[row].copy_from_slice(images);
        images
    }
}
