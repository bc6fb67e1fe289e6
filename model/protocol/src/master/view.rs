//! The master's view of an agent's total: how snapshots correct it, and how the allocator follows.

use super::{AgentRecord, Master, Out, Outcome};
use crate::allocator::{Allocation, Call};
use crate::flaws::{Config, Flaw};
use crate::ids::{AgentId, Epoch, OfferId, Version};
use crate::messages::{Snapshot, ToAgent, ToOwner};
use crate::outbox::Result;
use crate::resources::{Pool, Resources};

impl AgentRecord {
    /// What each live task and each pending operation holds.
    pub fn uses(&self) -> impl Iterator<Item = Allocation> {
        let tasks = self.tasks.values().filter(|task| task.status.state.is_live());
        let operations = self.operations.values().filter(|it| it.status.is_pending());
        let held = operations.filter_map(|operation| operation.spec.holds.clone());
        tasks.map(|task| task.spec.allocation()).chain(held)
    }

    pub fn used(&self) -> Result<Resources> {
        let mut used = Resources::default();
        self.uses().try_for_each(|allocation| used.add(&allocation.resources))?;
        Ok(used)
    }

    /// The offers for which the view has no room beside the use and the earlier offers.
    fn offers_in_the_way(&self) -> Result<Vec<OfferId>> {
        let mut free = self.view.saturating_sub(&self.used()?.unshared());
        let mut in_the_way = Vec::new();
        for (&id, offer) in self.offers.iter() {
            if free.covers(&offer.resources) {
                free.subtract(&offer.resources.unshared())?;
            } else {
                in_the_way.push(id);
            }
        }
        Ok(in_the_way)
    }
}

impl Master {
    /// Links are FIFO and old connections are ignored, so a snapshot is always the newest.
    pub(super) fn on_snapshot(
        &mut self,
        config: &Config,
        agent: AgentId,
        snapshot: Snapshot,
        out: &mut Out,
    ) -> Result {
        let pool = &snapshot.pool;
        let record = self.agent_mut(agent)?;
        let version = match record.versions.get(pool) {
            Some(held) if config.has(Flaw::ReportDoesNotStoreVersion) && *pool == Pool::Default => {
                Version(held.0 + 1)
            }
            _ => snapshot.version,
        };
        record.versions.insert(pool.clone(), version);
        let view = record.view.with_pool(pool, &snapshot.total)?;
        let is_unchanged = view == record.view;
        let keeps_view = (config.has(Flaw::IgnoreReportWhilePending)
            && record.pending_in(pool).next().is_some())
            || (config.has(Flaw::ReregisterIgnoresCheckpointedResources) && *pool == Pool::Default);
        if !keeps_view {
            self.adopt_view(config, agent, view, out)?;
        }
        if !config.has(Flaw::MasterReappliesReportedOperation) {
            self.end_reported_operations(agent, &snapshot, out)?;
        }
        if config.has(Flaw::NeverAskAboutOperations)
            || (config.has(Flaw::UnchangedReportSkipsMissingOperations) && is_unchanged)
        {
            return Ok(());
        }
        self.ask_about_missing_operations(config, agent, &snapshot, out)
    }

    /// Only the owner can say that an operation is lost: it may have crossed the snapshot.
    fn ask_about_missing_operations(
        &mut self,
        config: &Config,
        agent: AgentId,
        snapshot: &Snapshot,
        out: &mut Out,
    ) -> Result {
        let record = self.agent_mut(agent)?;
        let missing: Vec<_> = record
            .pending_in(&snapshot.pool)
            .filter(|it| snapshot.status_of(it.spec.tag.id).is_none() && !it.asked)
            .map(|it| it.spec.tag.clone())
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        if config.has(Flaw::AskOnlyOnce) {
            for tag in &missing {
                record.operations.get_mut(&tag.id).into_iter().for_each(|it| it.asked = true);
            }
        }
        out.note(Outcome::AskedAboutOperations);
        let (pool, message) = (snapshot.pool.clone(), ToOwner::Reconcile(missing));
        self.tell_agent(agent, ToAgent::ToOwner { pool, message }, out);
        Ok(())
    }

    /// Takes a view that the owners of the pools have reported.
    pub(super) fn adopt_view(
        &mut self,
        config: &Config,
        agent: AgentId,
        view: Resources,
        out: &mut Out,
    ) -> Result {
        let old = std::mem::replace(&mut self.agent_mut(agent)?.view, view.clone());
        if old == view {
            return Ok(());
        }
        let mut at_once = [old.pools(), view.pools()].concat();
        at_once.retain(|pool| {
            replaces_at_once(config, pool) && old.in_pool(pool) != view.in_pool(pool)
        });
        at_once.sort();
        at_once.dedup();
        if at_once.is_empty() {
            return self.set_target(agent, out);
        }
        if config.has(Flaw::RescindBeforeEstimateUpdate) {
            self.rescind_all(self.agent(agent)?.offers_in_the_way()?, out)?;
        }
        // Mesos has no epochs: a grant on its way is offered, whatever has happened since.
        let epoch = self.known_agents.or_default(agent).epoch;
        let mut replaced = old;
        for pool in at_once {
            let total = view.in_pool(&pool);
            replaced = replaced.with_pool(&pool, &total)?;
            out.call(Call::ReplaceTotal { agent, epoch, pool, total });
        }
        if replaced != view {
            return self.set_target(agent, out);
        }
        self.rescind_all(self.agent(agent)?.offers_in_the_way()?, out)
    }

    /// Begins the two-phase total for a view that has changed. Whatever is in the way lets go:
    /// offers are rescinded here, grants on their way have an old epoch, and the agent refuses
    /// or evicts tasks.
    pub(super) fn set_target(&mut self, agent: AgentId, out: &mut Out) -> Result {
        out.note(Outcome::TargetSet);
        let epoch = self.next_epoch(agent);
        let record = self.agent(agent)?;
        out.call(Call::SetTarget { agent, epoch, target: record.view.clone() });
        self.rescind_all(record.offers_in_the_way()?, out)
    }

    pub(super) fn next_epoch(&mut self, agent: AgentId) -> Epoch {
        let known = self.known_agents.or_default(agent);
        known.epoch.0 += 1;
        known.epoch
    }
}

/// Whether a flaw makes a report on this pool skip the two-phase total.
fn replaces_at_once(config: &Config, pool: &Pool) -> bool {
    config.has(match pool {
        Pool::Default => Flaw::RollBackTotalAtOnce,
        Pool::Revocable => Flaw::ShrinkTotalAtOnce,
        Pool::Provider(_) => Flaw::ProviderTotalVanishesAtOnce,
    })
}
