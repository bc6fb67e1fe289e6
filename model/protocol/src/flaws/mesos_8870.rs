//! MESOS-8870: a report that seems to change nothing is skipped, although an operation is missing
//! from it.

use super::layer::{MasterStep, flaws};
use super::shortcuts::withdraw_questions;
use crate::outbox::Result;

flaws! {
    /// A report with an unchanged total starts no question about missing operations
    "unchanged-report-skips-missing-operations": Ticket("MESOS-8870"),
        mirrors "Master::updateSlave" => Master(skip_questions);
}

fn skip_questions(step: &mut MasterStep) -> Result {
    let is_unchanged = step
        .snapshot()
        .is_some_and(|(record, snapshot)| record.view.in_pool(&snapshot.pool) == snapshot.total);
    step.run()?;
    if is_unchanged {
        withdraw_questions(&mut step.out);
    }
    Ok(())
}
