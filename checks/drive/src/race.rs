//! Makes a call cross a grant.
//!
//! No client can hold a grant back inside a master. But each REVIVE starts an allocation, so a burst
//! of them keeps grants on their way while the call arrives.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Barrier;
use std::time::Duration;

use reckon_audit::client::Client;
use reckon_protocol::messages::FrameworkCall;

use crate::clients::{Clients, SCHEDULER, STREAM_ID, post};
use crate::play::Player;
use crate::script::Move;
use crate::{Happening, Stop, survey};

/// The most connections that one framework's bursts take.
const MOST_CONNECTIONS: u64 = 4;
const MOST_REVIVES: u64 = 8;

/// The random choices of one try.
pub struct Timing {
    pub seed: u64,
    /// From 1. The first try has no load and no pauses.
    pub number: u32,
    pub draws: u64,
}

impl Timing {
    fn below(&mut self, limit: u64) -> u64 {
        self.draws += 1;
        let mut hasher = DefaultHasher::new();
        (self.seed, self.number, self.draws).hash(&mut hasher);
        hasher.finish() % limit
    }

    fn pause(&mut self, limit: u64) -> Duration {
        Duration::from_micros(self.below(limit))
    }
}

impl Player<'_, '_> {
    /// Sends a call of the trace: with nobody open to offers, or else amid its racers' bursts.
    pub fn at_its_moment(
        &mut self,
        next: &Move,
        send: impl FnOnce(&mut Clients) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let is_calm = self.timing.number == 1;
        if is_calm || next.racers.is_empty() {
            self.suppress_all()?;
        } else {
            self.decline_strays(None)?;
        }
        let revive = FrameworkCall::Revive(BTreeSet::new());
        // In microseconds, up to about 4 ms. Each order of magnitude is as likely as the next.
        let limit = 16 << self.timing.below(9);
        let mut bursts = Vec::new();
        for &me in next.racers.iter().filter(|_| !is_calm) {
            let Some(stream) = &self.clients.frameworks[&me].stream else { continue };
            for _ in 0..=self.timing.below(MOST_CONNECTIONS) {
                let client = self.clients.driver.client.separate();
                let (pause, length) =
                    (self.timing.pause(limit), 1 + self.timing.below(MOST_REVIVES));
                bursts.push((
                    client,
                    stream.id.clone(),
                    self.clients.json(me, &revive),
                    pause,
                    length,
                ));
            }
        }
        let pause = if is_calm { Duration::ZERO } else { self.timing.pause(limit) };
        let (start, total) = (Barrier::new(bursts.len() + 1), bursts.iter().map(|it| it.4).sum());
        if total > 0 {
            self.clients.note(Happening::Revives(next.racers.clone(), total));
        }
        let sent = std::thread::scope(|scope| {
            for (client, stream, json, pause, length) in &bursts {
                let start = &start;
                scope.spawn(move || {
                    open_connection(client);
                    start.wait();
                    std::thread::sleep(*pause);
                    (0..*length).try_for_each(|_| {
                        post(client, SCHEDULER, &[(STREAM_ID, stream)], json).map(drop)
                    })
                });
            }
            start.wait();
            std::thread::sleep(pause);
            self.clients.step = Some(next.step);
            send(self.clients)
        });
        self.clients.step = None;
        for &me in next.racers.iter().filter(|_| total > 0) {
            self.clients.called(me, &revive);
        }
        sent?;
        if total > 0 { self.suppress_all() } else { Ok(()) }
    }
}

/// Connecting takes longer than the race. If it fails, so does the call that follows.
fn open_connection(client: &Client) {
    survey::get(client, "GET_HEALTH").ok();
}
