//! A resource provider: the owner of one pool of disks, whose operations can take time and fail.

use serde::{Deserialize, Serialize};

use crate::collections::Map;
use crate::ids::{OperationId, ProviderId, Version};
use crate::messages::{
    FromProvider, OperationSpec, OperationState, OperationStatus, OperationUpdate, Reason, ToOwner,
};
use crate::outbox::{Outbox, Result};
use crate::outcomes;
use crate::owner::Ledger;
use crate::resources::{Conversion, Pool, Resources};

/// All of it is stored, so a restart goes on from the last `Store`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Provider {
    pub id: ProviderId,
    pub total: Resources,
    pub ledger: Ledger,
    /// The operations that its host is carrying out.
    pub running: Map<OperationId, OperationSpec>,
}

/// Once a new connection has begun, the host delivers nothing from the old one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Input {
    /// The first input, for a new provider as for one that was stored.
    Started,
    /// A new connection to the agent has begun.
    Connected,
    FromAgent(ToOwner),
    /// The answer to `ConvertDisk`.
    DiskConverted {
        id: OperationId,
        succeeded: bool,
    },
    /// A timer: send a status again that is not yet acknowledged.
    RetryOperation(OperationId),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Effect {
    /// Replaces what is stored, durably and all at once.
    Store(Provider),
    ToAgent(FromProvider),
    /// Begins to make or delete a disk. After a restart it is asked for again, so doing it twice
    /// must do no harm.
    ConvertDisk {
        id: OperationId,
        conversion: Conversion,
    },
    /// Makes a directory for each of these volumes that has none.
    MakeVolumes(Resources),
    /// Deletes the directory of every volume of this provider that is not among these.
    KeepVolumes(Resources),
}

outcomes!("provider":
    Subscribed, Reported, OperationApplied, OperationRefused, OperationDoesNotFit, DiskBegun,
    DiskResumed, DiskConverted, DiskFailed, ReportedDropped, Acknowledged, StatusRetried,
);

type Out = Outbox<Effect>;

impl Provider {
    /// `total` is marked with the provider's id already.
    pub fn new(id: ProviderId, total: Resources) -> Self {
        Self { id, total, ledger: Ledger::default(), running: Map::new() }
    }

    pub fn step(&mut self, input: Input, out: &mut Out) -> Result {
        match input {
            Input::Started => self.recover(out)?,
            Input::Connected => {
                out.note(Outcome::Subscribed);
                out.push(Effect::ToAgent(FromProvider::Subscribe));
            }
            Input::FromAgent(ToOwner::Apply { spec, version }) => {
                self.apply(spec, version, out)?;
            }
            Input::FromAgent(ToOwner::Reconcile(asked)) => {
                for update in self.ledger.drop_unknown(asked) {
                    out.note(Outcome::ReportedDropped);
                    self.store_and_send(update, out);
                }
            }
            Input::FromAgent(ToOwner::Acknowledge(id)) => {
                if self.ledger.acknowledge(id) {
                    out.note(Outcome::Acknowledged);
                    self.store(out);
                }
            }
            Input::FromAgent(ToOwner::Refresh) => {
                self.report(out);
                self.ledger.unacknowledged().for_each(|update| send(update.clone(), out));
            }
            Input::DiskConverted { id, succeeded } => self.finish_disk(id, succeeded, out)?,
            Input::RetryOperation(id) => {
                if let Some(update) = self.ledger.ended(id) {
                    out.note(Outcome::StatusRetried);
                    send(update.clone(), out);
                }
            }
        }
        Ok(())
    }

    /// The retries that are set, each as the input that it gives again and again.
    pub fn timers(&self) -> impl Iterator<Item = Input> {
        self.ledger.unacknowledged().map(|update| Input::RetryOperation(update.tag.id))
    }

    /// A crash may have come after a disk's operation was stored and before it ended. The host may
    /// or may not have done the work, so it is asked again.
    fn recover(&self, out: &mut Out) -> Result {
        self.store(out);
        out.push(Effect::KeepVolumes(self.total.volumes()));
        for (&id, spec) in self.running.iter() {
            out.note(Outcome::DiskResumed);
            out.push(Effect::ConvertDisk { id, conversion: conversion_of(spec)? });
        }
        Ok(())
    }

    /// A snapshot of ours may have crossed the operation, and replaced the view that it was made
    /// against. The operation then has an old version and is refused. The refusal is stored like
    /// any other status, since it too can be lost.
    fn apply(&mut self, spec: OperationSpec, version: Version, out: &mut Out) -> Result {
        let id = spec.tag.id;
        if self.ledger.refuses(version) {
            out.note(Outcome::OperationRefused);
            let status = OperationState::Dropped.because(Reason::OldVersion);
            let update = self.ledger.record(spec.tag, status);

            self.store_and_send(update, out);
            return Ok(());
        }
        let conversion = conversion_of(&spec)?;
        if !self.total.contains(&conversion.consumed) {
            out.note(Outcome::OperationDoesNotFit);
            let status = OperationState::Failed.because(Reason::DoesNotFit);
            let update = self.ledger.record(spec.tag, status);
            // No status undoes what the master has applied in advance; only a snapshot does.
            self.report(out);
            send(update, out);
        } else if spec.operation.is_speculative() {
            out.note(Outcome::OperationApplied);
            self.total.apply(&conversion)?;
            let (made, deleted) = (conversion.converted.volumes(), conversion.consumed.volumes());
            let status = OperationStatus::finished(conversion.converted);
            let update = self.ledger.record(spec.tag, status);
            out.effects.extend((!made.is_empty()).then_some(Effect::MakeVolumes(made)));
            self.store(out);
            if !deleted.is_empty() {
                out.push(Effect::KeepVolumes(self.total.volumes()));
            }
            send(update, out);
        } else {
            out.note(Outcome::DiskBegun);
            self.ledger.record(spec.tag.clone(), OperationState::Pending.into());
            self.running.insert(id, spec);
            self.store(out);
            out.push(Effect::ConvertDisk { id, conversion });
        }
        Ok(())
    }

    fn finish_disk(&mut self, id: OperationId, succeeded: bool, out: &mut Out) -> Result {
        let Some(spec) = self.running.remove(&id) else { return Ok(()) };
        let status = if succeeded {
            out.note(Outcome::DiskConverted);
            let conversion = conversion_of(&spec)?;
            self.total.apply(&conversion)?;
            OperationStatus::finished(conversion.converted)
        } else {
            out.note(Outcome::DiskFailed);
            OperationState::Failed.because(Reason::ProviderFailed)
        };
        let update = self.ledger.record(spec.tag, status);
        self.store_and_send(update, out);
        Ok(())
    }

    fn report(&mut self, out: &mut Out) {
        out.note(Outcome::Reported);
        self.ledger.next_version();
        self.store(out);
        let snapshot = self.ledger.snapshot(Pool::Provider(self.id.clone()), self.total.clone());
        out.push(Effect::ToAgent(FromProvider::Snapshot(snapshot)));
    }

    fn store(&self, out: &mut Out) {
        out.push(Effect::Store(self.clone()));
    }

    fn store_and_send(&self, update: OperationUpdate, out: &mut Out) {
        self.store(out);
        send(update, out);
    }
}

fn send(update: OperationUpdate, out: &mut Out) {
    out.push(Effect::ToAgent(FromProvider::OperationUpdate(update)));
}

/// A new disk is named after the operation that makes it, so a restart gives it the same name.
fn conversion_of(spec: &OperationSpec) -> Result<Conversion> {
    if spec.operation.is_speculative() {
        return Ok(spec.operation.conversion()?);
    }
    let OperationId { framework, serial } = spec.tag.id;
    let disk = format!("disk-{}-{serial}", framework.unwrap_or_default().0);
    Ok(spec.operation.disk_conversion(&disk)?)
}
