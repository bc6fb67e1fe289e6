//! The model of a reckon cluster: the protocol's actors on links that break, among clients and
//! faults that choose freely within a scenario's budgets. `docs/proved.md` says what it assumes.

#![warn(clippy::wildcard_enum_match_arm)]

mod actors;
mod budgets;
mod channel;
mod cluster;
mod facts;
mod guards;
mod instances;
mod judging;
mod layout;
mod message;
mod node;
mod observing;
mod projection;
mod scenario;
mod start;
mod straight_run;
mod symmetry;
mod system;

pub use budgets::{Budget, Budgets, FaultBudget, OperationBudget, OperatorBudget};
pub use channel::{Channel, Condition, Connection};
pub use cluster::Cluster;
pub use facts::{Fact, Status};
pub use layout::{Actor, Layout, Route, provider_id};
pub use message::{CountedCall, ExecutorMove, Fault, LinkChange, Message};
pub use node::{
    AgentHost, Body, Executor, Framework, Launched, MasterHost, Node, Presence, ProviderHost,
    Supervision,
};
pub use observing::observations;
pub use scenario::{
    AgentSpec, Bounds, Finds, FrameworkSpec, MAX_FILE_BYTES, RoleSpec, Scenario, ScenarioError,
};
pub use symmetry::Renaming;

use std::sync::Arc;

use reckon_search::{Options, Report, State, Transition, Walks};

// A generic function is compiled in the crate that calls it. These put the searches in this one,
// which is optimised in every profile.

/// [`State::successors`] for a cluster.
#[inline(never)]
pub fn successors(cluster: &Cluster, state: &State<Cluster>) -> Vec<Transition<Cluster>> {
    state.successors(cluster)
}

/// [`reckon_search::search`] for a cluster.
#[inline(never)]
pub fn search(cluster: Arc<Cluster>, options: &Options) -> Report<Cluster> {
    reckon_search::search(cluster, options)
}

/// [`reckon_search::simulate`] for a cluster.
#[inline(never)]
pub fn simulate(cluster: Arc<Cluster>, options: &Options, walks: &Walks) -> Report<Cluster> {
    reckon_search::simulate(cluster, options, walks)
}

/// For the stamp that says which code the deep proofs were recorded with.
pub static SOURCE: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src");
