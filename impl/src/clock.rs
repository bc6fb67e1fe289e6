//! The time of day and random numbers, which the protocol gets only as input.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The time since 1970.
pub fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

pub fn random() -> u64 {
    getrandom::u64().expect("the operating system has random numbers")
}
