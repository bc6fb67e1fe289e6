//! The copies of an agent's total, and the messages between those that have them.

use std::collections::BTreeMap;

use reckon_protocol::agent::{Agent, Checkpoint};
use reckon_protocol::allocator;
use reckon_protocol::ids::{AgentId, OperationId, Version};
use reckon_protocol::master::AgentRecord;
use reckon_protocol::messages::{
    FromAgent, FromProvider, OperationSpec, OperationState, OperationUpdate, ToAgent, ToOwner,
};
use reckon_protocol::provider::Provider;
use reckon_protocol::resources::{Operation, Pool, Resources};

use crate::sums::holding_at_master;

/// One actor's copy of an agent's total, or a provider's of its own part.
pub struct Total<'a> {
    pub agent: AgentId,
    pub name: &'static str,
    pub resources: &'a Resources,
}

impl<'a> Total<'a> {
    pub fn of_master(agent: AgentId, record: &'a AgentRecord) -> Self {
        Self { agent, name: "the master's view", resources: &record.view }
    }

    pub fn of_allocator(agent: AgentId, record: &'a allocator::Agent) -> [Self; 2] {
        [("the allocator's target", &record.target), ("the allocator's total", &record.total)]
            .map(|(name, resources)| Self { agent, name, resources })
    }

    pub fn of_agent(stored: &'a Checkpoint) -> [Self; 2] {
        [("its target", &stored.target), ("its total", &stored.total)]
            .map(|(name, resources)| Self { agent: stored.id, name, resources })
    }

    pub fn of_provider(agent: AgentId, provider: &'a Provider) -> Self {
        Self { agent, name: "a provider's total", resources: &provider.total }
    }
}

/// A pool as its owner has it, and as those have it that unbroken connections lead to.
pub struct PoolPath<'a> {
    pub agent: AgentId,
    pub pool: &'a Pool,
    pub owner: &'a PoolCopy,
    /// The nearest first.
    pub hops: &'a [Hop<'a>],
}

/// One connection, and the copy at its far end.
pub struct Hop<'a> {
    pub towards_owner: &'a Traffic,
    pub from_owner: &'a Traffic,
    pub copy: &'a PoolCopy,
}

/// One pool, as one actor has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PoolCopy {
    pub version: Option<Version>,
    pub total: Resources,
    /// The inputs that the actor will convert when it hears that their operations have finished.
    pub awaited: BTreeMap<OperationId, Resources>,
}

impl PoolCopy {
    pub fn of_master(record: &AgentRecord, pool: &Pool) -> Self {
        Self::new(
            record.versions.get(pool).copied(),
            &record.view,
            pool,
            holding_at_master(record).iter(),
        )
    }

    pub fn of_agent(agent: &Agent, pool: &Pool) -> Self {
        let stored = &agent.stored;
        let version = match pool {
            Pool::Default => Some(stored.ledger.version),
            Pool::Revocable => Some(stored.estimates),
            Pool::Provider(provider) => agent.providers.get(provider).copied().flatten(),
        };
        Self::new(version, &stored.target, pool, stored.forwarded.values())
    }

    pub fn of_provider(provider: &Provider) -> Self {
        let (version, total) = (Some(provider.ledger.version), provider.total.clone());
        Self { version, total, awaited: BTreeMap::new() }
    }

    fn new<'a>(
        version: Option<Version>,
        total: &Resources,
        pool: &Pool,
        pending: impl Iterator<Item = &'a OperationSpec>,
    ) -> Self {
        let pending = pending.filter(|spec| spec.tag.pool == *pool);
        let awaited =
            pending.filter_map(|it| Some((it.tag.id, it.holds.as_ref()?.resources.clone())));
        Self { version, total: total.in_pool(pool), awaited: awaited.collect() }
    }
}

/// The messages about one pool that are on an unbroken connection, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Traffic {
    pub speculative: Vec<(Version, Operation)>,
    pub results: Vec<(OperationId, Resources)>,
    pub asks_for_snapshot: bool,
}

impl Traffic {
    pub fn add_to_agent(&mut self, pool: &Pool, message: &ToAgent) {
        if let ToAgent::ToOwner { pool: to, message } = message
            && to == pool
        {
            self.add_to_owner(message);
        }
    }

    pub fn add_to_owner(&mut self, message: &ToOwner) {
        self.asks_for_snapshot |= *message == ToOwner::Refresh;
        if let ToOwner::Apply { spec, version } = message
            && spec.operation.is_speculative()
        {
            self.speculative.push((*version, spec.operation.clone()));
        }
    }

    pub fn add_from_agent(&mut self, pool: &Pool, message: &FromAgent) {
        if let FromAgent::OperationUpdate(update) = message {
            self.add_status(pool, update);
        }
    }

    pub fn add_from_provider(&mut self, pool: &Pool, message: &FromProvider) {
        if let FromProvider::OperationUpdate(update) = message {
            self.add_status(pool, update);
        }
    }

    fn add_status(&mut self, pool: &Pool, update: &OperationUpdate) {
        let is_result = update.status.state == OperationState::Finished && update.tag.pool == *pool;
        // Only a provider has operations whose results the others cannot compute.
        if is_result && matches!(pool, Pool::Provider(_)) {
            self.results.push((update.tag.id, update.status.converted.clone()));
        }
    }
}
