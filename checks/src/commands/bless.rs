//! `check bless`

use std::fs;
use std::path::Path;

use crate::bundle::Bundle;
use crate::case;
use crate::cli::Options;
use crate::console::GOOD;
use crate::publish::Publisher;
use crate::render::verdict;
use crate::status::{Error, Result, Status};
use crate::stored::{Staged, Stamp};
use crate::suite::{Comparison, Scope, Suite};
use crate::summary;
use crate::text::counted;

pub fn command(names: &[String], options: &Options) -> Result<Status> {
    options.refuse("bless", &["--flaw", "--protocol", "--property", "--no-reduce", "--shard"])?;
    let bundle = Bundle::locate(options);
    let folder = bundle.proofs_folder()?;
    let (scope, sources) = match names {
        [] => (Scope::Everything, bundle.scenarios()?),
        _ => (Scope::SomeProofs, names.iter().map(|it| bundle.named(it)).collect::<Result<_>>()?),
    };
    let deep = sources.iter().find(|source| source.scenario.deep && !options.deep);
    if let Some(source) = deep.filter(|_| scope == Scope::SomeProofs) {
        return Err(Error(format!("{} is a deep scenario: add --deep", source.scenario.name)));
    }
    // A record that cannot be read may be a newer version's, which must not be overwritten.
    let records = bundle.proofs()?;
    bundle.stamp()?;
    let exists = |name: &&String| sources.iter().any(|source| source.scenario.name == **name);
    let strays = records.keys().filter(|name| scope == Scope::Everything && !exists(name));
    let strays: Vec<_> = strays.cloned().collect();
    let publisher = Publisher::new(options)?;
    Staged::new(&folder.join("probe"), "")?;

    // A record must not depend on the choice of an engine.
    let suite = Suite::run(scope, sources, &records, &Options { engine: None, ..options.clone() })?;
    let cases = suite.cases();
    super::suite::report(&suite, &cases, &publisher, options)?;
    match case::status(&cases) {
        Status::AsExpected => {
            let written = record(&suite, &strays, &folder)?;
            let has_deep = suite.proofs.iter().any(|it| it.run.scenario().deep);
            if scope == Scope::Everything && has_deep {
                Staged::new(&folder.join(Stamp::FILE), &Stamp::today().text())?.commit()?;
            }
            let (proofs, folder) = (counted(suite.proofs.len(), "proof"), folder.display());
            let words = format!("recorded {proofs} in {folder}, {written} of them anew");
            publisher.say_in(GOOD, &words);
            let removed = strays.iter().map(|name| format!("  removed the record of {name}"));
            let lines = summary::differences(&suite).into_iter().chain(removed);
            lines.for_each(|line| publisher.say(&line));
        }
        status => {
            let words = "nothing was recorded: the suite must pass, with every search finished";
            publisher.say_in(verdict::style(status), words);
        }
    }
    publisher.finish(suite.json(), &cases)
}

/// Every new record is on disk before the first replaces an old one, and each does so at once.
fn record(suite: &Suite, strays: &[String], folder: &Path) -> Result<usize> {
    let path = |name: &str| folder.join(format!("{name}.json"));
    let changed = suite.proofs.iter().filter(|attempt| attempt.comparison != Comparison::Unchanged);
    let proofs = changed.filter_map(|attempt| attempt.run.proof());
    let staged = proofs.map(|proof| Staged::new(&path(&proof.scenario), &proof.text()));
    let staged = staged.collect::<Result<Vec<_>>>()?;
    let written = staged.len();
    staged.into_iter().try_for_each(Staged::commit)?;
    for stray in strays.iter().map(|name| path(name)) {
        fs::remove_file(&stray).map_err(|error| Error::in_file(&stray, error))?;
    }
    Ok(written)
}
