//! What the agent tells an executor, and what the master says of one.

use reckon_protocol::master::Input;

use crate::prelude::*;

pub fn orders_have_grounds(
    effect: &agent::Effect,
    stored: &Checkpoint,
    past: &AgentHistory,
) -> Judgement {
    let agent = stored.id;
    let reason = |id| stored.tasks.get(id).and_then(|task| task.stopping.as_ref());
    if let agent::Effect::StopTask(id) = effect {
        check!(
            reason(id) != Some(&Reason::ExecutorUnused) || !past.executors.contains_key(id),
            "{agent}: it stops {id} as unused, but that has had a task"
        );
        check!(
            reason(id) != Some(&Reason::ExecutorTimedOut) || !past.subscribed.contains(id),
            "{agent}: it gives up waiting for {id}, but that has subscribed"
        );
    } else if let agent::Effect::ToExecutor(id, ToExecutor::Shutdown) = effect {
        check!(reason(id).is_some(), "{agent}: it shuts {id} down, but has stored no cause");
    } else if let agent::Effect::ToExecutor(id, ToExecutor::Kill(name)) = effect {
        let launches = stored.tasks.range(TaskId::launches(id.framework, name));
        let mut own = launches.filter(|(_, task)| task.spec.executor() == Some(id));
        check!(
            own.any(|(_, task)| task.stopping.is_some()),
            "{agent}: it has {name} killed, but has stored no cause"
        );
    }
    Ok(Judged::Nothing)
}

pub fn subscription_is_answered(
    step: &AgentStep,
    stored: &Checkpoint,
    past: &AgentHistory,
) -> Judgement {
    if let agent::Input::FromExecutor(id, FromExecutor::Subscribe { .. }) = step.input
        && stored.tasks.get(id).is_some_and(|it| it.status.state == TaskState::Running)
    {
        check!(past.subscribed.contains(id), "{}: {id} subscribes, and gets no answer", stored.id);
    }
    Ok(Judged::Nothing)
}

/// Unless the whole agent is given up, of which the framework hears instead.
pub fn end_is_told(step: &MasterStep, agent: AgentId) -> Judgement {
    let [before, after] = [step.before, step.after].map(|it| it.agents.get(&agent));
    let Some((before, after)) = before.zip(after).filter(|(old, new)| old.added_in == new.added_in)
    else {
        return Ok(Judged::Nothing);
    };
    for (id, new) in after.tasks.changes_since(&before.tasks) {
        let was_live = before
            .tasks
            .get(id)
            .is_some_and(|it| it.spec.is_executor() && it.status.state.is_live());
        let is_there = step.after.frameworks.get(&id.framework).is_some_and(|it| it.connected);
        if was_live && is_there && new.is_none_or(|it| !it.status.state.is_live()) {
            let tells = |it: &FrameworkEvent| matches!(it, FrameworkEvent::ExecutorLost { executor, .. } if executor == id);
            check!(
                told(step).any(tells),
                "{agent}: the executor {id} has ended, but its framework is not told"
            );
        }
    }
    Ok(Judged::Nothing)
}

/// A framework hears of an executor only that it has ended, and only once its agent has said so.
pub fn news_is_of_its_kind(step: &MasterStep) -> Judgement {
    told(step).try_for_each(|event| has_grounds(step, event))?;
    Ok(Judged::Nothing)
}

fn has_grounds(step: &MasterStep, event: &FrameworkEvent) -> Result {
    let reported =
        if let Input::FromAgent { message, .. } = step.input { Some(message) } else { None };
    if let FrameworkEvent::TaskUpdate { agent, task, .. } = event {
        let record = agent.and_then(|it| step.before.agents.get(&it)?.tasks.get(task));
        let is_executor = record.is_some_and(|it| it.spec.is_executor())
            || matches!(reported, Some(FromAgent::TaskUpdate { task: it, is_executor: true, .. }) if it == task);
        check!(!is_executor, "the executor {task} is reported as a task");
    } else if let FrameworkEvent::ExecutorLost { agent, executor, status } = event {
        let is_said = |it: &Registration| {
            it.tasks.iter().any(|(spec, said)| (&spec.id, said) == (executor, status))
        };
        let waiting = step.before.known_agents.get(agent).and_then(|it| it.waiting.as_ref());
        let is_reported = waiting.is_some_and(is_said)
            || matches!(reported, Some(FromAgent::Register(it)) if is_said(it))
            || matches!(reported, Some(FromAgent::TaskUpdate { task, latest, .. }) if (task, latest) == (executor, status));
        check!(
            is_reported && status.state.is_terminal(),
            "{agent}: the executor {executor} is reported lost, but its agent has not said so"
        );
    }
    Ok(())
}
