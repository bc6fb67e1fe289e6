//! The agent's side of its tasks' supervisors, which outlive it.
//!
//! Each has a directory with a FIFO that only it reads. So the FIFO has a reader exactly while the
//! supervisor lives, and a byte in it asks for a stop. No process id is kept, so none can be stale.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reckon_protocol::agent::Exit;
use reckon_protocol::ids::TaskId;
use reckon_protocol::messages::TaskSpec;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal};

use super::sandboxes::OUTPUTS;
use super::supervisor::{COMMAND_FILE, EXIT_FILE, GRACE};
use super::volumes::{children, delete};
use super::{Event, Events};
use crate::wire::task::Payload;

const FIFO: &str = "stop";
/// Marks a task's processes, for the day that their supervisor is killed.
const MARK: &str = "RECKON_PROCESS_DIRECTORY";
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub struct Processes {
    root: PathBuf,
    /// Those whose end will be reported.
    watched: BTreeSet<TaskId>,
    events: Events,
}

impl Processes {
    /// Deletes what a crash has left of tasks that are not `known`.
    pub fn open<'a>(
        work: &Path,
        known: impl Iterator<Item = &'a TaskId>,
        events: Events,
    ) -> Result<Self> {
        let processes = Self { root: work.join("processes"), watched: BTreeSet::new(), events };
        let known = BTreeSet::from_iter(known.map(|task| processes.directory(task)));
        let found = children(std::slice::from_ref(&processes.root))?;
        found.iter().filter(|it| !known.contains(*it)).for_each(|it| delete(it));
        Ok(processes)
    }

    fn directory(&self, task: &TaskId) -> PathBuf {
        self.root.join(format!("{}-{}", task.framework.0, task.launch))
    }

    pub fn start(&mut self, spec: &TaskSpec, sandbox: &Path) -> Result<()> {
        let directory = self.directory(&spec.id);
        let mut child = spawn(spec, sandbox, &directory).context("cannot start a process")?;
        self.report_after(spec.id.clone(), async move { drop(child.wait().await) });
        Ok(())
    }

    pub fn stop(&mut self, task: TaskId) {
        ask_to_stop(&self.directory(&task));
        self.watch(task);
    }

    pub fn watch(&mut self, task: TaskId) {
        if !self.watched.contains(&task) {
            let directory = self.directory(&task);
            self.report_after(task, async move {
                while is_supervised(&directory) {
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
            });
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
            while code.is_none() && kill_marked(&directory) {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            events.send(Event::Exited(task, code.map_or(Exit::Vanished, Exit::Code))).ok();
        });
    }

    /// To be called once the task's end is stored.
    pub fn forget(&mut self, task: &TaskId) {
        self.watched.remove(task);
        delete(&self.directory(task));
    }

    pub fn end_all(&self) {
        let directories = Vec::from_iter(self.watched.iter().map(|task| self.directory(task)));
        directories.iter().for_each(|it| ask_to_stop(it));
        let deadline = Instant::now() + 2 * GRACE;
        while directories.iter().any(|it| is_supervised(it)) && Instant::now() < deadline {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

fn spawn(spec: &TaskSpec, sandbox: &Path, directory: &Path) -> Result<tokio::process::Child> {
    let Payload { mut command, framework, .. } = Payload::of(spec);
    let path = std::env::var("PATH").unwrap_or_else(|_| DEFAULT_PATH.into());
    command.environment.entry("PATH".into()).or_insert(path);
    let own = [
        ("MESOS_SANDBOX", sandbox.display().to_string()),
        ("MESOS_FRAMEWORK_ID", framework.id),
        ("MESOS_TASK_ID", spec.id.name.to_string()),
        (MARK, directory.display().to_string()),
    ];
    command.environment.extend(own.map(|(name, value)| (name.into(), value)));
    fs::create_dir_all(directory)?;
    fs::write(directory.join(COMMAND_FILE), serde_json::to_vec(&command)?)?;
    rustix::fs::mkfifoat(rustix::fs::CWD, directory.join(FIFO), Mode::RUSR | Mode::WUSR)?;
    // Opened here, it has a reader from before the supervisor exists.
    let fifo = File::options().read(true).write(true).open(directory.join(FIFO))?;
    let [stdout, stderr] =
        OUTPUTS.map(|name| File::options().append(true).open(sandbox.join(name)));
    // This path is the running program even after an upgrade has replaced its file.
    let mut supervisor = tokio::process::Command::new("/proc/self/exe");
    supervisor.arg0("reckon").arg("supervise").arg(directory).env_clear().current_dir(sandbox);
    Ok(supervisor.stdin(fifo).stdout(stdout?).stderr(stderr?).spawn()?)
}

fn open_fifo(directory: &Path) -> rustix::io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::open(directory.join(FIFO), flags, Mode::empty()).map(File::from)
}

/// A passing error, such as too many open files, is no sign of an end.
fn is_supervised(directory: &Path) -> bool {
    !matches!(open_fifo(directory), Err(Errno::NXIO | Errno::NOENT))
}

fn ask_to_stop(directory: &Path) {
    loop {
        match open_fifo(directory) {
            Ok(mut fifo) => return drop(fifo.write(b"s")),
            Err(Errno::MFILE | Errno::NFILE | Errno::INTR) => std::thread::sleep(POLL_INTERVAL),
            Err(_) => return,
        }
    }
}

/// Kills the process group of each process that has this task's mark. Returns whether one had.
fn kill_marked(directory: &Path) -> bool {
    if !directory.exists() {
        return false;
    }
    let mark = format!("{MARK}={}", directory.display());
    let marked = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let process = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environment = fs::read(entry.path().join("environ")).ok()?;
        environment.split(|&byte| byte == 0).find(|it| *it == mark.as_bytes())?;
        rustix::process::getpgid(Some(process)).ok()
    });
    marked.filter(|&group| rustix::process::kill_process_group(group, Signal::KILL).is_ok()).count()
        > 0
}
