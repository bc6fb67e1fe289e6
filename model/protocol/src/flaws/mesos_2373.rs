//! MESOS-2373: a sorter adds up all agents in one set. A port that a client holds on two agents
//! counts once, and is taken off twice.

use super::layer::{AllocatorStep, flaws};
use super::shortcuts::update_accounts;
use crate::allocator::{Allocation, Call, Effect, Input};
use crate::outbox::Result;

flaws! {
    /// A sorter keeps one sum for all agents, so equal port ranges collapse
    "sorter-pools-agents": Ticket("MESOS-2373"), mirrors "DRFSorter::allocated"
        => Allocator(collapse_ranges);
}

fn collapse_ranges(step: &mut AllocatorStep) -> Result {
    step.run()?;
    let mut charged = Vec::new();
    if let Input::Call(Call::AddAgent { agent, used, .. }) = &step.input {
        charged.extend(used.iter().map(|held| (*agent, held)));
    }
    for effect in &step.out.effects {
        if let Effect::Grant(grant) = effect {
            charged.push((grant.agent, &grant.allocation));
        }
    }
    // Of two equal ranges, it is the later that disappears.
    for (agent, Allocation { framework, role, resources }) in charged.into_iter().rev() {
        let ranges = resources.filter(|entry| entry.amount().is_none());
        update_accounts(step.actor, *framework, role, |account| {
            let mut held = account.agents.remove(&agent).unwrap_or_default();
            for elsewhere in account.agents.values() {
                held = held.saturating_sub(&elsewhere.intersection(&ranges));
            }
            if !held.is_empty() {
                account.agents.insert(agent, held);
            }
        })?;
    }
    Ok(())
}
