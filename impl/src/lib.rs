//! The executable's host of the transition functions: sockets, clock, disk and processes.
//!
//! It turns HTTP calls, timers and process exits into inputs, and carries out effects. No
//! accounting decision is made here. What is public serves the tests and benchmarks only.

mod agent;
pub mod cli;
mod clock;
mod halt;
pub mod http;
pub mod link;
mod master;
mod options;
mod run;
mod serve;
mod storage;
mod timers;
