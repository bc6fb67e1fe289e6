//! One `Resource` message.

use std::str::FromStr;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Allocated, Format, decode, without_nulls};
use crate::resources::{
    Amount, DiskKind, DiskSource, Items, Label, MAX_ITEMS, Ranges, Reservation, Resource, Result,
    Value, VolumeDetails, ensure, invalid,
};
use crate::role::{MAX_ROLE_DEPTH, Role};

#[derive(Deserialize)]
struct ReservationInfo<'a> {
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    role: Option<Role>,
    principal: Option<Arc<str>>,
    labels: Option<Labels>,
}

#[derive(Deserialize)]
struct Labels {
    #[serde(default)]
    labels: Vec<Label>,
}

pub fn read_resource(json: &Json) -> Result<Allocated<Resource>> {
    let name = json["name"].as_str().ok_or_else(|| invalid("a resource needs a `name`"))?;
    let mut resource = Resource::new(name, read_value(json)?);
    for reservation in read_reservations(json)? {
        resource = resource.with_reservation(reservation);
    }
    resource = read_disk(resource, &json["disk"], is_set(json, "shared")?)?;
    if is_set(json, "revocable")? {
        resource = resource.with_revocable(true);
    }
    if is_set(json, "provider_id")? {
        resource = resource.with_provider(&decode(&json["provider_id"]["value"])?);
    }
    resource.validate()?;
    Ok(Allocated { value: resource, role: decode(&json["allocation_info"]["role"])? })
}

/// Whether the message `field` is there.
fn is_set(json: &Json, field: &str) -> Result<bool> {
    ensure!(json[field].is_null() || json[field].is_object(), "`{field}` must be an object");
    Ok(json[field].is_object())
}

/// Protobuf's JSON allows a number to be written as a string.
fn read_number<T: FromStr>(json: &Json, direct: Option<T>, what: &str) -> Result<T> {
    let number = direct.or_else(|| json.as_str()?.parse().ok());
    number.ok_or_else(|| invalid(format!("expected {what}")))
}

pub(super) fn read_amount(scalar: &Json) -> Result<Amount> {
    let value = &scalar["value"];
    Amount::from_f64(read_number(value, value.as_f64(), "a number as a scalar's `value`")?)
}

fn read_value(json: &Json) -> Result<Value> {
    let present = (is_set(json, "scalar")?, is_set(json, "ranges")?, is_set(json, "set")?);
    match (json["type"].as_str(), present) {
        (Some("SCALAR"), (true, false, false)) => read_amount(&json["scalar"]).map(Value::Scalar),
        (Some("RANGES"), (false, true, false)) => read_ranges(&json["ranges"]).map(Value::Ranges),
        (Some("SET"), (false, false, true)) => {
            let items = read_list(&json["set"], "item", MAX_ITEMS)?.iter().map(decode::<&str>);
            Items::new(items.collect::<Result<Vec<_>>>()?).map(Value::Set)
        }
        _ => Err(invalid("`type` must be SCALAR, RANGES or SET, with only that value given")),
    }
}

fn read_list<'a>(json: &'a Json, field: &str, most: usize) -> Result<&'a [Json]> {
    ensure!(json[field].is_null() || json[field].is_array(), "`{field}` must be a list");
    let items = json[field].as_array().map_or(&[][..], Vec::as_slice);
    ensure!(items.len() <= most, "`{field}` may list at most {most} items");
    Ok(items)
}

fn read_ranges(json: &Json) -> Result<Ranges> {
    let bound = |json: &Json| read_number(json, json.as_u64(), "a whole number as a range's bound");
    let intervals: Vec<_> = read_list(json, "range", MAX_ITEMS)?
        .iter()
        .map(|range| Ok((bound(&range["begin"])?, bound(&range["end"])?)))
        .collect::<Result<_>>()?;
    let ranges = Ranges::new(intervals.clone())?;
    let listed: u128 = intervals.iter().map(|(begin, end)| u128::from(end - begin) + 1).sum();
    ensure!(listed == ranges.count(), "the ranges overlap");
    Ok(ranges)
}

impl ReservationInfo<'_> {
    fn into_reservation(self, role: Role, dynamic: bool) -> Reservation {
        let mut labels = self.labels.map(|labels| labels.labels).unwrap_or_default();
        labels.sort();
        Reservation { role, dynamic, principal: self.principal, labels }
    }
}

fn read_reservations(json: &Json) -> Result<Vec<Reservation>> {
    let stack = read_list(json, "reservations", MAX_ROLE_DEPTH)?.iter().map(read_stacked);
    let stack: Vec<_> = stack.collect::<Result<_>>()?;
    let role: Option<Role> = decode(&json["role"])?;
    let legacy = match (role, decode::<Option<ReservationInfo>>(&json["reservation"])?) {
        (None, None) => return Ok(stack),
        (Some(role), None) if role.is_any() => None,
        (Some(role), None) => Some(Reservation::configured(role)),
        (role, Some(info)) => {
            let is_bare = info.kind.is_none() && info.role.is_none();
            ensure!(is_bare || !stack.is_empty(), "`reservation` cannot have a `type` or `role`");
            Some(info.into_reservation(role.unwrap_or_else(Role::any), true))
        }
    };
    let legacy = Vec::from_iter(legacy);
    let agree = stack.is_empty() || stack == legacy;
    ensure!(agree, "`role` and `reservation` do not agree with `reservations`");
    Ok(legacy)
}

fn read_stacked(json: &Json) -> Result<Reservation> {
    let mut info: ReservationInfo = decode(json)?;
    match (info.role.take(), info.kind) {
        (Some(role), Some(kind @ ("STATIC" | "DYNAMIC"))) => {
            Ok(info.into_reservation(role, kind == "DYNAMIC"))
        }
        _ => Err(invalid("each of `reservations` needs a `role`, and STATIC or DYNAMIC as `type`")),
    }
}

fn read_disk(mut resource: Resource, disk: &Json, shared: bool) -> Result<Resource> {
    ensure!(disk.is_null() || disk.is_object(), "`disk` must be an object");
    ensure!(disk.is_null() || resource.name() == "disk", "only a disk can have `disk` set");
    if is_set(disk, "source")? {
        resource = resource.with_source(read_source(&disk["source"])?);
    }
    let has_volume = is_set(disk, "volume")?;
    if !is_set(disk, "persistence")? {
        ensure!(!shared, "only a persistent volume can be shared");
        ensure!(!has_volume, "`disk.volume` needs `disk.persistence`");
        return Ok(resource);
    }
    let (persistence, volume) = (&disk["persistence"], &disk["volume"]);
    let id = persistence["id"].as_str().ok_or_else(|| invalid("`persistence` needs an `id`"))?;
    let mode: Option<&str> = decode(&volume["mode"])?;
    ensure!(matches!(mode, None | Some("RW" | "RO")), "a volume's `mode` must be RW or RO");
    Ok(resource.with_volume(id, shared).with_volume_details(VolumeDetails {
        creator: decode(&persistence["principal"])?,
        container_path: decode(&volume["container_path"])?,
        host_path: decode(&volume["host_path"])?,
        read_only: mode == Some("RO"),
    }))
}

pub(super) fn disk_kind(name: &str) -> Result<DiskKind> {
    name.parse().map_err(|_| invalid("a disk's type must be PATH, MOUNT, BLOCK or RAW"))
}

fn read_source(json: &Json) -> Result<DiskSource> {
    let kind = disk_kind(json["type"].as_str().unwrap_or_default())?;
    let has_root = is_set(json, "path")? || is_set(json, "mount")?;
    let root = match kind {
        DiskKind::Path => decode(&json["path"]["root"])?,
        DiskKind::Mount => decode(&json["mount"]["root"])?,
        _ if has_root => return Err(invalid(format!("a {kind} disk has no `path` or `mount`"))),
        DiskKind::Block | DiskKind::Raw => None,
    };
    let metadata: Option<Labels> = decode(&json["metadata"])?;
    Ok(DiskSource {
        kind,
        root,
        vendor: decode(&json["vendor"])?,
        id: decode(&json["id"])?,
        metadata: metadata.map(|metadata| metadata.labels).unwrap_or_default(),
        profile: decode(&json["profile"])?,
    })
}

/// `role` becomes the `allocation_info`.
pub fn write_resource(resource: &Resource, role: Option<&Role>, format: Format) -> Json {
    let mut json = json!({
        "name": resource.name(),
        "type": resource.value().kind(),
        "allocation_info": role.map(|role| json!({"role": role})),
        "disk": write_disk(resource),
        "provider_id": resource.provider().map(|provider| json!({"value": provider})),
        "revocable": resource.is_revocable().then(|| json!({})),
        "shared": resource.is_shared().then(|| json!({})),
    });
    match resource.value() {
        Value::Scalar(amount) => json["scalar"] = json!({"value": amount.to_f64()}),
        Value::Ranges(ranges) => {
            let range = |(begin, end): &(u64, u64)| json!({"begin": begin, "end": end});
            json["ranges"] =
                json!({"range": Json::from_iter(ranges.intervals().iter().map(range))});
        }
        Value::Set(items) => json["set"] = json!({"item": Json::from_iter(items.iter())}),
    }
    write_reservations(&mut json, resource, format);
    without_nulls(json)
}

fn write_reservations(json: &mut Json, resource: &Resource, format: Format) {
    if format != Format::Refined && !resource.is_refined() {
        json["role"] = resource.reservation_role().map_or("*", Role::as_str).into();
        if let Some(top) = resource.reservations().last().filter(|top| top.dynamic) {
            json["reservation"] =
                json!({"principal": top.principal, "labels": write_labels(&top.labels)});
        }
    }
    if resource.is_refined() || (format != Format::Legacy && resource.is_reserved()) {
        let stack = resource.reservations().iter().map(|entry| {
            json!({
                "type": if entry.dynamic { "DYNAMIC" } else { "STATIC" },
                "role": entry.role,
                "principal": entry.principal,
                "labels": write_labels(&entry.labels),
            })
        });
        json["reservations"] = stack.collect();
    }
}

fn write_labels(labels: &[Label]) -> Option<Json> {
    (!labels.is_empty()).then(|| json!({"labels": labels}))
}

fn write_disk(resource: &Resource) -> Option<Json> {
    let details = resource.volume_details().cloned().unwrap_or_default();
    let is_mounted =
        details.container_path.is_some() || details.host_path.is_some() || details.read_only;
    (resource.is_volume() || resource.source().is_some()).then(|| {
        json!({
            "source": resource.source().map(write_source),
            "persistence":
                resource.volume_id().map(|id| json!({"id": id, "principal": details.creator})),
            "volume": is_mounted.then(|| json!({
                "container_path": details.container_path,
                "host_path": details.host_path,
                "mode": if details.read_only { "RO" } else { "RW" },
            })),
        })
    })
}

fn write_source(source: &DiskSource) -> Json {
    let root = |kind| source.root.as_ref().filter(|_| source.kind == kind);
    json!({
        "type": source.kind.to_string(),
        "path": root(DiskKind::Path).map(|root| json!({"root": root})),
        "mount": root(DiskKind::Mount).map(|root| json!({"root": root})),
        "vendor": source.vendor,
        "id": source.id,
        "metadata": write_labels(&source.metadata),
        "profile": source.profile,
    })
}
