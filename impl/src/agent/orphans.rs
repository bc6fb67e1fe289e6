//! Finds the processes of an executor, or of a task whose supervisor was killed.
//!
//! A supervisor leads a session, and records that and its task's process group. A task can clear
//! or overwrite its environment, but stays in the session unless it sets out to leave.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, getpid, kill_process_group};

use super::files::{entries, fingerprint};

pub const SESSION_FILE: &str = "session";
/// In each task's environment. It gives away a process that has left the session, and is all there
/// is to go by under a supervisor that an earlier release started.
pub const MARK: &str = "RECKON_PROCESS_DIRECTORY";

/// From `/proc/PID/stat`.
struct Process {
    is_zombie: bool,
    group: i32,
    session: i32,
    /// In ticks since the boot.
    started: u64,
}

impl Process {
    fn read(id: i32) -> Option<Self> {
        let line = fs::read(format!("/proc/{id}/stat")).ok()?;
        // The name comes first, in parentheses, and may hold any byte.
        let line = str::from_utf8(line.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields = Vec::from_iter(line.split_whitespace());
        Some(Self {
            is_zombie: *fields.first()? == "Z",
            group: fields.get(2)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }
}

fn start_of(process: i32) -> u64 {
    Process::read(process).map_or(0, |it| it.started)
}

/// Process ids mean nothing after a reboot or in a new container, nor to the agent of a copy of
/// the directory. A new container may get the old one's namespace number, but not its first process.
fn scope(directory: &Path) -> io::Result<String> {
    Ok(format!("{}/{}", fingerprint(directory)?, start_of(1)))
}

/// For the supervisor, before it starts the task. It then appends a command's process group.
pub fn record_session(directory: &Path) -> io::Result<File> {
    let (mut file, own) = (File::create(directory.join(SESSION_FILE))?, getpid().as_raw_pid());
    file.write_all(format!("{} {own} {} ", scope(directory)?, start_of(own)).as_bytes())?;
    Ok(file)
}

fn belongs_to_session(directory: &Path) -> Option<impl Fn(&Process) -> bool + use<>> {
    let text = fs::read_to_string(directory.join(SESSION_FILE)).ok()?;
    let mut words = text.split(' ');
    words.next().filter(|it| scope(directory).is_ok_and(|scope| scope == *it))?;
    let (session, started): (i32, u64) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    let group: Option<i32> = words.next()?.parse().ok();
    // The kernel hands a number out again only once its session is empty.
    let is_reused = Process::read(session).is_some_and(|it| it.started != started);
    (!is_reused).then_some(move |it: &Process| {
        it.session == session && group.is_none_or(|group| it.group == group)
    })
}

/// No process can join a session from outside, so this cannot be faked as the mark can.
pub fn holds_socket(directory: &Path, inode: u64) -> bool {
    let Some(belongs) = belongs_to_session(directory) else { return false };
    let socket = PathBuf::from(format!("socket:[{inode}]"));
    let own = others().filter(|&id| Process::read(id).is_some_and(|it| belongs(&it)));
    own.flat_map(|id| entries(&[format!("/proc/{id}/fd").into()]))
        .any(|file| fs::read_link(file).is_ok_and(|it| it == socket))
}

/// The ids of all processes but this one.
fn others() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(|&id| id != getpid().as_raw_pid())
}

/// Kills the process group of each of the task's processes. Returns whether one still ran.
pub fn kill(directory: &Path) -> bool {
    if !directory.exists() {
        return false;
    }
    let (belongs, mark) =
        (belongs_to_session(directory), format!("{MARK}={}", directory.display()));
    let is_marked = |id: i32| {
        let environment = fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|it| it == mark.as_bytes())
    };
    let killed = others().filter_map(|id| {
        let process = Process::read(id)
            .filter(|it| belongs.as_ref().is_some_and(|belongs| belongs(it)) || is_marked(id))?;
        kill_process_group(Pid::from_raw(process.group)?, Signal::KILL).ok().map(|()| process)
    });
    killed.filter(|process| !process.is_zombie).count() > 0
}
