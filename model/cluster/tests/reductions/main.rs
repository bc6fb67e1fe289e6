//! The reductions and the engines on the real cluster.

mod premises;
mod random;
mod simulation;
mod verdicts;

use std::path::Path;
use std::sync::Arc;

use reckon_cluster::{Cluster, Scenario};
use reckon_protocol::flaws::Config;
use reckon_search::{Finding, Options, Report};

fn cluster(text: &str, config: Config) -> Arc<Cluster> {
    let scenario = Scenario::from_bytes("test", text.as_bytes());
    Arc::new(Cluster::new(scenario.unwrap_or_else(|error| panic!("{error}\n{text}")), config))
}

/// The bundled scenarios that plain `check` searches, by name.
fn bundled() -> Vec<Scenario> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../checks/scenarios");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    let read = |path: &Path| {
        let name = path.file_stem().unwrap().to_str().unwrap();
        Scenario::from_bytes(name, &std::fs::read(path).unwrap()).unwrap()
    };
    paths.iter().map(|path| read(path)).filter(|scenario| !scenario.deep).collect()
}

fn unreduced() -> Options {
    Options { threads: 1, reduce: false, ..Options::default() }
}

fn reduced(threads: usize) -> Options {
    Options { threads, ..Options::default() }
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
