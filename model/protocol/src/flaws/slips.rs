//! Slips that do no harm while there is only one of a thing. No ticket describes them.

use super::layer::{MasterStep, flaws};
use crate::allocator::{Call, Seam};
use crate::master::{Effect, Outcome};
use crate::messages::ToAgent;
use crate::outbox::Result;

flaws! {
    /// A returning agent is asked about the live tasks of every agent
    "ask-about-every-agents-tasks": Rule => Master(ask_about_all);
    /// When an agent disconnects, all its offers go back under the first one's framework and role
    "recover-under-first-offer": Rule => Master(recover_under_first);
    /// A role's quota is looked up under its parent, not under its top-level role
    "quota-of-the-parent": Rule => Cycle(look_under_parent);
}

fn ask_about_all(step: &mut MasterStep) -> Result {
    step.run()?;
    for effect in &mut step.out.effects {
        if let Effect::ToAgent { agent, message: ToAgent::Registered { missing }, .. } = effect {
            let others = step.before.agents.iter().filter(|(id, _)| *id != agent);
            let tasks = others.flat_map(|(_, record)| record.tasks.values());
            missing.extend(tasks.filter(|it| it.status.state.is_live()).map(|it| it.spec.clone()));
        }
    }
    Ok(())
}

fn recover_under_first(step: &mut MasterStep) -> Result {
    step.run()?;
    if !step.took(Outcome::AgentDisconnected) {
        return Ok(());
    }
    let mut first = None;
    for effect in &mut step.out.effects {
        if let Effect::ToAllocator(Call::Recover { allocation: it, .. }) = effect {
            (it.framework, it.role) = first.get_or_insert((it.framework, it.role.clone())).clone();
        }
    }
    Ok(())
}

fn look_under_parent(seam: &mut Seam) {
    if let Seam::QuotaOf { role, holder } = seam
        && let Some(parent) = role.parent()
    {
        **holder = parent;
    }
}
