//! Rounds of work on the threads of one process or of many. Timely dataflow carries the letters
//! between workers, and finds when none is left. Nothing here is generic in what the letters say, so
//! timely is compiled once.

mod link;
mod peers;
mod worker;

use std::sync::{Arc, OnceLock};

pub use peers::{Identity, Peers};
use timely::communication::{Config, initialize_from};
pub use worker::{Letter, Lost, Round, Turn, Worker};

/// Runs `work` on each worker of this process, and returns the first one's result. With peers, all
/// processes have as many workers as they agreed on, whatever `threads` says.
pub fn run<T: Send + 'static>(
    threads: usize,
    peers: Option<&Peers>,
    work: impl Fn(&mut Worker) -> T + Send + Sync + 'static,
) -> T {
    let loss = Arc::new(OnceLock::new());
    let builders = match peers {
        Some(peers) => peers.start(&loss),
        None if threads == 1 => Config::Thread.try_build().expect(LOCAL).0,
        None => Config::Process(threads).try_build().expect(LOCAL).0,
    };
    let patience = peers.map(|it| it.patience);
    let work = move |channels| work(&mut Worker::new(channels, loss.clone(), patience));
    let results = initialize_from(builders, Box::new(()), work).expect("threads start").join();
    peers.inspect(|it| it.hang_up());
    results.into_iter().next().expect("there is a thread").expect("a worker has panicked")
}

const LOCAL: &str = "threads need no set-up";
