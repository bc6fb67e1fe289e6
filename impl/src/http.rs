//! HTTP as the master's and the agent's servers both need it, and a small client.

pub mod client;
pub mod framework;
mod guard;
pub(crate) mod stream;

use std::fmt::Display;
use std::io::Read;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use reckon_protocol::ids::TaskId;
use reckon_wire::{JSON, drop_nulls};
use serde_json::Value as Json;
use tokio::net::{TcpListener, TcpStream};

pub(crate) use guard::{Principal, guarded, is_loopback_host};

const MAX_BODY_BYTES: usize = 4 << 20;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// A status and its cause.
#[derive(Debug)]
pub(crate) struct Refusal(pub StatusCode, pub String);

/// What a request came on.
pub(crate) struct Connection {
    pub client: SocketAddr,
    pub server: SocketAddr,
    /// The executor that is known to have opened it.
    pub executor: OnceLock<TaskId>,
}

pub(crate) type Reply<T = Response> = Result<T, Refusal>;

pub(crate) fn bad_request(cause: impl Display) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, cause.to_string())
}

pub(crate) fn not_supported(what: impl Display) -> Refusal {
    reckon_wire::Error::NotSupported(what.to_string()).into()
}

impl From<reckon_wire::Error> for Refusal {
    fn from(error: reckon_wire::Error) -> Self {
        let status = match error {
            reckon_wire::Error::Invalid(_) => StatusCode::BAD_REQUEST,
            reckon_wire::Error::NotSupported(_) => StatusCode::NOT_IMPLEMENTED,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        // The cause may quote the caller, and must not be taken for a page.
        (self.0, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], self.1).into_response()
    }
}

pub(crate) fn json_response(json: &Json) -> Response {
    ([(header::CONTENT_TYPE, JSON)], json.to_string()).into_response()
}

pub(crate) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Reads a call in any spelling that Mesos takes.
pub(crate) async fn read_call(headers: &HeaderMap, body: Body) -> Reply<Json> {
    let mut call = read_json(headers, body).await?;
    reckon_wire::spelling::normalize(&mut call);
    Ok(call)
}

/// Reads a JSON object. A web page cannot send this content type to another origin.
pub(crate) async fn read_json(headers: &HeaderMap, body: Body) -> Reply<Json> {
    let content_type = header_text(headers, "content-type");
    let content_type = content_type.ok_or_else(|| bad_request("a call needs a Content-Type"))?;
    if content_type != JSON {
        let cause = format!("`{content_type}` is not supported: the Content-Type must be {JSON}");
        return Err(Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause));
    }
    let too_large = || {
        let cause = format!("a body may have at most {MAX_BODY_BYTES} bytes");
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, cause)
    };
    let length = header_text(headers, "content-length").and_then(|it| it.parse::<u64>().ok());
    if length.is_some_and(|length| length > MAX_BODY_BYTES as u64) {
        return Err(too_large());
    }
    let bytes = tokio::time::timeout(REQUEST_TIMEOUT, axum::body::to_bytes(body, MAX_BODY_BYTES))
        .await
        .map_err(|_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into()))?
        .map_err(|_| too_large())?;
    let bytes = match header_text(headers, "content-encoding") {
        Some("gzip") => unzip(&bytes)?.ok_or_else(too_large)?.into(),
        _ => bytes,
    };
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    // serde_json refuses nesting deeper than 127.
    let mut json: Json = serde_json::from_slice(bytes)
        .map_err(|error| bad_request(format!("the body is not JSON: {error}")))?;
    if !json.is_object() {
        return Err(bad_request("the body must be a JSON object"));
    }
    drop_nulls(&mut json);
    Ok(json)
}

/// `None` if it grows past the limit.
fn unzip(bytes: &[u8]) -> Reply<Option<Vec<u8>>> {
    let mut plain = Vec::new();
    let read =
        flate2::read::GzDecoder::new(bytes).take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut plain);
    read.map_err(|error| bad_request(format!("the body is not gzip: {error}")))?;
    Ok((plain.len() <= MAX_BODY_BYTES).then_some(plain))
}

pub(crate) fn require_json_accepted(headers: &HeaderMap) -> Reply<()> {
    let mut ranges = header_text(headers, "accept").unwrap_or(JSON).split(',');
    let allows_json = |range: &str| {
        let range = range.split(';').next().unwrap_or_default().trim();
        [JSON, "application/*", "*/*"].iter().any(|known| known.eq_ignore_ascii_case(range))
    };
    if ranges.any(allows_json) {
        return Ok(());
    }
    let cause =
        format!("Accept must allow {JSON}; any other answer, protobuf too, is not supported");
    Err(Refusal(StatusCode::NOT_ACCEPTABLE, cause))
}

pub(crate) async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listen = || {
        let socket = match address {
            SocketAddr::V4(_) => tokio::net::TcpSocket::new_v4(),
            SocketAddr::V6(_) => tokio::net::TcpSocket::new_v6(),
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        // After a failover, every agent connects at once.
        socket.listen(4096)
    };
    listen().with_context(|| format!("cannot listen on {address}; --port chooses another port"))
}

pub(crate) async fn serve(listener: TcpListener, router: Router) {
    loop {
        let socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(200)).await;
                continue;
            }
        };
        socket.set_nodelay(true).ok();
        tokio::spawn(serve_connection(socket, router.clone()));
    }
}

/// Only the first request has to come in time. Some clients fail if an idle connection is closed.
async fn serve_connection(socket: TcpStream, router: Router) {
    let Ok((client, server)) = socket.peer_addr().and_then(|it| Ok((it, socket.local_addr()?)))
    else {
        return;
    };
    let ends = Arc::new(Connection { client, server, executor: OnceLock::new() });
    let (has_asked, service) = (AtomicBool::new(false), TowerToHyperService::new(router));
    let service = service_fn(|mut request: hyper::Request<_>| {
        request.extensions_mut().insert(ends.clone());
        has_asked.store(true, Ordering::Relaxed);
        service.call(request)
    });
    let mut builder = hyper::server::conn::http1::Builder::new();
    // Mesos writes `Mesos-Stream-Id`, and not every client ignores the case.
    let connection =
        builder.title_case_headers(true).serve_connection(TokioIo::new(socket), service);
    let mut connection = std::pin::pin!(connection.with_upgrades());
    let is_open = tokio::time::timeout(REQUEST_TIMEOUT, &mut connection).await.is_err();
    if is_open && has_asked.load(Ordering::Relaxed) {
        connection.await.ok();
    }
}
