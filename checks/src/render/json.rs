//! The report of `--json`. Fields may be added, and none may change.

use reckon_cluster::Cluster;
use reckon_protocol::flaws::About;
use reckon_search::{Conclusion, Engine, Finding, Kind, PropertyReport};
use serde::Serialize;

use super::verdict;
use crate::case::Case;
use crate::narrate;
use crate::run;
use crate::status::Status;
use crate::stored::{Change, SavedStep};
use crate::transcript::{Fold, Transcript, Violation};

#[derive(Serialize)]
struct Report<'a> {
    version: u64,
    runs: Vec<Run>,
    /// Every expectation that was not met.
    problems: Vec<Problem<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    stale: &'a [String],
}

/// The report of `check diff`.
#[derive(Serialize)]
struct Diff<'a> {
    #[serde(flatten)]
    report: Report<'a>,
    differences: &'a [Difference],
}

/// An event, or a pair of events, that occurs on one side only.
#[derive(Serialize)]
pub struct Difference {
    /// `new` or `lost`.
    pub change: &'static str,
    pub events: Vec<String>,
    /// The one that the trace is a run of.
    pub scenario: String,
    /// All that differ in this, the smallest first.
    pub scenarios: Vec<String>,
    pub trace: Option<Vec<Step>>,
}

#[derive(Serialize)]
struct Problem<'a> {
    kind: &'static str,
    name: &'a str,
    incomplete: bool,
    message: &'a str,
}

#[derive(Default, Serialize)]
pub struct Run {
    pub scenario: String,
    pub flaws: Vec<String>,
    pub verdict: &'static str,
    /// Why an incomplete run ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<String>,
    /// False if only the listed properties were checked, or only safety was proved.
    pub all_properties: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<&'static str>,
    /// False if `transitions` and `depth` are lower bounds. So is `states` then, but in a proof.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exact: Option<bool>,
    pub states: u64,
    /// If boxes have finished: the values of the master and the faults' budgets, up to symmetry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub master_values: Option<u64>,
    pub transitions: u64,
    pub depth: usize,
    pub seconds: f64,
    pub bounds: Vec<String>,
    /// Whether the liveness pass ran. If not, the properties of settling are not proved.
    pub liveness: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collision_odds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub walks: Option<u64>,
    pub properties: Vec<Property>,
    /// The witnesses that were reached.
    pub witnesses: Vec<&'static str>,
    pub outcomes: Vec<String>,
    /// In a suite: the verdict that it should have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<Record>,
    /// For `check show`: the events that were asked for, and a run that has them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Vec<Step>>,
    /// For `check drive`: where the last try left the trace, and what it could not undo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parted: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<String>,
}

/// How a proof compares with its record.
#[derive(Serialize)]
pub struct Record {
    pub answer: &'static str,
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    /// Absent if the record is of a version without behaviour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behaviour: Option<Change>,
}

#[derive(Default, Serialize)]
pub struct Property {
    name: String,
    verdict: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<Vec<Step>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    loop_start: Option<usize>,
    /// Those that acted in the trace.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    flaws: Vec<Flaw>,
}

#[derive(Serialize)]
struct Flaw {
    name: &'static str,
    ticket: Option<&'static str>,
    mirrors: Option<&'static str>,
    in_mesos_1_11: bool,
    confirmed: Option<&'static str>,
}

#[derive(Default, Serialize)]
pub struct Step {
    actor: String,
    event: String,
    sends: Vec<String>,
    changes: Vec<String>,
    handler: Option<String>,
    flaws: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fold: Option<Fold>,
}

pub fn report(runs: Vec<Run>, cases: &[Case], stale: &[String]) -> String {
    serde_json::to_string_pretty(&of_cases(runs, cases, stale)).expect("its keys are text")
}

pub fn diff(differences: &[Difference], cases: &[Case]) -> String {
    let report = Diff { report: of_cases(Vec::new(), cases, &[]), differences };
    serde_json::to_string_pretty(&report).expect("its keys are text")
}

fn of_cases<'a>(runs: Vec<Run>, cases: &'a [Case], stale: &'a [String]) -> Report<'a> {
    let problems =
        cases.iter().filter(|case| case.status != Status::AsExpected).map(|case| Problem {
            kind: case.group,
            name: &case.name,
            incomplete: case.status == Status::Incomplete,
            message: &case.message,
        });
    Report { version: 1, runs, problems: problems.collect(), stale }
}

impl Run {
    pub fn of(run: &run::Run) -> Self {
        let report = &run.report;
        let (verdict, stopped) = match &report.conclusion {
            Conclusion::Proved => ("proved", None),
            Conclusion::Violated => ("violated", None),
            Conclusion::Incomplete(stop) => ("incomplete", Some(verdict::why(stop))),
        };
        // A witness is listed with the properties only if it was asked for by name.
        let listed = report.properties.iter();
        let listed = listed.filter(|it| it.property.kind != Kind::Sometimes || run.is_partial());
        let reached = run.witnesses().filter(|it| matches!(it.finding, Finding::Holds));
        Self {
            verdict,
            stopped,
            all_properties: !run.is_partial() && !run.is_safety_only(),
            engine: run.walks.is_none().then_some(match report.engine {
                Engine::LevelOrder | Engine::Suitable => "level-order",
                Engine::Boxes => "boxes",
                Engine::Stateright => "stateright",
            }),
            exact: Some(run.is_exact()),
            states: report.states,
            master_values: report.centres,
            transitions: report.transitions,
            depth: report.depth,
            seconds: report.elapsed.as_micros() as f64 / 1e6,
            liveness: report.liveness,
            collision_odds: (verdict == "proved").then(|| report.collision_odds()),
            walks: run.walks.map(|_| report.walks),
            properties: listed.map(|result| Property::of(&run.cluster, result)).collect(),
            witnesses: reached.map(|it| it.property.name).collect(),
            outcomes: run.outcomes().collect(),
            ..Self::about(&run.cluster)
        }
        .answering(&run.cluster)
    }

    /// If the run is of a question, with the answer in the place of that property.
    pub fn answering(mut self, cluster: &Cluster) -> Self {
        let Some(question) = cluster.scenario.question() else { return self };
        self.events = question.events.iter().map(ToString::to_string).collect();
        if let Some(answer) = self.properties.pop_if(|it| it.name == question.property.name) {
            self.verdict = match self.verdict {
                "violated" => "reached",
                "proved" => "unreachable",
                same => same,
            };
            self.trace = answer.trace;
        }
        self
    }

    /// Each property's name and verdict.
    pub fn verdicts(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.properties.iter().map(|it| (&*it.name, it.verdict))
    }

    /// With no results yet.
    pub fn about(cluster: &Cluster) -> Self {
        let setting = narrate::setting(cluster);
        let (scenario, flaws, bounds) = (setting.scenario, setting.flaws, setting.bounds);
        Self { scenario, flaws, bounds, ..Self::default() }
    }
}

impl Property {
    fn of(cluster: &Cluster, result: &PropertyReport<Cluster>) -> Self {
        let name = result.property.name;
        match &result.finding {
            Finding::Holds => Self::plain(name, "holds"),
            Finding::Vacuous => Self::plain(name, "vacuous"),
            Finding::Unknown => Self::plain(name, "unknown"),
            Finding::Violated { reason, trace } => {
                let broken = vec![Violation { property: name.to_owned(), reason: reason.clone() }];
                Self::violated(name, reason, &narrate::transcript(cluster, trace, broken))
            }
        }
    }

    pub fn plain(name: &str, verdict: &'static str) -> Self {
        Self { name: name.to_owned(), verdict, ..Self::default() }
    }

    pub fn violated(name: &str, reason: &str, transcript: &Transcript) -> Self {
        let flaws = transcript.flaws().into_keys().map(|flaw| {
            let &About { name, mirrors, in_mesos_1_11, confirmed, .. } = flaw.about();
            Flaw { name, ticket: flaw.ticket(), mirrors, in_mesos_1_11, confirmed }
        });
        Self {
            flaws: flaws.collect(),
            reason: Some(reason.to_owned()),
            trace: Some(Step::all(transcript)),
            loop_start: transcript.loop_start,
            ..Self::plain(name, "violated")
        }
    }
}

impl Step {
    pub fn all(transcript: &Transcript) -> Vec<Self> {
        let steps = transcript.steps.iter().map(|step| Self {
            actor: step.actor.clone(),
            event: step.event.clone(),
            sends: step.sent.iter().map(ToString::to_string).collect(),
            changes: step.changes.iter().map(|change| change.describe(&step.actor)).collect(),
            handler: step.handler.as_ref().map(ToString::to_string),
            flaws: step.flaws.iter().map(|flaw| flaw.name()).collect(),
            fold: step.fold,
        });
        steps.collect()
    }

    /// A step of other code, of which only the words are known.
    pub fn recorded(step: &SavedStep) -> Self {
        Self { actor: step.actor.clone(), event: step.event.clone(), ..Self::default() }
    }
}
