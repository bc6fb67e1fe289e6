//! Weighted dominant shares, as exact fractions. Mesos's floats can miss a tie.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::resources::Quantities;

/// A role's weight in thousandths, above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Weight(pub u64);

impl Weight {
    pub const ONE: Self = Self(1000);
}

/// `held / total / weight`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    held: u64,
    total: u64,
    weight: u64,
}

impl Share {
    /// The largest share of any name in `total`.
    pub fn dominant(held: &Quantities, total: &Quantities, Weight(weight): Weight) -> Self {
        let mut dominant = Self { held: 0, total: 1, weight };
        total.for_each_with(held, |total, held| {
            let share = Self { held: held.thousandths(), total: total.thousandths(), weight };
            dominant = dominant.max(share);
        });
        dominant
    }

    /// `held` times the other's denominator, as the high and low parts of 192 bits.
    fn scaled_by(&self, other: &Self) -> (u128, u64) {
        let product = u128::from(self.held) * u128::from(other.total);
        let low = (product & u128::from(u64::MAX)) * u128::from(other.weight);
        let high = (product >> 64) * u128::from(other.weight);
        (high + (low >> 64), low as u64)
    }
}

impl Ord for Share {
    fn cmp(&self, other: &Self) -> Ordering {
        if (self.total, self.weight) == (other.total, other.weight) {
            return self.held.cmp(&other.held);
        }
        self.scaled_by(other).cmp(&other.scaled_by(self))
    }
}

impl PartialOrd for Share {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Share {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Share {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_compare_exactly_at_the_largest_sizes() {
        let most = u64::MAX;
        let share = |held, total, weight| Share { held, total, weight };
        assert!(share(most - 2, most - 1, most) < share(most - 1, most, most));
        assert!(share(most, most, most) < share(most, most, most - 1));
        assert_eq!(share(most, most - 1, most), share(most - 1, most - 1, most - 1));
    }
}
