//! `agree-in-flight`: a pool's owner and a copy of its total differ only by what is on its way.

use std::collections::BTreeMap;

use reckon_protocol::agent::Agent;
use reckon_protocol::check;
use reckon_protocol::ids::{AgentId, OperationId, Version};
use reckon_protocol::master::AgentRecord;
use reckon_protocol::messages::{OperationSpec, OperationState, OperationUpdate, ToOwner};
use reckon_protocol::outbox::FailedCheck;
use reckon_protocol::provider::Provider;
use reckon_protocol::resources::{Conversion, Operation, Pool, Resources};

use super::sums::shown;
use super::{Judged, Judgement};

/// One pool, as one actor has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PoolCopy {
    version: Option<Version>,
    total: Resources,
    /// The inputs that the actor will convert when it hears that their operations have finished.
    awaited: BTreeMap<OperationId, Resources>,
}

impl PoolCopy {
    pub fn of_master(record: &AgentRecord, pool: &Pool) -> Self {
        let pending = record.operations.values().filter(|it| it.status.is_pending());
        Self::new(
            record.versions.get(pool).copied(),
            &record.view,
            pool,
            pending.map(|it| &it.spec),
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
    speculative: Vec<(Version, Operation)>,
    results: Vec<(OperationId, Resources)>,
    asks_for_snapshot: bool,
}

impl Traffic {
    pub fn add_request(&mut self, message: &ToOwner) {
        match message {
            ToOwner::Apply { spec, version } if spec.operation.is_speculative() => {
                self.speculative.push((*version, spec.operation.clone()));
            }
            ToOwner::Refresh => self.asks_for_snapshot = true,
            _ => {}
        }
    }

    pub fn add_status(&mut self, pool: &Pool, update: &OperationUpdate) {
        let is_result = update.status.state == OperationState::Finished && update.tag.pool == *pool;
        // Only a provider has operations whose results the others cannot compute.
        if is_result && matches!(pool, Pool::Provider(_)) {
            self.results.push((update.tag.id, update.status.converted.clone()));
        }
    }
}

/// `path` has the traffic between the two, that nearest to the owner first. `name` names the copy.
pub fn agree(
    (agent, pool): (AgentId, &Pool),
    owner: &PoolCopy,
    path: &[&Traffic],
    (name, copy): (&str, &PoolCopy),
) -> Judgement {
    let Some(version) = owner.version.filter(|_| owner.version == copy.version) else {
        return Ok(Judged::Nothing);
    };
    // The owner's next snapshot will replace the copy, and refuse all that follows.
    if path.iter().any(|traffic| traffic.asks_for_snapshot) {
        return Ok(Judged::Nothing);
    }
    let cannot =
        |why| FailedCheck(format!("{agent}: a change of the {pool} pool cannot arrive: {why}"));
    let mut owned = owner.total.clone();
    let speculative = path.iter().flat_map(|traffic| &traffic.speculative);
    for (_, operation) in speculative.filter(|(stamp, _)| *stamp == version) {
        owned.apply(&operation.conversion()?).map_err(cannot)?;
    }
    let (mut copied, mut awaited) = (copy.total.clone(), copy.awaited.clone());
    for (id, converted) in path.iter().rev().flat_map(|traffic| &traffic.results) {
        if let Some(consumed) = awaited.remove(id) {
            copied.apply(&Conversion { consumed, converted: converted.clone() }).map_err(cannot)?;
        }
    }
    check!(
        owned.same_as(&copied),
        "{agent}: at {version} of the {pool} pool, with all that is on its way, its owner has {}, \
         but {name} is {}",
        shown(&owned),
        shown(&copied)
    );
    Ok(Judged::Holds)
}
