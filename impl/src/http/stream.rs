//! A subscriber's stream of events.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use reckon_wire::recordio;
use serde_json::{Value as Json, json};
use tokio::sync::oneshot;

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(15);
/// A subscriber is disconnected when it has more than this unread, beyond what the sockets hold
/// and beyond twice its largest burst. A burst is queued whole before any of it can be read, and
/// the next may come while it is being read.
const MAX_BACKLOG_BYTES: usize = 16 << 20;

/// The sending end. When it is dropped, the stream ends after what has been sent.
pub struct EventStream {
    backlog: Shared,
    /// Some clients hand on an event only when the next one arrives.
    needs_nudges: bool,
    is_heartbeat_last: bool,
    burst_bytes: usize,
    /// Of the bursts since the backlog was last empty.
    largest_burst_bytes: usize,
}

#[derive(Default)]
struct Backlog {
    records: VecDeque<Bytes>,
    bytes: usize,
    has_ended: bool,
    reader: Option<Waker>,
    /// Dropped when the subscriber has left, or is too slow to be kept.
    _alive: Option<oneshot::Sender<()>>,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Backlog>>);

struct Records(Shared);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Backlog> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Backlog {
    fn wake(&mut self) {
        self.reader.take().into_iter().for_each(Waker::wake);
    }

    fn abandon(&mut self) {
        self.wake();
        *self = Self { has_ended: true, ..Self::default() };
    }
}

impl EventStream {
    /// Also returns the response that carries the events, and what wakes once it no longer does.
    pub fn open(request: &HeaderMap) -> (Self, Response, oneshot::Receiver<()>) {
        // Clients built on this library split the stream into lines, and a record ends in none.
        let client = super::header_text(request, "user-agent");
        let needs_nudges = client.is_some_and(|it| it.starts_with("python-requests/"));
        let (alive, closed) = oneshot::channel();
        let backlog = Backlog { _alive: Some(alive), ..Backlog::default() };
        let backlog = Shared(Arc::new(Mutex::new(backlog)));
        let body = Body::from_stream(Records(backlog.clone()));
        let response = ([(header::CONTENT_TYPE, super::JSON)], body).into_response();
        let stream = Self {
            backlog,
            needs_nudges,
            is_heartbeat_last: true,
            burst_bytes: 0,
            largest_burst_bytes: 0,
        };
        (stream, response, closed)
    }

    pub fn send(&mut self, event: &Json) {
        self.is_heartbeat_last = false;
        let record = Bytes::from(recordio::write(event));
        let mut backlog = self.backlog.lock();
        if backlog.bytes == 0 {
            (self.burst_bytes, self.largest_burst_bytes) = (0, 0);
        }
        if backlog.bytes > MAX_BACKLOG_BYTES + 2 * self.largest_burst_bytes {
            tracing::warn!("disconnecting a subscriber with {} bytes unread", backlog.bytes);
            backlog.abandon();
        }
        if !backlog.has_ended {
            backlog.bytes += record.len();
            self.burst_bytes += record.len();
            self.largest_burst_bytes = self.largest_burst_bytes.max(self.burst_bytes);
            backlog.records.push_back(record);
            backlog.wake();
        }
    }

    pub fn heartbeat(&mut self) {
        self.send(&json!({"type": "HEARTBEAT"}));
        self.is_heartbeat_last = true;
    }

    pub fn is_open(&self) -> bool {
        !self.backlog.lock().has_ended
    }

    /// To be called after the last event for now.
    pub fn end_burst(&mut self) {
        if self.needs_nudges && !self.is_heartbeat_last {
            self.heartbeat();
        }
        self.burst_bytes = 0;
    }
}

impl Drop for EventStream {
    fn drop(&mut self) {
        let mut backlog = self.backlog.lock();
        backlog.has_ended = true;
        backlog.wake();
    }
}

impl futures_core::Stream for Records {
    type Item = Result<Bytes, std::convert::Infallible>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut backlog = self.0.lock();
        if let Some(record) = backlog.records.pop_front() {
            backlog.bytes -= record.len();
            return Poll::Ready(Some(Ok(record)));
        }
        if backlog.has_ended {
            return Poll::Ready(None);
        }
        backlog.reader = Some(context.waker().clone());
        Poll::Pending
    }
}

impl Drop for Records {
    fn drop(&mut self) {
        self.0.lock().abandon();
    }
}
