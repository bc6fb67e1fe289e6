//! The options of the commands.

pub mod values;

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use reckon_protocol::ids::ProviderId;
use reckon_protocol::resources::{Amount, Quantities, Resources};
use reckon_protocol::role::Role;

use crate::agent::{Configured, read_estimate};

#[derive(Args)]
pub struct NodeOptions {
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
pub struct MasterOptions {
    /// How soon resources that were declined without a filter are offered again
    #[arg(long, value_name = "TIME", default_value = "1secs", value_parser = values::duration)]
    pub allocation_interval: Duration,
    /// How long an agent may be away before it counts as unreachable
    #[arg(long, value_name = "TIME", default_value = "75secs", value_parser = values::duration)]
    pub agent_reregister_timeout: Duration,
    /// Refuse all that Mesos refuses, where otherwise there is only a warning
    #[arg(long)]
    pub strict: bool,
}

#[derive(Args)]
pub struct AgentOptions {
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
    /// How long an executor has to subscribe, after its own start or its agent's
    #[arg(long, value_name = "TIME", default_value = "1mins", value_parser = values::duration)]
    pub executor_registration_timeout: Duration,
    /// How long a sandbox is kept after its task has ended
    #[arg(long, value_name = "TIME", default_value = "1weeks", value_parser = values::duration)]
    pub gc_delay: Duration,
    /// Run each task as the user that it or its framework names. The agent must be root
    #[arg(long)]
    pub switch_user: bool,
}

#[derive(Args)]
pub struct RunOptions {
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
