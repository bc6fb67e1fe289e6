//! Judges the books of a stock Mesos master, from what it shows an operator.
//!
//! The state is put into the protocol's own records, and shown to every property that must always
//! hold and reads no more than those. `docs/audit.md` says what that leaves out.

mod agents;
mod gauges;
mod live;
mod moments;
mod names;
mod quota;

use reckon_protocol::outbox::FailedCheck;
use reckon_spec::{Judged, Judgement, Kind, Property, State as Function};
use reckon_wire::metrics::{Metrics, total_gauge};
use reckon_wire::state::{HolderKind, State};

pub use live::{MAX_BYTES, audit_master, read_state};
use names::Names;

/// What one reading of the books shows.
#[derive(Debug, Default)]
pub struct Report {
    pub agents: usize,
    pub offers: usize,
    pub tasks: usize,
    /// Whether the state told reservations and volumes apart.
    pub is_detailed: bool,
    pub has_metrics: bool,
    /// Whether the metrics had the allocator's.
    pub has_gauges: bool,
    /// Those that had something to judge, in the spec's order.
    pub verdicts: Vec<Verdict>,
}

#[derive(Debug)]
pub struct Verdict {
    pub property: &'static str,
    /// One reason for each agent, role or comparison that breaks it.
    pub violations: Vec<String>,
    /// What looks wrong, but has a harmless explanation that the inputs cannot rule out.
    pub doubts: Vec<String>,
}

impl Report {
    /// Each with its property's name.
    pub fn violations(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.verdicts.iter().flat_map(|it| it.violations.iter().map(|why| (it.property, &**why)))
    }
}

/// Judges a state, and metrics that may have been read at another moment.
pub fn audit_files(state: &State, metrics: Option<&Metrics>, properties: &[Property]) -> Report {
    let mut judge = Judge::of_state(state, properties);
    if let Some(metrics) = metrics {
        let comparison = gauges::Comparison::new(state, metrics);
        let doubt = moments::doubt_of_files(state, metrics);
        quota::judge(state, metrics, doubt, &mut judge);
        comparison.judge(doubt.or(comparison.doubt_of_one_reading()), &mut judge);
    }
    judge.finish(state, metrics)
}

/// Shows things to the properties, and gathers what they say.
struct Judge<'a> {
    properties: Vec<(&'a Property, Option<Verdict>)>,
    names: Names<'a>,
}

impl<'a> Judge<'a> {
    fn of_state(state: &'a State, properties: &'a [Property]) -> Self {
        let always = properties.iter().filter(|it| it.kind == Kind::Always);
        let properties = always.map(|it| (it, None)).collect();
        let mut judge = Self { properties, names: Names::of(state) };
        agents::judge(state, &mut judge);
        judge
    }

    /// `ask` calls a function if it is of a kind that it can feed. With a `doubt`, a failure is no
    /// violation.
    fn show(&mut self, doubt: Option<&str>, ask: impl Fn(Function) -> Option<Judgement>) {
        for (property, verdict) in &mut self.properties {
            let judgement = reckon_spec::all(property.states.iter().filter_map(|&it| ask(it)));
            if judgement == Ok(Judged::Nothing) {
                continue;
            }
            let (property, violations, doubts) = (property.name, Vec::new(), Vec::new());
            let verdict = verdict.get_or_insert(Verdict { property, violations, doubts });
            let Err(FailedCheck(why)) = judgement else { continue };
            let why = self.names.spell(&why);
            match doubt {
                Some(doubt) => verdict.doubts.push(format!("{why}. But {doubt}")),
                None => verdict.violations.push(why),
            }
        }
    }

    fn has_violation(&self) -> bool {
        self.properties.iter().flat_map(|it| &it.1).any(|it| !it.violations.is_empty())
    }

    fn finish(self, state: &State, metrics: Option<&Metrics>) -> Report {
        Report {
            agents: state.agents.len(),
            offers: state.holders(HolderKind::Offer).count(),
            tasks: state.holders(HolderKind::Task).count(),
            is_detailed: state.is_detailed,
            has_metrics: metrics.is_some(),
            has_gauges: metrics.is_some_and(|it| it.get(&total_gauge("cpus")).is_some()),
            verdicts: self.properties.into_iter().filter_map(|(_, verdict)| verdict).collect(),
        }
    }
}
