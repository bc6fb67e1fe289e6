//! Frameworks, their roles, and their places in the sorters.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Allocator, Out, Outcome, Profile};
use crate::check;
use crate::ids::{AgentId, FrameworkId};
use crate::outbox::{FailedCheck, Result};
use crate::role::Role;
use crate::sorter::{Client, Sorter};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Framework {
    pub profile: Profile,
    pub active: bool,
    /// The roles whose sorters have it: its own, and those it has left but holds something under.
    pub tracked: BTreeSet<Role>,
}

impl Framework {
    fn takes_offers(&self, role: &Role) -> bool {
        self.active && self.profile.roles.contains(role) && !self.profile.suppressed.contains(role)
    }
}

impl Allocator {
    pub(super) fn add_framework(&mut self, id: FrameworkId, profile: Profile) -> Result<Outcome> {
        check!(!self.frameworks.contains_key(&id), "{id} is added twice");
        self.frameworks.insert(id, Framework { profile, active: true, tracked: BTreeSet::new() });
        self.edit_framework(id, |_| ())?;
        let agents = self.unclaimed.of(id);
        for &agent in &agents {
            self.unclaimed.set(id, agent, false);
            for held in self.agent(agent)?.held_by(id) {
                self.track(id, &held.role)?;
                self.charge_sorters(agent, &held)?;
            }
        }
        Ok(if agents.is_empty() { Outcome::FrameworkAdded } else { Outcome::FrameworkAddedWithUse })
    }

    pub(super) fn update_framework(&mut self, id: FrameworkId, new: Profile) -> Result<Outcome> {
        let old = self.framework(id)?.profile.clone();
        let is_left = |role: &Role| old.roles.contains(role) && !new.roles.contains(role);
        let is_revived =
            |role: &Role| old.suppressed.contains(role) && !new.suppressed.contains(role);
        self.filters.clear_framework(id, |role| is_left(role) || is_revived(role));
        self.edit_framework(id, |framework| framework.profile = new)?;
        Ok(Outcome::FrameworkUpdated)
    }

    pub(super) fn remove_framework(&mut self, id: FrameworkId, out: &mut Out) -> Result<Outcome> {
        let agents = self.agents_used_by(id);
        for &agent in &agents {
            for held in self.agent(agent)?.held_by(id) {
                self.release(agent, &held)?;
            }
            self.continue_drain(agent, out)?;
        }
        for role in self.frameworks.get(&id).map(|it| it.tracked.clone()).unwrap_or_default() {
            self.untrack(id, &role)?;
        }
        self.frameworks.remove(&id);
        self.filters.clear_framework(id, |_| true);
        Ok(match agents.is_empty() {
            true => Outcome::FrameworkRemoved,
            false => Outcome::FrameworkRemovedWithUse,
        })
    }

    pub(super) fn activate_framework(&mut self, id: FrameworkId) -> Result<Outcome> {
        self.edit_framework(id, |framework| framework.active = true)?;
        Ok(Outcome::FrameworkActivated)
    }

    pub(super) fn deactivate_framework(&mut self, id: FrameworkId) -> Result<Outcome> {
        self.filters.clear_framework(id, |_| true);
        self.edit_framework(id, |framework| framework.active = false)?;
        Ok(Outcome::FrameworkDeactivated)
    }

    pub(super) fn suppress(&mut self, id: FrameworkId, roles: &BTreeSet<Role>) -> Result<Outcome> {
        self.edit_framework(id, |framework| {
            framework.profile.suppressed.extend(roles.iter().cloned());
        })?;
        Ok(Outcome::Suppressed)
    }

    pub(super) fn revive(&mut self, id: FrameworkId, roles: &BTreeSet<Role>) -> Result<Outcome> {
        self.filters.clear_framework(id, |role| roles.contains(role));
        self.edit_framework(id, |framework| {
            framework.profile.suppressed.retain(|role| !roles.contains(role));
        })?;
        Ok(Outcome::Revived)
    }

    /// Changes a framework, and then brings its place in each role's sorter into line.
    fn edit_framework(&mut self, id: FrameworkId, edit: impl FnOnce(&mut Framework)) -> Result {
        edit(self.framework_mut(id)?);
        let framework = self.framework(id)?.clone();
        let Profile { roles, suppressed, .. } = &framework.profile;
        check!(suppressed.is_subset(roles), "{id} suppresses a role that it does not have");
        // Joining comes first, so that a group which the framework moves within keeps its count.
        roles.iter().try_for_each(|role| self.track(id, role))?;
        for role in roles.union(&framework.tracked) {
            self.framework_sorter(role)?.set_active(&id, framework.takes_offers(role))?;
            self.untrack_if_left(id, role)?;
        }
        Ok(())
    }

    /// Makes the framework a client of the role's sorter, inactive, unless it is one.
    pub(super) fn track(&mut self, id: FrameworkId, role: &Role) -> Result {
        if self.framework(id)?.tracked.contains(role) {
            return Ok(());
        }
        self.framework_mut(id)?.tracked.insert(role.clone());
        if !self.framework_sorters.contains_key(role) {
            self.framework_sorters.insert(role.clone(), Sorter::new(self.options.keeps_counts));
            self.role_sorter.add(role)?;
            self.role_sorter.set_active(role, true)?;
        }
        self.framework_sorter(role)?.add(&id)
    }

    /// A framework stays tracked under a role that it has left until it holds nothing there.
    pub(super) fn untrack_if_left(&mut self, id: FrameworkId, role: &Role) -> Result {
        let holds_nothing =
            || self.client(id, role).is_some_and(|it| it.account.agents().is_empty());
        if !self.framework(id)?.profile.roles.contains(role) && holds_nothing() {
            self.untrack(id, role)?;
        }
        Ok(())
    }

    fn untrack(&mut self, id: FrameworkId, role: &Role) -> Result {
        self.framework_mut(id)?.tracked.remove(role);
        let sorter = self.framework_sorter(role)?;
        sorter.remove(&id)?;
        if sorter.is_empty() {
            self.framework_sorters.remove(role);
            self.role_sorter.remove(role)?;
        }
        Ok(())
    }

    fn agents_used_by(&self, id: FrameworkId) -> BTreeSet<AgentId> {
        let roles = self.frameworks.get(&id).into_iter().flat_map(|framework| &framework.tracked);
        let clients = roles.filter_map(|role| self.client(id, role));
        let charged = clients.flat_map(|client| client.account.agents().keys().copied());
        charged
            .chain(self.unclaimed.of(id))
            .filter(|agent| self.agents.contains_key(agent))
            .collect()
    }

    fn client(&self, id: FrameworkId, role: &Role) -> Option<&Client> {
        self.framework_sorters.get(role)?.clients().get(&id)
    }

    pub(super) fn framework(&self, id: FrameworkId) -> Result<&Framework> {
        self.frameworks.get(&id).ok_or_else(|| FailedCheck(format!("{id} is unknown")))
    }

    fn framework_mut(&mut self, id: FrameworkId) -> Result<&mut Framework> {
        self.frameworks.get_mut(&id).ok_or_else(|| FailedCheck(format!("{id} is unknown")))
    }

    pub(crate) fn framework_sorter(&mut self, role: &Role) -> Result<&mut Sorter<FrameworkId>> {
        let sorter = self.framework_sorters.get_mut(role);
        sorter.ok_or_else(|| FailedCheck(format!("role {role} has no sorter")))
    }
}
