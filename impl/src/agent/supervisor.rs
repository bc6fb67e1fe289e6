//! `reckon supervise DIRECTORY`: the parent of one task's process group.
//!
//! It outlives its agent, so a task's exit status is kept whenever the task ends. It runs in the
//! sandbox, with the task's output files, and a byte on its standard input stops the task.

use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result};
use reckon_wire::task::{Command, OUT_OF_TIME, SIGNALLED};
use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::{orphans, users};

pub const COMMAND_FILE: &str = "command";
pub const EXIT_FILE: &str = "exit";
/// This path is the running program even after an upgrade has replaced its file.
pub const OWN_PROGRAM: &str = "/proc/self/exe";
/// Asks for SIGTERM, unless it is an executor, and for SIGKILL after the grace period.
pub const STOP: u8 = b's';
/// Asks for SIGKILL now.
pub const KILL: u8 = b'k';
pub const DEFAULT_GRACE_PERIOD: Duration = Duration::from_secs(3);
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// What a shell gives for a command that it cannot execute, and for one that it cannot find.
pub const CANNOT_START: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Why the supervisor has begun to end its task. The first cause counts.
static CAUSE: OnceLock<Cause> = OnceLock::new();

#[derive(PartialEq)]
enum Cause {
    Asked,
    OutOfTime,
}

pub fn main(directory: &Path) -> Result<()> {
    // Ctrl-C at the agent's terminal is not for its tasks.
    process::setsid()?;
    // Orphans of the group become our children, so we can wait until none is left.
    process::set_child_subreaper(Some(process::getpid()))?;
    let command = read_command(directory)?;
    // Room for the status is taken first, since the task may fill the disk.
    let exit_file = std::fs::File::create(directory.join(EXIT_FILE))?;
    exit_file.write_all_at(b"   ", 0)?;
    let mut session_file = orphans::record_session(directory)?;
    let code = match spawn(directory, &command) {
        Ok(leader) if command.is_executor => {
            let code = follow(leader, &command)?;
            // It takes its tasks with it.
            while orphans::kill(directory) {
                std::thread::sleep(POLL_INTERVAL);
            }
            code
        }
        Ok(leader) => {
            session_file.write_all(leader.to_string().as_bytes()).ok();
            follow(leader, &command)?
        }
        Err(error) => report(&command, &error).into(),
    };
    Ok(exit_file.write_all_at(format!("{code:3}").as_bytes(), 0)?)
}

/// `reckon execute DIRECTORY`: becomes the task's user, and then its command. The supervisor stays
/// root, out of the task's reach, and no process of root's sees the task's environment.
pub fn execute(directory: &Path) -> Result<u8> {
    let (command, sandbox) = (read_command(directory)?, std::env::current_dir()?);
    let user = users::find(command.user.as_deref().unwrap_or_default())?;
    users::switch_to(&user).with_context(|| format!("cannot become {:?}", user.name))?;
    std::env::set_current_dir(&sandbox).with_context(|| {
        format!("{:?} may not pass the directories above {}", user.name, sandbox.display())
    })?;
    Ok(report(&command, &process_of(&command).exec()))
}

fn read_command(directory: &Path) -> Result<Command> {
    Ok(serde_json::from_slice(&std::fs::read(directory.join(COMMAND_FILE))?)?)
}

fn report(command: &Command, error: &io::Error) -> u8 {
    writeln!(io::stderr(), "reckon: cannot run {:?}: {error}", command.program).ok();
    if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_START }
}

fn process_of(command: &Command) -> std::process::Command {
    let mut task = std::process::Command::new(&command.program);
    if let Some((zeroth, rest)) = command.arguments.split_first() {
        task.arg0(zeroth).args(rest);
    }
    task.envs(&command.environment);
    task
}

fn spawn(directory: &Path, command: &Command) -> io::Result<Pid> {
    let mut task = process_of(command);
    if command.user.is_some() {
        task = std::process::Command::new(OWN_PROGRAM);
        task.arg0("reckon").arg("execute").arg(directory);
    }
    Ok(Pid::from_child(&task.stdin(Stdio::null()).process_group(0).spawn()?))
}

fn signal(group: Pid, signal: Signal) {
    process::kill_process_group(group, signal).ok();
}

fn after(delay: Duration, action: impl FnOnce() + Send + 'static) {
    std::thread::spawn(move || {
        std::thread::sleep(delay);
        action();
    });
}

fn obey(group: Pid, grace_period: Duration, is_executor: bool) {
    for request in io::stdin().lock().bytes().map_while(Result::ok) {
        if request == KILL {
            signal(group, Signal::KILL);
        } else if CAUSE.set(Cause::Asked).is_ok() {
            if !is_executor {
                signal(group, Signal::TERM);
            }
            after(grace_period, move || signal(group, Signal::KILL));
        }
    }
}

/// Returns the leader's exit status once its whole group has ended.
fn follow(leader: Pid, command: &Command) -> Result<i32> {
    let grace_period = command.grace_period.unwrap_or(DEFAULT_GRACE_PERIOD);
    let is_executor = command.is_executor;
    std::thread::spawn(move || obey(leader, grace_period, is_executor));
    if let Some(limit) = command.max_completion_time {
        // As in Mesos, there is no grace.
        after(limit, move || {
            if CAUSE.set(Cause::OutOfTime).is_ok() {
                signal(leader, Signal::KILL);
            }
        });
    }
    // Orphans that end before the leader are reaped on the way.
    let status = loop {
        if let Some((ended, status)) = retry_on_intr(|| process::wait(WaitOptions::empty()))?
            && ended == leader
        {
            break status;
        }
    };
    // A shell dies of SIGTERM at once. Its children still have their grace.
    if is_executor || CAUSE.get() != Some(&Cause::Asked) {
        signal(leader, Signal::KILL);
    }
    while retry_on_intr(|| process::waitpgid(leader, WaitOptions::empty())).is_ok() {}
    // A member whose parent has left the group is not ours to wait for.
    signal(leader, Signal::KILL);
    Ok(match status.exit_status() {
        Some(code) => code,
        None if CAUSE.get() == Some(&Cause::OutOfTime) => OUT_OF_TIME,
        None if is_executor => SIGNALLED + status.terminating_signal().unwrap_or(0),
        None => 128 + status.terminating_signal().unwrap_or(0),
    })
}
