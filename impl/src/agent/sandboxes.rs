//! Tasks' working directories: `sandboxes/FRAMEWORK/TASK/LAUNCH`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use reckon_protocol::agent::Checkpoint;
use reckon_protocol::messages::TaskSpec;

use super::volumes::{Volumes, children, delete, inside};
use crate::wire::task::Payload;

pub const OUTPUTS: [&str; 2] = ["stdout", "stderr"];
const DIRECTORY: &str = "sandboxes";
const LONGEST_BETWEEN_COLLECTIONS: Duration = Duration::from_secs(60 * 60);

pub struct Sandboxes {
    work: PathBuf,
    gc_delay: Duration,
    next_collection: Instant,
}

/// Holds a sandbox for each launch of the task.
pub fn launches_of(work: &Path, framework: &str, task: &str) -> Result<PathBuf> {
    inside(&inside(&work.join(DIRECTORY), framework)?, task)
}

impl Sandboxes {
    pub fn new(work: &Path, gc_delay: Duration) -> Self {
        Self { work: work.to_owned(), gc_delay, next_collection: Instant::now() }
    }

    pub fn path_of(&self, spec: &TaskSpec) -> Result<PathBuf> {
        let framework = Payload::of(spec).framework.id;
        let launches = launches_of(&self.work, &framework, spec.id.name.as_str())?;
        Ok(launches.join(spec.id.launch.to_string()))
    }

    pub fn prepare(&self, spec: &TaskSpec, volumes: &Volumes) -> Result<()> {
        let sandbox = self.path_of(spec)?;
        let make = || {
            fs::create_dir_all(&sandbox)?;
            OUTPUTS.iter().try_for_each(|name| File::create(sandbox.join(name)).map(drop))
        };
        make().with_context(|| format!("cannot make {}", sandbox.display()))?;
        for volume in spec.resources.volumes().distinct() {
            let place = volume.volume_details().and_then(|it| it.container_path.as_deref());
            let place = place.or(volume.volume_id()).unwrap_or_default();
            link(&volumes.path_of(volume)?, &sandbox, Path::new(place))
                .with_context(|| format!("cannot put a volume at {place:?}"))?;
        }
        Ok(())
    }

    /// Says why the task did not start, where its owner will look.
    pub fn report(&self, spec: &TaskSpec, error: &anyhow::Error) {
        tracing::warn!("cannot start {}: {error:#}", spec.id);
        if let Ok(sandbox) = self.path_of(spec)
            && let Ok(mut file) = File::options().append(true).open(sandbox.join("stderr"))
        {
            writeln!(file, "reckon: {error:#}").ok();
        }
    }

    /// A sandbox's age counts from its task's end.
    pub fn note_end(&self, spec: &TaskSpec) {
        if let Ok(Ok(directory)) = self.path_of(spec).map(File::open) {
            directory.set_modified(SystemTime::now()).ok();
        }
    }

    pub fn collect_if_due(&mut self, checkpoint: &Checkpoint) {
        if Instant::now() < self.next_collection {
            return;
        }
        self.next_collection = Instant::now() + self.gc_delay.min(LONGEST_BETWEEN_COLLECTIONS);
        let tasks = checkpoint.tasks.values();
        let in_use = BTreeSet::from_iter(tasks.filter_map(|task| self.path_of(&task.spec).ok()));
        let Some(cutoff) = SystemTime::now().checked_sub(self.gc_delay) else { return };
        let root = self.work.join(DIRECTORY);
        tokio::task::spawn_blocking(move || collect(root, &in_use, cutoff));
    }
}

/// A task that is launched meanwhile has only directories that are newer than `cutoff`.
fn collect(root: PathBuf, in_use: &BTreeSet<PathBuf>, cutoff: SystemTime) -> std::io::Result<()> {
    let is_old =
        |path: &&PathBuf| path.metadata().and_then(|it| it.modified()).is_ok_and(|it| it < cutoff);
    let frameworks = children(&[root])?;
    let tasks = children(&frameworks)?;
    children(&tasks)?
        .iter()
        .filter(is_old)
        .filter(|it| !in_use.contains(*it))
        .for_each(|it| delete(it));
    // Only an empty one can be removed.
    tasks.iter().chain(&frameworks).filter(is_old).for_each(|it| drop(fs::remove_dir(it)));
    Ok(())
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
