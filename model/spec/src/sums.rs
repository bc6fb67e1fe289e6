//! Sums that several properties share.

use std::collections::{BTreeMap, BTreeSet};

use reckon_protocol::agent::{Checkpoint, Task};
use reckon_protocol::allocator::{Allocation, Capabilities, Profile};
use reckon_protocol::ids::FrameworkId;
use reckon_protocol::master::{AgentRecord, TaskRecord};
use reckon_protocol::memo::Summand;
use reckon_protocol::messages::OperationSpec;
use reckon_protocol::outbox::Result;
use reckon_protocol::resources::{Resource, ResourceError, Resources};
use reckon_protocol::role::Role;

/// What is held on one agent, by framework and role. No entry is empty.
pub type Held = BTreeMap<(FrameworkId, Role), Resources>;

pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Resources>) -> Result<Resources> {
    Ok(parts.into_iter().try_fold(Resources::new(), Resources::plus)?)
}

/// What `held` has beyond `total`, where a shared volume counts once.
pub fn excess(held: &Resources, total: &Resources) -> Resources {
    held.once().saturating_sub(total)
}

/// Without reservations, volumes and disk sources: what no operation changes.
pub fn bare(resources: &Resources) -> Result<Resources> {
    let bare_part = |part: &Resources| {
        part.map(|resource| {
            let plain = Resource::new(resource.name(), resource.value().clone());
            let plain = if resource.is_revocable() { plain.with_revocable(true) } else { plain };
            resource.provider().map(|provider| plain.with_provider(provider)).unwrap_or(plain)
        })
    };
    Ok(resources.sum_of(bare_part)?)
}

/// The operations that are pending at the master, and hold their input.
pub fn holding_at_master(record: &AgentRecord) -> BTreeSet<OperationSpec> {
    record.operations.sum_of(|it| {
        let is_holding = it.status.is_pending() && it.spec.holds.is_some();
        is_holding.then(|| it.spec.clone()).into_iter().collect()
    })
}

/// As `Held`, but a sum that can be kept up to date as a large collection changes.
type Shares = BTreeMap<(FrameworkId, Role), Result<Resources, ResourceError>>;

fn share(Allocation { framework, role, resources }: &Allocation) -> Shares {
    Shares::from([((*framework, role.clone()), Ok(resources.clone()))])
}

fn held(shares: Shares) -> Result<Held> {
    let is_empty = |sum: &Result<Resources, _>| sum.as_ref().is_ok_and(Resources::is_empty);
    shares.into_iter().filter(|it| !is_empty(&it.1)).map(|(who, sum)| Ok((who, sum?))).collect()
}

fn uses(record: &AgentRecord) -> Shares {
    let of_tasks = record.tasks.sum_of(|TaskRecord { spec, status, .. }| {
        let holder = status.state.is_live().then(|| (spec.id.framework, spec.role.clone()));
        Shares::from_iter(holder.map(|holder| (holder, Ok(spec.resources.clone()))))
    });
    let operations = holding_at_master(record);
    Shares::total(operations.iter().flat_map(|spec| &spec.holds).map(share).chain([of_tasks]))
}

/// The master's live tasks, and the inputs of its pending operations.
pub fn used_at_master(record: &AgentRecord) -> Result<Held> {
    held(uses(record))
}

pub fn offered_at_master(record: &AgentRecord) -> Result<Held> {
    held(record.offers.sum_of(share))
}

/// The master's offers and uses together.
pub fn held_at_master(record: &AgentRecord) -> Result<Held> {
    held(Shares::total([uses(record), record.offers.sum_of(share)]))
}

pub fn live_tasks(stored: &Checkpoint) -> impl Iterator<Item = &Task> {
    stored.tasks.values().filter(|task| task.status.state.is_live())
}

/// What an agent's live tasks use, and what the operations that it has sent on hold.
pub fn used_on_agent(stored: &Checkpoint) -> Result<Resources> {
    let inputs = stored.forwarded.values().filter_map(|spec| Some(&spec.holds.as_ref()?.resources));
    let of_tasks = stored.tasks.sum_of(|task| match task.status.state.is_live() {
        true => Ok(task.spec.resources.clone()),
        false => Ok(Resources::new()),
    });
    sum(inputs.chain([&of_tasks?]))
}

/// Why a framework may not have all these resources under this role, if it may not.
pub fn objection(profile: &Profile, role: &Role, resources: &Resources) -> Option<&'static str> {
    let Capabilities { shared, revocable, refinement, .. } = profile.capabilities;
    let owners: BTreeSet<Role> = resources
        .sum_of(|part| part.iter().filter_map(Resource::reservation_role).cloned().collect());
    let has = |kind: fn(&Resource) -> bool| !resources.select(kind).is_empty();
    let objections = [
        (!profile.roles.contains(role), "it is not subscribed to that role"),
        (owners.iter().any(|it| !role.is_within(it)), "it is another role's"),
        (!shared && has(Resource::is_shared), "it cannot use shared volumes"),
        (!revocable && has(Resource::is_revocable), "it cannot use revocable resources"),
        (
            !refinement && has(|it| it.reservations().len() > 1),
            "it cannot use refined reservations",
        ),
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
