//! The hierarchical allocator of Mesos 1.11 (`hierarchical.cpp`), with a two-phase total.
//!
//! It knows no offers or tasks: *allocated* means granted and not yet recovered. The agents'
//! records are the truth, and every change to them passes through `books`, which keeps the
//! sorters' copies in step.

mod agents;
mod books;
mod calls;
mod cycle;
mod filters;
mod frameworks;
mod index;
mod options;
mod quota_sorter;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use agents::Agent;
pub use calls::{Allocation, Call, Capabilities, Grant, Profile};
pub use cycle::{PossibleCycle, QuotaUsage, Seam, Seams, Stage};
pub use filters::{Filter, refusal_time};
pub use frameworks::Framework;
pub use options::Options;
pub use quota_sorter::QuotaSorter;

pub use crate::sorter::{Ties, Weight};

use crate::collections::{Map, Set};
use crate::ids::{AgentId, FrameworkId};
use crate::outbox::{Outbox, Result};
use crate::quota::Quota;
use crate::role::Role;
use crate::sorter::{Sorter, Total};
use filters::Filters;
use index::AgentIndex;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Input {
    Call(Call),
    /// One allocation cycle over these agents, in this order, each named once. Unknown and
    /// inactive ones are skipped. `ties` is read only if grants are not counted.
    Cycle {
        agents: Vec<AgentId>,
        ties: Ties,
    },
    /// A cycle over all agents, in an order drawn from `seed`. It is short enough to journal.
    ShuffledCycle {
        seed: u64,
    },
    /// A filter's time is up. Nothing happens if it has been cleared.
    Expire(Filter),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Effect {
    /// For the master's queue.
    Grant(Grant),
    /// Asks for `Input::Expire(filter)` once `after` has passed.
    StartTimer { filter: Filter, after: Duration },
}

crate::outcomes! {
    "allocator":
    FrameworkAdded, FrameworkAddedWithUse, FrameworkUpdated, FrameworkRemoved,
    FrameworkRemovedWithUse, FrameworkActivated, FrameworkDeactivated, Suppressed, Revived,
    AgentAdded, AgentAddedWithUse, AgentRemoved, AgentRemovedWithUse, AgentActivated,
    AgentDeactivated, TargetReached, TargetWaits, DrainEnded, TotalReplaced,
    Converted, CopiesAdded, Recovered, RecoveryIgnored, FilterSet, FilterExpired,
    QuotaSet, WeightSet, Paused, Resumed,
    Granted, GrantedForGuarantee, HeldBackByLimit, HeldBackForHeadroom, HeldBackByFilter,
}

type Out = Outbox<Effect>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Allocator {
    options: Arc<Options>,
    paused: bool,
    agents: Map<AgentId, Agent>,
    /// The agents whose total is not their target, or does not cover what is allocated.
    unsettled: Set<AgentId>,
    frameworks: Map<FrameworkId, Framework>,
    /// Where frameworks that have not been added hold something.
    unclaimed: AgentIndex,
    filters: Filters,
    quotas: Map<Role, Quota>,
    role_sorter_total: Total,
    pub(crate) role_sorter: Sorter<Role>,
    pub(crate) framework_sorters: Map<Role, Sorter<FrameworkId>>,
    pub(crate) quota_sorter: QuotaSorter,
}

impl Allocator {
    pub fn new(options: Options) -> Self {
        Self {
            paused: false,
            agents: Map::new(),
            unsettled: Set::new(),
            frameworks: Map::new(),
            unclaimed: AgentIndex::default(),
            filters: Filters::default(),
            quotas: Map::new(),
            role_sorter_total: Total::default(),
            role_sorter: Sorter::new(options.keeps_counts),
            framework_sorters: Map::new(),
            quota_sorter: QuotaSorter::default(),
            options: Arc::new(options),
        }
    }

    pub fn step(&mut self, input: Input, seams: Seams, out: &mut Out) -> Result {
        match input {
            Input::Call(call) => self.call(call, out),
            Input::Cycle { agents, ties } => self.cycle(&agents, &ties, seams, out),
            Input::ShuffledCycle { seed } => {
                self.cycle(&self.shuffled_agents(seed), &Ties::default(), seams, out)
            }
            Input::Expire(filter) => {
                self.expire(&filter, out);
                Ok(())
            }
        }
    }

    fn call(&mut self, call: Call, out: &mut Out) -> Result {
        let outcome = match call {
            Call::AddFramework { framework, profile } => self.add_framework(framework, profile),
            Call::UpdateFramework { framework, profile } => {
                self.update_framework(framework, profile)
            }
            Call::RemoveFramework { framework } => self.remove_framework(framework, out),
            Call::ActivateFramework { framework } => self.activate_framework(framework),
            Call::DeactivateFramework { framework } => self.deactivate_framework(framework),
            Call::Suppress { framework, roles } => self.suppress(framework, &roles),
            Call::Revive { framework, roles } => self.revive(framework, &roles),
            Call::AddAgent { agent, epoch, total, target, used } => {
                self.add_agent(agent, Agent::new(epoch, total, target), &used)
            }
            Call::RemoveAgent { agent } => self.remove_agent(agent),
            Call::ActivateAgent { agent } => self.set_agent_active(agent, true),
            Call::DeactivateAgent { agent } => self.set_agent_active(agent, false),
            Call::SetTarget { agent, epoch, target } => self.set_target(agent, epoch, target),
            Call::ReplaceTotal { agent, epoch, pool, total } => {
                self.replace_total(agent, epoch, &pool, &total)
            }
            Call::Convert { agent, framework, role, conversion } => {
                self.convert(agent, (framework, role), &conversion, out)
            }
            Call::AddCopies { agent, allocation } => self.add_copies(agent, allocation),
            Call::Recover { agent, allocation, filter } => {
                self.recover(agent, allocation, filter, out)
            }
            Call::SetQuota { role, quota } => self.set_quota(role, quota),
            Call::SetWeight { role, weight } => {
                self.role_sorter.set_weight(&role, weight).map(|()| Outcome::WeightSet)
            }
            Call::SetPaused(paused) => {
                self.paused = paused;
                Ok(if paused { Outcome::Paused } else { Outcome::Resumed })
            }
        };
        outcome.map(|outcome| out.note(outcome))
    }

    fn set_quota(&mut self, role: Role, quota: Quota) -> Result<Outcome> {
        if quota.is_default() {
            self.quotas.remove(&role);
        } else {
            quota.validate(&role)?;
            self.quotas.insert(role, quota);
        }
        Ok(Outcome::QuotaSet)
    }
}

/// For properties and reports.
impl Allocator {
    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn is_paused(&self) -> bool {
        self.paused
    }

    pub fn agents(&self) -> &Map<AgentId, Agent> {
        &self.agents
    }

    pub fn frameworks(&self) -> &Map<FrameworkId, Framework> {
        &self.frameworks
    }

    pub fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.filters.iter()
    }

    pub fn quotas(&self) -> &Map<Role, Quota> {
        &self.quotas
    }

    /// Has a client, always active, for each role that has a framework sorter, and the weights.
    /// Like those, it counts only what frameworks that have been added hold.
    pub fn role_sorter(&self) -> &Sorter<Role> {
        &self.role_sorter
    }

    /// The role sorter's copy of the agents' targets. The framework sorters use it too.
    pub fn role_sorter_total(&self) -> &Total {
        &self.role_sorter_total
    }

    /// A role has one while a framework is subscribed to it or holds something under it.
    pub fn framework_sorters(&self) -> &Map<Role, Sorter<FrameworkId>> {
        &self.framework_sorters
    }

    pub fn quota_sorter(&self) -> &QuotaSorter {
        &self.quota_sorter
    }

    /// The agents that the allocator's own indexes name.
    pub fn indexed_agents(&self) -> BTreeSet<AgentId> {
        let filtered = self.filters().map(|filter| filter.agent);
        self.unsettled.iter().copied().chain(self.unclaimed.agents()).chain(filtered).collect()
    }
}
