//! `free-resources-offered`: at rest, a cycle grants something if anything free may be granted.

use reckon_protocol::allocator::{Allocator, Effect, Input};
use reckon_protocol::check;
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, FrameworkId};
use reckon_protocol::master::Master;
use reckon_protocol::outbox::{FailedCheck, Outbox, Result};
use reckon_protocol::resources::{Quantities, Resource, Resources};
use reckon_protocol::role::Role;

use super::books::described;
use super::quota::{Quotas, Usage, is_common};
use super::rest::Site;
use super::sums::{held_at_master, live_tasks, objection, sum};
use super::{Judged, Judgement};

/// What the allocator's next cycle would do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NextCycle {
    /// It grants something unshared, so only a later state shows what is withheld for good.
    Progresses,
    /// It grants at most these shared volumes, which stay free however often they are granted.
    Repeats(Vec<(AgentId, Resources)>),
}

impl NextCycle {
    pub fn of(config: &Config, allocator: &Allocator) -> Self {
        let mut out = Outbox::default();
        allocator.clone().step(config, Input::ShuffledCycle { seed: 0 }, &mut out);
        let grants = out.effects.into_iter().filter_map(|effect| match effect {
            Effect::Grant(grant) => Some((grant.agent, grant.allocation.resources)),
            Effect::StartTimer { .. } => None,
        });
        let grants: Vec<_> = grants.collect();
        let has_unshared = grants.iter().any(|(_, it)| !it.iter().all(Resource::is_shared));
        if has_unshared || out.failure.is_some() { Self::Progresses } else { Self::Repeats(grants) }
    }
}

/// With minimum `sizes`, only a resource that reaches one of them by itself is owed to anyone.
pub fn are_offered(
    master: &Master,
    sites: &[Site<'_>],
    cycle: &NextCycle,
    sizes: &[Quantities],
) -> Judgement {
    sites.iter().take(1).try_for_each(Site::profiles_follow_the_calls)?;
    let NextCycle::Repeats(repeated) = cycle else { return Ok(Judged::Holds) };
    for site in sites {
        let Some(record) = site.record().filter(|record| record.connected) else { continue };
        let offered = record.offers.values().map(|offer| &offer.resources);
        let granted = repeated.iter().filter(|it| it.0 == site.id).map(|it| &it.1);
        let taken = sum(offered.chain(site.really_used()))?.unshared();
        let free = site.real_total()?.saturating_sub(&taken).saturating_sub(&sum(granted)?);
        for resource in &free {
            for (framework, role) in site.takers(resource) {
                let is_enough = |part: Resource| {
                    let part = Resources::from(part);
                    sizes.is_empty() || sizes.iter().any(|size| part.has_at_least(size))
                };
                if quota_allows(master, role, resource)?.is_some_and(is_enough) {
                    let (agent, free) = (site.id, Resources::from(resource.clone()));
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

impl Site<'_> {
    fn profiles_follow_the_calls(&self) -> Result {
        for (id, diary) in self.diaries.iter().filter(|(_, diary)| diary.subscribed) {
            let held = self.master.frameworks.get(id).and_then(|record| record.profile.as_ref());
            check!(
                held == Some(&diary.profile),
                "{id}: its calls leave it with {}, but the master has {}",
                described(&diary.profile),
                held.map_or("no such framework".to_owned(), described)
            );
        }
        Ok(())
    }

    fn real_total(&self) -> Result<Resources> {
        let own = self.agent.stored.target.filter(|resource| resource.provider().is_none());
        sum(self.providers.iter().map(|(provider, _)| &provider.total).chain([&own]))
    }

    fn really_used(&self) -> impl Iterator<Item = &Resources> {
        let running = self.providers.iter().flat_map(|(provider, _)| provider.running.values());
        let inputs = running.filter_map(|spec| Some(&spec.holds.as_ref()?.resources));
        live_tasks(&self.agent.stored).map(|task| &task.spec.resources).chain(inputs)
    }

    /// By the frameworks' own calls, whatever master and allocator have made of them.
    fn takers(&self, resource: &Resource) -> impl Iterator<Item = (FrameworkId, &Role)> {
        let open =
            self.diaries.iter().filter(|(_, it)| it.subscribed && !it.filtered.contains(&self.id));
        open.flat_map(move |&(id, diary)| {
            let profile = &diary.profile;
            let roles = profile.roles.difference(&profile.suppressed);
            roles
                .filter(move |role| objection(profile, role, resource).is_none())
                .map(move |role| (id, role))
        })
    }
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
