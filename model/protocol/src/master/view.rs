//! The master's view of an agent's total: how snapshots correct it, and how the allocator follows.

use std::collections::BTreeSet;

use super::{AgentRecord, Master, Out, Outcome};
use crate::allocator::{Allocation, Call};
use crate::ids::{AgentId, Epoch, OfferId};
use crate::messages::{Snapshot, ToAgent, ToOwner};
use crate::outbox::Result;
use crate::resources::Resources;

impl AgentRecord {
    /// What each live task and each pending operation holds.
    pub fn uses(&self) -> impl Iterator<Item = Allocation> {
        let tasks = self.tasks.values().filter(|task| task.status.state.is_live());
        let operations = self.operations.values().filter(|it| it.status.is_pending());
        let held = operations.filter_map(|operation| operation.spec.holds.clone());
        tasks.map(|task| task.spec.allocation()).filter(|it| !it.resources.is_empty()).chain(held)
    }

    pub fn used(&self) -> Result<Resources> {
        let of_tasks = self.tasks.sum_of(|task| match task.status.state.is_live() {
            true => Ok(task.spec.resources.clone()),
            false => Ok(Resources::new()),
        });
        let of_operations = self.operations.sum_of(|it| match it.status.is_pending() {
            true => Ok(it.spec.held()),
            false => Ok(Resources::new()),
        });
        Ok(of_tasks?.plus(&of_operations?)?)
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
    /// A snapshot may have crossed an operation that the master has applied in advance. It replaces
    /// the view all the same: the operation has the old version, so its owner will refuse it too.
    pub(super) fn on_snapshot(
        &mut self,
        agent: AgentId,
        snapshot: Snapshot,
        out: &mut Out,
    ) -> Result {
        let record = self.agent_mut(agent)?;
        record.versions.insert(snapshot.pool.clone(), snapshot.version);
        let view = record.view.with_pool(&snapshot.pool, &snapshot.total)?;
        self.adopt_view(agent, view, out)?;
        self.end_reported_operations(agent, &snapshot, out)?;
        self.ask_about_missing_operations(agent, &snapshot, out)
    }

    /// A pending operation that a snapshot lacks is either lost or still on its way. Only its owner
    /// can tell, because the question travels behind it on the same connection.
    fn ask_about_missing_operations(
        &mut self,
        agent: AgentId,
        snapshot: &Snapshot,
        out: &mut Out,
    ) -> Result {
        let listed = BTreeSet::from_iter(snapshot.operations.iter().map(|it| it.tag.id));
        let missing: Vec<_> = self
            .agent(agent)?
            .pending_in(&snapshot.pool)
            .filter(|it| !listed.contains(&it.spec.tag.id))
            .map(|it| it.spec.tag.clone())
            .collect();
        if missing.is_empty() {
            return Ok(());
        }

        out.note(Outcome::AskedAboutOperations);
        let (pool, message) = (snapshot.pool.clone(), ToOwner::Reconcile(missing));
        self.tell_agent(agent, ToAgent::ToOwner { pool, message }, out);
        Ok(())
    }

    /// Takes a view that the owners of the pools have reported.
    pub(super) fn adopt_view(&mut self, agent: AgentId, view: Resources, out: &mut Out) -> Result {
        let old = std::mem::replace(&mut self.agent_mut(agent)?.view, view.clone());
        if old == view {
            return Ok(());
        }
        self.set_target(agent, out)
    }

    /// Begins the two-phase total for a view that has changed. What the new view lacks may be held
    /// in three places. Offers are rescinded here, grants on their way will arrive with an old
    /// epoch, and the agent refuses or evicts tasks.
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
