//! Steps the agent and its providers, and carries out their effects.
//!
//! Stores share commits. A `Store` only replaces the value in memory, and messages to the master
//! wait behind it. Any other effect that outlives a crash commits first. So a crash leaves what
//! the model's crash at an earlier effect leaves, with the messages since then lost on the link.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use reckon_journal::{self as journal, AgentNode, Snapshot, Traffic};
use reckon_protocol::agent::{self, Agent, Exit};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, ProviderId, Session, TaskId};
use reckon_protocol::messages::FromAgent;
use reckon_protocol::outbox::Outbox;
use reckon_protocol::provider;
use reckon_protocol::resources::Resources;
use tokio::sync::mpsc::UnboundedSender;

use super::processes::Processes;
use super::retries::Retries;
use super::sandboxes::Sandboxes;
use super::stored::{self, Stored};
use super::volumes::Volumes;
use super::{Event, Events, Settings};
use crate::halt::effects_of;
use crate::storage::{Journal, Store};

const MOST_EVENTS_IN_A_TURN: usize = 256;
/// How long a store that nothing waits for may wait for one that something does.
const LONGEST_DELAY: Duration = Duration::from_millis(50);
/// What a shell gives for a command that it cannot execute.
const CANNOT_START: Exit = Exit::Code(126);

pub struct Host {
    config: Config,
    node: AgentNode,
    /// Inputs that the node's own effects have led to.
    queue: VecDeque<journal::Event>,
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
    retries: Retries,
    has_ended: bool,
}

impl Host {
    pub fn recover(settings: &Settings, events: Events) -> Result<Self> {
        let Settings { work, config, .. } = settings;
        let (stored, store) = stored::open(settings)?;
        let agent = Agent::recover(stored.checkpoint.clone());
        let node = AgentNode { agent, providers: stored.providers.clone() };
        let snapshot = Snapshot::Agent(Box::new(node.clone()));
        let mut queue = VecDeque::from([journal::Event::Agent(agent::Input::Started)]);
        for id in node.providers.keys() {
            let inputs = [provider::Input::Started, provider::Input::Connected];
            queue.extend(inputs.map(|input| journal::Event::Provider(id.clone(), input)));
        }
        Ok(Self {
            config: *config,
            queue,
            journal: Journal::open(work, *config, settings.journal_bytes, snapshot)?,
            store,
            uncommitted_since: None,
            link: None,
            unsent: Vec::new(),
            exited: Vec::new(),
            processes: Processes::open(work, stored.checkpoint.tasks.keys(), events)?,
            sandboxes: Sandboxes::new(work, settings.gc_delay),
            volumes: Volumes::new(work),
            retries: Retries::new(settings.retry_interval),
            has_ended: false,
            node,
            stored,
        })
    }

    pub fn identity(&self) -> (AgentId, Resources) {
        (self.stored.checkpoint.id, self.stored.configured.clone())
    }

    pub fn run(mut self, inbox: &Receiver<Event>) -> Result<()> {
        loop {
            let due = self.retries.take_due(&self.node);
            self.queue.extend(due);
            while let Some(event) = self.queue.pop_front() {
                self.step(event)?;
            }
            self.rest()?;
            if self.has_ended {
                return Ok(());
            }
            self.sandboxes.collect_if_due(&self.stored.checkpoint);
            let commit = self.uncommitted_since.map(|since| since + LONGEST_DELAY);
            let next = self.retries.next_look().min(commit.unwrap_or(self.retries.next_look()));
            let first = inbox.recv_timeout(next.saturating_duration_since(Instant::now()));
            for event in first.into_iter().chain(inbox.try_iter()).take(MOST_EVENTS_IN_A_TURN) {
                self.handle(event)?;
            }
        }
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
        if self.uncommitted_since.take().is_some() {
            self.store.write(&self.stored)?;
        }
        for message in self.unsent.drain(..) {
            self.link.as_ref().map(|(_, sender)| sender.send(message));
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
            Event::FromMaster(message) => {
                self.journal.links.values_mut().for_each(|traffic| traffic.received += 1);
                self.step_agent(agent::Input::FromMaster(message))
            }
            Event::Exited(task, exit) => {
                let spec = self.node.agent.stored.tasks.get(&task).map(|it| &it.spec);
                spec.into_iter().for_each(|spec| self.sandboxes.note_end(spec));
                self.step_agent(agent::Input::TaskExited(task.clone(), exit))?;
                self.exited.push(task);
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
                    self.processes.end_all();
                }
                self.commit()
            }
        }
    }

    fn step(&mut self, event: journal::Event) -> Result<()> {
        match event {
            _ if self.has_ended => Ok(()),
            journal::Event::Agent(input) => self.step_agent(input),
            journal::Event::Provider(id, input) => self.step_provider(&id, input),
            _ => bail!("an agent has queued an input of the master's"),
        }
    }

    fn step_agent(&mut self, input: agent::Input) -> Result<()> {
        self.journal.record(journal::Event::Agent(input.clone()))?;
        let mut out = Outbox::default();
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

        if !matches!(
            effect,
            Effect::Store(_)
                | Effect::ToMaster(_)
                | Effect::ToProvider(..)
                | Effect::PrepareTask(_)
        ) {
            self.commit()?;
        }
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
                self.queue
                    .push_back(journal::Event::Provider(id, provider::Input::FromAgent(message)));
            }
            Effect::PrepareTask(spec) => {
                let input = match self.sandboxes.prepare(&spec, &self.volumes) {
                    Ok(()) => Input::TaskPrepared(spec.id),
                    Err(error) => {
                        self.sandboxes.report(&spec, &error);
                        Input::TaskExited(spec.id, CANNOT_START)
                    }
                };
                self.queue.push_back(journal::Event::Agent(input));
            }
            Effect::StartTask(spec) => {
                let sandbox = self.sandboxes.path_of(&spec);
                if let Err(error) = sandbox.and_then(|it| self.processes.start(&spec, &it)) {
                    self.sandboxes.report(&spec, &error);
                    self.exited.push(spec.id.clone());
                    self.queue
                        .push_back(journal::Event::Agent(Input::TaskExited(spec.id, CANNOT_START)));
                }
            }
            Effect::StopTask(task) => self.processes.stop(task),
            Effect::WatchTask(task) => self.processes.watch(task),
            Effect::MakeVolumes(volumes) => self.volumes.make(&volumes)?,
            Effect::KeepVolumes(volumes) => self.volumes.keep(None, &volumes)?,
            Effect::Exit => {
                tracing::warn!("an operator has removed {} for good", self.stored.checkpoint.id);
                self.has_ended = true;
            }
        }
        Ok(())
    }

    fn step_provider(&mut self, id: &ProviderId, input: provider::Input) -> Result<()> {
        use provider::{Effect, Input};

        self.journal.record(journal::Event::Provider(id.clone(), input.clone()))?;
        let Some(provider) = self.node.providers.get_mut(id) else { bail!("`{id}` is unknown") };
        let mut out = Outbox::default();
        self.config.step(provider, input, &mut out);
        for effect in self.checked("provider", out)? {
            if !matches!(effect, Effect::Store(_) | Effect::ToAgent(_)) {
                self.commit()?;
            }
            match effect {
                Effect::Store(provider) => {
                    self.stored.providers.insert(id.clone(), provider);
                    self.uncommitted_since.get_or_insert_with(Instant::now);
                }
                Effect::ToAgent(message) => {
                    let input = agent::Input::FromProvider(id.clone(), message);
                    self.queue.push_back(journal::Event::Agent(input));
                }
                Effect::ConvertDisk { id: operation, conversion } => {
                    let converted = self.volumes.convert_disk(id, &conversion);
                    let converted = converted.inspect_err(|error| tracing::warn!("{error:#}"));
                    let input =
                        Input::DiskConverted { id: operation, succeeded: converted.is_ok() };
                    self.queue.push_back(journal::Event::Provider(id.clone(), input));
                }
                Effect::MakeVolumes(volumes) => self.volumes.make(&volumes)?,
                Effect::KeepVolumes(volumes) => self.volumes.keep(Some(id), &volumes)?,
            }
        }
        Ok(())
    }
}
