//! A counterexample on disk. It names each step in words and as data, so it outlives unrelated
//! changes, and a change of either.

use std::path::Path;

use reckon_cluster::Cluster;
use reckon_search::Trace;
use serde::{Deserialize, Serialize};

use super::format::{MAX_BYTES, decode, encode, read_up_to};
use crate::status::{Error, Result};
use crate::text::made_by;
use crate::transcript::{Transcript, Violation};

/// Only the answer to a question needs it. Any other trace is written in version 2.
const VERSION: u64 = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedTrace {
    /// Only people read it, and older traces lack it.
    #[serde(default)]
    made_by: String,
    pub scenario: String,
    /// The scenario's file, so that the trace needs nothing else.
    pub source: String,
    pub flaws: Vec<String>,
    /// For a run that `show` has found: the events that were asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub question: Vec<String>,
    pub violated: Vec<Violation>,
    pub steps: Vec<SavedStep>,
    /// For a run that never settles: how many steps come before the loop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loop_start: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedStep {
    pub actor: String,
    pub event: String,
    /// What the actor took. Version 1 has neither this nor the variants.
    #[serde(default)]
    pub input: serde_json::Value,
    /// For each actor that took part, which of the possible results it was.
    #[serde(default)]
    pub variants: Vec<usize>,
}

impl SavedTrace {
    pub fn of(trace: &Trace<Cluster>, transcript: &Transcript, source: &str) -> Self {
        let steps =
            transcript.steps.iter().zip(&trace.transitions).map(|(told, taken)| SavedStep {
                actor: told.actor.clone(),
                event: told.event.clone(),
                input: serde_json::to_value(&taken.step.parts[0].input).expect("its keys are text"),
                variants: taken.step.parts.iter().map(|part| part.variant).collect(),
            });
        Self {
            made_by: made_by(),
            scenario: transcript.setting.scenario.clone(),
            source: source.to_owned(),
            flaws: transcript.setting.flaws.clone(),
            question: Vec::new(),
            violated: transcript.broken.clone(),
            steps: steps.collect(),
            loop_start: transcript.loop_start,
        }
    }

    /// With the question that it answers, if the cluster has one.
    pub fn with_question(self, cluster: &Cluster) -> Self {
        let events = cluster.scenario.question().into_iter().flat_map(|it| &it.events);
        Self { question: events.map(ToString::to_string).collect(), ..self }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let trace: Self = decode("trace", VERSION, &read_up_to(path, MAX_BYTES)?, path)?;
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
        encode("trace", if self.question.is_empty() { 2 } else { VERSION }, self)
    }
}
