//! The values that the words of an input stand for.

use reckon_protocol::allocator::Allocation;
use reckon_protocol::ids::{AgentId, FrameworkId, OperationId, TaskId, Version};
use reckon_protocol::messages::{OperationSpec, OperationTag, TaskSpec, TaskState, ToOwner};
use reckon_protocol::resources::{
    DiskKind, DiskSource, Operation, Pool, Reservation, Resource, Resources,
};
use reckon_protocol::role::Role;

pub const AGENT: AgentId = AgentId(1);
pub const FRAMEWORK: FrameworkId = FrameworkId(1);
pub const OPERATION: OperationId = OperationId { framework: Some(FRAMEWORK), serial: 1 };

pub fn role() -> Role {
    "a".parse().unwrap()
}

/// Mesos's text form, or `nothing`, or `raw-disk` for the provider's one disk.
pub fn resources(text: &str) -> Resources {
    match text {
        "nothing" => Resources::new(),
        "raw-disk" => {
            let disk = first("disk:1").with_source(DiskSource::raw("fast"));
            disk.with_provider(&"ssd".into()).into()
        }
        text => text.parse().unwrap(),
    }
}

fn first(text: &str) -> Resource {
    resources(text).iter().next().unwrap().clone()
}

/// The digits at the end, as of `v2` or `session=2`.
pub fn number(word: &str) -> u64 {
    word.trim_start_matches(|it: char| !it.is_ascii_digit()).parse().unwrap()
}

pub fn allocation(text: &str) -> Allocation {
    Allocation { framework: FRAMEWORK, role: role(), resources: resources(text) }
}

pub fn task_id() -> TaskId {
    TaskId { framework: FRAMEWORK, name: "task".into(), launch: 1 }
}

pub fn task(text: &str) -> TaskSpec {
    TaskSpec {
        id: task_id(),
        role: role(),
        resources: resources(text),
        payload: "".into(),
        kind: Default::default(),
    }
}

pub fn state(name: &str) -> TaskState {
    use TaskState::{Dropped, Finished, Gone, Killed, Running};
    [Running, Finished, Killed, Dropped, Gone].into_iter().find(|it| it.name() == name).unwrap()
}

pub fn operation(kind: &str, input: &str) -> Operation {
    let source = first(input);
    match kind {
        "RESERVE" => {
            let resources = source.with_reservation(Reservation::dynamic(role())).into();
            Operation::Reserve { resources, source: None }
        }
        "CREATE" => Operation::Create { volumes: source.with_volume("data", false).into() },
        "CREATE_DISK" => Operation::CreateDisk { source, target: DiskKind::Mount, profile: None },
        other => panic!("`{other}` is no operation"),
    }
}

pub fn tag(pool: Pool) -> OperationTag {
    OperationTag { id: OPERATION, pool, feedback: Some("op".into()) }
}

/// What agent and provider both hear as the owner of a pool.
pub fn to_owner(pool: Pool, words: &[&str]) -> ToOwner {
    match *words {
        ["apply", kind, input, version] => {
            let operation = operation(kind, input);
            let holds = (!operation.is_speculative()).then(|| allocation(input));
            let spec = OperationSpec { tag: tag(pool), operation, holds, role: Some(role()) };
            ToOwner::Apply { spec, version: Version(number(version)) }
        }
        ["reconcile-operation"] => ToOwner::Reconcile(vec![tag(pool)]),
        ["acknowledge-operation"] => ToOwner::Acknowledge(OPERATION),
        ["refresh"] => ToOwner::Refresh,
        _ => panic!("{words:?} is no input"),
    }
}
