//! Operations keep quantities, undo each other, and are refused as Mesos's master refuses them.

use reckon_protocol::resources::json::{Format, read_operation, write_operation};
use reckon_protocol::resources::{
    Amount, Caller, DiskKind, DiskSource, Operation, Reservation, Resource, Resources,
    validate_configured, validate_task,
};

use crate::for_all;
use crate::generate::{amount, entry, parsed, resources, role, sum};

fn reserved(text: &str) -> Resource {
    entry(text).with_reservation(Reservation::dynamic(role("a")))
}

fn reserve(resource: Resource) -> Operation {
    Operation::Reserve { resources: resource.into(), source: None }
}

fn create(volume: Resource) -> Operation {
    Operation::Create { volumes: volume.into() }
}

fn grow(volume: &Resource, addition: Resource) -> Operation {
    Operation::GrowVolume { volume: volume.clone(), addition }
}

fn shrink(volume: &Resource, subtract: Amount) -> Operation {
    Operation::ShrinkVolume { volume: volume.clone(), subtract }
}

fn framework() -> Caller {
    Caller { role: Some(role("a")), ..Caller::default() }
}

#[test]
fn a_volumes_life_keeps_the_quantities_and_ends_where_it_began() {
    for_all(500, (resources(), amount(), amount()), |(others, size, more)| {
        let (disk, both) = (reserved("disk:1"), size.checked_add(more).unwrap());
        let volume = |size| disk.with_volume("new", false).with_amount(size);
        let start = sum(&[&others, &Resource::scalar("disk", both).into()]);
        let mut total = start.clone();
        for operation in [
            reserve(disk.with_amount(both)),
            create(volume(size)),
            grow(&volume(size), disk.with_amount(more)),
            shrink(&volume(both), size),
            Operation::Destroy { volumes: volume(more).into() },
            Operation::Unreserve { resources: disk.with_amount(both).into() },
        ] {
            let written = write_operation(&operation, None, Format::Both);
            assert_eq!(read_operation(&written).unwrap().value, operation);
            operation
                .validate(&framework(), &total.filter(|it| it.volume_id() == Some("new")))
                .unwrap();
            let next = operation.applied_to(&total).unwrap();
            assert!(next != total && next.quantities() == total.quantities());
            total = next;
        }
        assert_eq!(total, start);
    });
}

#[test]
fn a_destroyed_disk_returns_to_its_profile_if_it_has_one() {
    let raw = entry("disk:8").with_source(DiskSource::raw("fast")).with_provider(&"lvm".into());
    let make =
        Operation::CreateDisk { source: raw.clone(), target: DiskKind::Mount, profile: None };
    let made = make.disk_conversion("d1").unwrap().converted;
    assert_eq!(made.to_string(), "disk@lvm[MOUNT fast d1]:8");
    let unmake = Operation::DestroyDisk { source: made.iter().next().unwrap().clone() };
    assert_eq!(unmake.disk_conversion("").unwrap().converted, raw.clone().into());
    for operation in [make, unmake] {
        operation.validate(&framework(), &Resources::new()).unwrap();
        let written = write_operation(&operation, None, Format::Refined);
        assert_eq!(read_operation(&written).unwrap().value, operation);
    }
    let bare = DiskSource { id: Some("d2".into()), ..DiskSource::new(DiskKind::Block) };
    let unmake = Operation::DestroyDisk { source: raw.with_source(bare) };
    assert!(unmake.disk_conversion("").unwrap().converted.is_empty());
}

#[test]
fn each_invalid_operation_is_refused_for_its_own_reason() {
    let disk = reserved("disk:4");
    let (volume, shared) = (disk.with_volume("v", false), disk.with_volume("s", true));
    let mount = volume.with_source(DiskSource::new(DiskKind::Mount));
    let raw = disk.with_source(DiskSource::raw("fast")).with_provider(&"lvm".into());
    let create_disk = |source: &Resource, target, profile: Option<&str>| Operation::CreateDisk {
        source: source.clone(),
        target,
        profile: profile.map(Into::into),
    };
    let two_pools = sum(&[&disk.clone().into(), &raw.clone().into()]);
    for (operation, reason) in [
        (reserve(entry("cpus(a):1")), "not dynamically reserved"),
        (
            reserve(entry("cpus:1").with_reservation(Reservation::dynamic(role("b")))),
            "offer's role",
        ),
        (reserve(reserved("cpus:1").with_revocable(true)), "revocable"),
        (reserve(reserved("gpus:0.5")), "must be whole"),
        (Operation::Reserve { resources: two_pools, source: None }, "cannot touch both"),
        (Operation::Unreserve { resources: parsed("cpus(a):1") }, "not dynamically reserved"),
        (Operation::Unreserve { resources: volume.clone().into() }, "must be destroyed"),
        (Operation::Unreserve { resources: Resources::new() }, "names no resources"),
        (create(entry("disk:1").with_volume("w", false)), "must be on a reserved disk"),
        (create(disk.with_volume("../w", false)), "name of a directory"),
        (create(volume.clone()), "already has a volume"),
        (create(shared.clone()), "SHARED_RESOURCES"),
        (create(raw.with_volume("w", false)), "needs a file system"),
        (Operation::Destroy { volumes: shared.clone().into() }, "has no volume"),
        (grow(&volume, entry("disk:1")), "not the same kind"),
        (grow(&shared, disk.clone()), "cannot be resized"),
        (shrink(&mount, Amount::ONE), "fixed size"),
        (shrink(&volume, Amount::whole(4)), "less than its size"),
        (create_disk(&disk, DiskKind::Mount, None), "not a provider's RAW disk"),
        (create_disk(&raw, DiskKind::Path, None), "MOUNT or BLOCK"),
        (create_disk(&raw, DiskKind::Mount, Some("slow")), "exactly one"),
        (Operation::DestroyDisk { source: raw.clone() }, "with an id"),
    ] {
        let error = operation.validate(&framework(), &volume.clone().into()).unwrap_err();
        assert!(error.to_string().contains(reason), "{operation}: {error}");
    }
}

#[test]
fn tasks_and_agents_may_not_name_every_resource() {
    let revocable = parsed("cpus:1").into_revocable();
    assert_eq!(validate_task(&sum(&[&revocable, &parsed("mem:1")])), Ok(()));
    assert!(validate_task(&sum(&[&revocable, &parsed("cpus:1")])).is_err());
    assert!(validate_task(&Resources::new()).is_err());
    assert_eq!(validate_configured(&parsed("cpus(a):1;ports:[1-2]")), Ok(()));
    assert!(validate_configured(&revocable).is_err());
    assert!(validate_configured(&reserved("cpus:1").into()).is_err());
}
