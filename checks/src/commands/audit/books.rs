//! `check audit --state` and `--master`

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use clap::{ArgGroup, Args};
use reckon_audit::client::Client;
use reckon_audit::stock::{self, MAX_BYTES, Report};
use reckon_wire::credentials::Credentials;
use reckon_wire::metrics::Metrics;
use reckon_wire::state::State;

use super::report::Audit;
use crate::cli::Options;
use crate::publish::Publisher;
use crate::status::{Error, Result, Status};

/// The least time between two readings of a watched master.
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("input").required(true)))]
pub struct Inputs {
    /// A work directory of `reckon`, whose journals are replayed
    #[arg(value_name = "DIR", group = "input")]
    pub directory: Option<PathBuf>,
    /// A master's /state, or its answer to GET_STATE
    #[arg(long, value_name = "FILE", group = "input")]
    state: Option<PathBuf>,
    /// Its /metrics/snapshot, or its answer to GET_METRICS
    #[arg(long, value_name = "FILE", conflicts_with_all = ["directory", "master"])]
    metrics: Option<PathBuf>,
    /// A live master, which is only read
    #[arg(long, value_name = "HOST:PORT", group = "input", value_parser = crate::cli::master)]
    master: Option<String>,
    /// Read it every second, until a violation, --timeout or Ctrl-C
    #[arg(long, conflicts_with_all = ["directory", "state"])]
    watch: bool,
    /// A file with a principal and its secret, in either of Mesos's forms
    #[arg(long, value_name = "FILE", conflicts_with_all = ["directory", "state"])]
    credentials: Option<PathBuf>,
}

pub fn command(inputs: &Inputs, options: &Options) -> Result<Status> {
    let publisher = Publisher::new(options)?;
    let audit = match (&inputs.master, &inputs.state) {
        (Some(address), _) => of_master(address, inputs, options, &publisher)?,
        (None, state) => {
            let path = state.as_deref().expect("the command line requires an input");
            let mut audit = Audit::new(path.display().to_string());
            let state = read(path, State::read)?;
            let metrics =
                inputs.metrics.as_deref().map(|it| read(it, Metrics::read)).transpose()?;
            audit.add(stock::audit_files(&state, metrics.as_ref(), reckon_spec::properties()));
            audit
        }
    };
    audit.publish(&publisher, options.verbose)
}

fn read<T>(path: &Path, parse: fn(&[u8]) -> reckon_wire::Result<T>) -> Result<T> {
    let mut bytes = Vec::new();
    let length = File::open(path).and_then(|file| match file.metadata()?.len() {
        length if length > MAX_BYTES => Ok(length),
        _ => file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map(|it| it as u64),
    });
    if length.map_err(|error| Error::in_file(path, error))? > MAX_BYTES {
        return Err(Error::in_file(path, format!("it has more than {MAX_BYTES} bytes")));
    }
    parse(&bytes).map_err(|error| Error::in_file(path, error))
}

enum Event {
    Read(std::io::Result<Report>),
    Interrupted,
}

fn of_master(
    address: &str,
    inputs: &Inputs,
    options: &Options,
    publisher: &Publisher,
) -> Result<Audit> {
    let credentials = inputs.credentials.as_deref().map(Credentials::read).transpose();
    let credentials = credentials.map_err(|error| Error(format!("{error:#}")))?;
    let events = start_reading(Client::new(address, credentials.as_ref()), inputs.watch)?;
    let (mut audit, started) = (Audit::new(address.into()), Instant::now());
    let left = || options.timeout.map_or(Duration::MAX, |it| it.saturating_sub(started.elapsed()));
    while let Ok(Event::Read(read)) = events.recv_timeout(left()) {
        match read {
            Ok(report) => audit.add(report),
            // A master may be away for a failover.
            Err(error) if audit.readings > 0 && error.kind() != ErrorKind::InvalidData => {
                audit.miss(error.to_string(), publisher);
            }
            Err(error) if audit.readings > 0 => {
                audit.miss(error.to_string(), publisher);
                break;
            }
            Err(error) => return Err(Error(format!("{address}: {error}"))),
        }
        if !inputs.watch || audit.is_violated() {
            break;
        }
    }
    Ok(audit)
}

/// On a thread of its own, so that a silent master holds up neither `--timeout` nor Ctrl-C.
fn start_reading(client: Client, repeats: bool) -> Result<mpsc::Receiver<Event>> {
    let (sender, events) = mpsc::channel();
    let interrupts = sender.clone();
    ctrlc::set_handler(move || drop(interrupts.send(Event::Interrupted))).map_err(Error::new)?;
    std::thread::spawn(move || {
        let read = || Event::Read(stock::audit_master(&client, reckon_spec::properties()));
        while sender.send(read()).is_ok() && repeats {
            std::thread::sleep(INTERVAL);
        }
    });
    Ok(events)
}
