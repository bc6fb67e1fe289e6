//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::agent::supervisor;
use crate::options::{AgentOptions, MasterOptions, NodeOptions, RunOptions, values};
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
    #[command(hide = true)]
    Execute { directory: PathBuf },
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
        Command::Execute { directory } => {
            (supervisor::execute(&directory), supervisor::CANNOT_START)
        }
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        eprintln!("reckon: {error:#}");
        if error.is::<serve::Usage>() { 2 } else { failure }
    }))
}
