//! The pools that the agent owns: its default resources, and the revocable estimate.

use super::{Agent, Effect, Out, Outcome};
use crate::ids::Version;
use crate::messages::{
    FromAgent, OperationSpec, OperationState, OperationStatus, Reason, Snapshot, ToOwner,
};
use crate::outbox::Result;
use crate::resources::{Pool, Resources};

impl Agent {
    /// The revocable pool is left out until there has been an estimate.
    pub(super) fn own_snapshots(&self) -> Vec<Snapshot> {
        let mut snapshots = vec![self.default_snapshot()];
        if self.stored.estimates != Version::default() {
            snapshots.push(self.revocable_snapshot());
        }
        snapshots
    }

    pub(crate) fn default_snapshot(&self) -> Snapshot {
        self.stored.ledger.snapshot(Pool::Default, self.stored.target.in_pool(&Pool::Default))
    }

    fn revocable_snapshot(&self) -> Snapshot {
        let (pool, version) = (Pool::Revocable, self.stored.estimates);
        Snapshot { total: self.stored.target.in_pool(&pool), pool, version, operations: Vec::new() }
    }

    pub(super) fn own_volumes(&self) -> Resources {
        self.stored.target.in_pool(&Pool::Default).volumes()
    }

    pub(super) fn on_estimate(&mut self, estimate: &Resources, out: &mut Out) -> Result {
        let estimate = estimate.in_pool(&Pool::Revocable);
        if estimate == self.stored.target.in_pool(&Pool::Revocable) {
            return Ok(());
        }
        out.note(Outcome::EstimateChanged);
        self.stored.set_target(&Pool::Revocable, &estimate)?;
        self.stored.estimates.0 += 1;
        self.store(out);
        self.send(FromAgent::Report(vec![self.revocable_snapshot()]), out);
        self.evict(&Pool::Revocable, out)
    }

    pub(super) fn on_own_pool_message(&mut self, message: ToOwner, out: &mut Out) -> Result {
        match message {
            ToOwner::Apply { spec, version } => self.apply(spec, version, out)?,

            ToOwner::Reconcile(asked) => {
                for update in self.stored.ledger.drop_unknown(asked) {
                    out.note(Outcome::ReportedDropped);
                    self.store(out);
                    self.send(FromAgent::OperationUpdate(update), out);
                }
            }
            ToOwner::Acknowledge(id) => {
                if self.stored.ledger.acknowledge(id) {
                    out.note(Outcome::OperationAcknowledged);
                    self.store(out);
                }
            }
            // Only an agent asks for one, and only of a provider.
            ToOwner::Refresh => {}
        }
        Ok(())
    }

    /// The master has applied the operation to its view in advance, and a snapshot of ours may have
    /// crossed it and replaced that view. The version tells whether one has, and the operation is
    /// then refused, so that it is missing on both sides.
    fn apply(&mut self, spec: OperationSpec, version: Version, out: &mut Out) -> Result {
        let conversion = spec.operation.conversion()?;
        let free = self.stored.target.saturating_sub(&self.stored.used()?);
        let update = if self.stored.ledger.refuses(version) {
            out.note(Outcome::OperationRefused);
            let status = OperationState::Dropped.because(Reason::OldVersion);
            let update = self.stored.ledger.record(spec.tag, status);
            self.store(out);
            update
        } else if !free.contains(&conversion.consumed) {
            out.note(Outcome::OperationDoesNotFit);
            let status = OperationState::Failed.because(Reason::DoesNotFit);
            let update = self.stored.ledger.record(spec.tag, status);
            // No status undoes what the master has applied in advance; only a snapshot does.
            self.stored.ledger.next_version();
            self.store(out);
            self.send(FromAgent::Report(vec![self.default_snapshot()]), out);
            update
        } else {
            out.note(Outcome::OperationApplied);
            self.stored.convert(&conversion)?;
            let status = OperationStatus::finished(conversion.converted.clone());
            let update = self.stored.ledger.record(spec.tag, status);
            // The directory comes first, so that a stored volume has one even after a crash.
            let made = conversion.converted.volumes();
            out.effects.extend((!made.is_empty()).then_some(Effect::MakeVolumes(made)));
            self.store(out);
            if !conversion.consumed.volumes().is_empty() {
                out.push(Effect::KeepVolumes(self.own_volumes()));
            }
            update
        };
        self.send(FromAgent::OperationUpdate(update), out);
        Ok(())
    }
}
