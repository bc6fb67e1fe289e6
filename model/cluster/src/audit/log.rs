//! What an audit has found so far, and the latest steps, from which a failure's trace is cut.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use reckon_journal::{Event, Record};
use reckon_protocol::flaws::Flaw;
use reckon_protocol::ids::AgentId;
use reckon_protocol::{agent, allocator, master, provider};
use reckon_search::{Kind, Verdict};

use super::AuditError;
use crate::properties::{Findings, Judged, Judgement, Property};

const REMEMBERED_STEPS: usize = 4096;
const SHOWN_STEPS: usize = 30;

/// What the proofs take for granted of a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Assumption {
    /// Every input that another actor sent is the oldest that is left on its connection.
    LinksInOrder,
    /// A snapshot is what the inputs before it lead to.
    StateFollowsInputs,
    /// A node recovers something that it stored, and no less than what others have heard of.
    StoredBeforeSent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    Assumption(Assumption),
    Property(Property),
}

impl Rule {
    /// All that an audit judges. A run may stop at any moment, so nothing is judged at quiescence.
    pub fn all() -> impl Iterator<Item = Rule> {
        use Assumption::*;

        let always = Property::ALL.iter().copied().filter(|it| it.kind() == Kind::Always);
        let assumptions = [LinksInOrder, StateFollowsInputs, StoredBeforeSent];
        assumptions.into_iter().map(Rule::Assumption).chain(always.map(Rule::Property))
    }

    pub fn name(self) -> &'static str {
        match self {
            Rule::Assumption(Assumption::LinksInOrder) => "links-in-order",
            Rule::Assumption(Assumption::StateFollowsInputs) => "state-follows-inputs",
            Rule::Assumption(Assumption::StoredBeforeSent) => "stored-before-sent",
            Rule::Property(property) => property.name(),
        }
    }
}

impl From<Assumption> for Rule {
    fn from(assumption: Assumption) -> Self {
        Rule::Assumption(assumption)
    }
}

impl From<Property> for Rule {
    fn from(property: Property) -> Self {
        Rule::Property(property)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub journals: usize,
    pub segments: usize,
    pub events: u64,
    pub flaws: BTreeSet<Flaw>,
    pub has_master: bool,
    /// Those that the master heard from, and whose journals are elsewhere.
    pub absent_agents: BTreeSet<AgentId>,
    /// Why the audit is incomplete.
    pub gaps: Vec<String>,
    /// The rules that had something to judge.
    pub judged: BTreeSet<Rule>,
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub place: Place,
    /// With the reasons.
    pub broken: Vec<(Rule, String)>,
    /// The last steps that concern the same agents, up to the place.
    pub steps: Vec<Replayed>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub path: Arc<Path>,
    /// Counts from 1. The segment's snapshot is 0.
    pub record: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.record {
            0 => write!(formatter, "{}, snapshot", self.path.display()),
            record => write!(formatter, "{}, record {record}", self.path.display()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Replayed {
    pub place: Place,
    pub record: Record,
    /// The agents that it concerns. A step on an agent's node has just that one.
    pub agents: Vec<AgentId>,
    pub sent: Sent,
}

#[derive(Clone, Debug)]
pub enum Sent {
    Nothing,
    Master(Vec<master::Effect>),
    Allocator(Vec<allocator::Effect>),
    Agent(Vec<agent::Effect>),
    Provider(Vec<provider::Effect>),
}

pub(super) enum Stop {
    Broken(Place),
    Unreadable(AuditError),
}

impl From<AuditError> for Stop {
    fn from(error: AuditError) -> Self {
        Stop::Unreadable(error)
    }
}

pub(super) struct Log {
    pub report: Report,
    /// From this event on, the sums over the whole cluster are taken at every step.
    pub thorough_from: u64,
    /// The last event at which those sums were right, if they have since been found wrong.
    pub broken_since: Option<u64>,
    broken: Vec<(Rule, String)>,
    steps: VecDeque<Replayed>,
}

impl Log {
    pub fn new(thorough_from: u64) -> Self {
        let (report, broken, steps) = Default::default();
        Self { report, thorough_from, broken_since: None, broken, steps }
    }

    pub fn add(&mut self, rule: impl Into<Rule>, judgement: Judgement) {
        let rule = rule.into();
        match judgement {
            Ok(Judged::Nothing) => {}
            Ok(Judged::Holds) => drop(self.report.judged.insert(rule)),
            Err(_) if self.broken.iter().any(|(known, _)| *known == rule) => {}
            Err(reason) => self.broken.push((rule, reason.0)),
        }
    }

    pub fn add_findings(&mut self, findings: Findings) {
        for (property, verdict) in findings.verdicts() {
            match verdict {
                Verdict::Holds if property.kind() == Kind::Always => {
                    self.add(*property, Ok(Judged::Holds))
                }
                Verdict::Violated(reason) => self.broken.push(((*property).into(), reason.clone())),
                _ => {}
            }
        }
    }

    pub fn is_clean(&self) -> bool {
        self.broken.is_empty()
    }

    /// A failed check leaves its actor halfway through a step, where nothing else can be judged.
    pub fn has_aborted(&self) -> bool {
        self.broken.iter().any(|(rule, _)| *rule == Property::NoFailedCheck.into())
    }

    /// Ends the audit if anything is broken by now.
    pub fn verdict(&self, place: impl FnOnce() -> Place) -> Result<(), Stop> {
        if self.is_clean() { Ok(()) } else { Err(Stop::Broken(place())) }
    }

    pub fn remember(&mut self, step: Replayed) {
        self.report.events += 1;
        if self.steps.len() == REMEMBERED_STEPS {
            self.steps.pop_front();
        }
        self.steps.push_back(step);
    }

    pub fn fail(&mut self, place: Place) {
        let last = self.steps.back().filter(|step| step.place == place);
        let agents = last.map(|step| step.agents.clone()).unwrap_or_default();
        let is_related = |step: &&Replayed| {
            let is_idle_cycle = matches!(step.record.event, Event::Allocator(_))
                && step.agents.is_empty()
                && !matches!(step.record.event, Event::Allocator(allocator::Input::Call(_)));
            let is_elsewhere = !agents.is_empty()
                && !step.agents.is_empty()
                && !step.agents.iter().any(|agent| agents.contains(agent));
            step.place == place || !(is_idle_cycle || is_elsewhere)
        };
        let related = self.steps.iter().rev().filter(is_related).take(SHOWN_STEPS);
        let mut steps: Vec<_> = related.cloned().collect();
        steps.reverse();
        let broken = std::mem::take(&mut self.broken);
        self.report.failure = Some(Failure { place, broken, steps });
    }
}
