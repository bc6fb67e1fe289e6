//! One expectation and whether it was met. A command's exit status and its JUnit report are both
//! made of these, so they cannot disagree.

use std::time::Duration;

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
    pub fn new(group: &'static str, name: &str) -> Self {
        Self { group, name: name.to_owned(), ..Self::default() }
    }

    pub fn failed(self, message: String) -> Self {
        Self { status: Status::Failed, message, ..self }
    }
}

pub fn status(cases: &[Case]) -> Status {
    cases.iter().map(|case| case.status).max().unwrap_or_default()
}
