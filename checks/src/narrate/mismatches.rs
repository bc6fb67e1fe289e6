//! Which entries of the ledgers disagree. This only guides the reader's eye: the properties, which
//! know what is in flight, decide what is a fault.

use std::collections::BTreeSet;
use std::fmt;

use reckon_cluster::{Actor, Cluster, Node};
use reckon_protocol::allocator::{self, Allocation, Allocator};
use reckon_protocol::ids::{AgentId, FrameworkId, OfferId, OperationId, TaskId};
use reckon_protocol::master::AgentRecord;
use reckon_protocol::resources::{Pool, Resources};
use reckon_protocol::role::Role;
use reckon_search::State;

use crate::transcript::Mismatch;

/// Names an entry within one actor's ledger. An owner's own total names no agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field {
    View(AgentId),
    Total(Option<AgentId>),
    Target(Option<AgentId>),
    Allocated(AgentId, FrameworkId, Role),
    /// A sorter's copy of an agent's total.
    Copy(&'static str, AgentId),
    Offer(OfferId),
    Task(TaskId),
    Operation(OperationId),
    Other(String),
}

type Properties = &'static [&'static str];
const OVERDRAWN: Properties = &["total-contains-allocated", "no-failed-check"];
const DRIFTED: Properties = &["sorters-match-allocator", "no-failed-check", "no-dangling-records"];
const BEHIND: Properties = &["allocator-matches-master"];
const DRAINING: Properties = &["master-agent-agree"];
const VIEWS: Properties = &["master-agent-agree", "agree-in-flight", "conversions-apply-once"];
const OFFERS: Properties = &["offers-valid", "no-double-use"];
const TASKS: Properties = &["tasks-settle", "master-agent-agree", "no-double-use"];
const OPERATIONS: Properties = &["operations-settle", "master-agent-agree"];

#[derive(Default)]
pub struct Mismatches(Vec<(Actor, Field, Mismatch)>);

pub fn of(cluster: &Cluster, state: &State<Cluster>) -> Mismatches {
    let node = |actor| -> &Node { &state.nodes[cluster.layout.node(actor).0] };
    let (master, allocator) =
        (&node(Actor::Master).master().master, node(Actor::Allocator).allocator());
    let mut mismatches = Mismatches::default();
    for &actor in cluster.layout.actors().iter().filter(|&&actor| node(actor).aborted) {
        mismatches.add(
            actor,
            Field::Other("state".into()),
            &["no-failed-check"],
            "it takes no more steps",
        );
    }
    mismatches.within_allocator(allocator);
    for (&id, record) in master.agents.iter() {
        mismatches.within_master(record);
        if let Some(agent) = allocator.agents().get(&id) {
            mismatches.master_and_allocator(id, record, agent);
        }
        let stored = &node(Actor::Agent(id)).agent().agent.stored;
        if !record.view.same_as(&stored.target) {
            mismatches.add(
                Actor::Master,
                Field::View(id),
                VIEWS,
                format!("{id} has other resources"),
            );
            let field = if stored.target == stored.total { Field::Total } else { Field::Target };
            mismatches.add(Actor::Agent(id), field(None), VIEWS, "not the master's view");
        }
        mismatches.tasks(id, record, stored);
        let mut ledgers = vec![&stored.ledger];
        for (actor, name) in cluster.layout.providers(id) {
            let provider = &node(actor).provider().provider;
            ledgers.push(&provider.ledger);
            if !record.view.in_pool(&Pool::Provider(name)).same_as(&provider.total) {
                mismatches.add(
                    Actor::Master,
                    Field::View(id),
                    VIEWS,
                    format!("{actor} has other disks"),
                );
                mismatches.add(actor, Field::Total(None), VIEWS, "not the master's view");
            }
        }
        for (&id, _) in record.operations.iter().filter(|(_, it)| it.status.is_pending()) {
            let why = match ledgers.iter().find_map(|ledger| ledger.operations.get(&id)) {
                None => "its owner has no record of it",
                Some(update) if !update.status.is_pending() => "it has ended at its owner",
                Some(_) => continue,
            };
            mismatches.add(Actor::Master, Field::Operation(id), OPERATIONS, why);
        }
    }
    mismatches
}

/// The sorters' copies of totals that are not what the allocator's own records make them.
pub fn drifted_copies(allocator: &Allocator) -> Vec<(Field, Resources)> {
    let (roles, quota) = (allocator.role_sorter_total(), allocator.quota_sorter().total());
    let known = allocator.agents().keys().chain(roles.agents().keys()).chain(quota.agents().keys());
    let mut drifted = Vec::new();
    for id in known.copied().collect::<BTreeSet<_>>() {
        let target = allocator.agents().get(&id).map(|it| it.target.clone()).unwrap_or_default();
        for (sorter, copy, original) in
            [("quota", quota.of(id), target.non_revocable()), ("role", roles.of(id), target)]
        {
            if !copy.same_as(&original) {
                drifted.push((Field::Copy(sorter, id), copy));
            }
        }
    }
    drifted
}

impl Mismatches {
    pub fn about(&self, actor: Actor, field: &Field) -> Vec<Mismatch> {
        let matching = self.0.iter().filter(|(whose, which, _)| *whose == actor && which == field);
        matching.map(|(_, _, mismatch)| mismatch.clone()).collect()
    }

    fn add(&mut self, actor: Actor, field: Field, properties: Properties, why: impl Into<String>) {
        self.0.push((actor, field, Mismatch { why: why.into(), properties }));
    }

    fn within_allocator(&mut self, allocator: &Allocator) {
        let mut add =
            |field, properties, why: &str| self.add(Actor::Allocator, field, properties, why);
        for (&id, agent) in allocator.agents().iter() {
            let allocated = agent.allocated().unwrap_or_default();
            if !agent.total.same_as(&agent.target) {
                add(Field::Total(Some(id)), DRAINING, "not yet its target");
                add(Field::Target(Some(id)), DRAINING, "not yet the total");
            }
            if agent.total.covers(&allocated) {
                continue;
            }
            add(Field::Total(Some(id)), OVERDRAWN, "does not contain what is allocated");
            let excess = allocated.once().saturating_sub(&agent.total);
            let is_excess = |it: &&Allocation| !it.resources.intersection(&excess).is_empty();
            for held in agent.allocations.iter().filter(is_excess) {
                add(field_of(id, held), OVERDRAWN, "more than the total has");
            }
        }
        for (field, _) in drifted_copies(allocator) {
            let Field::Copy(sorter, id) = field else { continue };
            let is_known = allocator.agents().contains_key(&id);
            let why = if is_known { "not the allocator's total" } else { "the agent is removed" };
            add(field, DRIFTED, why);
            add(Field::Total(Some(id)), DRIFTED, &format!("the {sorter} sorter has another"));
        }
    }

    fn within_master(&mut self, record: &AgentRecord) {
        let free = record.view.saturating_sub(&record.used().unwrap_or_default().unshared());
        for (&id, _) in record.offers.iter().filter(|(_, offer)| !free.covers(&offer.resources)) {
            self.add(Actor::Master, Field::Offer(id), OFFERS, "not free in the view");
            self.add(Actor::Master, Field::View(id.agent), OFFERS, format!("has no room for {id}"));
        }
    }

    fn master_and_allocator(
        &mut self,
        id: AgentId,
        record: &AgentRecord,
        agent: &allocator::Agent,
    ) {
        if !agent.target.same_as(&record.view) {
            let field = if agent.target == agent.total { Field::Total } else { Field::Target };
            self.add(Actor::Allocator, field(Some(id)), BEHIND, "not the master's view");
            self.add(Actor::Master, Field::View(id), BEHIND, "the allocator has another total");
        }
        let booked: Vec<_> = record.uses().chain(record.offers.values().cloned()).collect();
        for held in &agent.allocations {
            let same = booked.iter().filter(|it| field_of(id, it) == field_of(id, held));
            let sum =
                Resources::sum(same.flat_map(|it| &it.resources).cloned()).unwrap_or_default();
            if !sum.same_as(&held.resources) {
                let why = format!("the master accounts for {sum}");
                self.add(Actor::Allocator, field_of(id, held), BEHIND, why);
            }
        }
        let offers =
            record.offers.iter().map(|(&id, it)| (Field::Offer(id), id.framework, &it.role));
        let tasks = record.tasks.iter().filter(|(_, task)| task.status.state.is_live());
        let tasks = tasks.map(|(id, it)| (Field::Task(id.clone()), id.framework, &it.spec.role));
        let holds = |framework, role: Option<&Role>| {
            let mut held = agent.allocations.iter().filter(|it| it.framework == framework);
            held.any(|it| role.is_none_or(|role| it.role == *role))
        };
        let unbooked = offers.chain(tasks).filter(|it| !holds(it.1, Some(it.2))).map(|it| it.0);
        let operations = record.operations.iter().filter(|(id, it)| {
            let is_held = it.status.is_pending() && !it.spec.operation.is_speculative();
            is_held && id.framework.is_some_and(|framework| !holds(framework, None))
        });
        for field in unbooked.chain(operations.map(|(&id, _)| Field::Operation(id))) {
            self.add(Actor::Master, field, BEHIND, "the allocator has nothing for it");
        }
    }

    fn tasks(
        &mut self,
        id: AgentId,
        record: &AgentRecord,
        stored: &reckon_protocol::agent::Checkpoint,
    ) {
        for task in record.tasks.keys().chain(stored.tasks.keys()).collect::<BTreeSet<_>>() {
            let at_master = record.tasks.get(task).is_some_and(|it| it.status.state.is_live());
            let at_agent = stored.tasks.get(task).is_some_and(|it| it.status.state.is_live());
            if at_master != at_agent {
                let why =
                    format!("live only at {}", if at_master { "the master" } else { "the agent" });
                self.add(Actor::Master, Field::Task(task.clone()), TASKS, &why);
                self.add(Actor::Agent(id), Field::Task(task.clone()), TASKS, why);
            }
        }
    }
}

fn field_of(agent: AgentId, held: &Allocation) -> Field {
    Field::Allocated(agent, held.framework, held.role.clone())
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Field::View(agent) => write!(formatter, "view of {agent}"),
            Field::Total(None) => formatter.write_str("total"),
            Field::Total(Some(agent)) => write!(formatter, "total of {agent}"),
            Field::Target(None) => formatter.write_str("target"),
            Field::Target(Some(agent)) => write!(formatter, "target of {agent}"),
            Field::Allocated(agent, framework, role) => {
                write!(formatter, "allocated on {agent} to {framework} as {role}")
            }
            Field::Copy(sorter, agent) => write!(formatter, "{sorter} sorter's total of {agent}"),
            Field::Offer(id) => id.fmt(formatter),
            Field::Task(id) => id.fmt(formatter),
            Field::Operation(id) => id.fmt(formatter),
            Field::Other(name) => formatter.write_str(name),
        }
    }
}
