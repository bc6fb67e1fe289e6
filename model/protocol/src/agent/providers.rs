//! The agent between the master and its providers. It keeps a copy of each provider's total, to
//! judge launches by, and it never answers in a provider's place.

use super::{Agent, Effect, Out, Outcome};
use crate::flaws::{Config, Flaw};
use crate::ids::ProviderId;
use crate::messages::{
    FromAgent, FromProvider, OperationSpec, OperationState, OperationUpdate, Reason, Snapshot,
    ToOwner,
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
        config: &Config,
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
                self.relay_snapshot(config, provider, snapshot, out)?;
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
        config: &Config,
        provider: ProviderId,
        snapshot: Snapshot,
        out: &mut Out,
    ) -> Result {
        out.note(Outcome::SnapshotRelayed);
        self.providers.insert(provider, Some(snapshot.version));
        // What has ended is in the snapshot's total, so its status must convert nothing.
        for update in &snapshot.operations {
            if !update.status.is_pending() && !config.has(Flaw::AgentReappliesReportedOperation) {
                self.stored.forwarded.remove(&update.tag.id);
            }
        }
        let pool = snapshot.pool.clone();
        self.stored.set_target(&pool, &snapshot.total)?;
        self.store(out);
        self.send(FromAgent::Report(vec![snapshot]), out);
        self.evict(config, &pool, out)
    }

    fn relay_status(&mut self, update: OperationUpdate, out: &mut Out) -> Result {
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

    /// Its target is empty while it is away. Its tasks run on, and its operations stay pending.
    pub(super) fn on_provider_closed(
        &mut self,
        config: &Config,
        provider: ProviderId,
        out: &mut Out,
    ) -> Result {
        if self.providers.remove(&provider).flatten().is_none() {
            return Ok(());
        }
        out.note(Outcome::ProviderLeft);
        let pool = Pool::Provider(provider.clone());
        self.stored.set_target(&pool, &Resources::default())?;
        self.store(out);
        self.send(FromAgent::ProviderAbsent(provider), out);
        if config.has(Flaw::AgentAnswersForAbsentProvider) {
            for spec in self.stored.forwarded.clone().values().filter(|it| it.tag.pool == pool) {
                let status = OperationState::Dropped.because(Reason::NeverArrived);
                self.relay_status(OperationUpdate { tag: spec.tag.clone(), status }, out)?;
            }
        }
        Ok(())
    }

    /// What an absent provider misses is made good when the master gets its next snapshot.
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
