//! `reckon supervise DIRECTORY`: the parent of one task's process group.
//!
//! It outlives its agent, so a task's exit status is kept whenever the task ends. It runs in the
//! sandbox, with the task's output files, and a byte on its standard input stops the task.

use std::io::Read;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::wire::task::Command;

pub const COMMAND_FILE: &str = "command";
pub const EXIT_FILE: &str = "exit";
/// Between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_secs(3);

pub fn main(directory: &Path) -> Result<()> {
    // Ctrl-C at the agent's terminal is not for its tasks.
    process::setsid()?;
    // Orphans of the group become our children, so we can wait until none is left.
    process::set_child_subreaper(Some(process::getpid()))?;
    let command: Command = serde_json::from_slice(&std::fs::read(directory.join(COMMAND_FILE))?)?;
    // Room for the status is taken first, since the task may fill the disk.
    let exit_file = std::fs::File::create(directory.join(EXIT_FILE))?;
    exit_file.write_all_at(b"   ", 0)?;
    let code = match spawn(&command) {
        Ok(leader) => follow(leader)?,
        Err(error) => {
            eprintln!("reckon: cannot run {:?}: {error}", command.program);
            if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 }
        }
    };
    Ok(exit_file.write_all_at(format!("{code:3}").as_bytes(), 0)?)
}

fn spawn(command: &Command) -> std::io::Result<Pid> {
    let mut task = std::process::Command::new(&command.program);
    if let Some((zeroth, rest)) = command.arguments.split_first() {
        task.arg0(zeroth).args(rest);
    }
    let child = task.envs(&command.environment).stdin(Stdio::null()).process_group(0).spawn()?;
    Ok(Pid::from_child(&child))
}

/// Returns the leader's exit status once its whole group has ended.
fn follow(leader: Pid) -> Result<i32> {
    std::thread::spawn(move || {
        std::io::stdin().read_exact(&mut [0]).ok();
        for signal in [Signal::TERM, Signal::KILL] {
            process::kill_process_group(leader, signal).ok();
            std::thread::sleep(GRACE);
        }
    });
    // Orphans that end before the leader are reaped on the way.
    let status = loop {
        match retry_on_intr(|| process::wait(WaitOptions::empty()))? {
            Some((ended, status)) if ended == leader => break status,
            _ => {}
        }
    };
    process::kill_process_group(leader, Signal::KILL).ok();
    while retry_on_intr(|| process::waitpgid(leader, WaitOptions::empty())).is_ok() {}
    Ok(status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or(0)))
}
