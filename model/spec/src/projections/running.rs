//! What really runs for each role, and the limits that it must keep to.

use std::collections::BTreeMap;

use reckon_protocol::agent::Checkpoint;
use reckon_protocol::master::Master;
use reckon_protocol::role::Role;

use crate::history::{AgentHistory, MasterHistory};

/// Thousandths, by top-level role and name.
type Amounts = BTreeMap<(Role, String), u128>;

/// The limits that have held for every allocation so far.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    pub most: Amounts,
    /// Whether they held for all agents together, and not only for each.
    pub are_joint: bool,
}

/// The unreserved, non-revocable scalars of one agent's processes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Running(pub Amounts);

impl Limits {
    pub fn of(master: &Master, history: &MasterHistory) -> Self {
        let mut most = Amounts::new();
        for (role, quota) in
            master.registry.quotas.iter().filter(|it| !history.overridden.contains(it.0))
        {
            let limits = quota.limits.iter();
            most.extend(
                limits.map(|(name, it)| ((role.clone(), name.into()), it.thousandths().into())),
            );
        }
        Self { most, are_joint: !history.has_lost_sight }
    }
}

impl Running {
    pub fn of(stored: &Checkpoint, history: &AgentHistory) -> Self {
        let mut used = Amounts::new();
        for task in history.running.iter().filter_map(|id| stored.tasks.get(id)) {
            for resource in task.spec.resources.iter().filter(|it| super::is_common(it)) {
                let key = (task.spec.role.top_level(), resource.name().into());
                *used.entry(key).or_default() +=
                    resource.amount().map_or(0, |it| it.thousandths().into());
            }
        }
        Self(used)
    }
}
