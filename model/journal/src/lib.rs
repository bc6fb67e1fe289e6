//! The journal of a real run: every input of every actor, so that an audit can replay it.
//!
//! A *node* is a master with its allocator, or an agent with its providers. Its actors take turns
//! on one thread and share one journal, whose order is therefore the order of their steps. A
//! record reaches the operating system before any effect of its step leaves the node.
//!
//! A journal is a directory of numbered segments. A segment has a [`Header`], and a [`Record`] for
//! each step.

pub mod named;
mod records;
mod segment;

pub use records::{AgentNode, Event, Header, MasterNode, Record, Snapshot, Traffic};
pub use segment::{FORMAT_VERSION, JournalError, Reader, Writer, digest, first_line};

/// The journal's directory within a node's work directory.
pub const DIRECTORY: &str = "journal";

pub fn segment_name(number: u64) -> String {
    format!("{number:08}.segment")
}

pub fn segment_number(file_name: &str) -> Option<u64> {
    file_name.strip_suffix(".segment")?.parse().ok()
}
