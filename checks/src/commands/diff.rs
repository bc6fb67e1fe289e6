//! `check diff`

mod sides;

use std::sync::Arc;

use clap::Args;
use itertools::Itertools;

use self::sides::Sides;
use crate::bundle::Bundle;
use crate::case::{self, Case};
use crate::cli::Options;
use crate::console::{STRONG, WARNING, say};
use crate::examples;
use crate::publish::Publisher;
use crate::render::{json, terminal, verdict};
use crate::replay::follow;
use crate::run::Subject;
use crate::searcher::{Searcher, Slot};
use crate::source::{Source, Standing};
use crate::status::{Error, Result, Status};
use crate::stored::{Change, Example, Examples, Side};
use crate::text::{columns, counted, some_of, wrapped};

#[derive(Debug, Args)]
pub struct Diff {
    /// [default: the bundled ones]
    #[arg(value_name = "NAME or FILE")]
    scenarios: Vec<String>,
}

pub fn command(Diff { scenarios }: &Diff, options: &Options) -> Result<Status> {
    options.refuse("diff", &["--property", "--shard"])?;
    let bundle = Bundle::locate(options);
    let sources = sources(scenarios, &bundle, options)?;
    let subjects = sources.into_iter().map(|source| Subject::new(source, options));
    let subjects = subjects.collect::<Result<Vec<_>>>()?;
    let (records, examples) = match options.names_a_protocol() {
        true => Default::default(),
        false => (bundle.proofs()?, bundle.examples()?),
    };
    let unrecorded = subjects.iter().find(|it| !records.contains_key(it.name()));
    if let Some(it) = unrecorded.filter(|_| !scenarios.is_empty() && !options.names_a_protocol()) {
        let ways = "`check bless` makes one, and --flaw or --protocol compares with the reference";
        return Err(Error(format!("{} has no record to compare with; {ways}", it.name())));
    }
    let (publisher, searcher) = (Publisher::new(options)?, Searcher::new(options));
    let most = if subjects.iter().any(|it| it.source.scenario.deep) { 2 } else { usize::MAX };
    let mut compared =
        searcher.side_by_side(&subjects, most, |subject, slot| match options.names_a_protocol() {
            true => Sides::against_reference(&searcher, subject, slot, options),
            false => Sides::against_record(
                &searcher,
                subject,
                slot,
                options,
                records.get(subject.name()),
            ),
        });
    compared.sort_by_key(|it| it.states);

    let reporter = Reporter { publisher: &publisher, searcher: &searcher, examples, options };
    let points = Change::by_point(compared.iter().map(|it| (it, &it.change)));
    let differences = points.iter().map(|((side, words), all)| reporter.tell(*side, words, all));
    let differences = differences.collect::<Result<Vec<_>>>()?;
    searcher.wipe();
    let cases = Vec::from_iter(compared.iter().map(Sides::case));
    summarise(&publisher, &compared, differences.len(), &cases, options);
    if options.json {
        say(&json::diff(&differences, &cases));
    }
    Publisher::new(&Options { json: false, ..options.clone() })?.finish(Vec::new(), &cases)
}

fn sources(names: &[String], bundle: &Bundle, options: &Options) -> Result<Vec<Arc<Source>>> {
    if !names.is_empty() {
        return names.iter().map(|name| bundle.find(name)).collect();
    }
    let mut all = bundle.scenarios()?;
    all.retain(|it| it.standing == Standing::Due && (options.deep || !it.scenario.deep));
    Ok(all)
}

fn summarise(
    publisher: &Publisher,
    all: &[Sides],
    points: usize,
    cases: &[Case],
    options: &Options,
) {
    let other = if options.names_a_protocol() { "the reference" } else { "the records" };
    let (status, scenarios) = (case::status(cases), counted(all.len(), "scenario"));
    let headline = match status {
        Status::AsExpected => {
            format!("the same: clients see in {scenarios} what they see in {other}")
        }
        Status::Incomplete => format!("incomplete: no difference from {other} was found"),
        Status::Failed => {
            let changed = all.iter().filter(|it| !it.change.is_empty()).count();
            format!("{} from {other}, in {changed} of {scenarios}", counted(points, "difference"))
        }
    };
    publisher.say_in(verdict::style(status), &headline);
    let gaps = all.iter().filter_map(|it| Some((it.gap.as_ref()?, it.subject.name())));
    for (gap, names) in gaps.into_group_map().into_iter().sorted() {
        let words = format!("not fully compared, {gap}: {}", some_of(&names, 3));
        publisher.say_in(WARNING, &wrapped(&words));
    }
}

struct Reporter<'a> {
    publisher: &'a Publisher<'a>,
    searcher: &'a Searcher,
    examples: Examples,
    options: &'a Options,
}

impl Reporter<'_> {
    /// Prints one difference with a run. `all` has the scenarios that show it, the smallest first.
    fn tell(&self, side: Side, words: &str, all: &[&Sides]) -> Result<json::Difference> {
        let scenarios = Vec::from_iter(all.iter().map(|it| it.subject.name().to_owned()));
        let subject =
            if side == Side::New { Some(&all[0].subject) } else { all[0].reference.as_ref() };
        let run =
            subject.and_then(|it| examples::search(self.searcher, it, words, &Slot::default()));
        self.searcher.wipe();
        let sentence =
            format!("Clients can {} `{words}`, in {}.", side.verb(), some_of(&scenarios, 2));
        self.publisher.say_in(STRONG, &sentence);
        let (mut scenario, mut trace) = (scenarios[0].clone(), None);
        if let Some(found) = run.as_ref().and_then(|run| run.counterexamples().pop()) {
            let transcript = found.transcript();
            let code = if side == Side::New { "" } else { " with the reference" };
            self.publisher.say(&format!("A run of {scenario}{code}:"));
            self.publisher
                .say_painted(&terminal::steps(&transcript, self.options.verbose).join("\n"));
            self.publisher.save(&found)?;
            trace = Some(json::Step::all(&transcript));
        } else if let Some(run) = run {
            self.publisher
                .say_in(WARNING, &format!("No run was found: {}", verdict::headline(&run)));
        } else if let Some(example) = self.examples.runs.get(words) {
            self.recorded(example, all);
            scenario = example.scenario.clone();
            trace = Some(example.steps().iter().map(json::Step::recorded).collect());
        } else {
            self.publisher.say_in(WARNING, "No run of it was recorded.");
        }
        self.publisher.say("");
        let events = Change::events(words).map(str::to_owned).collect();
        Ok(json::Difference { change: side.name(), events, scenario, scenarios, trace })
    }

    /// A run of the code that was blessed, and what today's makes of it.
    fn recorded(&self, example: &Example, all: &[&Sides]) {
        let (steps, name) = (example.steps(), &example.scenario);
        let own = all.iter().find(|it| it.subject.name() == name);
        let elsewhere = if own.is_some() { "" } else { ", which is not among these" };
        self.publisher.say(&format!("A recorded run of {name}{elsewhere}:"));
        let rows = steps
            .iter()
            .zip(1..)
            .map(|(it, at)| vec![format!("{at:>3}"), it.actor.clone(), it.event.clone()]);
        self.publisher.say(&columns(&Vec::from_iter(rows), &[]).join("\n"));
        let taken = own.map(|it| follow(&it.subject.cluster(), &steps)[0].transitions.len());
        match taken {
            Some(taken) if taken < steps.len() => {
                self.publisher.say(&format!("Today step {} cannot be taken.", taken + 1));
            }
            Some(_) => self.publisher.say("Today these steps are possible, with other events."),
            None => {}
        }
    }
}
