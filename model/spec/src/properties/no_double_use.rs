use crate::prelude::*;

/// The holders are the master's offers, the agent's live tasks and executors, and the inputs of pending disk
/// operations. Each grant was free in the allocator's target. The agent's stored total covers what
/// runs, and it exits only once nothing does.
///
/// Exempt: revocable resources, between a fall of the estimate and the evictions that follow. They
/// are judged at the grant, against the agent's total, and at rest.
pub const PROPERTY: Property = Property {
    name: "no-double-use",
    kind: Kind::Always,
    summary: "Offers, real tasks and pending operations fit together in an agent's real resources",
    steps: &[
        Step::Grants(grants_were_free),
        Step::AgentEffect(exits_after_its_tasks),
        Step::Agent(accounts_for_its_use),
    ],
    states: &[State::Holdings(fit_together)],
};

fn fit_together(agent: AgentId, holdings: &[&Holdings]) -> Judgement {
    let all_holders = holdings.iter().flat_map(|it| &it.holders);
    let mut holders: BTreeMap<_, _> =
        all_holders.map(|(who, held)| (who, held.non_revocable())).collect();
    holders.retain(|who, held| {
        !held.is_empty() && !holdings.iter().any(|it| it.consumed.contains(who))
    });
    let capacity = sum(holdings.iter().map(|it| &it.capacity))?;
    check!(
        fit(holders.values(), &capacity)?,
        "{agent}: it has {}, which cannot serve all of these at once: {}",
        shown(&capacity),
        listed(holders.iter().map(|(who, held)| format!("{held} for {who}")))
    );
    Ok(Judged::when(!holders.is_empty()))
}

/// A shared volume takes its room once, and any other whole disk has one holder.
fn fit<'a>(holders: impl Iterator<Item = &'a Resources>, capacity: &Resources) -> Result<bool> {
    let (mut free, mut taken_whole) = (Balance::default().plus(capacity), Resources::new());
    for held in holders {
        let again = held.once().intersection(&taken_whole);
        if !again.unshared().is_empty() {
            return Ok(false);
        }
        let new = held.once().saturating_sub(&again);
        free = free.minus(&bare(&new)?);
        taken_whole.add(&new.select(|resource| !resource.is_divisible()))?;
    }
    Ok(!free.is_overdrawn())
}

fn grants_were_free(step: &AllocatorStep, grants: &[&Grant]) -> Judgement {
    let mut by_agent = BTreeMap::<AgentId, Vec<&Allocation>>::new();
    grants.iter().for_each(|it| by_agent.entry(it.agent).or_default().push(&it.allocation));
    all(by_agent.iter().map(|(&agent, grants)| were_free(step.before, agent, grants)))
}

/// One grant is taken off after the other, because a sum of ranges forgets what it holds twice.
fn were_free(allocator: &Allocator, agent: AgentId, grants: &[&Allocation]) -> Judgement {
    let record = granted_from(allocator, agent)?;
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

fn exits_after_its_tasks(
    effect: &agent::Effect,
    stored: &Checkpoint,
    history: &AgentHistory,
) -> Judgement {
    let agent::Effect::Exit = effect else { return Ok(Judged::Nothing) };
    check!(stored.removed, "{}: it exits although nobody has removed it", stored.id);
    match history.running.iter().next() {
        Some(task) => Err(FailedCheck(format!("{}: it exits while {task} runs", stored.id))),
        None => Ok(Judged::Holds),
    }
}

/// A new master starts from the agent's total and tasks, so they must cover what really runs.
fn accounts_for_its_use(step: &AgentStep, _: &Checkpoint, history: &AgentHistory) -> Judgement {
    let (agent, stored) = (step.after.stored.id, &step.after.stored);
    // After the first step, only a task that has changed or started can break this.
    let mut suspects =
        Vec::from_iter(stored.tasks.changes_since(&step.before.stored.tasks).map(|it| it.0));
    for effect in &step.out.effects {
        if let agent::Effect::StartTask(spec) = effect {
            suspects.push(&spec.id);
        }
    }
    if let agent::Input::Started | agent::Input::FromExecutor(_, FromExecutor::Subscribe { .. }) =
        step.input
    {
        suspects.extend(history.running.iter());
    }
    for id in suspects.into_iter().filter(|id| history.running.contains(id)) {
        let is_live = stored.tasks.get(id).is_some_and(|task| task.status.state.is_live());
        check!(is_live, "{agent}: {id} has a process, but is not among the agent's live tasks");
    }
    if let agent::Input::FromMaster(message) = step.input
        && let Some(sent) = launched(message)
        && let Some(task) = stored.tasks.get(&sent.id)
    {
        check!(task.spec == *sent, "{agent}: it stores {} otherwise than it was sent", sent.id);
    }
    let used = used_on_agent(stored)?;
    let lacking = excess(&used, &stored.total);
    check!(
        lacking.is_empty(),
        "{agent}: its tasks and operations use {used}, but its total is {}, which lacks {lacking}",
        shown(&stored.total)
    );
    Ok(Judged::when(!used.is_empty()))
}
