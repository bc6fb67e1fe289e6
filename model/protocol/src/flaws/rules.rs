//! Rules of the reference, each taken away. No ticket describes them.

use super::layer::{AgentStep, MasterStep, flaws};
use super::shortcuts::{abandon_task, replace_at_once};
use crate::allocator::{Call, Seam};
use crate::messages::{Reason, TaskState, ToAgent};
use crate::outbox::Result;
use crate::resources::Pool;
use crate::{agent, master};

flaws! {
    /// A provider's total leaves the allocator as soon as it disconnects, even under a task
    "provider-total-vanishes-at-once": Rule, mirrors "Master::updateSlave", in "mesos-1.11",
        confirmed "the allocator's gauges had more disk allocated than its total"
        => Master(vanish_at_once);
    /// A master that adds an agent starts from the pools' targets, although tasks use more
    "registration-omits-draining-total": Rule, mirrors "Master::addSlave", in "mesos-1.11"
        => Master(omit_draining_total);
    /// Teardown frees the resources of tasks before their agents have stopped them
    "teardown-frees-running-tasks": Rule, mirrors "Master::removeFramework", in "mesos-1.11",
        confirmed "with the executor paused by SIGSTOP, its cpus were offered at once"
        => Master(free_running_tasks);
    /// A grant made before its agent was removed is offered once the agent is back
    "grant-outlives-its-agent": Rule, mirrors "Master::offer", in "mesos-1.11"
        => Master(offer_released_grant);
    /// The agent starts a task without testing that it fits
    "launch-ignores-size": Rule, mirrors "Slave::__run", in "mesos-1.11",
        confirmed "after a teardown, an agent with 2 cpus ran two tasks of 2 cpus"
        => Agent(ignore_size);
    /// A cycle orders the roles once, and not anew for each agent
    "cycle-keeps-first-order": Rule => Cycle(keep_first_order);
    /// The agent lets tasks run on resources that their pool no longer has
    "never-evict": Rule, mirrors "Slave::_forwardOversubscribed", in "mesos-1.11"
        => Agent(never_evict);
    /// A grant made before an operator deactivated its agent is offered all the same
    "grant-outlives-deactivation": Rule => Master(overlook_deactivation);
}

fn vanish_at_once(step: &mut MasterStep) -> Result {
    replace_at_once(step, |pool| matches!(pool, Pool::Provider(_)))
}

fn omit_draining_total(step: &mut MasterStep) -> Result {
    step.run()?;
    for effect in &mut step.out.effects {
        if let master::Effect::ToAllocator(Call::AddAgent { total, target, .. }) = effect {
            *total = target.clone();
        }
    }
    Ok(())
}

fn free_running_tasks(step: &mut MasterStep) -> Result {
    step.run()?;
    let record = step.torn_down().and_then(|framework| step.before.frameworks.get(&framework));
    for (task, &agent) in record.iter().flat_map(|record| record.tasks.iter()) {
        abandon_task(step, agent, task.clone(), TaskState::Killed.because(Reason::KillRequested))?;
    }
    Ok(())
}

fn offer_released_grant(step: &mut MasterStep) -> Result {
    if let master::Input::Grant { grant, .. } = &mut step.input
        && step.actor.agents.get(&grant.agent).is_some_and(|it| grant.epoch < it.added_in)
    {
        grant.epoch = step.actor.known_agents.or_default(grant.agent).epoch;
    }
    step.run()
}

fn overlook_deactivation(step: &mut MasterStep) -> Result {
    let master::Input::Grant { .. } = step.input else { return step.run() };
    let deactivated = std::mem::take(&mut step.actor.registry.deactivated);
    step.run()?;
    step.actor.registry.deactivated = deactivated;
    Ok(())
}

/// Mesos looks only for the reservations and volumes.
fn ignore_size(step: &mut AgentStep) -> Result {
    if let agent::Input::FromMaster(ToAgent::RunTask(task)) = &step.input
        && let needed = task.resources.filter(|it| it.is_dynamically_reserved() || it.is_volume())
        && step.actor.stored.has_room_for(&needed)?
    {
        return step.actor.accept_task(task.clone(), &mut step.out);
    }
    step.run()
}

fn keep_first_order(seam: &mut Seam) {
    if let Seam::NextAgent { reorders } = seam {
        **reorders = false;
    }
}

/// Eviction is the last thing that a step does, so the step ends before the first is stored.
fn never_evict(step: &mut AgentStep) -> Result {
    step.run()?;
    if !step.took(agent::Outcome::TaskEvicted) {
        return Ok(());
    }
    step.out.unnote(agent::Outcome::TaskEvicted);
    for effect in std::mem::take(&mut step.out.effects) {
        if let agent::Effect::Store(stored) = &effect {
            let is_new = |id| stored.tasks.get(id) != step.before.stored.tasks.get(id);
            let mut evicted = stored.tasks.iter().filter(|(_, task)| {
                [&task.stopping, &task.status.reason].contains(&&Some(Reason::Evicted))
            });
            if evicted.any(|(id, _)| is_new(id)) {
                break;
            }
            step.actor.stored = stored.clone();
        }
        step.out.push(effect);
    }
    Ok(())
}
