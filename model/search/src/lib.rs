//! Exhaustive search of communicating state machines. It knows nothing of Mesos.
//!
//! Implement [`System`], then call [`search`] or [`simulate`].
//! [`Trace::extend`] and [`Judge`] replay a run.

mod boxes;
mod checkpoint;
mod engine;
mod graph;
mod growth;
mod judge;
mod liveness;
pub mod memory;
mod mix;
mod options;
mod property;
mod report;
mod rounds;
mod search;
mod simulation;
mod state;
mod summary;
mod system;
mod trace;
mod watch;

pub use checkpoint::Checkpoint;
pub use engine::{Interned, LevelOrder};
pub use judge::Judge;
pub use options::{Engine, Liveness, Options, Progress, ProgressCallback, Walks};
pub use property::{Kind, Property, PropertyId, Verdict};
pub use reckon_workers::{Identity, Peers};
pub use report::{Conclusion, Finding, PropertyReport, Report, Stop};
pub use search::search;
pub use simulation::simulate;
pub use state::{Part, State, Step, Transition};
pub use system::{
    Cell, ChannelId, Check, Choice, Content, Head, NodeId, Outcome, Question, Seen, Symmetry,
    System, Value, Variant,
};
pub use trace::Trace;

/// For the stamp that says which code the deep proofs were recorded with.
pub static SOURCE: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src");
