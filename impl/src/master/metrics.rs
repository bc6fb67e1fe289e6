//! `/metrics/snapshot` and GET_METRICS.

use std::collections::BTreeMap;

use reckon_protocol::master::RegistryStatus;
use reckon_protocol::messages::TaskState;
use reckon_protocol::resources::{Amount, Quantities};
use reckon_wire::metrics::{GAUGED, allocated_gauge, limit_gauge, total_gauge};

use super::Host;
use super::pages::USUAL_SCALARS;
use super::usage::Sum;
use crate::clock;

impl Host {
    pub(super) fn metrics(&self) -> BTreeMap<String, f64> {
        let master = &self.node.master;
        let active = master.agents.keys().filter(|&&it| master.is_active(it)).count();
        let subscribed = master.frameworks.values().filter(|it| it.connected).count();
        let statuses = master.registry.agents.values();
        let tasks = |state| self.tasks.present().filter(|it| it.state() == state).count();
        let counts = [
            ("elected", 1),
            ("slaves_active", active),
            ("slaves_inactive", master.agents.len() - active),
            (
                "slaves_unreachable",
                statuses.filter(|it| **it == RegistryStatus::Unreachable).count(),
            ),
            ("frameworks_active", subscribed),
            ("frameworks_inactive", self.frameworks.len().saturating_sub(subscribed)),
            ("outstanding_offers", master.agents.values().map(|it| it.offers.len()).sum()),
            ("tasks_staging", tasks(TaskState::Staging)),
            ("tasks_running", tasks(TaskState::Running)),
            ("messages_decline_offers", self.declines),
            ("messages_launch_tasks", self.accepts),
        ];
        let mut metrics = BTreeMap::new();
        let mut set = |name: &str, value| metrics.insert(format!("master/{name}"), value);
        for (name, count) in counts {
            set(name, count as f64);
        }
        set("uptime_secs", clock::now().saturating_sub(self.started).as_secs_f64());
        let [mut total, mut used] = [Quantities::new(), Quantities::new()];
        for agent in master.agents.values() {
            total.add(&agent.view.non_revocable().quantities());
            used.add(&Sum::of(agent.uses()).quantities_where(|it| !it.is_revocable()));
        }
        for name in USUAL_SCALARS {
            set(&format!("{name}_total"), total.get(name).to_f64());
            set(&format!("{name}_used"), used.get(name).to_f64());
        }
        metrics.extend(self.allocator_gauges().into_iter().map(|(name, it)| (name, it.to_f64())));
        metrics
    }

    /// From the allocator's own books, so that an audit can hold them against the master's.
    fn allocator_gauges(&self) -> Vec<(String, Amount)> {
        let allocator = &self.node.allocator;
        let [mut total, mut allocated] = [Quantities::new(), Quantities::new()];
        for agent in allocator.agents().values() {
            total.add(&agent.total.quantities());
            allocated.add(&Sum::of(agent.allocations.clone()).quantities_where(|_| true));
        }
        let of_resources = GAUGED.into_iter().flat_map(|name| {
            [(total_gauge(name), total.get(name)), (allocated_gauge(name), allocated.get(name))]
        });
        let of_quotas = allocator.quotas().iter().flat_map(|(role, quota)| {
            quota.limits.iter().map(|(name, limit)| (limit_gauge(role, name), limit))
        });
        of_resources.chain(of_quotas).collect()
    }
}
