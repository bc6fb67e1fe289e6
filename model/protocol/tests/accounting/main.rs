//! Seeded property tests of resources, sorter and allocator. Most compare the code with a slow,
//! plain version that is written here and shares none of its bookkeeping.

mod algebra;
mod bad_input;
mod books;
mod cluster;
mod collections;
mod cycle;
mod forms;
mod generate;
mod operations;
mod plain_cycle;
mod plain_order;
mod sorter;

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Tries the same `cases` values in every run, and shrinks the first that fails.
fn for_all<T: Debug>(cases: u32, values: impl Strategy<Value = T>, test: impl Fn(T)) {
    let rng_seed = RngSeed::Fixed(0);
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    let result = TestRunner::new(config).run(&values, |value| {
        test(value);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}
