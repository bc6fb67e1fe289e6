//! `check explore`

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::time::Duration;

use crate::bundle::Bundle;
use crate::cli::Options;
use crate::console::{paint, say};
use crate::explorer::{Explorer, Results, Server};
use crate::render::{json, verdict};
use crate::replay::Replay;
use crate::run::Subject;
use crate::searcher::{Searcher, Slot};
use crate::status::{Error, Result, Status};
use crate::text::{counted, listed};

/// How long to look for a counterexample before the explorer opens without one.
const WITHOUT_A_LIMIT: Duration = Duration::from_secs(20);

pub fn command(
    argument: &str,
    events: &[String],
    address: SocketAddr,
    options: &Options,
) -> Result<Status> {
    options.refuse("explore", &["--shard", "--json", "--junit", "--out"])?;
    let refuse = |cause| {
        Error(format!("cannot listen on {address}: {cause}; choose another with --address"))
    };
    // A taken port is refused now, not after the search.
    let listener = TcpListener::bind(address).map_err(refuse)?;
    let mut reachable = listener.local_addr().map_err(refuse)?;
    if reachable.ip().is_unspecified() {
        reachable.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let explorer = match (argument.ends_with(".json"), events) {
        (true, []) => replay(argument.as_ref(), options)?,
        (true, _) => return Err(Error::new("`check explore` takes events only with a scenario")),
        (false, _) => search(argument, events, options)?,
    };
    let link = explorer.first_link();
    let stopped = |cause| Error(format!("the explorer has stopped: {cause}"));
    let server = Server::start(explorer).map_err(stopped)?;
    say(&format!("Open http://{reachable}/{link}\nCtrl-C stops the explorer."));
    server.serve(listener).map(|()| Status::AsExpected).map_err(stopped)
}

fn search(argument: &str, events: &[String], options: &Options) -> Result<Explorer> {
    let mut subject = Subject::new(Bundle::locate(options).find(argument)?, options)?;
    if !events.is_empty() {
        options.refuse("explore SCENARIO EVENT", &["--property"])?;
        subject =
            subject.asking(subject.source.scenario.read_question(events).map_err(Error::new)?);
    }
    let mut limits = options.clone();
    if options.max_states.is_none() && options.max_depth.is_none() {
        limits.timeout.get_or_insert(WITHOUT_A_LIMIT);
    }
    let run = Searcher::new(&limits).search(&subject, &Slot::default());
    let headline = verdict::headline(&run);
    say(&paint(verdict::style(run.status()), &headline));
    let runs = run.counterexamples().into_iter().map(|it| (it.trace.clone(), it.broken)).collect();
    let mut small_print = verdict::small_print(&run);
    // What multiplies the states matters only to a search that was cut short.
    small_print.retain(|(label, _)| *label != "growth" || run.status() == Status::Incomplete);
    let results = Results { headline, report: json::Run::of(&run), small_print, runs };
    Ok(Explorer::new(run.cluster, results))
}

fn replay(path: &Path, options: &Options) -> Result<Explorer> {
    let replay = Replay::of(path, options)?;
    let (report, Replay { cluster, trace, broken, saved, .. }) =
        (super::replay::report(&replay), replay);
    let steps = counted(trace.transitions.len(), "step");
    let headline = match (broken.as_slice(), saved.question.is_empty()) {
        ([], true) => format!("no longer fails: {steps} of the trace can be taken"),
        ([], false) => format!("no longer reached: {steps} of the trace can be taken"),
        ([it], _) if it.is_answer() => format!("reached in {steps}"),
        _ => format!("violated in {steps}: {}", listed(broken.iter().map(|it| &it.property))),
    };
    say(&headline);
    let bounds = report.bounds.iter().map(|line| ("within", line.clone()));
    let search = ("search", "none: this is one saved run, on today's code".to_owned());
    let small_print = bounds.chain([search]).collect();
    Ok(Explorer::new(
        cluster,
        Results { headline, report, small_print, runs: vec![(trace, broken)] },
    ))
}
