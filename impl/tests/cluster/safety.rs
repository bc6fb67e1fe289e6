//! Who may call, and what bad input does. Every request goes to a server that the test started.

use std::fs;

use reckon::http::client::Endpoint;
use reckon::http::framework::{Framework, call};
use serde_json::{Value as Json, json};

use crate::stories::Story;
use crate::support::wire::{framework_info, items, launch, reserved, scalar, text, volume, with};
use crate::support::{Node, Random, Scheduler, Work, assert_audit, outcome, until};
use crate::tasks::run;

const JSON: (&str, &str) = ("Content-Type", "application/json");
const HEALTH: &[u8] = br#"{"type": "GET_HEALTH"}"#;

fn post(node: &Node, path: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, String) {
    let mut connection = node.endpoint.connect().unwrap();
    (connection.request("POST", path, headers, body).unwrap().status, connection.text().unwrap())
}

#[test]
fn another_address_needs_credentials() {
    let work = Work::new();
    let master = work.master(&[]);
    let own = format!("--master={}", master.endpoint.address);
    let own_by_another_name = own.replace("127.0.0.1", "0.0.0.0");
    for (kind, options) in [
        ("local", &["--ip=0.0.0.0"][..]),
        ("master", &["--ip=::"]),
        ("agent", &["--ip=0.0.0.0", &own]),
        ("agent", &[&own_by_another_name]),
    ] {
        let (code, said) = outcome(work.command(kind, "refused", options).output().unwrap());
        assert!(code == 2 && said.contains("needs --credentials"), "{said}");
    }
}

#[test]
fn credentials_are_asked_of_clients_and_agents() {
    let work = Work::new();
    let file = |name: &str, content: &str| {
        fs::write(work.join(name), content).unwrap();
        format!("--credentials={}", work.join(name).display())
    };
    let (right, wrong) = (file("right", "ann pw\n"), file("wrong", "ann guess\n"));
    let master = work.master(&[&right]);
    let address = format!("--master={}", master.endpoint.address);
    for options in [&[&*address][..], &[&address, &wrong]] {
        let (code, said) = outcome(work.command("agent", "refused", options).output().unwrap());
        assert!(code == 1 && said.contains("refuses this agent: 401"), "{said}");
    }
    let agent = work.agent("agent", &master.endpoint, &[&right]);
    for node in [&master, &agent] {
        assert_eq!((post(node, "/api/v1", &[JSON], HEALTH).0, node.get("/health").0), (401, 200));
    }
    assert_eq!((master.get("/state").0, agent.get("/output").0), (401, 401));
    let hello =
        |credentials| outcome(run(&master, &[credentials, "--", "echo hello"]).output().unwrap());
    assert_eq!(hello(&right), (0, "hello\n".into()));
    assert!(hello(&wrong).1.contains("401"));

    let ann = Endpoint { authorization: Some("Basic YW5uOnB3".into()), ..master.endpoint.clone() };
    let posing = json!({"framework_info": with(framework_info("web"), "principal", json!("bob"))});
    assert!(
        Framework::subscribe(&ann, posing).err().unwrap().to_string().contains("must be `ann`")
    );
}

#[test]
fn a_web_page_cannot_call() {
    let work = Work::new();
    let master = work.master(&[]);
    let agent = work.agent("agent", &master.endpoint, &[]);
    let paths =
        [(&master, "/api/v1"), (&master, "/api/v1/scheduler"), (&master, "/internal/agent")];
    for (node, path) in paths.into_iter().chain([(&agent, "/api/v1")]) {
        for simple in ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data"] {
            assert_eq!(post(node, path, &[("Content-Type", simple)], HEALTH).0, 415);
        }
        assert_eq!(post(node, path, &[JSON, ("Host", "page.example")], HEALTH).0, 403);
        assert_eq!(post(node, path, &[JSON, ("Origin", "http://localhost:1")], HEALTH).0, 403);
    }
    let mut connection = master.endpoint.connect().unwrap();
    assert_eq!(
        connection.request("GET", "/state", &[("Host", "page.example")], &[]).unwrap().status,
        403
    );
}

#[test]
fn what_is_not_supported_or_past_a_limit_says_so() {
    let work = Work::new();
    let master = work.master(&[]);
    let nested = format!(r#"{{"type": {}{}}}"#, "[".repeat(200), "]".repeat(200));
    for (headers, body, status, cause) in [
        (&[("Content-Type", "application/x-protobuf")][..], HEALTH, 415, "not supported"),
        (&[JSON, ("Accept", "application/x-protobuf")], HEALTH, 406, "not supported"),
        (&[JSON], br#"{"type": "DRAIN_AGENT"}"#, 501, "DRAIN_AGENT is not supported"),
        (&[JSON, ("Content-Length", "4194305")], b"", 413, "at most 4194304 bytes"),
        (&[JSON], nested.as_bytes(), 400, "recursion limit"),
        (&[JSON], b"\xef\xbb\xbf {\"type\": \"GET_HEALTH\"}\r\n", 200, "healthy"),
    ] {
        let answer = post(&master, "/api/v1", headers, body);
        assert!(answer.0 == status && answer.1.contains(cause), "{answer:?}");
    }
    let mut scheduler = Scheduler::new(&master.endpoint, "web");
    let group = json!({"operations": [{"type": "LAUNCH_GROUP"}]});
    for (kind, body) in [("ACCEPT_INVERSE_OFFERS", json!({})), ("ACCEPT", group)] {
        assert!(scheduler.framework.call(kind, body).unwrap_err().to_string().contains("501"));
    }
}

#[test]
fn a_subscriber_that_does_not_read_is_disconnected() {
    let work = Work::new();
    let master = work.master(&[]);
    let mut unread = master.endpoint.connect().unwrap();
    let subscribe = call("SUBSCRIBE", json!({"framework_info": framework_info("web")}));
    let head = unread.post("/api/v1/scheduler", &[], &subscribe).unwrap();
    let id = unread.next_event().unwrap().unwrap()["subscribed"]["framework_id"].clone();
    // Each answer repeats the long id.
    let question = call("KILL", json!({"task_id": {"value": "t".repeat(1 << 20)}}));
    let question = with(question, "framework_id", id).to_string();
    let headers = [JSON, ("Mesos-Stream-Id", head.header("mesos-stream-id").unwrap())];
    let ask = |_: &u32| post(&master, "/api/v1/scheduler", &headers, question.as_bytes()).0 == 202;
    let megabytes = (0..100).take_while(ask).count();
    assert!((16..100).contains(&megabytes), "{megabytes}");
    until("its removal", || master.call("GET_FRAMEWORKS", Json::Null)["frameworks"] == json!([]));
}

#[test]
fn no_name_leads_out_of_the_work_directory() {
    let work = Work::new();
    let master = work.master(&[]);
    let agent = work.agent("agent", &master.endpoint, &[]);
    let disk = |size| reserved(scalar("disk", size), "db");
    master.apply("RESERVE_RESOURCES", "resources", &disk(8.0));
    let mut scheduler = Scheduler::new(&master.endpoint, "db");
    for name in ["..", "../up", "a/b", "", "a\0b", &"x".repeat(256)] {
        scheduler.launch(name, "true", &[]);
        assert_eq!(scheduler.status(name)["state"], "TASK_ERROR");
        let info = with(framework_info("db"), "id", json!({"value": name}));
        // An empty id asks for a new one.
        let subscribed = Framework::subscribe(&master.endpoint, json!({"framework_info": info}));
        assert!(subscribed.is_err() || name.is_empty());
        let body =
            json!({"agent_id": master.agent_id(), "volumes": [volume(disk(1.0), name, "data")]});
        assert_eq!(master.try_call("CREATE_VOLUMES", body).unwrap().0, 400);
    }
    master.apply("CREATE_VOLUMES", "volumes", &volume(disk(1.0), "outer", "a"));
    master.apply("CREATE_VOLUMES", "volumes", &volume(disk(1.0), "under", "a/link/b"));
    let outside = work.join("outside");
    for path in ["../up", "a/../../up", outside.to_str().unwrap()] {
        scheduler.launch("path", "true", &[volume(disk(1.0), "outer", path)]);
        assert_eq!(scheduler.status("path")["state"], "TASK_ERROR");
    }
    fs::create_dir(&outside).unwrap();
    std::os::unix::fs::symlink(&outside, work.join("agent/volumes/db/outer/link")).unwrap();
    let both = [volume(disk(1.0), "outer", "a"), volume(disk(1.0), "under", "a/link/b")];
    scheduler.launch("nested", "true", &both);
    assert_eq!(scheduler.end_of("nested")["state"], "TASK_FAILED");
    assert_eq!(outside.read_dir().unwrap().count(), 0);

    fs::write(outside.join("file"), "private").unwrap();
    scheduler.launch("swap", &format!("ln -sf {:?} stdout", outside.join("file")), &[]);
    assert_eq!(scheduler.end_of("swap")["state"], "TASK_FINISHED");
    let framework = text(&scheduler.framework.id);
    let output = |query| agent.get(&format!("/output?framework_id={framework}&{query}"));
    assert!(output("task_id=nested&file=stderr").1.contains("inside another volume"));
    assert_eq!(output("task_id=swap&file=stdout").0, 404);
    assert_eq!(output("task_id=..&file=stdout").0, 400);
    assert_eq!(output("task_id=swap&file=../../../../lock").0, 400);
}

#[test]
fn the_longest_role_can_have_a_volume() {
    let work = Work::new();
    let cluster = work.local(&[]);
    let role = "r".repeat(1024);
    let disk = reserved(scalar("disk", 1.0), &role);
    cluster.apply("RESERVE_RESOURCES", "resources", &disk);
    let data = volume(disk, &"v".repeat(255), "data");
    cluster.apply("CREATE_VOLUMES", "volumes", &data);
    let mut scheduler = Scheduler::new(&cluster.endpoint, &role);
    let (offer, name) = (scheduler.offer(), "t".repeat(255));
    scheduler.accept(&offer, &[launch(&offer, &name, "touch data/file", &[data])]);
    assert_eq!(scheduler.end_of(&name)["state"], "TASK_FINISHED");
}

/// Replaces one part of a call, at any depth.
fn mangle(json: &mut Json, random: &mut Random) {
    let odd = json!([
        null,
        "",
        "*",
        "a/b",
        "NaN",
        -1,
        0,
        0.0001,
        1e11,
        1e308,
        u64::MAX,
        true,
        [],
        {},
        [[]]
    ]);
    let mut parts: Vec<&mut Json> = match json {
        Json::Array(list) if random.below(12) == 0 => return list.extend(list.clone()),
        Json::Array(list) => list.iter_mut().collect(),
        Json::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if parts.is_empty() || random.below(12) == 0 {
        *json = items(&odd)[random.below(items(&odd).len())].clone();
    } else {
        mangle(parts.swap_remove(random.below(parts.len())), random);
    }
}

#[test]
fn mangled_calls_never_stop_the_cluster() {
    let work = Work::new();
    let mut cluster = work.local(&[]);
    let stories =
        ["errors-accept", "errors-http", "operator-reserve-volume", "operator-quota-weights"];
    let stories =
        stories.into_iter().chain(["scheduler-reserve-volume", "scheduler-operation-status"]);
    let mut calls = Vec::from_iter(
        stories.flat_map(|it| Story::read(it).steps).map(|it| it["request"].clone()),
    );
    calls.retain(|it| it["body"].get(text(&it["body"]["type"]).to_ascii_lowercase()).is_some());
    let (agent, mut random) = (cluster.agent_id(), Random(1));
    let mut scheduler = Scheduler::new(&cluster.endpoint, "db");
    let mut offer = Json::Null;
    for _ in 0..1500 {
        let request = &calls[random.below(calls.len())];
        let body = request["body"].to_string().replace("MASTER-S0", text(&agent));
        let mut body: Json = serde_json::from_str(&body.replace("sleep", "true")).unwrap();
        let kind = text(&body["type"]).to_ascii_lowercase();
        if kind == "accept" {
            scheduler.call("REVIVE", Json::Null);
            for event in Vec::from_iter(scheduler.framework.events.try_iter()) {
                scheduler.framework.acknowledge(&event).unwrap();
                offer = items(&event["offers"]["offers"]).last().cloned().unwrap_or(offer);
            }
            body["accept"]["offer_ids"] = json!([offer["id"]]);
        }
        mangle(&mut body[&kind], &mut random);
        let mut headers = vec![];
        if kind != "subscribe" {
            body["framework_id"] = scheduler.framework.id.clone();
            headers.push(("Mesos-Stream-Id", &*scheduler.framework.stream_id));
        }
        let mut connection = cluster.endpoint.connect().unwrap();
        let answer = connection.post(text(&request["path"]), &headers, &body).map(|it| it.status);
        assert!(matches!(answer, Ok(200 | 202 | 400 | 409)), "{answer:?} to {body}");
    }
    for page in ["/state", "/roles", "/metrics/snapshot"] {
        assert_eq!(cluster.get(page).0, 200);
    }
    until("the tasks end", || work.processes().is_empty());
    assert!(cluster.is_alive());
    drop(cluster);
    assert_audit(work.path(), 0);
}
