//! One stage of a cycle: who gets a turn on each agent, and what the turn gives.

use std::ops::ControlFlow;

use super::quota_usage::QuotaIndex;
use super::shortcut::Shortcut;
use super::{Cycle, Site, Stage};
use crate::allocator::quota_sorter::is_common;
use crate::allocator::{Allocation, Outcome};
use crate::flaws::Flaw;
use crate::ids::FrameworkId;
use crate::outbox::Result;
use crate::resources::{Quantities, Resource, Resources};
use crate::role::Role;
use crate::sorter::{Place, Ranking, Visitor};

/// One role, through one stage.
pub(super) struct Seat {
    role: Role,
    pub quota: Option<QuotaIndex>,
    /// Ranked at the role's first turn.
    frameworks: Option<Ranking<FrameworkId>>,
}

/// What a turn would give.
struct Proposal {
    resources: Resources,
    /// The part that goes towards the role's guarantee.
    guaranteed: Quantities,
}

impl Cycle<'_> {
    pub(super) fn run_stage(&mut self, stage: Stage, sites: &mut [Site]) -> Result {
        if sites.iter().all(|site| site.free.is_empty()) {
            return Ok(());
        }
        let mut roles = Ranking::new(&self.allocator.role_sorter, &self.total, |role| {
            self.takes_part(stage, role, self.budget.find(role))
        });
        let seat = |role: &Role| Seat {
            role: role.clone(),
            quota: self.budget.find(role),
            frameworks: None,
        };
        let mut seats: Vec<_> = roles.paths().map(seat).collect();
        let mut shortcut = Shortcut::new(self, stage, &roles, &seats);

        for site in sites.iter_mut().filter(|site| !site.free.is_empty()) {
            let order = shortcut.order_for(site).unwrap_or(&roles);
            let (seats, served) = (seats.as_mut_slice(), Vec::new());
            let mut turns =
                RoleTurns { cycle: self, stage, site, seats, shortcut: &shortcut, served };
            if !turns.is_over() {
                order.walk(&mut turns)?;
            }
            // As in Mesos, the order of roles changes between agents and not within one.
            for place in turns.served {
                if stage == Stage::Guarantees
                    && !self.is_owed(&seats[place].role, seats[place].quota)
                {
                    roles.retire(&self.allocator.role_sorter, place);
                } else if !self.config.has(Flaw::CycleKeepsFirstOrder) {
                    roles.update(&self.allocator.role_sorter, place);
                }
                shortcut.update(self, place, &seats[place]);
            }
        }
        Ok(())
    }

    fn takes_part(&self, stage: Stage, role: &Role, quota: Option<QuotaIndex>) -> bool {
        let frameworks = self.allocator.framework_sorters.get(role);
        (stage == Stage::Everyone || self.is_owed(role, quota))
            && frameworks.is_some_and(|sorter| sorter.clients().values().any(|it| it.active))
    }

    /// As in Mesos, a guarantee puts only the role itself first, and not the roles below it.
    fn is_owed(&self, role: &Role, quota: Option<QuotaIndex>) -> bool {
        !self.budget.unmet_guarantee(quota).is_empty() && role.is_top_level()
    }
}

/// Gives each role its turn on one agent.
struct RoleTurns<'a, 'c> {
    cycle: &'a mut Cycle<'c>,
    stage: Stage,
    site: &'a mut Site,
    seats: &'a mut [Seat],
    shortcut: &'a Shortcut,
    served: Vec<Place>,
}

impl<'c> RoleTurns<'_, 'c> {
    fn is_over(&self) -> bool {
        self.site.free.is_empty() || self.shortcut.is_hopeless(self.cycle, self.site)
    }

    /// Runs `act` on the role's frameworks, unless nothing here can go to the role.
    fn with_frameworks<T>(
        &mut self,
        place: Place,
        act: impl FnOnce(&Ranking<FrameworkId>, &mut FrameworkTurns<'_, 'c>) -> T,
    ) -> Option<T> {
        let Seat { role, quota, frameworks } = &mut self.seats[place];
        if !self.site.free.iter().any(|entry| entry.allocatable_to(role)) {
            return None;
        }
        if frameworks.is_none() {
            let sorter = self.cycle.allocator.framework_sorters.get(role)?;
            *frameworks = Some(Ranking::new(sorter, &self.cycle.total, |_| true));
        }
        let ranking = frameworks.as_mut()?;
        let (cycle, site, stage) = (&mut *self.cycle, &mut *self.site, self.stage);
        let mut turns =
            FrameworkTurns { cycle, stage, site, role, quota: *quota, ranking, served: Vec::new() };
        let result = act(ranking, &mut turns);
        let served = turns.served;
        if !served.is_empty() {
            self.served.push(place);
            // A role's only framework has nobody to change places with.
            if ranking.paths().len() > 1 {
                let sorter = self.cycle.allocator.framework_sorters.get(role)?;
                served.into_iter().for_each(|framework| ranking.update(sorter, framework));
            }
        }
        Some(result)
    }
}

impl Visitor for RoleTurns<'_, '_> {
    fn visit(&mut self, role: Place) -> Result<ControlFlow<()>> {
        self.with_frameworks(role, |frameworks, turns| frameworks.walk(turns)).transpose()?;
        let is_over = self.served.last() == Some(&role) && self.is_over();
        Ok(if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    fn would_serve(&mut self, role: Place) -> bool {
        self.with_frameworks(role, |frameworks, turns| frameworks.would_serve_any(turns))
            .unwrap_or(false)
    }

    fn choose(&mut self, alternatives: usize) -> usize {
        self.cycle.choices.choose(alternatives)
    }
}

/// Gives each framework of one role its turn on one agent.
struct FrameworkTurns<'a, 'c> {
    cycle: &'a mut Cycle<'c>,
    stage: Stage,
    site: &'a mut Site,
    role: &'a Role,
    quota: Option<QuotaIndex>,
    ranking: &'a Ranking<FrameworkId>,
    served: Vec<Place>,
}

impl FrameworkTurns<'_, '_> {
    fn propose(&mut self, framework: FrameworkId) -> Option<Proposal> {
        let profile = &self.cycle.allocator.frameworks.get(&framework)?.profile;
        let (capabilities, own_sizes) =
            (profile.capabilities, profile.min_allocatable.get(self.role).cloned());
        if self.site.needs_gpu_capability && !capabilities.gpus {
            return None;
        }
        let usable =
            |entry: &Resource| capabilities.permit(entry) && entry.allocatable_to(self.role);
        let proposal = self.cut_to_quota(self.site.free.filter(usable))?;
        let allocator = &self.cycle.allocator;
        let sizes = own_sizes.as_ref().unwrap_or(&allocator.options.min_allocatable);
        if !is_large_enough(&proposal.resources, sizes) {
            return None;
        }
        if allocator.filters.block(self.site.agent, framework, self.role, &proposal.resources) {
            self.cycle.note(Outcome::HeldBackByFilter);
            return None;
        }
        Some(proposal)
    }

    /// Reserved, revocable and non-scalar resources are never cut. Of the rest, the first stage
    /// takes the unmet guarantee first. Anything more must fit the role's limits and the surplus.
    fn cut_to_quota(&mut self, candidate: Resources) -> Option<Proposal> {
        let (budget, config) = (&self.cycle.budget, self.cycle.config);
        let mut first = Resources::new();
        if self.stage == Stage::Guarantees {
            first = candidate.shrunk(&budget.unmet_guarantee(self.quota), is_common);
        }
        let guaranteed = first.quantities_where(is_common);
        if self.stage == Stage::Guarantees && guaranteed.is_empty() {
            return None;
        }
        let wanted = candidate.quantities_where(is_common).saturating_sub(&guaranteed);
        let within_limits = budget.within_limits(self.quota, &guaranteed, &wanted);
        let mut allowed = budget.within_surplus(&within_limits);
        if config.has(Flaw::QuotaStageSkipsHeadroom) && self.stage == Stage::Guarantees {
            allowed = within_limits.clone();
        }
        if allowed == wanted {
            return Some(Proposal { resources: candidate, guaranteed });
        }
        if within_limits != wanted {
            self.cycle.note(Outcome::HeldBackByLimit);
        }
        if allowed != within_limits {
            self.cycle.note(Outcome::HeldBackForHeadroom);
        }
        let rest = candidate.saturating_sub(&first);
        let held_back = rest.saturating_sub(&rest.shrunk(&allowed, is_common));
        Some(Proposal { resources: candidate.saturating_sub(&held_back), guaranteed })
    }
}

impl Visitor for FrameworkTurns<'_, '_> {
    fn visit(&mut self, place: Place) -> Result<ControlFlow<()>> {
        let framework = *self.ranking.path(place);
        let Some(Proposal { resources, guaranteed }) = self.propose(framework) else {
            return Ok(ControlFlow::Continue(()));
        };
        self.cycle.budget.spend(self.quota, &resources, &guaranteed);
        let allocation = Allocation { framework, role: self.role.clone(), resources };
        self.cycle.allocator.quota_sorter.charge(self.role, &allocation.resources);
        self.cycle.allocator.charge_sorters(self.cycle.config, self.site.agent, &allocation)?;
        self.site.record(allocation)?;
        self.served.push(place);
        self.cycle.note(match self.stage {
            Stage::Guarantees => Outcome::GrantedForGuarantee,
            Stage::Everyone => Outcome::Granted,
        });
        let is_more = self.site.free.iter().any(|entry| entry.allocatable_to(self.role));
        Ok(if is_more { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }

    fn would_serve(&mut self, place: Place) -> bool {
        self.propose(*self.ranking.path(place)).is_some()
    }

    fn choose(&mut self, alternatives: usize) -> usize {
        self.cycle.choices.choose(alternatives)
    }
}

fn is_large_enough(grant: &Resources, sizes: &[Quantities]) -> bool {
    !grant.is_empty() && (sizes.is_empty() || sizes.iter().any(|size| grant.has_at_least(size)))
}
