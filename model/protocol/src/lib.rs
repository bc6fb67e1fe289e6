//! Reckon's protocol as pure transition functions.
//!
//! Nothing here reads a clock, draws a random number, does I/O or knows the checker's bounds.
//! The items are internal to the workspace: changing them is what the project is for.

pub mod collections;

pub mod flaws;
pub mod ids;
pub mod outbox;
pub mod quota;
pub mod resources;
pub mod role;
