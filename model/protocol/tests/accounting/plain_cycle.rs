//! The allocation cycle with no shortcut and no running sum: every role and framework has its
//! turn on every agent, in every order that the shares allow.

use std::collections::BTreeSet;

use reckon_protocol::allocator::{Allocation, Allocator};
use reckon_protocol::ids::{AgentId, FrameworkId};
use reckon_protocol::resources::{Amount, Quantities, Resource, Resources};
use reckon_protocol::role::Role;

use crate::generate::{role, sum};
use crate::plain_order::Standings;

pub type Grants = Vec<(AgentId, Allocation)>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Progress {
    grants: Grants,
    /// The headroom that is required. Only the first stage's grants lower it.
    required: Quantities,
}

/// Every list of grants that a cycle over `agents` can make.
pub fn results(before: &Allocator, agents: &[AgentId]) -> BTreeSet<Grants> {
    let start = Books { before, grants: &[] };
    let mut required = Quantities::new();
    before.quotas().keys().for_each(|role| required.add(&start.unmet(role)));
    let mut reached = BTreeSet::from([Progress { grants: Vec::new(), required }]);
    for is_first_stage in [true, false] {
        for &agent in agents.iter().filter(|id| before.agents().get(id).is_some_and(|it| it.active))
        {
            let turns = Turns { before, agent, is_first_stage };
            reached = reached.iter().flat_map(|progress| turns.of_all_roles(progress)).collect();
        }
    }
    let by_agent = |mut progress: Progress| {
        progress.grants.sort_by_key(|(agent, _)| agents.iter().position(|it| it == agent));
        progress.grants
    };
    reached.into_iter().map(by_agent).collect()
}

fn is_common(entry: &Resource) -> bool {
    !entry.is_reserved() && !entry.is_revocable() && entry.amount().is_some()
}

/// The agents' records before the cycle, and its grants so far.
struct Books<'a> {
    before: &'a Allocator,
    grants: &'a [(AgentId, Allocation)],
}

impl Books<'_> {
    fn held(&self) -> impl Iterator<Item = (AgentId, &Allocation)> {
        let agents = self.before.agents().iter();
        let old = agents.flat_map(|(id, agent)| agent.allocations.iter().map(|held| (*id, held)));
        old.chain(self.grants.iter().map(|(id, held)| (*id, held)))
    }

    fn free(&self, id: AgentId) -> Resources {
        let agent = self.before.agents().get(&id).unwrap();
        let old = agent.allocations.iter().map(|held| held.resources.unshared());
        let new = self.grants.iter().filter(|it| it.0 == id).map(|it| it.1.resources.clone());
        let both = agent.total.intersection(&agent.target);
        old.chain(new).fold(both, |free, taken| free.saturating_sub(&taken))
    }

    fn consumed(&self, top: &Role) -> Quantities {
        let mut consumed = Quantities::new();
        let is_own =
            |entry: &Resource| entry.reservation_role().is_some_and(|it| it.is_within(top));
        for agent in self.before.agents().values() {
            consumed.add(&agent.target.non_revocable().filter(is_own).quantities());
        }
        for (_, held) in self.held().filter(|(_, held)| held.role.is_within(top)) {
            consumed.add(&held.resources.filter(is_common).quantities());
        }
        consumed
    }

    fn unmet(&self, role: &Role) -> Quantities {
        let quota = self.before.quotas().get(role);
        quota.map(|it| it.guarantees.saturating_sub(&self.consumed(role))).unwrap_or_default()
    }

    fn available(&self) -> Quantities {
        let mut available = Quantities::new();
        for &agent in self.before.agents().keys() {
            available.add(&self.free(agent).filter(is_common).quantities());
        }
        available
    }

    /// `client` names whom an allocation counts for, if anyone.
    fn statuses(
        &self,
        clients: BTreeSet<String>,
        client: impl Fn(&Allocation) -> Option<String>,
    ) -> Standings {
        let mut total = Quantities::new();
        self.before.agents().values().for_each(|agent| total.add(&agent.target.quantities()));
        self.before.options().fairness_excluded.iter().for_each(|it| total.set(it, Amount::ZERO));
        let held =
            self.held().filter(|(_, held)| self.before.frameworks().contains_key(&held.framework));
        let held =
            held.filter_map(|(agent, held)| Some((client(held)?, agent, held.resources.clone())));
        let weights = self.before.role_sorter().weights().iter();
        let weights = weights.map(|(role, weight)| (role.to_string(), weight.0)).collect();
        Standings { clients, held: held.collect(), total, weights }
    }
}

/// One stage on one agent.
struct Turns<'a> {
    before: &'a Allocator,
    agent: AgentId,
    is_first_stage: bool,
}

impl Turns<'_> {
    fn takers(&self) -> impl Iterator<Item = (FrameworkId, &Role)> {
        let active = self.before.frameworks().iter().filter(|(_, framework)| framework.active);
        active.flat_map(|(id, it)| {
            it.profile.roles.difference(&it.profile.suppressed).map(|role| (*id, role))
        })
    }

    fn of_all_roles(&self, progress: &Progress) -> BTreeSet<Progress> {
        let books = Books { before: self.before, grants: &progress.grants };
        let roles = self.takers().map(|(_, role)| role.to_string()).collect();
        let orders = books.statuses(roles, |held| Some(held.role.to_string())).orders(&|_| ());
        let follow = |order: Vec<String>| {
            order.iter().fold(BTreeSet::from([progress.clone()]), |reached, name| {
                reached.iter().flat_map(|progress| self.of_role(progress, &role(name))).collect()
            })
        };
        orders.into_iter().flat_map(follow).collect()
    }

    fn of_role(&self, progress: &Progress, role: &Role) -> Vec<Progress> {
        let books = Books { before: self.before, grants: &progress.grants };
        let members = self.takers().filter(|it| it.1 == role).map(|(id, _)| id.0.to_string());
        let client = |held: &Allocation| (held.role == *role).then(|| held.framework.0.to_string());
        let follow = |order: Vec<String>| {
            order.iter().fold(progress.clone(), |progress, id| {
                self.of_framework(&progress, FrameworkId(id.parse().unwrap()), role)
                    .unwrap_or(progress)
            })
        };
        books.statuses(members.collect(), client).orders(&|_| ()).into_iter().map(follow).collect()
    }

    fn of_framework(
        &self,
        progress: &Progress,
        framework: FrameworkId,
        role: &Role,
    ) -> Option<Progress> {
        let (resources, guaranteed) = self.offer(progress, framework, role)?;
        let own = self.before.frameworks().get(&framework)?.profile.min_allocatable.get(role);
        let sizes = own.unwrap_or(&self.before.options().min_allocatable);
        let is_large = sizes.is_empty() || sizes.iter().any(|size| resources.has_at_least(size));
        let is_to = |agent, to: &Allocation| {
            (agent, to.framework, &to.role) == (self.agent, framework, role)
        };
        let mut filters = self.before.filters().filter(|it| is_to(it.agent, &it.refused));
        if resources.is_empty()
            || !is_large
            || filters.any(|it| it.refused.resources.contains(&resources))
        {
            return None;
        }
        let mut grants = progress.grants.clone();
        match grants.iter_mut().find(|(agent, old)| is_to(*agent, old)) {
            Some((_, old)) => old.resources.add(&resources).unwrap(),
            None => {
                grants.push((self.agent, Allocation { framework, role: role.clone(), resources }))
            }
        }
        Some(Progress { grants, required: progress.required.saturating_sub(&guaranteed) })
    }

    /// What the framework would get, and how much of it is for the role's guarantee.
    fn offer(
        &self,
        progress: &Progress,
        framework: FrameworkId,
        role: &Role,
    ) -> Option<(Resources, Quantities)> {
        let books = Books { before: self.before, grants: &progress.grants };
        let can = self.before.frameworks().get(&framework)?.profile.capabilities;
        let gpus = self.before.agents().get(&self.agent)?.target.quantities().get("gpus");
        if self.before.options().reserves_gpu_agents && !gpus.is_zero() && !can.gpus {
            return None;
        }
        let candidate =
            books.free(self.agent).filter(|it| it.allocatable_to(role) && can.permit(it));
        let common = candidate.filter(is_common);
        let unmet = if self.is_first_stage { books.unmet(role) } else { Quantities::new() };
        let first = common.shrunk(&unmet, |_| true);
        if self.is_first_stage && first.is_empty() {
            return None;
        }
        let rest = common.saturating_sub(&first);
        let (mut room, mut consumed) = (rest.quantities(), books.consumed(&role.top_level()));
        consumed.add(&first.quantities());
        for (name, limit) in
            self.before.quotas().get(&role.top_level()).iter().flat_map(|it| it.limits.iter())
        {
            room.set(name, room.get(name).min(limit.saturating_sub(consumed.get(name))));
        }
        if !progress.required.is_empty() {
            room = room.intersection(&books.available().saturating_sub(&progress.required));
        }
        let uncut = candidate.filter(|entry| !is_common(entry));
        Some((sum(&[&uncut, &first, &rest.shrunk(&room, |_| true)]), first.quantities()))
    }
}
