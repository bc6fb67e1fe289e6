//! The only test that cargo-mutants runs. `cargo test` leaves it out, since `check` covers it.

use std::process::Command;

/// Twice the largest ordinary scenario. A mutant that only makes a search endless is stopped here,
/// and does not count as caught.
const MOST_STATES: &str = "5000000";

#[test]
fn no_property_is_violated_and_no_witness_is_lost() {
    let mut check = Command::new(env!("CARGO_BIN_EXE_check"));
    let status = check.args(["safety", "--max-states", MOST_STATES]).status().unwrap();
    assert_ne!(status.code(), Some(1));
}
