//! One allocation cycle: Mesos's `__generateOffers`.
//!
//! Each of the two stages takes the agents in the order given. For each agent it walks the roles
//! in DRF order, and within a role its frameworks. The sorters are charged grant by grant.

mod quota_usage;
mod shortcut;
mod stage;
mod ties;

pub use ties::PossibleCycle;

use super::{Allocation, Allocator, Effect, Grant, Out, Outcome, Ties};
use crate::check;
use crate::flaws::{Config, Flaw};
use crate::ids::{AgentId, Epoch};
use crate::outbox::Result;
use crate::resources::{Amount, Quantities, Resources};
use quota_usage::Budget;
use ties::Choices;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Only roles with an unmet guarantee, and only grants that help to meet it.
    Guarantees,
    Everyone,
}

/// One agent, through both stages.
struct Site {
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
    config: &'a Config,
    out: &'a mut Out,
    /// What shares are shares of.
    total: Quantities,
    budget: Budget,
    choices: Choices<'a>,
}

impl Allocator {
    /// Returns how many alternatives each tie had.
    pub(super) fn cycle(
        &mut self,
        config: &Config,
        agents: &[AgentId],
        ties: &Ties,
        out: &mut Out,
    ) -> Result<Vec<usize>> {
        let mut sites = self.sites(config, agents)?;
        if sites.is_empty() || self.role_sorter.is_empty() {
            return Ok(Vec::new());
        }
        let mut total = self.role_sorter_total.quantities().clone();
        self.options.fairness_excluded.iter().for_each(|name| total.set(name, Amount::ZERO));
        let (budget, choices) = (Budget::new(self, config)?, Choices::new(ties));
        let mut cycle = Cycle { allocator: self, config, out, total, budget, choices };

        if cycle.budget.has_unmet_guarantee() {
            cycle.run_stage(Stage::Guarantees, &mut sites)?;
        }
        if !(config.has(Flaw::HeadroomBlocksReservations) && cycle.budget.lacks_surplus()) {
            cycle.run_stage(Stage::Everyone, &mut sites)?;
        }
        let alternatives = cycle.choices.into_alternatives();
        self.hand_out(sites, out)?;
        Ok(alternatives)
    }

    /// Writes the grants into the agents' records, which the stages do not read, and sends them.
    fn hand_out(&mut self, sites: Vec<Site>, out: &mut Out) -> Result {
        let mut by_id: Vec<_> = sites.iter().map(|site| (site.agent, &site.granted)).collect();
        by_id.sort_unstable_by_key(|(agent, _)| *agent);
        for (agent, granted) in by_id {
            granted.iter().try_for_each(|allocation| self.charge_record(agent, allocation))?;
        }
        for Site { agent, epoch, granted, .. } in sites {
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
    fn sites(&self, config: &Config, agents: &[AgentId]) -> Result<Vec<Site>> {
        // Looking them up in the order of their ids misses the processor's cache far less often.
        let mut by_id: Vec<_> = agents.iter().copied().zip(0..).collect();
        by_id.sort_unstable();
        check!(by_id.is_sorted_by(|a, b| a.0 < b.0), "a cycle names an agent twice");
        let mut sites: Vec<_> = agents.iter().map(|_| None).collect();
        for (id, position) in by_id {
            sites[position] = self.site(config, id)?;
        }
        Ok(sites.into_iter().flatten().collect())
    }

    fn site(&self, config: &Config, id: AgentId) -> Result<Option<Site>> {
        let Some(agent) = self.agents.get(&id).filter(|agent| agent.active && !self.paused) else {
            return Ok(None);
        };
        let free = self.free(config, agent)?;
        let has_gpus = agent.target.iter().any(|entry| entry.name() == "gpus");
        Ok((!free.is_empty()).then(|| Site {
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

impl Site {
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
