//! The `check` command, as its users run it.

mod bad_input;
mod behaviour;
mod books;
mod explorer;
mod families;
mod flaws;
mod limits;
mod proofs;
mod questions;
mod reports;
mod rules;
mod spread;
mod support;
mod tickets;
mod traces;
mod verdicts;
