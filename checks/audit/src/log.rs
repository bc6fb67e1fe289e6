//! What an audit has found so far, and the latest steps, from which a failure's trace is cut.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use reckon_journal::{Event, Record};
use reckon_protocol::flaws::Flaw;
use reckon_protocol::ids::AgentId;
use reckon_protocol::{agent, allocator, master, provider};
use reckon_spec::projections::Claims;
use reckon_spec::{Findings, Judged, Judgement, Kind, Spec, State};

const REMEMBERED_STEPS: usize = 4096;
const SHOWN_STEPS: usize = 30;

/// What the proofs take for granted of a host.
#[derive(Clone, Copy, Debug)]
pub enum Assumption {
    /// Every input that another actor sent is the oldest that is left on its connection.
    LinksInOrder,
    /// A snapshot is what the inputs before it lead to.
    StateFollowsInputs,
    /// A node recovers something that it stored, and no less than what others have heard of.
    StoredBeforeSent,
}

/// The rules of an audit are these, and then the properties.
const ASSUMPTIONS: [&str; 3] = ["links-in-order", "state-follows-inputs", "stored-before-sent"];

/// Input that cannot be audited.
#[derive(Debug)]
pub struct AuditError {
    pub path: PathBuf,
    pub cause: String,
}

impl AuditError {
    pub(crate) fn new(path: &Path, cause: impl ToString) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub journals: usize,
    pub events: u64,
    pub flaws: BTreeSet<Flaw>,
    pub has_master: bool,
    /// Those that the master heard from, and whose journals are elsewhere.
    pub absent_agents: BTreeSet<AgentId>,
    /// Why the audit is incomplete.
    pub gaps: Vec<String>,
    /// All that was to be judged, each with whether it had something to judge.
    pub rules: Vec<(&'static str, bool)>,
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub place: Place,
    /// The rules, with the reasons.
    pub broken: Vec<(&'static str, String)>,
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

/// What a step has done.
pub struct Taken {
    /// For each agent that it concerns.
    pub changes: BTreeMap<AgentId, Changes>,
    pub sent: Sent,
}

/// What there is to judge anew of one agent.
#[derive(Default)]
pub struct Changes {
    /// Whose step it was. A provider's counts as its agent's.
    pub master: bool,
    pub allocator: bool,
    pub agent: bool,
    /// That actor's copies of the total have changed.
    pub totals: bool,
    /// Something has got a holder, or what can be held has changed.
    pub holders: bool,
    /// A pool has changed, in a way that no message on its way had announced.
    pub pools: bool,
    /// Master and allocator have nothing queued, for the first time since a change.
    pub books: bool,
    /// What frameworks are told.
    pub claims: Vec<Claims>,
}

pub enum Stop {
    Broken(Place),
    OutOfTime(Place),
    Unreadable(AuditError),
}

impl From<AuditError> for Stop {
    fn from(error: AuditError) -> Self {
        Stop::Unreadable(error)
    }
}

pub struct Log<'a> {
    pub spec: &'a Spec,
    pub report: Report,
    /// The functions of states, each with its rule. A run may stop at any moment, so they are only
    /// those that must always hold.
    states: Vec<(usize, State)>,
    deadline: Option<Instant>,
    /// By rule.
    judged: Vec<bool>,
    broken: Vec<(usize, String)>,
    /// A failed check leaves its actor halfway through a step, where no state can be judged.
    pub has_aborted: bool,
    steps: VecDeque<Replayed>,
}

impl<'a> Log<'a> {
    pub fn new(spec: &'a Spec, deadline: Option<Instant>) -> Self {
        let rules = (ASSUMPTIONS.len()..).zip(spec.properties());
        let always = rules.filter(|(_, property)| property.kind == Kind::Always);
        let states = always.flat_map(|(rule, it)| it.states.iter().map(move |&it| (rule, it)));
        let judged = vec![false; ASSUMPTIONS.len() + spec.properties().len()];
        let (report, broken, steps) = Default::default();
        Self {
            spec,
            report,
            states: states.collect(),
            deadline,
            judged,
            broken,
            has_aborted: false,
            steps,
        }
    }

    fn note(&mut self, rule: usize, judgement: Judgement) {
        match judgement {
            Ok(judged) => self.judged[rule] |= judged == Judged::Holds,
            Err(_) if self.broken.iter().any(|(known, _)| *known == rule) => {}
            Err(reason) => self.broken.push((rule, reason.0)),
        }
    }

    pub fn add(&mut self, assumption: Assumption, judgement: Judgement) {
        self.note(assumption as usize, judgement);
    }

    pub fn add_findings(&mut self, Findings(findings): Findings, has_aborted: bool) {
        self.has_aborted |= has_aborted;
        findings.into_iter().for_each(|(id, it)| self.note(ASSUMPTIONS.len() + id, it));
    }

    /// Returns whether none is violated.
    pub fn judge_states(&mut self, judge: impl Fn(State) -> Judgement) -> bool {
        let mut holds = true;
        for at in 0..if self.has_aborted { 0 } else { self.states.len() } {
            let (rule, state) = self.states[at];
            let judgement = judge(state);
            holds &= judgement.is_ok();
            self.note(rule, judgement);
        }
        holds
    }

    pub fn is_clean(&self) -> bool {
        self.broken.is_empty()
    }

    /// If an assumption is broken: why, with all that is broken forgotten.
    pub fn excuse(&mut self) -> Option<String> {
        let (_, why) = self.broken.iter().find(|(rule, _)| *rule < ASSUMPTIONS.len())?.clone();
        self.broken.clear();
        Some(why)
    }

    /// Ends the audit if anything is broken by now, or its time is up.
    pub fn verdict(&mut self, place: Place) -> Result<(), Stop> {
        self.has_aborted = false;
        if !self.is_clean() {
            return Err(Stop::Broken(place));
        }
        match self.deadline.is_some_and(|it| it <= Instant::now()) {
            true => Err(Stop::OutOfTime(place)),
            false => Ok(()),
        }
    }

    fn name(&self, rule: usize) -> &'static str {
        let property = rule.checked_sub(ASSUMPTIONS.len());
        property.map_or_else(|| ASSUMPTIONS[rule], |id| self.spec.properties()[id].name)
    }

    /// A property of another kind is listed only if a single step has broken it.
    pub fn finish(self) -> Report {
        let always = self.spec.properties().iter().map(|it| it.kind == Kind::Always);
        let is_broken = |rule| self.broken.iter().any(|it| it.0 == rule);
        let rules = ASSUMPTIONS.map(|_| true).into_iter().chain(always).enumerate();
        let listed = rules.filter(|&(rule, always)| always || is_broken(rule));
        let rules = listed.map(|(rule, _)| (self.name(rule), self.judged[rule])).collect();
        Report { rules, ..self.report }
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
        let broken =
            self.broken.iter().map(|(rule, why)| (self.name(*rule), why.clone())).collect();
        self.report.failure = Some(Failure { place, broken, steps });
    }
}
