//! Promises to frameworks, each taken away. No ticket describes them.

use super::layer::{AgentStep, MasterStep, flaws};
use crate::agent::{self, Exit};
use crate::master::{Effect, Input, Outcome};
use crate::messages::{FrameworkCall, FromAgent, Question, Request, Subject, ToAgent, ToOwner};
use crate::outbox::Result;
use crate::resources::Operation;

flaws! {
    /// The master tells of a task's end while its RUNNING is still to come again
    "answer-overtakes-status": Rule => Master(tell_latest_state);
    /// A task that is told to stop, and exits with 0, is reported as finished
    "stopped-task-finishes": Rule => Agent(go_by_exit_status);
    /// GROW_VOLUME of a volume of size 0 makes a new one, whatever its id
    "empty-volume-grows": Rule, mirrors "validation::operation::validate", in "mesos-1.11",
        confirmed "a role had two volumes of one id"
        => Master(grow_from_nothing);
    /// The master overlooks a returning agent's live task that it has no record of
    "unknown-task-overlooked": Rule => Master(overlook_unknown_tasks);
    /// A kill that is repeated for a returning agent is sent, but not kept on record
    "repeated-kill-unrecorded": Rule => Master(forget_repeated_kills);
    /// A KILL that names no agent is only answered, as if the task were unknown
    "kill-needs-agent": Rule => Master(answer_for_kill);
    /// SHRINK_VOLUME leaves the size that was to be taken off
    "shrink-leaves-the-cut": Rule => Master(swap_sizes);
}

fn tell_latest_state(step: &mut MasterStep) -> Result {
    if let Input::FromAgent { message: FromAgent::Register(registration), .. } = &mut step.input {
        registration.behind.clear();
    }
    step.run()?;
    step.actor.agents.update_all(|record| record.tasks.update_all(|task| task.is_behind = false));
    Ok(())
}

fn go_by_exit_status(step: &mut AgentStep) -> Result {
    if let agent::Input::TaskExited(id, Exit::Code(0)) = &step.input
        && let Some(task) = step.actor.stored.tasks.get_mut(id)
    {
        task.stopping = None;
    }
    step.run()
}

fn operations(input: &mut Input) -> Vec<&mut Operation> {
    let Input::FromFramework { call: FrameworkCall::Accept { requests, .. }, .. } = input else {
        return Vec::new();
    };
    let operations = requests.iter_mut().filter_map(|request| match request {
        Request::Apply { operation, .. } => Some(operation),
        Request::Launch { .. } => None,
    });
    operations.collect()
}

/// The master treats it as a CREATE that sees no other volume, and sends on what was asked.
fn grow_from_nothing(step: &mut MasterStep) -> Result {
    let Some(first) = operations(&mut step.input).into_iter().next() else { return step.run() };
    let asked = first.clone();
    let (Operation::GrowVolume { volume, .. }, Ok(conversion)) = (&asked, asked.conversion())
    else {
        return step.run();
    };
    if !volume.value().is_empty() {
        return step.run();
    }
    *first = Operation::Create { volumes: conversion.converted };
    step.actor.agents.update_all(|record| record.view = record.view.filter(|it| !it.is_volume()));
    step.run()?;
    for (&agent, record) in step.before.agents.iter() {
        step.actor.agent_mut(agent)?.view.add(&record.view.volumes())?;
    }
    for effect in &mut step.out.effects {
        if let Effect::ToAgent { message: ToAgent::ToOwner { message, .. }, .. } = effect
            && let ToOwner::Apply { spec, .. } = message
        {
            spec.operation = asked;
            break;
        }
    }
    Ok(())
}

fn overlook_unknown_tasks(step: &mut MasterStep) -> Result {
    if let Input::FromAgent { agent, message: FromAgent::Register(it), .. } = &mut step.input
        && let Some(record) = step.before.agents.get(agent)
    {
        it.tasks.retain(|(spec, status)| {
            !status.state.is_live() || record.tasks.contains_key(&spec.id)
        });
    }
    step.run()
}

fn forget_repeated_kills(step: &mut MasterStep) -> Result {
    step.run()?;
    if step.took(Outcome::AgentAdded) && step.took(Outcome::KillSentAgain) {
        for effect in &step.out.effects {
            if let Effect::ToAgent { agent, message: ToAgent::KillTask(id), .. } = effect
                && let Some(task) = step.actor.agent_mut(*agent)?.tasks.get_mut(id)
            {
                task.kill_requested = false;
            }
        }
    }
    Ok(())
}

fn answer_for_kill(step: &mut MasterStep) -> Result {
    if let Input::FromFramework { call, .. } = &mut step.input
        && let FrameworkCall::Kill { task, agent: None } = call.clone()
    {
        *call =
            FrameworkCall::Reconcile(vec![Question { agent: None, subject: Subject::Task(task) }]);
    }
    step.run()
}

fn swap_sizes(step: &mut MasterStep) -> Result {
    for operation in operations(&mut step.input) {
        if let Operation::ShrinkVolume { volume, subtract } = operation {
            *subtract = volume.amount().unwrap_or_default().saturating_sub(*subtract);
        }
    }
    step.run()
}
