//! Exhaustive search of communicating state machines. It knows nothing of Mesos.
//!
//! Implement [`System`], then call one of
//!
//! - `search(system: Arc<S>, options: &Options) -> Report<S>`
//! - `simulate(system: Arc<S>, options: &Options, walks: &Walks) -> Report<S>`
//!
//! [`Trace::extend`] and [`Judge`] replay a run, and [`Plain`] is the model for the explorer.

mod judge;
mod options;
mod plain;
mod property;
mod report;
mod state;
mod system;
mod trace;

pub use judge::Judge;
pub use options::{Engine, Options, Progress, ProgressCallback, Walks};
pub use plain::{Judged, Plain, Visit, stateright_properties};
pub use property::{Check, Kind, Property, PropertyId, Seen, Verdict};
pub use report::{Conclusion, Finding, PropertyReport, Report, Stop};
pub use state::{Part, State, Step, Transition};
pub use system::{
    Cell, ChannelId, Choice, Content, Head, NodeId, Outcome, Symmetry, System, Value, Variant,
};
pub use trace::Trace;
