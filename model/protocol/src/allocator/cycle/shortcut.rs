//! Skips turns that could give nothing. It changes no result, only how long a cycle takes.
//!
//! Mesos tries every role on every agent that has anything left. With many roles at their limits,
//! or much held back for guarantees, nearly all of those turns end in a grant that is too small.

use std::collections::BTreeSet;

use super::{Candidate, Cycle, RoleEntry, Stage};
use crate::allocator::quota_sorter::is_common;
use crate::resources::{Quantities, Resource};
use crate::role::Role;
use crate::sorter::{Place, Ranking};

pub(super) struct Shortcut {
    stage: Stage,
    /// Any grant has all of one of these. Empty if some framework takes any size.
    sizes: BTreeSet<Quantities>,
    /// The roles whose limits leave room for one of the sizes.
    with_room: Option<Ranking<Role>>,
}

impl Shortcut {
    pub fn new(
        cycle: &Cycle<'_>,
        stage: Stage,
        roles: &Ranking<Role>,
        entries: &[RoleEntry],
    ) -> Self {
        let profiles = cycle.allocator.frameworks.values().map(|framework| &framework.profile);
        let own = profiles.flat_map(|profile| profile.min_allocatable.values());
        let lists = Vec::from_iter(own.chain([&cycle.allocator.options.min_allocatable]));
        let mut shortcut = Self { stage, sizes: BTreeSet::new(), with_room: None };
        if lists.iter().any(|sizes| sizes.is_empty()) {
            return shortcut;
        }
        shortcut.sizes = lists.into_iter().flatten().cloned().collect();
        if stage == Stage::Everyone && cycle.usage.has_limits() {
            shortcut.with_room = Some(roles.clone());
            roles
                .order()
                .into_iter()
                .for_each(|place| shortcut.update(cycle, place, &entries[place]));
        }
        shortcut
    }

    /// Follows a grant to the role. Room only shrinks within a cycle.
    pub fn update(&mut self, cycle: &Cycle<'_>, place: Place, entry: &RoleEntry) {
        let Some(with_room) = &mut self.with_room else { return };
        let fits = |size: &Quantities| {
            cycle.usage.within_limits(entry.quota, &Quantities::new(), size) == *size
        };
        if self.sizes.iter().any(fits) {
            with_room.update(&cycle.allocator.role_sorter, place);
        } else {
            with_room.retire(&cycle.allocator.role_sorter, place);
        }
    }

    /// A shorter order, if only what counts against limits could make a grant here large enough.
    pub fn order_for(&self, candidate: &Candidate) -> Option<&Ranking<Role>> {
        let adds_size =
            |entry: &Resource| self.sizes.iter().any(|it| !it.get(entry.name()).is_zero());
        self.with_room.as_ref().filter(|_| {
            !candidate.free.iter().any(|entry| escapes_quota(entry) && adds_size(entry))
        })
    }

    /// Whether even a role without limits would get too little here.
    pub fn is_hopeless(&self, cycle: &Cycle<'_>, candidate: &Candidate) -> bool {
        if self.sizes.is_empty() {
            return false;
        }
        let spared = |size: &Quantities| {
            // The first stage may take what it needs for a guarantee, surplus or not.
            if self.stage == Stage::Guarantees {
                return true;
            }
            let lacking = size.saturating_sub(&cycle.usage.within_surplus(size));
            lacking.is_empty() || candidate.free.filter(escapes_quota).has_at_least(&lacking)
        };
        !self.sizes.iter().any(|size| candidate.free.has_at_least(size) && spared(size))
    }
}

fn escapes_quota(entry: &Resource) -> bool {
    !is_common(entry) || entry.amount().is_none()
}
