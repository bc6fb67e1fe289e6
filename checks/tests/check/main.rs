//! The `check` command, as its users run it.

mod bad_input;
mod explorer;
mod families;
mod flaws;
mod limits;
mod proofs;
mod reports;
mod support;
mod tickets;
mod traces;
mod verdicts;
