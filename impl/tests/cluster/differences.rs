//! Calls that no recording has, with the answers that Mesos 1.11 gives.

use reckon::http::framework::{Framework, call};
use serde_json::{Value as Json, json};

use crate::support::proxy::Proxy;
use crate::support::wire::{
    framework_info, items, launch, operation, reserved, scalar, text, volume, with,
};
use crate::support::{Node, Scheduler, Work, eventually};

fn status(cluster: &Node, kind: &str, body: Json) -> u16 {
    cluster.try_call(kind, body).unwrap().0
}

fn limit(role: &str, cpus: f64) -> Json {
    json!({"role": role, "limits": {"cpus": {"value": cpus}}})
}

fn update(scheduler: &mut Scheduler, field: &str, value: Json) -> bool {
    let info = with(framework_info("a"), "id", scheduler.framework.id.clone());
    let body = json!({"framework_info": with(info, field, value), "suppressed_roles": ["a"]});
    scheduler.framework.call("UPDATE_FRAMEWORK", body).is_ok()
}

fn framework(cluster: &Node) -> Json {
    cluster.call("GET_FRAMEWORKS", Json::Null)["frameworks"][0]["framework_info"].clone()
}

fn operations(cluster: &Node) -> usize {
    items(&cluster.call("GET_OPERATIONS", Json::Null)["operations"]).len()
}

/// The status of a RESERVE, which is left unacknowledged.
fn unacknowledged_operation(scheduler: &mut Scheduler) -> Json {
    let (offer, reserve) =
        (scheduler.offer(), operation("RESERVE", &reserved(scalar("mem", 1.0), "a")));
    scheduler.accept(&offer, &[with(reserve, "id", json!({"value": "reserve"}))]);
    let mut events = scheduler.framework.events.iter();
    events.find_map(|it| it["update_operation_status"].get("status").cloned()).unwrap()
}

/// Whether each call that Mesos refuses or ignores is carried out, and how many warnings there are.
fn carried_out(options: &[&str]) -> (Vec<bool>, usize) {
    let work = Work::new();
    let cluster = work.local(options);
    let (agent, mut done) = (cluster.agent_id(), Vec::new());
    let [cpus, disk] = [("cpus", 2.0), ("disk", 64.0)].map(|it| reserved(scalar(it.0, it.1), "a"));
    [&cpus, &disk].into_iter().for_each(|it| cluster.apply("RESERVE_RESOURCES", "resources", it));
    let unmounted = with(disk, "disk", json!({"persistence": {"id": "v"}}));
    let allocated =
        with(reserved(scalar("mem", 1.0), "b"), "allocation_info", json!({"role": "b"}));
    for (kind, body) in [
        ("UPDATE_QUOTA", json!({"quota_configs": [limit("a", 1.0)]})),
        ("CREATE_VOLUMES", json!({"agent_id": agent, "volumes": [unmounted]})),
        ("RESERVE_RESOURCES", json!({"agent_id": agent, "resources": [allocated]})),
    ] {
        done.push(status(&cluster, kind, body) != 400);
    }
    cluster.call("UPDATE_QUOTA", json!({"force": true, "quota_configs": [limit("a", 1.0)]}));
    cluster.call("UPDATE_QUOTA", json!({"quota_configs": [{"role": "a"}]}));

    let mut scheduler = Scheduler::new(&cluster.endpoint, "a");
    let offer = scheduler.offer();
    let mut docker = launch(&offer, "docker", "true", &[scalar("cpus", 0.1)]);
    docker["launch"]["task_infos"][0]["container"] = json!({"type": "DOCKER"});
    scheduler.accept(&offer, &[docker]);
    done.push(scheduler.end_of("docker")["state"] != "TASK_ERROR");

    let gate = work.join("gate");
    scheduler.launch("t", &format!("until [ -e {gate:?} ]; do sleep 0.02; done"), &[]);
    assert_eq!(scheduler.status("t")["state"], "TASK_RUNNING");
    scheduler.call("KILL", json!({"task_id": {"value": "t"}, "agent_id": {"value": "other"}}));
    if options.contains(&"--strict") {
        // The agent has taken any kill by the time it has stored a later operation.
        cluster.apply("UNRESERVE_RESOURCES", "resources", &cpus);
        std::fs::write(gate, "").unwrap();
    }
    done.push(scheduler.end_of("t")["state"] == "TASK_KILLED");

    let uuid = unacknowledged_operation(&mut scheduler)["uuid"]["value"].clone();
    let misnamed = json!({"agent_id": agent, "operation_id": {"value": "other"}, "uuid": uuid});
    scheduler.call("ACKNOWLEDGE_OPERATION_STATUS", misnamed);
    done.push(operations(&cluster) == 0);

    done.push(update(&mut scheduler, "failover_timeout", json!(1e30)));
    done.push(update(&mut scheduler, "checkpoint", json!(true)));
    let info = with(framework_info("a"), "id", scheduler.framework.id.clone());
    let again = json!({"framework_info": with(info, "user", json!("other"))});
    let _again = Framework::subscribe(&cluster.endpoint, again).unwrap();
    done.push(framework(&cluster)["user"] == "other");
    (done, cluster.terminate().1.matches("--strict would not").count())
}

#[test]
fn what_mesos_refuses_is_carried_out_with_a_warning() {
    assert_eq!(carried_out(&[]), (vec![true; 9], 9));
}

#[test]
fn what_mesos_refuses_is_refused_under_strict() {
    assert_eq!(carried_out(&["--strict"]), (vec![false; 9], 0));
}

#[test]
fn what_mesos_accepts_is_accepted() {
    let work = Work::new();
    let cluster = work.local(&["--strict"]);
    let configs = [limit("*", 1.0), limit("*", 2.0)];
    cluster.call("UPDATE_QUOTA", json!({"force": "true", "quota_configs": configs}));
    assert_eq!(cluster.call("GET_QUOTA", Json::Null)["status"]["configs"], json!([configs[1]]));
    cluster.call("UPDATE_WEIGHTS", json!({"weight_infos": {"role": " b ", "weight": 2}}));
    assert_eq!(cluster.call("GET_WEIGHTS", Json::Null)["weight_infos"][0]["role"], "b");

    let mut scheduler = Scheduler::with_id(&cluster.endpoint, "*", json!({"value": ""}));
    assert!(text(&scheduler.framework.id).starts_with("framework-"));
    scheduler.call("REVIVE", json!({"roles": "a//"}));
    let offer = scheduler.offer();
    assert_eq!(offer["resources"][0]["scalar"]["value"], 2.0);
    let task = json!({
        "name": "t",
        "task_id": {"value": "t"},
        "agent_id": offer["agent_id"],
        "resources": scalar("cpus", 0.1),
        "command": {"shell": "false", "value": "/bin/true", "arguments": "true"},
    });
    let launch = json!({"type": "LAUNCH", "launch": {"task_infos": task}});
    scheduler.call("ACCEPT", json!({"offer_ids": offer["id"], "operations": launch}));
    let end = scheduler.end_of("t");
    assert_eq!([text(&end["state"]), text(&end["executor_id"])], ["TASK_FINISHED", "t"]);
    let address = &end["container_status"]["network_infos"][0]["ip_addresses"][0];
    assert_eq!(address["ip_address"], "127.0.0.1");

    let offer = scheduler.offer();
    let refused = scheduler.apply(&offer, "o", operation("RESERVE", &scalar("cpus", 1.0)));
    assert_eq!((text(&refused["state"]), refused.get("agent_id")), ("OPERATION_ERROR", None));
}

#[test]
fn a_refused_operation_names_its_agent_unless_strict() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "a");
    let offer = scheduler.offer();
    let refused = scheduler.apply(&offer, "o", operation("RESERVE", &scalar("cpus", 1.0)));
    assert_eq!(
        (text(&refused["state"]), &refused["agent_id"]),
        ("OPERATION_ERROR", &offer["agent_id"])
    );
}

#[test]
fn roles_and_copies_are_listed_as_in_mesos() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let disk = reserved(scalar("disk", 64.0), "a");
    let shared = with(volume(disk.clone(), "v", "data"), "shared", json!({}));
    cluster.apply("RESERVE_RESOURCES", "resources", &disk);
    cluster.apply("CREATE_VOLUMES", "volumes", &shared);
    let mut scheduler = Scheduler::new(&cluster.endpoint, "a");
    for task in ["one", "two"] {
        scheduler.launch(task, "sleep 100", std::slice::from_ref(&shared));
        assert_eq!(scheduler.status(task)["state"], "TASK_RUNNING");
    }
    let (id, info) = (scheduler.framework.id.clone(), framework_info("b/x"));
    unacknowledged_operation(&mut scheduler);
    let moved =
        json!({"framework_info": with(info, "id", id.clone()), "suppressed_roles": ["b/x"]});
    scheduler.call("UPDATE_FRAMEWORK", moved);

    let roles = || items(&cluster.call("GET_ROLES", Json::Null)["roles"]).to_vec();
    let members =
        || Json::from_iter(roles().iter().map(|it| json!([it["name"], it["frameworks"]])));
    assert_eq!(members(), json!([["a", [id]], ["b", null], ["b/x", [id]]]));
    assert_eq!(roles()[0]["resources"][1], scalar("disk", 64.0));
    assert_eq!(items(&cluster.agents()[0]["allocated_resources"]).len(), 2);

    scheduler.call("TEARDOWN", Json::Null);
    assert_eq!(members(), json!([["a", null]]));
}

#[test]
fn a_new_master_has_the_raised_failover_timeout_and_reports_an_agent_that_stays_away() {
    let work = Work::new();
    let master = work.master(&[]);
    let proxy = Proxy::new(&master.endpoint);
    let _agent = work.agent("agent", &proxy.endpoint, &[]);
    let mut scheduler = Scheduler::new(&master.endpoint, "a");
    scheduler.launch("t", "sleep 100", &[]);
    assert_eq!(scheduler.status("t")["state"], "TASK_RUNNING");
    assert!(update(&mut scheduler, "failover_timeout", json!(7200)));
    let agent = master.agent_id();
    // Its answer follows the earlier write.
    master.call("UPDATE_WEIGHTS", json!({"weight_infos": [{"role": "a", "weight": 2}]}));
    drop(master);

    let master = work.master(&[]);
    proxy.cut_and_lead_to(Some(&master.endpoint));
    let recovered = eventually("it is listed", || framework(&master)["failover_timeout"].as_f64());
    assert_eq!(recovered, 7200.0);
    proxy.cut_and_lead_to(None);
    drop(master);

    let master = work.master(&["--agent-reregister-timeout=1hrs"]);
    scheduler.subscribe_again(&master.endpoint);
    master.call("MARK_AGENT_GONE", json!({"agent_id": agent}));
    assert_eq!(scheduler.next(|it| it["failure"].get("agent_id")), agent);
}

#[test]
fn a_body_may_be_gzipped_but_not_grow_past_the_limit() {
    use std::io::Write;

    let work = Work::new();
    let master = work.master(&[]);
    let gzipped = |text: String| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let health = call("GET_HEALTH", Json::Null).to_string();
    let bodies = [gzipped(health.clone()), gzipped(" ".repeat(5 << 20)), health.into_bytes()];
    let headers = [("Content-Type", "application/json"), ("Content-Encoding", "gzip")];
    let send = |body: Vec<u8>| {
        master
            .endpoint
            .connect()
            .unwrap()
            .request("POST", "/api/v1", &headers, &body)
            .unwrap()
            .status
    };
    assert_eq!(bodies.map(send), [200, 413, 400]);
}
