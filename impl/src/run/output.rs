//! Copies a task's output from its agent to our own.

use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};

use serde_json::Value as Json;

use crate::http::client::{Connection, Endpoint};

pub struct Output {
    agent: Endpoint,
    connection: Option<Connection>,
    query: String,
    /// Of standard output and of standard error.
    copied: [u64; 2],
}

impl Output {
    pub fn new(offer: &Json, task: &str, authorization: Option<String>) -> Self {
        let address = &offer["url"]["address"];
        let port = address["port"].as_u64().unwrap_or_default() as u16;
        let ip = address["ip"].as_str().and_then(|it| it.parse::<IpAddr>().ok());
        let address = match ip.filter(|ip| !ip.is_unspecified()) {
            Some(ip) => SocketAddr::new(ip, port).to_string(),
            None => format!("{}:{port}", address["hostname"].as_str().unwrap_or_default()),
        };
        let framework = offer["framework_id"]["value"].as_str().unwrap_or_default();
        let query = format!("/output?framework_id={framework}&task_id={task}");
        Self { agent: Endpoint { address, authorization }, connection: None, query, copied: [0; 2] }
    }

    /// Copies all that is new. The outer error is from writing, and the inner one from the agent.
    pub fn copy(&mut self) -> io::Result<io::Result<()>> {
        let sinks: [(&str, &mut dyn Write); 2] =
            [("stdout", &mut io::stdout()), ("stderr", &mut io::stderr())];
        for (index, (name, sink)) in sinks.into_iter().enumerate() {
            loop {
                match self.fetch(name, self.copied[index]) {
                    Ok(bytes) if bytes.is_empty() => break,
                    Ok(bytes) => {
                        sink.write_all(&bytes).and_then(|()| sink.flush())?;
                        self.copied[index] += bytes.len() as u64;
                    }
                    Err(error) => return Ok(Err(error)),
                }
            }
        }
        Ok(Ok(()))
    }

    fn fetch(&mut self, name: &str, offset: u64) -> io::Result<Vec<u8>> {
        let mut connection = self.connection.take().map_or_else(|| self.agent.connect(), Ok)?;
        let path = format!("{}&file={name}&offset={offset}", self.query);
        let mut bytes = Vec::new();
        match connection.request("GET", &path, &[], &[])?.status {
            200 => io::copy(&mut connection, &mut bytes)?,
            // It has no sandbox yet, or never got one.
            404 => 0,
            status => {
                return Err(io::Error::other(format!("its agent answers with status {status}")));
            }
        };
        self.connection = Some(connection);
        Ok(bytes)
    }
}
