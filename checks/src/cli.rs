//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use reckon_protocol::flaws::Config;
use reckon_spec::Property;

use crate::spread::Spread;
use crate::status::{Error, Result};

const EXIT_STATUS: &str = "Exit status: 0 all as expected; 1 violated, or unlike the recorded \
                           proof; 2 bad usage or input; 3 incomplete.";

/// Proves reckon's accounting. With no command it runs the regression suite: it proves each
/// bundled scenario, finds each flaw, and compares with the recorded proofs.
#[derive(Debug, Parser)]
#[command(name = "check", version, after_help = EXIT_STATUS)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Search scenarios; with none, the bundled ones up to the first violation
    Run {
        #[arg(value_name = "NAME or FILE")]
        scenarios: Vec<String>,
    },
    /// Find a shortest run with these events in this order, whatever lies between
    Show(crate::commands::Show),
    /// Say what clients can see on one side only: today's code against the records, or a flaw
    /// against the reference
    Diff(crate::commands::Diff),
    /// Record the proofs anew: all, or those of the named scenarios
    Bless {
        #[arg(value_name = "NAME")]
        scenarios: Vec<String>,
    },
    /// Say which budgets, faults and shapes meet in a recorded proof, and which never do
    Cover {
        /// Instead, search every scenario that has this budget, fault or shape
        #[arg(long, value_name = "NAME")]
        with: Option<String>,
    },
    /// List the scenarios, properties, events and flaws
    List,
    /// Serve Stateright's web explorer, with a link to the counterexample if there is one
    Explore {
        /// A scenario, or a saved trace
        #[arg(value_name = "NAME or FILE")]
        scenario: String,
        /// With a scenario: open the run that `check show` finds for these events
        #[arg(value_name = "EVENT")]
        events: Vec<String>,
        /// Where to listen
        #[arg(long, default_value = "127.0.0.1:3000", value_parser = address)]
        address: SocketAddr,
    },
    /// Run a saved trace on today's code
    Replay { trace: PathBuf },
    /// Take seeded random walks, which can find a violation but prove nothing
    Simulate {
        #[arg(value_name = "NAME or FILE")]
        scenario: String,
        /// Stop after this many walks [default: after 10 seconds, unless another limit is given]
        #[arg(long, value_name = "N", value_parser = positive)]
        walks: Option<u64>,
        /// The most steps in one walk
        #[arg(long, value_name = "STEPS", default_value_t = 1000)]
        #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
        length: u32,
    },
    /// Judge a real cluster: every step in `reckon`'s journals, or the books of a stock Mesos
    Audit(crate::commands::audit::Inputs),
    /// Play a saved trace's frameworks and operator against a live master, which it can abort
    Drive(crate::commands::drive::Args),
    /// Fail only on a violation or a missing witness, and stop at the first
    Safety,
    /// Find each flaw, and print a Markdown table of what breaks
    Catalogue,
}

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Options {
    /// Turn on a flaw, or all those of a ticket; may be repeated
    #[arg(long = "flaw", value_name = "NAME", global = true)]
    pub flaws: Vec<String>,
    /// `reference`, or `mesos-1.11` for every flaw that is still in that release
    #[arg(long, value_name = "P", global = true)]
    pub protocol: Option<String>,
    /// Check only this property; may be repeated
    #[arg(long = "property", value_name = "NAME", global = true, value_parser = property)]
    pub properties: Vec<Property>,
    /// Include the large scenarios
    #[arg(long, global = true)]
    pub deep: bool,
    /// Take `scenarios/` and `proofs/` from this folder
    #[arg(long, value_name = "DIR", global = true)]
    pub suite: Option<PathBuf>,
    /// [default: all cores]
    #[arg(long, value_name = "N", global = true)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Stop a search after about this many states
    #[arg(long, value_name = "N", global = true, value_parser = positive)]
    pub max_states: Option<u64>,
    /// Stop a search after this many steps
    #[arg(long, value_name = "N", global = true)]
    pub max_depth: Option<usize>,
    /// Stop at this much memory, such as 512M or 4G [default: most of what is free]
    #[arg(long, value_name = "SIZE", global = true, value_parser = size)]
    pub max_memory: Option<u64>,
    /// Stop the whole command after this long
    #[arg(long, value_name = "SECONDS", global = true, value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Which search to use [default: level-order where that is within reach, and else boxes]
    #[arg(long, global = true, value_enum)]
    pub engine: Option<Engine>,
    /// Chooses a search's fingerprints, or a simulation's walks
    #[arg(long, value_name = "N", global = true, default_value_t = 0)]
    pub seed: u64,
    /// No symmetry or partial-order reduction
    #[arg(long, global = true)]
    pub no_reduce: bool,
    /// This machine's part of a suite or of a simulation, from 1/N to N/N
    #[arg(long, value_name = "I/N", global = true, value_parser = shard)]
    pub shard: Option<Shard>,
    /// Print the report as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE", global = true)]
    pub junit: Option<PathBuf>,
    /// Write each counterexample as *.trace.json, *.itf.json and *.html
    #[arg(long, value_name = "DIR", global = true)]
    pub out: Option<PathBuf>,
    /// Show every search of a suite, and every message, outcome and ledger of a trace
    #[arg(long, short, global = true)]
    pub verbose: bool,
    #[command(flatten)]
    pub spread: Spread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Engine {
    /// Level by level, over interned states
    LevelOrder,
    /// By sets of each client's states: it reaches farthest, but finds no livelock
    Boxes,
    /// Stateright's own breadth-first search over plain values: a slow second opinion
    Stateright,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// Counts from 0, though users count from 1.
    pub index: usize,
    pub count: usize,
}

impl Options {
    pub fn config(&self) -> Result<Config> {
        let protocol = Config::for_protocol(self.protocol.as_deref().unwrap_or("reference"));
        protocol.and_then(|config| config.with_names(&self.flaws)).map_err(Error::new)
    }

    pub fn threads(&self) -> usize {
        self.threads.map_or_else(|| reckon_search::Options::default().threads, usize::from)
    }

    pub fn reduces(&self) -> bool {
        !self.no_reduce && self.engine != Some(Engine::Stateright)
    }

    pub fn names_a_protocol(&self) -> bool {
        self.protocol.is_some() || !self.flaws.is_empty()
    }

    /// This machine's part of a list that is the same on every machine.
    pub fn shard_of<T>(&self, items: Vec<T>) -> Vec<T> {
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 0, count: 1 });
        items.into_iter().skip(index).step_by(count).collect()
    }

    /// Refuses those of the named options that were given: ignoring one would mislead.
    pub fn refuse(&self, command: &str, names: &[&str]) -> Result<()> {
        let given = [
            ("--flaw", !self.flaws.is_empty()),
            ("--protocol", self.protocol.is_some()),
            ("--property", !self.properties.is_empty()),
            ("--no-reduce", self.no_reduce),
            ("--shard", self.shard.is_some()),
            ("--json", self.json),
            ("--junit", self.junit.is_some()),
            ("--out", self.out.is_some()),
        ];
        match given.iter().find(|(name, is_given)| *is_given && names.contains(name)) {
            Some((name, _)) => Err(Error(format!("`check {command}` does not take {name}"))),
            None => Ok(()),
        }
    }
}

type Parsed<T> = std::result::Result<T, String>;

/// Any other name may be a rule's, which only its scenario can tell.
pub fn property(name: &str) -> Parsed<Property> {
    let found = reckon_spec::properties().iter().find(|property| property.name == name.trim());
    Ok(found.copied().unwrap_or_else(|| Property::of_rule(name.trim())))
}

pub fn master(text: &str) -> Parsed<String> {
    let text = text.trim();
    let address = text.strip_prefix("http://").unwrap_or(text).trim_end_matches('/');
    let is_host = |host: &str| !host.is_empty() && !host.contains(['/', '@', '?', '#', ' ']);
    match address.rsplit_once(':') {
        Some((host, port)) if is_host(host) && port.parse::<u16>().is_ok() => Ok(address.into()),
        _ => Err("expected a host and a port, as in 127.0.0.1:5050; there is no TLS".into()),
    }
}

fn positive(text: &str) -> Parsed<u64> {
    let number = text.trim().replace([',', '_'], "").parse().ok();
    number.filter(|&number| number > 0).ok_or("expected a whole number above 0".to_owned())
}

fn seconds(text: &str) -> Parsed<Duration> {
    const MOST: f64 = 1e9;
    let seconds = text.trim().parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= MOST);
    seconds.map(Duration::from_secs_f64).ok_or(format!("expected seconds above 0, up to {MOST}"))
}

/// Units are powers of 1024, however they are spelled.
fn size(text: &str) -> Parsed<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit);
    let bytes = number.trim().parse::<f64>().ok().zip(power);
    let bytes = bytes.map(|(number, power)| number * 1024f64.powi(power as i32));
    let bytes = bytes.filter(|bytes| (1.0..u64::MAX as f64).contains(bytes));
    bytes.map(|bytes| bytes as u64).ok_or("expected a size such as 512M or 4G".to_owned())
}

fn shard(text: &str) -> Parsed<Shard> {
    let number = |part: &str| part.trim().parse::<usize>().ok();
    match text.split_once('/').map(|(index, count)| (number(index), number(count))) {
        Some((Some(index), Some(count))) if (1..=count).contains(&index) => {
            Ok(Shard { index: index - 1, count })
        }
        _ => Err("expected I/N with I from 1 to N, such as 2/4".to_owned()),
    }
}

fn address(text: &str) -> Parsed<SocketAddr> {
    let numeric = text.trim().replacen("localhost:", "127.0.0.1:", 1);
    numeric.parse().map_err(|_| "expected an IP address and a port, as in 127.0.0.1:3000".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_a_unit_in_any_spelling() {
        let sizes = ["2048", "2k", "512M", " 512 MB", "1.5GiB"].map(|text| size(text).unwrap());
        assert_eq!(sizes, [2048, 2048, 512 << 20, 512 << 20, 3 << 29]);
        for bad in ["", "0", "-1G", "lots", "4X", "nan", "inf", "99999999999T"] {
            assert!(size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn shards_count_from_one_and_cover_a_list_once() {
        let part = |text| Options { shard: shard(text).ok(), ..Options::default() };
        let parts = ["1/3", "2/3", "3/3"].map(|text| part(text).shard_of((0..7).collect()));
        assert_eq!(parts, [vec![0, 3, 6], vec![1, 4], vec![2, 5]]);
        for bad in ["0/3", "4/3", "1/0", "3", "a/b"] {
            assert!(shard(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_timeout_is_a_finite_positive_number() {
        assert_eq!(seconds("0.5"), Ok(Duration::from_millis(500)));
        for bad in ["0", "-1", "nan", "inf", "1e30", "soon"] {
            assert!(seconds(bad).is_err(), "{bad}");
        }
    }
}
