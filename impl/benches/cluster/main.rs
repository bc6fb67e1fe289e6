//! Drives reckon and a Mesos master with one client, and prints a JSON line for each.

mod client;
mod scale;
mod workloads;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use reckon::http::client::Endpoint;
use rustix::process::{Pid, Signal};
use serde_json::{Value as Json, json};

#[derive(Parser)]
struct Options {
    /// A shell command that runs a master with one agent of cpus:4;mem:1024;disk:1024 in one
    /// process, prints a line with its http://HOST:PORT once it is ready, and ends on SIGTERM
    #[arg(long, value_name = "COMMAND")]
    peer_command: Option<String>,
    /// Such a master that runs already. It is left with some memory reserved
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "peer_command")]
    peer: Option<String>,
    /// For reckon. Give the peer the same
    #[arg(long, value_name = "TIME", default_value = "1secs")]
    allocation_interval: String,
    /// For each workload
    #[arg(long, default_value_t = 5)]
    seconds: u64,
    /// Instead, run this many tasks through a master with simulated agents
    #[arg(long, conflicts_with_all = ["peer", "peer_command"])]
    tasks: Option<u64>,
    #[arg(long, default_value_t = 1000, requires = "tasks")]
    agents: u64,
    /// Keeps reckon's journals here, for `check audit`
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

pub struct Server {
    pub endpoint: Endpoint,
    process: Option<Child>,
}

impl Server {
    fn at(address: &str, process: Option<Child>) -> Self {
        Self { endpoint: Endpoint { address: address.into(), authorization: None }, process }
    }

    fn start(command: &mut Command) -> Result<Self> {
        let mut process = command.stdout(Stdio::piped()).spawn()?;
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().context("no pipe")?).read_line(&mut line)?;
        let address = line.split_whitespace().find_map(|word| word.strip_prefix("http://"));
        let server = Self::at(address.unwrap_or_default(), Some(process));
        address.map(|_| server).with_context(|| format!("{command:?} printed no address"))
    }

    fn reckon(kind: &str, work: &Path, options: &[&str]) -> Result<Self> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_reckon"));
        command.args([kind, "--port=0", "--quiet", "--journal-size=4GB", "--work-dir"]).arg(work);
        Self::start(command.args(options))
    }

    fn proc_file(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.process.as_ref()?.id())).ok()
    }

    pub fn megabytes(&self, field: &str) -> Option<f64> {
        let status = self.proc_file("status")?;
        let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
        Some(rounded(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0))
    }

    /// In user and kernel mode, of all threads.
    pub fn cpu_seconds(&self) -> Option<f64> {
        let stat = self.proc_file("stat")?;
        let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
        Some(ticks.map(|it| it.parse::<f64>().ok()).sum::<Option<f64>>()? / 100.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            rustix::process::kill_process(Pid::from_child(process), Signal::TERM).ok();
            process.wait().ok();
        }
    }
}

pub fn rounded(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}

fn measure(name: &str, server: &Server, time: Duration) -> Result<Json> {
    let master = &server.endpoint;
    std::thread::sleep(Duration::from_secs(2));
    let load = std::fs::read_to_string("/proc/loadavg")?;
    Ok(json!({
        "system": name,
        "load": load.split(' ').next(),
        "idle_mb": server.megabytes("VmRSS"),
    "idle_anonymous_mb": server.megabytes("RssAnon"),
        "offer_after_revive_ms": rounded(workloads::offer_after_revive(master, time)?),
        "offer_after_decline_ms": rounded(workloads::offer_after_decline(master, time)?),
        "reservations_per_s_singly": workloads::reservations(master, 1, time)?.round(),
        "reservations_per_s_by_100": workloads::reservations(master, 100, time)?.round(),
    }))
}

fn main() -> Result<()> {
    let options = Options::parse();
    let temporary = tempfile::tempdir()?;
    let work = options.work_dir.as_deref().unwrap_or(temporary.path());
    let interval = format!("--allocation-interval={}", options.allocation_interval);
    if let Some(tasks) = options.tasks {
        return scale::run(&Server::reckon("master", work, &[&interval])?, options.agents, tasks);
    }
    let (time, resources) =
        (Duration::from_secs(options.seconds), "--resources=cpus:4;mem:1024;disk:1024");
    println!(
        "{}",
        measure("reckon", &Server::reckon("local", work, &[&interval, resources])?, time)?
    );
    let peer = match (&options.peer_command, &options.peer) {
        (Some(command), _) => {
            Server::start(Command::new("sh").args(["-c", &format!("exec {command}")]))?
        }
        (_, Some(address)) => Server::at(address, None),
        _ => return Ok(()),
    };
    println!("{}", measure("peer", &peer, time)?);
    Ok(())
}
