use crate::prelude::*;

/// Under quota, a new master waits for four fifths of the agents.
///
/// Exempt: an excess that a lower limit or an operator's reservation causes.
pub const PROPERTY: Property = Property {
    name: "quota-limit-respected",
    kind: Kind::Always,
    summary: "No allocation cycle raises a role's consumption above its limit",
    steps: &[Step::Quota(respects_limits), Step::Master(waits_for_most_agents)],
    states: &[],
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

/// A new master cannot know what roles consume on the agents that are not yet back.
fn waits_for_most_agents(step: &MasterStep) -> Judgement {
    let (awaited, all) = (step.after.awaited.len(), step.after.registry.agents.len());
    let resumes =
        step.out.effects.contains(&master::Effect::ToAllocator(allocator::Call::SetPaused(false)));
    check!(
        !resumes || awaited * 5 <= all,
        "the allocator resumes under quota, though {awaited} of {all} agents are awaited"
    );
    Ok(Judged::Nothing)
}
