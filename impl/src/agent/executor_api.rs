//! `POST /api/v1/executor`.
//!
//! Common executors send no token. So the agent asks the kernel who has opened the connection, and
//! takes a call only from a process of the executor that the call names.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use reckon_protocol::agent::Checkpoint;
use reckon_protocol::ids::TaskId;
use reckon_protocol::messages::FromExecutor;
use reckon_wire::executor::{self, Call};
use tokio::sync::oneshot;

use super::api::{Shared, stopping};
use super::{Event, orphans, processes};
use crate::http::stream::EventStream;
use crate::http::{Connection, Refusal, Reply, bad_request, read_call, require_json_accepted};

/// The kernel's list of sockets can skip one while others close.
const LOOKS: usize = 3;

pub async fn call(
    State(Shared { work, events, checkpoints, .. }): State<Shared>,
    Extension(connection): Extension<Arc<Connection>>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let call = executor::read_call(&read_call(&headers, body).await?)?;
    let id = named_by(&call, &checkpoints.borrow());
    let id = id.ok_or_else(|| bad_request("this agent runs no such executor"))?;
    if connection.executor.get() != Some(&id) {
        let (directory, ends) = (processes::directory_of(&work, &id), connection.clone());
        let is_own = tokio::task::spawn_blocking(move || is_opened_by(&ends, &directory));
        if !is_own.await.map_err(stopping)? {
            return Err(forbidden("the call does not come from a process of that executor"));
        }
        connection.executor.set(id.clone()).ok();
    }
    let (mut stream, mut response) = (None, StatusCode::ACCEPTED.into_response());
    let Some(message) = call.message else { return Ok(response) };
    if let FromExecutor::Subscribe { .. } = message {
        require_json_accepted(&headers)?;
        let (sender, body, _) = EventStream::open(&headers);
        (stream, response) = (Some(sender), body);
    }
    let (answer, is_subscribed) = oneshot::channel();
    events.send(Event::FromExecutor(id, message, stream, answer)).ok();
    match is_subscribed.await.map_err(stopping)? {
        true => Ok(response),
        false => Err(forbidden("the executor is not subscribed")),
    }
}

fn forbidden(cause: &str) -> Refusal {
    Refusal(StatusCode::FORBIDDEN, cause.into())
}

fn named_by(call: &Call, stored: &Checkpoint) -> Option<TaskId> {
    let mut launches = stored.tasks.range(TaskId::launches(call.framework, &call.executor));
    let live = launches.rfind(|(_, task)| task.spec.is_executor() && task.status.state.is_live());
    live.map(|(id, _)| id.clone())
}

fn is_opened_by(connection: &Connection, directory: &Path) -> bool {
    let plain = |it: SocketAddr| (it.ip().to_canonical(), it.port());
    let ends = (plain(connection.client), plain(connection.server));
    let socket = (0..LOOKS).find_map(|_| {
        let mut sockets = [procfs::net::tcp, procfs::net::tcp6]
            .into_iter()
            .flat_map(|list| list().unwrap_or_default());
        sockets.find(|it| (plain(it.local_address), plain(it.remote_address)) == ends)
    });
    socket.is_some_and(|socket| orphans::holds_socket(directory, socket.inode))
}
