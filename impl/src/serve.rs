//! `reckon local`, `master` and `agent`: starts the nodes, and runs until one fails or a signal comes.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reckon_protocol::flaws::Config;
use reckon_wire::credentials::Credentials;
use reckon_wire::strictness::Strictness;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::halt::Halt;
use crate::http::is_loopback_host;
use crate::options::{AgentOptions, MasterOptions, NodeOptions};
use crate::{agent, master, storage};

const MASTER_PORT: u16 = 5050;
const AGENT_PORT: u16 = 5051;
/// An agent of `reckon local` that an operator has removed never registers.
const LONGEST_WAIT_FOR_AGENTS: Duration = Duration::from_secs(10);

pub enum Plan {
    Local(MasterOptions, AgentOptions, u16),
    Master(MasterOptions),
    Agent(AgentOptions, String),
}

/// Options that cannot be used, though each is well formed.
#[derive(Debug)]
pub struct Usage(String);

impl std::fmt::Display for Usage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

struct Process<'a> {
    options: &'a NodeOptions,
    config: Config,
    credentials: Option<Credentials>,
    halt: Halt,
    agents: Vec<agent::Running>,
}

pub fn main(options: &NodeOptions, plan: Plan) -> Result<()> {
    let level = if options.quiet { tracing::Level::WARN } else { tracing::Level::INFO };
    let log = tracing_subscriber::fmt().with_max_level(level).with_target(false);
    log.with_writer(std::io::stderr).log_internal_errors(false).init();
    let config = read_config(options)?;
    let credentials = options.credentials.as_deref().map(Credentials::read).transpose()?;
    if credentials.is_none() {
        require_loopback(options, &plan)?;
    }
    // Each agent and each client holds a socket.
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum.map(|most| most.min(1 << 16)).max(files.current);
    setrlimit(Resource::Nofile, files).ok();

    let (work, is_temporary) = match &options.work_dir {
        Some(work) => (work.clone(), false),
        None => (temporary_directory()?, true),
    };
    let (halt, halted) = mpsc::unbounded_channel();
    let mut process = Process { options, config, credentials, halt, agents: Vec::new() };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut has_started = false;
    let result = runtime.block_on(process.run(plan, &work, halted, &mut has_started));
    process.agents.iter().for_each(|agent| agent.quit(is_temporary));
    process.agents.into_iter().for_each(agent::Running::join);
    runtime.shutdown_background();
    if is_temporary && (result.is_ok() || !has_started) {
        agent::delete(&work).ok();
    } else if is_temporary {
        tracing::warn!("the work directory is kept: {}", work.display());
    }
    result
}

fn temporary_directory() -> Result<PathBuf> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("reckon-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    Ok(builder.tempdir().context("cannot make a work directory; --work-dir names one")?.keep())
}

fn read_config(options: &NodeOptions) -> Result<Config> {
    let config =
        Config::for_protocol(&options.protocol).and_then(|it| it.with_names(&options.flaws));
    let config = config.map_err(|error| anyhow::Error::msg(Usage(error.to_string())))?;
    if config != Config::default() {
        let names = Vec::<String>::from(config).join(", ");
        tracing::warn!("*** THIS IS NOT THE PROVED PROTOCOL. These bugs are on: {names} ***");
    }
    Ok(config)
}

fn require_loopback(options: &NodeOptions, plan: &Plan) -> Result<()> {
    let option = if !options.ip.is_loopback() {
        format!("--ip {}", options.ip)
    } else if let Plan::Agent(_, master) = plan
        && !is_loopback_host(master)
    {
        format!("--master {master}")
    } else {
        return Ok(());
    };
    bail!(Usage(format!(
        "{option} is not loopback, so it needs --credentials: a task is a shell command"
    )))
}

/// For whoever started us, who may have stopped listening.
fn announce(what: &str, address: SocketAddr, work: &Path) {
    let line = format!("{what} is ready at http://{address} with its state in {}", work.display());
    writeln!(std::io::stdout(), "{line}").ok();
}

impl Process<'_> {
    async fn run(
        &mut self,
        plan: Plan,
        work: &Path,
        mut halted: mpsc::UnboundedReceiver<Result<()>>,
        has_started: &mut bool,
    ) -> Result<()> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        // A write past a limit on file size then fails like any other.
        let _too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
        let outlives_agents = matches!(plan, Plan::Local(..));
        let _claim = outlives_agents.then(|| storage::claim(work)).transpose()?;
        let serve = async {
            self.start(plan, work).await?;
            *has_started = true;
            std::future::pending().await
        };
        let end = async {
            loop {
                match halted.recv().await {
                    Some(Ok(())) if outlives_agents => {}
                    end => return end.unwrap_or(Ok(())),
                }
            }
        };
        tokio::select! {
            failure = serve => failure,
            end = end => end,
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    }

    async fn start(&mut self, plan: Plan, work: &Path) -> Result<()> {
        match plan {
            Plan::Master(options) => {
                announce("the master", self.start_master(&options, work).await?.0, work);
            }
            Plan::Agent(options, master) => {
                let port = self.options.port.unwrap_or(AGENT_PORT);
                let agent = self.start_agent(&options, master, port, work).await?;
                announce(&agent.id.to_string(), agent.address, work);
            }
            Plan::Local(master, agent, count) => {
                let (address, master) = self.start_master(&master, &work.join("master")).await?;
                let own = SocketAddr::new(own_ip(address.ip()), address.port());
                if agent.switch_user {
                    agent::let_users_through(work)?;
                }
                for number in 1..=count {
                    let work = work.join(format!("agent-{number}"));
                    self.start_agent(&agent, own.to_string(), 0, &work).await?;
                }
                let registered = async {
                    while master.ready_agents().await < count.into() {
                        tokio::time::sleep(Duration::from_millis(2)).await;
                    }
                };
                tokio::time::timeout(LONGEST_WAIT_FOR_AGENTS, registered).await.ok();
                announce("the cluster", address, work);
            }
        }
        Ok(())
    }

    fn hostname(&self) -> String {
        self.options.hostname.clone().unwrap_or_else(|| match self.options.ip {
            IpAddr::V4(Ipv4Addr::LOCALHOST) => "localhost".into(),
            ip if ip.is_unspecified() => {
                rustix::system::uname().nodename().to_string_lossy().into()
            }
            IpAddr::V4(ip) => ip.to_string(),
            IpAddr::V6(ip) => format!("[{ip}]"),
        })
    }

    async fn start_master(
        &self,
        options: &MasterOptions,
        work: &Path,
    ) -> Result<(SocketAddr, master::Handle)> {
        let settings = master::Settings {
            address: SocketAddr::new(self.options.ip, self.options.port.unwrap_or(MASTER_PORT)),
            hostname: self.hostname(),
            work: work.to_owned(),
            config: self.config,
            credentials: self.credentials.clone(),
            journal_bytes: self.options.journal_size,
            allocation_interval: options.allocation_interval,
            agent_timeout: options.agent_reregister_timeout,
            strictness: if options.strict { Strictness::Strict } else { Strictness::Lenient },
        };
        master::start(settings, self.halt.clone()).await
    }

    async fn start_agent(
        &mut self,
        options: &AgentOptions,
        master: String,
        port: u16,
        work: &Path,
    ) -> Result<&agent::Running> {
        let providers = BTreeMap::from_iter(options.providers.iter().cloned());
        if providers.len() < options.providers.len() {
            bail!(Usage("two providers have the same name".into()));
        }
        let settings = agent::Settings {
            address: SocketAddr::new(self.options.ip, port),
            hostname: self.hostname(),
            work: work.to_owned(),
            config: self.config,
            credentials: self.credentials.clone(),
            journal_bytes: self.options.journal_size,
            master,
            resources: options.resources.clone().unwrap_or_default(),
            providers,
            estimate: options.estimate.clone(),
            retry_interval: options.status_retry_interval,
            executor_timeout: options.executor_registration_timeout,
            gc_delay: options.gc_delay,
            switches_user: options.switch_user,
        };
        if self.agents.is_empty() && !options.switch_user && rustix::process::geteuid().is_root() {
            tracing::warn!("every task will run as root; --switch-user runs each as its own user");
        }
        self.agents.push(agent::start(settings, self.halt.clone()).await?);
        Ok(&self.agents[self.agents.len() - 1])
    }
}

/// Where this process reaches a server of its own that listens on `ip`.
fn own_ip(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    }
}
