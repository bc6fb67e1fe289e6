//! `Offer`.

use reckon_protocol::ids::OfferId;
use reckon_protocol::resources::json::write_resources;
use reckon_protocol::resources::{Resource, Resources};
use reckon_protocol::role::Role;
use serde_json::{Value as Json, json};

use super::framework::FrameworkInfo;
use super::ids::id;
use crate::link::{Hello, VolumeKey};

/// A volume whose directory is missing stays in the offer as the master keeps it, but is not shown.
pub fn offer(
    offer: OfferId,
    role: &Role,
    resources: &Resources,
    agent: &Hello,
    framework: &FrameworkInfo,
) -> Json {
    let role = framework.has("MULTI_ROLE").then_some(role);
    let is_missing =
        |it: &Resource| VolumeKey::of(it).is_some_and(|it| agent.missing_volumes.contains(&it));
    let shown = (!agent.missing_volumes.is_empty()).then(|| resources.filter(|it| !is_missing(it)));
    let resources = shown.as_ref().unwrap_or(resources);
    let address =
        json!({"hostname": agent.hostname, "ip": agent.address.ip(), "port": agent.address.port()});
    object([
        ("id", id(offer)),
        ("framework_id", id(framework.id_text())),
        ("agent_id", id(offer.agent)),
        ("hostname", agent.hostname.as_str().into()),
        ("url", object([("scheme", "http".into()), ("address", address), ("path", "/".into())])),
        ("resources", write_resources(resources, role, framework.format())),
        ("allocation_info", role.map(|role| json!({"role": role})).into()),
    ])
}

/// Moves its values, where `json!` would copy each.
pub fn object<const N: usize>(fields: [(&str, Json); N]) -> Json {
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
