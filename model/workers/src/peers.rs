//! The other processes. Timely would connect them itself, but it waits for ever, prints as it does,
//! and takes any caller for a peer.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once, OnceLock};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks};

use crate::Lost;
use crate::link::{Link, Watched};

const PAUSE: Duration = Duration::from_millis(20);
/// For a caller to say who it is, and for a peer to hang up in turn.
const REPLY: Duration = Duration::from_secs(5);
const LONGEST_GREETING: u64 = 1 << 16;

/// What must be the same for two runs to be parts of one, each thing by its name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity(pub Vec<(String, String)>);

impl Identity {
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.0.push((name.to_owned(), value.to_string()));
        self
    }

    /// How the other one differs, as in `another build (b, not a)`.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let differs = self.0.iter().zip(&other.0).find(|(ours, theirs)| ours != theirs);
        match differs {
            Some(((name, ours), (_, theirs))) => {
                Some(format!("another {name} ({}, not {ours})", theirs.escape_debug()))
            }
            None => (self != other).then(|| "another build".to_owned()),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Greeting {
    process: usize,
    threads: usize,
    identity: Identity,
}

/// They serve one call of [`run`](crate::run).
pub struct Peers {
    pub process: usize,
    /// Timely needs the same number in each process, so this is the least that any asked for.
    pub threads: usize,
    pub(crate) patience: Duration,
    /// In the order of the processes.
    links: Vec<Arc<Link>>,
    started: Once,
}

impl Peers {
    /// Listens on this process's address, and calls those before it. `patience` is how long to wait
    /// for the others, now and in each round. An error of kind `TimedOut` means that one never came.
    pub fn meet(
        addresses: &[SocketAddr],
        process: usize,
        threads: usize,
        identity: Identity,
        patience: Duration,
    ) -> io::Result<Self> {
        let identity = identity.with("number of processes", addresses.len());
        let (ours, started) = (Greeting { process, threads, identity }, Instant::now());
        let listener = TcpListener::bind(addresses[process]).map_err(|error| {
            io::Error::other(format!("cannot listen on {}: {error}", addresses[process]))
        })?;
        listener.set_nonblocking(true)?;
        let mut met = Vec::<(TcpStream, Greeting)>::new();
        // A refusal waits until all have met, so that each of them hears of it.
        while let Some(awaited) = (0..addresses.len())
            .find(|&it| it != process && met.iter().all(|known| known.1.process != it))
        {
            let left = patience.saturating_sub(started.elapsed());
            let greeted = if left.is_zero() {
                refuse_strangers(&ours, &met)?;
                let (address, seconds) = (addresses[awaited], patience.as_secs());
                let why = format!("process {awaited} at {address} did not come within {seconds} s");
                return Err(io::Error::new(io::ErrorKind::TimedOut, why));
            } else if awaited < process {
                let called = TcpStream::connect_timeout(&addresses[awaited], REPLY);
                called.and_then(|socket| greet(socket, &ours, left))
            } else {
                listener.accept().and_then(|(socket, _)| greet(socket, &ours, REPLY))
            };
            greeted.map_or_else(|_| sleep(PAUSE), |it| met.push(it));
        }
        refuse_strangers(&ours, &met)?;
        met.sort_by_key(|it| it.1.process);
        let threads = met.iter().map(|it| it.1.threads).fold(threads, usize::min).max(1);
        let links = met.into_iter().map(|(socket, it)| Link::new(socket, it.process).into());
        Ok(Self { process, threads, patience, links: links.collect(), started: Once::new() })
    }

    pub fn bytes_sent(&self) -> u64 {
        self.links.iter().map(|it| it.bytes_sent.load(Relaxed)).sum()
    }

    pub(crate) fn start(&self, loss: &Arc<OnceLock<Lost>>) -> Vec<AllocatorBuilder> {
        assert!(!self.started.is_completed(), "these peers have hung up");
        self.started.call_once(|| {});
        let watched =
            |link: &Arc<Link>| Some(Watched { link: link.clone(), loss: loss.clone(), zeros: 0 });
        let mut sockets = Vec::from_iter(self.links.iter().map(watched));
        sockets.insert(self.process, None);
        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(self.threads, hooks.refill.clone(), None);
        let (builders, threads) =
            initialize_networking_from_sockets(local, sockets, self.process, self.threads, hooks)
                .expect("timely's threads start");
        // To drop them would be to wait for them, and the reader of a broken link never returns.
        std::mem::forget(threads);
        builders.into_iter().map(AllocatorBuilder::Tcp).collect()
    }

    /// Lets the last letters leave first.
    pub(crate) fn hang_up(&self) {
        let started = Instant::now();
        while !self.links.iter().all(|it| it.has_ended()) && started.elapsed() < REPLY {
            sleep(PAUSE);
        }
        self.links.iter().for_each(|it| drop(it.socket.shutdown(Shutdown::Both)));
    }
}

fn greet(socket: TcpStream, ours: &Greeting, wait: Duration) -> io::Result<(TcpStream, Greeting)> {
    socket.set_nonblocking(false)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(wait))?;
    (&socket).write_all((serde_json::to_string(ours)? + "\n").as_bytes())?;
    // Byte by byte, since what follows the line is timely's.
    let mut line = String::new();
    BufReader::with_capacity(1, (&socket).take(LONGEST_GREETING)).read_line(&mut line)?;
    socket.set_read_timeout(None)?;
    Ok((socket, serde_json::from_str(&line)?))
}

fn refuse_strangers(ours: &Greeting, met: &[(TcpStream, Greeting)]) -> io::Result<()> {
    let mut numbers = vec![ours.process];
    for (_, Greeting { process, identity, .. }) in met {
        if let Some(difference) = ours.identity.difference(identity) {
            return Err(io::Error::other(format!("process {process} has {difference}")));
        } else if numbers.contains(process) {
            return Err(io::Error::other(format!("two processes have the number {process}")));
        }
        numbers.push(*process);
    }
    Ok(())
}
