//! One search or simulation of one scenario, and what came of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use reckon_cluster::{Cluster, Finds, Scenario};
use reckon_protocol::flaws::Config;
use reckon_protocol::names::UnknownName;
use reckon_search::{Conclusion, Engine, Finding, Kind, PropertyReport, Report, Trace, Walks};
use reckon_spec::Property;
use reckon_spec::rules::Rule;

use crate::cli::Options;
use crate::narrate;
use crate::source::Source;
use crate::status::{Error, Result, Status};
use crate::stored::Proof;
use crate::transcript::{Transcript, Violation};

/// What to search.
#[derive(Clone)]
pub struct Subject {
    pub source: Arc<Source>,
    pub config: Config,
    /// The options that stand for `config` on a command line.
    pub switches: Vec<String>,
    /// With none, all.
    pub properties: Vec<Property>,
    /// Those of them that a find expects to hold.
    pub hidden: Vec<String>,
}

pub struct Run {
    pub subject: Subject,
    pub cluster: Arc<Cluster>,
    pub report: Report<Cluster>,
    /// Present if this is a simulation.
    pub walks: Option<Walks>,
}

/// A trace with the properties that it violates.
pub struct Counterexample<'a> {
    pub subject: &'a Subject,
    pub cluster: &'a Cluster,
    pub trace: &'a Trace<Cluster>,
    pub broken: Vec<Violation>,
    pub origin: Origin,
}

/// What found a counterexample, and so would find it again.
#[derive(Clone, Copy)]
pub enum Origin {
    Search,
    Simulation(Walks),
    Replay,
}

impl Subject {
    /// The scenario, with the flaws and the properties of the command line.
    pub fn new(source: Arc<Source>, options: &Options) -> Result<Self> {
        let known = source.scenario.properties();
        let named = |wanted: &Property| {
            let names = known.iter().map(|it| it.name);
            let unknown = || Error::new(UnknownName::among("property", wanted.name, names));
            known.iter().copied().find(|it| it == wanted).ok_or_else(unknown)
        };
        let properties = options.properties.iter().map(named).collect::<Result<_>>()?;
        Ok(Self {
            source,
            config: options.config()?,
            switches: switches(options.protocol.as_deref(), &options.flaws),
            properties,
            hidden: Vec::new(),
        })
    }

    /// The scenario, with the flaws and the properties of one of its finds.
    pub fn of_find(source: Arc<Source>, find: &Finds) -> Self {
        let is_named = |property: &Property| {
            find.breaks.iter().chain(&find.hides).any(|name| name == property.name)
        };
        Self {
            config: find.config,
            switches: switches(find.protocol.as_deref(), &find.flaws),
            properties: source.scenario.properties().into_iter().filter(is_named).collect(),
            hidden: find.hides.clone(),
            source,
        }
    }

    /// With the question in the place of the scenario's rules, and as its only property.
    pub fn asking(&self, question: Rule) -> Self {
        let (mut source, properties) = (Source::clone(&self.source), vec![question.property]);
        (source.scenario.rules, source.scenario.liveness) = (vec![question], false);
        Self { source: source.into(), properties, ..self.clone() }
    }

    pub fn name(&self) -> &str {
        &self.source.scenario.name
    }

    /// A rule that is not judged is left out, since its memory would multiply the states.
    pub fn scenario(&self) -> Scenario {
        let (mut scenario, wanted) = (self.source.scenario.clone(), &self.properties);
        scenario.rules.retain(|rule| wanted.is_empty() || wanted.contains(&rule.property));
        scenario
    }

    pub fn cluster(&self) -> Arc<Cluster> {
        Arc::new(Cluster::new(self.scenario(), self.config))
    }

    /// The scenario, and the flaws as they were asked for.
    pub fn label(&self) -> String {
        [&self.source.scenario.name].into_iter().chain(&self.switches).join(" ")
    }
}

/// The options that choose this protocol and these flaws.
fn switches(protocol: Option<&str>, flaws: &[String]) -> Vec<String> {
    let flaws = flaws.iter().map(|flaw| ["--flaw", flaw]);
    let pairs = protocol.map(|name| ["--protocol", name]).into_iter().chain(flaws);
    pairs.flatten().map(|word| word.trim().to_owned()).collect()
}

impl Run {
    pub fn scenario(&self) -> &Scenario {
        &self.subject.source.scenario
    }

    pub fn status(&self) -> Status {
        let is_question = self.scenario().question().is_some();
        match self.report.conclusion {
            Conclusion::Proved if is_question => Status::Failed,
            Conclusion::Violated if is_question => Status::AsExpected,
            Conclusion::Proved => Status::AsExpected,
            Conclusion::Violated => Status::Failed,
            Conclusion::Incomplete(_) => Status::Incomplete,
        }
    }

    /// Whether the counts are exact. Boxes count only the states, and only of a proof.
    pub fn is_exact(&self) -> bool {
        self.report.engine != Engine::Boxes
    }

    /// Whether some property was left unchecked.
    pub fn is_partial(&self) -> bool {
        self.report.properties.len() < self.scenario().properties().len()
    }

    /// Whether the search has finished, but could not look for runs that never settle.
    pub fn is_safety_only(&self) -> bool {
        self.report.conclusion == Conclusion::Proved
            && self.properties().any(|it| matches!(it.finding, Finding::Unknown))
    }

    /// What became of the checked properties, witnesses aside.
    pub fn properties(&self) -> impl Iterator<Item = &PropertyReport<Cluster>> {
        self.report.properties.iter().filter(|it| it.property.kind != Kind::Sometimes)
    }

    pub fn witnesses(&self) -> impl Iterator<Item = &PropertyReport<Cluster>> {
        self.report.properties.iter().filter(|it| it.property.kind == Kind::Sometimes)
    }

    /// The witnesses and outcomes that the scenario names, and that a finished search did not reach.
    pub fn missed_witnesses(&self) -> Vec<&str> {
        let named = self.scenario().witnesses.iter().map(String::as_str);
        let is_missed = |name: &&str| match self.report.finding(name) {
            Some(finding) => matches!(finding, Finding::Vacuous),
            None => {
                name.contains('/')
                    && self.report.conclusion == Conclusion::Proved
                    && self.outcomes().all(|it| it != *name)
            }
        };
        named.filter(is_missed).collect()
    }

    /// The handler branches that were reached.
    pub fn outcomes(&self) -> impl Iterator<Item = String> {
        self.report
            .outcomes
            .iter()
            .filter_map(|&number| Some(self.cluster.outcome(number)?.to_string()))
    }

    /// The events and the pairs of events that occurred.
    pub fn behaviour(&self) -> BTreeSet<String> {
        let numbers = self.report.outcomes.iter();
        numbers.filter_map(|&number| Some(self.cluster.behaviour(number)?.to_string())).collect()
    }

    /// The events of its rules that occur nowhere, whatever they are about. Such a rule says little.
    pub fn absent_events(&self) -> impl Iterator<Item = String> {
        let numbers = self.report.outcomes.iter();
        let seen = Vec::from_iter(numbers.filter_map(|&number| self.cluster.behaviour(number)));
        let events = self.cluster.scenario.rules.iter().flat_map(|rule| &rule.events);
        let absent = events.filter(move |event| {
            event.kind.is_outward() && !seen.iter().any(|it| event.may_match(it))
        });
        absent.map(ToString::to_string).unique()
    }

    /// Only a finished search of every property is a proof.
    pub fn proof(&self) -> Option<Proof> {
        let (report, scenario) = (&self.report, self.scenario());
        let holding = |results: Vec<&PropertyReport<_>>| {
            let held = results.into_iter().filter(|it| matches!(it.finding, Finding::Holds));
            held.map(|it| it.property.name.to_owned()).collect()
        };
        (report.conclusion == Conclusion::Proved && !self.is_partial()).then(|| Proof {
            scenario: scenario.name.clone(),
            digest: scenario.digest(),
            states: report.states,
            transitions: self.is_exact().then_some(report.transitions),
            symmetries: report.symmetries,
            liveness: report.liveness,
            properties: holding(self.properties().collect()),
            witnesses: holding(self.witnesses().collect()),
            outcomes: self.outcomes().collect(),
            behaviour: Some(self.behaviour()),
        })
    }

    /// Shortest first. Properties that fail on the same trace share one.
    pub fn counterexamples(&self) -> Vec<Counterexample<'_>> {
        let (subject, cluster) = (&self.subject, &*self.cluster);
        let origin = self.walks.map_or(Origin::Search, Origin::Simulation);
        let mut found: Vec<Counterexample> = Vec::new();
        for PropertyReport { property, finding, .. } in &self.report.properties {
            let Finding::Violated { reason, trace } = finding else { continue };
            let broken = Violation { property: property.name.to_owned(), reason: reason.clone() };
            let is_same = |known: &&mut Counterexample| {
                known.trace.indices == trace.indices && known.trace.loop_start == trace.loop_start
            };
            match found.iter_mut().find(is_same) {
                Some(known) => known.broken.push(broken),
                None => found.push(Counterexample {
                    subject,
                    cluster,
                    trace,
                    broken: vec![broken],
                    origin,
                }),
            }
        }
        found.sort_by_key(Counterexample::steps);
        found
    }
}

impl Counterexample<'_> {
    pub fn steps(&self) -> usize {
        self.trace.transitions.len()
    }

    pub fn transcript(&self) -> Transcript {
        narrate::transcript(self.cluster, self.trace, self.broken.clone())
    }
}
