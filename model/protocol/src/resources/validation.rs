//! The checks of Mesos's `src/master/validation.cpp` that need no offers or tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::operation::disk_source;
use super::{Amount, DiskKind, Operation, Resource, Resources, Result, ensure};
use crate::role::Role;

/// A volume's id names a directory, so it is no longer than a file name.
const MAX_VOLUME_ID_BYTES: usize = 255;

/// Who asks for an operation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The role of the accepted offers, or `None` for an operator.
    pub role: Option<Role>,
    pub principal: Option<Arc<str>>,
    /// Whether the caller may create shared volumes.
    pub may_share: bool,
}

impl Operation {
    /// `total` is the agent's. Whether the input is in an offer, or in use, is not checked here.
    pub fn validate(&self, caller: &Caller, total: &Resources) -> Result<()> {
        validate_entries(&self.consumed()?)?;
        self.pool()?;
        match self {
            Self::Reserve { resources, source: None } => {
                resources.iter().try_for_each(|resource| validate_reserve(resource, caller))?;
                ensure!(resources.volumes().is_empty(), "a volume's reservation cannot be refined");
            }
            Self::Reserve { resources, source: Some(source) } => {
                validate_move(resources, source, caller)?;
            }
            Self::Unreserve { resources } => resources.iter().try_for_each(validate_unreserve)?,
            Self::Create { volumes } => {
                volumes.iter().try_for_each(|volume| validate_create(volume, caller))?;
                unique_volume_ids(total.distinct().chain(volumes))?;
            }
            Self::Destroy { volumes } => {
                volumes.iter().try_for_each(is_volume)?;
                ensure!(total.contains(volumes), "the agent has no volume {volumes}");
            }
            Self::GrowVolume { volume, addition } => validate_grow(volume, addition)?,
            Self::ShrinkVolume { volume, subtract } => validate_shrink(volume, *subtract)?,
            Self::CreateDisk { source, target, profile } => {
                validate_create_disk(source, *target, profile.is_some())?;
            }
            Self::DestroyDisk { source } => validate_destroy_disk(source)?,
        }
        if self.is_speculative() {
            validate_entries(&self.conversion()?.converted)?;
        }
        Ok(())
    }
}

/// Checks what a task asks for.
pub fn validate_task(resources: &Resources) -> Result<()> {
    ensure!(!resources.is_empty(), "a task must use some resources");
    validate_entries(resources)?;
    unique_volume_ids(resources.distinct())?;
    let revocable: BTreeSet<_> =
        resources.iter().filter(|entry| entry.is_revocable()).map(Resource::name).collect();
    for name in resources.iter().filter(|entry| !entry.is_revocable()).map(Resource::name) {
        ensure!(!revocable.contains(name), "a task cannot use both revocable and other `{name}`");
    }
    Ok(())
}

/// Checks the resources in an agent's configuration.
pub fn validate_configured(resources: &Resources) -> Result<()> {
    validate_entries(resources)?;
    for entry in resources {
        ensure!(
            !(entry.is_dynamically_reserved() || entry.is_volume() || entry.is_revocable()),
            "{entry} cannot be configured: it is dynamically reserved, a volume or revocable"
        );
    }
    one_kind_for_each_name(resources)
}

pub(super) fn one_kind_for_each_name(resources: &Resources) -> Result<()> {
    let mut kinds = BTreeMap::new();
    for entry in resources {
        let (name, kind) = (entry.name(), entry.value().kind());
        let first = *kinds.entry(name).or_insert(kind);
        ensure!(first == kind, "`{name}` cannot be both {first} and {kind}");
    }
    Ok(())
}

fn validate_entries(resources: &Resources) -> Result<()> {
    for entry in resources {
        entry.validate()?;
        let is_whole = entry.amount().is_none_or(Amount::is_whole);
        ensure!(entry.name() != "gpus" || is_whole, "gpus must be whole, unlike {entry}");
        ensure!(
            !(entry.is_revocable() && (entry.is_dynamically_reserved() || entry.is_volume())),
            "a revocable resource cannot be dynamically reserved or a volume: {entry}"
        );
        if let Some(id) = entry.volume_id() {
            validate_volume(entry, id)?;
        }
    }
    Ok(())
}

fn validate_volume(volume: &Resource, id: &str) -> Result<()> {
    ensure!(volume.is_reserved(), "a volume must be on a reserved disk, unlike {volume}");
    let is_file_name = !matches!(id, "" | "." | "..")
        && id.len() <= MAX_VOLUME_ID_BYTES
        && !id.contains(|c: char| c.is_control() || c == '/' || c == '\\');
    ensure!(is_file_name, "the volume id {id:?} is not usable as the name of a directory");
    let Some(details) = volume.volume_details() else { return Ok(()) };
    ensure!(details.host_path.is_none(), "volume `{id}` cannot have a host path");
    if let Some(path) = &details.container_path {
        let stays_inside = !path.starts_with('/')
            && !path.contains('\0')
            && path.split('/').all(|part| part != "..")
            && path.split('/').any(|part| !matches!(part, "" | "."));
        ensure!(stays_inside, "the container path {path:?} must lead to a place in the sandbox");
    }
    Ok(())
}

fn unique_volume_ids<'a>(entries: impl Iterator<Item = &'a Resource>) -> Result<()> {
    let mut seen = BTreeSet::new();
    for (id, role) in entries.filter_map(|entry| entry.volume_id().zip(entry.reservation_role())) {
        ensure!(seen.insert((id, role)), "role `{role}` already has a volume `{id}` on this agent");
    }
    Ok(())
}

fn is_volume(resource: &Resource) -> Result<()> {
    ensure!(resource.is_volume(), "{resource} is not a persistent volume");
    Ok(())
}

fn is_kind(disk: &Resource, kinds: &[DiskKind]) -> bool {
    disk.source().is_some_and(|source| kinds.contains(&source.kind))
}

fn names_caller(named: Option<&Arc<str>>, caller: &Caller, what: &Resource) -> Result<()> {
    if let Some(principal) = &caller.principal {
        ensure!(named == Some(principal), "{what} must name the caller's principal `{principal}`");
    }
    Ok(())
}

fn validate_reserve(resource: &Resource, caller: &Caller) -> Result<()> {
    ensure!(resource.is_dynamically_reserved(), "{resource} is not dynamically reserved");
    let principal = resource.reservations().last().and_then(|top| top.principal.as_ref());
    names_caller(principal, caller, resource)?;
    if let Some(role) = &caller.role {
        let is_own = resource.reservation_role() == Some(role);
        ensure!(is_own, "{resource} must be reserved for the offer's role `{role}`");
    }
    Ok(())
}

/// A move replaces dynamic reservations and changes nothing else.
fn validate_move(resources: &Resources, source: &Resources, caller: &Caller) -> Result<()> {
    ensure!(caller.role.is_none(), "only an operator can give the source of a reservation");
    resources.iter().try_for_each(|resource| validate_reserve(resource, caller))?;
    // A volume's directory is named after its role.
    ensure!(source.volumes().is_empty(), "a volume's reservation cannot be moved");
    let configured = |resource: &Resource| {
        let stack = std::iter::successors(Some(resource.clone()), |resource| {
            resource.is_dynamically_reserved().then(|| resource.without_reservation())
        });
        stack.last().unwrap_or_else(|| resource.clone())
    };
    ensure!(
        source.map(configured)?.same_as(&resources.map(configured)?),
        "{source} and {resources} may differ only in their dynamic reservations"
    );
    Ok(())
}

fn validate_unreserve(resource: &Resource) -> Result<()> {
    ensure!(resource.is_dynamically_reserved(), "{resource} is not dynamically reserved");
    ensure!(!resource.is_volume(), "{resource} must be destroyed before it is unreserved");
    Ok(())
}

fn validate_create(volume: &Resource, caller: &Caller) -> Result<()> {
    is_volume(volume)?;
    let details = volume.volume_details();
    ensure!(!details.is_some_and(|it| it.read_only), "{volume} cannot be created read-only");
    ensure!(
        !is_kind(volume, &[DiskKind::Raw, DiskKind::Block]),
        "a volume needs a file system, which the disk of {volume} does not have"
    );
    ensure!(
        caller.may_share || !volume.is_shared(),
        "creating {volume} needs the SHARED_RESOURCES capability"
    );
    names_caller(details.and_then(|details| details.creator.as_ref()), caller, volume)
}

fn validate_resize(volume: &Resource) -> Result<()> {
    is_volume(volume)?;
    // A volume of no size is in every offer, so growing it would make a new one.
    ensure!(!volume.value().is_empty(), "no volume has the size 0, as {volume} does");
    ensure!(!volume.is_shared(), "a shared volume cannot be resized: {volume}");
    ensure!(volume.without_volume().is_divisible(), "the disk of {volume} has a fixed size");
    Ok(())
}

fn validate_grow(volume: &Resource, addition: &Resource) -> Result<()> {
    validate_resize(volume)?;
    ensure!(!addition.value().is_empty(), "a volume must grow by more than zero");
    let merges = volume.without_volume().cmp_slot(addition).is_eq();
    ensure!(merges, "{addition} is not the same kind of disk as {volume}");
    Ok(())
}

fn validate_shrink(volume: &Resource, subtract: Amount) -> Result<()> {
    validate_resize(volume)?;
    ensure!(
        !subtract.is_zero() && volume.amount().is_some_and(|size| subtract < size),
        "{volume} must shrink by more than zero and less than its size, not by {subtract}"
    );
    Ok(())
}

fn validate_create_disk(source: &Resource, target: DiskKind, names_profile: bool) -> Result<()> {
    let is_raw = source.provider().is_some() && is_kind(source, &[DiskKind::Raw]);
    ensure!(is_raw && !source.is_volume(), "{source} is not a provider's RAW disk");
    let is_formatted = matches!(target, DiskKind::Mount | DiskKind::Block);
    ensure!(is_formatted, "the new disk must be MOUNT or BLOCK, not {target}");
    ensure!(
        disk_source(source)?.profile.is_some() != names_profile,
        "exactly one of the source disk and the request must name a profile"
    );
    Ok(())
}

fn validate_destroy_disk(source: &Resource) -> Result<()> {
    let disk = disk_source(source)?;
    ensure!(
        source.provider().is_some() && disk.kind != DiskKind::Path && disk.id.is_some(),
        "{source} is not a provider's MOUNT, BLOCK or RAW disk with an id"
    );
    ensure!(!source.is_volume(), "the volume on {source} must be destroyed first");
    Ok(())
}
