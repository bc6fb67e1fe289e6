//! One stage of a cycle: who gets a turn on each agent, and what the turn gives.

use std::ops::ControlFlow;

use super::quota_usage::QuotaIndex;
use super::shortcut::Shortcut;
use super::{Candidate, Cycle, RoleEntry, Seam, Stage};
use crate::allocator::quota_sorter::is_common;
use crate::allocator::{Allocation, Outcome};
use crate::ids::FrameworkId;
use crate::outbox::Result;
use crate::resources::{Quantities, Resource, Resources};
use crate::role::Role;
use crate::sorter::{Place, Ranking, Visitor};

/// What a turn would give.
struct Proposal {
    resources: Resources,
    /// The part that goes towards the role's guarantee.
    guaranteed: Quantities,
}

impl Cycle<'_> {
    pub(super) fn run_stage(&mut self, stage: Stage, candidates: &mut [Candidate]) -> Result {
        if candidates.iter().all(|candidate| candidate.free.is_empty()) {
            return Ok(());
        }
        let mut roles = Ranking::new(&self.allocator.role_sorter, &self.total, |role| {
            self.takes_part(stage, role, self.usage.find(role, self.seams))
        });
        let entry = |role: &Role| RoleEntry {
            role: role.clone(),
            quota: self.usage.find(role, self.seams),
            frameworks: None,
        };
        let mut entries: Vec<_> = roles.paths().map(entry).collect();
        let mut shortcut = Shortcut::new(self, stage, &roles, &entries);

        for candidate in candidates.iter_mut().filter(|candidate| !candidate.free.is_empty()) {
            let order = shortcut.order_for(candidate).unwrap_or(&roles);
            let (entries, served) = (entries.as_mut_slice(), Vec::new());
            let mut turns =
                RoleTurns { cycle: self, stage, candidate, entries, shortcut: &shortcut, served };
            if !turns.is_over() {
                order.walk(&mut turns)?;
            }
            // As in Mesos, the order of roles changes between agents and not within one.
            let (served, mut reorders) = (turns.served, true);
            (self.seams)(Seam::NextAgent { reorders: &mut reorders });
            for place in served {
                if stage == Stage::Guarantees
                    && !self.is_owed(&entries[place].role, entries[place].quota)
                {
                    roles.retire(&self.allocator.role_sorter, place);
                } else if reorders {
                    roles.update(&self.allocator.role_sorter, place);
                }
                shortcut.update(self, place, &entries[place]);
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
        !self.usage.unmet_guarantee(quota).is_empty() && role.is_top_level()
    }
}

/// Gives each role its turn on one agent.
struct RoleTurns<'a, 'c> {
    cycle: &'a mut Cycle<'c>,
    stage: Stage,
    candidate: &'a mut Candidate,
    entries: &'a mut [RoleEntry],
    shortcut: &'a Shortcut,
    served: Vec<Place>,
}

impl<'c> RoleTurns<'_, 'c> {
    fn is_over(&self) -> bool {
        self.candidate.free.is_empty() || self.shortcut.is_hopeless(self.cycle, self.candidate)
    }

    /// Runs `act` on the role's frameworks, unless nothing here can go to the role.
    fn with_frameworks<T>(
        &mut self,
        place: Place,
        act: impl FnOnce(&Ranking<FrameworkId>, &mut FrameworkTurns<'_, 'c>) -> T,
    ) -> Option<T> {
        let RoleEntry { role, quota, frameworks } = &mut self.entries[place];
        if !self.candidate.free.iter().any(|entry| entry.allocatable_to(role)) {
            return None;
        }
        if frameworks.is_none() {
            let sorter = self.cycle.allocator.framework_sorters.get(role)?;
            *frameworks = Some(Ranking::new(sorter, &self.cycle.total, |_| true));
        }
        let ranking = frameworks.as_mut()?;
        let (cycle, candidate, stage) = (&mut *self.cycle, &mut *self.candidate, self.stage);
        let mut turns = FrameworkTurns {
            cycle,
            stage,
            candidate,
            role,
            quota: *quota,
            ranking,
            served: Vec::new(),
        };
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
        self.cycle.ties.choose(alternatives)
    }
}

/// Gives each framework of one role its turn on one agent.
struct FrameworkTurns<'a, 'c> {
    cycle: &'a mut Cycle<'c>,
    stage: Stage,
    candidate: &'a mut Candidate,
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
        if self.candidate.needs_gpu_capability && !capabilities.gpus {
            return None;
        }
        let usable =
            |entry: &Resource| capabilities.permit(entry) && entry.allocatable_to(self.role);
        let proposal = self.cut_to_quota(self.candidate.free.filter(usable))?;
        let allocator = &self.cycle.allocator;
        let sizes = own_sizes.as_ref().unwrap_or(&allocator.options.min_allocatable);
        if !is_large_enough(&proposal.resources, sizes) {
            return None;
        }
        if allocator.filters.block(self.candidate.agent, framework, self.role, &proposal.resources)
        {
            self.cycle.note(Outcome::HeldBackByFilter);
            return None;
        }
        Some(proposal)
    }

    /// Reserved, revocable and non-scalar resources are never cut. Of the rest, the first stage
    /// takes the unmet guarantee first. Anything more must fit the role's limits and the surplus.
    fn cut_to_quota(&mut self, usable: Resources) -> Option<Proposal> {
        let usage = &self.cycle.usage;
        let mut first = Resources::new();
        if self.stage == Stage::Guarantees {
            first = usable.shrunk(&usage.unmet_guarantee(self.quota), is_common);
        }
        let guaranteed = first.quantities_where(is_common);
        if self.stage == Stage::Guarantees && guaranteed.is_empty() {
            return None;
        }
        let wanted = usable.quantities_where(is_common).saturating_sub(&guaranteed);
        let within_limits = usage.within_limits(self.quota, &guaranteed, &wanted);
        let mut allowed = usage.within_surplus(&within_limits);
        (self.cycle.seams)(Seam::Surplus {
            stage: self.stage,
            usable: &usable,
            within_limits: &within_limits,
            allowed: &mut allowed,
        });
        if allowed == wanted {
            return Some(Proposal { resources: usable, guaranteed });
        }
        if within_limits != wanted {
            self.cycle.note(Outcome::HeldBackByLimit);
        }
        if allowed != within_limits {
            self.cycle.note(Outcome::HeldBackForHeadroom);
        }
        let rest = usable.saturating_sub(&first);
        let held_back = rest.saturating_sub(&rest.shrunk(&allowed, is_common));
        Some(Proposal { resources: usable.saturating_sub(&held_back), guaranteed })
    }
}

impl Visitor for FrameworkTurns<'_, '_> {
    fn visit(&mut self, place: Place) -> Result<ControlFlow<()>> {
        let framework = *self.ranking.path(place);
        let Some(Proposal { resources, guaranteed }) = self.propose(framework) else {
            return Ok(ControlFlow::Continue(()));
        };
        self.cycle.usage.spend(self.quota, &resources, &guaranteed);
        let allocation = Allocation { framework, role: self.role.clone(), resources };
        self.cycle.allocator.quota_sorter.charge(self.role, &allocation.resources);
        self.cycle.allocator.charge_sorters(self.candidate.agent, &allocation)?;
        self.candidate.record(allocation)?;
        self.served.push(place);
        self.cycle.note(match self.stage {
            Stage::Guarantees => Outcome::GrantedForGuarantee,
            Stage::Everyone => Outcome::Granted,
        });
        let is_more = self.candidate.free.iter().any(|entry| entry.allocatable_to(self.role));
        Ok(if is_more { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }

    fn would_serve(&mut self, place: Place) -> bool {
        self.propose(*self.ranking.path(place)).is_some()
    }

    fn choose(&mut self, alternatives: usize) -> usize {
        self.cycle.ties.choose(alternatives)
    }
}

fn is_large_enough(grant: &Resources, sizes: &[Quantities]) -> bool {
    !grant.is_empty() && (sizes.is_empty() || sizes.iter().any(|size| grant.has_at_least(size)))
}
