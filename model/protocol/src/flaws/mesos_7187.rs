//! MESOS-7187: an agent restarts while it is being admitted, and the master keeps the version of
//! its first registration. Reports do not correct it, so every operation is refused.

use super::layer::{MasterStep, flaws};
use crate::ids::Version;
use crate::master::Input;
use crate::messages::FromAgent;
use crate::outbox::Result;
use crate::resources::Pool;

flaws! {
    /// A second registration during admission is taken for a duplicate, and no report corrects the
    /// version
    "report-does-not-store-version": Ticket("MESOS-7187"), mirrors "Master::updateSlave",
        in "mesos-1.11" => Master(keep_old_version);
}

fn keep_old_version(step: &mut MasterStep) -> Result {
    if let Input::FromAgent { agent, message: FromAgent::Register(second), .. } = &mut step.input
        && let Some(first) = step.actor.known_agents.get(agent).and_then(|it| it.waiting.as_ref())
    {
        *second = first.clone();
    }
    // Mesos's version is the same in each report. Ours counts them, so the stale one counts along.
    if let Some((record, snapshot)) = step.snapshot().filter(|(_, it)| it.pool == Pool::Default)
        && let Some(held) = record.versions.get(&Pool::Default)
    {
        snapshot.version = Version(held.0 + 1);
    }
    step.run()
}
