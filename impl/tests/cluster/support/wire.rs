//! Pieces of Mesos's JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

pub fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(json: &Json) -> &str {
    json.as_str().or(json["value"].as_str()).unwrap_or_default()
}

pub fn scalar(name: &str, amount: f64) -> Json {
    json!({"name": name, "type": "SCALAR", "scalar": {"value": amount}})
}

pub fn with(mut json: Json, field: &str, value: Json) -> Json {
    json[field] = value;
    json
}

pub fn reserved(resource: Json, role: &str) -> Json {
    with(resource, "reservations", json!([{"type": "DYNAMIC", "role": role}]))
}

pub fn volume(mut disk: Json, id: &str, path: &str) -> Json {
    disk["disk"]["persistence"] = json!({"id": id});
    disk["disk"]["volume"] = json!({"container_path": path, "mode": "RW"});
    disk
}

pub fn volume_ids(resources: &Json) -> Vec<&str> {
    items(resources).iter().filter_map(|it| it["disk"]["persistence"]["id"].as_str()).collect()
}

pub fn operation(kind: &str, resource: &Json) -> Json {
    let body = match kind {
        "RESERVE" | "UNRESERVE" => json!({"resources": [resource]}),
        "CREATE_DISK" => json!({"source": resource, "target_type": "MOUNT"}),
        "DESTROY_DISK" => json!({"source": resource}),
        _ => json!({"volumes": [resource]}),
    };
    json!({"type": kind, kind.to_ascii_lowercase(): body})
}

pub fn launch(offer: &Json, name: &str, command: &str, resources: &[Json]) -> Json {
    let task = json!({
        "name": name,
        "task_id": {"value": name},
        "agent_id": offer["agent_id"],
        "resources": resources,
        "command": {"value": command},
    });
    json!({"type": "LAUNCH", "launch": {"task_infos": [task]}})
}

pub fn executor(name: &str, command: &str, resources: &[Json]) -> Json {
    json!({"executor_id": {"value": name}, "command": {"value": command}, "resources": resources})
}

/// Gives a launch's command to the executor, as the task's `data`.
pub fn within(executor: &Json, mut launch: Json) -> Json {
    let task = &mut launch["launch"]["task_infos"][0];
    task["data"] = BASE64_STANDARD.encode(text(&task["command"].take())).into();
    task["executor"] = executor.clone();
    launch
}

pub fn accept(offer: &Json, operations: &[Json]) -> Json {
    json!({"offer_ids": [offer["id"]], "operations": operations, "filters": {"refuse_seconds": 0}})
}

/// Of a framework with every capability.
pub fn framework_info(role: &str) -> Json {
    let capabilities = [
        "MULTI_ROLE",
        "RESERVATION_REFINEMENT",
        "SHARED_RESOURCES",
        "REVOCABLE_RESOURCES",
        "PARTITION_AWARE",
    ];
    let capabilities = capabilities.map(|it| json!({"type": it}));
    json!({"user": "nobody", "name": "test", "roles": [role], "capabilities": capabilities})
}
