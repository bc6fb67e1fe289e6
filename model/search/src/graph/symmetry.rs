//! Symmetry: one state stands for all its images.
//!
//! Handlers walk maps in the order of ids, so a step need not commute with a renaming. We do not
//! assume that it does. A node's closed step is all that any image of it does, renamed back. That
//! contains the real step and commutes by construction.

use std::collections::HashMap;

use super::memo::pair;
use super::{Graph, Input, MessageId, Move, Slot, Slots, ValueId, Variant, bit, members};

/// Permutations of slots. The identity is number 0, and the system's follow.
pub(super) struct Group {
    pub forward: Vec<Vec<Slot>>,
    /// `backward[slot][by]` is the slot that `by` moves to `slot`.
    pub backward: Vec<Vec<Slot>>,
    inverse: Vec<usize>,
    /// `then[a][b]` does `a`, and then `b`.
    then: Vec<Vec<usize>>,
    /// The least slot that each can be moved to.
    pub orbit: Vec<Slot>,
}

impl Group {
    pub fn new(others: Vec<Vec<Slot>>, width: usize) -> Self {
        let forward: Vec<Vec<Slot>> = [(0..width).collect()].into_iter().chain(others).collect();
        assert!(forward.len() <= 64, "a system has at most 64 symmetries");
        let numbers: HashMap<_, _> = forward.iter().zip(0..).collect();
        assert_eq!(numbers.len(), forward.len(), "two symmetries move the cells alike");
        let compose = |first: &Vec<Slot>, second: &Vec<Slot>| -> usize {
            let both: Vec<Slot> = first.iter().map(|&slot| second[slot]).collect();
            *numbers.get(&both).expect("the symmetries are not a group")
        };
        let row = |first| forward.iter().map(|second| compose(first, second)).collect();
        let then: Vec<Vec<usize>> = forward.iter().map(row).collect();
        let undo = |row: &Vec<usize>| row.iter().position(|&both| both == 0);
        let inverse = then.iter().map(undo).collect::<Option<_>>();
        let least = |slot: Slot| forward.iter().map(|to| to[slot]).fold(slot, Slot::min);
        let orbit = (0..width).map(least).collect();
        let inverse: Vec<usize> = inverse.expect("a symmetry is not a permutation");
        let sources = |slot: Slot| inverse.iter().map(|&back| forward[back][slot]).collect();
        Group { backward: (0..width).map(sources).collect(), inverse, then, orbit, forward }
    }

    pub fn len(&self) -> usize {
        self.forward.len()
    }

    #[inline]
    pub fn slots_image(&self, slots: Slots, by: usize) -> Slots {
        let forward = &self.forward[by];
        if forward.len() > 64 {
            // Slots share bits, and two that share one need not stay together.
            return Slots::MAX;
        }
        members(slots).fold(0, |set, from| set | bit(forward[from]))
    }
}

impl Graph {
    pub fn images(&self, value: ValueId) -> &[ValueId] {
        let images = &self.values.get(value).images;
        images.get().unwrap_or_else(|| {
            self.find_images(value);
            images.get().expect("a value is its own first image")
        })
    }

    /// Renames one value under each symmetry. The group's table gives the images of the images.
    #[cold]
    fn find_images(&self, value: ValueId) {
        let renamed = (1..self.group.len()).map(|by| self.source.rename(by - 1, value));
        let images: Vec<ValueId> = [value].into_iter().chain(renamed).collect();
        for (&image, then) in images.iter().zip(&self.group.then) {
            let expected = || then.iter().map(|&both| images[both]);
            let known = self.values.get(image).images.get_or_init(|| expected().collect());
            assert!(expected().eq(known.iter().copied()), "renamings do not compose as cells do");
        }
    }

    fn message_image(&self, message: MessageId, by: usize) -> MessageId {
        let rename = || self.source.rename_message(by - 1, message);
        if by == 0 {
            message
        } else {
            self.renamed_messages.get_or(pair(message, by as u32), rename)
        }
    }

    fn slot_image(&self, slot: u32, by: usize) -> u32 {
        self.group.forward[by][slot as usize] as u32
    }

    fn input_image(&self, input: Input, by: usize) -> Input {
        let message = self.message_image(input.message, by);
        Input { to: self.slot_image(input.to, by), message, ..input }
    }

    fn variant_image(&self, variant: &Variant, by: usize) -> Variant {
        let push = |&(slot, sent)| (self.slot_image(slot, by), self.message_image(sent, by));
        self.tidy(Variant {
            node: self.images(variant.node)[by],
            pushes: variant.pushes.iter().map(push).collect(),
            direct: variant.direct.iter().map(|&input| self.input_image(input, by)).collect(),
            ..*variant
        })
    }

    #[cold]
    pub(super) fn closed_moves(&self, value: ValueId) -> Vec<Move> {
        let mut closed = Vec::new();
        for (&image, &back) in self.images(value).iter().zip(&self.group.inverse) {
            for theirs in self.moves(image, false) {
                let input = self.input_image(theirs.input, back);
                add_new(
                    &mut closed,
                    Move { input, rest: self.images(theirs.rest)[back], ..*theirs },
                );
            }
        }
        closed
    }

    #[cold]
    pub(super) fn closed_step(&self, node: ValueId, input: MessageId) -> Vec<Variant> {
        let images = self.images(node).iter().enumerate();
        let images: Vec<_> =
            images.map(|(by, &node)| (node, self.message_image(input, by))).collect();
        let least = (0..images.len()).min_by_key(|&by| images[by]).unwrap_or(0);
        if least != 0 {
            let variants = self.step(images[least].0, images[least].1, true).iter();
            let back = self.group.inverse[least];
            return variants.map(|variant| self.variant_image(variant, back)).collect();
        }
        let mut steps = HashMap::new();
        let mut closed = Vec::new();
        for (&image, &back) in images.iter().zip(&self.group.inverse) {
            let variants = steps.entry(image).or_insert_with(|| self.plain_step(image.0, image.1));
            for variant in variants {
                add_new(&mut closed, self.variant_image(variant, back));
            }
        }
        closed
    }
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
