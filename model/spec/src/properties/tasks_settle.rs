use crate::prelude::*;

/// A teardown stops the framework's tasks too.
///
/// Exempt: a status that waits for an absent framework. A kill that the master did not get, or of a
/// task that it has no record of: the framework must repeat it.
pub const PROPERTY: Property = Property {
    name: "tasks-settle",
    kind: Kind::Eventually,
    summary: "Each launch runs or ends, each kill stops its task, and the framework learns of it",
    steps: &[Step::Master(takes_up_the_kill)],
    states: &[State::MachineAndFrameworks(tasks_settle)],
};

fn tasks_settle(machine: &Machine, frameworks: &Frameworks) -> Judgement {
    agents_tasks_settle(machine, frameworks)?;
    masters_tasks_settle(machine, frameworks)?;
    let mut has_tasks = !machine.history.running.is_empty() || !machine.history.ended.is_empty();
    for (framework, history) in frameworks.subscribed() {
        for (task, entry) in history.tasks.iter().filter(|(_, entry)| entry.agent == machine.id) {
            has_tasks = true;
            let (agent, state) = (machine.id, entry.status.state);
            check!(state != TaskState::Staging, "{agent}: {framework} has no news of {task}");
            check!(
                state != TaskState::Running || machine.history.process(task) == Process::Running,
                "{agent}: {task} has ended, but {framework} has not heard so"
            );
            check!(!entry.is_killing, "{agent}: {framework} has asked to kill {task}, but it runs");
        }
    }
    Ok(Judged::when(has_tasks))
}

fn agents_tasks_settle(machine: &Machine, frameworks: &Frameworks) -> Result {
    let agent = machine.id;
    for (id, task) in machine.agent.stored.tasks.iter() {
        let state = task.status.state;
        check!(state != TaskState::Staging, "{agent}: {id} neither starts nor ends");
        if state == TaskState::Running {
            check!(task.stopping.is_none(), "{agent}: {id} is to be stopped, but has not ended");
            let has_process = machine.history.running.contains(id);
            check!(has_process, "{agent}: the process of {id} has ended, but it counts as running");
            check!(
                !is_doomed(machine, id),
                "{agent}: the master has accepted the end of {id}, but it runs"
            );
        }
        let is_open = state.is_terminal() || !task.unacknowledged.is_empty();
        check!(
            !is_open
                || machine.is_gone()
                || !frameworks.is_answered_for(id.framework, machine.master),
            "{agent}: {id} is {}, and the agent still waits for an acknowledgement",
            spelled(state)
        );
    }
    Ok(())
}

fn is_doomed(machine: &Machine, task: &TaskId) -> bool {
    let record = machine.record().and_then(|record| record.tasks.get(task));
    record.is_some_and(|record| record.kill_requested)
        || machine.master.completed.contains(&task.framework)
}

fn masters_tasks_settle(machine: &Machine, frameworks: &Frameworks) -> Result {
    let agent = machine.id;
    for (id, task) in machine.record().iter().flat_map(|record| record.tasks.iter()) {
        let state = task.status.state;
        let is_answered_for = frameworks.is_answered_for(id.framework, machine.master);
        // An absent framework holds up the stream of statuses, and so the news of the end.
        let is_settled = match state == TaskState::Running {
            true => machine.history.running.contains(id) || !is_answered_for,
            false => state.is_terminal() && !is_answered_for,
        };
        check!(is_settled, "{agent}: {id} stays {} at the master", spelled(state));
    }
    Ok(())
}

/// The kill of a live task stays on record, where `is_doomed` holds the master to it.
fn takes_up_the_kill(step: &MasterStep) -> Judgement {
    if let master::Input::FromFramework {
        framework,
        session,
        call: FrameworkCall::Kill { task: name, .. },
    } = step.input
        && let Some(record) = step.after.frameworks.get(framework)
        && (record.connected, record.session) == (true, *session)
        && let [first, last] =
            [0, u64::MAX].map(|launch| TaskId { framework: *framework, name: name.clone(), launch })
        && let Some((id, agent)) = record.tasks.range(first..=last).next_back()
        && let Some(task) = step.after.agents.get(agent).and_then(|it| it.tasks.get(id))
    {
        let is_noted = task.kill_requested || !task.status.state.is_live();
        check!(is_noted, "{agent}: the master is asked to kill {id}, but takes no note of it");
    }
    Ok(Judged::Nothing)
}
