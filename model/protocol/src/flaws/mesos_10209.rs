//! MESOS-10209: an agent registers while the registry marks it unreachable. The master admits it,
//! and aborts when the write ends. Mesos itself does so only after a failover.

use super::layer::{MasterStep, flaws};
use crate::master::{Input, RegistryChange, RegistryStatus, RegistryWrite};
use crate::messages::FromAgent;
use crate::outbox::Result;

flaws! {
    /// An agent is readmitted while the registry write that marks it unreachable is under way
    "reregister-during-mark-unreachable": Ticket("MESOS-10209"), mirrors "Master::reregisterSlave",
        in "mesos-1.11" => Master(overlook_writes);
}

fn overlook_writes(step: &mut MasterStep) -> Result {
    use RegistryStatus::Admitted;
    let (agent, ending) = if let Input::FromAgent { agent, message: FromAgent::Register(_), .. } =
        step.input
        && step.actor.registry.status(agent) == Some(Admitted)
    {
        (agent, 0)
    } else if let Input::RegistryWritten(RegistryWrite {
        change: RegistryChange::Agent(agent, Admitted),
        ..
    }) = step.input
    {
        (agent, 1)
    } else {
        return step.run();
    };
    let overlooked = step.actor.known_agents.or_default(agent).writes.saturating_sub(ending);
    step.actor.known_agents.or_default(agent).writes -= overlooked;
    let result = step.run();
    step.actor.known_agents.or_default(agent).writes += overlooked;
    result
}
