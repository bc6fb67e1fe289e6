use crate::prelude::*;

/// What really runs on unreserved resources keeps to the limit too. Under quota, a new master waits
/// for four fifths of the agents.
///
/// Exempt: what runs for a role once an operator has set its limit or reserved for it, since neither
/// ends a task. Once an agent has been given up, what runs is judged agent by agent: the others may
/// have filled the limit meanwhile.
pub const PROPERTY: Property = Property {
    name: "quota-limit-respected",
    kind: Kind::Always,
    summary: "No allocation cycle raises a role's consumption above its limit",
    steps: &[Step::Quota(respects_limits), Step::Master(waits_for_most_agents)],
    states: &[State::Running(runs_within_limits)],
};

fn respects_limits(step: &QuotaStep) -> Judgement {
    let mut has_limited = false;
    for (role, quota) in step.quotas.iter() {
        let (gain, consumed) = (step.gain(role), step.after.consumed(role));
        for (name, limit) in quota.limits.iter().filter(|it| !gain.get(it.0).is_zero()) {
            has_limited = true;
            check!(
                consumed.get(name) <= limit,
                "a cycle gives {role} {} more {name}, so it consumes {}, but its limit is {limit}",
                gain.get(name),
                consumed.get(name)
            );
        }
    }
    Ok(Judged::when(has_limited))
}

fn runs_within_limits(limits: &Limits, agents: &[&Running]) -> Judgement {
    all(limits.most.iter().map(|(key @ (role, name), &most)| {
        let each = agents.iter().filter_map(|agent| agent.0.get(key).copied());
        let used = if limits.are_joint { each.sum() } else { each.max().unwrap_or(0) };
        let [shown, limit] = [used, most].map(|thousandths| thousandths as f64 / 1000.0);
        check!(
            used <= most,
            "the processes of {role} use {shown} {name}, but its limit is {limit}"
        );
        Ok(Judged::when(used > 0))
    }))
}

/// A new master cannot know what roles consume on the agents that are not yet back.
fn waits_for_most_agents(step: &MasterStep) -> Judgement {
    let calls = |paused| {
        step.out.effects.contains(&master::Effect::ToAllocator(allocator::Call::SetPaused(paused)))
    };
    let Master { registry, agents, .. } = step.after;
    let is_unpaused_start =
        *step.input == master::Input::Started && !registry.quotas.is_empty() && !calls(true);
    if !calls(false) && !is_unpaused_start {
        return Ok(Judged::Nothing);
    }
    let admitted = registry.agents.iter().filter(|(_, it)| **it == RegistryStatus::Admitted);
    let (awaited, all) =
        (admitted.filter(|(id, _)| !agents.contains_key(*id)).count(), registry.agents.len());
    check!(
        awaited * 5 <= all,
        "the allocator runs under quota, though {awaited} of {all} agents are awaited"
    );
    Ok(Judged::Nothing)
}
