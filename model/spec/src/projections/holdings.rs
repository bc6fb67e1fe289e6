//! Who holds what on an agent.

use std::fmt;

use reckon_protocol::agent::Checkpoint;
use reckon_protocol::ids::{FrameworkId, OperationId, TaskId};
use reckon_protocol::master::AgentRecord;
use reckon_protocol::messages::{OperationSpec, OperationStatus, OperationUpdate};
use reckon_protocol::provider::Provider;
use reckon_protocol::resources::{Pool, Resources};

use crate::sums::{bare, live_tasks};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    /// By its place among the agent's offers. Its id would only make equal cases differ.
    Offer(usize, FrameworkId),
    Task(TaskId),
    Operation(OperationId),
}

impl fmt::Display for Holder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Holder::Offer(_, framework) => write!(formatter, "an offer to {framework}"),
            Holder::Task(task) => task.fmt(formatter),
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

impl Holdings {
    pub fn of_master(record: &AgentRecord) -> Self {
        let offers = record.offers.values().enumerate();
        let offers = offers.map(|(at, it)| (Holder::Offer(at, it.framework), it.resources.clone()));
        let pending = record.operations.values().filter(|it| it.status.is_pending());
        let holders = offers.chain(pending.filter_map(|it| input_of(&it.spec))).collect();
        Self { holders, ..Self::default() }
    }

    pub fn of_agent(stored: &Checkpoint) -> Self {
        let tasks = live_tasks(stored);
        let holders = tasks.map(|it| (Holder::Task(it.spec.id.clone()), it.spec.resources.clone()));
        Self::of_owner(&stored.target.in_pool(&Pool::Default), holders.collect())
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
