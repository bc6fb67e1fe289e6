//! Replays the journals of a real run through the protocol's functions, and judges every step.
//!
//! The master's journal sets the pace. An agent is replayed only as far as the message that the
//! master takes next, so the nodes are always in states that one run of the model could have at
//! once, whatever their clocks say. `docs/audit.md` lists what is checked.

mod agent_node;
mod jointly;
mod links;
mod log;
mod master_node;
mod segments;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reckon_journal::{Event, Snapshot};
use reckon_protocol::ids::{AgentId, Session};
use reckon_protocol::master;

use agent_node::AgentReplay;
use links::Links;
pub use log::{Assumption, Failure, Place, Replayed, Report, Rule, Sent};
use log::{Log, Stop};
use master_node::MasterReplay;
use segments::{Item, Journal};

/// Input that cannot be audited.
#[derive(Debug)]
pub struct AuditError {
    pub path: PathBuf,
    pub cause: String,
}

impl AuditError {
    fn new(path: &Path, cause: impl ToString) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Audits all journals under `directory`, up to the first step that fails.
pub fn audit(directory: &Path) -> Result<Report, AuditError> {
    let journals = segments::find(directory)?;
    let log = replay(&journals, Log::new(u64::MAX))?;
    // Sums over the whole cluster are taken only now and then, so the step that broke one is
    // found by going through that stretch again.
    let Some(since) = log.broken_since else { return Ok(log.report) };
    Ok(replay(&journals, Log::new(since))?.report)
}

fn replay(journals: &[Journal], log: Log) -> Result<Log, AuditError> {
    let mut auditor =
        Auditor { master: None, agents: BTreeMap::new(), links: Links::default(), log };
    match auditor.open(journals).and_then(|()| auditor.run()) {
        Ok(()) => {}
        Err(Stop::Broken(place)) => auditor.log.fail(place),
        Err(Stop::Unreadable(error)) => return Err(error),
    }
    Ok(auditor.log)
}

struct Auditor {
    master: Option<MasterReplay>,
    agents: BTreeMap<AgentId, AgentReplay>,
    links: Links,
    log: Log,
}

impl Auditor {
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
        let record = match master.journal.next(&mut self.log)? {
            Some(Item::Record(record)) => record,
            Some(Item::Start(header, join)) => {
                master.start(*header, join, &mut self.links, &mut self.log)?;
                return Ok(true);
            }
            None => {
                master.judge_sums(&mut self.log);
                return self.log.verdict(|| master.journal.place()).map(|()| false);
            }
        };
        if let Event::Master(master::Input::FromAgent { agent, session, .. }) = record.event {
            self.catch_up(agent, session)?;
        }
        let Self { master: Some(master), agents, links, log } = self else { return Ok(false) };
        master.take(record, agents, links, log)?;
        Ok(true)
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
        let Self { master, agents, links, log } = self;
        let Some(agent) = agents.get_mut(&id) else { return Ok(false) };
        match agent.journal.next(log)? {
            Some(Item::Record(record)) => agent.take(record, master.as_mut(), links, log)?,
            Some(Item::Start(header, join)) => agent.start(*header, join, links, log)?,
            None => return Ok(false),
        }
        Ok(true)
    }
}
