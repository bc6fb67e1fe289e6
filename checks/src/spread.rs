//! One search over several processes, or over several sittings.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reckon_search::{Checkpoint, Conclusion, Identity, Peers};

use crate::bundle::Bundle;
use crate::cli::{Command, Engine, Options};
use crate::render::verdict;
use crate::run::Subject;
use crate::searcher::{Searcher, Slot};
use crate::status::{Error, Result, Status};
use crate::stored::{Stamp, read_up_to};
use crate::text::listed;
use crate::{console, searcher};

/// How long a process waits for the others, at the start and at any later time.
const PATIENCE: Duration = Duration::from_secs(60);
const MOST_PROCESSES: usize = 256;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Options of `run` and `bless` with one scenario")]
pub struct Spread {
    /// Save the search here as it goes, and go on from what is there
    #[arg(long, value_name = "DIR", global = true)]
    checkpoint: Option<PathBuf>,
    /// Share the search among the processes whose HOST:PORT this file lists, one a line
    #[arg(long, value_name = "FILE", global = true, requires = "process")]
    hosts: Option<PathBuf>,
    /// This process's place in --hosts, from 0. Process 0 reports
    #[arg(long, value_name = "I", global = true, requires = "hosts")]
    process: Option<usize>,
    #[arg(skip)]
    opened: Arc<Mutex<Opened>>,
}

#[derive(Default)]
struct Opened {
    peers: Option<Arc<Peers>>,
    checkpoint: Option<Arc<Checkpoint>>,
}

impl Spread {
    pub fn is_asked(&self) -> bool {
        self.hosts.is_some() || self.checkpoint.is_some()
    }

    /// Whether this process only takes part, and leaves the rest to process 0.
    pub fn assists(&self) -> bool {
        self.process.is_some_and(|it| it > 0)
    }

    /// They go to the command's first search. Any later one is an ordinary search.
    pub fn hand_over(&self, options: reckon_search::Options) -> reckon_search::Options {
        let Opened { peers, checkpoint } = std::mem::take(&mut *self.opened.lock().unwrap());
        reckon_search::Options { peers, checkpoint, ..options }
    }
}

pub fn subject(command: Option<&Command>, options: &Options) -> Result<Subject> {
    let bundle = Bundle::locate(options);
    let source = match (command, options.shard) {
        (Some(Command::Run { scenarios }), None) if scenarios.len() == 1 => {
            bundle.find(&scenarios[0])
        }
        (Some(Command::Bless { scenarios }), None) if scenarios.len() == 1 => {
            bundle.named(&scenarios[0])
        }
        _ => Err(Error::new(
            "--hosts and --checkpoint need `run` or `bless` of one scenario, and no --shard",
        )),
    };
    Subject::new(source?, options)
}

/// Opens the checkpoint, and meets the other processes.
pub fn open(subject: &Subject, options: &Options) -> Result<()> {
    let Spread { checkpoint, hosts, process, opened } = &options.spread;
    if options.engine.is_some_and(|it| it != Engine::Boxes) || options.max_depth.is_some() {
        let why = "--hosts and --checkpoint search by boxes: give no other engine, or --max-depth";
        return Err(Error::new(why));
    }
    let hosts = hosts.as_deref().zip(*process);
    let hosts = hosts.map(|(path, process)| addresses(path, process).map(|it| (it, process)));
    let (hosts, identity) = (hosts.transpose()?, identity(subject, options));
    let checkpoint = checkpoint.as_deref().map(|folder| {
        let opened = Checkpoint::open(folder, identity.clone(), !options.spread.assists());
        opened.map(Arc::new).map_err(|error| Error::in_file(folder, error))
    });
    // One whose checkpoint is refused still meets the others, or they would wait for it.
    let peers = hosts.map(|(addresses, process)| {
        let saved = match &checkpoint {
            None => "none".to_owned(),
            Some(Err(_)) => "refused".to_owned(),
            Some(Ok(it)) => it.digest(),
        };
        let (identity, threads) = (identity.with("checkpoint", saved), options.threads());
        Peers::meet(&addresses, process, threads, identity, PATIENCE).map_err(Error::new)
    });
    let (checkpoint, peers) = (checkpoint.transpose()?, peers.transpose()?.map(Arc::new));
    if checkpoint.as_ref().is_some_and(|it| it.parts() > 0) {
        console::warn("going on from the checkpoint");
    }
    *opened.lock().unwrap() = Opened { peers, checkpoint };
    Ok(())
}

/// It says nothing of a proof, since process 0 may go on to look for loops.
pub fn assist(subject: &Subject, options: &Options) -> Status {
    searcher::catch_interrupts();
    let run = Searcher::new(options).search(subject, &Slot::default());
    console::warn(&match run.report.conclusion {
        Conclusion::Proved => "this part is done, and process 0 has the verdict".to_owned(),
        Conclusion::Violated => "violated, and process 0 has the trace".to_owned(),
        Conclusion::Incomplete(_) => verdict::headline(&run),
    });
    run.status()
}

fn identity(subject: &Subject, options: &Options) -> Identity {
    let or =
        |names: String, otherwise: &str| if names.is_empty() { otherwise.into() } else { names };
    let mut properties = Vec::from_iter(subject.properties.iter().map(|it| it.name));
    properties.sort_unstable();
    Identity::default()
        .with("build", format!("{}+{}", env!("CARGO_PKG_VERSION"), Stamp::today().source))
        .with("scenario", subject.source.scenario.digest())
        .with("set of flaws", or(listed(subject.config.flaws().map(|it| it.name())), "none"))
        .with("choice of properties", or(listed(properties), "all"))
        .with("choice of reductions", if options.reduces() { "all" } else { "--no-reduce" })
}

fn addresses(path: &Path, process: usize) -> Result<Vec<SocketAddr>> {
    let (bytes, mut addresses) = (read_up_to(path, 1 << 16)?, Vec::new());
    let text = String::from_utf8_lossy(&bytes);
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let host = line.split('#').next().unwrap_or_default().trim();
        let wrong = |cause: &str| Error::in_file(path, format!("line {number}: {host:?} {cause}"));
        if host.is_empty() {
            continue;
        } else if addresses.len() == MOST_PROCESSES {
            return Err(wrong(&format!("is past the limit of {MOST_PROCESSES} processes")));
        }
        let found =
            host.to_socket_addrs().map_err(|it| wrong(&format!("is no HOST:PORT: {it}")))?;
        let address = found.min().filter(|it| it.port() != 0 && !it.ip().is_unspecified());
        let address = address.ok_or_else(|| wrong("is no address that the others could call"))?;
        if addresses.contains(&address) {
            return Err(wrong("is listed twice"));
        }
        addresses.push(address);
    }
    if process >= addresses.len() {
        let why = format!("lists {}, so there is no process {process}", addresses.len());
        return Err(Error::in_file(path, why + "; --process counts from 0"));
    }
    Ok(addresses)
}

impl std::fmt::Debug for Spread {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (&self.checkpoint, &self.hosts, self.process).fmt(formatter)
    }
}
