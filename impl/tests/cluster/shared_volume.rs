//! The three routes to MESOS-8850: a shared volume is destroyed while a bystander is offered it.

use serde_json::{Value as Json, json};

use crate::support::wire::{operation, reserved, scalar, volume, volume_ids, with};
use crate::support::{Node, Scheduler, Work, assert_audit};

#[derive(Clone, Copy)]
enum Route {
    /// A cycle falls between the master's rescinding and its telling the allocator.
    Race,
    /// The bystander's offer is for a role below the destroyer's.
    SubRole,
    /// An operator destroys it, and there are two offers.
    Operator,
}

/// Returns whether the destroyed volume was on offer afterwards, or the master has stopped.
fn shows_bug(cluster: &Node, route: Route) -> bool {
    let disk = reserved(scalar("disk", 64.0), "db");
    let shared = with(volume(disk.clone(), "v", "data"), "shared", json!({}));
    // A volume alone is too little to offer, so a cpu is kept back for the bystander.
    let spare = reserved(scalar("cpus", 1.0), "parked");
    cluster.apply("RESERVE_RESOURCES", "resources", &spare);
    cluster.apply("RESERVE_RESOURCES", "resources", &disk);
    cluster.apply("CREATE_VOLUMES", "volumes", &shared);
    let mut holder = Scheduler::new(&cluster.endpoint, "db");
    let held = holder.offer();
    cluster.apply("UNRESERVE_RESOURCES", "resources", &spare);
    let role = if matches!(route, Route::SubRole) { "db/eu" } else { "db" };
    let mut bystander = Scheduler::new(&cluster.endpoint, role);
    bystander.call("REVIVE", Json::Null);
    let other = bystander.next_offer().unwrap();
    assert_eq!([volume_ids(&held["resources"]), volume_ids(&other["resources"])], [["v"], ["v"]]);

    match route {
        Route::Operator => {
            let body = json!({"agent_id": held["agent_id"], "volumes": [shared]});
            cluster.try_call("DESTROY_VOLUMES", body).ok();
        }
        Route::Race | Route::SubRole => holder.accept(&held, &[operation("DESTROY", &shared)]),
    }
    let Ok((200, agents)) = cluster.try_call("GET_AGENTS", Json::Null) else { return true };
    let agent = &serde_json::from_str::<Json>(&agents).unwrap()["get_agents"]["agents"][0];
    assert!(volume_ids(&agent["total_resources"]).is_empty(), "the volume was not destroyed");
    // What the allocator had yet to do then, it has done before the next call.
    let Ok((200, agents)) = cluster.try_call("GET_AGENTS", Json::Null) else { return true };
    if agents.contains("persistence") {
        return true;
    }
    [holder, bystander].iter_mut().for_each(|it| it.call("TEARDOWN", Json::Null));
    cluster.apply("UNRESERVE_RESOURCES", "resources", &disk);
    false
}

fn assert_only_mesos_has_it(route: Route) {
    // With ticks this close, one falls between nearly any two calls to the allocator.
    let (interval, tries) = match route {
        Route::Race => ("--allocation-interval=1us", 20),
        Route::SubRole | Route::Operator => ("--allocation-interval=1hrs", 1),
    };
    for (protocol, has_bug) in [("--protocol=reference", false), ("--protocol=mesos-1.11", true)] {
        let work = Work::new();
        let cluster = work.local(&[protocol, interval]);
        assert_eq!((0..tries).any(|_| shows_bug(&cluster, route)), has_bug, "{protocol}");
        assert_eq!(cluster.terminate().1.contains("NOT THE PROVED PROTOCOL"), has_bug);
        let report = assert_audit(work.path(), has_bug.into());
        assert!(
            !has_bug
                || report.contains("total-contains-allocated")
                || report.contains("offers-valid"),
            "{report}"
        );
    }
}

#[test]
fn by_the_race() {
    assert_only_mesos_has_it(Route::Race);
}

#[test]
fn by_a_sub_role() {
    assert_only_mesos_has_it(Route::SubRole);
}

#[test]
fn by_an_operator() {
    assert_only_mesos_has_it(Route::Operator);
}
