//! A counterexample on disk. It names its steps in words, so it outlives unrelated changes.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::format::{MAX_BYTES, decode, encode, read_up_to};
use crate::status::{Error, Result};
use crate::transcript::{Transcript, Violation};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedTrace {
    pub scenario: String,
    /// The scenario's file, so that the trace needs nothing else.
    pub source: String,
    pub flaws: Vec<String>,
    pub violated: Vec<Violation>,
    pub steps: Vec<SavedStep>,
    /// For a run that never settles: how many steps come before the loop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loop_start: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedStep {
    pub actor: String,
    pub event: String,
}

impl SavedTrace {
    pub fn of(transcript: &Transcript, source: &str) -> Self {
        let steps = transcript.steps.iter();
        Self {
            scenario: transcript.setting.scenario.clone(),
            source: source.to_owned(),
            flaws: transcript.setting.flaws.clone(),
            violated: transcript.broken.clone(),
            steps: steps
                .map(|step| SavedStep { actor: step.actor.clone(), event: step.event.clone() })
                .collect(),
            loop_start: transcript.loop_start,
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let trace: Self = decode("trace", &read_up_to(path, MAX_BYTES)?, path)?;
        if trace.loop_start.is_some_and(|start| start > trace.steps.len()) {
            return Err(Error::in_file(
                path,
                "this trace is damaged: its loop starts past its end",
            ));
        }
        if trace.violated.is_empty() {
            return Err(Error::in_file(path, "this trace is damaged: it names no violation"));
        }
        Ok(trace)
    }

    pub fn text(&self) -> String {
        encode("trace", self)
    }
}
