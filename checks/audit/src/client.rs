//! A blocking HTTP client of one master.

use std::io::{self, BufReader, Read};
use std::time::Duration;

use reckon_wire::credentials::Credentials;
use serde_json::Value as Json;
use ureq::http::{HeaderMap, Request, request};
use ureq::{Agent, AsSendBody, BodyReader};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Three heartbeats of an event stream.
const SILENCE_LIMIT: Duration = Duration::from_secs(45);

/// It talks to its address alone: it takes no proxy, and follows no redirect. Clones share their
/// connections, which stay open between requests.
#[derive(Clone)]
pub struct Client {
    address: String,
    authorization: Option<String>,
    agent: Agent,
}

/// An answer of any status. Its body is read as it comes.
pub struct Answer {
    pub status: u16,
    headers: HeaderMap,
    pub body: BufReader<BodyReader<'static>>,
}

impl Client {
    /// `address` is `HOST:PORT`. Nothing is sent yet.
    pub fn new(address: &str, credentials: Option<&Credentials>) -> Self {
        let authorization = credentials.map(Credentials::authorization);
        Self { address: address.into(), authorization, agent: agent() }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// A client of the same master, with connections of its own.
    pub fn separate(&self) -> Self {
        Self { agent: agent(), ..self.clone() }
    }

    /// Closes the connections of this client and its clones, even one that a thread is reading.
    pub fn shut_down(self) {
        self.agent.shutdown();
    }

    pub fn get(&self, path: &str) -> io::Result<Answer> {
        self.send(Request::get(self.url(path)), ())
    }

    pub fn post(&self, path: &str, headers: &[(&str, &str)], body: &Json) -> io::Result<Answer> {
        let request = Request::post(self.url(path)).header("Content-Type", reckon_wire::JSON);
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        self.send(request, body.to_string())
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    fn send(&self, request: request::Builder, body: impl AsSendBody) -> io::Result<Answer> {
        let mut request = request.header("Accept", reckon_wire::JSON);
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        let request = request.body(body).map_err(io::Error::other)?;
        let (head, body) = self.agent.run(request).map_err(ureq::Error::into_io)?.into_parts();
        let body = BufReader::new(body.into_reader());
        Ok(Answer { status: head.status.as_u16(), headers: head.headers, body })
    }
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The start of the body, such as the cause of a refusal.
    pub fn excerpt(self) -> String {
        let mut bytes = Vec::new();
        self.body.take(1000).read_to_end(&mut bytes).ok();
        String::from_utf8_lossy(&bytes).trim().into()
    }
}

fn agent() -> Agent {
    Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(SILENCE_LIMIT))
        .timeout_per_write(Some(SILENCE_LIMIT))
        .build()
        .new_agent()
}
