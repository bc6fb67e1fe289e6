use crate::prelude::*;

/// A panic counts too. The actor then stops.
pub const PROPERTY: Property = Property {
    name: "no-failed-check",
    kind: Kind::Always,
    summary: "No handler reaches an assertion that would abort Mesos",
    steps: &[Step::Any(passes_its_checks)],
    states: &[],
};

fn passes_its_checks(actor: &dyn Display, failure: Option<&FailedCheck>) -> Judgement {
    match failure {
        Some(failure) => Err(FailedCheck(format!("{actor}: a check failed: {failure}"))),
        None => Ok(Judged::Holds),
    }
}
