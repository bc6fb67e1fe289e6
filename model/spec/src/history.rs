//! What has really happened, whatever the actors remember of it. No handler reads a history.

mod framework;
mod machine;
mod master;

pub use framework::{FrameworkHistory, OperationEntry, TaskEntry};
pub use machine::{AgentHistory, OwnerHistory, Process, directories_of, newly_finished};
pub use master::{MasterHistory, latest_launch, live_executors};
