//! `check bless`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;

use crate::bundle::Bundle;
use crate::case;
use crate::cli::Options;
use crate::console::{GOOD, WARNING};
use crate::examples;
use crate::publish::Publisher;
use crate::render::verdict;
use crate::source::Source;
use crate::status::{Error, Result, Status};
use crate::stored::{Entry, Examples, FamilyRecord, Staged, Stamp};
use crate::suite::{Comparison, ProofRun, Scope, Suite};
use crate::summary;
use crate::text::{counted, grouped};

const AS_RECORDED: Comparison = Comparison::Unchanged { behaviour: true };

pub fn command(names: &[String], options: &Options) -> Result<Status> {
    options.refuse("bless", &["--flaw", "--protocol", "--property", "--no-reduce", "--shard"])?;
    let bundle = Bundle::locate(options);
    let folder = bundle.proofs_folder()?;
    let (scope, sources) = match names {
        [] => (Scope::Everything, bundle.scenarios()?),
        _ => (Scope::Named, names.iter().map(|it| bundle.named(it)).collect::<Result<_>>()?),
    };
    let deep = sources.iter().find(|source| source.scenario.deep && !options.deep);
    if let Some(source) = deep.filter(|_| scope == Scope::Named) {
        return Err(Error(format!("{} is a deep scenario: add --deep", source.scenario.name)));
    }
    // A record that cannot be read may be a newer version's, which must not be overwritten.
    let records = bundle.proofs()?;
    bundle.stamp()?;
    let examples = bundle.examples()?;
    let exists = |name: &&String| sources.iter().any(|source| source.scenario.name == **name);
    let strays = records.keys().filter(|name| scope == Scope::Everything && !exists(name));
    let strays: Vec<_> = strays.cloned().collect();
    let publisher = Publisher::new(options)?;
    Staged::new(&folder.join("probe"), "")?;

    // A record must not depend on the choice of an engine.
    let options = &Options { engine: None, ..options.clone() };
    let mut suite = Suite::run(scope, sources.clone(), &records, options)?;
    let given_up = Vec::from_iter(suite.proofs.extract_if(.., |it| it.given_up_at.is_some()));
    let cases = suite.cases();
    super::suite::report(&suite, &cases, &publisher, options)?;
    match case::status(&cases) {
        Status::AsExpected => {
            let attempts = Vec::from_iter(suite.proofs.iter().chain(&given_up));
            let whole = (scope == Scope::Everything).then_some(&*sources);
            let mut kept = records;
            kept.retain(|name, _| !strays.contains(name));
            let examples = examples::renewed(examples, &suite, &kept, options);
            record(&bundle, &attempts, whole, &strays, &examples)?;
            let written = suite.proofs.iter().filter(|it| it.comparison != AS_RECORDED);
            let written = grouped(written.count() as u64);
            let has_deep = suite.proofs.iter().any(|it| it.run.scenario().deep);
            if scope == Scope::Everything && has_deep {
                Staged::new(&folder.join(Stamp::FILE), &Stamp::today().text())?.commit()?;
            }
            let (proofs, folder) = (counted(suite.proofs.len(), "proof"), folder.display());
            let words = format!("recorded {proofs} in {folder}, {written} of them anew");
            publisher.say_in(GOOD, &words);
            if !given_up.is_empty() {
                let count = counted(given_up.len(), "scenario");
                let hint = if options.deep { "" } else { "; `bless --deep` goes further" };
                publisher.say_in(WARNING, &format!("incomplete, and recorded so: {count}{hint}"));
            }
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
fn record(
    bundle: &Bundle,
    attempts: &[&ProofRun],
    whole: Option<&[Arc<Source>]>,
    strays: &[String],
    examples: &Examples,
) -> Result<()> {
    let folder = bundle.proofs_folder()?;
    let path = |name: &str| folder.join(format!("{name}.json"));
    let of_files = attempts.iter().filter(|it| it.run.subject.source.family.is_none());
    let changed = of_files.filter(|attempt| attempt.comparison != AS_RECORDED);
    let proofs = changed.filter_map(|attempt| attempt.run.proof());
    let staged = proofs.map(|proof| Staged::new(&path(&proof.scenario), &proof.text()));
    let mut staged = staged.collect::<Result<Vec<_>>>()?;
    for family in bundle.families() {
        let is_member = |source: &Source| source.family.is_some_and(|it| it.name == family.name);
        let mut entries = BTreeMap::from_iter(bundle.family_record(family)?.entries());
        if let Some(sources) = whole {
            let members = sources.iter().filter(|it| is_member(it));
            let members = BTreeSet::from_iter(members.map(|it| &it.scenario.name));
            entries.retain(|name, _| members.contains(name));
        }
        let members = attempts.iter().filter(|it| is_member(&it.run.subject.source));
        entries.extend(members.filter_map(|attempt| entry(attempt)));
        staged.push(Staged::new(&folder.join(family.file()), &FamilyRecord::text(&entries))?);
    }
    staged.push(Staged::new(&folder.join(Examples::FILE), &examples.text())?);
    staged.into_iter().try_for_each(Staged::commit)?;
    for stray in strays.iter().map(|name| path(name)).filter(|path| path.exists()) {
        fs::remove_file(&stray).map_err(|error| Error::in_file(&stray, error))?;
    }
    Ok(())
}

fn entry(ProofRun { run, given_up_at, .. }: &ProofRun) -> Option<(String, Entry)> {
    let unfinished =
        given_up_at.map(|at| Entry::Unfinished { digest: run.scenario().digest(), at });
    Some((run.subject.name().to_owned(), run.proof().map(Entry::Proved).or(unfinished)?))
}
