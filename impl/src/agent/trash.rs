//! Deletes the directories of destroyed volumes and disks, and no others.
//!
//! A tombstone is stored no later than the DESTROY itself, and stays until the data is gone. So a
//! crash or a failing disk only delays the deletion.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::files::delete;
use crate::clock;
use crate::storage::sync_directory;

/// By the name that the directory is given while it is being deleted.
pub type Tombstones = BTreeMap<String, Tombstone>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tombstone {
    /// Within the work directory.
    path: PathBuf,
    /// An older state that is put back may have a tombstone for a path that is in use again.
    /// `None` if the directory was missing at the DESTROY.
    identity: Option<Identity>,
    /// Whether the path is free for a new volume.
    is_moved: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Identity {
    inode: u64,
    created: Option<SystemTime>,
}

impl From<Metadata> for Identity {
    fn from(file: Metadata) -> Self {
        let created = file.created().ok().filter(|it| *it >= SystemTime::UNIX_EPOCH);
        Self { inode: file.ino(), created }
    }
}

type Outcomes = Vec<(String, io::Result<()>)>;

pub struct Trash {
    work: PathBuf,
    tombstones: Tombstones,
    /// The slow part runs apart. It returns the outcome for each of `in_hand`.
    deleter: Option<JoinHandle<Outcomes>>,
    in_hand: BTreeSet<String>,
    /// Those that could not be deleted. They wait for `retry`, and are warned of once.
    failed: BTreeSet<String>,
}

impl Trash {
    pub fn new(work: &Path, tombstones: Tombstones) -> Self {
        let (in_hand, failed) = Default::default();
        Self { work: work.to_owned(), tombstones, deleter: None, in_hand, failed }
    }

    pub fn tombstones(&self) -> &Tombstones {
        &self.tombstones
    }

    /// The tombstones must be stored before the next `empty`.
    pub fn add(&mut self, directory: &Path) {
        let Ok(path) = directory.strip_prefix(&self.work) else { return };
        let identity = directory.symlink_metadata().ok().map(Identity::from);
        let name = format!(".destroyed-{:016x}", clock::random());
        self.tombstones.insert(name, Tombstone { path: path.into(), identity, is_moved: false });
    }

    /// A disk takes what is left of its volumes along.
    pub fn add_disk(&mut self, disk: &Path) {
        let is_on_it = |path: &Path| path.parent().is_some_and(|it| it.starts_with(disk));
        self.tombstones.retain(|_, it| !is_on_it(&self.work.join(&it.path)));
        self.add(disk);
    }

    /// Where destroyed data may be.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.tombstones
            .iter()
            .flat_map(|(name, tombstone)| {
                let path = self.work.join(&tombstone.path);
                [Some(path.with_file_name(name)), (!tombstone.is_moved).then_some(path)]
            })
            .flatten()
    }

    pub fn occupies(&self, directory: &Path) -> bool {
        self.tombstones.values().any(|it| !it.is_moved && self.work.join(&it.path) == directory)
    }

    pub fn is_busy(&self) -> bool {
        self.deleter.is_some()
    }

    /// Frees the paths at once, and begins to delete. With `retries` it also tries again what has
    /// failed before.
    pub fn empty(&mut self, retries: bool) {
        self.collect_outcomes();
        let mut targets = Vec::new();
        for (name, tombstone) in &mut self.tombstones {
            let path = self.work.join(&tombstone.path);
            // Without its parent, it may be on a disk that is not mounted.
            if self.in_hand.contains(name) || !path.parent().is_some_and(Path::is_dir) {
                continue;
            }
            let aside = path.with_file_name(name);
            if !tombstone.is_moved {
                match move_aside(&path, tombstone.identity, &aside) {
                    Some(is_moved) => tombstone.is_moved = is_moved,
                    None => continue,
                }
            }
            if retries || !self.failed.contains(name) {
                targets.push((name.clone(), if tombstone.is_moved { aside } else { path }));
            }
        }
        if self.deleter.is_none() && !targets.is_empty() {
            let names = targets.iter().map(|(name, _)| name.clone()).collect();
            let work = || targets.into_iter().map(|(name, path)| (name, erase(&path))).collect();
            if let Ok(deleter) = std::thread::Builder::new().name("trash".into()).spawn(work) {
                (self.deleter, self.in_hand) = (Some(deleter), names);
            }
        }
    }

    fn collect_outcomes(&mut self) {
        let Some(deleter) = self.deleter.take_if(|it| it.is_finished()) else { return };
        self.in_hand.clear();
        for (name, outcome) in deleter.join().unwrap_or_default() {
            match (outcome, self.tombstones.get(&name)) {
                (Err(error), Some(Tombstone { path, .. })) => {
                    if self.failed.insert(name) {
                        let path = self.work.join(path);
                        tracing::warn!(
                            "cannot delete all of the destroyed {path:?}: {error}; trying on"
                        );
                    }
                }
                (Ok(()), _) | (_, None) => {
                    self.tombstones.remove(&name);
                    self.failed.remove(&name);
                }
            }
        }
    }
}

/// Returns whether the destroyed directory has left `path`, or `None` if that cannot be told.
///
/// A rename within one parent needs no other file system, no right to the directory itself, and
/// hardly ever any space. If it does fail, the directory is deleted where it is.
fn move_aside(path: &Path, identity: Option<Identity>, aside: &Path) -> Option<bool> {
    match path.symlink_metadata().map(Identity::from) {
        Ok(found) if identity.is_some_and(|destroyed| destroyed != found) => Some(true),
        Ok(_) if fs::rename(path, aside).is_err() => Some(false),
        Ok(_) => sync_directory(path.parent()?).ok().map(|()| true),
        Err(error) => (error.kind() == io::ErrorKind::NotFound).then_some(true),
    }
}

/// A mount point cannot be removed, but it can be emptied.
fn erase(directory: &Path) -> io::Result<()> {
    match delete(directory) {
        Err(_) if directory.read_dir().is_ok_and(|mut it| it.next().is_none()) => {
            sync_directory(directory)
        }
        deleted => deleted.and_then(|()| directory.parent().map_or(Ok(()), sync_directory)),
    }
}

/// These names are stored, so every later release must read them.
#[test]
fn a_stored_tombstone_is_read() {
    let stored = r#"{".destroyed-00000000000000ff": {"path": "volumes/db/v", "is_moved": false,
        "identity": {"inode": 7, "created": {"secs_since_epoch": 1, "nanos_since_epoch": 2}}}}"#;
    let tombstones: Tombstones = serde_json::from_str(stored).unwrap();
    let created = Some(SystemTime::UNIX_EPOCH + std::time::Duration::new(1, 2));
    assert!(tombstones.values().all(|it| it.identity == Some(Identity { inode: 7, created })));
    let paths = Vec::from_iter(Trash::new(Path::new("agent"), tombstones).paths());
    let expected = ["agent/volumes/db/.destroyed-00000000000000ff", "agent/volumes/db/v"];
    assert_eq!(paths, expected.map(PathBuf::from));
}
