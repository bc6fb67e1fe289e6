//! What frameworks have declined, and are not offered again for a while.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::index::AgentIndex;
use super::{Allocation, Allocator, Effect, Out, Outcome};
use crate::collections::Map;
use crate::ids::{AgentId, FrameworkId};
use crate::resources::Resources;
use crate::role::Role;

const DEFAULT_REFUSAL: Duration = Duration::from_secs(5);
const LONGEST_REFUSAL: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Reads a framework's `refuse_seconds` as Mesos does. Zero asks for no filter.
pub fn refusal_time(seconds: f64) -> Option<Duration> {
    if seconds > LONGEST_REFUSAL.as_secs_f64() {
        return Some(LONGEST_REFUSAL);
    }
    let time = Duration::try_from_secs_f64(seconds).unwrap_or(DEFAULT_REFUSAL);
    Some(time).filter(|time| !time.is_zero())
}

/// Blocks any grant that lies within `refused`. A larger grant passes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Filter {
    pub agent: AgentId,
    pub refused: Allocation,
    /// Keeps the timer of a cleared filter from ending a later one like it. It is zero where no
    /// counts are kept: there, any filter may end at any time.
    pub serial: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Filters {
    /// No list is empty.
    lists: Map<(AgentId, FrameworkId), BTreeSet<Filter>>,
    index: AgentIndex,
    last_serial: u64,
}

impl Filters {
    pub fn iter(&self) -> impl Iterator<Item = &Filter> {
        self.lists.values().flatten()
    }

    pub fn block(
        &self,
        agent: AgentId,
        framework: FrameworkId,
        role: &Role,
        grant: &Resources,
    ) -> bool {
        let mut list = self.lists.get(&(agent, framework)).into_iter().flatten();
        list.any(|Filter { refused, .. }| {
            refused.role == *role && refused.resources.contains(grant)
        })
    }

    pub fn clear_framework(&mut self, framework: FrameworkId, clears: impl Fn(&Role) -> bool) {
        for agent in self.index.of(framework) {
            self.remove(agent, framework, |filter| clears(&filter.refused.role));
        }
    }

    pub fn clear_agent(&mut self, agent: AgentId) {
        let lists = self.lists.range((agent, FrameworkId(0))..=(agent, FrameworkId(u64::MAX)));
        for (_, framework) in lists.map(|(key, _)| *key).collect::<Vec<_>>() {
            self.remove(agent, framework, |_| true);
        }
    }

    fn insert(&mut self, filter: Filter) {
        let (agent, framework) = (filter.agent, filter.refused.framework);
        self.lists.or_default((agent, framework)).insert(filter);
        self.index.set(framework, agent, true);
    }

    /// Returns whether any was removed.
    fn remove(
        &mut self,
        agent: AgentId,
        framework: FrameworkId,
        removes: impl Fn(&Filter) -> bool,
    ) -> bool {
        let Some(mut list) = self.lists.remove(&(agent, framework)) else { return false };
        let before = list.len();
        list.retain(|filter| !removes(filter));
        let removed = list.len() < before;
        if list.is_empty() {
            self.index.set(framework, agent, false);
        } else {
            self.lists.insert((agent, framework), list);
        }
        removed
    }
}

impl Allocator {
    pub(super) fn refuse(
        &mut self,
        agent: AgentId,
        refused: Allocation,
        time: Duration,
        out: &mut Out,
    ) {
        self.filters.last_serial += u64::from(self.options.keeps_counts);
        let filter = Filter { agent, refused, serial: self.filters.last_serial };
        self.filters.insert(filter.clone());
        out.push(Effect::StartTimer { filter, after: time.max(self.options.interval) });
        out.note(Outcome::FilterSet);
    }

    pub(super) fn expire(&mut self, filter: &Filter, out: &mut Out) {
        if self.filters.remove(filter.agent, filter.refused.framework, |other| other == filter) {
            out.note(Outcome::FilterExpired);
        }
    }
}
