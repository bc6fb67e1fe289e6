//! Tests of the `reckon` executable, as real processes on loopback.

mod audit;
mod chaos;
mod deletion;
mod differences;
mod executors;
mod failover;
mod links;
mod providers;
mod safety;
mod samples;
mod shared_volume;
mod storage;
mod stories;
mod supervision;
mod support;
mod tasks;
