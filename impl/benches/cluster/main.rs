//! Drives reckon and a Mesos master with one client, and prints a JSON line for each.

mod client;
mod growth;
mod scale;
mod server;
mod workloads;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use serde_json::{Value as Json, json};

use growth::Job;
use server::{Server, rounded};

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
    /// Instead, show how CPU time grows with the size of these jobs, or of all
    #[arg(long, value_name = "JOB", num_args = 0.., conflicts_with_all = ["peer", "peer_command", "tasks"])]
    growth: Option<Vec<Job>>,
    /// The executable to measure
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_reckon"))]
    reckon: PathBuf,
    /// The `check` whose audit is measured. Without it, one is built
    #[arg(long, value_name = "FILE", requires = "growth")]
    check: Option<PathBuf>,
    /// Keeps reckon's journals here, for `check audit`
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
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
    let reckon = &options.reckon;
    if let Some(jobs) = &options.growth {
        let check = options.check.clone().map_or_else(growth::build_check, Ok)?;
        return growth::run(if jobs.is_empty() { &Job::ALL } else { jobs }, reckon, &check, work);
    }
    let interval = format!("--allocation-interval={}", options.allocation_interval);
    if let Some(tasks) = options.tasks {
        return scale::run(
            &Server::reckon(reckon, "master", work, &[&interval])?,
            options.agents,
            tasks,
        );
    }
    let (time, resources) =
        (Duration::from_secs(options.seconds), "--resources=cpus:4;mem:1024;disk:1024");
    println!(
        "{}",
        measure("reckon", &Server::reckon(reckon, "local", work, &[&interval, resources])?, time)?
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
