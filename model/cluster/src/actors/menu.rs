//! What a client may ask to have done with some resources: with one unit of a kind, or all of it.

use reckon_protocol::resources::{
    Caller, DiskKind, Operation, Quantities, Reservation, Resource, Resources, validate_task,
};
use reckon_protocol::role::Role;

use crate::OperationBudget;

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

impl Menu<'_> {
    /// Each kind alone, and everything together.
    pub fn launches(&self) -> Vec<Resources> {
        let mut launches: Vec<_> = self.portions().into_iter().map(Resources::from).collect();
        launches.push(self.available.once());
        launches.retain(|resources| validate_task(resources).is_ok());
        launches.dedup();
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

    fn candidates(
        &self,
        budget: OperationBudget,
        part: &Resource,
        client: &Client,
    ) -> Vec<Operation> {
        let reserve = |role: &Role| Operation::Reserve {
            resources: part.with_reservation(Reservation::dynamic(role.clone())).into(),
            source: None,
        };
        let create =
            |shared| Operation::Create { volumes: part.with_volume(client.volume, shared).into() };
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
