//! Replays an agent with its providers.

use std::collections::{BTreeMap, VecDeque};

use reckon_journal::{AgentNode, Event, Header, Record, Snapshot};
use reckon_protocol::agent::{Agent, Checkpoint, Effect, Input};
use reckon_protocol::check;
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{ProviderId, Session};
use reckon_protocol::messages::{FromProvider, OperationState, ToAgent, ToOwner};
use reckon_protocol::outbox::Outbox;
use reckon_protocol::provider::{self, Provider};
use reckon_protocol::resources::{Pool, Resources};
use reckon_spec::history::{AgentHistory, OwnerHistory};
use reckon_spec::steps::ActorStep;
use reckon_spec::{Judged, Judgement};

use crate::links::{Links, take_oldest};
use crate::log::{Assumption, AuditError, Changes, Log, Sent, Stop, Taken};
use crate::segments::{Join, Journal};

/// A host commits long before it has this many stores waiting.
const MOST_UNCONFIRMED: usize = 4096;

pub struct AgentReplay {
    pub journal: Journal,
    pub node: AgentNode,
    pub history: AgentHistory,
    pub providers: BTreeMap<ProviderId, ProviderSide>,
    /// What the agent and each provider had when they first appeared.
    pub initial: Resources,
    /// The connection of this run, once there is one.
    pub session: Option<Session>,
    pub latest_session: Session,
    config: Config,
    disk: Disk<Checkpoint, AgentHistory>,
    /// How many stores the node's actors have asked for.
    stores: u64,
}

pub struct ProviderSide {
    pub history: OwnerHistory,
    pub inbound: VecDeque<ToOwner>,
    pub outbound: VecDeque<FromProvider>,
    disk: Disk<Provider, OwnerHistory>,
}

/// What an actor may find after a crash, oldest first: each with its number among the node's
/// stores, and the history that goes with it.
struct Disk<S, H>(VecDeque<(u64, S, H)>);

impl<S: PartialEq + Clone, H: Clone> Disk<S, H> {
    fn new(stored: &S, history: &H) -> Self {
        Self(VecDeque::from([(0, stored.clone(), history.clone())]))
    }

    fn store(&mut self, count: &mut u64, stored: &S, history: &H) {
        *count += 1;
        if self.0.len() == MOST_UNCONFIRMED {
            self.0.pop_front();
        }
        self.0.push_back((*count, stored.clone(), history.clone()));
    }

    fn confirm(&mut self, stores: u64) {
        while self.0.get(1).is_some_and(|(number, ..)| *number <= stores) {
            self.0.pop_front();
        }
    }

    fn history_with(&self, recovered: &S) -> Option<&H> {
        self.0.iter().rfind(|(_, stored, _)| stored == recovered).map(|(.., history)| history)
    }
}

/// It ends the record of an operation. `conversions-apply-once` sees to it that no total changes.
fn is_acknowledgement(event: &Event) -> bool {
    matches!(
        event,
        Event::Agent(Input::FromMaster(ToAgent::ToOwner { message: ToOwner::Acknowledge(_), .. }))
            | Event::Provider(_, provider::Input::FromAgent(ToOwner::Acknowledge(_)))
    )
}

impl ProviderSide {
    fn new(provider: &Provider, earlier: Option<&OwnerHistory>) -> Self {
        let mut history = OwnerHistory::implied_by(&provider.total, &provider.ledger);
        history.applied = earlier.map_or(history.applied, |earlier| earlier.applied.clone());
        let disk = Disk::new(provider, &history);
        Self { history, inbound: VecDeque::new(), outbound: VecDeque::new(), disk }
    }
}

impl AgentReplay {
    pub fn new(
        journal: Journal,
        config: Config,
        node: AgentNode,
        session: Option<Session>,
        join: Join,
    ) -> Self {
        let stored = &node.agent.stored;
        let history = match join {
            Join::AfterGap { restarts: false } => AgentHistory::implied_by(stored),
            Join::AfterGap { .. } | Join::Continues | Join::Restarts => {
                AgentHistory::default().after_crash(stored)
            }
        };
        let providers =
            node.providers.iter().map(|(id, it)| (id.clone(), ProviderSide::new(it, None)));
        let own = stored.target.in_pool(&Pool::Default);
        let totals = node.providers.values().map(|it| &it.total).chain([&own]);
        Self {
            initial: Resources::sum(totals.flatten().cloned()).unwrap_or_default(),
            providers: providers.collect(),
            disk: Disk::new(stored, &history),
            latest_session: session.unwrap_or_default(),
            stores: 0,
            journal,
            node,
            history,
            session,
            config,
        }
    }

    pub fn start(
        &mut self,
        header: Header,
        join: Join,
        links: &mut Links,
        log: &mut Log,
    ) -> Result<(), Stop> {
        let node = match header.snapshot {
            Snapshot::Agent(node) if node.agent.stored.id == self.node.agent.stored.id => *node,
            Snapshot::Agent(_) | Snapshot::Master(_) => return Err(self.mixed_up()),
        };
        match join {
            Join::Continues => log.add(Assumption::StateFollowsInputs, self.has_led_to(&node)),
            Join::Restarts => log.add(Assumption::StoredBeforeSent, self.recover(node)),
            Join::AfterGap { .. } => {
                links.resume_agent(&header.links);
                let session = header.links.keys().last().copied();
                *self = Self::new(self.journal.clone(), header.config, node, session, join);
            }
        }
        self.config = header.config;
        Ok(())
    }

    fn mixed_up(&self) -> Stop {
        let cause =
            format!("{}'s journal has something of another node's", self.node.agent.stored.id);
        AuditError::new(&self.journal.place().path, cause).into()
    }

    fn has_led_to(&self, snapshot: &AgentNode) -> Judgement {
        let agent = self.node.agent.stored.id;
        check!(
            self.node == *snapshot,
            "{agent}: its snapshot is not what the inputs before it lead to"
        );
        Ok(Judged::Holds)
    }

    fn recover(&mut self, node: AgentNode) -> Judgement {
        const LOST: &str =
            "recovers something that it never stored, or less than the master has heard of";
        let stored = &node.agent.stored;
        let earlier =
            self.disk.history_with(stored).filter(|_| node.agent == Agent::recover(stored.clone()));
        check!(earlier.is_some(), "{}: it {LOST}", stored.id);
        self.history = earlier.cloned().unwrap_or_default().after_crash(stored);
        self.disk = Disk::new(stored, &self.history);
        for (id, provider) in &node.providers {
            let earlier = self.providers.get(id).map(|side| side.disk.history_with(provider));
            check!(earlier != Some(None), "{}: {id} {LOST}", stored.id);
            if earlier.is_none() {
                self.initial.add(&provider.total)?;
            }
            self.providers.insert(id.clone(), ProviderSide::new(provider, earlier.flatten()));
        }
        (self.node, self.session) = (node, None);
        Ok(Judged::Holds)
    }

    /// The master has got a message that was sent after this many stores.
    pub fn has_vouched_for(&mut self, stores: u64) {
        self.disk.confirm(stores);
        self.providers.values_mut().for_each(|side| side.disk.confirm(stores));
    }

    pub fn take(
        &mut self,
        record: &Record,
        master: Option<&mut Journal>,
        links: &mut Links,
        log: &mut Log,
    ) -> Result<Taken, Stop> {
        let totals = self.totals();
        let sent = match &record.event {
            Event::Agent(input) => self.step_agent(input, master, links, log)?,
            Event::Provider(id, input) => self.step_provider(id, input, log)?,
            &Event::Link(session) => {
                log.add(Assumption::LinksInOrder, self.connect(session));
                Sent::Nothing
            }
            Event::Master(_) | Event::Allocator(_) => return Err(self.mixed_up()),
        };
        let totals = totals != self.totals() && !is_acknowledgement(&record.event);
        let is_launch = |it: &Effect| matches!(it, Effect::PrepareTask(_));
        let holders = totals || matches!(&sent, Sent::Agent(it) if it.iter().any(is_launch));
        let pools = totals && !self.has_applied_as_foreseen(&record.event);
        let changes = Changes { agent: true, totals, holders, pools, ..Changes::default() };
        Ok(Taken { changes: [(self.node.agent.stored.id, changes)].into(), sent })
    }

    /// Changes with any total of the node, and with the operations that may change one.
    fn totals(&self) -> impl PartialEq + use<> {
        let stored = &self.node.agent.stored;
        let providers = self.node.providers.values();
        let providers =
            providers.map(|it| (it.total.clone(), it.ledger.version, it.ledger.operations.len()));
        (
            [stored.target.clone(), stored.total.clone()],
            stored.ledger.version,
            stored.ledger.operations.len(),
            Vec::from_iter(providers),
        )
    }

    /// `agree-in-flight` has counted this operation in advance, and `conversions-apply-once` has
    /// judged its result. Judging all that still travels again would make a burst quadratic.
    fn has_applied_as_foreseen(&self, event: &Event) -> bool {
        let ledger = &self.node.agent.stored.ledger;
        let Event::Agent(Input::FromMaster(ToAgent::ToOwner { pool: Pool::Default, message })) =
            event
        else {
            return false;
        };
        matches!(message, ToOwner::Apply { spec, version }
            if *version == ledger.version
                && ledger.ended(spec.tag.id).is_some_and(|it| it.status.state == OperationState::Finished))
    }

    fn connect(&mut self, session: Session) -> Judgement {
        let (agent, latest) = (self.node.agent.stored.id, self.latest_session);
        check!(session > latest, "{agent}: it connects in {session}, after {latest}");
        (self.session, self.latest_session) = (Some(session), session);
        Ok(Judged::Holds)
    }

    fn step_agent(
        &mut self,
        input: &Input,
        master: Option<&mut Journal>,
        links: &mut Links,
        log: &mut Log,
    ) -> Result<Sent, Stop> {
        let id = self.node.agent.stored.id;
        let session = self.session.filter(|_| master.is_some());
        if let (Input::FromMaster(message), Some(master)) = (input, master) {
            let session = session.unwrap_or_default();
            let route = format_args!("from the master to {id} in {session}");
            let link = links.on(session);
            let has_restarted = link.master_run != master.run;
            link.down.receive(message, route, (master, &self.journal), has_restarted, log);
        } else if let Input::FromProvider(provider, message) = input {
            let whose = format_args!("{id}: the message from {provider}");
            let in_order = take_oldest(&mut self.side(provider)?.outbound, message, whose);
            log.add(Assumption::LinksInOrder, in_order);
        }
        let (before, mut out) = (self.node.agent.clone(), Outbox::default());
        self.config.step(&mut self.node.agent, input.clone(), &mut out);
        let step = ActorStep { before: &before, input, after: &self.node.agent, out: &out };
        self.history.believe(&step.before.stored, step.input);
        let findings = log.spec.agent_step(&step, out.effects.len(), &mut self.history);
        log.add_findings(findings, out.failure.is_some());
        for effect in &out.effects {
            match effect {
                Effect::Store(stored) => self.disk.store(&mut self.stores, stored, &self.history),
                Effect::ToMaster(message) => session
                    .iter()
                    .for_each(|&it| links.on(it).up.send(message.clone(), self.stores)),
                Effect::ToProvider(to, message) => {
                    self.side(to)?.inbound.push_back(message.clone())
                }
                // The history has followed these.
                Effect::ToExecutor(..)
                | Effect::PrepareTask(_)
                | Effect::StartTask(_)
                | Effect::StopTask(_)
                | Effect::WatchTask(_)
                | Effect::MakeVolumes(_)
                | Effect::KeepVolumes(_)
                | Effect::Exit => {}
            }
        }
        // The steps that are remembered for a trace would otherwise keep every checkpoint alive.
        out.effects.retain(|effect| !matches!(effect, Effect::Store(_)));
        Ok(Sent::Agent(out.effects))
    }

    fn side(&mut self, provider: &ProviderId) -> Result<&mut ProviderSide, Stop> {
        if !self.node.providers.contains_key(provider) {
            return Err(self.mixed_up());
        }
        Ok(self.providers.get_mut(provider).expect("each provider has a side"))
    }

    fn step_provider(
        &mut self,
        id: &ProviderId,
        input: &provider::Input,
        log: &mut Log,
    ) -> Result<Sent, Stop> {
        let (Some(provider), Some(side)) =
            (self.node.providers.get_mut(id), self.providers.get_mut(id))
        else {
            return Err(self.mixed_up());
        };
        if let provider::Input::FromAgent(message) = input {
            let whose = format_args!("{}: the message to {id}", self.node.agent.stored.id);
            log.add(Assumption::LinksInOrder, take_oldest(&mut side.inbound, message, whose));
        }
        let (before, mut out) = (provider.clone(), Outbox::default());
        self.config.step(provider, input.clone(), &mut out);
        let step = ActorStep { before: &before, input, after: provider, out: &out };
        let findings = log.spec.provider_step(&step, out.effects.len(), &mut side.history);
        log.add_findings(findings, out.failure.is_some());
        for effect in &out.effects {
            match effect {
                provider::Effect::Store(stored) => {
                    side.disk.store(&mut self.stores, stored, &side.history)
                }
                provider::Effect::ToAgent(message) => side.outbound.push_back(message.clone()),
                provider::Effect::ConvertDisk { .. }
                | provider::Effect::MakeVolumes(_)
                | provider::Effect::KeepVolumes(_) => {}
            }
        }
        Ok(Sent::Provider(out.effects))
    }
}
