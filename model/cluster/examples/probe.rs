//! Searches scenario files on one thread and prints raw figures and steps, for work on the model.
//!
//! `cargo run -p reckon-cluster --example probe -- [FLAW | SECONDS | FILE.toml]...`

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use reckon_cluster::{Cluster, Scenario};
use reckon_protocol::flaws::Config;
use reckon_search::{Finding, Options};

fn main() -> Result<(), Box<dyn Error>> {
    let mut config = Config::default();
    let mut options =
        Options { threads: 1, timeout: Some(Duration::from_secs(10)), ..Options::default() };
    for argument in std::env::args().skip(1) {
        if let Ok(seconds) = argument.parse() {
            options.timeout = Some(Duration::from_secs(seconds));
        } else if argument.ends_with(".toml") {
            let scenario = Scenario::from_bytes(&argument, &std::fs::read(&argument)?)?;
            probe(Arc::new(Cluster::new(scenario, config)), &options);
        } else {
            config = config.with_names([argument.as_str()])?;
        }
    }
    Ok(())
}

fn probe(cluster: Arc<Cluster>, options: &Options) {
    let report = reckon_cluster::search(cluster.clone(), options);
    println!(
        "{}: {:?}, {} states, {} transitions, depth {}, {:.2?}, {:?}",
        cluster.scenario.name,
        report.conclusion,
        report.states,
        report.transitions,
        report.depth,
        report.elapsed,
        &report.cells[..report.cells.len().min(4)],
    );
    for judged in &report.properties {
        let Finding::Violated { reason, trace } = &judged.finding else { continue };
        println!("  {}: {reason}", judged.property.name);
        for (number, transition) in (1..).zip(&trace.transitions) {
            for part in &transition.step.parts {
                let actor = cluster.layout.actor(part.node);
                println!("    {number:2} {actor}: {:?} {}", part.input, part.note);
            }
        }
    }
}
