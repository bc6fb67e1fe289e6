//! One allocation cycle: Mesos's `__generateOffers`.
//!
//! Each of the two stages takes the agents in the order given. For each agent it walks the roles
//! in DRF order, and within a role its frameworks. The sorters are charged grant by grant.

mod quota_usage;
mod seams;
mod shortcut;
mod stage;
mod ties;

pub use quota_usage::QuotaUsage;
pub use seams::{Seam, Seams};
pub use ties::PossibleCycle;

use super::{Allocation, Allocator, Effect, Grant, Out, Outcome, Ties};
use crate::check;
use crate::ids::{AgentId, Epoch, FrameworkId};
use crate::outbox::Result;
use crate::resources::{Amount, Quantities, Resources};
use crate::role::Role;
use crate::sorter::Ranking;
use quota_usage::QuotaIndex;
use ties::TieBreaker;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Only roles with an unmet guarantee, and only grants that help to meet it.
    Guarantees,
    Everyone,
}

/// A role, through one stage.
struct RoleEntry {
    role: Role,
    quota: Option<QuotaIndex>,
    /// Ranked at the role's first turn.
    frameworks: Option<Ranking<FrameworkId>>,
}

/// An agent with something to grant, through both stages.
struct Candidate {
    agent: AgentId,
    epoch: Epoch,
    needs_gpu_capability: bool,
    /// A shared volume leaves this once granted, so it goes out once a cycle.
    free: Resources,
    granted: Vec<Allocation>,
}

/// What lasts for one cycle. Nothing here is carried into the next.
struct Cycle<'a> {
    allocator: &'a mut Allocator,
    seams: Seams<'a>,
    out: &'a mut Out,
    /// What shares are shares of.
    total: Quantities,
    usage: QuotaUsage,
    ties: TieBreaker<'a>,
}

impl Allocator {
    pub(super) fn cycle(
        &mut self,
        agents: &[AgentId],
        ties: &Ties,
        seams: Seams,
        out: &mut Out,
    ) -> Result {
        let mut candidates = self.candidates(agents, seams)?;
        if candidates.is_empty() || self.role_sorter.is_empty() {
            return Ok(());
        }
        let mut total = self.role_sorter_total.quantities().clone();
        self.options.fairness_excluded.iter().for_each(|name| total.set(name, Amount::ZERO));
        let (usage, ties) = (QuotaUsage::new(self, agents, seams)?, TieBreaker::new(ties));
        let mut cycle = Cycle { allocator: self, seams, out, total, usage, ties };
        if cycle.usage.has_unmet_guarantee() {
            cycle.run_stage(Stage::Guarantees, &mut candidates)?;
        }
        let mut runs = true;
        seams(Seam::SecondStage { usage: &cycle.usage, runs: &mut runs });
        if runs {
            cycle.run_stage(Stage::Everyone, &mut candidates)?;
        }
        out.ties = cycle.ties.into_alternatives();
        self.hand_out(candidates, out)
    }

    /// Writes the grants into the agents' records, which the stages do not read, and sends them.
    fn hand_out(&mut self, candidates: Vec<Candidate>, out: &mut Out) -> Result {
        let mut by_id: Vec<_> =
            candidates.iter().map(|candidate| (candidate.agent, &candidate.granted)).collect();
        by_id.sort_unstable_by_key(|(agent, _)| *agent);
        for (agent, granted) in by_id {
            granted.iter().try_for_each(|allocation| self.charge_record(agent, allocation))?;
        }
        for Candidate { agent, epoch, granted, .. } in candidates {
            for allocation in granted {
                out.push(Effect::Grant(Grant { agent, epoch, allocation }));
            }
        }
        Ok(())
    }

    pub(super) fn shuffled_agents(&self, seed: u64) -> Vec<AgentId> {
        let mut agents: Vec<_> = self.agents.keys().copied().collect();
        agents.sort_by_cached_key(|agent| scrambled(scrambled(seed) ^ agent.0));
        agents
    }

    /// The agents with something to grant, in the order given.
    fn candidates(&self, agents: &[AgentId], seams: Seams) -> Result<Vec<Candidate>> {
        // Looking them up in the order of their ids misses the processor's cache far less often.
        let mut by_id: Vec<_> = agents.iter().copied().zip(0..).collect();
        by_id.sort_unstable();
        check!(by_id.is_sorted_by(|a, b| a.0 < b.0), "a cycle names an agent twice");
        let mut candidates: Vec<_> = agents.iter().map(|_| None).collect();
        for (id, position) in by_id {
            candidates[position] = self.candidate(id, seams)?;
        }
        Ok(candidates.into_iter().flatten().collect())
    }

    fn candidate(&self, id: AgentId, seams: Seams) -> Result<Option<Candidate>> {
        let Some(agent) = self.agents.get(&id).filter(|agent| agent.active && !self.paused) else {
            return Ok(None);
        };
        let free = agent.free(self, seams)?;
        let has_gpus = agent.target.iter().any(|entry| entry.name() == "gpus");
        Ok((!free.is_empty()).then(|| Candidate {
            agent: id,
            epoch: agent.epoch,
            needs_gpu_capability: has_gpus && self.options.reserves_gpu_agents,
            free,
            granted: Vec::new(),
        }))
    }
}

/// The output function of SplitMix64. A journal must replay alike under any library's version.
fn scrambled(number: u64) -> u64 {
    let number = (number ^ (number >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ (number >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ (number >> 31)
}

impl Cycle<'_> {
    /// Notes an outcome once, however many agents lead to it.
    fn note(&mut self, outcome: Outcome) {
        if !self.out.outcomes.contains(&outcome.into()) {
            self.out.note(outcome);
        }
    }
}

impl Candidate {
    /// What both stages give one framework under one role is one grant.
    fn record(&mut self, new: Allocation) -> Result {
        self.free.subtract(&new.resources)?;
        let is_same =
            |old: &&mut Allocation| old.framework == new.framework && old.role == new.role;
        match self.granted.iter_mut().find(is_same) {
            Some(old) => old.resources.add(&new.resources)?,
            None => {
                self.granted.reserve_exact(1);
                self.granted.push(new);
            }
        }
        Ok(())
    }
}
