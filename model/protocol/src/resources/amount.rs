//! Scalar amounts in fixed point.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{ResourceError, Result, ensure, invalid};

/// A number of thousandths, as Mesos rounds its scalars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Amount(u64);

impl Amount {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1000);
    /// The largest amount of one resource: 100 petabytes of disk. Up to here a float holds every
    /// thousandth, and sums over a cluster have room to spare.
    pub const MAX: Self = Self(100_000_000_000_000);

    pub const fn from_thousandths(thousandths: u64) -> Self {
        Self(thousandths)
    }

    pub const fn whole(units: u32) -> Self {
        Self(units as u64 * 1000)
    }

    pub fn from_f64(number: f64) -> Result<Self> {
        ensure!(number.is_finite(), "an amount must be a finite number, not {number}");
        ensure!(number >= 0.0, "an amount cannot be negative, as {number:?} is");
        let thousandths = (number * 1000.0).round();
        if thousandths > Self::MAX.0 as f64 {
            return Err(ResourceError::Overflow);
        }
        ensure!(thousandths > 0.0 || number == 0.0, "{number:?} is below the least amount, 0.001");
        Ok(Self(thousandths as u64))
    }

    pub const fn thousandths(self) -> u64 {
        self.0
    }

    pub fn to_f64(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub fn is_whole(self) -> bool {
        self.0.is_multiple_of(1000)
    }

    /// Fails above [`Amount::MAX`].
    pub fn checked_add(self, other: Self) -> Result<Self> {
        let sum = self.0.checked_add(other.0).map(Self);
        sum.filter(|sum| *sum <= Self::MAX).ok_or(ResourceError::Overflow)
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl FromStr for Amount {
    type Err = ResourceError;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(!text.starts_with('-'), "an amount cannot be negative");
        Self::from_f64(text.parse().map_err(|_| invalid("the amount is not a number"))?)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (units, fraction) = (self.0 / 1000, self.0 % 1000);
        if fraction == 0 {
            return write!(formatter, "{units}");
        }
        write!(formatter, "{units}.{}", format!("{fraction:03}").trim_end_matches('0'))
    }
}
