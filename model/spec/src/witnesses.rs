//! What must happen in some run. A protocol that refuses some kind of request is safe, and misses
//! one of these.

use reckon_protocol::master::{Effect, Input, OperatorReply, RegistryChange};
use reckon_protocol::resources::Amount;
use reckon_protocol::resources::Operation::*;

use crate::prelude::*;

/// Each has a name, a summary, and for each kind of [`Step`] that it reads, whether one shows it.
macro_rules! witnesses {
    ($($name:literal $summary:literal $($step:ident |$($read:pat_param),*| $shows:expr),+;)*) => {
        pub const ALL: &[Property] = &[$(Property {
            name: $name,
            kind: Kind::Sometimes,
            summary: $summary,
            steps: &[$(Step::$step(|$($read),*| Ok(Judged::when($shows)))),+],
            states: &[],
        }),*];
    };
}

witnesses! {
    "task-runs" "A framework hears that its task runs"
        Framework |event, _| hears_of_task(event, TaskState::Running);
    "task-finishes" "A framework hears that its task has finished"
        Framework |event, _| hears_of_task(event, TaskState::Finished);
    "task-killed" "A task ends on a kill"
        AgentEffect |effect, _, past| reports_kill(effect, past, Reason::KillRequested);
    "task-evicted" "A task ends because its pool has shrunk"
        AgentEffect |effect, _, past| reports_kill(effect, past, Reason::Evicted);
    "task-dropped" "A framework hears that its task never started"
        Framework |event, _| hears_of_task(event, TaskState::Dropped);
    "task-reconciled" "A framework is answered about a task"
        Framework |event, _| matches!(event,
            FrameworkEvent::TaskUpdate { status, .. } if status.reason == ANSWER);
    "task-unreachable" "A framework hears that its task is unreachable"
        Framework |event, _| hears_of_task(event, TaskState::Unreachable);
    "task-gone-by-operator" "A framework hears that its task's agent is gone"
        Framework |event, _| hears_of_task(event, TaskState::GoneByOperator);
    "task-adopted" "A master takes on an agent with a live task"
        MasterOnAgent |step, agent| adopts_task(step, agent);
    "task-survives-restart" "A task runs on while its agent restarts"
        AgentEffect |effect, _, past| matches!(effect,
            agent::Effect::WatchTask(task) if past.running.contains(task));
    "revocable-task-runs" "A task starts on revocable resources"
        AgentEffect |effect, _, _| starts_on(effect, Resource::is_revocable);
    "task-runs-on-volume" "A task starts on a persistent volume"
        AgentEffect |effect, _, _| starts_on(effect, Resource::is_volume);
    "task-runs-on-provider" "A task starts on a provider's disk"
        AgentEffect |effect, _, _| starts_on(effect, |it| it.provider().is_some());
    "two-tasks-run" "Two tasks run on one agent at once"
        AgentEffect |effect, stored, past| starts_beside(effect, stored, past, |_, _| true);
    "two-tasks-share-volume" "Two tasks run on one shared volume at once"
        AgentEffect |effect, stored, past| starts_beside(effect, stored, past,
            |one, other| !one.shared().intersection(other).is_empty());
    "executor-runs-task" "An agent reports that a task runs in an executor"
        AgentEffect |effect, _, past| matches!(effect,
            agent::Effect::ToMaster(FromAgent::TaskUpdate { task, .. })
                if past.executors.values().any(|tasks| tasks.contains(task)));
    "executor-runs-two-tasks" "One executor runs two tasks at once"
        Agent |_, _, past| past.executors.values().any(|tasks| tasks.len() > 1);
    "executor-outlives-task" "An executor runs on after its last task"
        Agent |_, _, past| past.executors.values().any(|tasks| tasks.is_empty());
    "executor-survives-restart" "An executor runs its task on while its agent restarts"
        AgentEffect |effect, _, past| matches!(effect, agent::Effect::WatchTask(executor)
            if past.executors.get(executor).is_some_and(|tasks| !tasks.is_empty()));
    "executor-shut-down" "An executor ends on its framework's call"
        Framework |event, _| matches!(event, FrameworkEvent::ExecutorLost { status, .. }
            if status.reason == Some(Reason::KillRequested));
    "executor-answers" "A framework hears a message of its executor"
        Framework |event, _| matches!(event, FrameworkEvent::Message { .. });
    "reservation-made" "An owner stores a RESERVE"
        Owner |step| step.finishes(|it| matches!(it.operation, Reserve { .. }));
    "reservation-undone" "An owner stores an UNRESERVE"
        Owner |step| step.finishes(|it| matches!(it.operation, Unreserve { .. }));
    "volume-created" "An owner stores a CREATE"
        Owner |step| step.finishes(|it| matches!(it.operation, Create { .. }));
    "volume-destroyed" "An owner stores a DESTROY"
        Owner |step| step.finishes(|it| matches!(it.operation, Destroy { .. }));
    "shared-volume-destroyed" "An owner stores a shared volume's DESTROY"
        Owner |step| step.finishes(|it| matches!(&it.operation,
            Destroy { volumes } if !volumes.shared().is_empty()));
    "volume-grown" "An owner stores a GROW_VOLUME"
        Owner |step| step.finishes(|it| matches!(it.operation, GrowVolume { .. }));
    "volume-shrunk" "An owner stores a SHRINK_VOLUME"
        Owner |step| step.finishes(|it| matches!(it.operation, ShrinkVolume { .. }));
    "disk-created" "A provider stores a CREATE_DISK"
        Owner |step| step.finishes(|it| matches!(it.operation, CreateDisk { .. }));
    "disk-destroyed" "A provider stores a DESTROY_DISK"
        Owner |step| step.finishes(|it| matches!(it.operation, DestroyDisk { .. }));
    "provider-applies-speculative" "A provider stores a speculative operation"
        Owner |step| step.finishes(|it|
            it.tag.pool != Pool::Default && it.operation.is_speculative());
    "operation-dropped" "An owner reports an operation dropped"
        AgentEffect |effect, _, _| agent_reports(effect, OperationState::Dropped),
        ProviderEffect |effect, _, _| provider_reports(effect, OperationState::Dropped);
    "operation-failed" "An owner reports an operation failed"
        AgentEffect |effect, _, _| agent_reports(effect, OperationState::Failed),
        ProviderEffect |effect, _, _| provider_reports(effect, OperationState::Failed);
    "feedback-heard" "A framework hears that its operation has finished"
        Framework |event, _| matches!(event, FrameworkEvent::OperationUpdate { status, .. }
            if status.state == OperationState::Finished && status.reason != ANSWER);
    "operation-reconciled" "A framework is answered about an operation"
        Framework |event, _| matches!(event,
            FrameworkEvent::OperationUpdate { status, .. } if status.reason == ANSWER);
    "offers-combined" "One ACCEPT puts several offers to use"
        Master |step| step.answered_offers().len() > 1 && requests_taken(step) > 0;
    "requests-combined" "The master takes on several requests of one ACCEPT"
        Master |step| requests_taken(step) > 1;
    "offer-rescinded" "A framework hears that an offer is rescinded"
        Framework |event, _| matches!(event, FrameworkEvent::Rescind(_));
    "shared-volume-offered-twice" "Two offers hold one shared volume"
        MasterOnAgent |step, agent| step.after.agents.get(&agent).is_some_and(offers_twice);
    "drain-ends" "A target that had to wait becomes the allocator's total"
        Allocator |step| ends_drain(step);
    "tie-broken" "A cycle serves one of two tied clients that is not the first by name"
        Grants |step, _| matches!(step.input,
            allocator::Input::Cycle { ties, .. } if ties.0.iter().any(|&choice| choice > 0));
    "cycle-spans-agents" "One cycle serves a framework on two agents"
        Grants |_, grants| grants.iter().any(|it| it.agent != grants[0].agent
            && it.allocation.framework == grants[0].allocation.framework);
    "filter-passed" "A grant passes a filter that is smaller, or of another role"
        Grants |step, grants| step.before.filters().any(|filter| grants.iter().any(|it|
            (it.agent, it.allocation.framework) == (filter.agent, filter.refused.framework)));
    "filter-ends" "A filter expires"
        Allocator |step| ends_filter(step);
    "guarantee-met" "A cycle meets a role's guarantee"
        Quota |step| meets_a_guarantee(step);
    "limit-reached" "A cycle takes a role to its limit"
        Quota |step| reaches_a_limit(step);
    "quota-set" "An operator's quota is confirmed"
        Master |step| confirms(step) && matches!(step.input,
            Input::RegistryWritten(write) if matches!(write.change, RegistryChange::Quota(..)));
    "operator-confirmed" "An operator's operation is confirmed"
        Master |step| confirms(step) && matches!(step.input, Input::FromAgent { .. });
    "agent-returns" "An unreachable agent is admitted again"
        Master |step| step.out.effects.iter().any(|effect| matches!(effect,
            Effect::ToAgent { agent, message: ToAgent::Registered { .. }, .. }
                if step.before.registry.agents.get(agent) == Some(&RegistryStatus::Unreachable)));
    "agent-removed" "An agent that an operator has removed shuts down"
        AgentEffect |effect, _, _| matches!(effect, agent::Effect::Exit);
}

const ANSWER: Option<Reason> = Some(Reason::Reconciliation);

fn hears_of_task(event: &FrameworkEvent, state: TaskState) -> bool {
    matches!(event, FrameworkEvent::TaskUpdate { status, .. }
        if status.state == state && status.reason != ANSWER)
}

fn reports_kill(effect: &agent::Effect, past: &AgentHistory, reason: Reason) -> bool {
    matches!(effect, agent::Effect::ToMaster(FromAgent::TaskUpdate { task, status, .. })
        if status.state == TaskState::Killed
            && status.reason == Some(reason)
            && past.ended.contains_key(task))
}

fn starts_on(effect: &agent::Effect, test: fn(&Resource) -> bool) -> bool {
    matches!(effect, agent::Effect::StartTask(spec) if spec.resources.iter().any(test))
}

fn starts_beside(
    effect: &agent::Effect,
    stored: &Checkpoint,
    past: &AgentHistory,
    test: fn(&Resources, &Resources) -> bool,
) -> bool {
    let agent::Effect::StartTask(spec) = effect else { return false };
    let others = past.running.iter().filter(|id| **id != spec.id);
    others.filter_map(|id| stored.tasks.get(id)).any(|it| test(&spec.resources, &it.spec.resources))
}

fn agent_reports(effect: &agent::Effect, state: OperationState) -> bool {
    matches!(effect, agent::Effect::ToMaster(FromAgent::OperationUpdate(it))
        if it.status.state == state)
}

fn provider_reports(effect: &provider::Effect, state: OperationState) -> bool {
    matches!(effect, provider::Effect::ToAgent(FromProvider::OperationUpdate(it))
        if it.status.state == state)
}

fn adopts_task(step: &MasterStep, agent: AgentId) -> bool {
    let is_busy = |it: &AgentRecord| it.tasks.values().any(|task| task.status.state.is_live());
    !step.before.agents.contains_key(&agent) && step.after.agents.get(&agent).is_some_and(is_busy)
}

fn offers_twice(record: &AgentRecord) -> bool {
    let offered = record.offers.values().flat_map(|it| &it.resources);
    let shared = Vec::from_iter(offered.filter(|it| it.is_shared()));
    shared.iter().enumerate().any(|(at, volume)| shared[..at].contains(volume))
}

/// How many of a framework's requests the master sends on.
fn requests_taken(step: &MasterStep) -> usize {
    let Input::FromFramework { .. } = step.input else { return 0 };
    step.out.effects.iter().filter(|effect| is_request(effect)).count()
}

fn is_request(effect: &Effect) -> bool {
    let Effect::ToAgent { message, .. } = effect else { return false };
    launched(message).is_some()
        || matches!(message, ToAgent::ToOwner { message: ToOwner::Apply { .. }, .. })
}

fn confirms(step: &MasterStep) -> bool {
    let is_done = |it: &Effect| matches!(it, Effect::ToOperator { reply: OperatorReply::Done, .. });
    step.out.effects.iter().any(is_done)
}

fn ends_drain(step: &AllocatorStep) -> bool {
    let allocator::Input::Call(allocator::Call::Recover { agent, .. }) = step.input else {
        return false;
    };
    let waits = |it: &Allocator| it.agents().get(agent).is_some_and(|it| it.total != it.target);
    waits(step.before) && !waits(step.after)
}

fn ends_filter(step: &AllocatorStep) -> bool {
    let allocator::Input::Expire(filter) = step.input else { return false };
    let is_set = |it: &Allocator| it.filters().any(|it| it == filter);
    is_set(step.before) && !is_set(step.after)
}

fn meets_a_guarantee(step: &QuotaStep) -> bool {
    let is_met = |usage: &Usage, role| usage.shortfall(step.quotas, role).is_empty();
    step.quotas.keys().any(|role| !is_met(&step.before, role) && is_met(&step.after, role))
}

fn reaches_a_limit(step: &QuotaStep) -> bool {
    step.quotas.keys().any(|role| {
        let is_full = |name| step.after.room(step.quotas, role, name) == Some(Amount::ZERO);
        step.gain(role).iter().any(|(name, _)| is_full(name))
    })
}
