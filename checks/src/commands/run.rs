//! `check run`

use std::sync::Arc;

use crate::bundle::{Bundle, Source};
use crate::case::Case;
use crate::cli::Options;
use crate::console::Style;
use crate::publish::Publisher;
use crate::render::{json, verdict};
use crate::run::{Run, Subject};
use crate::searcher::{Pace, Searcher};
use crate::status::{Error, Result, Status};
use crate::text::{counted, hanging};

pub fn command(names: &[String], options: &Options) -> Result<Status> {
    let (bundle, is_tour) = (Bundle::locate(options), names.is_empty());
    let sources = match is_tour {
        true => tour(&bundle, options)?,
        false => names.iter().map(|name| bundle.find(name)).collect::<Result<_>>()?,
    };
    if options.shard.is_some_and(|shard| shard.count > sources.len()) {
        return Err(Error::new(
            "--shard shares out whole scenarios, and there are fewer of them than shards",
        ));
    }
    let (publisher, searcher) = (Publisher::new(options)?, Searcher::new(options));
    let (mut runs, mut cases) = (Vec::new(), Vec::new());
    let sources = options.share(sources);
    for (source, number) in sources.iter().zip(1..) {
        let prefix = if is_tour { format!("[{number}/{}] ", sources.len()) } else { String::new() };
        let subject = Subject::new(source.clone(), options)?;
        let run = searcher.search(&subject, &Pace { prefix, ..Pace::default() });
        searcher.wipe();
        if is_tour && run.status() != Status::Failed && !options.verbose {
            publisher.say(&publisher.ink.plain(&format!(
                "{}: {}",
                subject.name(),
                verdict::headline(&run)
            )));
        } else {
            if number > 1 {
                publisher.say("");
            }
            show(&run, &publisher);
        }
        run.counterexamples().iter().try_for_each(|it| publisher.save(it))?;
        runs.push(json::Run::of(&run));
        cases.push(Case::of("run", &run));
        let rest = sources.len() - number;
        if is_tour && run.status() == Status::Failed {
            break;
        } else if rest > 0 && searcher.is_over() {
            let message = format!("incomplete: {} not searched", counted(rest, "scenario"));
            publisher.say(&publisher.ink.paint(Style::Warning, &message));
            let name = "the remaining scenarios".to_owned();
            cases.push(Case {
                group: "run",
                name,
                status: Status::Incomplete,
                message,
                ..Case::default()
            });
            break;
        }
    }
    publisher.finish(runs, &cases)
}

/// The bundled scenarios, in the order most likely to show a violation soon: those that expect one
/// of these flaws, and then the smallest.
fn tour(bundle: &Bundle, options: &Options) -> Result<Vec<Arc<Source>>> {
    let (config, records) = (options.config()?, bundle.readable_proofs());
    let mut sources = bundle.scenarios()?;
    sources.retain(|source| options.deep || !source.scenario.deep);
    sources.sort_by_cached_key(|source| {
        let (name, finds) = (&source.scenario.name, &source.scenario.finds);
        (
            !options.flaws.iter().any(|flaw| flaw.trim().eq_ignore_ascii_case(name)),
            !finds.iter().any(|find| find.config.flaws().all(|flaw| config.has(flaw))),
            records.get(name).map_or(u64::MAX, |proof| proof.states),
        )
    });
    Ok(sources)
}

/// One run in full: its trace, or its verdict with the small print.
pub fn show(run: &Run, publisher: &Publisher) {
    let (ink, setting) = (publisher.ink, crate::narrate::setting(&run.cluster));
    publisher.say(&ink.paint(Style::Strong, &format!("{}: {}", setting.scenario, setting.title)));
    publisher.say(&ink.plain(&hanging("With", &setting.protocol(), 4)));
    let headline = ink.paint(verdict::style(run.status()), &verdict::headline(run));
    let (states, seconds) = (counted(run.report.states, "state"), run.report.elapsed.as_secs_f64());
    if run.status() == Status::Failed {
        publisher.say(&format!("{headline} ({states}, {seconds:.2} s)\n"));
        return publisher.tell(&run.counterexamples());
    }
    publisher.say(&format!("{headline} ({seconds:.2} s)"));
    let mut last = "";
    for (label, line) in verdict::small_print(run) {
        let shown = if label == last { String::new() } else { format!("  {label}") };
        publisher.say(&ink.plain(&hanging(&shown, &line, 13)));
        last = label;
    }
}
