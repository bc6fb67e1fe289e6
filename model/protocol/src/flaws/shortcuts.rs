//! Wrong things that several flaws do.

use super::layer::MasterStep;
use crate::allocator::{Allocator, Call};
use crate::ids::{AgentId, Epoch, FrameworkId, OfferId, TaskId};
use crate::master::{Effect, Input, Outcome};
use crate::messages::{OperationState, Snapshot, TaskStatus, ToAgent, ToOwner};
use crate::outbox::{Outbox, Result};
use crate::resources::Pool;
use crate::role::Role;
use crate::sorter::Account;

/// What an agent reports of these pools replaces the allocator's total, and sets no target.
pub fn replace_at_once(step: &mut MasterStep, skips_target: fn(&Pool) -> bool) -> Result {
    step.run()?;
    let Input::FromAgent { agent, .. } = step.input else { return Ok(()) };
    let is_target = |it: &Effect| matches!(it, Effect::ToAllocator(Call::SetTarget { .. }));
    let Some(end) = step.out.effects.iter().position(is_target) else { return Ok(()) };
    let (old, new) = (&step.before.agent(agent)?.view, &step.actor.agent(agent)?.view);
    let mut changed = [old.pools(), new.pools()].concat();
    changed.retain(|pool| old.in_pool(pool) != new.in_pool(pool));
    changed.sort();
    changed.dedup();
    // Another flaw may have replaced some pools already.
    let mut calls = Vec::from_iter(step.out.effects.drain(..end));
    let epoch = step.before.known_agents.get(&agent).map(|it| it.epoch).unwrap_or_default();
    for pool in changed.iter().filter(|pool| skips_target(pool)).cloned() {
        let total = new.in_pool(&pool);
        calls.push(Effect::ToAllocator(Call::ReplaceTotal { agent, epoch, pool, total }));
    }
    calls.sort();
    if calls.len() == changed.len() {
        keep_epoch(step, agent);
        step.out.effects.remove(0);
        step.out.unnote(Outcome::TargetSet);
    }
    step.out.effects.splice(0..0, calls);
    Ok(())
}

/// Mesos has no epochs: a grant on its way is offered, whatever has happened since it was made.
pub fn keep_epoch(step: &mut MasterStep, agent: AgentId) -> Epoch {
    let epoch = step.before.known_agents.get(&agent).map(|it| it.epoch).unwrap_or_default();
    step.actor.known_agents.or_default(agent).epoch = epoch;
    epoch
}

/// Runs the step with these offers out of the master's sight.
pub fn without_offers(step: &mut MasterStep, offers: Vec<OfferId>) -> Result {
    let mut hidden = Vec::new();
    for id in offers {
        hidden.extend(step.actor.agent_mut(id.agent)?.offers.remove(&id).map(|it| (id, it)));
    }
    let result = step.run();
    for (id, offer) in hidden {
        step.actor.agent_mut(id.agent)?.offers.insert(id, offer);
    }
    result
}

/// Ends a task without its agent's word.
pub fn abandon_task(
    step: &mut MasterStep,
    agent: AgentId,
    task: TaskId,
    status: TaskStatus,
) -> Result {
    step.actor.advance_task(agent, &task, status.clone(), &mut step.out)?;
    step.actor.forget_task(agent, &task, &mut step.out)?;
    step.actor.tell_task_status(Some(agent), task, status, &mut step.out);
    Ok(())
}

/// Takes back what the master has asked about operations.
pub fn withdraw_questions(out: &mut Outbox<Effect>) {
    out.unnote(Outcome::AskedAboutOperations);
    out.effects.retain(|effect| {
        let Effect::ToAgent { message, .. } = effect else { return true };
        !matches!(message, ToAgent::ToOwner { message: ToOwner::Reconcile(_), .. })
    });
}

pub fn as_if_pending(snapshot: &mut Snapshot) {
    snapshot.operations.iter_mut().for_each(|it| it.status = OperationState::Pending.into());
}

/// Changes each of the sorters' accounts that counts what the framework holds under the role.
pub fn update_accounts(
    allocator: &mut Allocator,
    framework: FrameworkId,
    role: &Role,
    change: impl Fn(&mut Account),
) -> Result {
    if allocator.frameworks().get(&framework).is_none_or(|it| !it.tracked.contains(role)) {
        return Ok(());
    }
    let change = |account: &mut Account| {
        change(account);
        Ok(())
    };
    allocator.role_sorter.update(role, change)?;
    allocator.framework_sorter(role)?.update(&framework, change)
}
