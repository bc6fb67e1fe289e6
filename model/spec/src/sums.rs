//! Sums that several properties share.

use std::collections::BTreeMap;

use reckon_protocol::agent::{Checkpoint, Task};
use reckon_protocol::allocator::{Capabilities, Profile};
use reckon_protocol::ids::FrameworkId;
use reckon_protocol::master::AgentRecord;
use reckon_protocol::outbox::Result;
use reckon_protocol::resources::{Resource, Resources};
use reckon_protocol::role::Role;

/// What is held on one agent, by framework and role. No entry is empty.
pub type Held = BTreeMap<(FrameworkId, Role), Resources>;

pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Resources>) -> Result<Resources> {
    Ok(Resources::sum(parts.into_iter().flatten().cloned())?)
}

/// What `held` has beyond `total`, where a shared volume counts once.
pub fn excess(held: &Resources, total: &Resources) -> Resources {
    held.once().saturating_sub(total)
}

/// Without reservations, volumes and disk sources: what no operation changes.
pub fn bare(resources: &Resources) -> Result<Resources> {
    Ok(resources.map(|resource| {
        let plain = Resource::new(resource.name(), resource.value().clone());
        let plain = if resource.is_revocable() { plain.with_revocable(true) } else { plain };
        resource.provider().map(|provider| plain.with_provider(provider)).unwrap_or(plain)
    })?)
}

/// The master's live tasks, and the inputs of its pending operations.
pub fn uses(record: &AgentRecord) -> impl Iterator<Item = (FrameworkId, &Role, &Resources)> {
    let tasks = record.tasks.values().filter(|task| task.status.state.is_live());
    let tasks = tasks.map(|task| (task.spec.id.framework, &task.spec.role, &task.spec.resources));
    let pending = record.operations.values().filter(|operation| operation.status.is_pending());
    let inputs = pending.filter_map(|operation| operation.spec.holds.as_ref());
    tasks.chain(inputs.map(|input| (input.framework, &input.role, &input.resources)))
}

/// The master's offers and uses together.
pub fn held_at_master(record: &AgentRecord) -> Result<Held> {
    let offers = record.offers.values().map(|it| (it.framework, &it.role, &it.resources));
    let mut held = Held::new();
    for (framework, role, resources) in offers.chain(uses(record)) {
        held.entry((framework, role.clone())).or_default().add(resources)?;
    }
    held.retain(|_, resources| !resources.is_empty());
    Ok(held)
}

pub fn live_tasks(stored: &Checkpoint) -> impl Iterator<Item = &Task> {
    stored.tasks.values().filter(|task| task.status.state.is_live())
}

/// What an agent's live tasks use, and what the operations that it has sent on hold.
pub fn used_on_agent(stored: &Checkpoint) -> Result<Resources> {
    let inputs = stored.forwarded.values().filter_map(|spec| Some(&spec.holds.as_ref()?.resources));
    sum(live_tasks(stored).map(|task| &task.spec.resources).chain(inputs))
}

/// Why a framework may not have this resource under this role, if it may not.
pub fn objection(profile: &Profile, role: &Role, resource: &Resource) -> Option<&'static str> {
    let Capabilities { shared, revocable, refinement, .. } = profile.capabilities;
    let objections = [
        (!profile.roles.contains(role), "it is not subscribed to that role"),
        (resource.reservation_role().is_some_and(|it| !role.is_within(it)), "it is another role's"),
        (resource.is_shared() && !shared, "it cannot use shared volumes"),
        (resource.is_revocable() && !revocable, "it cannot use revocable resources"),
        (resource.reservations().len() > 1 && !refinement, "it cannot use refined reservations"),
    ];
    objections.into_iter().find_map(|(applies, why)| applies.then_some(why))
}

/// Each key of either list, with what each has under it.
pub fn paired<K: Ord, A, B>(
    first: impl IntoIterator<Item = (K, A)>,
    second: impl IntoIterator<Item = (K, B)>,
) -> impl Iterator<Item = (K, Option<A>, Option<B>)> {
    let mut pairs: BTreeMap<_, _> =
        first.into_iter().map(|(key, a)| (key, (Some(a), None))).collect();
    for (key, b) in second {
        pairs.entry(key).or_insert((None, None)).1 = Some(b);
    }
    pairs.into_iter().map(|(key, (a, b))| (key, a, b))
}
