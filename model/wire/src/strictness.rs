//! What Mesos refuses or ignores, and reckon can carry out all the same.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::Value as Json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    /// Carries it out, and warns once of each kind.
    Lenient,
    /// Answers as Mesos does.
    Strict,
}

impl Strictness {
    /// `rule` is one of Mesos's that a call breaks if `is_broken`. It becomes the error.
    pub fn check(self, is_broken: bool, rule: &'static str) -> Result<(), &'static str> {
        static WARNED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        if is_broken && self == Self::Strict {
            return Err(rule);
        }
        if is_broken && WARNED.lock().is_ok_and(|mut warned| warned.insert(rule)) {
            tracing::warn!("accepting what Mesos and --strict would not: {rule}");
        }
        Ok(())
    }

    /// For an operation, or a task's resources.
    pub fn check_volumes(self, json: &Json) -> Result<(), &'static str> {
        let lacks = |field| {
            has_part(json, &|it| {
                it["disk"]["persistence"].is_object() && it["disk"]["volume"][field].is_null()
            })
        };
        self.check(
            lacks("container_path") || lacks("mode"),
            "a persistent volume needs `disk.volume`, with a `container_path` and a `mode`",
        )
    }

    pub fn check_unallocated(self, operation: &Json) -> Result<(), &'static str> {
        self.check(
            has_part(operation, &|it| it["allocation_info"].is_object()),
            "an operator's resources must have no `allocation_info`",
        )
    }
}

fn has_part(json: &Json, is_it: &dyn Fn(&Json) -> bool) -> bool {
    match json {
        Json::Array(items) => items.iter().any(|it| has_part(it, is_it)),
        Json::Object(fields) => is_it(json) || fields.values().any(|it| has_part(it, is_it)),
        _ => false,
    }
}
