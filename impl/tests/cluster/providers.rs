//! Providers' disks, and the revocable estimate.

use serde_json::{Value as Json, json};

use crate::support::wire::{items, launch, operation, reserved, scalar, text, volume, with};
use crate::support::{Scheduler, Work, assert_audit, until};

pub fn provided(offer: &Json) -> Option<&Json> {
    items(&offer["resources"]).iter().find(|it| it["provider_id"].is_object())
}

/// Applies an operation to the provider's one disk, and returns the result.
pub fn convert(scheduler: &mut Scheduler, kind: &str, change: impl Fn(Json) -> Json) -> Json {
    let offer = scheduler.offer_where(|offer| provided(offer).is_some());
    let disk = change(provided(&offer).unwrap().clone());
    let status = scheduler.apply(&offer, kind, operation(kind, &disk));
    assert_eq!(status["state"], "OPERATION_FINISHED", "{status}");
    assert_eq!(text(&status["resource_provider_id"]), "ssd");
    status["converted_resources"][0].clone()
}

#[test]
fn a_providers_disk_is_a_directory() {
    let work = Work::new();
    let cluster = work.local(&["--provider=ssd:100"]);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "db");
    let disk = convert(&mut scheduler, "CREATE_DISK", |raw| raw);
    let directory =
        work.join("agent-1/providers/ssd/disks").join(text(&disk["disk"]["source"]["id"]));
    assert!(directory.is_dir());
    convert(&mut scheduler, "RESERVE", |disk| reserved(disk, "db"));
    let data = convert(&mut scheduler, "CREATE", |disk| volume(disk, "v", "data"));
    scheduler.launch("writer", "touch data/file", &[data]);
    assert_eq!(scheduler.end_of("writer")["state"], "TASK_FINISHED");

    drop(cluster);
    let cluster = work.local(&[]);
    assert!(directory.join("db/v/file").exists());
    scheduler.subscribe_again(&cluster.endpoint);
    convert(&mut scheduler, "DESTROY", |data| data);
    assert!(!directory.join("db/v").exists());
    assert_eq!(
        convert(&mut scheduler, "DESTROY_DISK", |disk| disk)["disk"]["source"]["type"],
        "RAW"
    );
    assert!(!directory.exists());
    drop(cluster);
    assert_audit(work.path(), 0);
}

#[test]
fn an_operation_id_that_is_in_use_is_refused() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "db");
    let (offer, reserve) =
        (scheduler.offer(), operation("RESERVE", &reserved(scalar("cpus", 1.0), "db")));
    scheduler.accept(&offer, &vec![with(reserve, "id", json!({"value": "twice"})); 2]);
    for state in ["OPERATION_ERROR", "OPERATION_FINISHED"] {
        assert_eq!(
            scheduler.next(|it| it["update_operation_status"]["status"].get("state")),
            state
        );
    }
    until("it is forgotten", || cluster.call("GET_OPERATIONS", Json::Null) == json!({}));
}

#[test]
fn a_lower_estimate_evicts() {
    let work = Work::new();
    let master = work.master(&[]);
    let agent = work.agent("agent", &master.endpoint, &["--estimate=cpus:1"]);
    let mut scheduler = Scheduler::new(&master.endpoint, "batch");
    let revocable = |offer: &Json| {
        let found = items(&offer["resources"]).iter().find(|it| it["revocable"].is_object());
        found.and_then(|it| it["scalar"]["value"].as_f64())
    };
    let offer = scheduler.offer_where(|offer| revocable(offer) == Some(1.0));
    scheduler.accept(&offer, &[]);
    agent.call("UPDATE_ESTIMATE", json!({"resources": [scalar("cpus", 2.0)]}));
    let offer = scheduler.offer_where(|offer| revocable(offer) == Some(2.0));
    let cpus = with(scalar("cpus", 2.0), "revocable", json!({}));
    scheduler.accept(&offer, &[launch(&offer, "t", "sleep 100", &[cpus])]);
    assert_eq!(scheduler.status("t")["state"], "TASK_RUNNING");

    assert_eq!(agent.try_call("UPDATE_ESTIMATE", json!({"resources": "cpus:-1"})).unwrap().0, 400);
    agent.call("UPDATE_ESTIMATE", json!({"resources": "cpus:0.5"}));
    let end = scheduler.end_of("t");
    assert_eq!([&end["state"], &end["reason"]], ["TASK_KILLED", "REASON_CONTAINER_PREEMPTED"]);
    scheduler.offer_where(|offer| revocable(offer) == Some(0.5));
    drop((agent, master));
    assert_audit(work.path(), 0);
}
