//! What really happened on an agent's machine, whatever its actors remember of it.

use reckon_protocol::check;
use reckon_protocol::collections::{Map, Set};
use reckon_protocol::ids::{OperationId, TaskId};
use reckon_protocol::messages::{
    FromProvider, OperationSpec, OperationState, OperationUpdate, ToOwner,
};
use reckon_protocol::outbox::{FailedCheck, Result};
use reckon_protocol::owner::Ledger;
use reckon_protocol::provider::{Effect, Input, Provider};
use reckon_protocol::resources::{Amount, Pool, Resource, Resources};
use serde::{Deserialize, Serialize};

use super::sums::{listed, spelled};
use super::{Findings, Judged, Judgement, Property, Step, conversions, witnesses};

/// The past of one pool's owner.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OwnerHistory {
    /// The operations that were ever stored as finished.
    pub applied: Set<OperationId>,
    /// The volumes that have a directory, each with a size of 1.
    pub directories: Set<Resource>,
}

pub type ProviderHistory = OwnerHistory;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AgentHistory {
    /// As the owner of the default pool.
    pub owner: OwnerHistory,
    /// The tasks that have a process.
    pub running: Set<TaskId>,
    /// The tasks that have had one, and whether it succeeded.
    pub ended: Map<TaskId, bool>,
}

/// What has become of a task's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    NeverStarted,
    Running,
    Succeeded,
    Stopped,
}

impl AgentHistory {
    pub fn life(&self, task: &TaskId) -> Life {
        match self.ended.get(task) {
            _ if self.running.contains(task) => Life::Running,
            Some(true) => Life::Succeeded,
            Some(false) => Life::Stopped,
            None => Life::NeverStarted,
        }
    }
}

/// A volume's directory does not depend on its size or on how tasks mount it.
fn directories_of(resources: &Resources) -> impl Iterator<Item = Resource> {
    resources.iter().filter_map(|volume| {
        let plain = volume.without_volume().with_amount(Amount::ONE);
        Some(plain.with_volume(volume.volume_id()?, false))
    })
}

/// The operations that are finished in `new` and were not in `old`.
pub(super) fn newly_finished<'a>(
    old: &'a Ledger,
    new: &'a Ledger,
) -> impl Iterator<Item = &'a OperationUpdate> {
    let is_finished = |update: &OperationUpdate| update.status.state == OperationState::Finished;
    let was_finished = move |id| old.operations.get(id).is_some_and(is_finished);
    new.operations.values().filter(move |it| is_finished(it) && !was_finished(&it.tag.id))
}

impl OwnerHistory {
    /// For an owner whose past is known only from what it has stored.
    pub fn implied_by(total: &Resources, ledger: &Ledger) -> Self {
        Self {
            applied: newly_finished(&Ledger::default(), ledger).map(|it| it.tag.id).collect(),
            directories: directories_of(total).collect(),
        }
    }

    pub(super) fn make_volumes(&mut self, volumes: &Resources) {
        for directory in directories_of(volumes) {
            self.directories.insert(directory);
        }
    }

    pub(super) fn keep_volumes(&mut self, volumes: &Resources) {
        self.directories =
            directories_of(volumes).filter(|it| self.directories.contains(it)).collect();
    }

    pub(super) fn store(
        &mut self,
        owner: &dyn std::fmt::Display,
        old: &Ledger,
        new: &Ledger,
    ) -> Judgement {
        super::all(newly_finished(old, new).map(|update| {
            let id = update.tag.id;
            check!(self.applied.insert(id), "{owner}: {id} is applied a second time");
            Ok(Judged::Holds)
        }))
    }

    /// An owner sends only what it has stored.
    pub(super) fn may_send(
        &self,
        owner: &dyn std::fmt::Display,
        stored: &Ledger,
        update: &OperationUpdate,
    ) -> Judgement {
        let (id, state) = (update.tag.id, update.status.state);
        check!(
            stored.operations.get(&id) == Some(update),
            "{owner}: it reports {id} as {}, but has not stored that",
            spelled(state)
        );
        let claim = super::truth::operation(id, state, self.applied.contains(&id));
        claim.map_err(|why| FailedCheck(format!("{owner}: {why}")))
    }

    /// Between steps, exactly the volumes of the total have directories.
    pub(super) fn has_directories_of(
        &self,
        owner: &dyn std::fmt::Display,
        total: &Resources,
    ) -> Result {
        let volumes: Set<Resource> = directories_of(total).collect();
        let names = |set: &Set<Resource>| listed(set.iter().filter_map(Resource::volume_id));
        check!(
            volumes == self.directories,
            "{owner}: its volumes are {}, but the directories on its disk are {}",
            names(&volumes),
            names(&self.directories)
        );
        Ok(())
    }

    /// Follows a provider's step, of whose effects the first `done` were carried out.
    pub fn step(&mut self, step: &Step<'_, Provider, Input, Effect>, done: usize) -> Findings {
        let Step { before, input, after, out } = *step;
        let owner = &before.id;
        let mut findings = Findings::of_checks(owner, out);
        if out.failure.is_some() {
            return findings;
        }
        let mut stored = before;
        for effect in &out.effects[..done] {
            match effect {
                Effect::Store(new) => {
                    let once = self.store(owner, &stored.ledger, &new.ledger);
                    findings.add(Property::ConversionsApplyOnce, once);
                    stored = new;
                }
                Effect::MakeVolumes(volumes) => self.make_volumes(volumes),
                Effect::KeepVolumes(volumes) => self.keep_volumes(volumes),
                Effect::ToAgent(FromProvider::OperationUpdate(update)) => {
                    findings.add(
                        Property::StatusTruthful,
                        self.may_send(owner, &stored.ledger, update),
                    );
                    witnesses::status_sent(update, &mut findings);
                }
                Effect::ToAgent(FromProvider::Snapshot(snapshot)) => {
                    let stored = (stored.ledger.version, &stored.total);
                    findings.add(
                        Property::StatusTruthful,
                        super::truth::snapshot(owner, snapshot, stored),
                    );
                }
                Effect::ToAgent(FromProvider::Subscribe) | Effect::ConvertDisk { .. } => {}
            }
        }
        if done < out.effects.len() {
            return findings;
        }
        findings.add(Property::StatusTruthful, self.is_durable(stored, after));
        let arrived = match input {
            Input::FromAgent(ToOwner::Apply { spec, .. }) => Some(spec),
            _ => None,
        };
        let specs: Vec<&OperationSpec> = before.running.values().chain(arrived).collect();
        let change = conversions::OwnerChange {
            owner,
            pool: Pool::Provider(owner.clone()),
            before: (&before.total, &before.ledger),
            after: (&after.total, &after.ledger),
            specs: &specs,
        };
        change.judge(&mut findings);
        findings
    }

    fn is_durable(&self, stored: &Provider, held: &Provider) -> Judgement {
        check!(stored == held, "{}: it ends a step with a change that it has not stored", held.id);
        self.has_directories_of(&held.id, &held.total)?;
        Ok(Judged::Holds)
    }
}
