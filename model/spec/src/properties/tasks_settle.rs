use crate::prelude::*;

/// A kill that the master has accepted stays owed while the task lives, and so does a teardown. Each
/// question about a task is answered. An executor settles as a task does, and one that never gets a
/// task ends.
///
/// Exempt: a status that waits for an absent framework. A kill or a teardown whose master has failed
/// over, and a kill that arrives while the task's agent is unreachable or awaited: the framework
/// gets an answer or loses its connection, and must repeat it.
pub const PROPERTY: Property = Property {
    name: "tasks-settle",
    kind: Kind::Eventually,
    summary: "Each launch runs or ends, each kill stops its task, and the framework learns of it",
    steps: &[],
    states: &[State::MachineAndFrameworks(tasks_settle)],
};

fn tasks_settle(machine: &Machine, frameworks: &Frameworks) -> Judgement {
    agents_tasks_settle(machine, frameworks)?;
    masters_tasks_settle(machine, frameworks)?;
    let mut has_tasks = !machine.history.running.is_empty() || !machine.history.ended.is_empty();
    for (framework, history) in frameworks.subscribed() {
        contracts::tasks_are_answered_for(framework, history)?;
        for (task, entry) in history.tasks.iter().filter(|(_, entry)| entry.agent == machine.id) {
            has_tasks = true;
            let (agent, state) = (machine.id, entry.status.state);
            check!(
                state != TaskState::Running || machine.history.process(task) == Process::Running,
                "{agent}: {task} has ended, but {framework} has not heard so"
            );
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
                !task.spec.is_executor() || machine.history.executors.contains_key(id),
                "{agent}: the executor {id} has never had a task, and runs on"
            );
            check!(
                !machine.master_history.dooms(id),
                "{agent}: the master has accepted the end of {id}, but it runs"
            );
        }
        let is_open = state.is_terminal() || !task.unacknowledged.is_empty();
        check!(
            !is_open || machine.is_gone() || !is_answered_for(&task.spec, machine, frameworks),
            "{agent}: {id} is {}, and the agent still waits for an acknowledgement",
            spelled(state)
        );
    }
    Ok(())
}

fn masters_tasks_settle(machine: &Machine, frameworks: &Frameworks) -> Result {
    let agent = machine.id;
    for (id, task) in machine.record().iter().flat_map(|record| record.tasks.iter()) {
        let state = task.status.state;
        let is_answered_for = is_answered_for(&task.spec, machine, frameworks);
        // An absent framework holds up the stream of statuses, and so the news of the end.
        // The master need not hear of an executor's start.
        let is_settled =
            match state == TaskState::Running || (state.is_live() && task.spec.is_executor()) {
                true => machine.history.running.contains(id) || !is_answered_for,
                false => state.is_terminal() && !is_answered_for,
            };
        check!(is_settled, "{agent}: {id} stays {} at the master", spelled(state));
    }
    Ok(())
}

/// The master acknowledges an executor's statuses, whether or not its framework is there.
fn is_answered_for(task: &TaskSpec, machine: &Machine, frameworks: &Frameworks) -> bool {
    task.is_executor() || frameworks.is_answered_for(task.id.framework, machine.master_history)
}
