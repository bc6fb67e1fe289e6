//! Reckon's protocol as pure transition functions.
//!
//! Nothing here reads a clock, draws a random number, does I/O or knows the checker's bounds.
//! `clippy.toml` holds it to that.
//! The items are internal to the workspace: changing them is what the project is for.

#![deny(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)]
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

pub mod agent;
pub mod allocator;
pub mod collections;
pub mod flaws;
pub mod ids;
pub mod master;
pub mod memo;
pub mod messages;
pub mod names;
pub mod outbox;
pub mod owner;
pub mod provider;
pub mod quota;
pub mod resources;
pub mod role;
pub mod sorter;

/// A number that changes with any edit of this crate's source.
pub fn source_digest() -> &'static str {
    env!("SOURCE_DIGEST")
}

/// Every branch that a handler can report.
pub fn all_outcomes() -> Vec<outbox::Outcome> {
    [master::Outcome::ALL, allocator::Outcome::ALL, agent::Outcome::ALL, provider::Outcome::ALL]
        .concat()
}

/// For the stamp that says which code the deep proofs were recorded with.
pub static SOURCE: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src");
