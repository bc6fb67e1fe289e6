//! Tests of the `reckon` executable, as real processes on loopback.

mod audit;
mod chaos;
mod failover;
mod providers;
mod safety;
mod samples;
mod shared_volume;
mod storage;
mod stories;
mod support;
mod tasks;
