//! The agent's side of its tasks' supervisors, which outlive it.
//!
//! Each has a directory with a FIFO that only it reads. So the FIFO has a reader exactly while the
//! supervisor lives, and a byte in it asks for a stop.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reckon_protocol::agent::Exit;
use reckon_protocol::ids::TaskId;
use reckon_protocol::messages::TaskSpec;
use reckon_wire::task::{Command, Payload};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::net::unix::pipe;

use super::files::{entries, warn_of};
use super::orphans::{self, MARK, SESSION_FILE};
use super::sandboxes::Sandbox;
use super::supervisor::{
    COMMAND_FILE, DEFAULT_GRACE_PERIOD, EXIT_FILE, KILL, OWN_PROGRAM, POLL_INTERVAL, STOP,
};
use super::{Event, Events};
use crate::link::Hello;

pub const DIRECTORY: &str = "processes";
const FIFO: &str = "stop";
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub struct Processes {
    work: PathBuf,
    /// Those whose end will be reported.
    watched: BTreeSet<TaskId>,
    events: Events,
}

pub fn directory_of(work: &Path, task: &TaskId) -> PathBuf {
    work.join(DIRECTORY).join(format!("{}-{}", task.framework.0, task.launch))
}

impl Processes {
    /// Clears away what a crash has left of tasks that have ended.
    pub fn open<'a>(work: &Path, live: impl Iterator<Item = &'a TaskId>, events: Events) -> Self {
        let processes = Self { work: work.into(), watched: BTreeSet::new(), events };
        let known = BTreeSet::from_iter(live.map(|task| processes.directory(task)));
        let mut unknown = entries(&[work.join(DIRECTORY)]);
        unknown.retain(|it| !known.contains(it));
        unknown.iter().filter(|it| is_leftover(it)).for_each(|it| clear(it));
        unknown.retain(|it| it.exists());
        warn_of("these belong to no task that the agent knows, and are left in place", &unknown);
        processes
    }

    fn directory(&self, task: &TaskId) -> PathBuf {
        directory_of(&self.work, task)
    }

    pub fn start(&mut self, spec: &TaskSpec, sandbox: Sandbox, agent: &Hello) -> Result<()> {
        let directory = self.directory(&spec.id);
        let mut child =
            spawn(spec, sandbox, &directory, agent).context("cannot start a process")?;
        self.report_after(spec.id.clone(), async move { drop(child.wait().await) });
        Ok(())
    }

    pub fn stop(&mut self, task: TaskId) {
        ask(&self.directory(&task), STOP);
        self.watch(task);
    }

    pub fn watch(&mut self, task: TaskId) {
        if !self.watched.contains(&task) {
            let directory = self.directory(&task);
            self.report_after(task, end_of_supervisor(directory));
        }
    }

    fn report_after(&mut self, task: TaskId, ended: impl Future<Output = ()> + Send + 'static) {
        self.watched.insert(task.clone());
        let (directory, events) = (self.directory(&task), self.events.clone());
        tokio::spawn(async move {
            ended.await;
            let code = fs::read_to_string(directory.join(EXIT_FILE))
                .ok()
                .and_then(|it| it.trim().parse().ok());
            while code.is_none() && orphans::kill(&directory) {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            events.send(Event::Exited(task, code.map_or(Exit::Vanished, Exit::Code))).ok();
        });
    }

    /// To be called once the task's end is stored.
    pub fn forget(&mut self, task: &TaskId) {
        self.watched.remove(task);
        clear(&self.directory(task));
    }

    /// Whoever stops the agent is waiting, so no task gets more than the default grace.
    pub fn end_all(&self) {
        let directories = Vec::from_iter(self.watched.iter().map(|task| self.directory(task)));
        for request in [STOP, KILL] {
            directories.iter().for_each(|it| ask(it, request));
            let deadline = Instant::now() + DEFAULT_GRACE_PERIOD;
            while directories.iter().any(|it| is_supervised(it)) && Instant::now() < deadline {
                std::thread::sleep(POLL_INTERVAL);
            }
        }
    }
}

fn spawn(
    spec: &TaskSpec,
    sandbox: Sandbox,
    directory: &Path,
    agent: &Hello,
) -> Result<tokio::process::Child> {
    let Payload { mut command, framework, .. } = Payload::of(spec);
    let path = std::env::var("PATH").unwrap_or_else(|_| DEFAULT_PATH.into());
    command.environment.entry("PATH".into()).or_insert(path);
    let own = [
        ("MESOS_SANDBOX", sandbox.path.display().to_string()),
        ("MESOS_FRAMEWORK_ID", framework.id),
        (
            if spec.is_executor() { "MESOS_EXECUTOR_ID" } else { "MESOS_TASK_ID" },
            spec.id.name.to_string(),
        ),
        (MARK, directory.display().to_string()),
    ];
    let more = spec.is_executor().then(|| executor_environment(&command, &sandbox, agent));
    let own = own.into_iter().chain(more.into_iter().flatten());
    command.environment.extend(own.map(|(name, value)| (name.into(), value)));
    command.user = sandbox.user;
    // The command may hold secrets.
    fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    rustix::fs::mkfifoat(rustix::fs::CWD, directory.join(FIFO), Mode::RUSR | Mode::WUSR)?;
    fs::write(directory.join(COMMAND_FILE), serde_json::to_vec(&command)?)?;
    // Opened here, it has a reader from before the supervisor exists.
    let fifo = File::options().read(true).write(true).open(directory.join(FIFO))?;
    let mut supervisor = tokio::process::Command::new(OWN_PROGRAM);
    supervisor.arg0("reckon").arg("supervise").arg(directory).env_clear().current_dir(sandbox.path);
    Ok(supervisor.stdin(fifo).stdout(sandbox.stdout).stderr(sandbox.stderr).spawn()?)
}

/// Every executor outlives its agent's restart, whatever its framework's `checkpoint` says. The two
/// times for subscribing again are Mesos's defaults.
fn executor_environment(
    command: &Command,
    sandbox: &Sandbox,
    agent: &Hello,
) -> [(&'static str, String); 8] {
    let mut address = agent.address;
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    let grace_period = command.grace_period.unwrap_or_default().as_secs_f64();
    [
        ("MESOS_DIRECTORY", sandbox.path.display().to_string()),
        ("MESOS_AGENT_ENDPOINT", address.to_string()),
        ("MESOS_SLAVE_ID", agent.id.to_string()),
        ("MESOS_SLAVE_PID", format!("slave(1)@{address}")),
        ("MESOS_CHECKPOINT", "1".into()),
        ("MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD", format!("{grace_period}secs")),
        ("MESOS_RECOVERY_TIMEOUT", "15mins".into()),
        ("MESOS_SUBSCRIPTION_BACKOFF_MAX", "2secs".into()),
    ]
}

/// Whether it is the directory of a supervisor that has ended. The FIFO is made first and removed
/// last, so such a directory has one or is empty.
fn is_leftover(directory: &Path) -> bool {
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    let has_fifo = directory.join(FIFO).metadata().is_ok_and(|it| it.file_type().is_fifo());
    name.split_once('-')
        .is_some_and(|(framework, launch)| is_number(framework) && is_number(launch))
        && (has_fifo || entries(&[directory.into()]).is_empty())
        && !is_supervised(directory)
}

/// Removes the files that agent and supervisor have made, and the directory if that is all.
fn clear(directory: &Path) {
    for name in [COMMAND_FILE, EXIT_FILE, SESSION_FILE, FIFO] {
        fs::remove_file(directory.join(name)).ok();
    }
    fs::remove_dir(directory).ok();
}

fn open_fifo(directory: &Path) -> rustix::io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::open(directory.join(FIFO), flags, Mode::empty()).map(File::from)
}

/// A passing error, such as too many open files, is no sign of an end.
fn is_supervised(directory: &Path) -> bool {
    !matches!(open_fifo(directory), Err(Errno::NXIO | Errno::NOENT))
}

/// The kernel reports an error on a FIFO's writing end as soon as it has no reader.
async fn end_of_supervisor(directory: PathBuf) {
    while is_supervised(&directory) {
        match open_fifo(&directory).map(pipe::Sender::from_file) {
            Ok(Ok(fifo)) => drop(fifo.ready(Interest::ERROR).await),
            Err(Errno::NXIO) => return,
            Ok(Err(_)) | Err(_) => tokio::time::sleep(PAUSE_AFTER_ERROR).await,
        }
    }
}

fn ask(directory: &Path, request: u8) {
    loop {
        match open_fifo(directory) {
            Ok(mut fifo) => return drop(fifo.write(&[request])),
            Err(Errno::MFILE | Errno::NFILE | Errno::INTR) => std::thread::sleep(POLL_INTERVAL),
            Err(_) => return,
        }
    }
}
