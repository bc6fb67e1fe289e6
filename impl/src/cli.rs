//! The command line.

mod values;

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use reckon_protocol::ids::ProviderId;
use reckon_protocol::resources::{Amount, Quantities, Resources};
use reckon_protocol::role::Role;

use crate::agent::{Configured, read_estimate, supervisor};
use crate::{run, serve};

/// A Mesos-style cluster manager that runs proved transition functions.
#[derive(Parser)]
#[command(name = "reckon", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a master and agents in one process
    Local {
        /// How many agents to run
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(..=256))]
        agents: u16,
        #[command(flatten)]
        node: NodeOptions,
        #[command(flatten)]
        master: MasterOptions,
        #[command(flatten)]
        agent: AgentOptions,
    },
    /// Run a master with its allocator
    Master {
        #[command(flatten)]
        node: NodeOptions,
        #[command(flatten)]
        master: MasterOptions,
    },
    /// Run an agent with its providers
    Agent {
        /// The master to register with
        #[arg(long, value_name = "HOST:PORT", value_parser = values::address)]
        master: String,
        #[command(flatten)]
        node: NodeOptions,
        #[command(flatten)]
        agent: AgentOptions,
    },
    /// Launch one task, show its output, and exit with its status
    Run(RunOptions),
    #[command(hide = true)]
    Supervise { directory: PathBuf },
}

#[derive(Args)]
pub(crate) struct NodeOptions {
    /// The address to listen on. Any but loopback needs --credentials
    #[arg(long, default_value = "127.0.0.1")]
    pub ip: IpAddr,
    /// The port to listen on; 0 takes a free one [default: 5050, or 5051 for an agent]
    #[arg(long)]
    pub port: Option<u16>,
    /// The name by which others reach this machine [default: from --ip]
    #[arg(long, value_parser = values::hostname)]
    pub hostname: Option<String>,
    /// Where state is kept [default: a temporary directory, deleted with its tasks at exit]
    #[arg(long, value_name = "DIR")]
    pub work_dir: Option<PathBuf>,
    /// Principals and secrets that may call. An agent presents the first to its master
    #[arg(long, value_name = "FILE")]
    pub credentials: Option<PathBuf>,
    /// The most that each node's journal keeps
    #[arg(long, value_name = "SIZE", default_value = "256MB", value_parser = values::journal_size)]
    pub journal_size: u64,
    /// Bring a bug back, by its name or ticket; may be repeated
    #[arg(long = "flaw", value_name = "NAME")]
    pub flaws: Vec<String>,
    /// `reference`, or `mesos-1.11` for every bug that is still in that release
    #[arg(long, default_value = "reference")]
    pub protocol: String,
    /// Log only warnings
    #[arg(long)]
    pub quiet: bool,
}

#[derive(Args)]
pub(crate) struct MasterOptions {
    /// How soon resources that were declined without a filter are offered again
    #[arg(long, value_name = "TIME", default_value = "1secs", value_parser = values::duration)]
    pub allocation_interval: Duration,
    /// How long an agent may be away before it counts as unreachable
    #[arg(long, value_name = "TIME", default_value = "75secs", value_parser = values::duration)]
    pub agent_reregister_timeout: Duration,
}

#[derive(Args)]
pub(crate) struct AgentOptions {
    /// As in "cpus:4;mem:1024". Of cpus, mem, disk and ports, those not named are detected
    #[arg(long)]
    pub resources: Option<Configured>,
    /// The revocable resources to offer, as in "cpus:2"
    #[arg(long, value_name = "RESOURCES", value_parser = read_estimate)]
    pub estimate: Option<Resources>,
    /// Add a provider of disks, backed by a directory; may be repeated
    #[arg(long = "provider", value_name = "NAME:MEGABYTES", value_parser = values::provider)]
    pub providers: Vec<(ProviderId, Amount)>,
    /// How soon a status that is not acknowledged is sent again
    #[arg(long, value_name = "TIME", default_value = "10secs", value_parser = values::duration)]
    pub status_retry_interval: Duration,
    /// How long a sandbox is kept after its task has ended
    #[arg(long, value_name = "TIME", default_value = "1weeks", value_parser = values::duration)]
    pub gc_delay: Duration,
}

#[derive(Args)]
pub(crate) struct RunOptions {
    /// The master to launch on
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:5050", value_parser = values::address)]
    pub master: String,
    /// The amounts that the task needs
    #[arg(long, default_value = "cpus:0.1;mem:32")]
    pub resources: Quantities,
    /// The role to take them under
    #[arg(long, default_value = "*")]
    pub role: Role,
    /// A file whose first principal and secret are presented
    #[arg(long, value_name = "FILE")]
    pub credentials: Option<PathBuf>,
    /// How long to wait for an offer that is large enough, or for a master that has gone
    #[arg(long, value_name = "TIME", default_value = "1mins", value_parser = values::duration)]
    pub wait: Duration,
    /// A program and its arguments, or one word for the shell
    #[arg(last = true, required = true)]
    pub command: Vec<String>,
}

/// Mesos spells its options with underscores.
fn respelled(arguments: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let mut has_ended = false;
    arguments.map(move |argument| {
        has_ended |= argument == "--";
        let Some(text) = argument.to_str().filter(|it| !has_ended && it.starts_with("--")) else {
            return argument;
        };
        let (name, value) = text.split_at(text.find('=').unwrap_or(text.len()));
        (name.replace('_', "-") + value).into()
    })
}

pub fn main() -> ExitCode {
    let served = |result: anyhow::Result<()>| (result.map(|()| 0), 1);
    let (result, failure) = match Cli::parse_from(respelled(std::env::args_os())).command {
        Command::Local { agents, node, master, agent } => {
            served(serve::main(&node, serve::Plan::Local(master, agent, agents)))
        }
        Command::Master { node, master } => served(serve::main(&node, serve::Plan::Master(master))),
        Command::Agent { master, node, agent } => {
            served(serve::main(&node, serve::Plan::Agent(agent, master)))
        }
        Command::Run(options) => (run::main(&options), run::OWN_FAILURE),
        Command::Supervise { directory } => served(supervisor::main(&directory)),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        eprintln!("reckon: {error:#}");
        if error.is::<serve::Usage>() { 2 } else { failure }
    }))
}
