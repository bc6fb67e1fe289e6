//! `Offer.Operation`, but for the launches.

use serde_json::{Value as Json, json};

use super::resource::{disk_kind, read_amount};
use super::{Allocated, Format, Reader, decode, without_nulls, write_resource, write_resources};
use crate::resources::{Operation, Result, invalid};
use crate::role::Role;

/// Reads `{"type": "RESERVE", "reserve": {…}}` and its like. Other fields, such as `id`, are
/// left to the caller.
pub fn read_operation(json: &Json) -> Result<Allocated<Operation>> {
    let name = json["type"].as_str().ok_or_else(|| invalid("an operation needs a `type`"))?;
    let key = name.to_ascii_lowercase();
    let body = &json[&key];
    let field = |field: &str| {
        body.get(field).ok_or_else(|| invalid(format!("{name} needs `{key}.{field}`")))
    };
    let mut reader = Reader::default();
    let value = match name {
        "RESERVE" => Operation::Reserve {
            resources: reader.resources(field("resources")?)?,
            source: Some(reader.resources(&body["source"])?).filter(|source| !source.is_empty()),
        },
        "UNRESERVE" => Operation::Unreserve { resources: reader.disjoint(field("resources")?)? },
        "CREATE" => Operation::Create { volumes: reader.resources(field("volumes")?)? },
        "DESTROY" => Operation::Destroy { volumes: reader.resources(field("volumes")?)? },
        "GROW_VOLUME" => Operation::GrowVolume {
            volume: reader.resource(field("volume")?)?,
            addition: reader.resource(field("addition")?)?,
        },
        "SHRINK_VOLUME" => Operation::ShrinkVolume {
            volume: reader.resource(field("volume")?)?,
            subtract: read_amount(field("subtract")?)?,
        },
        "CREATE_DISK" => Operation::CreateDisk {
            source: reader.resource(field("source")?)?,
            target: disk_kind(decode(field("target_type")?)?)?,
            profile: decode(&body["target_profile"])?,
        },
        "DESTROY_DISK" => Operation::DestroyDisk { source: reader.resource(field("source")?)? },
        _ => return Err(invalid(format!("{name:?} is not an operation on resources"))),
    };
    Ok(Allocated { value, role: reader.role })
}

pub fn write_operation(operation: &Operation, role: Option<&Role>, format: Format) -> Json {
    let one = |resource| write_resource(resource, role, format);
    let list = |resources| write_resources(resources, role, format);
    let body = match operation {
        Operation::Reserve { resources, source } => {
            json!({"resources": list(resources), "source": source.as_ref().map(list)})
        }
        Operation::Unreserve { resources } => json!({"resources": list(resources)}),
        Operation::Create { volumes } | Operation::Destroy { volumes } => {
            json!({"volumes": list(volumes)})
        }
        Operation::GrowVolume { volume, addition } => {
            json!({"volume": one(volume), "addition": one(addition)})
        }
        Operation::ShrinkVolume { volume, subtract } => {
            json!({"volume": one(volume), "subtract": {"value": subtract.to_f64()}})
        }
        Operation::CreateDisk { source, target, profile } => json!({
            "source": one(source),
            "target_type": target.to_string(),
            "target_profile": profile,
        }),
        Operation::DestroyDisk { source } => json!({"source": one(source)}),
    };
    without_nulls(json!({"type": operation.name(), operation.name().to_ascii_lowercase(): body}))
}
