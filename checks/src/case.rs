//! One expectation and whether it was met. A command's exit status and its JUnit report are both
//! made of these, so they cannot disagree.

use std::time::Duration;

use crate::console::Ink;
use crate::render::{terminal, verdict};
use crate::run::Run;
use crate::status::Status;

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub group: &'static str,
    pub name: String,
    pub status: Status,
    /// One line.
    pub message: String,
    pub detail: String,
    pub elapsed: Duration,
}

impl Case {
    /// Expects a proof.
    pub fn of(group: &'static str, run: &Run) -> Self {
        let shortest = run.counterexamples().first().map(|it| it.story());
        Self {
            group,
            name: run.subject.label(),
            status: run.status(),
            message: verdict::headline(run),
            detail: shortest
                .map(|it| terminal::story(&it, Ink::default(), false))
                .unwrap_or_default(),
            elapsed: run.report.elapsed,
        }
    }

    pub fn failed(self, message: String) -> Self {
        Self { status: Status::Failed, message, ..self }
    }
}

pub fn status(cases: &[Case]) -> Status {
    cases.iter().map(|case| case.status).max().unwrap_or_default()
}
