//! `check run`

use std::sync::Arc;

use crate::bundle::Bundle;
use crate::case::Case;
use crate::cli::Options;
use crate::console::WARNING;
use crate::publish::Publisher;
use crate::render::{json, verdict};
use crate::run::Subject;
use crate::searcher::{Searcher, Slot};
use crate::source::Source;
use crate::status::{Error, Result, Status};
use crate::text::counted;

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
    let sources = options.shard_of(sources);
    for (source, number) in sources.iter().zip(1..) {
        let prefix = if is_tour { format!("[{number}/{}] ", sources.len()) } else { String::new() };
        let subject = Subject::new(source.clone(), options)?;
        let run = searcher.search(&subject, &Slot { prefix, ..Slot::default() });
        searcher.wipe();
        if is_tour && run.status() != Status::Failed && !options.verbose {
            publisher.say(&format!("{}: {}", subject.name(), verdict::headline(&run)));
        } else {
            if number > 1 {
                publisher.say("");
            }
            publisher.show(&run);
        }
        run.counterexamples().iter().try_for_each(|it| publisher.save(it))?;
        runs.push(json::Run::of(&run));
        cases.push(verdict::case("run", &run));
        let rest = sources.len() - number;
        if is_tour && run.status() == Status::Failed {
            break;
        } else if rest > 0 && searcher.is_over() {
            let message = format!("incomplete: {} not searched", counted(rest, "scenario"));
            publisher.say_in(WARNING, &message);
            let case = Case::new("run", "the remaining scenarios");
            cases.push(Case { status: Status::Incomplete, message, ..case });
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
    sources.retain(|source| !source.is_out_of_reach() && (options.deep || !source.scenario.deep));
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
