//! The regression suite: what it searches, and what it expects.

mod coverage;
mod schedule;

use std::sync::{Arc, OnceLock};

use reckon_search::{Conclusion, Finding, Stop};

pub use coverage::Coverage;
use schedule::Job;

use crate::bundle::Proofs;
use crate::case::Case;
use crate::cli::{Engine, Options};
use crate::families::REACH;
use crate::publish::Publisher;
use crate::render::{json, verdict};
use crate::run::{Run, Subject};
use crate::searcher::Searcher;
use crate::source::{Source, Standing};
use crate::status::{Result, Status};
use crate::stored::{Change, Difference, Stamp};
use crate::text::{counted, grouped, listed};

/// Which searches to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Everything,
    /// The proofs of scenarios that the user has named, whatever their size.
    Named,
    /// The proofs of some scenarios, which are not compared with their records.
    Some,
    /// Every proof, up to the first failure.
    Safety,
    Finds,
}

pub struct Suite {
    pub proofs: Vec<ProofRun>,
    /// Each of a find's properties should be violated.
    pub finds: Vec<Run>,
    /// Present if the whole suite ran to its end.
    pub coverage: Option<Coverage>,
    /// The deep scenarios that were left out.
    pub left_out: Vec<Arc<Source>>,
    /// Those of them whose record may not hold for today's code.
    pub stale: Vec<String>,
    /// How many members of families are too large for any suite.
    pub out_of_reach: usize,
    /// The length of the violation that was shown while the suite ran.
    pub shown: Option<usize>,
}

/// An attempt at a proof.
pub struct ProofRun {
    pub run: Run,
    pub comparison: Comparison,
    /// The limit on states at which a member on trial was given up.
    pub given_up_at: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `behaviour` is false if the record has none, so that only its counts and branches agree.
    Unchanged {
        behaviour: bool,
    },
    Changed(Difference),
    Unrecorded,
    /// It is violated, incomplete or of some properties only, or records do not count.
    NotCompared,
}

impl Suite {
    pub fn run(
        scope: Scope,
        sources: Vec<Arc<Source>>,
        records: &Proofs,
        options: &Options,
    ) -> Result<Self> {
        let (beyond, sources): (Vec<_>, Vec<_>) =
            sources.into_iter().partition(|it| it.is_out_of_reach() && scope != Scope::Named);
        let (sources, left_out): (Vec<_>, _) =
            sources.into_iter().partition(|source| options.deep || !source.scenario.deep);
        let sources = with_the_rules(sources, options);
        let jobs = options.shard_of(jobs(scope, &sources, records, options)?);
        let (searcher, publisher, shown) =
            (Searcher::new(options), Publisher::new(options)?, OnceLock::new());
        let show_first = |run: &Run| {
            shown.get_or_init(|| {
                searcher.wipe();
                publisher.show(run);
                publisher.say("");
                run.report.depth
            });
        };
        let runs = schedule::run(&searcher, &jobs, scope == Scope::Safety, &show_first);
        let (proofs, finds, stale) = Default::default();
        let (out_of_reach, shown) = (beyond.len(), shown.into_inner());
        let mut suite =
            Self { proofs, finds, coverage: None, left_out, stale, out_of_reach, shown };
        for (job, mut run) in runs {
            if job.is_find {
                suite.finds.push(run);
                continue;
            }
            // A record must not depend on how much room this machine has.
            if let Some(stop) = run.report.liveness_stop.clone() {
                run.report.conclusion = Conclusion::Incomplete(stop);
            }
            let is_cut = run.report.conclusion == Conclusion::Incomplete(Stop::MaxStates);
            let given_up_at = job.trial.filter(|_| is_cut);
            let is_compared = !matches!(scope, Scope::Safety | Scope::Some);
            let proof = run.proof().filter(|_| is_compared);
            let comparison = match (proof, records.get(run.subject.name())) {
                (None, _) if is_compared && given_up_at.is_some() => Comparison::Unrecorded,
                (None, _) => Comparison::NotCompared,
                (Some(_), None) => Comparison::Unrecorded,
                (Some(proof), Some(record)) => {
                    let is_safety = options.engine == Some(Engine::Boxes) && !proof.liveness;
                    let record = if is_safety { &record.of_safety() } else { record };
                    match proof.since(record, options.reduces()) {
                        it if it.is_empty() => {
                            Comparison::Unchanged { behaviour: it.behaviour.is_some() }
                        }
                        difference => Comparison::Changed(difference),
                    }
                }
            };
            suite.proofs.push(ProofRun { run, comparison, given_up_at });
        }
        // A user's own suite need not exercise the whole protocol.
        let is_whole = options.shard.is_none_or(|shard| shard.count == 1)
            && options.properties.is_empty()
            && !options.names_a_protocol()
            && options.suite.is_none()
            && matches!(scope, Scope::Everything | Scope::Safety);
        if is_whole && suite.proofs.len() == sources.len() && suite.is_as_far_as_it_goes() {
            let proofs: Vec<_> = suite.proofs.iter().map(|attempt| &attempt.run).collect();
            let finds = (scope == Scope::Everything).then_some(&*suite.finds);
            suite.coverage = Some(Coverage::of(&proofs, finds));
        }
        Ok(suite)
    }

    /// Whether every search ended in a proof, but for members that were given up.
    pub fn is_as_far_as_it_goes(&self) -> bool {
        let is_done = |it: &ProofRun| it.run.status() == Status::AsExpected;
        self.proofs.iter().all(|it| is_done(it) || it.given_up_at.is_some())
    }

    /// What is expected whatever the records say.
    pub fn cases(&self) -> Vec<Case> {
        let proofs = self.proofs.iter().map(|attempt| proof_case(&attempt.run));
        let coverage = self.coverage.iter().flat_map(Coverage::cases);
        proofs.chain(self.finds.iter().map(find_case)).chain(coverage).collect()
    }

    /// That each proof is as recorded.
    pub fn record_cases(&self) -> Vec<Case> {
        let case = |ProofRun { run, comparison, .. }: &ProofRun| {
            let case = Case::new("record", &run.subject.label());
            match comparison {
                Comparison::NotCompared => None,
                Comparison::Unchanged { .. } => {
                    Some(Case { message: "unchanged".to_owned(), ..case })
                }
                Comparison::Unrecorded if run.status() == Status::Incomplete => {
                    Some(case.failed("too large, but not recorded as such".to_owned()))
                }
                Comparison::Unrecorded => Some(case.failed("safe, but not recorded".to_owned())),
                Comparison::Changed(how) => {
                    Some(case.failed(format!("still safe; {}", in_words(how))))
                }
            }
        };
        self.proofs.iter().filter_map(case).collect()
    }

    /// The violated proof with the shortest trace.
    pub fn worst(&self) -> Option<&Run> {
        let runs = self.proofs.iter().map(|attempt| &attempt.run);
        runs.filter(|run| run.status() == Status::Failed).min_by_key(|run| run.report.depth)
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.proofs.iter().map(|attempt| &attempt.run).chain(&self.finds)
    }

    pub fn json(&self) -> Vec<json::Run> {
        let proofs = self.proofs.iter().map(|ProofRun { run, comparison, .. }| json::Run {
            expected: Some("proved"),
            record: comparison.json(),
            ..json::Run::of(run)
        });
        let find = |run| json::Run { expected: Some("violated"), ..json::Run::of(run) };
        proofs.chain(self.finds.iter().map(find)).collect()
    }
}

impl Comparison {
    fn json(&self) -> Option<json::Record> {
        let (answer, Difference { gained, lost, behaviour, .. }) = match self {
            Comparison::NotCompared => return None,
            Comparison::Unchanged { behaviour } => (
                "unchanged",
                Difference { behaviour: behaviour.then(Change::default), ..Difference::default() },
            ),
            Comparison::Unrecorded => ("unrecorded", Difference::default()),
            Comparison::Changed(difference) => ("changed", difference.clone()),
        };
        Some(json::Record { answer, gained, lost, behaviour })
    }
}

/// A record that was not run stands only for the code of the stamp, and for its own scenario.
pub fn stale(left_out: &[Arc<Source>], records: &Proofs, stamp: Option<Stamp>) -> Vec<String> {
    let is_todays = !left_out.is_empty() && stamp == Some(Stamp::today());
    let scenarios = left_out.iter().filter(|it| !it.is_out_of_reach()).map(|it| &it.scenario);
    let stale = scenarios.filter(|it| {
        !is_todays || records.get(&it.name).is_none_or(|proof| proof.digest != it.digest())
    });
    stale.map(|it| it.name.clone()).collect()
}

/// Under `--property` with the name of a rule, the scenarios that have it, if any does.
fn with_the_rules(sources: Vec<Arc<Source>>, options: &Options) -> Vec<Arc<Source>> {
    let has_all = |source: &&Arc<Source>| {
        options.properties.iter().all(|wanted| source.scenario.properties().contains(wanted))
    };
    let fitting = Vec::from_iter(sources.iter().filter(has_all).cloned());
    if fitting.is_empty() { sources } else { fitting }
}

/// The limit on states for a member that has no proof yet.
fn trial(scope: Scope, source: &Source, options: &Options) -> Option<u64> {
    let family = source.family.filter(|_| source.standing != Standing::Due)?;
    let usual = if options.deep { REACH } else { family.quick };
    options.max_states.or((scope != Scope::Named).then_some(usual))
}

fn jobs(
    scope: Scope,
    sources: &[Arc<Source>],
    records: &Proofs,
    options: &Options,
) -> Result<Vec<Job>> {
    let (mut proofs, mut finds) = (Vec::new(), Vec::new());
    for source in sources {
        let recorded = records.get(&source.scenario.name).map(|proof| proof.states);
        if scope != Scope::Finds {
            let subject = Subject::new(source.clone(), options)?;
            let trial = trial(scope, source, options);
            proofs.push(Job { subject, is_find: false, recorded, trial });
        }
        // A find says what its flaws do to the reference, and nothing of other protocols.
        if matches!(scope, Scope::Everything | Scope::Finds)
            && options.config()? == Default::default()
        {
            for find in &source.scenario.finds {
                let mut subject = Subject::of_find(source.clone(), find);
                let wanted = &options.properties;
                subject.properties.retain(|it| wanted.is_empty() || wanted.contains(it));
                if subject
                    .properties
                    .iter()
                    .any(|it| find.breaks.iter().any(|name| name == it.name))
                {
                    finds.push(Job { subject, is_find: true, recorded, trial: None });
                }
            }
        }
    }
    proofs.append(&mut finds);
    Ok(proofs)
}

fn proof_case(run: &Run) -> Case {
    let case = verdict::case("proof", run);
    match run.missed_witnesses() {
        missed if missed.is_empty() || case.status == Status::Failed => case,
        missed => case.failed(format!("safe, but no longer reaches {}", listed(missed))),
    }
}

pub fn find_case(run: &Run) -> Case {
    let names = |wanted: fn(&Finding<_>, bool) -> bool| {
        let is_hidden = |name| run.subject.hidden.iter().any(|it| it == name);
        let results =
            run.properties().filter(|it| wanted(&it.finding, is_hidden(it.property.name)));
        listed(results.map(|it| it.property.name))
    };
    let unbroken = names(|it, hidden| !hidden && matches!(it, Finding::Holds | Finding::Vacuous));
    let unhidden = names(|it, hidden| hidden && matches!(it, Finding::Violated { .. }));
    let open = names(|it, _| matches!(it, Finding::Unknown));
    let (status, message) = if !unhidden.is_empty() {
        (Status::Failed, format!("no longer hides {unhidden}"))
    } else if !unbroken.is_empty() {
        (Status::Failed, format!("no longer found: nothing violates {unbroken}"))
    } else if open.is_empty() {
        (Status::AsExpected, format!("found in {}", counted(run.report.depth, "step")))
    } else if run.status() == Status::Incomplete {
        (Status::Incomplete, verdict::headline(run))
    } else {
        (Status::Incomplete, format!("incomplete: stopped before it broke {open}"))
    };
    let (name, elapsed) = (run.subject.label(), run.report.elapsed);
    Case { group: "find", name, status, message, detail: String::new(), elapsed }
}

fn in_words(Difference { scenario, states, gained, lost, behaviour }: &Difference) -> String {
    let states = states.map(|(before, now)| match before == now {
        true => "other transitions".to_owned(),
        false => format!("{} → {} states", grouped(before), grouped(now)),
    });
    let seen = behaviour.iter().flat_map(|change| change.main_points());
    let seen = seen.map(|(side, words)| Some(format!("clients can {} `{words}`", side.verb())));
    let parts = [
        scenario.then(|| "the scenario was edited".to_owned()),
        states,
        (!gained.is_empty()).then(|| format!("gained {}", listed(gained))),
        (!lost.is_empty()).then(|| format!("lost {}", listed(lost))),
    ];
    seen.chain(parts).flatten().collect::<Vec<_>>().join("; ")
}
