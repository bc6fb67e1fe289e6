//! What a client may ask to have done with some resources: with one unit of a kind, or all of it.

use itertools::Itertools;
use reckon_protocol::ids::AgentId;
use reckon_protocol::resources::{
    Amount, Caller, DiskKind, Operation, Quantities, Reservation, Resource, Resources,
    VolumeDetails, validate_task,
};
use reckon_protocol::role::Role;
use strum::IntoEnumIterator;

use crate::OperationBudget;

/// No scenario has an agent of this id.
pub(super) const NO_AGENT: AgentId = AgentId(0);

/// A role that the client does not have.
pub(super) fn stranger() -> Role {
    "stranger".parse().expect("it is a valid name")
}

pub(super) struct Menu<'a> {
    pub available: &'a Resources,
    pub unit: &'a Quantities,
}

/// Who asks for an operation, and what it would call a new volume.
pub(super) struct Client<'a> {
    pub caller: &'a Caller,
    /// The roles that it may reserve for.
    pub roles: &'a [Role],
    pub volume: &'a str,
}

impl Client<'_> {
    fn reservation(&self, role: &Role) -> Reservation {
        Reservation {
            principal: self.caller.principal.clone(),
            ..Reservation::dynamic(role.clone())
        }
    }

    fn volume_on(&self, disk: &Resource, shared: bool) -> Resource {
        let volume = disk.with_volume(self.volume, shared);
        match self.caller.principal.clone() {
            None => volume,
            creator => {
                volume.with_volume_details(VolumeDetails { creator, ..VolumeDetails::default() })
            }
        }
    }
}

impl Menu<'_> {
    /// Each kind alone, and everything together.
    pub fn launches(&self) -> Vec<Resources> {
        let mut launches: Vec<_> = self.portions().into_iter().map(Resources::from).collect();
        launches.push(self.available.once());
        launches.retain(|resources| validate_task(resources).is_ok());
        launches.dedup();
        launches
    }

    /// For a task and for its executor: one unit of a kind each, or everything and nothing.
    pub fn executor_launches(&self) -> Vec<(Resources, Resources)> {
        let units = self.available.distinct().map(|kind| Resources::from(self.one_unit(kind)));
        let mut launches = Vec::from_iter(units.map(|unit| (unit.clone(), unit)));
        launches.push((self.available.once(), Resources::new()));
        launches.retain(|(task, _)| validate_task(task).is_ok());
        launches
    }

    /// Those that are valid as far as the client can tell.
    pub fn operations(&self, budget: OperationBudget, client: &Client) -> Vec<Operation> {
        let portions = self.portions();
        let mut operations: Vec<_> =
            portions.iter().flat_map(|part| self.candidates(budget, part, client)).collect();
        operations.retain(|operation| {
            operation.validate(client.caller, self.available).is_ok()
                && operation.consumed().is_ok_and(|input| self.available.contains(&input))
        });
        operations
    }

    /// Each operation, valid or not, on nothing, one unit, all and twice all of each kind, and on a
    /// volume of that size that need not exist.
    pub fn every_form(&self, client: &Client) -> Vec<Operation> {
        let mut parts = self.portions();
        for (kind, all) in self.available.distinct().filter_map(|it| Some((it, it.amount()?))) {
            parts.extend(
                [Amount::ZERO, all.checked_add(all).unwrap_or(all)].map(|it| kind.with_amount(it)),
            );
        }
        let disks = parts.iter().filter(|part| part.name() == "disk");
        parts.extend(Vec::from_iter(disks.map(|disk| disk.with_volume(client.volume, false))));
        let mut forms = Vec::new();
        for part in parts {
            forms.extend(OperationBudget::iter().flat_map(|it| self.candidates(it, &part, client)));
            let cuts = [Amount::ZERO].into_iter().chain(part.amount());
            forms.extend(
                cuts.map(|subtract| Operation::ShrinkVolume { volume: part.clone(), subtract }),
            );
            forms.push(Operation::GrowVolume {
                volume: part.clone(),
                addition: part.without_volume(),
            });
            for (target, profile) in [
                (DiskKind::Block, None),
                (DiskKind::Raw, None),
                (DiskKind::Mount, Some("other".into())),
            ] {
                forms.push(Operation::CreateDisk { source: part.clone(), target, profile });
            }
            let moved = client
                .roles
                .iter()
                .map(|role| part.unreserved().with_reservation(client.reservation(role)));
            forms.extend(moved.map(|it| Operation::Reserve {
                resources: it.into(),
                source: Some(part.clone().into()),
            }));
        }
        forms.into_iter().unique().collect()
    }

    fn candidates(
        &self,
        budget: OperationBudget,
        part: &Resource,
        client: &Client,
    ) -> Vec<Operation> {
        let reserve = |role: &Role| Operation::Reserve {
            resources: part.with_reservation(client.reservation(role)).into(),
            source: None,
        };
        let create = |shared| Operation::Create { volumes: client.volume_on(part, shared).into() };
        let grow = |addition| Operation::GrowVolume { volume: part.clone(), addition };
        let shrink = |subtract| Operation::ShrinkVolume { volume: part.clone(), subtract };
        match budget {
            OperationBudget::Reserve => client.roles.iter().map(reserve).collect(),
            OperationBudget::Unreserve => {
                vec![Operation::Unreserve { resources: part.clone().into() }]
            }
            OperationBudget::Create => vec![create(false)],
            OperationBudget::CreateShared => vec![create(true)],
            OperationBudget::Destroy => vec![Operation::Destroy { volumes: part.clone().into() }],
            OperationBudget::Grow => self.portions().into_iter().map(grow).collect(),
            OperationBudget::Shrink => {
                self.one_unit(&part.without_volume()).amount().into_iter().map(shrink).collect()
            }
            OperationBudget::CreateDisk => {
                let (source, target) = (part.clone(), DiskKind::Mount);
                vec![Operation::CreateDisk { source, target, profile: None }]
            }
            OperationBudget::DestroyDisk => vec![Operation::DestroyDisk { source: part.clone() }],
        }
    }

    fn portions(&self) -> Vec<Resource> {
        let sizes = |kind: &Resource| [self.one_unit(kind), kind.clone()];
        let mut portions: Vec<_> = self.available.distinct().flat_map(sizes).collect();
        portions.dedup();
        portions
    }

    fn one_unit(&self, kind: &Resource) -> Resource {
        let size = self.unit.get(kind.name());
        match kind.amount() {
            Some(all) if kind.is_divisible() && !size.is_zero() => kind.with_amount(all.min(size)),
            _ => kind.unit(),
        }
    }
}

/// The budget that pays for an operation.
pub(super) fn budget_of(operation: &Operation) -> OperationBudget {
    match operation {
        Operation::Reserve { .. } => OperationBudget::Reserve,
        Operation::Unreserve { .. } => OperationBudget::Unreserve,
        Operation::Create { volumes } if volumes.shared().is_empty() => OperationBudget::Create,
        Operation::Create { .. } => OperationBudget::CreateShared,
        Operation::Destroy { .. } => OperationBudget::Destroy,
        Operation::GrowVolume { .. } => OperationBudget::Grow,
        Operation::ShrinkVolume { .. } => OperationBudget::Shrink,
        Operation::CreateDisk { .. } => OperationBudget::CreateDisk,
        Operation::DestroyDisk { .. } => OperationBudget::DestroyDisk,
    }
}
