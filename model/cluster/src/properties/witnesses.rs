//! The `sometimes` witnesses. A protocol that refuses some kind of request is safe, and misses one.

use reckon_protocol::agent::{self, Checkpoint};
use reckon_protocol::ids::AgentId;
use reckon_protocol::master::{self, OperatorReply, RegistryChange, RegistryStatus};
use reckon_protocol::messages::{
    FrameworkEvent, FromAgent, OperationSpec, OperationState, OperationUpdate, Reason, TaskSpec,
    TaskState, ToAgent, ToOwner,
};
use reckon_protocol::resources::{Operation, Pool, Resource};

use super::master_steps::MasterStep;
use super::offers::offers_named;
use super::{AgentHistory, Findings, Property};

pub(super) fn framework_heard(event: &FrameworkEvent, findings: &mut Findings) {
    let answer = Some(Reason::Reconciliation);
    let witness = match event {
        FrameworkEvent::Rescind(_) => Property::OfferRescinded,
        FrameworkEvent::TaskUpdate { status, .. } => match status.state {
            _ if status.reason == answer => Property::TaskReconciled,
            TaskState::Running => Property::TaskRuns,
            TaskState::Finished => Property::TaskFinishes,
            TaskState::Dropped => Property::TaskDropped,
            TaskState::Unreachable => Property::TaskUnreachable,
            TaskState::GoneByOperator => Property::TaskGoneByOperator,
            _ => return,
        },
        FrameworkEvent::OperationUpdate { status, .. } => match status.state {
            _ if status.reason == answer => Property::OperationReconciled,
            OperationState::Finished => Property::FeedbackHeard,
            _ => return,
        },
        _ => return,
    };
    findings.witness(witness, true);
}

pub(super) fn operation_applied(spec: &OperationSpec, findings: &mut Findings) {
    let witness = match &spec.operation {
        Operation::Reserve { .. } => Property::ReservationMade,
        Operation::Unreserve { .. } => Property::ReservationUndone,
        Operation::Create { .. } => Property::VolumeCreated,
        Operation::Destroy { volumes } => {
            findings.witness(Property::SharedVolumeDestroyed, !volumes.shared().is_empty());
            Property::VolumeDestroyed
        }
        Operation::GrowVolume { .. } => Property::VolumeGrown,
        Operation::ShrinkVolume { .. } => Property::VolumeShrunk,
        Operation::CreateDisk { .. } => Property::DiskCreated,
        Operation::DestroyDisk { .. } => Property::DiskDestroyed,
    };
    findings.witness(witness, true);
    let is_provided = spec.tag.pool != Pool::Default;
    findings.witness(Property::ProviderSpeculates, is_provided && spec.operation.is_speculative());
}

pub(super) fn status_sent(update: &OperationUpdate, findings: &mut Findings) {
    findings.witness(Property::OperationDropped, update.status.state == OperationState::Dropped);
    findings.witness(Property::OperationFailed, update.status.state == OperationState::Failed);
}

pub(super) fn agent_effect(
    effect: &agent::Effect,
    stored: &Checkpoint,
    history: &AgentHistory,
    findings: &mut Findings,
) {
    match effect {
        agent::Effect::StartTask(spec) => task_started(spec, stored, history, findings),
        agent::Effect::WatchTask(task) => {
            findings.witness(Property::TaskSurvivesRestart, history.running.contains(task));
        }
        agent::Effect::ToMaster(FromAgent::OperationUpdate(update)) => {
            status_sent(update, findings)
        }
        agent::Effect::ToMaster(FromAgent::TaskUpdate { task, status, .. })
            if status.state == TaskState::Killed && history.ended.contains_key(task) =>
        {
            findings.witness(Property::TaskKilled, status.reason == Some(Reason::KillRequested));
            findings.witness(Property::TaskEvicted, status.reason == Some(Reason::Evicted));
        }
        agent::Effect::Exit => findings.witness(Property::AgentRemoved, true),
        _ => {}
    }
}

fn task_started(
    spec: &TaskSpec,
    stored: &Checkpoint,
    history: &AgentHistory,
    findings: &mut Findings,
) {
    let uses = |test: fn(&Resource) -> bool| spec.resources.iter().any(test);
    findings.witness(Property::RevocableTaskRuns, uses(Resource::is_revocable));
    findings.witness(Property::TaskRunsOnVolume, uses(Resource::is_volume));
    findings.witness(Property::TaskRunsOnProvider, uses(|it| it.provider().is_some()));
    let others = history.running.iter().filter(|id| **id != spec.id);
    for other in others.filter_map(|id| stored.tasks.get(id)) {
        findings.witness(Property::TwoTasksRun, true);
        let common = spec.resources.shared().intersection(&other.spec.resources);
        findings.witness(Property::TwoTasksShareVolume, !common.is_empty());
    }
}

pub(super) fn agent_record_changed(step: &MasterStep<'_>, agent: AgentId, findings: &mut Findings) {
    let Some(record) = step.after.agents.get(&agent) else { return };
    if !step.before.agents.contains_key(&agent) {
        let has_live_task = record.tasks.values().any(|task| task.status.state.is_live());
        findings.witness(Property::TaskAdopted, has_live_task);
    }
    let shared: Vec<_> =
        record.offers.values().flat_map(|it| &it.resources).filter(|it| it.is_shared()).collect();
    let is_twice = shared.iter().enumerate().any(|(at, volume)| shared[..at].contains(volume));
    findings.witness(Property::SharedVolumeOfferedTwice, is_twice);
}

fn is_request(effect: &master::Effect) -> bool {
    let master::Effect::ToAgent { message, .. } = effect else { return false };
    matches!(message, ToAgent::RunTask(_) | ToAgent::ToOwner { message: ToOwner::Apply { .. }, .. })
}

pub(super) fn master_effect(
    step: &MasterStep<'_>,
    effect: &master::Effect,
    findings: &mut Findings,
) {
    use master::{Effect, Input};

    let before = step.before;
    match (step.input, effect) {
        (Input::FromFramework { call, .. }, _) if is_request(effect) => {
            findings.witness(Property::OffersCombined, offers_named(call).len() > 1);
            let requests = step.out.effects.iter().filter(|effect| is_request(effect));
            findings.witness(Property::RequestsCombined, requests.count() > 1);
        }
        (Input::FromAgent { .. }, Effect::ToOperator { reply: OperatorReply::Done, .. }) => {
            findings.witness(Property::OperatorConfirmed, true);
        }
        (Input::RegistryWritten(write), Effect::ToOperator { reply: OperatorReply::Done, .. }) => {
            findings.witness(Property::QuotaSet, matches!(write.change, RegistryChange::Quota(..)));
        }
        (_, Effect::ToAgent { agent, message: ToAgent::Registered { .. }, .. }) => {
            let standing = before.registry.agents.get(agent);
            findings
                .witness(Property::AgentReturns, standing == Some(&RegistryStatus::Unreachable));
        }
        _ => {}
    }
}
