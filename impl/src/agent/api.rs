//! The agent's own HTTP server: its routes, its estimate, and its tasks' output.

use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use axum::Router;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use reckon_protocol::agent::Checkpoint;
use reckon_protocol::resources::json::read_resources;
use reckon_protocol::resources::{ResourceError, Resources, validate_configured};
use reckon_wire::{call_type, tagged};
use rustix::fs::OFlags;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::sync::{oneshot, watch};

use super::files::children;
use super::sandboxes::{OUTPUTS, launch_of, launches_of, open_output};
use super::{Event, Events, executor_api, pages};
use crate::http::{Refusal, Reply, bad_request, json_response, not_supported, read_json};
use crate::link::Hello;

pub const MOST_OUTPUT_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
struct Output {
    framework_id: String,
    task_id: String,
    file: String,
    #[serde(default)]
    offset: u64,
}

#[derive(Clone)]
pub struct Shared {
    pub work: PathBuf,
    pub events: Events,
    /// As of the last commit.
    pub checkpoints: watch::Receiver<Checkpoint>,
    pub hello: watch::Receiver<Hello>,
}

pub fn stopping<E>(_: E) -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, "the agent is stopping".into())
}

pub fn router(shared: Shared) -> Router {
    let routes = Router::new()
        .route("/health", get(async || StatusCode::OK))
        .route("/api/v1", post(call))
        .route("/api/v1/executor", post(executor_api::call))
        .route("/output", get(output))
        .route("/state", get(pages::state))
        .route("/files/read", get(pages::read_file))
        .with_state(shared);
    // That is the name of the agent's process in Mesos, and in its `pid` here.
    routes.clone().nest("/slave(1)", routes)
}

pub fn read_estimate(text: &str) -> Result<Resources, ResourceError> {
    as_estimate(&text.trim().parse()?)
}

fn as_estimate(resources: &Resources) -> Result<Resources, ResourceError> {
    let plain = resources.map(|it| it.with_revocable(false))?;
    validate_configured(&plain)?;
    if plain.iter().any(|it| it.provider().is_some()) {
        return Err(ResourceError::Invalid("a provider's resources cannot be revocable".into()));
    }
    Ok(plain.into_revocable())
}

async fn call(
    State(Shared { events, .. }): State<Shared>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let json = read_json(&headers, body).await?;
    match call_type(&json)? {
        "GET_HEALTH" => Ok(json_response(&tagged("GET_HEALTH", json!({"healthy": true})))),
        "UPDATE_ESTIMATE" => {
            let estimate = match &json["update_estimate"]["resources"] {
                Json::Null => {
                    return Err(bad_request("the call needs `update_estimate.resources`"));
                }
                Json::String(text) => read_estimate(text),
                list => read_resources(list).and_then(|it| as_estimate(&it.value)),
            };
            let (stored, is_stored) = oneshot::channel();
            events.send(Event::Estimate(estimate.map_err(bad_request)?, stored)).ok();
            is_stored.await.map_err(stopping)?;
            Ok(StatusCode::OK.into_response())
        }
        _ => Err(not_supported("on an agent, a call other than GET_HEALTH and UPDATE_ESTIMATE")),
    }
}

async fn output(State(Shared { work, .. }): State<Shared>, Query(wanted): Query<Output>) -> Reply {
    if !OUTPUTS.contains(&&*wanted.file) {
        return Err(bad_request("`file` must be stdout or stderr"));
    }
    let launches =
        launches_of(&work, &wanted.framework_id, &wanted.task_id).map_err(bad_request)?;
    let bytes = read_latest(launches, &wanted.file, wanted.offset);
    let bytes =
        bytes.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "there is no such output".into()))?;
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, bytes).into_response())
}

fn read_latest(launches: PathBuf, name: &str, offset: u64) -> Option<Vec<u8>> {
    let latest = children(&[launches]).into_iter().max_by_key(|path| launch_of(path))?;
    let mut file = open_output(&latest.join(name), OFlags::RDONLY).ok()?;
    file.seek(SeekFrom::Start(offset)).ok()?;
    let mut bytes = Vec::new();
    file.take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
