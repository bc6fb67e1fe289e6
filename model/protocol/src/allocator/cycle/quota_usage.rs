//! Quota through one cycle: what each role may still take, and what is held back for guarantees.

use super::{Seam, Seams};
use crate::allocator::Allocator;
use crate::allocator::quota_sorter::is_common;
use crate::ids::AgentId;
use crate::outbox::Result;
use crate::quota::Quota;
use crate::resources::{Quantities, Resources};
use crate::role::Role;

/// Where a [`QuotaUsage`] has a top-level role's quota.
pub(super) type QuotaIndex = usize;

struct Allowance {
    role: Role,
    quota: Quota,
    consumed: Quantities,
}

/// All of it counts only unreserved, non-revocable scalars, but for what a role has consumed.
pub struct QuotaUsage {
    /// Sorted by role.
    allowances: Vec<Allowance>,
    /// The sum of the unmet guarantees.
    pub(crate) required: Quantities,
    /// What is free in the cluster.
    pub(crate) available: Quantities,
}

impl QuotaUsage {
    pub(super) fn new(allocator: &Allocator, agents: &[AgentId], seams: Seams) -> Result<Self> {
        let (mut allowances, mut required) = (Vec::new(), Quantities::new());
        let mut available = available_headroom(allocator, seams)?;
        for (role, quota) in allocator.quotas.iter() {
            let mut consumed = allocator.quota_sorter.consumed(role);
            seams(Seam::Quota {
                allocator,
                agents,
                role,
                quota,
                consumed: &mut consumed,
                headroom: &mut available,
            });
            required.add(&quota.guarantees.saturating_sub(&consumed));
            allowances.push(Allowance { role: role.clone(), quota: quota.clone(), consumed });
        }
        Ok(Self { allowances, required, available })
    }

    /// The quota whose limits bind `role`: that of its top-level role.
    pub fn find(&self, role: &Role, seams: Seams) -> Option<QuotaIndex> {
        let mut top = role.top_level();
        seams(Seam::QuotaOf { role, holder: &mut top });
        self.allowances.binary_search_by(|allowance| allowance.role.cmp(&top)).ok()
    }

    pub fn has_limits(&self) -> bool {
        self.allowances.iter().any(|allowance| !allowance.quota.limits.is_empty())
    }

    pub fn has_unmet_guarantee(&self) -> bool {
        !self.required.is_empty()
    }

    pub fn unmet_guarantee(&self, quota: Option<QuotaIndex>) -> Quantities {
        let allowance = quota.map(|quota| &self.allowances[quota]);
        allowance.map(|it| it.quota.guarantees.saturating_sub(&it.consumed)).unwrap_or_default()
    }

    /// As much of `wanted` as the role's limits allow, once it has taken `first`.
    pub fn within_limits(
        &self,
        quota: Option<QuotaIndex>,
        first: &Quantities,
        wanted: &Quantities,
    ) -> Quantities {
        let mut allowed = wanted.clone();
        if let Some(Allowance { quota, consumed, .. }) = quota.map(|quota| &self.allowances[quota])
        {
            for (name, limit) in quota.limits.iter() {
                let left = limit.saturating_sub(consumed.get(name)).saturating_sub(first.get(name));
                allowed.set(name, left.min(wanted.get(name)));
            }
        }
        allowed
    }

    /// As much of `wanted` as the unmet guarantees can spare.
    pub fn within_surplus(&self, wanted: &Quantities) -> Quantities {
        if self.required.is_empty() {
            return wanted.clone();
        }
        wanted.intersection(&self.available.saturating_sub(&self.required))
    }

    /// `guaranteed` is the part of the grant that was chosen to meet the role's guarantee.
    pub fn spend(&mut self, quota: Option<QuotaIndex>, grant: &Resources, guaranteed: &Quantities) {
        let taken = grant.quantities_where(is_common);
        if let Some(quota) = quota {
            self.allowances[quota].consumed.add(&taken);
        }
        self.required = self.required.saturating_sub(guaranteed);
        self.available = self.available.saturating_sub(&taken);
    }
}

/// The free unreserved non-revocable scalars in the cluster.
fn available_headroom(allocator: &Allocator, seams: Seams) -> Result<Quantities> {
    let (mut present, mut taken) = allocator.quota_sorter.common();
    // On an unsettled agent, target less allocated is not what is free. Mesos also counts
    // against the headroom whatever is allocated beyond a total that has shrunk under it.
    for &id in allocator.unsettled.iter() {
        let agent = allocator.agent(id)?;
        let allocated = agent.allocated()?;
        taken.add(&agent.target.quantities_where(is_common));
        present.add(&allocated.quantities_where(is_common));
        present.add(&agent.free(allocator, seams)?.quantities_where(is_common));
        taken.add(&allocated.once().saturating_sub(&agent.total).quantities());
    }
    Ok(present.saturating_sub(&taken))
}
