//! Tasks' working directories: `sandboxes/FRAMEWORK/TASK/LAUNCH`.
//!
//! Beside each is the empty file `LAUNCH.made`, where the task does not come across it. Only a
//! directory that has one is ever deleted, and its age is that file's.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::User;
use reckon_protocol::agent::Checkpoint;
use reckon_protocol::messages::{TaskSpec, TaskState};
use reckon_protocol::resources::Resource;
use reckon_wire::task::Payload;
use reckon_wire::warn_of_ignored;
use rustix::fs::{Mode, OFlags};

use super::files::{children, delete, entries, inside};
use super::users;
use super::volumes::Volumes;

pub const OUTPUTS: [&str; 2] = ["stdout", "stderr"];
pub const DIRECTORY: &str = "sandboxes";
const MARK: &str = "made";
const LONGEST_BETWEEN_COLLECTIONS: Duration = Duration::from_secs(60 * 60);

pub struct Sandboxes {
    work: PathBuf,
    gc_delay: Duration,
    switches_user: bool,
    next_collection: Instant,
    /// Keeps the collector from removing an empty directory that a new sandbox is being made in.
    making: Arc<Mutex<()>>,
}

/// One that is ready for its task's process.
pub struct Sandbox {
    pub path: PathBuf,
    pub stdout: File,
    pub stderr: File,
    /// The user to switch to.
    pub user: Option<String>,
}

/// Holds a sandbox for each launch of the task.
pub fn launches_of(work: &Path, framework: &str, task: &str) -> Result<PathBuf> {
    inside(&inside(&work.join(DIRECTORY), framework)?, task)
}

/// The task may have put a link or a FIFO in the file's place.
pub fn open_output(path: &Path, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

fn append_to(path: &Path) -> io::Result<File> {
    open_output(path, OFlags::WRONLY | OFlags::APPEND)
}

fn task_directories(work: &Path) -> Vec<PathBuf> {
    children(&children(&[work.join(DIRECTORY)]))
}

pub fn launch_of(sandbox: &Path) -> Option<u64> {
    sandbox.file_name()?.to_str()?.parse().ok()
}

/// The sandbox that a path begins with, from [`DIRECTORY`] on, and the rest of the path.
pub fn split<'a>(work: &Path, path: &'a Path) -> Option<(PathBuf, &'a Path)> {
    let mut parts = path.strip_prefix(work.join(DIRECTORY)).ok()?.components();
    let names = parts.by_ref().take(3).take_while(|it| matches!(it, Component::Normal(_)));
    let sandbox = PathBuf::from_iter(names);
    let is_sandbox = sandbox.iter().count() == 3 && launch_of(&sandbox).is_some();
    is_sandbox.then_some((sandbox, parts.as_path()))
}

/// Every sandbox that has its mark.
pub fn marked(work: &Path) -> Vec<PathBuf> {
    let marks = entries(&task_directories(work)).into_iter();
    let marks = marks.filter(|it| it.extension().is_some_and(|it| it == MARK));
    marks.map(|it| it.with_extension("")).filter(|it| launch_of(it).is_some()).collect()
}

/// Marks the sandboxes of a release that made no marks. They have both output files, and a launch's
/// number has the time of its master's start in the upper half.
pub fn mark_earlier(work: &Path) {
    for sandbox in children(&task_directories(work)) {
        if launch_of(&sandbox).is_some_and(|launch| launch >> 32 > 0)
            && OUTPUTS.iter().all(|name| sandbox.join(name).is_file())
            && let Ok(ended) = sandbox.metadata().and_then(|it| it.modified())
        {
            File::create_new(sandbox.with_extension(MARK))
                .and_then(|it| it.set_modified(ended))
                .ok();
        }
    }
}

impl Sandboxes {
    pub fn new(work: &Path, gc_delay: Duration, switches_user: bool) -> Self {
        let (work, making) = (work.to_owned(), Arc::default());
        Self { work, gc_delay, switches_user, next_collection: Instant::now(), making }
    }

    fn path_of(&self, spec: &TaskSpec) -> Result<PathBuf> {
        let framework = Payload::of(spec).framework.id;
        let launches = launches_of(&self.work, &framework, spec.id.name.as_str())?;
        Ok(launches.join(spec.id.launch.to_string()))
    }

    pub fn prepare(&self, spec: &TaskSpec, volumes: &Volumes) -> Result<()> {
        let sandbox = self.path_of(spec)?;
        let make = || {
            let _making = self.making.lock();
            sandbox.parent().map_or(Ok(()), fs::create_dir_all)?;
            File::create(sandbox.with_extension(MARK))?;
            fs::create_dir_all(&sandbox)?;
            OUTPUTS.iter().try_for_each(|name| File::create(sandbox.join(name)).map(drop))
        };
        make().with_context(|| format!("cannot make {}", sandbox.display()))?;
        for volume in spec.resources.volumes().distinct() {
            let (directory, place) = (volumes.path_of(volume)?, place_of(volume));
            ensure!(directory.is_dir(), "the volume's directory {directory:?} is missing");
            if volume.volume_details().is_some_and(|it| it.read_only) {
                warn_of_ignored("a volume", "mode");
            }
            link(&directory, &sandbox, place)
                .with_context(|| format!("cannot put a volume at {place:?}"))?;
        }
        Ok(())
    }

    /// The output files are opened first, since the user's other processes could replace them.
    pub fn open(&self, spec: &TaskSpec, volumes: &Volumes, stored: &Checkpoint) -> Result<Sandbox> {
        let (path, payload) = (self.path_of(spec)?, Payload::of(spec));
        let [stdout, stderr] = OUTPUTS.map(|name| append_to(&path.join(name)));
        let mut sandbox = Sandbox { path, stdout: stdout?, stderr: stderr?, user: None };
        if self.switches_user {
            let user = users::find(payload.user())?;
            for volume in spec.resources.volumes().distinct() {
                let directory = volumes.path_of(volume)?;
                self.clear_way_to(&directory)?;
                // As in Mesos, a shared volume is not taken from a task that is using it.
                if directory.metadata()?.uid() != user.uid.as_raw() && !is_in_use(volume, stored) {
                    users::keep_others_out(&directory)?;
                    users::hand_over(&directory, &user)?;
                }
            }
            self.hand_over(&sandbox.path, spec, &user)?;
            sandbox.user = Some(user.name);
        } else if payload.command.user.is_some() {
            static WARNING: Once = Once::new();
            WARNING
                .call_once(|| tracing::warn!("a task's `user` is ignored without --switch-user"));
        }
        Ok(sandbox)
    }

    fn clear_way_to(&self, path: &Path) -> Result<()> {
        let mut above = path.ancestors().skip(1).take_while(|it| it.starts_with(&self.work));
        above.try_for_each(users::let_users_through)
    }

    /// From the inside out, so that the user can change nothing that is still to be handed over.
    fn hand_over(&self, sandbox: &Path, spec: &TaskSpec, user: &User) -> Result<()> {
        self.clear_way_to(sandbox)?;
        users::keep_others_out(sandbox)?;
        let mut paths = BTreeSet::from(OUTPUTS.map(|name| sandbox.join(name)));
        for volume in spec.resources.volumes().distinct() {
            paths.extend(place_of(volume).ancestors().skip(1).map(|it| sandbox.join(it)));
        }
        paths.insert(sandbox.into());
        paths.iter().rev().try_for_each(|path| users::hand_over(path, user))
    }

    /// Says why the task did not start, where its owner will look.
    pub fn report(&self, spec: &TaskSpec, error: &anyhow::Error) {
        tracing::warn!("cannot start {}: {error:#}", spec.id);
        if let Ok(sandbox) = self.path_of(spec)
            && let Ok(mut file) = append_to(&sandbox.join("stderr"))
        {
            writeln!(file, "reckon: {error:#}").ok();
        }
    }

    /// A sandbox's age counts from its task's end.
    pub fn note_end(&self, spec: &TaskSpec) {
        if let Ok(Ok(mark)) = self.path_of(spec).map(|it| append_to(&it.with_extension(MARK))) {
            mark.set_modified(SystemTime::now()).ok();
        }
    }

    pub fn next_collection(&self) -> Instant {
        self.next_collection
    }

    pub fn collect_if_due(&mut self, checkpoint: &Checkpoint) {
        if Instant::now() < self.next_collection {
            return;
        }
        self.next_collection = Instant::now() + self.gc_delay.min(LONGEST_BETWEEN_COLLECTIONS);
        let in_use = BTreeSet::from_iter(checkpoint.tasks.keys().map(|task| task.launch));
        let Some(cutoff) = SystemTime::now().checked_sub(self.gc_delay) else { return };
        let (work, making) = (self.work.clone(), self.making.clone());
        tokio::task::spawn_blocking(move || collect(&work, &in_use, cutoff, &making));
    }
}

/// A task that is launched meanwhile has a mark that is newer than `cutoff`.
fn collect(work: &Path, in_use: &BTreeSet<u64>, cutoff: SystemTime, making: &Mutex<()>) {
    for sandbox in marked(work) {
        let mark = sandbox.with_extension(MARK);
        let is_old = mark.metadata().and_then(|it| it.modified()).is_ok_and(|it| it < cutoff);
        if !is_old || launch_of(&sandbox).is_some_and(|launch| in_use.contains(&launch)) {
            continue;
        }
        if let Err(error) = delete(&sandbox).and_then(|()| fs::remove_file(mark))
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!("cannot delete {}: {error}", sandbox.display());
        }
        // The task's and the framework's. Only an empty one can be removed.
        let _making = making.lock();
        sandbox.ancestors().skip(1).take(2).try_for_each(fs::remove_dir).ok();
    }
}

fn place_of(volume: &Resource) -> &Path {
    let place = volume.volume_details().and_then(|it| it.container_path.as_deref());
    Path::new(place.or(volume.volume_id()).unwrap_or_default())
}

fn is_in_use(volume: &Resource, stored: &Checkpoint) -> bool {
    let mut running = stored.tasks.values().filter(|task| task.status.state == TaskState::Running);
    volume.is_shared() && running.any(|task| task.spec.resources.overlaps(&volume.clone().into()))
}

/// No part of `place` may be another volume, in which an earlier task could have left a link.
fn link(volume: &Path, sandbox: &Path, place: &Path) -> Result<()> {
    let mut path = sandbox.to_owned();
    for part in place.components().filter(|part| *part != Component::CurDir) {
        let Component::Normal(name) = part else { bail!("it leads out of the sandbox") };
        ensure!(path == sandbox || !path.is_symlink(), "it is inside another volume");
        fs::create_dir_all(&path)?;
        path.push(name);
    }
    Ok(std::os::unix::fs::symlink(volume, path)?)
}
