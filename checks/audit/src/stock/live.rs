//! Reads a live master until its state and its metrics are of one moment.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use reckon_spec::Property;
use reckon_wire::metrics::Metrics;
use reckon_wire::state::State;
use serde_json::json;

use super::gauges::Comparison;
use super::{Judge, Report, moments, quota};
use crate::client::Client;

/// The most that a state or a snapshot of metrics may have.
pub const MAX_BYTES: u64 = 2 << 30;
/// How often the allocator must differ from the master by the same amount. Some of their dealings
/// take more than one message.
const CONFIRMATIONS: usize = 3;
const PAUSE: Duration = Duration::from_millis(100);
/// After this time no further reading begins, but one that may confirm a difference.
const PATIENCE: Duration = Duration::from_secs(2);
const NEVER_STILL: &str = "the master was too busy for that to be confirmed";

/// Makes only the calls GET_STATE and GET_METRICS.
pub fn audit_master(client: &Client, properties: &[Property]) -> io::Result<Report> {
    let started = Instant::now();
    let (mut suspected, mut sightings) = (Vec::new(), 0);
    loop {
        let before = read_metrics(client)?;
        let bytes = read(client, "GET_STATE")?;
        let after = read_metrics(client)?;
        let state = State::read(&bytes).map_err(|why| unreadable("GET_STATE", why))?;
        let comparison = Comparison::new(&state, &after);
        let (differences, is_still) =
            (comparison.differences(), moments::stood_still(&before, &state, &after));
        let is_confirming = is_still && (sightings == 0 || differences == suspected);
        if is_still {
            sightings = if is_confirming { sightings + 1 } else { 1 };
            suspected = differences;
        }
        let is_certain = is_still && (suspected.is_empty() || sightings == CONFIRMATIONS);
        let mut judge = Judge::of_state(&state, properties);
        let is_over = !is_confirming && started.elapsed() > PATIENCE;
        if is_certain || is_over || judge.has_violation() {
            let has_same_limits = before.limits().eq(after.limits());
            quota::judge(&state, &after, (!has_same_limits).then_some(NEVER_STILL), &mut judge);
            comparison.judge((!is_certain).then_some(NEVER_STILL), &mut judge);
            return Ok(judge.finish(&state, Some(&after)));
        }
        std::thread::sleep(PAUSE);
    }
}

pub fn read_state(client: &Client) -> io::Result<State> {
    State::read(&read(client, "GET_STATE")?).map_err(|why| unreadable("GET_STATE", why))
}

/// Mesos limits the rate of `/metrics/snapshot`, but not of this call.
fn read_metrics(client: &Client) -> io::Result<Metrics> {
    Metrics::read(&read(client, "GET_METRICS")?).map_err(|why| unreadable("GET_METRICS", why))
}

fn read(client: &Client, kind: &str) -> io::Result<Vec<u8>> {
    let answer = client.post("/api/v1", &[], &reckon_wire::call(kind, json!({})))?;
    let why = match (answer.status, answer.header("location")) {
        (200, _) => {
            let mut bytes = Vec::new();
            if answer.body.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
                return Err(unreadable(kind, format!("it has more than {MAX_BYTES} bytes")));
            }
            return Ok(bytes);
        }
        (503, _) => return Err(io::Error::other(format!("status 503: {}", answer.excerpt()))),
        (307, Some(leader)) => format!("this master does not lead, and points to {leader}"),
        (401, _) => "status 401: the master wants other credentials; see --credentials".to_owned(),
        (status, _) => format!("status {status}: {}", answer.excerpt()),
    };
    Err(unreadable(kind, why))
}

/// Its kind tells it from a master that is away for now.
fn unreadable(kind: &str, why: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the answer to {kind}: {why}"))
}
