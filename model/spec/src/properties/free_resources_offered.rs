use crate::prelude::*;

/// If a cycle would grant nothing, no free resource could go to a framework within limits and
/// headroom. The master has each framework's roles and suppressions as its calls left them.
///
/// Exempt: a deactivated agent, and one on which the framework has set a filter since it last
/// revived. Under minimum sizes, a resource that reaches none of them by itself.
pub const PROPERTY: Property = Property {
    name: "free-resources-offered",
    kind: Kind::AtQuiescence,
    summary: "No free resource is withheld from a framework that may have it",
    steps: &[],
    states: &[State::Cluster(are_offered)],
};

fn are_offered(cluster: &Cluster) -> Judgement {
    let Cluster { master, machines, frameworks, next_cycle, min_allocatable: sizes } = cluster;
    profiles_follow_the_calls(master, frameworks)?;
    let NextCycle::Repeats(repeated) = next_cycle else { return Ok(Judged::Holds) };
    for machine in machines.iter().filter(|it| !master.registry.deactivated.contains(&it.id)) {
        let Some(record) = machine.record().filter(|record| record.connected) else { continue };
        let offered = record.offers.values().map(|offer| &offer.resources);
        let granted = repeated.iter().filter(|it| it.0 == machine.id).map(|it| &it.1);
        let taken = sum(offered.chain(really_used(machine)))?.unshared();
        let free = real_total(machine)?.saturating_sub(&taken).saturating_sub(&sum(granted)?);
        for resource in &free {
            for (framework, role) in takers(frameworks, machine.id, resource) {
                let is_enough = |part: Resource| {
                    let part = Resources::from(part);
                    sizes.is_empty() || sizes.iter().any(|size| part.has_at_least(size))
                };
                if quota_allows(master, role, resource)?.is_some_and(is_enough) {
                    let (agent, free) = (machine.id, Resources::from(resource.clone()));
                    return Err(FailedCheck(format!(
                        "{agent}: {free} is free and {framework} may have it as {role}, but no cycle \
                         grants it"
                    )));
                }
            }
        }
    }
    Ok(Judged::Nothing)
}

fn profiles_follow_the_calls(master: &Master, frameworks: &Frameworks) -> Result {
    for (id, history) in frameworks.subscribed() {
        let held = master.frameworks.get(&id).and_then(|record| record.profile.as_ref());
        check!(
            held == Some(&history.profile),
            "{id}: its calls leave it with {}, but the master has {}",
            described(&history.profile),
            held.map_or("no such framework".to_owned(), described)
        );
    }
    Ok(())
}

fn real_total(machine: &Machine) -> Result<Resources> {
    let own = machine.agent.stored.target.filter(|resource| resource.provider().is_none());
    sum(machine.providers.iter().map(|(provider, _)| &provider.total).chain([&own]))
}

fn really_used<'a>(machine: &'a Machine) -> impl Iterator<Item = &'a Resources> {
    let running = machine.providers.iter().flat_map(|(provider, _)| provider.running.values());
    let inputs = running.filter_map(|spec| Some(&spec.holds.as_ref()?.resources));
    live_tasks(&machine.agent.stored).map(|task| &task.spec.resources).chain(inputs)
}

/// By the frameworks' own calls, whatever master and allocator have made of them.
fn takers<'a>(
    frameworks: &'a Frameworks,
    agent: AgentId,
    resource: &'a Resource,
) -> impl Iterator<Item = (FrameworkId, &'a Role)> {
    let open = frameworks.subscribed().filter(move |(_, it)| !it.filtered.contains(&agent));
    open.flat_map(move |(id, FrameworkHistory { profile, .. })| {
        let roles = profile.roles.difference(&profile.suppressed);
        let resource = Resources::from(resource.clone());
        let wanting = roles.filter(move |role| objection(profile, role, &resource).is_none());
        wanting.map(move |role| (id, role))
    })
}

/// As much of the resource as the role may be given, if any.
fn quota_allows(master: &Master, role: &Role, resource: &Resource) -> Result<Option<Resource>> {
    let quotas: &Quotas = &master.registry.quotas;
    let Some(amount) = resource.amount().filter(|_| is_common(resource) && !quotas.is_empty())
    else {
        return Ok(Some(resource.clone()));
    };
    let mut usage = Usage::default();
    for record in master.agents.values() {
        let held = held_at_master(record)?;
        let held = held.iter().map(|((_, role), resources)| (role, resources));
        usage.add_agent(&record.view, &record.view, held.collect())?;
    }
    let name = resource.name();
    let surplus = usage.free.get(name).saturating_sub(usage.shortfalls(quotas).get(name));
    let room = usage.room(quotas, &role.top_level(), name).unwrap_or(surplus);
    // As in Mesos, a guarantee gives a claim to the role itself, and not to those below it.
    let allowed = surplus.min(room).max(usage.shortfall(quotas, role).get(name));
    let is_allowed = if resource.is_divisible() { !allowed.is_zero() } else { allowed >= amount };
    Ok(is_allowed.then(|| resource.with_amount(allowed.min(amount))))
}
