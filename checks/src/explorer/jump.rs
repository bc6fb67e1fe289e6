//! Finds the shortest way from a step to an event, with the search that `check show` uses.

use std::sync::Arc;
use std::time::Duration;

use reckon_cluster::{Cluster, Scenario};
use reckon_search::{Conclusion, Engine, Finding, Liveness, Options, Trace};
use reckon_spec::rules::QUESTION;
use serde::{Deserialize, Serialize};

use super::link;
use crate::render::verdict;
use crate::text::counted;

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
pub struct Request {
    /// Each step's position among the choices.
    from: Vec<usize>,
    /// With commas between them.
    events: String,
}

#[derive(Serialize)]
pub struct Answer {
    link: Option<String>,
    message: String,
}

pub fn answer(cluster: &Cluster, request: &Request) -> Answer {
    match find(cluster, request) {
        Ok((indices, message)) => Answer { link: Some(link(&indices)), message },
        Err(message) => Answer { link: None, message },
    }
}

fn find(
    cluster: &Cluster,
    Request { from, events }: &Request,
) -> Result<(Vec<usize>, String), String> {
    let rule =
        cluster.scenario.read_question(&Vec::from_iter(events.split(',').map(str::to_owned)))?;
    let trace = Trace::from_indices(cluster, from).ok_or("This scenario has no such run.")?;
    let asking = || {
        let scenario = Scenario { rules: vec![rule.clone()], ..cluster.scenario.clone() };
        Cluster::new(scenario, cluster.config)
    };
    if !from.is_empty()
        && let Some(rest) = shortest(asking().resuming(trace.last_state().clone()))?
    {
        let message = format!("Reached {} after step {}.", counted(rest.len(), "step"), from.len());
        return Ok(([from, &rest[..]].concat(), message));
    }
    let run = shortest(asking())?.ok_or("No run within the bounds has that.")?;
    let message = match from.len() {
        0 => format!("Reached in {}.", counted(run.len(), "step")),
        step => format!("It cannot follow step {step}. This is the shortest other run with it."),
    };
    Ok((run, message))
}

/// `None` if there is no such run.
fn shortest(cluster: Cluster) -> Result<Option<Vec<usize>>, String> {
    let question = cluster.spec.properties().iter().position(|it| it.name == QUESTION);
    let options = Options {
        engine: Engine::LevelOrder,
        reduce: false,
        liveness: Liveness::Skipped,
        properties: Some(Vec::from_iter(question)),
        timeout: Some(PATIENCE),
        ..Options::default()
    };
    let report = reckon_cluster::search(Arc::new(cluster), &options);
    match (report.finding(QUESTION), &report.conclusion) {
        (Some(Finding::Violated { trace, .. }), _) => Ok(Some(trace.indices.clone())),
        (_, Conclusion::Incomplete(stop)) => {
            let (steps, why) = (counted(report.depth, "step"), verdict::why(stop));
            Err(format!("Incomplete: not within {steps}, and then {why}."))
        }
        _ => Ok(None),
    }
}
