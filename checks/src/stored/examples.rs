//! One run for each recorded behaviour. Once a change has lost it, no search could find one.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::SavedStep;
use super::format::{decode, encode};
use crate::status::Result;

#[derive(Default, Serialize, Deserialize)]
pub struct Examples {
    pub runs: BTreeMap<String, Example>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Example {
    pub scenario: String,
    /// Each is an actor, a colon, and the words that name the step in a saved trace.
    steps: Vec<String>,
}

impl Examples {
    /// Its name in the folder of the proofs.
    pub const FILE: &str = "examples.runs";

    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        decode("examples", 1, bytes, path)
    }

    pub fn text(&self) -> String {
        encode("examples", 1, self)
    }
}

impl Example {
    pub fn new(scenario: &str, steps: impl Iterator<Item = (String, String)>) -> Self {
        let steps = steps.map(|(actor, event)| format!("{actor}: {event}")).collect();
        Self { scenario: scenario.to_owned(), steps }
    }

    pub fn steps(&self) -> Vec<SavedStep> {
        let step = |line: &String| {
            let (actor, event) = line.split_once(": ").unwrap_or(("", line));
            SavedStep { actor: actor.to_owned(), event: event.to_owned(), ..SavedStep::default() }
        };
        self.steps.iter().map(step).collect()
    }
}
