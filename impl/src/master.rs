//! The host of a master and its allocator.
//!
//! One task owns the [`Host`]. Requests, links and the registry's writer send it jobs, so each
//! actor takes one input at a time, and each sender's inputs keep their order.

mod agents;
mod cycles;
mod frameworks;
mod listings;
mod metrics;
mod operator;
pub(crate) mod pages;
mod registry;
mod routes;
mod scheduler;
mod steps;
mod task_log;
mod timeouts;
mod usage;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::http::StatusCode;
use reckon_journal::{MasterNode, Snapshot};
use reckon_protocol::allocator::{self, Allocator, Filter};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, FrameworkId, Session};
use reckon_protocol::master::{self, Input, Master, OperatorReply};
use reckon_wire::credentials::Credentials;
use reckon_wire::strictness::Strictness;
use tokio::sync::{mpsc, oneshot};

use crate::clock;
use crate::halt::Halt;
use crate::http::stream::{EventStream, HEARTBEAT_INTERVAL};
use crate::http::{self, Refusal, Reply};
use crate::storage::{self, Journal};
use crate::timers::{Deadlines, Timers};
use cycles::Cycles;

/// Jobs that share one cycle and one write of each subscriber's offers.
const MOST_JOBS_IN_A_TURN: usize = 64;

pub struct Settings {
    pub address: SocketAddr,
    pub hostname: String,
    pub work: PathBuf,
    pub config: Config,
    pub credentials: Option<Credentials>,
    pub journal_bytes: u64,
    pub allocation_interval: Duration,
    pub agent_timeout: Duration,
    pub strictness: Strictness,
}

struct Host {
    settings: Settings,
    started: Duration,
    node: MasterNode,
    journal: Journal,
    cycles: Cycles,
    timeouts: Deadlines<master::Timer>,
    timers: Timers<Timer>,
    /// With more timers than this, those that no longer matter are dropped.
    most_timers: usize,
    /// The first number that this master handed out, which is also its id.
    first_number: u64,
    last_number: u64,
    registry: std::sync::mpsc::Sender<registry::Write>,
    failover_timeouts: registry::FailoverTimeouts,
    tickets: HashMap<u64, oneshot::Sender<OperatorReply>>,
    links: HashMap<Session, agents::Link>,
    linked_agents: BTreeSet<(AgentId, Session)>,
    agents: BTreeMap<AgentId, agents::KnownAgent>,
    subscribers: HashMap<Session, frameworks::Subscriber>,
    /// The subscribers that have had an event in this turn.
    written_to: Vec<Session>,
    frameworks: BTreeMap<FrameworkId, frameworks::KnownFramework>,
    past_frameworks: VecDeque<frameworks::KnownFramework>,
    /// How the call in hand spelled the agents that it names. They may be of its own making.
    spellings: HashMap<AgentId, String>,
    tasks: task_log::TaskLog,
    /// How many of these calls have come.
    accepts: usize,
    declines: usize,
    watchers: Vec<EventStream>,
    /// Once there is one, no actor takes another step.
    failure: Option<anyhow::Error>,
    handle: Handle,
}

enum Timer {
    Filter(Filter),
    Heartbeat(Session),
    WatchersHeartbeat,
}

type Job = Box<dyn FnOnce(&mut Host) + Send>;

#[derive(Clone)]
pub struct Handle(mpsc::UnboundedSender<Job>);

impl Handle {
    fn tell(&self, job: impl FnOnce(&mut Host) + Send + 'static) {
        self.0.send(Box::new(job)).ok();
    }

    async fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Host) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        let (answer, answered) = oneshot::channel();
        self.tell(|host| drop(answer.send(job(host))));
        answered.await.map_err(|_| stopping())?
    }

    /// How many agents have registered, and have reported all their pools since.
    pub async fn ready_agents(&self) -> usize {
        let count = |host: &mut Host| Ok(host.agents.values().filter(|it| it.has_reported).count());
        self.ask(count).await.unwrap_or_default()
    }
}

fn stopping() -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, "the master is stopping".into())
}

/// Returns once it listens.
pub async fn start(mut settings: Settings, halt: Halt) -> Result<(SocketAddr, Handle)> {
    let claim = storage::claim(&settings.work)?;
    let listener = http::listen(settings.address).await?;
    settings.address = listener.local_addr()?;
    let (address, credentials) = (settings.address, settings.credentials.clone());
    let (sender, jobs) = mpsc::unbounded_channel();
    let handle = Handle(sender);
    let host = Host::recover(settings, handle.clone())?;
    tokio::spawn(http::serve(listener, http::guarded(routes::router(handle.clone()), credentials)));
    tokio::spawn(async move {
        let _claim = claim;
        let failure = tokio::spawn(host.run(jobs)).await.unwrap_or_else(Into::into);
        halt.send(Err(failure)).ok();
    });
    Ok((address, handle))
}

impl Host {
    fn recover(settings: Settings, handle: Handle) -> Result<Self> {
        let (stored, registry) = registry::open(&settings.work, handle.clone())?;
        let interval = settings.allocation_interval;
        let node = MasterNode {
            master: Master::new(stored.registry),
            allocator: Allocator::new(allocator::Options {
                interval,
                ..allocator::Options::mesos()
            }),
            calls: VecDeque::new(),
            grants: VecDeque::new(),
            writes: VecDeque::new(),
            deferred: VecDeque::new(),
        };
        let snapshot = Snapshot::Master(Box::new(node.clone()));
        let journal =
            Journal::open(&settings.work, settings.config, settings.journal_bytes, snapshot)?;
        let mut host = Self {
            settings,
            started: clock::now(),
            node,
            journal,
            cycles: Cycles::new(interval),
            timeouts: Deadlines::new(timeouts::PACE),
            timers: Timers::new(),
            most_timers: 0,
            first_number: stored.first_number,
            last_number: stored.first_number,
            registry,
            failover_timeouts: stored.failover_timeouts,
            tickets: HashMap::new(),
            links: HashMap::new(),
            linked_agents: BTreeSet::new(),
            agents: BTreeMap::new(),
            subscribers: HashMap::new(),
            written_to: Vec::new(),
            frameworks: BTreeMap::new(),
            past_frameworks: VecDeque::new(),
            spellings: HashMap::new(),
            tasks: task_log::TaskLog::default(),
            accepts: 0,
            declines: 0,
            watchers: Vec::new(),
            failure: None,
            handle,
        };
        host.step(Input::Started);
        host.timers.start(HEARTBEAT_INTERVAL, Timer::WatchersHeartbeat);
        Ok(host)
    }

    async fn run(mut self, mut jobs: mpsc::UnboundedReceiver<Job>) -> anyhow::Error {
        let mut batch = Vec::new();
        loop {
            self.fire_timers();
            self.fire_timeouts();
            self.run_queues();
            self.finish_events();
            self.guarded(Self::rest_journal);
            if let Some(failure) = self.failure {
                return failure;
            }
            let times =
                [self.timers.next_time(), self.timeouts.next_look(), self.cycles.next_time()];
            let next = times.into_iter().flatten().min().unwrap_or_else(Instant::now);
            let received = jobs.recv_many(&mut batch, MOST_JOBS_IN_A_TURN);
            tokio::time::timeout_at(next.into(), received).await.ok();
            batch.drain(..).for_each(|job| job(&mut self));
        }
    }

    fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) {
        if self.failure.is_none()
            && let Err(failure) = work(self)
        {
            self.failure.get_or_insert(failure);
        }
    }

    fn rest_journal(&mut self) -> Result<()> {
        self.journal.flush()?;
        if self.journal.is_segment_full() {
            self.journal.begin_segment(Snapshot::Master(Box::new(self.node.clone())))?;
        }
        Ok(())
    }

    /// For sessions, frameworks, offers, launches and operations. No master repeats one.
    fn fresh_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn fire_timers(&mut self) {
        let now = Instant::now();
        while let Some(timer) = self.timers.take_due(now) {
            match timer {
                Timer::Filter(filter) => self.expire(filter),
                Timer::Heartbeat(session) => self.heartbeat(session),
                Timer::WatchersHeartbeat => {
                    self.watchers.retain(EventStream::is_open);
                    self.watchers.iter_mut().for_each(EventStream::heartbeat);
                    self.timers.start(HEARTBEAT_INTERVAL, Timer::WatchersHeartbeat);
                }
            }
        }
        if self.timers.len() > self.most_timers {
            self.drop_void_timers();
        }
    }

    /// A filter may be for a year, and be cleared at once.
    fn drop_void_timers(&mut self) {
        let filters: BTreeSet<_> = self.node.allocator.filters().collect();
        self.timers.retain(|timer| match timer {
            Timer::Filter(filter) => filters.contains(filter),
            Timer::Heartbeat(session) => self.subscribers.contains_key(session),
            Timer::WatchersHeartbeat => true,
        });
        self.most_timers = 2 * self.timers.len() + 1024;
    }

    /// Sends an event to the operators who have subscribed. It is made only if there are any.
    fn announce(&mut self, kind: &str, body: impl FnOnce(&Self) -> serde_json::Value) {
        if !self.watchers.is_empty() {
            let event = reckon_wire::tagged(kind, body(self));
            self.watchers.iter_mut().for_each(|watcher| watcher.send(&event));
        }
    }
}
