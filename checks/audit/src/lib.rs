//! Replays the journals of a real run through the protocol's functions, and judges every step.
//!
//! The master's journal sets the pace. An agent is replayed only as far as the message that the
//! master takes next, so the nodes are always in states that one run of the model could have at
//! once, whatever their clocks say. `docs/audit.md` lists what is checked.

#![warn(clippy::wildcard_enum_match_arm)]

mod agent_node;
pub mod client;
mod links;
mod log;
mod master_node;
mod segments;
mod states;
pub mod stock;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use reckon_journal::{Event, Record, Snapshot};
use reckon_protocol::ids::{AgentId, Session};
use reckon_protocol::master;
use reckon_spec::{Kind, Property, Spec};

use agent_node::AgentReplay;
use links::Links;
pub use log::{AuditError, Failure, Place, Replayed, Report, Sent};
use log::{Changes, Log, Stop, Taken};
use master_node::{Agents, MasterReplay};
use segments::{Item, Journal};
use states::Nodes;

/// How many steps pass between two passes over the whole cluster, for each thing that they read.
const STEPS_PER_ENTRY: u64 = 64;

/// Audits all journals under `directory`, up to the first step that fails, or to the deadline.
pub fn audit(
    directory: &Path,
    properties: &[Property],
    deadline: Option<Instant>,
) -> Result<Report, AuditError> {
    let journals = segments::find(directory)?;
    let binding = properties.iter().copied().filter(|it| it.kind != Kind::Sometimes);
    let spec = Spec::new(&Vec::from_iter(binding));
    let mut first = Auditor::replay(&journals, Log::new(&spec, deadline), u64::MAX)?;
    // Under other handlers a property may fail only because the replay has gone astray. That can
    // show much later, so the journals are replayed to their end with no property.
    let nothing = Spec::new(&[]);
    if first.log.report.failure.is_some() && first.journals().any(|it| it.is_foreign()) {
        let bare = Auditor::replay(&journals, Log::new(&nothing, deadline), u64::MAX)?;
        if bare.is_unconfirmed {
            let Report { failure, .. } = &mut first.log.report;
            let Failure { place, broken, .. } = failure.take().expect("there is one");
            let doubt = format!("{place}: so it is open whether this step breaks {}", broken[0].0);
            first.log.report.gaps = [bare.log.report.gaps, vec![doubt]].concat();
            return Ok(first.log.finish());
        }
    }
    // The whole cluster is judged only now and then, so the step that broke it is found by going
    // through that stretch again.
    let Some(since) = first.broken_since.filter(|_| first.log.report.failure.is_some()) else {
        return Ok(first.log.finish());
    };
    let second = Auditor::replay(&journals, Log::new(&spec, deadline), since)?;
    Ok(if second.log.report.failure.is_some() { second } else { first }.log.finish())
}

struct Auditor<'a> {
    master: Option<MasterReplay>,
    agents: Agents,
    links: Links,
    log: Log<'a>,
    /// The agents whose books have changed since master and allocator last had nothing queued.
    unmatched: BTreeSet<AgentId>,
    /// From this event on, the whole cluster is judged at every step.
    thorough_from: u64,
    /// The event at which it was last judged.
    judged_at: u64,
    /// The last event at which it was right, if it has since been found wrong.
    broken_since: Option<u64>,
    /// Whether today's handlers have parted ways with a journal, or time ran out before its end.
    is_unconfirmed: bool,
}

impl<'a> Auditor<'a> {
    fn replay(journals: &[Journal], log: Log<'a>, thorough_from: u64) -> Result<Self, AuditError> {
        let (master, agents, links, unmatched, judged_at, broken_since, is_unconfirmed) =
            Default::default();
        let mut auditor = Self {
            master,
            agents,
            links,
            log,
            unmatched,
            thorough_from,
            judged_at,
            broken_since,
            is_unconfirmed,
        };
        match auditor.open(journals).and_then(|()| auditor.run()) {
            Ok(()) => {}
            Err(Stop::Broken(place)) => auditor.log.fail(place),
            Err(Stop::OutOfTime(place)) => {
                auditor.log.report.gaps.push(format!("the time was up after {place}"));
                auditor.is_unconfirmed = true;
            }
            Err(Stop::Unreadable(error)) => return Err(error),
        }
        Ok(auditor)
    }

    fn journals(&mut self) -> impl Iterator<Item = &mut Journal> {
        let master = self.master.iter_mut().map(|it| &mut it.journal);
        master.chain(self.agents.values_mut().map(|it| &mut it.journal))
    }

    /// Ends an item. Where other handlers were at work, a broken assumption blames no host.
    fn conclude(&mut self, place: Place, is_foreign: bool) -> Result<(), Stop> {
        if is_foreign && let Some(why) = self.log.excuse() {
            let gap = format!("{place}: today's handlers part ways with the journal: {why}");
            self.log.report.gaps.push(gap);
            self.master.iter_mut().for_each(|it| it.is_astray |= it.journal.is_foreign());
            self.journals().for_each(Journal::distrust);
            self.links.distrust();
            self.is_unconfirmed = true;
        }
        self.log.verdict(place)
    }

    fn open(&mut self, journals: &[Journal]) -> Result<(), Stop> {
        for mut journal in journals.iter().cloned() {
            self.log.report.journals += 1;
            let Some(Item::Start(header, join)) = journal.next(&mut self.log)? else { continue };
            let directory = journal.directory.clone();
            let (node, is_second) = match header.snapshot {
                Snapshot::Master(node) => {
                    self.links.resume_master(&header.links);
                    let replay = MasterReplay::new(journal, header.config, *node);
                    ("a master".to_owned(), self.master.replace(replay).is_some())
                }
                Snapshot::Agent(node) => {
                    self.links.resume_agent(&header.links);
                    let (id, session) = (node.agent.stored.id, header.links.keys().last().copied());
                    let replay = AgentReplay::new(journal, header.config, *node, session, join);
                    (id.to_string(), self.agents.insert(id, replay).is_some())
                }
            };
            if is_second {
                let cause =
                    format!("this is a second journal of {node}; audit one cluster at a time");
                return Err(AuditError::new(&directory, cause).into());
            }
        }
        self.log.report.has_master = self.master.is_some();
        Ok(())
    }

    fn run(&mut self) -> Result<(), Stop> {
        while self.advance_master()? {}
        for agent in Vec::from_iter(self.agents.keys().copied()) {
            while self.advance_agent(agent)? {}
        }
        Ok(())
    }

    /// Returns whether the journal had more.
    fn advance_master(&mut self) -> Result<bool, Stop> {
        let Some(master) = &mut self.master else { return Ok(false) };
        let (item, place) = (master.journal.next(&mut self.log)?, master.journal.place());
        let mut link = None;
        match &item {
            Some(Item::Record(record)) => {
                if let Event::Master(master::Input::FromAgent { agent, session, .. }) = record.event
                {
                    link = Some(session);
                    self.links.is_foreign(link, &master.journal);
                    self.catch_up(agent, session)?;
                }
            }
            Some(Item::Start(..)) | None => self.judge_cluster(),
        }
        let Self { master: Some(master), agents, links, log, .. } = self else { return Ok(false) };
        let (has_more, is_foreign) = (item.is_some(), links.is_foreign(link, &master.journal));
        match item {
            // That has shown while the agent caught up.
            Some(Item::Record(_)) if master.is_astray => {}
            Some(Item::Record(record)) => {
                let taken = master.take(&record, agents, links, log)?;
                master.journal.follow_step(log);
                self.unmatched.extend(taken.changes.keys());
                self.judge_step(place.clone(), record, taken);
                self.judge_books();
            }
            Some(Item::Start(header, join)) => master.start(*header, join, links, log)?,
            None => {}
        }
        self.conclude(place, is_foreign).map(|()| has_more)
    }

    fn judge_step(&mut self, place: Place, record: Record, Taken { changes, sent }: Taken) {
        let nodes =
            Nodes { master: self.master.as_ref(), agents: &self.agents, links: &self.links };
        changes.iter().for_each(|(&id, changes)| nodes.judge_agent(id, changes, &mut self.log));
        self.log.remember(Replayed { place, record, agents: changes.into_keys().collect(), sent });
    }

    fn judge_books(&mut self) {
        let Self { master: Some(master), agents, links, log, .. } = self else { return };
        if master.is_in_step() && log.is_clean() {
            let nodes = Nodes { master: Some(master), agents, links };
            while let Some(agent) = self.unmatched.pop_first() {
                nodes.judge_agent(agent, &Changes { books: true, ..Changes::default() }, log);
            }
        }
        let master = &master.node.master;
        let entries = (1 + master.agents.len() + master.frameworks.len()) as u64;
        let due = self.thorough_from.min(self.judged_at + entries * STEPS_PER_ENTRY);
        if log.report.events >= due || !log.is_clean() {
            self.judge_cluster();
        }
    }

    fn judge_cluster(&mut self) {
        if self.master.as_ref().is_some_and(|it| it.is_astray) {
            return;
        }
        let nodes =
            Nodes { master: self.master.as_ref(), agents: &self.agents, links: &self.links };
        if !nodes.judge_cluster(&mut self.log) {
            self.broken_since.get_or_insert(self.judged_at);
        }
        self.judged_at = self.log.report.events;
    }

    /// Replays the agent until it has sent what the master takes next on this connection.
    fn catch_up(&mut self, agent: AgentId, session: Session) -> Result<(), Stop> {
        if !self.agents.contains_key(&agent) {
            self.log.report.absent_agents.insert(agent);
            return Ok(());
        }
        while self.agents[&agent].latest_session <= session
            && !self.links.on(session).up.has_next()
            && self.advance_agent(agent)?
        {}
        Ok(())
    }

    /// Returns whether the journal had more.
    fn advance_agent(&mut self, id: AgentId) -> Result<bool, Stop> {
        let Self { master, agents, links, log, .. } = self;
        let Some(agent) = agents.get_mut(&id) else { return Ok(false) };
        let (item, place) = (agent.journal.next(log)?, agent.journal.place());
        let is_foreign = links.is_foreign(agent.session, &agent.journal);
        match item {
            Some(Item::Record(record)) => {
                let taken =
                    agent.take(&record, master.as_mut().map(|it| &mut it.journal), links, log)?;
                agent.journal.follow_step(log);
                self.judge_step(place.clone(), record, taken);
            }
            Some(Item::Start(header, join)) => agent.start(*header, join, links, log)?,
            None => return Ok(false),
        }
        self.conclude(place, is_foreign).map(|()| true)
    }
}
