//! What each role consumes, as quota counts it.

use std::collections::BTreeMap;

use reckon_protocol::allocator::Allocator;
use reckon_protocol::collections::Map;
use reckon_protocol::outbox::Result;
use reckon_protocol::quota::Quota;
use reckon_protocol::resources::{Amount, Quantities, Resource, Resources};
use reckon_protocol::role::Role;

use crate::sums::sum;

pub type Quotas = Map<Role, Quota>;

/// Whether it could serve any role's guarantee.
pub fn is_common(resource: &Resource) -> bool {
    !resource.is_reserved() && !resource.is_revocable()
}

/// A cluster's non-revocable scalars. A subrole counts for its top-level role.
#[derive(Default)]
pub struct Usage {
    pub reserved: BTreeMap<Role, Quantities>,
    /// Unreserved ones only.
    pub allocated: BTreeMap<Role, Quantities>,
    /// Unreserved ones only.
    pub free: Quantities,
}

fn reserved_by_role(resources: &Resources) -> BTreeMap<Role, Quantities> {
    let mut reserved = BTreeMap::<Role, Quantities>::new();
    for resource in resources.distinct() {
        if let Some((role, amount)) = resource.reservation_role().zip(resource.amount()) {
            let quantity = Quantities::from_iter([(resource.name(), amount)]);
            reserved.entry(role.top_level()).or_default().add(&quantity);
        }
    }
    reserved
}

impl Usage {
    pub fn of_allocator(allocator: &Allocator) -> Result<Self> {
        let mut usage = Self::default();
        for agent in allocator.agents().values() {
            let held = agent.allocations.iter().map(|it| (&it.role, &it.resources));
            usage.add_agent(&agent.total, &agent.target, held.collect())?;
        }
        Ok(usage)
    }

    pub fn add_agent(
        &mut self,
        total: &Resources,
        target: &Resources,
        held: Vec<(&Role, &Resources)>,
    ) -> Result {
        for (role, reserved) in target.non_revocable().sum_of(reserved_by_role) {
            self.reserved.entry(role).or_default().add(&reserved);
        }
        for (role, resources) in &held {
            let common = resources.select(is_common).quantities();
            self.allocated.entry(role.top_level()).or_default().add(&common);
        }
        let taken = sum(held.iter().map(|(_, resources)| *resources))?;
        let free = total.intersection(target).saturating_sub(&taken);
        self.free.add(&free.select(is_common).quantities());
        Ok(())
    }

    pub fn consumed(&self, role: &Role) -> Quantities {
        let mut consumed = Quantities::new();
        let parts = [&self.reserved, &self.allocated].into_iter().filter_map(|it| it.get(role));
        parts.for_each(|part| consumed.add(part));
        consumed
    }

    pub fn shortfall(&self, quotas: &Quotas, role: &Role) -> Quantities {
        let guarantees = quotas.get(role).map(|quota| &quota.guarantees);
        guarantees.map(|it| it.saturating_sub(&self.consumed(role))).unwrap_or_default()
    }

    pub fn shortfalls(&self, quotas: &Quotas) -> Quantities {
        let mut all = Quantities::new();
        quotas.keys().for_each(|role| all.add(&self.shortfall(quotas, role)));
        all
    }

    /// How much more the role's limit allows, if it has one.
    pub fn room(&self, quotas: &Quotas, role: &Role, name: &str) -> Option<Amount> {
        let limit = quotas.get(role)?.limits.get(name)?;
        Some(limit.saturating_sub(self.consumed(role).get(name)))
    }
}
