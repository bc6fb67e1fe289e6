//! MESOS-8058: an agent's report crosses a RESERVE. The report replaces the view that has the
//! reservation, the agent then makes the reservation, and the two differ for good.

use super::layer::{AgentStep, MasterStep, ProviderStep, flaws};
use super::shortcuts::replace_at_once;
use crate::messages::{ToAgent, ToOwner};
use crate::outbox::Result;
use crate::resources::Pool;
use crate::{agent, provider};

flaws! {
    /// The owner of a pool applies an operation whatever its resource version
    "ignore-operation-version": Ticket("MESOS-8058"), mirrors "Slave::applyOperation"
        => Agent(agent_ignores_version), Provider(provider_ignores_version);
    /// An agent that has registered again applies an operation whatever its resource version
    "agent-ignores-operation-version": HalfFix("MESOS-8058"), mirrors "Slave::applyOperation",
        in "mesos-1.11" => Agent(ignore_version_after_return);
    /// The agent takes a new version only when it reports another total
    "version-only-on-change": HalfFix("MESOS-8058") => Agent(keep_version);
    /// The master keeps its own view of a pool while an operation on it is pending
    "ignore-report-while-pending": HalfFix("MESOS-8058") => Master(ignore_while_pending);
    /// What an agent reports of its own resources replaces the allocator's total in one step
    "roll-back-total-at-once": HalfFix("MESOS-8058"), mirrors "Master::updateSlave",
        in "mesos-1.11" => Master(roll_back_at_once);
}

fn agent_ignores_version(step: &mut AgentStep) -> Result {
    if let agent::Input::FromMaster(ToAgent::ToOwner {
        pool: Pool::Default | Pool::Revocable,
        message,
    }) = &mut step.input
        && let ToOwner::Apply { version, .. } = message
    {
        *version = step.actor.stored.ledger.version;
    }
    step.run()
}

/// Mesos's agent never checks. But its first report has no total for an operation to cross, and so
/// the check matters only from a second registration on.
fn ignore_version_after_return(step: &mut AgentStep) -> Result {
    const OF_FIRST_REPORT: u64 = 2;

    let has_returned = step.before.stored.ledger.version.0 > OF_FIRST_REPORT;
    if has_returned { agent_ignores_version(step) } else { step.run() }
}

fn provider_ignores_version(step: &mut ProviderStep) -> Result {
    if let provider::Input::FromAgent(ToOwner::Apply { version, .. }) = &mut step.input {
        *version = step.actor.ledger.version;
    }
    step.run()
}

/// The first report has the registration's total, and so gets its version again.
fn keep_version(step: &mut AgentStep) -> Result {
    if let agent::Input::FromMaster(ToAgent::Registered { .. }) = step.input {
        step.actor.stored.ledger.version.0 -= 1;
    }
    step.run()
}

fn ignore_while_pending(step: &mut MasterStep) -> Result {
    if let Some((record, snapshot)) = step.snapshot()
        && record.pending_in(&snapshot.pool).next().is_some()
    {
        snapshot.total = record.view.in_pool(&snapshot.pool);
    }
    step.run()
}

fn roll_back_at_once(step: &mut MasterStep) -> Result {
    replace_at_once(step, |pool| *pool == Pool::Default)
}
