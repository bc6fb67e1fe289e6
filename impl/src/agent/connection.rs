//! The agent's end of its link to the master.

use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};

use super::{Event, Events};
use crate::clock;
use crate::halt::Halt;
use crate::http::client::Endpoint;
use crate::link::{self, Hello, Refused};

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Connects again whenever the connection breaks or there is another hello to say, unless the
/// master refuses the agent.
pub async fn keep_up(
    master: Endpoint,
    mut hellos: watch::Receiver<Hello>,
    events: Events,
    halt: Halt,
) {
    let (mut pause, mut has_warned) = (SHORTEST_PAUSE, false);
    loop {
        let hello = hellos.borrow_and_update().clone();
        match link::dial(master.clone(), hello.clone()).await {
            Ok((session, socket)) => {
                let ((sender, outgoing), began) = (mpsc::unbounded_channel(), Instant::now());
                events.send(Event::Connected(session, sender)).ok();
                let deliver = |message| drop(events.send(Event::FromMaster(message)));
                tokio::select! {
                    Ok(()) = hellos.changed() => {}
                    ended = link::carry(socket, outgoing, deliver) => if let Err(error) = ended {
                        tracing::warn!("{} has lost the master: {error}", hello.id);
                    },
                }
                has_warned = false;
                if began.elapsed() > pause {
                    pause = SHORTEST_PAUSE;
                }
            }
            Err(error) if error.is::<Refused>() => return drop(halt.send(Err(error))),
            Err(_) if has_warned => {}
            Err(error) => {
                tracing::warn!("cannot reach the master at {}: {error}; trying on", master.address);
                has_warned = true;
            }
        }
        // At random, so that the agents of a new master do not all come at once.
        tokio::time::sleep(pause.mul_f64((50 + clock::random() % 50) as f64 / 100.0)).await;
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}
