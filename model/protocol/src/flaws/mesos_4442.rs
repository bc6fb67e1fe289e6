//! MESOS-4442: an agent's revocable estimate falls, and the allocator takes the smaller total at
//! once. The cpu may be on offer, or a launch on it may be on its way, so more is allocated than
//! there is.

use super::layer::{AllocatorStep, MasterStep, flaws};
use super::shortcuts::replace_at_once;
use crate::allocator::{Agent, Allocation, Call, Input, Seam};
use crate::outbox::Result;
use crate::resources::{Pool, Resources};

flaws! {
    /// A smaller revocable estimate replaces the allocator's total, whatever is allocated
    "shrink-total-at-once": Ticket("MESOS-4442"), mirrors "Master::updateSlave", in "mesos-1.11"
        => Master(shrink_at_once);
    /// The allocator ignores a smaller revocable target that does not hold what is allocated
    "skip-shrink-while-allocated": HalfFix("MESOS-4442") => Allocator(skip_shrink);
    /// The allocator shrinks the revocable total at once and cuts the allocations to fit it
    "cut-allocation-to-fit": HalfFix("MESOS-4442") => Allocator(cut_to_fit);
    /// The allocator goes on offering from its total while a smaller target waits
    "offer-withdrawn-part": HalfFix("MESOS-4442") => Cycle(offer_withdrawn_part);
}

fn shrink_at_once(step: &mut MasterStep) -> Result {
    replace_at_once(step, |pool| *pool == Pool::Revocable)
}

fn skip_shrink(step: &mut AllocatorStep) -> Result {
    if let Input::Call(Call::SetTarget { agent, target, .. }) = &mut step.input {
        let agent = step.actor.agent(*agent)?;
        if !excess(agent, target)?.is_empty() {
            *target =
                target.with_pool(&Pool::Revocable, &agent.target.in_pool(&Pool::Revocable))?;
        }
    }
    step.run()
}

fn cut_to_fit(step: &mut AllocatorStep) -> Result {
    if let Input::Call(Call::SetTarget { agent: id, target, .. }) = &step.input {
        let agent = step.before.agent(*id)?;
        let excess = excess(agent, target)?;
        for held in &agent.allocations {
            let resources = held.resources.intersection(&excess);
            step.actor.release(*id, &Allocation { resources, ..held.clone() })?;
        }
    }
    step.run()
}

fn offer_withdrawn_part(seam: &mut Seam) {
    if let Seam::Free { agent, offerable, .. } = seam {
        **offerable = agent.total.clone();
    }
}

/// The revocable resources that are allocated and that `target` lacks.
fn excess(agent: &Agent, target: &Resources) -> Result<Resources> {
    Ok(agent.allocated()?.once().saturating_sub(target).in_pool(&Pool::Revocable))
}
