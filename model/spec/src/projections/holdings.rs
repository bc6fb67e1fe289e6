//! Who holds what on an agent.

use std::collections::BTreeSet;
use std::fmt;

use reckon_protocol::agent::{Checkpoint, Task};
use reckon_protocol::allocator::Allocation;
use reckon_protocol::ids::{FrameworkId, OperationId, TaskId};
use reckon_protocol::master::AgentRecord;
use reckon_protocol::memo::FEW;
use reckon_protocol::messages::{OperationSpec, OperationStatus, OperationUpdate};
use reckon_protocol::provider::Provider;
use reckon_protocol::resources::{Pool, Resources};

use crate::sums::{bare, holding_at_master, live_tasks};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    /// By its place among the agent's offers. Its id would only make equal cases differ.
    Offer(usize, FrameworkId),
    /// On an agent with many offers, all those that have only divisible scalars.
    PlainOffers,
    Task(TaskId),
    /// The same, for tasks.
    PlainTasks,
    Operation(OperationId),
}

impl fmt::Display for Holder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Holder::Offer(_, framework) => write!(formatter, "an offer to {framework}"),
            Holder::PlainOffers => formatter.write_str("the offers of only scalars"),
            Holder::Task(task) => task.fmt(formatter),
            Holder::PlainTasks => formatter.write_str("the tasks that use only scalars"),
            Holder::Operation(operation) => operation.fmt(formatter),
        }
    }
}

/// What one actor really has of an agent's resources, and whom it lets hold them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Holdings {
    pub capacity: Resources,
    pub holders: Vec<(Holder, Resources)>,
    /// The operations whose input has left the capacity, although the master may not know yet.
    pub consumed: Vec<Holder>,
}

fn input_of(spec: &OperationSpec) -> Option<(Holder, Resources)> {
    Some((Holder::Operation(spec.tag.id), spec.holds.as_ref()?.resources.clone()))
}

/// A sum of divisible scalars forgets nothing, so it fits exactly if its parts fit one by one.
fn is_plain(resources: &Resources) -> bool {
    resources.iter().all(|it| it.is_divisible() && it.amount().is_some())
}

fn offer_holders(record: &AgentRecord) -> Vec<(Holder, Resources)> {
    let of_plain = |it: &Allocation| {
        Ok(if is_plain(&it.resources) { it.resources.clone() } else { Resources::new() })
    };
    let plain = (record.offers.len() > FEW).then(|| record.offers.sum_of(of_plain).ok()).flatten();
    let apart = record.offers.values().filter(|it| plain.is_none() || !is_plain(&it.resources));
    let apart = apart.enumerate();
    let apart = apart.map(|(at, it)| (Holder::Offer(at, it.framework), it.resources.clone()));
    apart.chain(plain.clone().map(|sum| (Holder::PlainOffers, sum))).collect()
}

fn task_holders(stored: &Checkpoint) -> Vec<(Holder, Resources)> {
    fn holder(task: &Task) -> (Holder, Resources) {
        (Holder::Task(task.spec.id.clone()), task.spec.resources.clone())
    }
    fn is_live_and(task: &Task, plain: bool) -> bool {
        task.status.state.is_live() && is_plain(&task.spec.resources) == plain
    }
    let of_plain =
        |task: &Task| Ok(if is_live_and(task, true) { holder(task).1 } else { Resources::new() });
    let of_others =
        |task: &Task| BTreeSet::from_iter(is_live_and(task, false).then(|| holder(task)));
    if stored.tasks.len() > FEW
        && let Ok(plain) = stored.tasks.sum_of(of_plain)
    {
        return stored
            .tasks
            .sum_of(of_others)
            .into_iter()
            .chain([(Holder::PlainTasks, plain)])
            .collect();
    }
    live_tasks(stored).map(holder).collect()
}

impl Holdings {
    pub fn of_master(record: &AgentRecord) -> Self {
        let mut holders = offer_holders(record);
        holders.extend(holding_at_master(record).iter().filter_map(input_of));
        Self { holders, ..Self::default() }
    }

    pub fn of_agent(stored: &Checkpoint) -> Self {
        Self::of_owner(&stored.target.in_pool(&Pool::Default), task_holders(stored))
    }

    pub fn of_provider(provider: &Provider) -> Self {
        let is_deletion =
            |it: &&OperationUpdate| it.status == OperationStatus::finished(Resources::new());
        let deletions = provider.ledger.operations.values().filter(is_deletion);
        Self {
            consumed: deletions.map(|it| Holder::Operation(it.tag.id)).collect(),
            ..Self::of_owner(
                &provider.total,
                provider.running.values().filter_map(input_of).collect(),
            )
        }
    }

    fn of_owner(total: &Resources, holders: Vec<(Holder, Resources)>) -> Self {
        Self {
            capacity: bare(total).unwrap_or_else(|_| total.clone()),
            holders,
            consumed: Vec::new(),
        }
    }
}
