//! The cluster as a framework knows it: no agents' books, no allocator and no messages but its own.
//!
//! A framework's [`FrameworkHistory`] is the state of this abstract cluster, and each
//! [`Event`](crate::events::Event) is a step. It has a state for each launch and operation, and
//! the kills and questions that are still open. The functions here say what may be heard next, and
//! what must have been heard once nothing more happens. The reference refines it.
//!
//! ```text
//! task:       STAGING ──> RUNNING ──> FINISHED, FAILED, KILLED, GONE or GONE_BY_OPERATOR
//!                └──────────────────> the same, ERROR or DROPPED
//! operation:  PENDING ──> FINISHED, FAILED, ERROR, DROPPED or GONE_BY_OPERATOR
//! ```
//!
//! Any status may be repeated, and UNREACHABLE may interrupt either life before its end.

use crate::prelude::*;

/// No status follows a task's end, and none goes back.
pub fn task_moves_forward(event: &FrameworkEvent, history: &FrameworkHistory) -> Judgement {
    use TaskState::*;

    let FrameworkEvent::TaskUpdate { agent, task, status: new, .. } = event else {
        return Ok(Judged::Nothing);
    };
    let heard = with_reason(new.state, &new.reason);
    // The master names no launch if it has no record, and then knows only where the agent is.
    let is_of_no_record = matches!(new.state, Unknown | Unreachable | GoneByOperator);
    check!(task.launch != 0 || is_of_no_record, "{task} is reported {heard}, but of no launch");
    let Some((id, entry)) =
        history.task_meant(event).and_then(|id| Some((id.clone(), history.tasks.get(&id)?)))
    else {
        return Ok(Judged::Nothing);
    };
    check!(
        *agent == Some(entry.agent),
        "{id} was launched on {}, but is reported elsewhere",
        entry.agent
    );
    let old = &entry.status;
    let may_follow = match (old.state, new.state) {
        (Staging | Unreachable, _) => true,
        (Running, state) => !matches!(state, Staging | Error | Dropped),
        // The answer may overtake the refusal of the launch.
        (Unknown, state) => matches!(state, Dropped | Error),
        (ended, state) => ended == state && are_one_reason(&old.reason, &new.reason),
    };
    check!(
        may_follow,
        "{id} was reported {}, and then {heard}",
        with_reason(old.state, &old.reason)
    );
    Ok(Judged::Holds)
}

/// An operation ends in one way.
pub fn operation_ends_once(event: &FrameworkEvent, history: &FrameworkHistory) -> Judgement {
    use OperationState::{GoneByOperator, Pending, Unknown, Unreachable};

    let FrameworkEvent::OperationUpdate { feedback, status: new, .. } = event else {
        return Ok(Judged::Nothing);
    };
    let Some(old) = history.operation_meant(event).and_then(|it| history.operations.get(&it))
    else {
        return Ok(Judged::Nothing);
    };
    let may_follow = match (old.state, new.state) {
        (Pending | Unknown, _) => true,
        // The master forgets an operation once its end is acknowledged, and may be asked after that.
        (_, Unknown | Unreachable | GoneByOperator)
            if new.reason == Some(Reason::Reconciliation) =>
        {
            true
        }
        (ended, state) => ended == state && are_one_reason(&old.reason, &new.reason),
    };
    check!(
        may_follow,
        "the operation {feedback} was reported {}, and then {}",
        with_reason(old.state, &old.reason),
        with_reason(new.state, &new.reason)
    );
    Ok(Judged::Holds)
}

/// A subscribed framework is owed news of each launch, the end of each task that it kills, and an
/// answer to each question about a task.
pub fn tasks_are_answered_for(framework: FrameworkId, history: &FrameworkHistory) -> Result {
    for (task, TaskEntry { agent, status, is_killing }) in history.tasks.iter() {
        check!(status.state != TaskState::Staging, "{agent}: {framework} has no news of {task}");
        check!(!is_killing, "{agent}: {framework} has asked to kill {task}, but it runs");
    }
    for subject in history.asked.iter() {
        if let Subject::Task(name) = subject {
            check!(false, "{framework} has asked about {name}, and has no answer");
        }
    }
    Ok(())
}

/// It is owed the end of each operation with feedback, and an answer to each question about one.
pub fn operations_are_answered_for(framework: FrameworkId, history: &FrameworkHistory) -> Result {
    for ((name, _), OperationEntry { agent, state, .. }) in history.operations.iter() {
        let has_news = *state != OperationState::Pending;
        check!(has_news, "{agent}: {framework} has no news of its operation {name}");
    }
    for subject in history.asked.iter() {
        if let Subject::Operation(name) = subject {
            check!(false, "{framework} has asked about its operation {name}, and has no answer");
        }
    }
    Ok(())
}

/// An answer to a question repeats a state without its reason.
fn are_one_reason(first: &Option<Reason>, second: &Option<Reason>) -> bool {
    first == second || [first, second].contains(&&Some(Reason::Reconciliation))
}
