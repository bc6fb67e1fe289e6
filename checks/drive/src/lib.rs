//! Plays a trace of the model against a live master, as its frameworks and its operator.
//!
//! The trace says only what to do. Whether the master has shown a fault is judged from what it says
//! and does, never from what the trace expects. `docs/drive.md` has the whole story.

mod clients;
mod driver;
mod fit;
mod framework;
mod judge;
mod play;
mod race;
mod script;
mod speaker;
mod survey;
mod undo;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use reckon_protocol::ids::FrameworkId;
use reckon_protocol::master::OperatorCall;
use reckon_protocol::messages::{FrameworkCall, FrameworkEvent, Request};
use reckon_protocol::resources::Operation;

pub use driver::Driver;
pub use judge::VISIBLE;
pub use script::Script;

pub struct Settings<'a> {
    pub tries: u32,
    pub seed: u64,
    /// Whether the master may have other frameworks, and lose an agent.
    pub is_throwaway: bool,
    /// That of the client's credentials.
    pub principal: Option<Arc<str>>,
    /// Asked between moves.
    pub must_stop: &'a dyn Fn() -> bool,
}

#[derive(Default)]
pub struct Report {
    /// How the trace's agents and units were fitted, a line each.
    pub fit: Vec<String>,
    /// The tries that were begun. All else is of the last one.
    pub tries: u32,
    pub log: Vec<Entry>,
    pub violations: Vec<Violation>,
    /// The master's pages at a violation, or before its death, each with a name for its file.
    pub evidence: Vec<(&'static str, Vec<u8>)>,
    /// The step from which the master did not go as the trace does, and how.
    pub parting: Option<(usize, String)>,
    /// Why the tries were cut short.
    pub stopped: Option<String>,
    pub has_died: bool,
    /// What could not be undone.
    pub left: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub property: &'static str,
    pub reason: String,
}

pub struct Entry {
    /// The step of the trace that it stands for, from 0.
    pub step: Option<usize>,
    pub happening: Happening,
}

/// A call comes with the master's refusal, if there was one.
pub enum Happening {
    Calls(FrameworkId, FrameworkCall, Option<String>),
    Operates(OperatorCall, Option<String>),
    Hears(FrameworkId, FrameworkEvent),
    /// So many REVIVE calls are made around the next call.
    Revives(BTreeSet<FrameworkId>, u64),
    Runs(String),
}

/// Why a try ends early.
enum Stop {
    /// The master has not done what it does at this step of the trace.
    Parted(usize, String),
    Failed(String),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Failed(format!("no answer from the master: {error}"))
    }
}

impl Stop {
    fn cause(self) -> String {
        let (Self::Parted(_, cause) | Self::Failed(cause)) = self;
        cause
    }
}

impl Happening {
    /// The operations that it asks for.
    fn operations(&self) -> Vec<&Operation> {
        match self {
            Self::Operates(OperatorCall::Apply { operation, .. }, _) => vec![operation],
            Self::Calls(_, FrameworkCall::Accept { requests, .. }, _) => {
                let operations = requests.iter().filter_map(|request| match request {
                    Request::Apply { operation, .. } => Some(operation),
                    Request::Launch { .. } => None,
                });
                operations.collect()
            }
            _ => Vec::new(),
        }
    }
}
