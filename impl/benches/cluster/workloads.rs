//! What both systems are timed on. Each workload has the cluster to itself.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reckon::http::client::Endpoint;
use serde_json::json;

use crate::client::{Client, ROLE, scalar};

/// Lets the master finish what came before a timed call.
const REST: Duration = Duration::from_millis(3);
/// The workloads together then reserve at most 200 MB, a thousandth at a time.
const MOST_RESERVATIONS: u32 = 100_000;

fn median_millis(time: Duration, mut sample: impl FnMut() -> Result<Duration>) -> Result<f64> {
    let (began, mut samples) = (Instant::now(), Vec::new());
    while began.elapsed() < time || samples.len() < 5 {
        std::thread::sleep(REST);
        samples.push(sample()?);
    }
    samples.sort();
    Ok(samples[samples.len() / 2].as_secs_f64() * 1000.0)
}

/// From sending REVIVE to having the offer. Mesos runs a cycle at once for this.
pub fn offer_after_revive(master: &Endpoint, time: Duration) -> Result<f64> {
    let mut client = Client::new(master)?;
    median_millis(time, || {
        let began = Instant::now();
        client.call("REVIVE")?;
        let offer = client.next_offer()?;
        let latency = began.elapsed();
        client.decline(&offer).map(|()| latency)
    })
}

/// From one framework's DECLINE to another's having the offer.
pub fn offer_after_decline(master: &Endpoint, time: Duration) -> Result<f64> {
    let (mut holder, mut waiter) = (Client::new(master)?, Client::new(master)?);
    holder.call("REVIVE")?;
    let (mut offer, mut phase) = (holder.next_offer()?, 0.0_f64);
    let mut last_latency = Duration::ZERO;
    median_millis(time, || {
        waiter.call("REVIVE")?;
        // Else each DECLINE would come just after a periodic cycle, which is the worst case.
        phase = (phase + 0.618) % 1.0;
        std::thread::sleep(REST + last_latency.mul_f64(phase));
        let began = Instant::now();
        holder.decline(&offer)?;
        offer = waiter.next_offer()?;
        let latency = began.elapsed();
        last_latency = last_latency.max(latency).min(Duration::from_secs(1));
        std::mem::swap(&mut holder, &mut waiter);
        Ok(latency)
    })
}

/// RESERVEs a second, `batch` to an ACCEPT, each heard to be OPERATION_FINISHED and acknowledged.
pub fn reservations(master: &Endpoint, batch: u32, time: Duration) -> Result<f64> {
    let mut client = Client::new(master)?;
    let mut memory = scalar("mem", 0.001);
    memory["reservations"] = json!([{"type": "DYNAMIC", "role": ROLE}]);
    let (began, mut confirmed) = (Instant::now(), 0);
    while began.elapsed() < time && confirmed < MOST_RESERVATIONS {
        // So that Mesos need not wait for its next periodic cycle.
        if client.offers.is_empty() {
            client.call("REVIVE")?;
        }
        let (offer, goal) = (client.next_offer()?, confirmed + batch);
        let reserve = |number: u32| json!({"type": "RESERVE", "id": {"value": number.to_string()}, "reserve": {"resources": [memory]}});
        client.accept(&offer, (confirmed..goal).map(reserve).collect(), 0)?;
        while confirmed < goal {
            let event = client.next_event()?;
            if let Some(state) = event["update_operation_status"]["status"].get("state") {
                ensure!(state == "OPERATION_FINISHED", "a reservation has failed: {event}");
                client.framework.acknowledge(&event)?;
                confirmed += 1;
            }
        }
    }
    Ok(f64::from(confirmed) / began.elapsed().as_secs_f64())
}
