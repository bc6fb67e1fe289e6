//! Steps the agent and its providers, and carries out their effects.
//!
//! Stores share commits. A `Store` only replaces the value in memory, and messages to the master
//! wait behind it. An effect that starts, stops or deletes something, or tells an executor,
//! commits first. So a crash
//! leaves what the model's crash at an earlier effect leaves, with the messages since then lost on
//! the link, and at most an empty directory more.

mod directories;
mod executors;

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reckon_journal::{self as journal, AgentNode, Snapshot, Traffic, digest};
use reckon_protocol::agent::{self, Agent, Checkpoint, Exit};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{ProviderId, Session, TaskId};
use reckon_protocol::messages::{FromAgent, TaskSpec};
use reckon_protocol::outbox::Outbox;
use reckon_protocol::provider;
use reckon_protocol::resources::Pool;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;

use super::files::{entries, fingerprint};
use super::processes::{self, Processes};
use super::sandboxes::{self, Sandboxes};
use super::stored::{self, Stored};
use super::volumes::Volumes;
use super::{Event, Events, Settings, Step, supervisor, users};
use crate::halt::effects_of;
use crate::http::stream::EventStream;
use crate::link::Hello;
use crate::storage::{Journal, Store};
use crate::timers::Deadlines;

const MOST_EVENTS_IN_A_TURN: usize = 256;
/// How long a store that nothing waits for may wait for one that something does.
const LONGEST_DELAY: Duration = Duration::from_millis(50);
const CANNOT_START: Exit = Exit::Code(supervisor::CANNOT_START as i32);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Retry {
    Agent(agent::Timer),
    Provider(ProviderId, provider::Input),
}

pub struct Host {
    config: Config,
    node: AgentNode,
    /// Inputs that the node's own effects have led to.
    queue: VecDeque<Step>,
    journal: Journal,
    store: Store<Stored>,
    stored: Stored,
    uncommitted_since: Option<Instant>,
    link: Option<(Session, UnboundedSender<FromAgent>)>,
    unsent: Vec<FromAgent>,
    /// Tasks whose exit status must stay on disk until the next commit.
    exited: Vec<TaskId>,
    processes: Processes,
    sandboxes: Sandboxes,
    volumes: Volumes,
    /// Their disks are missing. Each has whether that has been said.
    unstarted_providers: BTreeMap<ProviderId, bool>,
    next_survey: Instant,
    hello: watch::Sender<Hello>,
    retries: Deadlines<Retry>,
    retry_interval: Duration,
    executor_timeout: Duration,
    /// The latest subscription of each executor.
    streams: BTreeMap<TaskId, EventStream>,
    committed: watch::Sender<Checkpoint>,
    has_ended: bool,
}

impl Host {
    pub fn recover(settings: &Settings, address: SocketAddr, events: Events) -> Result<Self> {
        let Settings { work, config, .. } = settings;
        let (mut stored, store) = stored::open(settings)?;
        let agent = Agent::recover(stored.checkpoint.clone());
        let node = AgentNode { agent, providers: stored.providers.clone() };
        let snapshot = Snapshot::Agent(Box::new(node.clone()));
        let journal = Journal::open(work, *config, settings.journal_bytes, snapshot)?;

        let own = stored.checkpoint.target.in_pool(&Pool::Default);
        let resources = own.iter().chain(node.providers.values().flat_map(|it| &it.total));
        let volumes = Volumes::new(work, resources, stored.tombstones.clone())?;
        volumes.warn_of_unknown(node.providers.values())?;
        if !std::mem::replace(&mut stored.has_marked_sandboxes, true) {
            sandboxes::mark_earlier(work);
        }
        if settings.switches_user {
            let mut own = entries(std::slice::from_ref(work));
            own.retain(|it| it.file_stem().is_some_and(|it| it == "state"));
            own.extend([journal::DIRECTORY, processes::DIRECTORY, "lock"].map(|it| work.join(it)));
            let tasks = || volumes.all().map(|(it, _)| it.clone()).chain(sandboxes::marked(work));
            users::open_up(work, own, || tasks().collect())?;
        }
        let hello = Hello {
            id: stored.checkpoint.id,
            hostname: settings.hostname.clone(),
            address,
            configured: stored.configured.clone(),
            directory: Some(digest(fingerprint(work)?.as_bytes())),
            missing_volumes: Default::default(),
        };
        let live = stored.checkpoint.tasks.iter().filter(|(_, task)| task.status.state.is_live());
        let mut host = Self {
            config: *config,
            queue: VecDeque::from([Step::Agent(agent::Input::Started)]),
            journal,
            store,
            uncommitted_since: None,
            link: None,
            unsent: Vec::new(),
            exited: Vec::new(),
            processes: Processes::open(work, live.map(|(id, _)| id), events),
            sandboxes: Sandboxes::new(work, settings.gc_delay, settings.switches_user),
            volumes,
            unstarted_providers: node.providers.keys().map(|id| (id.clone(), false)).collect(),
            next_survey: Instant::now(),
            hello: watch::Sender::new(hello),
            retries: Deadlines::new(settings.retry_interval.min(settings.executor_timeout) / 10),
            retry_interval: settings.retry_interval,
            executor_timeout: settings.executor_timeout,
            streams: BTreeMap::new(),
            committed: watch::Sender::new(stored.checkpoint.clone()),
            has_ended: false,
            node,
            stored,
        };
        host.survey();
        Ok(host)
    }

    /// What to tell the master on connecting.
    pub fn hellos(&self) -> watch::Receiver<Hello> {
        self.hello.subscribe()
    }

    pub fn checkpoints(&self) -> watch::Receiver<Checkpoint> {
        self.committed.subscribe()
    }

    pub fn run(mut self, inbox: &Receiver<Event>) -> Result<()> {
        loop {
            if self.next_survey <= Instant::now() {
                self.survey();
            }
            self.queue_retries();
            self.take_queued_steps()?;
            self.rest()?;
            if self.has_ended {
                return Ok(());
            }
            self.sandboxes.collect_if_due(&self.stored.checkpoint);
            let commit = self.uncommitted_since.map(|since| since + LONGEST_DELAY);
            let times = [commit, self.retries.next_look(), Some(self.sandboxes.next_collection())];
            let next = times.into_iter().flatten().fold(self.next_survey, Instant::min);
            let first = inbox.recv_timeout(next.saturating_duration_since(Instant::now()));
            for event in first.into_iter().chain(inbox.try_iter()).take(MOST_EVENTS_IN_A_TURN) {
                self.handle(event)?;
            }
        }
    }

    fn queue_retries(&mut self) {
        let AgentNode { agent, providers } = &self.node;
        let started =
            providers.iter().filter(|(id, _)| !self.unstarted_providers.contains_key(*id));
        let provided = started
            .flat_map(|(id, it)| it.timers().map(|input| Retry::Provider(id.clone(), input)));
        let set = agent.timers().map(Retry::Agent).chain(provided);
        let timed = |retry| match retry {
            Retry::Agent(agent::Timer::Executor(_)) => (retry, self.executor_timeout),
            Retry::Agent(agent::Timer::Task(..) | agent::Timer::Operation(_))
            | Retry::Provider(..) => (retry, self.retry_interval),
        };
        for retry in self.retries.take_due(set.map(timed)) {
            self.queue.push_back(match retry {
                Retry::Agent(timer) => Step::Agent(timer.input()),
                Retry::Provider(id, input) => Step::Provider(id, input),
            });
        }
    }

    fn take_queued_steps(&mut self) -> Result<()> {
        while let Some(step) = self.queue.pop_front() {
            self.step(step)?;
        }
        Ok(())
    }

    fn rest(&mut self) -> Result<()> {
        self.journal.flush()?;
        let is_overdue = self.uncommitted_since.is_some_and(|it| it.elapsed() >= LONGEST_DELAY);
        if is_overdue || !self.unsent.is_empty() || self.journal.is_segment_full() {
            self.commit()?;
        }
        if self.journal.is_segment_full() {
            self.journal.begin_segment(Snapshot::Agent(Box::new(self.node.clone())))?;
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.journal.flush()?;
        if self.stored.tombstones != *self.volumes.trash.tombstones() {
            self.stored.tombstones = self.volumes.trash.tombstones().clone();
            self.uncommitted_since.get_or_insert_with(Instant::now);
        }
        if self.uncommitted_since.take().is_some() {
            self.store.write(&self.stored)?;
            self.committed.send_replace(self.stored.checkpoint.clone());
        }
        for message in self.unsent.drain(..) {
            self.link.as_ref().map(|(_, sender)| sender.send(message).ok());
        }
        self.exited.drain(..).for_each(|task| self.processes.forget(&task));
        Ok(())
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        if self.has_ended {
            return Ok(());
        }
        match event {
            Event::Connected(session, sender) => {
                self.unsent.clear();
                self.link = Some((session, sender));
                self.journal.links = [(session, Traffic::default())].into();
                self.journal.record(journal::Event::Link(session))?;
                self.step_agent(agent::Input::Connected)
            }
            Event::FromMaster(message) => self.on_master_message(message),
            Event::Exited(task, exit) => {
                let spec = self.node.agent.stored.tasks.get(&task).map(|it| &it.spec);
                spec.into_iter().for_each(|spec| self.sandboxes.note_end(spec));
                self.step_agent(agent::Input::TaskExited(task.clone(), exit))?;
                self.streams.remove(&task);
                self.exited.push(task);
                Ok(())
            }
            Event::FromExecutor(executor, message, stream, answer) => {
                answer.send(self.on_executor_call(executor, message, stream)?).ok();
                Ok(())
            }
            Event::Estimate(estimate, stored) => {
                self.step_agent(agent::Input::Estimate(estimate))?;
                self.commit()?;
                stored.send(()).ok();
                Ok(())
            }
            Event::Quit { ends_tasks } => {
                self.has_ended = true;
                if ends_tasks {
                    self.dismiss_executors()?;
                    self.processes.end_all();
                }
                self.commit()
            }
        }
    }

    fn step(&mut self, step: Step) -> Result<()> {
        if self.has_ended {
            return Ok(());
        }
        match step {
            Step::Agent(input) => self.step_agent(input),
            Step::Provider(id, input) => self.step_provider(&id, input),
        }
    }

    fn step_agent(&mut self, input: agent::Input) -> Result<()> {
        self.journal.record(journal::Event::Agent(input.clone()))?;
        let mut out = Outbox::default();
        self.retries.note_step();
        self.config.step(&mut self.node.agent, input, &mut out);
        let effects = self.checked("agent", out)?;
        effects.into_iter().try_for_each(|effect| self.perform(effect))
    }

    fn checked<E>(&mut self, actor: &str, out: Outbox<E>) -> Result<Vec<E>> {
        if out.failure.is_some() {
            self.journal.flush()?;
        }
        effects_of(actor, out)
    }

    fn perform(&mut self, effect: agent::Effect) -> Result<()> {
        use agent::{Effect, Input};

        match effect {
            Effect::Store(checkpoint) => {
                self.stored.checkpoint = checkpoint;
                self.uncommitted_since.get_or_insert_with(Instant::now);
            }
            Effect::ToMaster(message) => {
                self.journal.links.values_mut().for_each(|traffic| traffic.sent += 1);
                self.unsent.push(message);
            }
            Effect::ToProvider(id, message) => {
                self.queue.push_back(Step::Provider(id, provider::Input::FromAgent(message)));
            }
            Effect::ToExecutor(executor, event) => self.send_to_executor(&executor, &event)?,
            Effect::PrepareTask(spec) => match self.sandboxes.prepare(&spec, &self.volumes) {
                Ok(()) => self.queue.push_back(Step::Agent(Input::TaskPrepared(spec.id))),
                Err(error) => self.fail_to_start(spec, &error),
            },
            Effect::StartTask(spec) => {
                self.commit()?;
                let sandbox = self.sandboxes.open(&spec, &self.volumes, &self.stored.checkpoint);
                let started =
                    sandbox.and_then(|it| self.processes.start(&spec, it, &self.hello.borrow()));
                if let Err(error) = started {
                    self.exited.push(spec.id.clone());
                    self.fail_to_start(spec, &error);
                }
            }
            Effect::StopTask(task) => {
                self.commit()?;
                self.processes.stop(task);
            }
            Effect::WatchTask(task) => self.processes.watch(task),
            Effect::MakeVolumes(volumes) => self.volumes.make(&volumes)?,
            Effect::KeepVolumes(volumes) => {
                self.volumes.keep(None, &volumes);
                self.empty_trash()?;
            }
            Effect::Exit => {
                self.commit()?;
                tracing::warn!("an operator has removed {} for good", self.stored.checkpoint.id);
                self.has_ended = true;
            }
        }
        Ok(())
    }

    fn fail_to_start(&mut self, spec: TaskSpec, error: &anyhow::Error) {
        self.sandboxes.report(&spec, error);
        self.queue.push_back(Step::Agent(agent::Input::TaskExited(spec.id, CANNOT_START)));
        // One of its volumes may have gone missing.
        self.next_survey = Instant::now();
    }

    fn step_provider(&mut self, id: &ProviderId, input: provider::Input) -> Result<()> {
        use provider::{Effect, Input};

        self.journal.record(journal::Event::Provider(id.clone(), input.clone()))?;
        let provider =
            self.node.providers.get_mut(id).with_context(|| format!("`{id}` is unknown"))?;
        let mut out = Outbox::default();
        self.retries.note_step();
        self.config.step(provider, input, &mut out);
        for effect in self.checked("provider", out)? {
            match effect {
                Effect::Store(provider) => {
                    self.stored.providers.insert(id.clone(), provider);
                    self.uncommitted_since.get_or_insert_with(Instant::now);
                }
                Effect::ToAgent(message) => {
                    let input = agent::Input::FromProvider(id.clone(), message);
                    self.queue.push_back(Step::Agent(input));
                }
                Effect::ConvertDisk { id: operation, conversion } => {
                    self.commit()?;
                    let converted =
                        self.volumes.convert_disk(&self.node.providers[id], &conversion);
                    self.empty_trash()?;
                    let converted = converted.inspect_err(|error| tracing::warn!("{error:#}"));
                    let input =
                        Input::DiskConverted { id: operation, succeeded: converted.is_ok() };
                    self.queue.push_back(Step::Provider(id.clone(), input));
                }
                Effect::MakeVolumes(volumes) => self.volumes.make(&volumes)?,
                Effect::KeepVolumes(volumes) => {
                    self.volumes.keep(Some(id), &volumes);
                    self.empty_trash()?;
                }
            }
        }
        Ok(())
    }
}
