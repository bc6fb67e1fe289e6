//! What each operation takes and makes, as its caller understands it.

use reckon_protocol::resources::{Amount, DiskKind, Operation, Resource, Resources};

pub fn input(operation: &Operation) -> Vec<Resource> {
    match operation {
        Operation::Reserve { source: Some(given), .. }
        | Operation::Unreserve { resources: given }
        | Operation::Destroy { volumes: given } => each(given, Resource::clone),
        Operation::Reserve { resources, source: None } => {
            each(resources, Resource::without_reservation)
        }
        Operation::Create { volumes } => each(volumes, Resource::without_volume),
        Operation::GrowVolume { volume, addition } => vec![volume.clone(), addition.clone()],
        Operation::ShrinkVolume { volume: given, .. }
        | Operation::CreateDisk { source: given, .. }
        | Operation::DestroyDisk { source: given } => vec![given.clone()],
    }
}

/// `None` for a disk, which its provider names.
pub fn output(operation: &Operation) -> Option<Vec<Resource>> {
    let size = |disk: &Resource| disk.amount().map_or(0, Amount::thousandths);
    let resized = |volume: &Resource, size| volume.with_amount(Amount::from_thousandths(size));
    Some(match operation {
        Operation::Reserve { resources: asked, .. } | Operation::Create { volumes: asked } => {
            each(asked, Resource::clone)
        }
        Operation::Unreserve { resources } => each(resources, Resource::without_reservation),
        Operation::Destroy { volumes } => each(volumes, Resource::without_volume),
        Operation::GrowVolume { volume, addition } => {
            vec![resized(volume, size(volume).saturating_add(size(addition)))]
        }
        Operation::ShrinkVolume { volume, subtract } => vec![
            resized(volume, size(volume).saturating_sub(subtract.thousandths())),
            volume.without_volume().with_amount(*subtract),
        ],
        Operation::CreateDisk { .. } | Operation::DestroyDisk { .. } => return None,
    })
}

/// Whether a provider may make this of a disk: one of the same size, reservation and profile. A new
/// disk is of the kind that was asked for, and has an id. A destroyed one is RAW and has none, or is
/// lost if it has no profile.
pub fn is_disk_result(operation: &Operation, made: &Resources) -> bool {
    let (given, kind, named) = if let Operation::CreateDisk { source, target, profile } = operation
    {
        (source, *target, profile.clone())
    } else if let Operation::DestroyDisk { source } = operation {
        (source, DiskKind::Raw, None)
    } else {
        return false;
    };
    let Some(old) = given.source() else { return false };
    let profile = old.profile.clone().or(named);
    match made.iter().as_slice() {
        [] => profile.is_none(),
        [disk] => disk.source().is_some_and(|new| {
            (new.kind, &new.profile, new.id.is_some()) == (kind, &profile, kind != DiskKind::Raw)
                && disk.with_source(old.clone()) == *given
        }),
        _ => false,
    }
}

fn each(resources: &Resources, change: fn(&Resource) -> Resource) -> Vec<Resource> {
    resources.iter().map(change).collect()
}
