//! `check cover`

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use reckon_protocol::names::UnknownName;
use serde_json::json;

use crate::bundle::Bundle;
use crate::cli::Options;
use crate::console::{STRONG, paint, say};
use crate::features::{self, Meetings};
use crate::publish::{Publisher, program};
use crate::source::{Source, Standing};
use crate::status::{Error, Result, Status};
use crate::suite::{self, Scope, Suite};
use crate::summary;
use crate::text::{counted, grouped, hanging, listed, printable, some_of};

/// Searches every scenario that has the budget, fault or shape.
pub fn search(name: &str, options: &Options) -> Result<Status> {
    let known = features::names();
    let found = known.iter().find(|it| it.eq_ignore_ascii_case(name.trim()));
    let unknown = || Error::new(UnknownName::among("budget, fault or shape", name, &known));
    let name = found.ok_or_else(unknown)?;
    let (bundle, publisher) = (Bundle::locate(options), Publisher::new(options)?);
    let mut sources = bundle.scenarios()?;
    sources.retain(|source| features::of(&source.scenario).contains_key(name));
    if sources.iter().all(|it| it.is_out_of_reach() || it.scenario.deep && !options.deep) {
        let hint = if options.deep { "" } else { " without --deep" };
        return Err(Error(format!("no scenario that can be searched{hint} has {name}")));
    }
    let suite = Suite::run(Scope::Some, sources, &bundle.readable_proofs(), options)?;
    let cases = suite.cases();
    super::suite::report(&suite, &cases, &publisher, options)?;
    publisher.say_painted(&summary::answer(&suite, &cases, options));
    publisher.finish(suite.json(), &cases)
}

/// Reads the records, and searches nothing.
pub fn table(options: &Options) -> Result<Status> {
    let unused = ["--flaw", "--protocol", "--property", "--shard", "--junit", "--out"];
    options.refuse("cover", &unused)?;
    let bundle = Bundle::locate(options);
    let (sources, records) = (bundle.scenarios()?, bundle.proofs()?);
    let deep = Vec::from_iter(sources.iter().filter(|it| it.scenario.deep).cloned());
    let stale = BTreeSet::from_iter(suite::stale(&deep, &records, bundle.stamp()?));
    let (proved, unproved): (Vec<_>, Vec<_>) = sources.iter().partition(|source| {
        let (name, digest) = (&source.scenario.name, source.scenario.digest());
        !stale.contains(name) && records.get(name).is_some_and(|proof| proof.digest == digest)
    });
    let meetings = Meetings::of(proved.iter().map(|source| &source.scenario));
    let (unfinished, unrecorded): (Vec<_>, Vec<_>) =
        unproved.into_iter().partition(|source| source.is_out_of_reach());
    let (met, never): (Vec<_>, Vec<_>) = features::pairs().partition(|it| meetings.has(it));
    let names = |sources: &[&Arc<Source>]| {
        Vec::from_iter(sources.iter().map(|source| source.scenario.name.clone()))
    };
    if options.json {
        let report = json!({
            "version": 1, "met": met, "never": never,
            "unfinished": names(&unfinished), "stale": names(&unrecorded),
        });
        say(&format!("{report:#}"));
        return Ok(Status::AsExpected);
    }

    let (proofs, pairs) = (counted(proved.len(), "recorded proof"), met.len() + never.len());
    let (count, pairs) = (grouped(met.len() as u64), grouped(pairs as u64));
    let words = format!("{count} of {pairs} pairs of budgets, faults and shapes meet in {proofs}.");
    say(&paint(STRONG, &words));
    let all = features::names();
    let width = all.iter().map(String::len).max().unwrap_or(0) + 2;
    for name in &all {
        let partners = |pairs: &[[String; 2]]| -> Vec<String> {
            let other = |[one, other]: &[String; 2]| if one == name { other } else { one }.clone();
            pairs.iter().filter(|pair| pair.contains(name)).map(other).collect()
        };
        let (met, never) = (partners(&met), partners(&never));
        let words = match (met.len(), never.len()) {
            (_, 0) => "meets all".to_owned(),
            (0, _) => "meets none".to_owned(),
            (few, many) if few < many => format!("meets only {}", listed(met)),
            _ => format!("meets all but {}", listed(never)),
        };
        say(&hanging(name, &words, width));
    }
    let limit = |source: &&Arc<Source>| match source.standing {
        Standing::OutOfReach(at) => at,
        Standing::Due | Standing::OnTrial => 0,
    };
    for (at, sources) in
        unfinished.into_iter().into_group_map_by(limit).iter().sorted_by_key(|it| it.0)
    {
        let (count, at) = (counted(sources.len(), "scenario"), grouped(*at));
        say(&paint(STRONG, &format!("\nIncomplete at {at} states: {count}")));
        say(&hanging("", &listed(names(sources)), 2));
    }
    if !unrecorded.is_empty() {
        let (names, program) = (some_of(&names(&unrecorded), 3), program());
        say(&printable(&format!(
            "\nNot counted, as stale or unrecorded: {names}; renew: {program} bless --deep"
        )));
    }
    Ok(Status::AsExpected)
}
