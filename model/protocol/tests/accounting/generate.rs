//! Random resources, from so few identities that two collections often meet.

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use reckon_protocol::resources::{
    Amount, DiskKind, DiskSource, Items, Label, Ranges, Reservation, Resource, Resources, Value,
    VolumeDetails,
};
use reckon_protocol::role::Role;

pub fn role(text: &str) -> Role {
    text.parse().unwrap()
}

pub fn parsed(text: &str) -> Resources {
    text.parse().unwrap()
}

pub fn entry(text: &str) -> Resource {
    parsed(text).iter().next().unwrap().clone()
}

pub fn sum(parts: &[&Resources]) -> Resources {
    let mut sum = Resources::new();
    parts.iter().for_each(|part| sum.add(part).unwrap());
    sum
}

pub fn amount() -> BoxedStrategy<Amount> {
    let thousandths = prop_oneof![4 => select(&[1, 500, 1000, 2000]), 1 => 1..1u64 << 40];
    thousandths.prop_map(Amount::from_thousandths).boxed()
}

/// Short intervals at both ends of `u64`.
fn ranges() -> BoxedStrategy<Value> {
    let interval = (select(&[0, u64::MAX - 12]), 0..10u64, 0..4u64)
        .prop_map(|(base, begin, length)| (base + begin, base + begin + length));
    vec(interval, 0..4).prop_map(|list| Value::Ranges(Ranges::new(list).unwrap())).boxed()
}

fn items() -> BoxedStrategy<Value> {
    let items = btree_set(select(&["a", "b", "x-1", "é"]), 0..4);
    items.prop_map(|items| Value::Set(Items::new(items).unwrap())).boxed()
}

/// What the text form can express.
pub fn configured() -> BoxedStrategy<Resource> {
    let plain = prop_oneof![
        3 => (select(&["cpus", "disk", "fpgas"]), amount())
            .prop_map(|(name, amount)| Resource::scalar(name, amount)),
        1 => ranges().prop_map(|value| Resource::new("ports", value)),
        1 => items().prop_map(|value| Resource::new("zones", value)),
    ];
    (plain, select(&[None, None, Some("a")]))
        .prop_map(|(plain, owner)| match owner {
            Some(owner) => plain.with_reservation(Reservation::configured(role(owner))),
            None => plain,
        })
        .boxed()
}

fn refined(resource: Resource, depth: usize) -> Resource {
    let label =
        |key: &str, value: Option<&str>| Label { key: key.into(), value: value.map(Into::into) };
    let owners = ["a", "a/b", "a/b/c"].into_iter().skip(resource.reservations().len());
    owners.take(depth).fold(resource, |resource, owner| {
        resource.with_reservation(Reservation {
            principal: (depth > 1).then(|| "p".into()),
            labels: if owner == "a/b" {
                vec![label("k", Some("v")), label("j", None)]
            } else {
                vec![]
            },
            ..Reservation::dynamic(role(owner))
        })
    })
}

fn on_source(disk: Resource, kind: usize) -> Resource {
    let rooted = |kind| DiskSource { root: Some("/mnt".into()), ..DiskSource::new(kind) };
    let with_id = |kind| DiskSource { kind, id: Some("d".into()), ..DiskSource::raw("fast") };
    let provided = |source| disk.with_source(source).with_provider(&"lvm".into());
    match kind {
        0 => disk.with_source(rooted(DiskKind::Path)),
        1 => disk.with_source(rooted(DiskKind::Mount)),
        2 => provided(DiskSource::raw("fast")),
        3 => provided(with_id(DiskKind::Raw)),
        4 => provided(with_id(DiskKind::Block)),
        _ => disk,
    }
}

pub fn resource() -> BoxedStrategy<Resource> {
    (configured(), select(&[0, 0, 0, 1, 2]), 0..12usize, 0..6usize)
        .prop_map(|(resource, depth, source, mark)| {
            let resource = refined(resource, depth);
            if resource.name() != "disk" {
                return resource.with_revocable(mark == 0);
            }
            let disk = on_source(resource, source);
            let details =
                VolumeDetails { container_path: Some("data".into()), ..Default::default() };
            match mark {
                0 => disk.with_volume("own", false).with_volume_details(details),
                1 | 2 => disk.with_volume("ours", true).with_amount(Amount::ONE),
                _ => disk,
            }
        })
        .boxed()
}

pub fn resources() -> BoxedStrategy<Resources> {
    vec(resource(), 0..6).prop_map(|entries| Resources::sum(entries).unwrap()).boxed()
}

/// One of so many identities that a collection of them is split into parts.
pub fn labelled() -> BoxedStrategy<Resource> {
    (resource(), 0..8u8)
        .prop_map(|(resource, key)| {
            let labels = vec![Label { key: key.to_string().into(), value: None }];
            resource.with_reservation(Reservation { labels, ..Reservation::dynamic(role("z")) })
        })
        .boxed()
}

/// Three collections that are drawn from the same entries, with repeats. Most are small.
pub fn related() -> BoxedStrategy<[Resources; 3]> {
    prop_oneof![20 => drawn_from(resource(), 8), 1 => drawn_from(labelled(), 80)].boxed()
}

fn drawn_from(entry: BoxedStrategy<Resource>, count: usize) -> BoxedStrategy<[Resources; 3]> {
    let picks = || vec(0..count, 0..count - 1);
    (vec(entry, count), [picks(), picks(), picks()])
        .prop_map(|(entries, picks)| {
            picks.map(|picks| Resources::sum(picks.iter().map(|&at| entries[at].clone())).unwrap())
        })
        .boxed()
}
