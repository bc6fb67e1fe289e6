//! The non-revocable totals behind quota and headroom.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::collections::Map;
use crate::ids::AgentId;
use crate::outbox::Result;
use crate::resources::{Quantities, Resource, Resources};
use crate::role::Role;
use crate::sorter::Total;

/// Whether a scalar could serve any role's guarantee. Only such scalars are held back.
pub(super) fn is_common(resource: &Resource) -> bool {
    !resource.is_reserved() && !resource.is_revocable()
}

/// The sorter of MESOS-5698. It orders nobody, since Mesos 1.11 takes the order of roles from
/// the role sorter in both stages. It counts what frameworks hold before they are added, too.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QuotaSorter {
    total: Total,
    reserved: Sums,
    allocated: Sums,
}

/// Quantities for each top-level role, none of them empty, and their sum.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Sums {
    roles: Map<Role, Quantities>,
    all: Quantities,
}

impl Sums {
    fn add(&mut self, role: &Role, quantities: &Quantities) {
        if !quantities.is_empty() {
            self.roles.or_default(role.top_level()).add(quantities);
            self.all.add(quantities);
        }
    }

    fn subtract(&mut self, role: &Role, quantities: &Quantities) -> Result {
        if !quantities.is_empty() {
            let role = role.top_level();
            let sum = self.roles.or_default(role.clone());
            let result = sum.subtract(quantities);
            if sum.is_empty() {
                self.roles.remove(&role);
            }
            result.and_then(|()| self.all.subtract(quantities))?;
        }
        Ok(())
    }
}

impl QuotaSorter {
    /// Its copy of the non-revocable part of each agent's target.
    pub fn total(&self) -> &Total {
        &self.total
    }

    /// For each top-level role, what `total` has reserved for its subtree.
    pub fn reserved(&self) -> &Map<Role, Quantities> {
        &self.reserved.roles
    }

    /// For each top-level role, the unreserved non-revocable scalars that its subtree holds.
    pub fn allocated(&self) -> &Map<Role, Quantities> {
        &self.allocated.roles
    }

    /// What counts against a top-level role's quota.
    pub fn consumed(&self, role: &Role) -> Quantities {
        let mut consumed = self.reserved().get(role).cloned().unwrap_or_default();
        if let Some(allocated) = self.allocated().get(role) {
            consumed.add(allocated);
        }
        consumed
    }

    /// The cluster's unreserved non-revocable scalars, and how much of that kind is allocated.
    pub(super) fn common(&self) -> (Quantities, Quantities) {
        (self.total.quantities().saturating_sub(&self.reserved.all), self.allocated.all.clone())
    }

    pub(crate) fn set_total(&mut self, agent: AgentId, total: &Resources) -> Result {
        let total = total.non_revocable();
        for (role, quantities) in reservations(&self.total.set(agent, total.clone())?) {
            self.reserved.subtract(&role, &quantities)?;
        }
        reservations(&total).iter().for_each(|(role, reserved)| self.reserved.add(role, reserved));
        Ok(())
    }

    pub(super) fn charge(&mut self, role: &Role, resources: &Resources) {
        self.allocated.add(role, &resources.quantities_where(is_common));
    }

    pub(super) fn release(&mut self, role: &Role, resources: &Resources) -> Result {
        self.allocated.subtract(role, &resources.quantities_where(is_common))
    }
}

/// The scalars that are reserved for each role.
fn reservations(total: &Resources) -> BTreeMap<Role, Quantities> {
    total.sum_of(|part| {
        let mut reserved = BTreeMap::<Role, Quantities>::new();
        for entry in part.distinct() {
            if let Some((role, amount)) = entry.reservation_role().zip(entry.amount()) {
                let quantity = Quantities::from_iter([(entry.name(), amount)]);
                reserved.entry(role.clone()).or_default().add(&quantity);
            }
        }
        reserved
    })
}
