//! One resource: an identity and a value.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::identity::Identity;
use super::{
    Amount, DiskSource, Pool, Reservation, ResourceError, Result, Value, VolumeDetails, ensure,
};
use crate::ids::ProviderId;
use crate::role::Role;

/// The builders check nothing: [`Resource::validate`] does, as do the parsers and operations.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Resource {
    pub(super) identity: Arc<Identity>,
    pub(super) value: Value,
    /// Last, so that the copies of one volume sort together whatever their details.
    pub(super) details: Option<Arc<VolumeDetails>>,
}

impl Resource {
    /// An unreserved resource of the agent's own.
    pub fn new(name: &str, value: Value) -> Self {
        Self { identity: Identity::named(name), value, details: None }
    }

    pub fn scalar(name: &str, amount: Amount) -> Self {
        Self::new(name, Value::Scalar(amount))
    }

    pub fn name(&self) -> &str {
        &self.identity.name
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// `None` for ranges and sets.
    pub fn amount(&self) -> Option<Amount> {
        match self.value {
            Value::Scalar(amount) => Some(amount),
            Value::Ranges(_) | Value::Set(_) => None,
        }
    }

    /// The stack, from the bottom.
    pub fn reservations(&self) -> &[Reservation] {
        &self.identity.reservations
    }

    /// The role at the top of the stack.
    pub fn reservation_role(&self) -> Option<&Role> {
        self.reservations().last().map(|top| &top.role)
    }

    pub fn is_reserved(&self) -> bool {
        !self.reservations().is_empty()
    }

    pub fn is_dynamically_reserved(&self) -> bool {
        self.reservations().last().is_some_and(|top| top.dynamic)
    }

    pub fn is_refined(&self) -> bool {
        self.reservations().len() > 1
    }

    /// Whether this is unreserved, or reserved for `role` or one of its ancestors.
    pub fn allocatable_to(&self, role: &Role) -> bool {
        self.reservation_role().is_none_or(|owner| role.is_within(owner))
    }

    pub fn source(&self) -> Option<&DiskSource> {
        self.identity.source.as_deref()
    }

    pub fn volume_id(&self) -> Option<&str> {
        self.identity.volume.as_deref()
    }

    pub fn is_volume(&self) -> bool {
        self.identity.volume.is_some()
    }

    pub fn volume_details(&self) -> Option<&VolumeDetails> {
        self.details.as_deref()
    }

    pub fn is_shared(&self) -> bool {
        self.identity.shared
    }

    pub fn is_revocable(&self) -> bool {
        self.identity.revocable
    }

    /// Volumes, MOUNT and BLOCK disks and RAW disks with an id are taken whole or not at all.
    pub fn is_divisible(&self) -> bool {
        self.identity.is_divisible()
    }

    pub fn provider(&self) -> Option<&ProviderId> {
        self.identity.provider.as_ref()
    }

    pub fn pool(&self) -> Pool {
        match self.provider() {
            Some(provider) => Pool::Provider(provider.clone()),
            None if self.is_revocable() => Pool::Revocable,
            None => Pool::Default,
        }
    }

    pub fn validate(&self) -> Result<()> {
        if self.amount().is_some_and(|amount| amount > Amount::MAX) {
            return Err(ResourceError::Overflow);
        }
        ensure!(self.is_volume() || self.details.is_none(), "a volume needs a persistence id");
        self.identity.validate()
    }

    /// One unit or item of this, or all of it if it is smaller or indivisible.
    pub fn unit(&self) -> Self {
        if self.is_divisible() { self.with_value(self.value.unit()) } else { self.clone() }
    }

    pub fn with_value(&self, value: Value) -> Self {
        Self { identity: self.identity.clone(), value, details: self.details.clone() }
    }

    pub fn with_amount(&self, amount: Amount) -> Self {
        self.with_value(Value::Scalar(amount))
    }

    /// Pushes a reservation.
    pub fn with_reservation(&self, mut reservation: Reservation) -> Self {
        reservation.labels.sort();
        self.edited(|identity| identity.reservations.push(reservation))
    }

    /// Pops the top reservation, if there is one.
    pub fn without_reservation(&self) -> Self {
        self.edited(|identity| drop(identity.reservations.pop()))
    }

    /// Pops every reservation.
    pub fn unreserved(&self) -> Self {
        self.edited(|identity| identity.reservations.clear())
    }

    pub fn with_source(&self, mut source: DiskSource) -> Self {
        source.metadata.sort();
        self.edited(|identity| identity.source = Some(Arc::new(source)))
    }

    pub fn with_volume(&self, id: &str, shared: bool) -> Self {
        self.edited(|identity| (identity.volume, identity.shared) = (Some(id.into()), shared))
    }

    pub fn with_volume_details(&self, details: VolumeDetails) -> Self {
        let details = (details != VolumeDetails::default()).then(|| Arc::new(details));
        Self { details, ..self.clone() }
    }

    /// The plain disk under a volume. Its source and reservations stay.
    pub fn without_volume(&self) -> Self {
        let plain = self.edited(|identity| (identity.volume, identity.shared) = (None, false));
        Self { details: None, ..plain }
    }

    pub fn with_revocable(&self, revocable: bool) -> Self {
        self.edited(|identity| identity.revocable = revocable)
    }

    pub fn with_provider(&self, provider: &ProviderId) -> Self {
        self.edited(|identity| identity.provider = Some(provider.clone()))
    }

    fn edited(&self, edit: impl FnOnce(&mut Identity)) -> Self {
        let mut copy = self.clone();
        edit(Arc::make_mut(&mut copy.identity));
        copy
    }

    /// Equal for entries that merge, and for copies of one indivisible entry.
    pub(super) fn cmp_slot(&self, other: &Self) -> Ordering {
        let same = Arc::ptr_eq(&self.identity, &other.identity);
        let identities = if same { Ordering::Equal } else { self.identity.cmp(&other.identity) };
        identities.then_with(|| match self.is_divisible() {
            true => self.value.rank().cmp(&other.value.rank()),
            false => self.value.cmp(&other.value),
        })
    }
}
