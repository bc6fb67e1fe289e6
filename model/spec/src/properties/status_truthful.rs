mod executors;
mod master_grounds;

use crate::prelude::*;

/// No status follows a task's end. A status is stored before it is sent. No task starts twice, is
/// killed unasked or is evicted without need, and one that was told to stop does not finish, unless its executor
/// says so. An executor is stopped only for a cause, and its framework is told of its end. A stored
/// volume has its directory. A confirmed call of an operator is stored, and a removed agent stays
/// removed.
///
/// Exempt: UNREACHABLE and GONE_BY_OPERATOR say nothing of the process, since the master cannot
/// know. UNKNOWN may be said of a task that has run, if the question names another agent or none, if
/// the task's name was used twice, or if a master had removed its framework. An operation may be
/// UNKNOWN while the master has no record of it and its agent is there, as a speculative one is
/// after a failover. A task in an executor has finished only once the executor has said so.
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
        Step::AgentEffect(executors::orders_have_grounds),
        Step::Agent(executors::subscription_is_answered),
        Step::Master(executors::news_is_of_its_kind),
        Step::MasterOnAgent(executors::end_is_told),
        Step::Master(master_grounds::removal_lasts),
        Step::MasterWithPast(master_grounds::effects_have_grounds),
        Step::Framework(contracts::task_moves_forward),
        Step::Framework(contracts::operation_ends_once),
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
        TaskState::Failed => matches!(process, Process::NeverStarted | Process::Failed),
        TaskState::Killed => matches!(process, Process::NeverStarted | Process::Stopped),
        TaskState::Gone => process != Process::Running,
        TaskState::Error | TaskState::Dropped | TaskState::Unknown => {
            process == Process::NeverStarted
        }
    };
    let truth = match process {
        Process::NeverStarted => "it has never started",
        Process::Running => "it is running",
        Process::Succeeded => "it ran to success",
        Process::Failed => "it ran and failed",
        Process::Stopped => "it ran until it was told to stop",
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

// What an agent or a provider does and says.

fn agent_tells_the_truth(
    effect: &agent::Effect,
    stored: &Checkpoint,
    past: &AgentHistory,
) -> Judgement {
    if let agent::Effect::StartTask(spec) | agent::Effect::ToExecutor(_, ToExecutor::Launch(spec)) =
        effect
    {
        let id = &spec.id;
        let runner = if let agent::Effect::ToExecutor(to, _) = effect { Some(to) } else { None };
        check!(runner == spec.executor(), "{}: {id} starts elsewhere than it should", stored.id);
        let is_stored = stored.tasks.get(id).is_some_and(|task| task.spec == *spec);
        check!(
            is_stored,
            "{}: {id} starts on {}, which it has not stored",
            stored.id,
            spec.resources
        );
        let is_first = past.process(id) == Process::NeverStarted;
        check!(is_first, "{}: {id} starts a second time", stored.id);
        return Ok(Judged::Holds);
    }
    let agent::Effect::ToMaster(message) = effect else { return Ok(Judged::Nothing) };
    match message {
        FromAgent::TaskUpdate { task, status, latest, .. } => {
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
        FromAgent::OperationUpdate(_)
        | FromAgent::ProviderAbsent(_)
        | FromAgent::Message { .. } => Ok(Judged::Nothing),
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
