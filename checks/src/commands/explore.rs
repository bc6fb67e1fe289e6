//! `check explore`

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use reckon_cluster::Cluster;
use stateright::Model;

use crate::bundle::Bundle;
use crate::cli::Options;
use crate::console::{paint, say};
use crate::explorer::Explorer;
use crate::render::verdict;
use crate::replay::{Failure, Replay};
use crate::run::Subject;
use crate::searcher::{Searcher, Slot};
use crate::status::{Error, Result, Status};
use crate::text::{counted, listed};

/// How long to look for a counterexample before the explorer opens without one.
const WITHOUT_A_LIMIT: Duration = Duration::from_secs(20);

pub fn command(argument: &str, address: SocketAddr, options: &Options) -> Result<Status> {
    options.refuse("explore", &["--shard", "--json", "--junit", "--out"])?;
    let refuse = |cause: &dyn std::fmt::Display| {
        Error(format!("cannot listen on {address}: {cause}; choose another with --address"))
    };
    // Stateright panics on a taken port. Holding it during the search refuses it early, too.
    let held = TcpListener::bind(address).map_err(|error| refuse(&error))?;
    let address = held.local_addr().map_err(|error| refuse(&error))?;
    let (cluster, found) = match argument.ends_with(".json") {
        true => replay(argument.as_ref(), options)?,
        false => search(argument, options)?,
    };
    let steps = found.iter().flat_map(|(trace, _)| &trace.indices);
    let steps: String = steps.map(|index| format!("/{index}")).collect();
    let model = Explorer::new(cluster, &options.properties, found);

    drop(held);
    let server = thread::spawn(move || drop(model.checker().threads(1).serve(address)));
    let mut reachable = address;
    if address.ip().is_unspecified() {
        reachable.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    while !server.is_finished() && TcpStream::connect(reachable).is_err() {
        thread::sleep(Duration::from_millis(10));
    }
    if !server.is_finished() {
        say(&format!("Open http://{reachable}/#/steps/0{steps}\nCtrl-C stops the explorer."));
    }
    let _ = server.join();
    Err(refuse(&"the explorer has stopped"))
}

type Start = (Arc<Cluster>, Option<Failure>);

fn search(argument: &str, options: &Options) -> Result<Start> {
    let subject = Subject::new(Bundle::locate(options).find(argument)?, options)?;
    let mut limits = options.clone();
    if options.max_states.is_none() && options.max_depth.is_none() {
        limits.timeout.get_or_insert(WITHOUT_A_LIMIT);
    }
    let run = Searcher::new(&limits).search(&subject, &Slot::default());
    say(&paint(verdict::style(run.status()), &verdict::headline(&run)));
    let shortest = run.counterexamples().into_iter().next();
    Ok((run.cluster.clone(), shortest.map(|it| (it.trace.clone(), it.broken))))
}

fn replay(path: &Path, options: &Options) -> Result<Start> {
    let Replay { cluster, trace, broken, .. } = Replay::of(path, options)?;
    let steps = counted(trace.transitions.len(), "step");
    say(&match broken.as_slice() {
        [] => format!("no longer fails: {steps} of the trace can be taken"),
        _ => format!("violated in {steps}: {}", listed(broken.iter().map(|it| &it.property))),
    });
    Ok((cluster, Some((trace, broken))))
}
