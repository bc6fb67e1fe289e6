//! Bugs that Mesos has or had with executors. Each is a few lines, so they share a file.

use super::layer::{AgentStep, MasterStep, flaws};
use crate::allocator::Call;
use crate::ids::TaskId;
use crate::messages::{FromAgent, Reason, TaskKind, TaskSpec, TaskState, ToAgent, ToExecutor};
use crate::outbox::Result;
use crate::{agent, check, master};

flaws! {
    /// The agent says nothing of an executor that it gives up before its start
    "no-exit-for-unstarted-executor": Ticket("MESOS-1720"), mirrors "Slave::__run"
        => Agent(forget_unstarted);
    /// A launch that crosses its executor's exit starts the executor again, with no charge
    "launch-revives-executor": Rule, mirrors "Slave::__run"
        => Agent(start_again);
    /// The master does not recover the resources of an executor that has exited
    "exited-executor-stays-charged": Ticket("MESOS-257"), mirrors "Master::exitedExecutor"
        => Master(keep_charge);
    /// A registration lists an executor that has ended as one that runs
    "reregister-lists-ended-executor": Ticket("MESOS-481"), mirrors "Slave::doReliableRegistration"
        => Agent(list_as_running);
    /// After a registration the master asks about missing tasks, but not about missing executors
    "reconcile-skips-executors": Ticket("MESOS-673"), mirrors "Master::reconcile"
        => Master(ask_only_about_tasks);
    /// An executor whose only task was killed before it got there runs on for ever
    "unused-executor-lingers": Ticket("MESOS-5380"), mirrors "Slave::registerExecutor"
        => Agent(let_linger);
    /// An agent that is shut down tells its executors so, and exits without seeing them end
    "shutdown-leaves-executors": Ticket("MESOS-268"), mirrors "Slave::shutdown"
        => Agent(exit_at_once);
    /// An executor's message to a framework that is known only from its tasks aborts the master
    "message-to-recovered-framework": Ticket("MESOS-9419"), mirrors "Framework::send"
        => Master(send_blindly);
    /// A command with the id of its framework's executor aborts the agent
    "command-named-as-executor": Rule, mirrors "Slave::__run", in "mesos-1.11",
        confirmed "the agent aborted"
        => Agent(abort_on_name);
    /// An executor with the id of a command kills that, never starts, and stays charged
    "executor-named-as-command": Rule, mirrors "Slave::__run", in "mesos-1.11",
        confirmed "the command was killed, and the master kept an executor that its agent lacked"
        => Agent(take_command_for_executor);
}

fn forget_unstarted(step: &mut AgentStep) -> Result {
    step.run()?;
    let was_unstarted = |id| step.before.stored.tasks.get(id).is_none_or(agent::Task::awaits_start);
    let tasks = step.actor.stored.tasks.iter();
    let ended = tasks.filter(|(_, it)| it.spec.is_executor() && !it.status.state.is_live());
    let unstarted = ended.map(|(id, _)| id).find(|id| was_unstarted(id)).cloned();
    let Some(id) = unstarted else { return Ok(()) };
    step.out.effects.retain(|effect| {
        !matches!(effect, agent::Effect::ToMaster(FromAgent::TaskUpdate { task, .. }) if *task == id)
    });
    step.actor.stored.tasks.remove(&id);
    step.actor.store(&mut step.out);
    Ok(())
}

/// Mesos's agent did this until launches had `launch_executor`. Its launch carries the `ExecutorInfo`,
/// which here comes from the record of the last run.
fn start_again(step: &mut AgentStep) -> Result {
    if let agent::Input::FromMaster(ToAgent::RunTask(task)) = &step.input
        && let Some(ended) = task.executor().and_then(|id| step.before.stored.tasks.get(id))
        && !ended.status.state.is_live()
    {
        let (executor, task) = (ended.spec.clone(), task.clone());
        step.actor.stored.tasks.remove(&executor.id);
        step.input = agent::Input::FromMaster(ToAgent::RunExecutor { executor, task });
    }
    step.run()
}

fn keep_charge(step: &mut MasterStep) -> Result {
    step.run()?;
    if let master::Input::FromAgent { message, .. } = &step.input
        && matches!(message, FromAgent::TaskUpdate { is_executor: true, .. })
    {
        let is_recovery = |it: &_| matches!(it, master::Effect::ToAllocator(Call::Recover { .. }));
        step.out.effects.retain(|effect| !is_recovery(effect));
    }
    Ok(())
}

/// Mesos tells of an executor's exit only once, so no status follows.
fn list_as_running(step: &mut AgentStep) -> Result {
    step.run()?;
    let mut ended = Vec::new();
    for effect in &mut step.out.effects {
        let agent::Effect::ToMaster(FromAgent::Register(registration)) = effect else { continue };
        for (spec, status) in &mut registration.tasks {
            if spec.is_executor() && !status.state.is_live() {
                *status = TaskState::Running.into();
                ended.push(spec.id.clone());
            }
        }
    }
    for id in ended {
        step.actor.stored.tasks.remove(&id);
        step.actor.store(&mut step.out);
    }
    Ok(())
}

fn ask_only_about_tasks(step: &mut MasterStep) -> Result {
    step.run()?;
    for effect in &mut step.out.effects {
        if let master::Effect::ToAgent { message: ToAgent::Registered { missing }, .. } = effect {
            missing.retain(|spec| !spec.is_executor());
        }
    }
    Ok(())
}

/// It takes each executor that has a process for one that has had a task.
fn let_linger(step: &mut AgentStep) -> Result {
    if let agent::Input::TaskPrepared(id) = &step.input
        && let Some(task) = step.actor.stored.tasks.get_mut(id)
        && task.spec.is_executor()
        && task.awaits_start()
    {
        let id = id.clone();
        step.run()?;
        step.actor.task_mut(&id)?.delivery = agent::Delivery::Arrived;
        step.actor.store(&mut step.out);
        return Ok(());
    }
    step.run()
}

fn exit_at_once(step: &mut AgentStep) -> Result {
    step.run()?;
    let tells = |it: &_| matches!(it, agent::Effect::ToExecutor(_, ToExecutor::Shutdown));
    if step.took(agent::Outcome::ShuttingDown) && step.out.effects.iter().any(tells) {
        step.out.push(agent::Effect::Exit);
    }
    Ok(())
}

fn send_blindly(step: &mut MasterStep) -> Result {
    step.run()?;
    if let master::Input::FromAgent { message: FromAgent::Message { executor, .. }, .. } =
        &step.input
        && step.took(master::Outcome::MessageToFramework)
        && let Some(record) = step.actor.frameworks.get(&executor.framework)
    {
        check!(record.profile.is_some(), "{} has never had a connection", executor.framework);
    }
    Ok(())
}

/// In Mesos a command has an executor of its own id, of which the master knows nothing.
fn namesake(step: &AgentStep, new: &TaskSpec) -> Option<TaskSpec> {
    let launches = step.before.stored.tasks.range(TaskId::launches(new.id.framework, &new.id.name));
    let mut live = launches.map(|(_, task)| task).filter(|task| task.status.state.is_live());
    live.find(|task| task.spec.executor().is_none()).map(|task| task.spec.clone())
}

fn abort_on_name(step: &mut AgentStep) -> Result {
    if let agent::Input::FromMaster(ToAgent::RunTask(task)) = &step.input
        && task.kind == TaskKind::Command
    {
        let is_taken = namesake(step, task).is_some_and(|it| it.is_executor());
        check!(!is_taken, "an executor `{}` exists already", task.id.name);
    }
    step.run()
}

fn take_command_for_executor(step: &mut AgentStep) -> Result {
    if let agent::Input::FromMaster(ToAgent::RunExecutor { executor, task }) = step.input.clone()
        && let Some(command) = namesake(step, &executor).filter(|it| !it.is_executor())
    {
        step.input = agent::Input::FromMaster(ToAgent::RunTask(task));
        step.run()?;
        return step.actor.stop(&command.id, Reason::ExecutorTerminated, &mut step.out);
    }
    step.run()
}
