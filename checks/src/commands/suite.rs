//! `check` and `check safety`

use crate::bundle::{Bundle, Proofs};
use crate::case::Case;
use crate::cli::Options;
use crate::publish::Publisher;
use crate::status::{Result, Status};
use crate::suite::{self, Scope, Suite};
use crate::summary;

pub fn everything(options: &Options) -> Result<Status> {
    let bundle = Bundle::locate(options);
    let (sources, records) = (bundle.scenarios()?, bundle.proofs()?);
    let publisher = Publisher::new(options)?;
    let names: Vec<_> = sources.iter().map(|source| source.scenario.name.clone()).collect();
    let stamp = bundle.stamp()?;
    let mut suite = Suite::run(Scope::Everything, sources, &records, options)?;
    suite.stale = suite::stale(&suite.left_out, &records, stamp);
    let cases = [suite.cases(), suite.record_cases(), strays(&records, &names)].concat();
    report(&suite, &cases, &publisher, options)?;
    publisher.say_painted(&summary::answer(&suite, &cases, options));
    publisher.finish_with(suite.json(), &cases, &suite.stale)
}

/// Neither counts nor finds matter here, so mutation testing credits the properties alone.
pub fn safety(options: &Options) -> Result<Status> {
    let (bundle, publisher) = (Bundle::locate(options), Publisher::new(options)?);
    let suite = Suite::run(Scope::Safety, bundle.scenarios()?, &bundle.readable_proofs(), options)?;
    let cases = suite.cases();
    report(&suite, &cases, &publisher, options)?;
    publisher.say_painted(&summary::answer(&suite, &cases, options));
    publisher.finish(suite.json(), &cases)
}

/// Prints the summary and any violation shorter than the one shown, and saves every counterexample.
pub fn report(
    suite: &Suite,
    cases: &[Case],
    publisher: &Publisher,
    options: &Options,
) -> Result<()> {
    publisher.say_painted(&summary::overview(suite, cases, options.verbose));
    if let Some(run) = suite.worst().filter(|it| Some(it.report.depth) != suite.shown) {
        publisher.show(run);
        publisher.say("");
    }
    suite.runs().flat_map(|run| run.counterexamples()).try_for_each(|it| publisher.save(&it))
}

/// Deleting a scenario must not pass as unchanged.
fn strays(records: &Proofs, scenarios: &[String]) -> Vec<Case> {
    let strays = records.keys().filter(|name| !scenarios.contains(name));
    strays.map(|name| Case::new("record", name).failed(summary::STRAY.to_owned())).collect()
}
