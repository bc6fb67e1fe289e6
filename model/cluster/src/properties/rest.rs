//! One agent with all around it, for the properties of a cluster at rest, and `master-agent-agree`.

use std::collections::{BTreeMap, BTreeSet};

use reckon_protocol::agent::Agent;
use reckon_protocol::allocator::Allocator;
use reckon_protocol::check;
use reckon_protocol::ids::{AgentId, FrameworkId, Version};
use reckon_protocol::master::{AgentRecord, Master, RegistryStatus};
use reckon_protocol::outbox::{FailedCheck, Result};
use reckon_protocol::provider::Provider;
use reckon_protocol::resources::Pool;

use super::sums::{listed, live_tasks, paired, shown};
use super::{AgentHistory, Diary, Judged, Judgement, ProviderHistory, all};

pub struct Site<'a> {
    pub id: AgentId,
    pub master: &'a Master,
    pub agent: &'a Agent,
    pub history: &'a AgentHistory,
    pub providers: Vec<(&'a Provider, &'a ProviderHistory)>,
    pub diaries: Vec<(FrameworkId, &'a Diary)>,
}

impl Site<'_> {
    pub(super) fn record(&self) -> Option<&AgentRecord> {
        self.master.agents.get(&self.id)
    }

    pub(super) fn is_gone(&self) -> bool {
        self.master.registry.agents.get(&self.id) == Some(&RegistryStatus::Gone)
    }

    /// At rest no reconnect is due, so an agent that is not connected never will be.
    pub fn master_agent_agree(&self) -> Judgement {
        let (agent, stored) = (self.id, &self.agent.stored);
        if self.is_gone() {
            check!(stored.removed, "{agent}: an operator has removed it, but it does not know");
            let running = listed(self.history.running.iter());
            check!(
                self.history.running.is_empty(),
                "{agent}: it is removed, but {running} runs on"
            );
            return Ok(Judged::Nothing);
        }
        let record = self.record().filter(|record| record.connected && self.agent.registered);
        let record =
            record.ok_or_else(|| FailedCheck(format!("{agent}: it stays unregistered")))?;
        self.providers_agree()?;
        check!(
            record.view.same_as(&stored.target),
            "{agent}: it has {}, but the master's view is {}",
            shown(&stored.target),
            shown(&record.view)
        );
        check!(
            stored.total.same_as(&stored.target),
            "{agent}: its total stays {}, and never becomes its target {}",
            shown(&stored.total),
            shown(&stored.target)
        );
        self.versions_agree(record)?;
        self.tasks_agree(record)?;
        self.operations_agree(record)?;
        Ok(Judged::Holds)
    }

    fn providers_agree(&self) -> Result {
        let agent = self.id;
        for (Provider { id, total, ledger, .. }, _) in &self.providers {
            let version = self.agent.providers.get(id).copied().flatten();
            let copy = self.agent.stored.target.in_pool(&Pool::Provider(id.clone()));
            check!(
                version == Some(ledger.version) && copy.same_as(total),
                "{agent}: {id} has {} at {}, but the agent's copy is {} at {}",
                shown(total),
                ledger.version,
                shown(&copy),
                named(version)
            );
        }
        Ok(())
    }

    fn versions_agree(&self, record: &AgentRecord) -> Result {
        let stored = &self.agent.stored;
        let mut owners = BTreeMap::from([(Pool::Default, stored.ledger.version)]);
        owners.extend((stored.estimates.0 > 0).then_some((Pool::Revocable, stored.estimates)));
        let providers = self.providers.iter();
        owners.extend(providers.map(|(it, _)| (Pool::Provider(it.id.clone()), it.ledger.version)));
        for (pool, real, held) in paired(&owners, record.versions.iter()) {
            check!(
                real == held,
                "{}: the {pool} pool is at {}, but the master holds {}",
                self.id,
                named(real.copied()),
                named(held.copied())
            );
        }
        Ok(())
    }

    fn tasks_agree(&self, record: &AgentRecord) -> Result {
        let real: BTreeSet<_> = live_tasks(&self.agent.stored).map(|task| &task.spec).collect();
        let live = record.tasks.values().filter(|task| task.status.state.is_live());
        let known: BTreeSet<_> = live.map(|task| &task.spec).collect();
        let [real_ones, known_ones] =
            [&real, &known].map(|it| it.iter().map(|it| format!("{} on {}", it.id, it.resources)));
        check!(
            real == known,
            "{}: its live tasks are {}, but the master's are {}",
            self.id,
            listed(real_ones),
            listed(known_ones)
        );
        Ok(())
    }

    fn operations_agree(&self, record: &AgentRecord) -> Result {
        let stored = &self.agent.stored;
        let ledgers = self.providers.iter().map(|(it, _)| &it.ledger).chain([&stored.ledger]);
        let statuses = ledgers.flat_map(|ledger| ledger.operations.iter());
        let real: BTreeSet<_> =
            statuses.filter(|it| it.1.status.is_pending()).map(|it| it.0).collect();
        let known = record.operations.iter().filter(|it| it.1.status.is_pending()).map(|it| it.0);
        for (who, pending) in
            [("master", known.collect()), ("agent", stored.forwarded.keys().collect())]
        {
            let pending: BTreeSet<_> = pending;
            check!(
                pending == real,
                "{}: the operations pending at their owners are {}, but the {who} has {}",
                self.id,
                listed(&real),
                listed(&pending)
            );
        }
        Ok(())
    }
}

fn named(version: Option<Version>) -> String {
    version.map_or("no version".to_owned(), |version| version.to_string())
}

pub fn drains_have_ended(allocator: &Allocator) -> Judgement {
    all(allocator.agents().iter().map(|(id, agent)| {
        check!(
            agent.total.same_as(&agent.target),
            "{id}: the allocator's total stays {}, and never becomes its target {}",
            shown(&agent.total),
            shown(&agent.target)
        );
        Ok(Judged::Nothing)
    }))
}
