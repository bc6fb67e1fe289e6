//! Agents, and the two phases in which their totals change.

use serde::{Deserialize, Deserializer, Serialize};

use super::{Allocation, Allocator, Out, Outcome, Seam, Seams};
use crate::check;
use crate::ids::{AgentId, Epoch, FrameworkId};
use crate::outbox::{FailedCheck, Result};
use crate::resources::{Pool, Resources};
use crate::role::Role;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Agent {
    pub epoch: Epoch,
    pub active: bool,
    /// Covers what is allocated, and is never derived from it.
    pub total: Resources,
    /// The master's view. A pool's total becomes this once nothing allocated is in the way.
    pub target: Resources,
    /// Sorted, with one entry for each framework and role that holds anything.
    #[serde(deserialize_with = "sorted")]
    pub allocations: Vec<Allocation>,
}

impl Agent {
    pub(super) fn new(epoch: Epoch, total: Resources, target: Resources) -> Self {
        Self { epoch, active: true, total, target, allocations: Vec::new() }
    }

    /// The sum of the allocations.
    pub fn allocated(&self) -> Result<Resources> {
        Ok(self.allocations.iter().try_fold(Resources::new(), |sum, it| sum.plus(&it.resources))?)
    }

    pub(super) fn held_by(&self, framework: FrameworkId) -> Vec<Allocation> {
        self.allocations.iter().filter(|held| held.framework == framework).cloned().collect()
    }

    pub(super) fn holds_for(&self, framework: FrameworkId) -> bool {
        self.allocations.iter().any(|held| held.framework == framework)
    }

    pub(crate) fn held(&self, framework: FrameworkId, role: &Role) -> Resources {
        let position = self.position(framework, role);
        position.map(|at| self.allocations[at].resources.clone()).unwrap_or_default()
    }

    pub(super) fn set_held(&mut self, framework: FrameworkId, role: &Role, resources: Resources) {
        match (self.position(framework, role), resources.is_empty()) {
            (Ok(at), true) => drop(self.allocations.remove(at)),
            (Ok(at), false) => self.allocations[at].resources = resources,
            (Err(_), true) => {}
            (Err(at), false) => {
                self.allocations.reserve_exact(1);
                self.allocations
                    .insert(at, Allocation { framework, role: role.clone(), resources });
            }
        }
    }

    fn position(&self, framework: FrameworkId, role: &Role) -> Result<usize, usize> {
        self.allocations
            .binary_search_by(|held| (held.framework, &held.role).cmp(&(framework, role)))
    }

    /// What a cycle may grant: whatever is free in both total and target, and each shared volume
    /// that both have.
    pub(super) fn free(&self, allocator: &Allocator, seams: Seams) -> Result<Resources> {
        let mut offerable = self.target.intersection(&self.total);
        let mut taken = self.allocated()?.unshared();
        seams(Seam::Free { allocator, agent: self, offerable: &mut offerable, taken: &mut taken });
        Ok(offerable.saturating_sub(&taken))
    }
}

impl Allocator {
    pub(super) fn add_agent(
        &mut self,
        id: AgentId,
        agent: Agent,
        used: &[Allocation],
    ) -> Result<Outcome> {
        check!(!self.agents.contains_key(&id), "{id} is added twice");
        self.copy_target(id, &agent.target)?;
        // What one framework uses under one role counts as one grant, however it is listed.
        let mut merged = agent.clone();
        for Allocation { framework, role, resources } in used {
            let mut held = merged.held(*framework, role);
            held.add(resources)?;
            merged.set_held(*framework, role, held);
        }
        self.agents.insert(id, agent);
        for held in &merged.allocations {
            self.charge(id, held)?;
        }
        self.settle(id)?;
        Ok(if used.is_empty() { Outcome::AgentAdded } else { Outcome::AgentAddedWithUse })
    }

    pub(super) fn remove_agent(&mut self, id: AgentId) -> Result<Outcome> {
        let allocations = self.agent(id)?.allocations.clone();
        allocations.iter().try_for_each(|held| self.release(id, held))?;
        self.copy_target(id, &Resources::new())?;
        self.agents.remove(&id);
        self.unsettled.remove(&id);
        self.filters.clear_agent(id);
        Ok(if allocations.is_empty() {
            Outcome::AgentRemoved
        } else {
            Outcome::AgentRemovedWithUse
        })
    }

    pub(super) fn set_agent_active(&mut self, id: AgentId, active: bool) -> Result<Outcome> {
        self.agent_mut(id)?.active = active;
        Ok(if active { Outcome::AgentActivated } else { Outcome::AgentDeactivated })
    }

    /// The first phase of a change of total. What the new target lacks may be on offer, in use or
    /// in a grant on its way to the master. So the total stays as it is until all of that is back.
    pub(super) fn set_target(
        &mut self,
        id: AgentId,
        epoch: Epoch,
        target: Resources,
    ) -> Result<Outcome> {
        let agent = self.agent_mut(id)?;
        (agent.epoch, agent.target) = (epoch, target.clone());
        self.copy_target(id, &target)?;
        Ok(if self.settle(id)? { Outcome::TargetReached } else { Outcome::TargetWaits })
    }

    pub(super) fn replace_total(
        &mut self,
        id: AgentId,
        epoch: Epoch,
        pool: &Pool,
        total: &Resources,
    ) -> Result<Outcome> {
        let agent = self.agent_mut(id)?;
        agent.epoch = epoch;
        agent.total = agent.total.with_pool(pool, total)?;
        agent.target = agent.target.with_pool(pool, total)?;
        let target = agent.target.clone();
        self.copy_target(id, &target)?;
        self.settle(id)?;
        Ok(Outcome::TotalReplaced)
    }

    /// The second phase: each pool whose target covers what is allocated from it takes the target
    /// as its total. Returns whether all pools have.
    pub(super) fn settle(&mut self, id: AgentId) -> Result<bool> {
        let agent = self.agent_mut(id)?;
        let allocated = agent.allocated()?;
        agent.total = agent.total.drained_to(&agent.target, &allocated)?;
        let is_settled = agent.target.covers(&allocated);
        if is_settled {
            self.unsettled.remove(&id);
        } else {
            self.unsettled.insert(id);
        }
        Ok(is_settled)
    }

    /// Follows a release.
    pub(super) fn continue_drain(&mut self, id: AgentId, out: &mut Out) -> Result {
        if self.unsettled.contains(&id) && self.settle(id)? {
            out.note(Outcome::DrainEnded);
        }
        Ok(())
    }

    pub(crate) fn agent(&self, id: AgentId) -> Result<&Agent> {
        self.agents.get(&id).ok_or_else(|| FailedCheck(format!("{id} is unknown")))
    }

    pub(crate) fn agent_mut(&mut self, id: AgentId) -> Result<&mut Agent> {
        self.agents.get_mut(&id).ok_or_else(|| FailedCheck(format!("{id} is unknown")))
    }
}

/// Ids may have been renamed on the way, as a symmetry reduction does.
fn sorted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Allocation>, D::Error> {
    let mut allocations = Vec::deserialize(deserializer)?;
    allocations.sort();
    Ok(allocations)
}
