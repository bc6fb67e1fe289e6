//! Sends a recording's requests, and expects its answers and events.

use std::collections::BTreeMap;
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use reckon::http::client::Connection;
use serde_json::{Value as Json, json};

use super::likeness::Names;
use crate::support::wire::{items, text};
use crate::support::{Node, PATIENCE, Work};

/// Longer than the allocation interval, so that an offer which should not come has its chance.
const PAUSE: Duration = Duration::from_millis(120);

struct Stream {
    socket: TcpStream,
    /// Each with its time. The end of the stream is a null.
    events: Receiver<(Json, Instant)>,
    unread: Vec<(Json, Instant)>,
}

struct Player {
    master: Node,
    names: Names,
    streams: BTreeMap<String, Stream>,
    /// The recorded and the real time of the last request.
    last_request: (f64, Instant),
}

/// Returns the events that the recording does not have, but for heartbeats.
pub fn play(cluster: &Json, steps: &[Json]) -> Vec<Json> {
    let work = Work::new();
    let options = [
        format!("--agents={}", cluster["agents"]),
        format!("--resources={}", text(&cluster["resources"])),
        format!("--allocation_interval={}", text(&cluster["allocation_interval"])),
    ];
    let master = Node::start(work.command("local", "", &[]).args(options));
    let ids = master.agents().into_iter().map(|it| text(&it["agent_info"]["id"]).to_owned());
    let names = Names((0..).map(|number| format!("MASTER-S{number}")).zip(ids).collect());
    let last_request = (0.0, Instant::now());
    let mut player = Player { master, names, streams: BTreeMap::new(), last_request };
    for (index, step) in steps.iter().enumerate() {
        let (client, time) = (text(&step["client"]), step["t"].as_f64().unwrap_or_default());
        let played = match text(&step["stream"]) {
            _ if step["request"].is_object() => player.request(client, time, step),
            _ if step["event"].is_object() => player.expect(client, time, &step["event"]),
            "closed by master" => player.expect(client, time, &Json::Null),
            "closed by client" => {
                // What follows tells how long the framework may be away.
                let away = steps[index + 1]["t"].as_f64().unwrap() - time;
                player.hang_up(client, Duration::from_secs_f64(away));
                Ok(())
            }
            _ => Ok(()),
        };
        played.unwrap_or_else(|why| panic!("at t={time}, for {client}: {why}"));
    }
    std::thread::sleep(PAUSE);
    let left = player
        .streams
        .values()
        .flat_map(|it| it.unread.iter().cloned().chain(it.events.try_iter()));
    left.map(|(event, _)| event).filter(|event| event["type"] != "HEARTBEAT").collect()
}

impl Player {
    fn request(&mut self, client: &str, time: f64, step: &Json) -> Result<(), String> {
        if time - self.last_request.0 > 0.25 {
            std::thread::sleep(PAUSE);
        }
        self.last_request = (time, Instant::now());
        let (request, recorded) = (self.names.translated(&step["request"]), &step["response"]);
        let headers = request["headers"].as_object().into_iter().flatten();
        let headers = Vec::from_iter(headers.map(|(name, value)| (&**name, text(value))));
        let body = match &request["body"] {
            Json::Null => String::new(),
            Json::String(raw) => raw.clone(),
            json => json.to_string(),
        };
        let mut connection = self.master.endpoint.connect().unwrap();
        let (method, path) = (text(&request["method"]), text(&request["path"]));
        let head = connection.request(method, path, &headers, body.as_bytes()).unwrap();
        let names = recorded["headers"].as_object().into_iter().flat_map(|it| it.keys());
        let headers = Json::from_iter(names.map(|name| (name, head.header(name))));
        let mut answer = json!({"status": head.status, "headers": headers});
        if head.header("transfer-encoding").is_some() {
            self.streams.insert(client.into(), Stream::new(connection));
        } else {
            let body = connection.text().unwrap();
            assert!(head.status < 400 || !body.is_empty(), "at t={time}, a refusal has no cause");
            answer["body"] = serde_json::from_str(&body).unwrap_or(body.into());
        }
        self.names.compare(recorded, &answer).map_err(|why| format!("the answer{why}\n{answer}"))
    }

    fn expect(&mut self, client: &str, time: f64, recorded: &Json) -> Result<(), String> {
        let stream = self.streams.get_mut(client).unwrap();
        let delay = Duration::from_secs_f64(time - self.last_request.0);
        let deadline = Instant::now() + delay + PATIENCE / 4;
        loop {
            let mut unread = stream.unread.iter();
            if let Some(index) = unread.position(|(it, _)| self.names.compare(recorded, it).is_ok())
            {
                // Such a delay is a filter's.
                let waited =
                    stream.unread.remove(index).1.saturating_duration_since(self.last_request.1);
                let is_early =
                    recorded["type"] == "OFFERS" && delay.as_secs() > 0 && waited < delay / 3;
                return (!is_early)
                    .then_some(())
                    .ok_or_else(|| format!("it came after {waited:?}"));
            }
            match stream.events.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(event) => stream.unread.push(event),
                Err(_) => {
                    let near =
                        stream.unread.iter().filter(|(it, _)| it["type"] == recorded["type"]);
                    let why = near.filter_map(|(it, _)| self.names.compare(recorded, it).err());
                    return Err(format!(
                        "no such {}: {:#?}",
                        recorded["type"],
                        Vec::from_iter(why)
                    ));
                }
            }
        }
    }

    fn hang_up(&mut self, client: &str, away: Duration) {
        self.streams.remove(client).unwrap().socket.shutdown(Shutdown::Both).unwrap();
        std::thread::sleep(away);
    }
}

impl Stream {
    fn new(mut connection: Connection) -> Self {
        let (socket, (sender, events)) =
            (connection.socket().try_clone().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            while let Ok(Some(event)) = connection.next_event() {
                // Which offers share an event is chance.
                let single = |offer| json!({"type": "OFFERS", "offers": {"offers": [offer]}});
                let parts = match items(&event["offers"]["offers"]) {
                    [] => vec![event],
                    offers => offers.iter().map(single).collect(),
                };
                parts.into_iter().for_each(|part| drop(sender.send((part, Instant::now()))));
            }
            sender.send((Json::Null, Instant::now())).ok();
        });
        Self { socket, events, unread: Vec::new() }
    }
}
