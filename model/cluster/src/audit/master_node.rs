//! Replays a master with its allocator.

use std::collections::{BTreeMap, BTreeSet};

use reckon_journal::{Event, Header, MasterNode, Record, Snapshot};
use reckon_protocol::allocator::{self, Call};
use reckon_protocol::check;
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, FrameworkId};
use reckon_protocol::master::{Effect, Input, OperatorCall, Registry};
use reckon_protocol::messages::{FrameworkCall, FrameworkEvent};
use reckon_protocol::outbox::Outbox;

use super::agent_node::AgentReplay;
use super::links::{Links, take_oldest};
use super::segments::{Join, Journal};
use super::{Assumption, AuditError, Log, Replayed, Sent, Stop, jointly};
use crate::properties::books::{self, Books};
use crate::properties::{self, Diary, Judged, Judgement, Property, Step, offers, sorters};

/// How many steps pass between two sums over the whole cluster, for each thing that they read.
const STEPS_PER_ENTRY: u64 = 64;

type Agents = BTreeMap<AgentId, AgentReplay>;

pub struct MasterReplay {
    pub journal: Journal,
    pub node: MasterNode,
    config: Config,
    diaries: BTreeMap<FrameworkId, Diary>,
    /// The agents whose books have changed since master and allocator last had nothing queued.
    unmatched: BTreeSet<AgentId>,
    /// The event at which the sums were last taken.
    summed_at: u64,
}

impl MasterReplay {
    pub fn new(journal: Journal, config: Config, node: MasterNode) -> Self {
        Self {
            journal,
            node,
            config,
            diaries: BTreeMap::new(),
            unmatched: BTreeSet::new(),
            summed_at: 0,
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
        self.judge_sums(log);
        match join {
            Join::Continues => log.add(Assumption::StateFollowsInputs, self.has_led_to(&node)),
            Join::Restarts => {
                log.add(Assumption::StoredBeforeSent, self.has_stored(&node.master.registry))
            }
            Join::AfterGap { .. } => {
                links.resume_master(&header.links);
                self.diaries.clear();
            }
        }
        (self.node, self.config) = (*node, header.config);
        log.verdict(|| self.journal.place())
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

    /// A write that had begun may have lasted, though the master never heard so.
    fn has_stored(&self, recovered: &Registry) -> Judgement {
        let (mut registry, mut writes) =
            (self.node.master.registry.clone(), self.node.writes.iter());
        while registry != *recovered {
            let write = writes.next();
            check!(write.is_some(), "the master recovers another registry than it has written");
            write.into_iter().for_each(|write| registry.apply(write.change.clone()));
        }
        Ok(Judged::Holds)
    }

    pub fn take(
        &mut self,
        record: Record,
        agents: &mut Agents,
        links: &mut Links,
        log: &mut Log,
    ) -> Result<(), Stop> {
        let (touched, sent) = match &record.event {
            Event::Master(input) => {
                self.receive(input, agents, links, log);
                self.step_master(input, agents, links, log)
            }
            Event::Allocator(input) => self.step_allocator(input, log),
            _ => return Err(self.mixed_up()),
        };
        self.unmatched.extend(&touched);
        log.remember(Replayed { place: self.journal.place(), record, agents: touched, sent });
        if self.is_in_step() && log.is_clean() {
            let MasterNode { master, allocator, .. } = &self.node;
            while let Some(agent) = self.unmatched.pop_first() {
                log.add(
                    Property::AllocatorMatchesMaster,
                    books::match_on(agent, allocator, master),
                );
            }
        }
        let entries =
            (1 + self.node.master.agents.len() + self.node.master.frameworks.len()) as u64;
        let due = log.thorough_from.min(self.summed_at + entries * STEPS_PER_ENTRY);
        if log.report.events >= due || !log.is_clean() {
            self.judge_sums(log);
        }
        log.verdict(|| self.journal.place())
    }

    fn is_in_step(&self) -> bool {
        let MasterNode { calls, grants, deferred, .. } = &self.node;
        calls.is_empty() && grants.is_empty() && deferred.is_empty()
    }

    /// What takes a pass over the whole cluster.
    pub fn judge_sums(&mut self, log: &mut Log) {
        let MasterNode { master, allocator, .. } = &self.node;
        let matches = || {
            books::allocator_matches_master(
                &Books::of_allocator(allocator)?,
                &Books::of_master(master)?,
            )
        };
        let judgements = [
            (Property::SortersMatchAllocator, sorters::match_allocator(allocator)),
            (
                Property::AllocatorMatchesMaster,
                if self.is_in_step() { matches() } else { Ok(Judged::Nothing) },
            ),
        ];
        for (property, judgement) in judgements {
            log.broken_since = log.broken_since.or(judgement.is_err().then_some(self.summed_at));
            if !log.has_aborted() {
                log.add(property, judgement);
            }
        }
        self.summed_at = log.report.events;
    }

    fn receive(&mut self, input: &Input, agents: &mut Agents, links: &mut Links, log: &mut Log) {
        let MasterNode { master, grants, writes, deferred, .. } = &mut self.node;
        let in_order = match input {
            Input::Grant { grant, .. } => take_oldest(grants, grant, "the master's grant"),
            Input::RegistryWritten(write) => take_oldest(writes, write, "the registry write"),
            Input::Deferred(call) => take_oldest(deferred, call, "the deferred call"),
            Input::FromAgent { agent, session, message } => {
                if let Some(sender) = agents.get_mut(agent) {
                    let route = format_args!("from {agent} to the master in {session}");
                    let ends = (&mut sender.journal, &self.journal);
                    let stores = links.on(*session).up.receive(message, route, ends, log);
                    sender.has_vouched_for(stores);
                }
                return;
            }
            Input::FromFramework { framework, session, call } => {
                if master.framework_session(*framework) == Some(*session) {
                    self.diaries.entry(*framework).or_default().called(call);
                }
                return;
            }
            _ => return,
        };
        log.add(Assumption::LinksInOrder, in_order);
    }

    fn step_master(
        &mut self,
        input: &Input,
        agents: &Agents,
        links: &mut Links,
        log: &mut Log,
    ) -> (Vec<AgentId>, Sent) {
        let (before, mut out) = (self.node.master.clone(), Outbox::default());
        self.node.master.step(&self.config, input.clone(), &mut out);
        let touched = sorted(
            agents_of_input(input)
                .into_iter()
                .chain(out.effects.iter().filter_map(agent_of_effect)),
        );
        let step = Step { before: &before, input, after: &self.node.master, out: &out };
        log.add_findings(properties::master_step_on(&step, touched.iter().copied()));
        out.effects.iter().for_each(|effect| self.carry_out(effect, agents, links, log));

        let master = &self.node.master;
        for &id in touched.iter().filter(|_| out.failure.is_none()) {
            let (old, Some(new)) = (before.agents.get(&id), master.agents.get(&id)) else {
                continue;
            };
            log.add(Property::OffersValid, offers::are_valid(master, id, new));
            let Some(agent) = agents.get(&id).filter(|it| self.is_joint_with(it)) else { continue };
            let is_new = |old: &_| jointly::promises_more(old, new);
            if old.is_none_or(is_new) {
                log.add(Property::NoDoubleUse, jointly::fit_together(Some(master), &agent.node));
            }
            if old.is_none_or(|old| old.view != new.view || old.versions != new.versions) {
                log.add(
                    Property::AgreeInFlight,
                    jointly::agree_in_flight(Some(master), agent, links),
                );
            }
        }
        (touched, Sent::Master(out.effects))
    }

    /// After a gap in either journal, the two replays need not be at one moment of the run.
    pub fn is_joint_with(&self, agent: &AgentReplay) -> bool {
        self.journal.is_whole && agent.journal.is_whole
    }

    fn carry_out(&mut self, effect: &Effect, agents: &Agents, links: &mut Links, log: &mut Log) {
        match effect {
            Effect::ToAllocator(call) => self.node.calls.push_back(call.clone()),
            Effect::Defer(call) => self.node.deferred.push_back(call.clone()),
            Effect::WriteRegistry(write) => self.node.writes.push_back(write.clone()),
            Effect::ToAgent { agent, session, message } if agents.contains_key(agent) => {
                links.on(*session).down.send(message.clone(), 0);
            }
            Effect::ToFramework { framework, event, .. } => {
                log.add_findings(self.diaries.entry(*framework).or_default().heard(event));
                let agent = agent_of_event(event).and_then(|agent| agents.get(&agent));
                if let Some(agent) = agent.filter(|it| self.is_joint_with(it)) {
                    log.add(Property::StatusTruthful, jointly::is_true(event, agent));
                }
            }
            _ => {}
        }
    }

    fn step_allocator(&mut self, input: &allocator::Input, log: &mut Log) -> (Vec<AgentId>, Sent) {
        let MasterNode { allocator, calls, grants, .. } = &mut self.node;
        let mut touched = Vec::new();
        if let allocator::Input::Call(call) = input {
            log.add(Assumption::LinksInOrder, take_oldest(calls, call, "the allocator's call"));
            touched.extend(agent_of_call(call));
        }
        // Most calls grant nothing, and a copy of the allocator would cost more than they do.
        let before = (!matches!(input, allocator::Input::Call(_))).then(|| allocator.clone());
        let mut out = Outbox::default();
        allocator.step(&self.config, input.clone(), &mut out);
        let step = Step {
            before: before.as_ref().unwrap_or(allocator),
            input,
            after: allocator,
            out: &out,
        };
        log.add_findings(properties::allocator_step(&step));
        for effect in &out.effects {
            if let allocator::Effect::Grant(grant) = effect {
                touched.push(grant.agent);
                grants.push_back(grant.clone());
            }
        }
        let touched = sorted(touched);
        for id in touched.iter().filter(|_| out.failure.is_none()) {
            if let Some(agent) = allocator.agents().get(id) {
                log.add(
                    Property::TotalContainsAllocated,
                    books::total_contains_allocated(*id, agent),
                );
            }
        }
        (touched, Sent::Allocator(out.effects))
    }
}

fn sorted(agents: impl IntoIterator<Item = AgentId>) -> Vec<AgentId> {
    let mut agents = Vec::from_iter(agents);
    agents.sort_unstable();
    agents.dedup();
    agents
}

fn agents_of_input(input: &Input) -> Vec<AgentId> {
    match input {
        Input::FromAgent { agent, .. }
        | Input::AgentClosed { agent, .. }
        | Input::AgentTimedOut(agent)
        | Input::FromOperator {
            call: OperatorCall::Apply { agent, .. } | OperatorCall::RemoveAgent(agent),
            ..
        } => {
            vec![*agent]
        }
        Input::Grant { grant, .. } => vec![grant.agent],
        Input::FromFramework {
            call: FrameworkCall::Accept { offers, .. } | FrameworkCall::Decline { offers, .. },
            ..
        } => offers.iter().map(|offer| offer.agent).collect(),
        _ => Vec::new(),
    }
}

fn agent_of_effect(effect: &Effect) -> Option<AgentId> {
    match effect {
        Effect::ToAllocator(call) | Effect::Defer(call) => agent_of_call(call),
        Effect::ToAgent { agent, .. } | Effect::CloseAgent { agent, .. } => Some(*agent),
        Effect::ToFramework { event, .. } => agent_of_event(event),
        _ => None,
    }
}

fn agent_of_event(event: &FrameworkEvent) -> Option<AgentId> {
    match event {
        FrameworkEvent::Offer { id, .. } | FrameworkEvent::Rescind(id) => Some(id.agent),
        FrameworkEvent::TaskUpdate { agent, .. }
        | FrameworkEvent::OperationUpdate { agent, .. } => *agent,
        _ => None,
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
        _ => None,
    }
}
