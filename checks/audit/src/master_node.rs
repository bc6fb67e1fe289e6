//! Replays a master with its allocator.

use std::collections::BTreeMap;

use reckon_journal::{Event, Header, MasterNode, Record, Snapshot};
use reckon_protocol::allocator::{self, Allocator, Call};
use reckon_protocol::check;
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, FrameworkId};
use reckon_protocol::master::{AgentRecord, Effect, Input, Registry, RegistryChange};
use reckon_protocol::messages::FrameworkEvent;
use reckon_protocol::outbox::Outbox;
use reckon_spec::events::Event as Seen;
use reckon_spec::history::{FrameworkHistory, MasterHistory};
use reckon_spec::projections::Claims;
use reckon_spec::steps::{ActorStep, MasterStep};
use reckon_spec::{Judged, Judgement};

use crate::agent_node::AgentReplay;
use crate::links::{Links, take_oldest};
use crate::log::{Assumption, AuditError, Changes, Log, Sent, Stop, Taken};
use crate::segments::{Join, Journal};

pub type Agents = BTreeMap<AgentId, AgentReplay>;

pub struct MasterReplay {
    pub journal: Journal,
    pub node: MasterNode,
    pub config: Config,
    /// As if no time passed between the master and a framework.
    pub frameworks: BTreeMap<FrameworkId, FrameworkHistory>,
    pub history: MasterHistory,
    /// Whether the replay has parted ways with the journal since the last snapshot.
    pub is_astray: bool,
    /// Until its first step, a new master has told its allocator nothing.
    has_stepped: bool,
    /// All that it has had, the latest aside.
    registries: Vec<Registry>,
}

impl MasterReplay {
    pub fn new(journal: Journal, config: Config, node: MasterNode) -> Self {
        Self {
            history: MasterHistory::implied_by(&node.master),
            journal,
            node,
            config,
            frameworks: BTreeMap::new(),
            is_astray: false,
            has_stepped: false,
            registries: Vec::new(),
        }
    }

    pub fn start(
        &mut self,
        header: Header,
        join: Join,
        links: &mut Links,
        log: &mut Log,
    ) -> Result<(), Stop> {
        let Snapshot::Master(node) = header.snapshot else { return Err(self.mixed_up()) };
        self.has_stepped &= matches!(join, Join::Continues);
        match join {
            Join::Continues => log.add(Assumption::StateFollowsInputs, self.has_led_to(&node)),
            Join::Restarts => {
                for history in self.frameworks.values_mut() {
                    log.spec.framework_step(Seen::Disconnects, history);
                }
                let recovered = self.recover(&node.master.registry, log);
                log.add(Assumption::StoredBeforeSent, recovered)
            }
            Join::AfterGap { .. } => {
                links.resume_master(&header.links);
                self.history = MasterHistory::implied_by(&node.master);
                self.frameworks.clear();
            }
        }
        (self.node, self.config, self.is_astray) = (*node, header.config, false);
        Ok(())
    }

    fn mixed_up(&self) -> Stop {
        AuditError::new(
            &self.journal.place().path,
            "a master's journal has something of an agent's",
        )
        .into()
    }

    fn has_led_to(&self, snapshot: &MasterNode) -> Judgement {
        let parts = [
            ("the master", self.node.master == snapshot.master),
            ("the allocator", self.node.allocator == snapshot.allocator),
            ("the queues", self.node == *snapshot),
        ];
        for (part, is_same) in parts {
            check!(is_same, "the snapshot of {part} is not what the inputs before it lead to");
        }
        Ok(Judged::Holds)
    }

    fn recover(&mut self, recovered: &Registry, log: &mut Log) -> Judgement {
        let mut registry = self.node.master.registry.clone();
        self.registries.push(registry.clone());
        // A write that had begun may have lasted, though the master never heard so.
        let mut writes = self.node.writes.iter();
        while registry != *recovered
            && let Some(write) = writes.next()
        {
            registry.apply(write.change.clone());
        }
        if registry == *recovered {
            return Ok(Judged::Holds);
        }
        let knows_all = self.journal.is_whole && self.registries[0] == Registry::default();
        check!(
            !knows_all || self.registries.contains(recovered),
            "the master recovers a registry that it has never written"
        );
        let why = "the master starts from an earlier registry, as after a wipe or a restore";
        log.report.gaps.push(format!("{}: {why}", self.journal.place()));
        self.journal.is_whole = false;
        self.frameworks.clear();
        Ok(Judged::Nothing)
    }

    pub fn take(
        &mut self,
        record: &Record,
        agents: &mut Agents,
        links: &mut Links,
        log: &mut Log,
    ) -> Result<Taken, Stop> {
        self.has_stepped = true;
        match &record.event {
            Event::Master(input) => {
                self.receive(input, agents, links, log);
                Ok(self.step_master(input, agents, links, log))
            }
            Event::Allocator(input) => Ok(self.step_allocator(input, log)),
            Event::Agent(_) | Event::Provider(..) | Event::Link(_) => Err(self.mixed_up()),
        }
    }

    pub fn is_in_step(&self) -> bool {
        let MasterNode { calls, grants, deferred, .. } = &self.node;
        self.has_stepped && calls.is_empty() && grants.is_empty() && deferred.is_empty()
    }

    /// After a gap in either journal, the two replays need not be at one moment of the run.
    pub fn is_joint_with(&self, agent: &AgentReplay) -> bool {
        self.journal.is_whole && agent.journal.is_whole
    }

    fn receive(&mut self, input: &Input, agents: &mut Agents, links: &mut Links, log: &mut Log) {
        let MasterNode { master, grants, writes, deferred, .. } = &mut self.node;
        let in_order = match input {
            Input::Grant { grant, .. } => take_oldest(grants, grant, "the master's grant"),
            Input::RegistryWritten(write) => {
                self.registries.push(master.registry.clone());
                take_oldest(writes, write, "the registry write")
            }
            Input::Deferred(call) => take_oldest(deferred, call, "the deferred call"),
            Input::FromAgent { agent, session, message } => {
                if let Some(sender) = agents.get_mut(agent) {
                    let route = format_args!("from {agent} to the master in {session}");
                    let ends = (&mut sender.journal, &self.journal);
                    let link = links.on(*session);
                    link.master_run = self.journal.run;
                    let stores = link.up.receive(message, route, ends, false, log);
                    sender.has_vouched_for(stores);
                }
                return;
            }
            Input::FromFramework { framework, session, call } => {
                if master.framework_session(*framework) == Some(*session) {
                    log.spec.framework_step(
                        Seen::Calls(call),
                        self.frameworks.entry(*framework).or_default(),
                    );
                }
                return;
            }
            Input::FrameworkClosed { framework, session } => {
                if master.framework_session(*framework) == Some(*session) {
                    log.spec.framework_step(
                        Seen::Disconnects,
                        self.frameworks.entry(*framework).or_default(),
                    );
                }
                return;
            }
            Input::Started
            | Input::AgentClosed { .. }
            | Input::AgentTimedOut(_)
            | Input::RemoveFramework(_)
            | Input::FromOperator { .. } => return,
        };
        log.add(Assumption::LinksInOrder, in_order);
    }

    fn step_master(
        &mut self,
        input: &Input,
        agents: &Agents,
        links: &mut Links,
        log: &mut Log,
    ) -> Taken {
        let (before, mut out) = (self.node.master.clone(), Outbox::default());
        self.config.step(&mut self.node.master, input.clone(), &mut out);
        let step = ActorStep { before: &before, input, after: &self.node.master, out: &out };
        let changes_on = |id| {
            let mut changes = Changes { master: true, ..Changes::default() };
            if let (old, Some(new)) = (before.agents.get(&id), step.after.agents.get(&id)) {
                changes.holders = old.is_none_or(|old| promises_more(old, new));
                changes.totals = old.is_none_or(|old| old.view != new.view);
                changes.pools =
                    changes.totals || old.is_none_or(|old| old.versions != new.versions);
            }
            (id, changes)
        };
        let touched = agents_of(&step);
        let mut changes = BTreeMap::from_iter(touched.iter().copied().map(changes_on));
        log.add_findings(
            log.spec.master_step(&step, &touched, &mut self.history),
            out.failure.is_some(),
        );
        for effect in &out.effects {
            match effect {
                Effect::ToAllocator(call) => self.node.calls.push_back(call.clone()),
                Effect::Defer(call) => self.node.deferred.push_back(call.clone()),
                Effect::WriteRegistry(write) => self.node.writes.push_back(write.clone()),
                Effect::ToAgent { agent, session, message } => {
                    if agents.contains_key(agent) {
                        links.on(*session).down.send(message.clone(), 0);
                    }
                }
                Effect::ToFramework { framework, event, .. } => {
                    let history = self.frameworks.entry(*framework).or_default();
                    log.add_findings(log.spec.framework_step(Seen::Hears(event), history), false);
                    if let Some(claims) = Claims::of_event(event) {
                        changes.entry(claims.agent).or_default().claims.push(claims);
                    }
                }
                Effect::CloseAgent { .. }
                | Effect::CloseFramework { .. }
                | Effect::ToOperator { .. } => {}
            }
        }
        Taken { changes, sent: Sent::Master(out.effects) }
    }

    fn step_allocator(&mut self, input: &allocator::Input, log: &mut Log) -> Taken {
        let MasterNode { allocator, calls, grants, .. } = &mut self.node;
        let mut named = None;
        if let allocator::Input::Call(call) = input {
            log.add(Assumption::LinksInOrder, take_oldest(calls, call, "the allocator's call"));
            named = agent_of_call(call);
        }
        let totals = |it: &Allocator| {
            it.agents().get(&named?).map(|it| [it.target.clone(), it.total.clone()])
        };
        // A call grants nothing, and a copy of the allocator would cost more than the call does.
        let is_call = matches!(input, allocator::Input::Call(_));
        let before = (!is_call || log.spec.reads_every_allocator_step()).then(|| allocator.clone());
        let (old_totals, mut out) = (totals(allocator), Outbox::default());
        self.config.step(allocator, input.clone(), &mut out);
        let before = before.as_ref().unwrap_or(allocator);
        let step = ActorStep { before, input, after: &*allocator, out: &out };
        log.add_findings(log.spec.allocator_step(&step), out.failure.is_some());
        grants.extend(step.grants().cloned());
        let totals = old_totals != totals(allocator);
        let touched = named.into_iter().chain(step.grants().map(|grant| grant.agent));
        let changes =
            touched.map(|id| (id, Changes { allocator: true, totals, ..Changes::default() }));
        Taken { changes: changes.collect(), sent: Sent::Allocator(out.effects) }
    }
}

/// Whether the master has a holder of resources that it did not have before.
fn promises_more(old: &AgentRecord, new: &AgentRecord) -> bool {
    let mut holding = new
        .operations
        .changes_since(&old.operations)
        .filter(|(_, it)| it.is_some_and(|it| it.spec.holds.is_some()));
    new.offers.changes_since(&old.offers).any(|(_, offer)| offer.is_some())
        || holding.any(|(id, _)| !old.operations.contains_key(id))
}

/// Those that the input or an effect names.
fn agents_of(step: &MasterStep) -> Vec<AgentId> {
    let named = match step.input {
        Input::FromAgent { agent, .. }
        | Input::AgentClosed { agent, .. }
        | Input::AgentTimedOut(agent) => Some(*agent),
        Input::Grant { grant, .. } => Some(grant.agent),
        Input::RegistryWritten(write) => match write.change {
            RegistryChange::Agent(agent, _) | RegistryChange::Deactivated(agent, _) => Some(agent),
            RegistryChange::Quota(..) | RegistryChange::Weight(..) => None,
        },
        Input::Started
        | Input::FromFramework { .. }
        | Input::FrameworkClosed { .. }
        | Input::RemoveFramework(_)
        | Input::FromOperator { .. }
        | Input::Deferred(_) => None,
    };
    let mut agents = Vec::from_iter(step.out.effects.iter().filter_map(agent_of_effect));
    agents.extend(step.answered_offers().iter().map(|offer| offer.agent).chain(named));
    agents.sort_unstable();
    agents.dedup();
    agents
}

fn agent_of_effect(effect: &Effect) -> Option<AgentId> {
    match effect {
        Effect::ToAllocator(call) | Effect::Defer(call) => agent_of_call(call),
        Effect::ToAgent { agent, .. } | Effect::CloseAgent { agent, .. } => Some(*agent),
        Effect::ToFramework { event, .. } => agent_of_event(event),
        Effect::CloseFramework { .. } | Effect::ToOperator { .. } | Effect::WriteRegistry(_) => {
            None
        }
    }
}

fn agent_of_event(event: &FrameworkEvent) -> Option<AgentId> {
    match event {
        FrameworkEvent::Offer { id, .. } | FrameworkEvent::Rescind(id) => Some(id.agent),
        FrameworkEvent::TaskUpdate { agent, .. }
        | FrameworkEvent::OperationUpdate { agent, .. } => *agent,
        FrameworkEvent::ExecutorLost { agent, .. } | FrameworkEvent::Message { agent, .. } => {
            Some(*agent)
        }
        FrameworkEvent::Subscribed | FrameworkEvent::AgentLost(_) | FrameworkEvent::Error(_) => {
            None
        }
    }
}

fn agent_of_call(call: &Call) -> Option<AgentId> {
    match call {
        Call::AddAgent { agent, .. }
        | Call::RemoveAgent { agent }
        | Call::ActivateAgent { agent }
        | Call::DeactivateAgent { agent }
        | Call::SetTarget { agent, .. }
        | Call::ReplaceTotal { agent, .. }
        | Call::Convert { agent, .. }
        | Call::AddCopies { agent, .. }
        | Call::Recover { agent, .. } => Some(*agent),
        Call::AddFramework { .. }
        | Call::UpdateFramework { .. }
        | Call::RemoveFramework { .. }
        | Call::ActivateFramework { .. }
        | Call::DeactivateFramework { .. }
        | Call::Suppress { .. }
        | Call::Revive { .. }
        | Call::SetQuota { .. }
        | Call::SetWeight { .. }
        | Call::SetPaused(_) => None,
    }
}
