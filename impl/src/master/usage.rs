//! Sums of the master's records, for display only.

use std::collections::{BTreeMap, BTreeSet};

use reckon_protocol::allocator::{Allocation, Weight};
use reckon_protocol::ids::{AgentId, FrameworkId, OfferId};
use reckon_protocol::master::Master;
use reckon_protocol::messages::TaskSpec;
use reckon_protocol::resources::json::{Format, write_resource};
use reckon_protocol::resources::{Amount, Quantities, Resource, Resources};
use reckon_protocol::role::Role;
use serde_json::Value as Json;

/// Resources by the role that they are allocated to.
#[derive(Default)]
pub struct Sum(BTreeMap<Role, Resources>);

impl Sum {
    pub fn of(allocations: impl IntoIterator<Item = Allocation>) -> Self {
        let mut sum = Self::default();
        for Allocation { role, resources, .. } in allocations {
            add(sum.0.entry(role).or_default(), &resources);
        }
        sum
    }

    pub fn entries(&self) -> impl Iterator<Item = Json> {
        self.0.iter().flat_map(|(role, resources)| {
            resources.distinct().map(|resource| write_resource(resource, Some(role), Format::Both))
        })
    }

    /// As in Mesos, a shared volume counts once for each role.
    pub fn quantities_where(&self, counts: fn(&Resource) -> bool) -> Quantities {
        let mut all = Quantities::new();
        self.0.values().for_each(|resources| all.add(&resources.quantities_where(counts)));
        all
    }

    pub fn total(&self) -> Resources {
        total(self.0.values())
    }
}

/// What would overflow is left out of the display.
fn add(sum: &mut Resources, more: &Resources) {
    sum.add(more).ok();
}

pub fn total<'a>(all: impl IntoIterator<Item = &'a Resources>) -> Resources {
    let mut sum = Resources::default();
    all.into_iter().for_each(|resources| add(&mut sum, resources));
    sum
}

pub fn offers_to(master: &Master, id: FrameworkId) -> impl Iterator<Item = (OfferId, &Allocation)> {
    let ids = master.frameworks.get(&id).into_iter().flat_map(|record| record.offers.iter());
    ids.filter_map(|id| Some((*id, master.agents.get(&id.agent)?.offers.get(id)?)))
}

pub fn offered_to(master: &Master, id: FrameworkId) -> Sum {
    Sum::of(offers_to(master, id).map(|(_, offer)| offer.clone()))
}

pub fn used_by(master: &Master, id: FrameworkId) -> Sum {
    let record = master.frameworks.get(&id).into_iter();
    let agents = record.flat_map(|it| it.tasks.values().chain(it.operations.values()));
    let agents = BTreeSet::from_iter(agents).into_iter().filter_map(|it| master.agents.get(it));
    Sum::of(agents.flat_map(|agent| agent.uses()).filter(|it| it.framework == id))
}

/// The quantities count what is held under the roles below too.
#[derive(Default)]
pub struct RoleUsage {
    pub frameworks: BTreeSet<FrameworkId>,
    pub allocated: Quantities,
    pub offered: Quantities,
    pub reserved: Quantities,
    /// What counts against a quota: reservations, and the use of what is not reserved.
    pub consumed: Quantities,
    /// Allocated or offered. Unlike the others, it leaves out ranges and sets.
    pub held_scalars: Quantities,
}

impl RoleUsage {
    pub fn held(&self) -> Quantities {
        let mut held = self.allocated.clone();
        held.add(&self.offered);
        held
    }
}

/// A range or a set counts as the number of its items.
fn sizes(resources: &Resources) -> Quantities {
    let size = |it: &Resource| {
        Amount::from_thousandths(it.value().size().min(Amount::MAX.thousandths().into()) as u64)
    };
    resources.distinct().map(|it| (it.name(), size(it))).collect()
}

/// Every role that has a framework, a reservation, a quota or a weight, and those above it.
pub fn roles(master: &Master) -> BTreeMap<Role, RoleUsage> {
    let mut roles: BTreeMap<Role, RoleUsage> = BTreeMap::new();
    let mut charge = |role: &Role, change: &dyn Fn(&mut RoleUsage)| {
        role.lineage().for_each(|role| change(roles.entry(role).or_default()));
    };
    for role in master.registry.quotas.keys().chain(master.registry.weights.keys()) {
        charge(role, &|_| {});
    }
    for agent in master.agents.values() {
        for ((_, role), resources) in by_holder(agent.uses()) {
            let unreserved =
                resources.quantities_where(|it| !it.is_reserved() && !it.is_revocable());
            charge(&role, &|usage| usage.allocated.add(&sizes(&resources)));
            charge(&role, &|usage| usage.held_scalars.add(&resources.quantities()));
            charge(&role, &|usage| usage.consumed.add(&unreserved));
        }
        for ((_, role), resources) in by_holder(agent.offers.values().cloned()) {
            charge(&role, &|usage| usage.offered.add(&sizes(&resources)));
            charge(&role, &|usage| usage.held_scalars.add(&resources.quantities()));
        }
        for resource in &agent.view {
            let Some(role) = resource.reservation_role() else { continue };
            let quantities = sizes(&resource.clone().into());
            charge(role, &|usage| usage.reserved.add(&quantities));
            charge(role, &|usage| usage.consumed.add(&quantities));
        }
    }
    // A framework stays in a role that it has left for as long as it uses something there.
    let users = master.agents.values().flat_map(|it| it.uses()).map(|it| (it.framework, it.role));
    let subscribers = master.frameworks.iter().flat_map(|(&id, record)| {
        record.profile.iter().flat_map(|it| &it.roles).map(move |role| (id, role.clone()))
    });
    for (id, role) in users.chain(subscribers).filter(|it| !master.completed.contains(&it.0)) {
        role.lineage().for_each(|role| _ = roles.entry(role).or_default());
        roles.entry(role).or_default().frameworks.insert(id);
    }
    roles
}

/// A shared volume then counts once for each framework and role, as in Mesos.
fn by_holder(all: impl Iterator<Item = Allocation>) -> BTreeMap<(FrameworkId, Role), Resources> {
    let mut sums = BTreeMap::new();
    all.for_each(|it| add(sums.entry((it.framework, it.role)).or_default(), &it.resources));
    sums
}

pub fn weight_of(master: &Master, role: &Role) -> f64 {
    master.registry.weights.get(role).unwrap_or(&Weight::ONE).0 as f64 / Weight::ONE.0 as f64
}

/// The framework's live executors.
pub fn executors_of(
    master: &Master,
    id: FrameworkId,
) -> impl Iterator<Item = (AgentId, &TaskSpec)> {
    let ids = master.frameworks.get(&id).into_iter().flat_map(|record| record.tasks.iter());
    let tasks =
        ids.filter_map(|(id, &agent)| Some((agent, master.agents.get(&agent)?.tasks.get(id)?)));
    let live = tasks.filter(|(_, task)| task.spec.is_executor() && task.status.state.is_live());
    live.map(|(agent, task)| (agent, &task.spec))
}
