mod master_grounds;

use crate::prelude::*;

/// A status is stored before it is sent. No task starts twice, is killed unasked or is evicted
/// without need. A stored volume has its directory. A confirmed call of an operator is stored, and
/// a removed agent stays removed.
///
/// Exempt: UNREACHABLE and GONE_BY_OPERATOR claim nothing, nor does UNKNOWN after an end. RUNNING
/// may follow an end, since the answer to a question can overtake the stream of statuses. An
/// operation may be UNKNOWN whenever the master has no record of it and its agent is there, as a
/// speculative one is after a failover.
pub const PROPERTY: Property = Property {
    name: "status-truthful",
    kind: Kind::Always,
    summary: "A status tells what really happened and is stored, and nothing ends in two ways",
    steps: &[
        Step::AgentEffect(agent_tells_the_truth),
        Step::ProviderEffect(provider_tells_the_truth),
        Step::Agent(agent_is_durable),
        Step::Provider(provider_is_durable),
        Step::Agent(evicts_only_for_room),
        Step::Master(master_grounds::removal_lasts),
        Step::Master(master_grounds::effects_have_grounds),
        Step::Framework(task_ends_once),
        Step::Framework(operation_ends_once),
    ],
    states: &[State::Claims(claims_are_true)],
};

fn claims_are_true(claims: &Claims, past: &AgentHistory, providers: &[&OwnerHistory]) -> Judgement {
    let owners = || providers.iter().copied().chain([&past.owner]);
    let is_applied = |id| owners().any(|owner| owner.applied.contains(&id));
    let tasks = claims.tasks.iter().map(|(id, state)| task_is(id, *state, past.process(id)));
    let operations =
        claims.operations.iter().map(|&(id, state)| operation_is(id, state, is_applied(id)));
    all(tasks.chain(operations)).map_err(|why| FailedCheck(format!("{}: {why}", claims.agent)))
}

/// A terminal state stays true for ever, so this holds at any time after it was reported.
fn task_is(id: &TaskId, state: TaskState, process: Process) -> Judgement {
    let is_true = match state {
        TaskState::Staging | TaskState::Unreachable | TaskState::GoneByOperator => {
            return Ok(Judged::Nothing);
        }
        TaskState::Running => process != Process::NeverStarted,
        TaskState::Finished => process == Process::Succeeded,
        TaskState::Failed => matches!(process, Process::NeverStarted | Process::Stopped),
        TaskState::Killed | TaskState::Gone => process != Process::Running,
        TaskState::Error | TaskState::Dropped | TaskState::Unknown => {
            process == Process::NeverStarted
        }
    };
    let truth = match process {
        Process::NeverStarted => "it has never started",
        Process::Running => "it is running",
        Process::Succeeded => "it ran to success",
        Process::Stopped => "it ran and did not succeed",
    };
    check!(is_true, "{id} was reported {}, but {truth}", spelled(state));
    Ok(Judged::Holds)
}

fn operation_is(id: OperationId, state: OperationState, is_applied: bool) -> Judgement {
    use OperationState::*;

    let claims_applied = match state {
        Finished => true,
        Failed | Error | Dropped => false,
        Pending | Unreachable | GoneByOperator | Unknown => return Ok(Judged::Nothing),
    };
    let truth = if is_applied { "its owner has applied it" } else { "its owner has not stored it" };
    check!(claims_applied == is_applied, "{id} was reported {}, but {truth}", spelled(state));
    Ok(Judged::Holds)
}

fn task_ends_once(event: &FrameworkEvent, history: &FrameworkHistory) -> Judgement {
    use TaskState::{Dropped, Error, GoneByOperator, Running, Staging, Unknown, Unreachable};

    if let FrameworkEvent::TaskUpdate { status: new, .. } = event
        && let Some(id) = history.task_meant(event)
        && let Some(TaskEntry { status: old, .. }) = history.tasks.get(&id)
    {
        let fits = match (old.state, new.state) {
            (_, Staging | Unreachable) | (GoneByOperator, _) => return Ok(Judged::Nothing),
            (Staging | Running, _) | (Unknown, Dropped | Error) => true,
            // The master has forgotten an acknowledged task, or has lost its agent.
            (_, Unknown | GoneByOperator) => true,
            (ended, Running) => !matches!(ended, Unknown | Dropped | Error),
            (first, second) => first == second && are_one_reason(&old.reason, &new.reason),
        };
        check!(
            fits,
            "{id} was reported {}, and then {}",
            with_reason(old.state, &old.reason),
            with_reason(new.state, &new.reason)
        );
        return Ok(Judged::Holds);
    }
    Ok(Judged::Nothing)
}

fn operation_ends_once(event: &FrameworkEvent, history: &FrameworkHistory) -> Judgement {
    use OperationState::{GoneByOperator, Pending, Unknown, Unreachable};

    if let FrameworkEvent::OperationUpdate { feedback, status: new, .. } = event
        && let Some(old) = history.operation_meant(event).and_then(|it| history.operations.get(&it))
    {
        let fits = match (old.state, new.state) {
            (_, Pending | Unreachable) | (GoneByOperator, _) => return Ok(Judged::Nothing),
            (Pending | Unknown, _) => true,
            (_, Unknown | GoneByOperator) => return Ok(Judged::Nothing),
            (first, second) => first == second && are_one_reason(&old.reason, &new.reason),
        };
        check!(
            fits,
            "the operation {feedback} was reported {}, and then {}",
            with_reason(old.state, &old.reason),
            with_reason(new.state, &new.reason)
        );
        return Ok(Judged::Holds);
    }
    Ok(Judged::Nothing)
}

/// An answer to a question repeats a state without its reason.
fn are_one_reason(first: &Option<Reason>, second: &Option<Reason>) -> bool {
    first == second || [first, second].contains(&&Some(Reason::Reconciliation))
}

fn with_reason(state: impl std::fmt::Debug, reason: &Option<Reason>) -> String {
    let why = match reason {
        None | Some(Reason::Reconciliation) => return spelled(state),
        Some(Reason::InvalidOffers(why) | Reason::Invalid(why)) => why,
        Some(Reason::NeverArrived) => "it never arrived",
        Some(Reason::OldVersion) => "its version was old",
        Some(Reason::DoesNotFit) => "it did not fit",
        Some(Reason::Evicted) => "it was evicted",
        Some(Reason::KillRequested) => "a kill was requested",
        Some(Reason::CommandFailed { .. }) => "its command failed",
        Some(Reason::ProviderFailed) => "its provider failed",
        Some(Reason::AgentRestarted) => "its agent restarted",
        Some(Reason::AgentRemoved) => "its agent was removed",
    };
    format!("{} ({why})", spelled(state))
}

// What an agent or a provider does and says.

fn agent_tells_the_truth(
    effect: &agent::Effect,
    stored: &Checkpoint,
    past: &AgentHistory,
) -> Judgement {
    if let agent::Effect::StartTask(TaskSpec { id, .. }) = effect {
        let is_first = past.process(id) == Process::NeverStarted;
        check!(is_first, "{}: {id} starts a second time", stored.id);
        return Ok(Judged::Holds);
    }
    let agent::Effect::ToMaster(message) = effect else { return Ok(Judged::Nothing) };
    match message {
        FromAgent::TaskUpdate { task, status, latest } => {
            all([status, latest].map(|status| may_report_task(stored, past, task, status)))
        }
        FromAgent::Register(registration) => {
            let tasks = registration.tasks.iter();
            all(tasks.map(|(spec, status)| may_report_task(stored, past, &spec.id, status)))
        }
        FromAgent::OperationUpdate(update) if update.tag.pool == Pool::Default => {
            may_report_operation(&stored.id, &stored.ledger, &past.owner, update)
        }
        FromAgent::Report(snapshots) => all(snapshots.iter().map(|snapshot| {
            let version = match snapshot.pool {
                Pool::Default => stored.ledger.version,
                Pool::Revocable => stored.estimates,
                Pool::Provider(_) => snapshot.version,
            };
            may_report_pool(&stored.id, snapshot, version, &stored.target.in_pool(&snapshot.pool))
        })),
        FromAgent::OperationUpdate(_) | FromAgent::ProviderAbsent(_) => Ok(Judged::Nothing),
    }
}

fn provider_tells_the_truth(
    effect: &provider::Effect,
    stored: &Provider,
    past: &OwnerHistory,
) -> Judgement {
    let provider::Effect::ToAgent(message) = effect else { return Ok(Judged::Nothing) };
    let Provider { id, ledger, total, .. } = stored;
    match message {
        FromProvider::OperationUpdate(update) => may_report_operation(id, ledger, past, update),
        FromProvider::Snapshot(snapshot) => may_report_pool(id, snapshot, ledger.version, total),
        FromProvider::Subscribe => Ok(Judged::Nothing),
    }
}

fn may_report_task(
    stored: &Checkpoint,
    past: &AgentHistory,
    id: &TaskId,
    status: &TaskStatus,
) -> Judgement {
    let agent = stored.id;
    let is_stored =
        |task: &agent::Task| task.status == *status || task.unacknowledged.contains(status);
    check!(
        stored.tasks.get(id).is_some_and(is_stored),
        "{agent}: it reports {id} as {}, but has not stored that",
        spelled(status.state)
    );
    task_is(id, status.state, past.process(id))
        .map_err(|why| FailedCheck(format!("{agent}: {why}")))
}

fn may_report_operation(
    owner: &dyn Display,
    stored: &Ledger,
    past: &OwnerHistory,
    update: &OperationUpdate,
) -> Judgement {
    let (id, state) = (update.tag.id, update.status.state);
    check!(
        stored.operations.get(&id) == Some(update),
        "{owner}: it reports {id} as {}, but has not stored that",
        spelled(state)
    );
    let claim = operation_is(id, state, past.applied.contains(&id));
    claim.map_err(|why| FailedCheck(format!("{owner}: {why}")))
}

fn may_report_pool(
    owner: &dyn Display,
    sent: &Snapshot,
    version: Version,
    total: &Resources,
) -> Judgement {
    check!(
        sent.version == version && sent.total.same_as(total),
        "{owner}: it reports {} at {}, but has stored {} at {version}",
        shown(&sent.total),
        sent.version,
        shown(total)
    );
    Ok(Judged::Holds)
}

fn agent_is_durable(step: &AgentStep, stored: &Checkpoint, past: &AgentHistory) -> Judgement {
    let total = stored.target.in_pool(&Pool::Default);
    is_durable(&stored.id, *stored == step.after.stored, &total, &past.owner)
}

fn provider_is_durable(step: &ProviderStep, stored: &Provider, past: &OwnerHistory) -> Judgement {
    is_durable(&stored.id, stored == step.after, &stored.total, past)
}

/// Between steps all is stored, and exactly the volumes of the total have directories.
fn is_durable(
    owner: &dyn Display,
    is_stored: bool,
    total: &Resources,
    past: &OwnerHistory,
) -> Judgement {
    check!(is_stored, "{owner}: it ends a step with a change that it has not stored");
    let volumes = BTreeSet::from_iter(directories_of(total));
    check!(
        volumes.iter().eq(past.directories.iter()),
        "{owner}: its volumes are {}, but the directories on its disk are {}",
        listed(volumes.iter().filter_map(Resource::volume_id)),
        listed(past.directories.iter().filter_map(Resource::volume_id))
    );
    Ok(Judged::Holds)
}

fn is_evicted(task: &agent::Task) -> bool {
    task.stopping == Some(Reason::Evicted) || task.status.reason == Some(Reason::Evicted)
}

/// An evicted task uses something of which the target has too little for all.
fn evicts_only_for_room(step: &AgentStep, _: &Checkpoint, _: &AgentHistory) -> Judgement {
    let (before, after) = (&step.before.stored, &step.after.stored);
    let changed = before.tasks.changes_since(&after.tasks).filter_map(|(_, old)| old);
    let spared = changed.filter(|task| task.status.state.is_live() && !is_evicted(task));
    let evicted = spared.filter(|task| after.tasks.get(&task.spec.id).is_some_and(is_evicted));
    all(evicted.map(|task| {
        let wanted = Checkpoint { forwarded: after.forwarded.clone(), ..before.clone() };
        let lacking = excess(&used_on_agent(&wanted)?, &after.target);
        check!(
            !lacking.intersection(&task.spec.resources).is_empty()
                || lacking.overlaps(&task.spec.resources),
            "{}: it evicts {}, although {} has room for its {}",
            after.id,
            task.spec.id,
            shown(&after.target),
            task.spec.resources
        );
        Ok(Judged::Holds)
    }))
}
