use reckon_protocol::allocator::{Filter, Input};

use crate::prelude::*;

/// After any cycle, nothing is left on its agents that an active framework may have within limits and
/// headroom. At rest, the allocator has as free all that really is, and has each framework as its
/// calls left it.
///
/// Exempt: a deactivated agent. What lies within a filter that the framework has asked for, or
/// reaches no minimum size. As in Mesos, headroom that a sub-role's grant sets free waits for the
/// next cycle.
pub const PROPERTY: Property = Property {
    name: "free-resources-offered",
    kind: Kind::AtQuiescence,
    summary: "No free resource is withheld from a framework that may have it",
    steps: &[Step::Cycle(leaves_nothing_over)],
    states: &[State::Cluster(allocator_is_ready)],
};

fn leaves_nothing_over(step: &AllocatorStep) -> Judgement {
    let (before, after) = (step.before, step.after);
    let agents = match step.input {
        Input::Cycle { agents, .. } => agents.clone(),
        Input::ShuffledCycle { .. } => after.agents().keys().copied().collect(),
        Input::Call(_) | Input::Expire(_) => Vec::new(),
    };
    let mut granted = BTreeMap::<AgentId, Resources>::new();
    for grant in step.grants() {
        granted.entry(grant.agent).or_default().add(&grant.allocation.resources.shared())?;
    }
    let (mut allowance, mut judged) = (None, Judged::Nothing);
    for id in agents.into_iter().filter(|_| !before.is_paused()) {
        let Some(agent) = after.agents().get(&id).filter(|agent| agent.active) else { continue };
        let left = free_in(agent)?.saturating_sub(&granted.remove(&id).unwrap_or_default());
        judged = Judged::Holds;
        if left.is_empty() {
            continue;
        }
        let (allowance, filters) = match &mut allowance {
            Some(known) => known,
            unknown => unknown.insert((Allowance::after(step)?, filters_of(after))),
        };
        let needs_gpus = after.options().reserves_gpu_agents
            && agent.target.iter().any(|it| it.name() == "gpus");
        for (&framework, it) in after.frameworks().iter().filter(|(_, it)| it.active) {
            let profile = &it.profile;
            let roles = profile.roles.difference(&profile.suppressed);
            for role in roles.filter(|_| !needs_gpus || profile.capabilities.gpus) {
                let part = allowance.cut(role, &usable(profile, role, &left))?;
                let sizes =
                    profile.min_allocatable.get(role).unwrap_or(&after.options().min_allocatable);
                let mut filters = filters.get(&(id, framework)).into_iter().flatten();
                check!(
                    part.is_empty()
                        || !(sizes.is_empty() || sizes.iter().any(|size| part.has_at_least(size)))
                        || filters
                            .any(|it| it.refused.role == *role
                                && it.refused.resources.contains(&part)),
                    "{id}: {part} is free and {framework} may have it as {role}, but a cycle leaves it"
                );
            }
        }
    }
    Ok(judged)
}

fn free_in(agent: &allocator::Agent) -> Result<Resources> {
    let held = sum(agent.allocations.iter().map(|it| &it.resources))?;
    Ok(agent.total.intersection(&agent.target).saturating_sub(&held.unshared()))
}

fn usable(profile: &Profile, role: &Role, free: &Resources) -> Resources {
    free.filter(|it| objection(profile, role, &it.clone().into()).is_none())
}

fn filters_of(allocator: &Allocator) -> BTreeMap<(AgentId, FrameworkId), Vec<&Filter>> {
    let mut filters = BTreeMap::<_, Vec<_>>::new();
    allocator
        .filters()
        .for_each(|it| filters.entry((it.agent, it.refused.framework)).or_default().push(it));
    filters
}

/// What quota still allows at the end of a cycle.
struct Allowance<'a> {
    quotas: &'a Quotas,
    usage: Usage,
    surplus: Quantities,
}

impl<'a> Allowance<'a> {
    fn after(step: &AllocatorStep<'a>) -> Result<Self> {
        let quotas = step.after.quotas();
        let usage =
            if quotas.is_empty() { Usage::default() } else { Usage::of_allocator(step.after)? };
        let mut needed = usage.shortfalls(quotas);
        for Allocation { role, resources, .. } in step.grants().map(|grant| &grant.allocation) {
            if let Some(quota) = quotas.get(&role.top_level()).filter(|_| !role.is_top_level()) {
                needed.add(&resources.quantities_where(is_common).intersection(&quota.guarantees));
            }
        }
        Ok(Self { quotas, surplus: usage.free.saturating_sub(&needed), usage })
    }

    /// As much of the resources as the role may be given.
    fn cut(&self, role: &Role, resources: &Resources) -> Result<Resources> {
        let (mut taken, mut parts) = (Quantities::new(), Vec::new());
        for resource in resources {
            let is_counted = is_common(resource) && !self.quotas.is_empty();
            let Some(amount) = resource.amount().filter(|_| is_counted) else {
                parts.push(resource.clone());
                continue;
            };
            let (name, surplus) = (resource.name(), self.surplus.get(resource.name()));
            let room = self.usage.room(self.quotas, &role.top_level(), name).unwrap_or(surplus);
            // As in Mesos, a guarantee gives a claim to the role itself, and not to those below it.
            let allowed = surplus.min(room).max(self.usage.shortfall(self.quotas, role).get(name));
            let size = allowed.saturating_sub(taken.get(name)).min(amount);
            if resource.is_divisible() || size == amount {
                taken.add(&Quantities::from_iter([(name, size)]));
                parts.push(resource.with_amount(size));
            }
        }
        Ok(Resources::sum(parts)?)
    }
}

fn allocator_is_ready(Cluster { allocator, machines, frameworks }: &Cluster) -> Judgement {
    for (id, history) in frameworks.subscribed() {
        let held = allocator.frameworks().get(&id).filter(|it| it.active).map(|it| &it.profile);
        check!(
            held == Some(&history.profile),
            "{id}: its calls leave it with {}, but the allocator has {}",
            described(&history.profile),
            held.map_or("no such active framework".to_owned(), described)
        );
        for Filter { agent, refused, .. } in
            allocator.filters().filter(|it| it.refused.framework == id)
        {
            let (resources, is_asked) = (&refused.resources, history.filtered.contains(agent));
            check!(is_asked, "{agent}: {id} wants all offers, but a filter holds {resources} back");
        }
    }
    all(machines.iter().map(|machine| knows_what_is_free(allocator, machine, frameworks)))
}

fn knows_what_is_free(
    allocator: &Allocator,
    machine: &Machine,
    frameworks: &Frameworks,
) -> Judgement {
    let agent = machine.id;
    if machine.is_gone() || machine.master.registry.deactivated.contains(&agent) {
        return Ok(Judged::Nothing);
    }
    let offered =
        machine.record().into_iter().flat_map(|it| it.offers.values().map(|it| &it.resources));
    let taken = sum(offered.chain(really_used(machine)))?.unshared();
    let known = allocator.agents().get(&agent).filter(|it| it.active && !allocator.is_paused());
    let known = known.map(free_in).transpose()?.unwrap_or_default();
    let withheld = real_total(machine)?.saturating_sub(&taken).saturating_sub(&known);
    for (framework, FrameworkHistory { profile, .. }) in frameworks.subscribed() {
        for role in profile.roles.difference(&profile.suppressed) {
            let free = usable(profile, role, &withheld);
            check!(
                free.is_empty(),
                "{agent}: {free} is free and {framework} may have it as {role}, but no cycle grants it"
            );
        }
    }
    Ok(Judged::Holds)
}

fn real_total(machine: &Machine) -> Result<Resources> {
    let own = machine.agent.stored.target.filter(|resource| resource.provider().is_none());
    sum(machine.providers.iter().map(|(provider, _)| &provider.total).chain([&own]))
}

fn really_used<'a>(machine: &'a Machine) -> impl Iterator<Item = &'a Resources> {
    let converting = machine.providers.iter().flat_map(|(provider, _)| provider.running.values());
    let inputs = converting.filter_map(|spec| Some(&spec.holds.as_ref()?.resources));
    let running =
        machine.history.running.iter().filter_map(|id| machine.agent.stored.tasks.get(id));
    running.map(|task| &task.spec.resources).chain(inputs)
}
