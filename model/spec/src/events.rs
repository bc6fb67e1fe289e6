//! What can be seen of a cluster from outside, in Mesos's words.
//!
//! A contract reads these and nothing else, so it holds for any protocol that a client could not
//! tell from this one.

use reckon_protocol::messages::{FrameworkCall, FrameworkEvent};

/// What one framework does or notices, in its own order.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// As in `framework calls KILL task-1`.
    Calls(&'a FrameworkCall),
    /// As in `framework hears TASK_KILLED task-1`.
    Hears(&'a FrameworkEvent),
    /// Its connection ends. What it has asked on that may be lost, and so may the answers.
    Disconnects,
}
