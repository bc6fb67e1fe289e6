//! One thread's map from 96 bits to 32, in one word a slot.

use crate::mix::mix;

/// Its low 32 bits are zero. Keys add up, so that of a multiset is the sum of its members'.
pub(super) type Key = u128;

/// A key that stands for these two numbers and no others.
#[inline]
pub(super) fn exact(first: u32, second: u32) -> Key {
    Key::from(first) << 96 | Key::from(second) << 64 | 1 << 32
}

/// A key that looks random, for use in sums. Even a billion sums collide with odds below 1e-11.
#[inline]
pub(super) fn scattered(kind: u64, number: u64) -> Key {
    let high = mix(number.wrapping_add(mix(kind)));
    Key::from(high) << 64 | Key::from(mix(mix(number) ^ kind) << 32)
}

/// Open addressing. Zero marks a free slot.
pub(super) struct Table {
    slots: Vec<u128>,
    len: usize,
}

impl Default for Table {
    fn default() -> Self {
        Table { slots: vec![0; 256], len: 0 }
    }
}

impl Table {
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.slots)
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<u32> {
        let slot = self.slots[self.place(key)];
        (slot != 0).then_some(slot as u32)
    }

    /// The key must be new. Returns the value.
    pub fn insert(&mut self, key: Key, value: u32) -> u32 {
        self.len += 1;
        if self.len * 2 > self.slots.len() {
            let larger = vec![0; self.slots.len() * 2];
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|&it| it != 0)
            {
                let place = self.place(slot >> 32 << 32);
                self.slots[place] = slot;
            }
        }
        let place = self.place(key);
        self.slots[place] = key | u128::from(value);
        value
    }

    /// Where the key is, or belongs.
    #[inline]
    fn place(&self, key: Key) -> usize {
        let product = (key >> 64) * 0x9e37_79b9_7f4a_7c15;
        let mut index = ((product >> 64) as u64 ^ product as u64).rotate_right(32) as usize;
        loop {
            index &= self.slots.len() - 1;
            let slot = self.slots[index];
            if slot >> 32 == key >> 32 || slot == 0 {
                return index;
            }
            index += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_each_value_through_growth() {
        let mut table = Table::default();
        let keys =
            || (0..3000).flat_map(|n| [exact(n, 0), exact(0, n + 1), scattered(1, n.into())]);
        for (key, value) in keys().zip(0..) {
            assert_eq!(table.get(key), None);
            table.insert(key, value);
        }
        assert!(keys().zip(0..).all(|(key, value)| table.get(key) == Some(value)));
    }
}
