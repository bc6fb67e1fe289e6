//! Replays recordings of Apache Mesos 1.11. Each edit of one here is a difference from Mesos that
//! `docs/api.md` lists.

mod likeness;
mod player;

use std::io::{Read, Write};

use serde_json::{Value as Json, json};

use crate::support::Work;
use crate::support::wire::{items, text};

pub struct Story {
    cluster: Json,
    pub steps: Vec<Json>,
}

impl Story {
    pub fn read(name: &str) -> Self {
        let path = format!("{}/tests/recordings/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let json: Json = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let mut story =
            Self { cluster: json["cluster"].clone(), steps: items(&json["steps"]).to_vec() };
        story.leave_out_task_starting();
        story.steps.iter_mut().for_each(leave_out_absent_features);
        story
    }

    fn leave_out_task_starting(&mut self) {
        let statuses = self.steps.iter().map(|step| &step["event"]["update"]["status"]);
        let starting = statuses.filter(|status| status["state"] == "TASK_STARTING");
        let tokens = Vec::from_iter(starting.map(|status| status["uuid"].to_string()));
        let names_one = |step: &Json| tokens.iter().any(|token| step.to_string().contains(token));
        self.steps.retain(|step| step["response"]["body"].is_object() || !names_one(step));
    }

    /// The step at this time whose text has `word`.
    fn at(&mut self, time: f64, word: &str) -> &mut Json {
        let is_it = |step: &&mut Json| step["t"] == time && step.to_string().contains(word);
        self.steps.iter_mut().find(is_it).unwrap_or_else(|| panic!("no {word} at {time}"))
    }

    fn replace(&mut self, time: f64, old: &str, new: &str) {
        let step = self.at(time, old);
        *step = serde_json::from_str(&step.to_string().replace(old, new)).unwrap();
    }

    fn play(&self) {
        assert_eq!(json!(player::play(&self.cluster, &self.steps)), json!([]), "these are extra");
    }
}

fn leave_out_absent_features(json: &mut Json) {
    const ABSENT: [&str; 4] =
        ["TASK_STARTING", "AGENT_DRAINING", "TASK_RESOURCE_LIMITS", "offer_constraints"];
    match json {
        Json::Array(list) => {
            list.retain(|it| {
                ![it, &it["state"], &it["type"]].iter().any(|it| ABSENT.contains(&text(it)))
            });
            list.iter_mut().for_each(leave_out_absent_features);
        }
        Json::Object(fields) => {
            let is_master = fields.get("pid").is_some_and(|pid| text(pid).starts_with("master@"));
            fields.retain(|key, _| {
                !(ABSENT.contains(&&**key) || (is_master && key == "capabilities"))
            });
            fields.values_mut().for_each(leave_out_absent_features);
        }
        _ => {}
    }
}

macro_rules! unedited {
    ($($test:ident)*) => {$(
        #[test]
        fn $test() {
            Story::read(&stringify!($test).replace('_', "-")).play();
        }
    )*};
}

unedited! {
    endpoints errors_http operator_agent_gone operator_quota_weights operator_reads
    operator_reserve_volume operator_subscribe scheduler_failover scheduler_offers
    scheduler_reserve_volume scheduler_resource_formats scheduler_shared_volume
}

#[test]
fn errors_accept() {
    let story = Story::read("errors-accept");
    let extra = player::play(&story.cluster, &story.steps);
    assert!(extra.iter().all(|event| event["type"] == "OFFERS"), "{extra:?}");
}

#[test]
fn scheduler_operation_status() {
    let mut story = Story::read("scheduler-operation-status");
    // An id that is in use is refused, so the second operation gets one of its own.
    for time in [1.53, 1.54, 11.54, 11.82] {
        story.replace(time, "op1", "second");
    }
    story.at(11.82, "op1")["event"]["update_operation_status"]["status"]["operation_id"]["value"] =
        json!("second");
    let listed =
        &mut story.at(11.5, "GET_OPERATIONS")["response"]["body"]["get_operations"]["operations"];
    listed.as_array_mut().unwrap().pop();
    story.replace(11.5, "op1", "second");
    story.play();
}

#[test]
fn scheduler_tasks() {
    let mut story = Story::read("scheduler-tasks");
    story.replace(5.9, "TASK_GONE", "TASK_UNKNOWN");
    story.play();
}

#[test]
fn each_chunk_of_a_stream_is_one_record() {
    let work = Work::new();
    let master = work.master(&[]);
    let body =
        r#"{"type":"SUBSCRIBE","subscribe":{"framework_info":{"user":"nobody","name":"raw"}}}"#;
    let mut socket = std::net::TcpStream::connect(&master.endpoint.address).unwrap();
    let head =
        "POST /api/v1/scheduler HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json";
    write!(socket, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let (mut received, mut byte) = (String::new(), [0]);
    while !received.ends_with("\r\n17\r\n20\n{\"type\":\"HEARTBEAT\"}\r\n") {
        socket.read_exact(&mut byte).unwrap();
        received.push(byte[0].into());
    }
    let (head, chunks) = received.split_once("\r\n\r\n").unwrap();
    assert!(
        head.contains("\r\nMesos-Stream-Id: ") && head.contains("\r\nTransfer-Encoding: chunked")
    );
    let [size, chunk, ..] = *Vec::from_iter(chunks.split("\r\n")) else { panic!("{chunks}") };
    let (length, record) = chunk.split_once('\n').unwrap();
    assert_eq!(
        (usize::from_str_radix(size, 16), length.parse()),
        (Ok(chunk.len()), Ok(record.len()))
    );
    assert_eq!(serde_json::from_str::<Json>(record).unwrap()["type"], "SUBSCRIBED");
}
