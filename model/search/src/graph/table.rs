//! One thread's map, with key and value in one word of 128 bits.

use crate::memory::zeroed;
use crate::mix::mix;

/// Its low bits are zero, to leave room for a value. Keys add up, so that of a multiset is the sum
/// of its members'.
pub(super) type Key = u128;

/// 64 bits that stand for these two numbers and no others. They must not both be the greatest.
#[inline]
pub(super) fn exact(first: u32, second: u32) -> Key {
    Key::from(!first) << 96 | Key::from(!second) << 64
}

/// 96 bits that look random, for use in sums. Even a billion sums collide with odds below 1e-11.
#[inline]
pub(super) fn scattered(kind: u64, number: u64) -> Key {
    let high = mix(number.wrapping_add(mix(kind)));
    Key::from(high) << 64 | Key::from(mix(mix(number) ^ kind) << 32)
}

/// Open addressing, for values of `BITS` bits. Zero marks a free slot.
pub(super) struct Table<const BITS: u32> {
    slots: Box<[u128]>,
    len: usize,
}

impl<const BITS: u32> Default for Table<BITS> {
    fn default() -> Self {
        Table { slots: zeroed(256), len: 0 }
    }
}

impl<const BITS: u32> Table<BITS> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.slots)
    }

    #[inline]
    fn find(&self, key: Key) -> Option<u128> {
        Some(self.slots[self.place(key)]).filter(|&slot| slot != 0)
    }

    /// The key must be new.
    fn add(&mut self, entry: u128) {
        self.len += 1;
        if self.len * 2 > self.slots.len() {
            let larger = zeroed(self.slots.len() * 2);
            for old in std::mem::replace(&mut self.slots, larger).into_iter().filter(|&it| it != 0)
            {
                self.slots[self.place(old)] = old;
            }
        }
        self.slots[self.place(entry)] = entry;
    }

    /// Where the key is, or belongs.
    #[inline]
    fn place(&self, key: Key) -> usize {
        let product = (key >> 64) * 0x9e37_79b9_7f4a_7c15;
        let mut index = ((product >> 64) as u64 ^ product as u64).rotate_right(32) as usize;
        loop {
            index &= self.slots.len() - 1;
            let slot = self.slots[index];
            if slot >> BITS == key >> BITS || slot == 0 {
                return index;
            }
            index += 1;
        }
    }
}

macro_rules! values {
    ($($value:ty),*) => {$(
        impl Table<{ <$value>::BITS }> {
            #[inline]
            pub fn get(&self, key: Key) -> Option<$value> {
                self.find(key).map(|entry| entry as $value)
            }

            /// The key must be new. Returns the value.
            pub fn insert(&mut self, key: Key, value: $value) -> $value {
                self.add(key | u128::from(value));
                value
            }
        }
    )*};
}

values!(u32, u64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_each_value_through_growth() {
        let mut table = Table::<32>::default();
        let keys =
            || (0..3000).flat_map(|n| [exact(n, 0), exact(0, n + 1), scattered(1, n.into())]);
        for (key, value) in keys().zip(0..) {
            assert_eq!(table.get(key), None);
            table.insert(key, value);
        }
        assert!(keys().zip(0..).all(|(key, value)| table.get(key) == Some(value)));
    }
}
