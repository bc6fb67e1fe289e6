//! Mesos reads more than protobuf's JSON, and some clients rely on that.

use serde_json::Value as Json;

/// The repeated fields of the calls, each after the field that holds its message.
const LISTS: [(&str, &[&str]); 28] = [
    ("subscribe", &["suppressed_roles", "unacknowledged_tasks", "unacknowledged_updates"]),
    ("update_framework", &["suppressed_roles"]),
    ("framework_info", &["roles", "capabilities"]),
    ("min_allocatable_resources", &["quantities"]),
    ("accept", &["offer_ids", "operations"]),
    ("decline", &["offer_ids"]),
    ("revive", &["roles"]),
    ("suppress", &["roles"]),
    ("reconcile", &["tasks"]),
    ("reconcile_operations", &["operations"]),
    ("launch", &["task_infos"]),
    ("task_infos", &["resources"]),
    ("executor", &["resources"]),
    ("command", &["arguments", "uris"]),
    ("container", &["volumes"]),
    ("environment", &["variables"]),
    ("reserve", &["resources", "source"]),
    ("unreserve", &["resources"]),
    ("create", &["volumes"]),
    ("destroy", &["volumes"]),
    ("reserve_resources", &["resources", "source"]),
    ("unreserve_resources", &["resources"]),
    ("create_volumes", &["volumes"]),
    ("destroy_volumes", &["volumes"]),
    ("update_quota", &["quota_configs"]),
    ("update_weights", &["weight_infos"]),
    ("ranges", &["range"]),
    ("set", &["item"]),
];
const BOOLEANS: [(&str, &str); 3] =
    [("command", "shell"), ("framework_info", "checkpoint"), ("update_quota", "force")];

/// Puts a single value into a list where one is expected, and reads `"true"` and `"false"`.
pub fn normalize(call: &mut Json) {
    normalize_field("", call);
}

fn normalize_field(owner: &str, json: &mut Json) {
    if let Json::Array(items) = json {
        return items.iter_mut().for_each(|item| normalize_field(owner, item));
    }
    let Json::Object(fields) = json else { return };
    let is_resource = fields.contains_key("name") && fields.contains_key("type");
    for (name, value) in fields {
        let is_list = match &**name {
            "reservations" => is_resource,
            // The message `Labels` has the list, and is itself the field `labels` or `metadata`.
            "labels" => matches!(owner, "labels" | "metadata"),
            name => LISTS.iter().any(|(known, lists)| *known == owner && lists.contains(&name)),
        };
        if is_list && !value.is_array() {
            *value = Json::Array(vec![value.take()]);
        } else if let Some(Ok(flag)) = value.as_str().map(str::parse::<bool>)
            && BOOLEANS.contains(&(owner, name))
        {
            *value = flag.into();
        }
        normalize_field(name, value);
    }
}
