//! hyper's client, made blocking, with a reader of the API's endless RecordIO bodies.

use std::error::Error;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::LazyLock;
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::body::{Buf, Bytes, Incoming};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::Value as Json;
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Three heartbeats.
const READ_TIMEOUT: Duration = Duration::from_secs(45);

/// Drives the connections of the callers that block.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a thread starts")
});

#[derive(Clone, Debug)]
pub struct Endpoint {
    /// `HOST:PORT`.
    pub address: String,
    pub authorization: Option<String>,
}

/// Reading it gives the body of the last answer.
pub struct Connection {
    endpoint: Endpoint,
    sender: SendRequest<Full<Bytes>>,
    socket: std::net::TcpStream,
    body: Option<Incoming>,
    unread: Bytes,
}

#[derive(Debug)]
pub struct Head {
    pub status: u16,
    headers: HeaderMap,
}

impl Head {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl Endpoint {
    pub fn connect(&self) -> io::Result<Connection> {
        RUNTIME.block_on(self.open())
    }

    pub(crate) async fn open(&self) -> io::Result<Connection> {
        let stream = within(CONNECT_TIMEOUT, TcpStream::connect(&self.address)).await?;
        stream.set_nodelay(true)?;
        let socket = stream.as_fd().try_clone_to_owned()?.into();
        let (sender, driver) = handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        tokio::spawn(driver.with_upgrades());
        Ok(Connection { endpoint: self.clone(), sender, socket, body: None, unread: Bytes::new() })
    }
}

impl Connection {
    pub fn post(&mut self, path: &str, headers: &[(&str, &str)], body: &Json) -> io::Result<Head> {
        let headers = [headers, &[("Content-Type", super::JSON)]].concat();
        self.request("POST", path, &headers, body.to_string().as_bytes())
    }

    pub fn request(
        &mut self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> io::Result<Head> {
        io::copy(self, &mut io::sink())?;
        let request = Request::builder().method(method).uri(path);
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        let request = request.body(body.to_vec().into()).map_err(io::Error::other)?;
        let (head, body) = RUNTIME.block_on(self.send(request))?.into_parts();
        self.body = Some(body);
        Ok(Head { status: head.status.as_u16(), headers: head.headers })
    }

    pub(crate) async fn send(
        &mut self,
        mut request: Request<Full<Bytes>>,
    ) -> io::Result<Response<Incoming>> {
        let Endpoint { address, authorization } = &self.endpoint;
        for (name, value) in [("host", Some(address)), ("authorization", authorization.as_ref())] {
            let Some(value) = value else { continue };
            request.headers_mut().entry(name).or_insert(value.parse().map_err(io::Error::other)?);
        }
        within(READ_TIMEOUT, self.sender.ready()).await?;
        within(READ_TIMEOUT, self.sender.send_request(request)).await
    }

    pub fn text(&mut self) -> io::Result<String> {
        io::read_to_string(self)
    }

    /// The next record of a RecordIO body, or `None` at its end.
    pub fn next_event(&mut self) -> io::Result<Option<Json>> {
        reckon_wire::recordio::read(self)
    }

    /// Lets another thread shut the connection down.
    pub fn socket(&self) -> &std::net::TcpStream {
        &self.socket
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty()
            && let Some(body) = &mut self.body
        {
            match RUNTIME
                .block_on(within(READ_TIMEOUT, async { body.frame().await.transpose() }))?
            {
                Some(frame) => self.unread = frame.into_data().unwrap_or_default(),
                None => self.body = None,
            }
        }
        (&mut self.unread).reader().read(buffer)
    }
}

pub(crate) async fn within<T, E: Error + Send + Sync + 'static>(
    limit: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> io::Result<T> {
    let result = tokio::time::timeout(limit, work).await.map_err(|_| io::ErrorKind::TimedOut)?;
    result.map_err(io::Error::other)
}
