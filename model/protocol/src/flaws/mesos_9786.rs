//! MESOS-9786: two removals of one quota are both valid while the registry still has it. The master
//! takes it for granted that each finds a quota to remove.

use super::layer::{MasterStep, flaws};
use crate::check;
use crate::master::{Input, RegistryChange, RegistryWrite};
use crate::outbox::Result;

flaws! {
    /// The second of two removals of one quota aborts the master
    "second-quota-removal-aborts": Ticket("MESOS-9786"), mirrors "Master::QuotaHandler::__remove"
        => Master(assume_quota);
}

fn assume_quota(step: &mut MasterStep) -> Result {
    if let Input::RegistryWritten(RegistryWrite { change, .. }) = &step.input
        && let RegistryChange::Quota(role, quota) = change
        && quota.is_default()
    {
        check!(step.before.registry.quotas.contains_key(role), "{role} has no quota to remove");
    }
    step.run()
}
