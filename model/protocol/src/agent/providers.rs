//! The agent between the master and its providers. It keeps a copy of each provider's total, to
//! judge launches by, and it never answers in a provider's place.

use super::{Agent, Effect, Out, Outcome};
use crate::ids::ProviderId;
use crate::messages::{
    FromAgent, FromProvider, OperationSpec, OperationState, OperationUpdate, Snapshot, ToOwner,
};
use crate::outbox::Result;
use crate::resources::{Conversion, Pool, Resources};

impl Agent {
    pub(super) fn refresh_providers(&self, out: &mut Out) {
        for provider in self.providers.keys() {
            out.push(Effect::ToProvider(provider.clone(), ToOwner::Refresh));
        }
    }

    pub(super) fn on_provider_message(
        &mut self,
        provider: ProviderId,
        message: FromProvider,
        out: &mut Out,
    ) -> Result {
        let is_present = self.providers.get(&provider).is_some_and(Option::is_some);
        match message {
            FromProvider::Subscribe => {
                out.note(Outcome::ProviderSubscribed);
                self.providers.insert(provider.clone(), None);
                if self.registered {
                    out.push(Effect::ToProvider(provider, ToOwner::Refresh));
                }
            }
            FromProvider::Snapshot(snapshot) if self.registered => {
                self.relay_snapshot(provider, snapshot, out)?;
            }
            FromProvider::OperationUpdate(update) if is_present => {
                self.relay_status(update, out)?
            }
            // The snapshot that makes the provider present will say it all again.
            FromProvider::Snapshot(_) | FromProvider::OperationUpdate(_) => {
                out.note(Outcome::HeldBackForSnapshot);
            }
        }
        Ok(())
    }

    fn relay_snapshot(
        &mut self,
        provider: ProviderId,
        snapshot: Snapshot,
        out: &mut Out,
    ) -> Result {
        out.note(Outcome::SnapshotRelayed);
        self.providers.insert(provider, Some(snapshot.version));
        // What has ended is in the snapshot's total, so its status must convert nothing.
        for update in &snapshot.operations {
            if !update.status.is_pending() {
                self.stored.forwarded.remove(&update.tag.id);
            }
        }
        let pool = snapshot.pool.clone();
        self.stored.set_target(&pool, &snapshot.total)?;
        self.store(out);
        self.send(FromAgent::Report(vec![snapshot]), out);
        self.evict(&pool, out)
    }

    pub(crate) fn relay_status(&mut self, update: OperationUpdate, out: &mut Out) -> Result {
        out.note(Outcome::StatusRelayed);
        if let Some(held) = self.stored.forwarded.remove(&update.tag.id).and_then(|it| it.holds) {
            if update.status.state == OperationState::Finished {
                let converted = update.status.converted.clone();
                self.stored.convert(&Conversion { consumed: held.resources, converted })?;
            }
            self.stored.settle()?;
            self.store(out);
        }
        self.send(FromAgent::OperationUpdate(update), out);
        Ok(())
    }

    /// The provider may have stored an operation just before it left, and will finish it when it is
    /// back. So its operations stay pending, and the agent does not answer for them. Its target is
    /// empty meanwhile, and its tasks run on.
    pub(super) fn on_provider_closed(&mut self, provider: ProviderId, out: &mut Out) -> Result {
        if self.providers.remove(&provider).flatten().is_none() {
            return Ok(());
        }
        out.note(Outcome::ProviderLeft);
        let pool = Pool::Provider(provider.clone());
        self.stored.set_target(&pool, &Resources::default())?;
        self.store(out);
        self.send(FromAgent::ProviderAbsent(provider), out);

        Ok(())
    }

    /// A message for an absent provider is lost. The provider's next snapshot will lack the
    /// operation, and the master will then ask about it.
    pub(super) fn send_on(
        &mut self,
        provider: ProviderId,
        mut message: ToOwner,
        out: &mut Out,
    ) -> Result {
        let Some(&Some(relayed)) = self.providers.get(&provider) else {
            out.note(Outcome::LostOnAbsentProvider);
            return Ok(());
        };
        // The provider will refuse any other version, so the copy must not follow it.
        if let ToOwner::Apply { spec, version } = &message
            && *version == relayed
            && !self.follow(spec, out)?
        {
            // As good as lost: the snapshot will lack it, and the master will ask.
            message = ToOwner::Refresh;
        }
        out.note(Outcome::SentOnToProvider);
        out.push(Effect::ToProvider(provider, message));
        Ok(())
    }

    /// Does to the copy what the provider is about to do, and returns whether that was possible.
    fn follow(&mut self, spec: &OperationSpec, out: &mut Out) -> Result<bool> {
        if !self.stored.has_room_for(&spec.operation.consumed()?)? {
            return Ok(false);
        }
        if spec.operation.is_speculative() {
            out.note(Outcome::CopyConverted);
            self.stored.convert(&spec.operation.conversion()?)?;
        } else {
            out.note(Outcome::DiskHeld);
            self.stored.forwarded.insert(spec.tag.id, spec.clone());
        }
        self.store(out);
        Ok(true)
    }
}
