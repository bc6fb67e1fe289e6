//! A client of the scheduler API, for `reckon run`, the tests and the benchmark.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver};

pub use reckon_wire::call;
use serde_json::{Value as Json, json};

use super::client::{Connection, Endpoint};

const PATH: &str = "/api/v1/scheduler";

pub struct Framework {
    pub id: Json,
    /// Every event after SUBSCRIBED. It is disconnected when the stream ends.
    pub events: Receiver<Json>,
    pub stream_id: String,
    stream: TcpStream,
    endpoint: Endpoint,
    calls: Option<Connection>,
}

/// An answer that asking again would not change has this kind.
pub const REFUSED: io::ErrorKind = io::ErrorKind::InvalidInput;

impl Framework {
    /// `subscription` has the `framework_info`.
    pub fn subscribe(endpoint: &Endpoint, subscription: Json) -> io::Result<Self> {
        let id = subscription["framework_info"]["id"].clone();
        let mut request = call("SUBSCRIBE", subscription);
        if !id.is_null() {
            request["framework_id"] = id;
        }
        let mut connection = endpoint.connect()?;
        let head = connection.post(PATH, &[("Accept", super::JSON)], &request)?;
        let Some(stream_id) = head.header("mesos-stream-id").map(str::to_owned) else {
            return Err(refusal(head.status, &mut connection));
        };
        let first = connection.next_event()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        if let Some(why) = first["error"]["message"].as_str() {
            return Err(io::Error::new(REFUSED, why));
        }
        let (stream, (sender, events)) = (connection.socket().try_clone()?, mpsc::channel());
        std::thread::spawn(move || {
            while connection.next_event().ok().flatten().is_some_and(|it| sender.send(it).is_ok()) {
            }
        });
        let id = first["subscribed"]["framework_id"].clone();
        Ok(Self { id, events, stream_id, stream, endpoint: endpoint.clone(), calls: None })
    }

    pub fn call(&mut self, kind: &str, body: Json) -> io::Result<()> {
        let mut request = call(kind, body);
        request["framework_id"] = self.id.clone();
        let mut connection = self.calls.take().map_or_else(|| self.endpoint.connect(), Ok)?;
        match connection.post(PATH, &[("Mesos-Stream-Id", &self.stream_id)], &request)?.status {
            200 | 202 => self.calls = Some(connection),
            status => return Err(refusal(status, &mut connection)),
        }
        Ok(())
    }

    /// Acknowledges the event, if it is a status that asks for that.
    pub fn acknowledge(&mut self, event: &Json) -> io::Result<()> {
        let (task, operation) =
            (&event["update"]["status"], &event["update_operation_status"]["status"]);
        if let Some(uuid) = task.get("uuid") {
            let body =
                json!({"agent_id": task["agent_id"], "task_id": task["task_id"], "uuid": uuid});
            self.call("ACKNOWLEDGE", body)?;
        }
        if let Some(uuid) = operation.get("uuid") {
            let body = json!({
                "agent_id": operation["agent_id"],
                "resource_provider_id": operation["resource_provider_id"],
                "operation_id": operation["operation_id"],
                "uuid": uuid["value"],
            });
            self.call("ACKNOWLEDGE_OPERATION_STATUS", body)?;
        }
        Ok(())
    }
}

impl Drop for Framework {
    fn drop(&mut self) {
        self.stream.shutdown(Shutdown::Both).ok();
    }
}

fn refusal(status: u16, connection: &mut Connection) -> io::Error {
    let kind = if status < 500 { REFUSED } else { io::ErrorKind::Other };
    io::Error::new(kind, format!("status {status}: {}", connection.text().unwrap_or_default()))
}
