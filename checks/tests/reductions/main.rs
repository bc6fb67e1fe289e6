//! The reductions and the engines on the real cluster.

mod boxes;
mod premises;
mod random;
mod rules;
mod simulation;
mod verdicts;

use std::sync::Arc;

use reckon_cluster::{Cluster, Scenario};
use reckon_protocol::flaws::{Config, Flaw};
use reckon_search::{Engine, Finding, Options, Report};

fn cluster(text: &str, config: Config) -> Arc<Cluster> {
    let scenario = Scenario::from_bytes("test", text.as_bytes());
    Arc::new(Cluster::new(scenario.unwrap_or_else(|error| panic!("{error}\n{text}")), config))
}

/// The bundled scenarios with finds that plain `check` searches.
fn bundled() -> Vec<Scenario> {
    let scenarios = reckon_check::bundled().into_iter().map(|(scenario, _)| scenario);
    scenarios.filter(|scenario| !scenario.deep && !scenario.finds.is_empty()).collect()
}

/// For each flaw, the first bundled scenario that finds it with the fewest other flaws.
fn finders() -> Vec<(Scenario, Config)> {
    let scenarios = bundled().into_iter();
    let finds: Vec<_> = scenarios
        .flat_map(|it| it.finds.clone().into_iter().map(move |find| (it.clone(), find.config)))
        .collect();
    let finder = |flaw: Flaw| {
        let with_flaw = finds.iter().filter(|(_, config)| config.has(flaw));
        let fewest = with_flaw.min_by_key(|(_, config)| config.flaws().count());
        fewest.unwrap_or_else(|| panic!("no scenario finds {}", flaw.name())).clone()
    };
    let mut finders: Vec<_> = Flaw::all().map(finder).collect();
    finders.dedup();
    finders
}

fn unreduced() -> Options {
    Options { reduce: false, ..reduced(1) }
}

fn reduced(threads: usize) -> Options {
    Options { threads, engine: Engine::LevelOrder, ..Options::default() }
}

/// Each property's finding, with the trace of a violation.
fn findings(report: &Report<Cluster>) -> Vec<(&'static str, String)> {
    let text = |finding: &Finding<Cluster>| match finding {
        Finding::Holds => "holds".into(),
        Finding::Vacuous => "vacuous".into(),
        Finding::Unknown => "unknown".into(),
        Finding::Violated { reason, trace } => format!("{reason} after {:?}", trace.indices),
    };
    report.properties.iter().map(|it| (it.property.name, text(&it.finding))).collect()
}
