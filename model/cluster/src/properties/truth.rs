//! `status-truthful`: what each status claims about the real world.

use std::fmt::Display;

use reckon_protocol::check;
use reckon_protocol::ids::{AgentId, FrameworkId, OperationId, TaskId, Version};
use reckon_protocol::messages::{OperationState, Snapshot, TaskState};
use reckon_protocol::outbox::FailedCheck;
use reckon_protocol::resources::Resources;

use super::sums::{shown, spelled};
use super::{AgentHistory, Diary, Judged, Judgement, Life, OwnerHistory, all};

/// A terminal state stays true for ever, so this holds at any time after it was reported.
pub fn task(id: &TaskId, state: TaskState, life: Life) -> Judgement {
    let is_true = match state {
        TaskState::Staging | TaskState::Unreachable | TaskState::GoneByOperator => {
            return Ok(Judged::Nothing);
        }
        TaskState::Running => life != Life::NeverStarted,
        TaskState::Finished => life == Life::Succeeded,
        TaskState::Failed => matches!(life, Life::NeverStarted | Life::Stopped),
        TaskState::Killed | TaskState::Gone => life != Life::Running,
        TaskState::Error | TaskState::Dropped | TaskState::Unknown => life == Life::NeverStarted,
    };
    let truth = match life {
        Life::NeverStarted => "it has never started",
        Life::Running => "it is running",
        Life::Succeeded => "it ran to success",
        Life::Stopped => "it ran and did not succeed",
    };
    check!(is_true, "{id} was reported {}, but {truth}", spelled(state));
    Ok(Judged::Holds)
}

pub fn operation(id: OperationId, state: OperationState, is_applied: bool) -> Judgement {
    let claims_applied = match state {
        OperationState::Finished => true,
        OperationState::Failed | OperationState::Error | OperationState::Dropped => false,
        _ => return Ok(Judged::Nothing),
    };
    let truth = if is_applied { "its owner has applied it" } else { "its owner has not stored it" };
    check!(claims_applied == is_applied, "{id} was reported {}, but {truth}", spelled(state));
    Ok(Judged::Holds)
}

/// A snapshot shows the version and the total that are stored.
pub(super) fn snapshot(
    owner: &dyn Display,
    sent: &Snapshot,
    (version, total): (Version, &Resources),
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

/// What one framework has been told about its tasks and operations on one agent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Claims {
    tasks: Vec<(TaskId, TaskState)>,
    /// By their serial.
    operations: Vec<(u64, OperationState)>,
}

impl Claims {
    pub fn of(diary: &Diary, agent: AgentId) -> Self {
        let tasks = diary.tasks.iter().filter(|(_, entry)| entry.agent == agent);
        let operations = diary.operations.iter().filter(|(_, entry)| entry.agent == agent);
        Self {
            tasks: tasks.map(|(id, entry)| (id.clone(), entry.status.state)).collect(),
            operations: operations.map(|(key, entry)| (key.1, entry.state)).collect(),
        }
    }

    pub fn are_true(
        &self,
        (agent, framework): (AgentId, FrameworkId),
        past: &AgentHistory,
        providers: &[&OwnerHistory],
    ) -> Judgement {
        let owners = || providers.iter().copied().chain([&past.owner]);
        let is_applied = |id| owners().any(|owner| owner.applied.contains(&id));
        let tasks = self.tasks.iter().map(|(id, state)| task(id, *state, past.life(id)));
        let operations = self.operations.iter().map(|&(serial, state)| {
            let id = OperationId { framework: Some(framework), serial };
            operation(id, state, is_applied(id))
        });
        all(tasks.chain(operations)).map_err(|why| FailedCheck(format!("{agent}: {why}")))
    }
}
