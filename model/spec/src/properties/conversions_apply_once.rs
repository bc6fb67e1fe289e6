use crate::prelude::*;

/// Operations change the form of a total, and never its size. An owner's total changes by exactly
/// what the operations that finish were asked to do, and its revocable pool is the last estimate. No
/// two volumes of a role have one id. Nobody awaits an operation that a snapshot includes.
///
/// Exempt: a copy of a provider's pool may be smaller than at the start. It is empty while the
/// provider is absent, and loses a destroyed disk of no profile.
pub const PROPERTY: Property = Property {
    name: "conversions-apply-once",
    kind: Kind::Always,
    summary: "Each copy of a total is the initial one, with each operation applied at most once",
    steps: &[
        Step::AgentEffect(agent_applies_once),
        Step::ProviderEffect(provider_applies_once),
        Step::Agent(follows_estimates),
        Step::Agent(agent_ends_reported_operations),
        Step::Owner(changes_by_what_finishes),
        Step::Master(master_ends_reported_operations),
    ],
    states: &[State::Total(copy_is_conserved)],
};

fn copy_is_conserved(total: &Total, initial: &Resources) -> Judgement {
    let Total { agent, name, resources: copy } = *total;
    let whole = copy.select(|resource| !resource.is_divisible());
    for (one, next) in whole.iter().zip(whole.iter().skip(1)) {
        let is_twice = Resources::from(one.clone()).same_as(&next.clone().into());
        check!(!is_twice, "{agent}: {name} has {one} twice");
    }
    let mut names = BTreeSet::new();
    for (id, role) in whole.iter().filter_map(|it| it.volume_id().zip(it.reservation_role())) {
        check!(names.insert((id, role)), "{agent}: {name} has two volumes {id} of {role}");
    }
    let own =
        |total: &Resources| total.in_pool(&Pool::Default).sum_of(|part| part.map(as_configured));
    let (held, configured) = (own(copy)?, own(initial)?);
    check!(
        held == configured,
        "{agent}: {name} is {}, which no operations can make of {}",
        shown(&copy.in_pool(&Pool::Default)),
        shown(&configured)
    );
    let provided = |total: &Resources| bare(&total.select(|it| it.provider().is_some()));
    let surplus = provided(copy)?.saturating_sub(&provided(initial)?);
    check!(surplus.is_empty(), "{agent}: {name} has {surplus} more than the providers ever had");
    Ok(Judged::when(
        !whole.is_empty() || copy.sum_of(|part| part.iter().any(Resource::is_dynamically_reserved)),
    ))
}

fn as_configured(resource: &Resource) -> Resource {
    let mut plain = if resource.is_volume() { resource.without_volume() } else { resource.clone() };
    while plain.is_dynamically_reserved() {
        plain = plain.without_reservation();
    }
    plain
}

fn agent_applies_once(effect: &agent::Effect, old: &Checkpoint, past: &AgentHistory) -> Judgement {
    let agent::Effect::Store(new) = effect else { return Ok(Judged::Nothing) };
    applies_once(&old.id, &old.ledger, &new.ledger, &past.owner)
}

fn provider_applies_once(
    effect: &provider::Effect,
    old: &Provider,
    past: &OwnerHistory,
) -> Judgement {
    let provider::Effect::Store(new) = effect else { return Ok(Judged::Nothing) };
    applies_once(&old.id, &old.ledger, &new.ledger, past)
}

fn applies_once(owner: &dyn Display, old: &Ledger, new: &Ledger, past: &OwnerHistory) -> Judgement {
    all(newly_finished(old, new).map(|update| {
        let id = update.tag.id;
        check!(!past.applied.contains(&id), "{owner}: {id} is applied a second time");
        Ok(Judged::Holds)
    }))
}

fn changes_by_what_finishes(step: &OwnerStep) -> Judgement {
    let (owner, mut expected, mut done) = (step.owner, Balance::default(), Vec::new());
    for (update, spec) in step.finished() {
        let (id, made) = (update.tag.id, &update.status.converted);
        let unasked = || FailedCheck(format!("{owner}: {id} finishes, but was not under way"));
        let operation = &spec.ok_or_else(unasked)?.operation;
        let is_right = match results::output(operation) {
            Some(output) => Balance::default().plus(&output).minus(made) == Balance::default(),
            None => results::is_disk_result(operation, made),
        };
        check!(is_right, "{owner}: {operation} cannot result in {}", shown(made));
        expected = expected.minus(&results::input(operation)).plus(made);
        done.push(operation);
    }
    let [before, after] = [step.before.0, step.after.0].map(|it| it.in_pool(&step.pool));
    check!(
        Balance::between(&before, &after) == expected,
        "{owner}: its total goes from {} to {}, but the operations that finish are: {}",
        shown(&before),
        shown(&after),
        listed(&done)
    );
    Ok(Judged::when(!done.is_empty()))
}

fn follows_estimates(step: &AgentStep, _: &Checkpoint, _: &AgentHistory) -> Judgement {
    let mut expected = &step.before.stored.target;
    if let agent::Input::Estimate(estimate) = step.input {
        expected = estimate;
    }
    let after = &step.after.stored;
    let [expected, held] = [expected, &after.target].map(|it| it.in_pool(&Pool::Revocable));
    check!(
        held == expected,
        "{}: the last estimate is {}, but its revocable pool is {}",
        after.id,
        shown(&expected),
        shown(&held)
    );
    Ok(Judged::when(!held.is_empty()))
}

fn agent_ends_reported_operations(step: &AgentStep, _: &Checkpoint, _: &AgentHistory) -> Judgement {
    let agent::Input::FromProvider(provider, FromProvider::Snapshot(snapshot)) = step.input else {
        return Ok(Judged::Nothing);
    };
    if step.after.providers.get(provider) != Some(&Some(snapshot.version)) {
        return Ok(Judged::Nothing);
    }
    let stored = &step.after.stored;
    awaits_no_included(stored.id, "the agent", snapshot, |id| stored.forwarded.contains_key(&id))
}

fn master_ends_reported_operations(step: &MasterStep) -> Judgement {
    let master::Input::FromAgent { agent, message: FromAgent::Report(snapshots), .. } = step.input
    else {
        return Ok(Judged::Nothing);
    };
    let version = |master: &Master, pool| master.agents.get(agent)?.versions.get(pool).copied();
    let taken = snapshots
        .iter()
        .filter(|it| version(step.before, &it.pool) != version(step.after, &it.pool));
    let awaits = |id| pending(step.after, *agent, id).is_some_and(|it| it.spec.holds.is_some());
    all(taken.map(|snapshot| awaits_no_included(*agent, "the master", snapshot, awaits)))
}

/// Whoever takes a snapshot's total must not go on waiting to apply what it already includes.
fn awaits_no_included(
    agent: AgentId,
    who: &str,
    snapshot: &Snapshot,
    awaits: impl Fn(OperationId) -> bool,
) -> Judgement {
    let included =
        snapshot.operations.iter().filter(|it| it.status.state == OperationState::Finished);
    all(included.map(|update| {
        check!(
            !awaits(update.tag.id),
            "{agent}: the total {} includes {}, but {who} still waits to apply it",
            shown(&snapshot.total),
            update.tag.id
        );
        Ok(Judged::Holds)
    }))
}
