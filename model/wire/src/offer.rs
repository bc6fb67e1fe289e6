//! `Offer`.

use std::net::SocketAddr;

use reckon_protocol::ids::OfferId;
use reckon_protocol::resources::Resources;
use reckon_protocol::resources::json::write_resources;
use reckon_protocol::role::Role;
use serde_json::{Value as Json, json};

use super::framework::FrameworkInfo;
use super::ids::id;
use super::object;

pub fn offer(
    offer: OfferId,
    role: &Role,
    resources: &Resources,
    hostname: &str,
    address: SocketAddr,
    framework: &FrameworkInfo,
) -> Json {
    let role = framework.has("MULTI_ROLE").then_some(role);
    let address = json!({"hostname": hostname, "ip": address.ip(), "port": address.port()});
    object([
        ("id", id(offer)),
        ("framework_id", id(framework.id_text())),
        ("agent_id", id(offer.agent)),
        ("hostname", hostname.into()),
        ("url", object([("scheme", "http".into()), ("address", address), ("path", "/".into())])),
        ("resources", write_resources(resources, role, framework.format())),
        ("allocation_info", role.map(|role| json!({"role": role})).into()),
    ])
}
