//! The processes, directories and operations of an agent's machine.

mod executors;

use reckon_protocol::agent::{self, Checkpoint, Delivery, Exit};
use reckon_protocol::collections::{Map, Set};
use reckon_protocol::ids::{OperationId, TaskId};
use reckon_protocol::messages::{self, OperationState, OperationUpdate, TaskState};
use reckon_protocol::owner::Ledger;
use reckon_protocol::provider::{self, Provider};
use reckon_protocol::resources::{Amount, Pool, Resource, Resources};
use serde::{Deserialize, Serialize};

use crate::sums::live_tasks;

/// The past of one pool's owner: a provider, or an agent for its default pool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OwnerHistory {
    /// The operations that were ever stored as finished.
    pub applied: Set<OperationId>,
    /// The volumes that have a directory, each with a size of 1.
    pub directories: Set<Resource>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AgentHistory {
    /// As the owner of the default pool.
    pub owner: OwnerHistory,
    /// The tasks and executors that have a process, and the tasks that run in an executor.
    pub running: Set<TaskId>,
    /// Those of them that were told to stop.
    stopping: Set<TaskId>,
    /// The tasks that have had one.
    pub ended: Map<TaskId, Process>,
    /// Each running executor that has ever got a task, with those that run in it now.
    pub executors: Map<TaskId, Set<TaskId>>,
    /// The running executors whose subscription the agent has answered since it started.
    pub subscribed: Set<TaskId>,
}

/// What has become of a task's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Process {
    NeverStarted,
    Running,
    Succeeded,
    Failed,
    /// It was told to stop, whatever its exit status was.
    Stopped,
}

/// A volume's directory does not depend on its size or on how tasks mount it.
pub fn directories_of(resources: &Resources) -> Vec<Resource> {
    let directory = |volume: &Resource| {
        let plain = volume.without_volume().with_amount(Amount::ONE);
        Some(plain.with_volume(volume.volume_id()?, false))
    };
    resources.volumes().iter().filter_map(directory).collect()
}

/// The operations that are finished in `new` and were not in `old`.
pub fn newly_finished<'a>(
    old: &'a Ledger,
    new: &'a Ledger,
) -> impl Iterator<Item = &'a OperationUpdate> {
    let is_finished = |update: &OperationUpdate| update.status.state == OperationState::Finished;
    let was_finished = move |id| old.operations.get(id).is_some_and(is_finished);
    let changed = new.operations.changes_since(&old.operations).filter_map(|(_, it)| it);
    changed.filter(move |it| is_finished(it) && !was_finished(&it.tag.id))
}

impl OwnerHistory {
    /// For an owner whose past is known only from what it has stored.
    pub fn implied_by(total: &Resources, ledger: &Ledger) -> Self {
        Self {
            applied: newly_finished(&Ledger::default(), ledger).map(|it| it.tag.id).collect(),
            directories: Set::from_iter(directories_of(total)),
        }
    }

    pub(crate) fn note_effect(&mut self, effect: &provider::Effect, stored: &Provider) {
        use provider::Effect::*;

        match effect {
            Store(new) => self.store(&stored.ledger, &new.ledger),
            MakeVolumes(volumes) => self.make_volumes(volumes),
            KeepVolumes(volumes) => self.keep_volumes(volumes),
            ToAgent(_) | ConvertDisk { .. } => {}
        }
    }

    fn store(&mut self, old: &Ledger, new: &Ledger) {
        for update in newly_finished(old, new) {
            self.applied.insert(update.tag.id);
        }
    }

    fn make_volumes(&mut self, volumes: &Resources) {
        for directory in directories_of(volumes) {
            self.directories.insert(directory);
        }
    }

    fn keep_volumes(&mut self, volumes: &Resources) {
        self.directories = directories_of(volumes)
            .into_iter()
            .filter(|it| self.directories.contains(it))
            .collect();
    }
}

impl AgentHistory {
    /// For an agent whose past is known only from its checkpoint.
    pub fn implied_by(stored: &Checkpoint) -> Self {
        let owner =
            OwnerHistory::implied_by(&stored.target.in_pool(&Pool::Default), &stored.ledger);
        let mut history = Self { owner, ..Self::default() };
        for (id, task) in stored.tasks.iter() {
            let state = task.status.state;
            if state == TaskState::Dropped
                || (state.is_live() && task.spec.executor().is_some())
                || (state == TaskState::Staging && task.stopping.is_none())
            {
                continue;
            }
            if task.stopping.is_some() {
                history.stopping.insert(id.clone());
            }
            match (state.is_live(), state == TaskState::Finished, state == TaskState::Failed) {
                (true, ..) => history.running.insert(id.clone()),
                (_, true, _) => history.ended.insert(id.clone(), Process::Succeeded),
                (_, _, true) => history.ended.insert(id.clone(), Process::Failed),
                _ => history.ended.insert(id.clone(), Process::Stopped),
            };
        }
        history.imply_executors(stored);
        history
    }

    /// For an agent that has recovered this checkpoint. Its journal cannot show whether a task that
    /// is stored as staging got a process, so it may have one.
    pub fn after_crash(self, stored: &Checkpoint) -> Self {
        let implied = Self::implied_by(stored);
        let mut history = Self {
            owner: OwnerHistory { applied: self.owner.applied, ..implied.owner },
            ended: self.ended,
            ..Self::default()
        };
        for task in live_tasks(stored) {
            history.ended.remove(&task.spec.id);
            if task.spec.executor().is_none() {
                history.running.insert(task.spec.id.clone());
            }
        }
        history.imply_executors(stored);
        history
    }

    fn imply_executors(&mut self, stored: &Checkpoint) {
        for task in live_tasks(stored).filter(|task| task.delivery == Delivery::Arrived) {
            match task.spec.executor() {
                Some(executor) => self.note_start_in(executor, &task.spec.id),
                None => drop(self.executors.or_default(task.spec.id.clone())),
            }
        }
    }

    pub fn process(&self, task: &TaskId) -> Process {
        let ended = self.ended.get(task).copied().unwrap_or(Process::NeverStarted);
        if self.running.contains(task) { Process::Running } else { ended }
    }

    pub(crate) fn note_input(&mut self, input: &agent::Input) {
        if *input == agent::Input::Started {
            self.subscribed = Set::new();
        } else if let agent::Input::TaskExited(task, exit) = input
            && self.running.remove(task)
        {
            let end = match (self.stopping.remove(task), exit) {
                (true, _) => Process::Stopped,
                (false, Exit::Code(0)) => Process::Succeeded,
                (false, Exit::Code(_) | Exit::Vanished) => Process::Failed,
            };
            self.ended.insert(task.clone(), end);
            self.subscribed.remove(task);
            for taken_along in self.executors.remove(task).iter().flat_map(Set::iter) {
                self.note_end_in(task, taken_along, TaskState::Failed);
            }
        }
    }

    pub(crate) fn note_effect(&mut self, effect: &agent::Effect, stored: &Checkpoint) {
        use agent::Effect::*;

        match effect {
            Store(new) => self.owner.store(&stored.ledger, &new.ledger),
            MakeVolumes(volumes) => self.owner.make_volumes(volumes),
            KeepVolumes(volumes) => self.owner.keep_volumes(volumes),
            StartTask(spec) => drop(self.running.insert(spec.id.clone())),
            ToExecutor(id, messages::ToExecutor::Subscribed) => {
                self.subscribed.insert(id.clone());
            }
            StopTask(task) if self.running.contains(task) => {
                self.stopping.insert(task.clone());
            }
            ToMaster(_) | ToProvider(..) | ToExecutor(..) | PrepareTask(_) | StopTask(_)
            | WatchTask(_) | Exit => {}
        }
    }
}
