//! What each step of the allocator must respect.

use std::collections::BTreeMap;

use reckon_protocol::allocator::{
    Agent, Allocation, Allocator, Call, Effect, Filter, Grant, Input, Profile,
};
use reckon_protocol::check;
use reckon_protocol::ids::AgentId;
use reckon_protocol::outbox::{FailedCheck, Result};

use super::quota::{Change, Usage};
use super::sums::{objection, shown, sum};
use super::{Findings, Judged, Judgement, Property, Step, fair_order};

type AllocatorStep<'a> = Step<'a, Allocator, Input, Effect>;

pub fn allocator_step(step: &AllocatorStep<'_>) -> Findings {
    let mut findings = Findings::of_checks("allocator", step.out);
    if step.out.failure.is_some() {
        return findings;
    }
    let mut granted = BTreeMap::<AgentId, Vec<&Allocation>>::new();
    let grants = Vec::from_iter(step.out.effects.iter().filter_map(|effect| match effect {
        Effect::Grant(grant) => Some(grant),
        Effect::StartTimer { .. } => None,
    }));
    for grant in &grants {
        findings.add(Property::OffersValid, is_wanted(step.before, grant));
        granted.entry(grant.agent).or_default().push(&grant.allocation);
        let party = (grant.agent, grant.allocation.framework);
        let is_passed = |it: &Filter| (it.agent, it.refused.framework) == party;
        findings.witness(Property::FilterPassed, step.before.filters().any(is_passed));
    }
    if let Some(first) = grants.first() {
        findings.add(Property::FairOrder, fair_order::is_kept(step.before, &grants));
        let is_elsewhere = |it: &&Grant| {
            it.agent != first.agent && it.allocation.framework == first.allocation.framework
        };
        findings.witness(Property::CycleSpansAgents, grants.iter().any(is_elsewhere));
    }
    for (&agent, grants) in &granted {
        findings.add(Property::NoDoubleUse, were_free(step.before, agent, grants));
    }
    if !granted.is_empty() && !step.before.quotas().is_empty() {
        let judged = judge_quota(step, &mut findings);
        findings.add(Property::QuotaLimitRespected, judged.map(|()| Judged::Nothing));
    }
    match step.input {
        Input::Expire(filter) => {
            let [was_set, is_set] =
                [step.before, step.after].map(|it| it.filters().any(|it| it == filter));
            findings.witness(Property::FilterEnds, was_set && !is_set);
        }
        Input::Cycle { ties, .. } => {
            let is_chosen = ties.0.iter().any(|&choice| choice > 0);
            findings.witness(Property::TieBroken, is_chosen && !granted.is_empty());
        }
        Input::Call(Call::Recover { agent, .. }) => {
            let waits =
                |it: &Allocator| it.agents().get(agent).is_some_and(|it| it.total != it.target);
            findings.witness(Property::DrainEnds, waits(step.before) && !waits(step.after));
        }
        _ => {}
    }
    findings
}

fn record(allocator: &Allocator, agent: AgentId) -> Result<&Agent> {
    let unknown =
        || FailedCheck(format!("{agent}: it is granted from, but the allocator lacks it"));
    allocator.agents().get(&agent).ok_or_else(unknown)
}

fn is_wanted(allocator: &Allocator, grant: &Grant) -> Judgement {
    let (agent, Allocation { framework, role, resources }) = (grant.agent, &grant.allocation);
    let is_filtered = allocator.filters().any(|filter| {
        let refused = &filter.refused;
        (filter.agent, refused.framework, &refused.role) == (agent, *framework, role)
            && refused.resources.contains(resources)
    });
    let why = match allocator.frameworks().get(framework).filter(|it| it.active) {
        _ if allocator.is_paused() => Some("the allocator is paused"),
        _ if !record(allocator, agent)?.active => Some("the agent is not active"),
        _ if resources.is_empty() => Some("no grant may be empty"),
        _ if is_filtered => Some("it has a filter against that"),
        None => Some("it is not active"),
        Some(it) if it.profile.suppressed.contains(role) => Some("it has suppressed that role"),
        Some(it) if is_too_small(allocator, &it.profile, &grant.allocation) => {
            Some("that is less than the minimum allocatable size")
        }
        Some(it) => resources.iter().find_map(|resource| objection(&it.profile, role, resource)),
    };
    why.map_or(Ok(Judged::Holds), |why| {
        let resources = shown(resources);
        Err(FailedCheck(format!(
            "{agent}: {resources} is granted to {framework} as {role}, but {why}"
        )))
    })
}

fn is_too_small(allocator: &Allocator, profile: &Profile, granted: &Allocation) -> bool {
    let own = profile.min_allocatable.get(&granted.role);
    let sizes = own.unwrap_or(&allocator.options().min_allocatable);
    !sizes.is_empty() && !sizes.iter().any(|size| granted.resources.has_at_least(size))
}

/// One grant is taken off after the other, because a sum of ranges forgets what it holds twice.
fn were_free(allocator: &Allocator, agent: AgentId, grants: &[&Allocation]) -> Judgement {
    let record = record(allocator, agent)?;
    let allocated = sum(record.allocations.iter().map(|it| &it.resources))?;
    let mut free = record.target.saturating_sub(&allocated.unshared());
    for Allocation { framework, resources, .. } in grants {
        check!(
            free.covers(resources),
            "{agent}: {resources} is granted to {framework}, but the target is {}, of which {} is free",
            shown(&record.target),
            shown(&free)
        );
        free = free.saturating_sub(&resources.unshared());
    }
    Ok(Judged::Holds)
}

fn judge_quota(step: &AllocatorStep<'_>, findings: &mut Findings) -> Result {
    let (before, after) = (Usage::of_allocator(step.before)?, Usage::of_allocator(step.after)?);
    let change = Change { quotas: step.before.quotas(), before, after };
    findings.add(Property::QuotaLimitRespected, change.respects_limits());
    findings.add(Property::QuotaHeadroomKept, change.keeps_headroom());
    findings.witness(Property::GuaranteeMet, change.meets_a_guarantee());
    findings.witness(Property::LimitReached, change.reaches_a_limit());
    Ok(())
}
