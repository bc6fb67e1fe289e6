//! The directories of volumes and of providers' disks.
//!
//! A volume is `volumes/ROLE/ID`, or `providers/NAME/disks/DISK/ROLE/ID` on a provider's disk.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reckon_journal::digest;
use reckon_protocol::ids::ProviderId;
use reckon_protocol::resources::{Conversion, Resource, Resources};

use crate::clock;
use crate::storage::sync_directory;
use crate::wire::ids::check_id;

const MOST_NAME_BYTES: usize = 255;

pub struct Volumes {
    work: PathBuf,
}

impl Volumes {
    pub fn new(work: &Path) -> Self {
        Self { work: work.to_owned() }
    }

    fn pool_directory(&self, provider: Option<&ProviderId>) -> Result<PathBuf> {
        let Some(provider) = provider else { return Ok(self.work.clone()) };
        inside(&self.work.join("providers"), provider.as_str())
    }

    fn disk_directory(&self, disk: &Resource) -> Result<PathBuf> {
        let pool = self.pool_directory(disk.provider())?;
        match disk.provider().and(disk.source()).and_then(|source| source.id.as_ref()) {
            Some(id) => inside(&pool.join("disks"), id),
            None => Ok(pool.join("volumes")),
        }
    }

    pub fn path_of(&self, volume: &Resource) -> Result<PathBuf> {
        let (role, id) = volume.reservation_role().zip(volume.volume_id()).context("no volume")?;
        // As in Mesos. A role has no spaces, so no two roles get one name.
        let mut name = role.as_str().replace('/', " ");
        if name.len() > MOST_NAME_BYTES || check_id("role", &name).is_err() {
            name = format!(" {:016x}", digest(name.as_bytes()));
        }
        inside(&inside(&self.disk_directory(volume)?, &name)?, id)
    }

    pub fn make(&self, volumes: &Resources) -> Result<()> {
        volumes.iter().try_for_each(|volume| self.make_directory(&self.path_of(volume)?))
    }

    fn make_directory(&self, path: &Path) -> Result<()> {
        let mut parents = path.ancestors().skip(1).take_while(|it| it.starts_with(&self.work));
        let made = fs::create_dir_all(path).and_then(|()| parents.try_for_each(sync_directory));
        made.with_context(|| format!("cannot make {}", path.display()))
    }

    pub fn keep(&self, provider: Option<&ProviderId>, volumes: &Resources) -> Result<()> {
        let kept: BTreeSet<_> = volumes.iter().map(|it| self.path_of(it)).collect::<Result<_>>()?;
        let pool = self.pool_directory(provider)?;
        let sweep = || {
            let mut found = children(&[pool.join("disks")])?;
            found.push(pool.join("volumes"));
            let found = children(&children(&found)?)?;
            discard(&pool, found.iter().filter(|path| !kept.contains(*path)))
        };
        sweep().with_context(|| format!("cannot delete a volume in {}", pool.display()))
    }

    /// Doing it twice does no harm.
    pub fn convert_disk(&self, provider: &ProviderId, conversion: &Conversion) -> Result<()> {
        let directories = |disks: &Resources| -> Result<BTreeSet<_>> {
            let named = disks.iter().filter(|it| it.source().is_some_and(|it| it.id.is_some()));
            named.map(|disk| self.disk_directory(disk)).collect()
        };
        let (old, new) = (directories(&conversion.consumed)?, directories(&conversion.converted)?);
        new.iter().try_for_each(|path| self.make_directory(path))?;
        let gone = old.difference(&new).filter(|path| path.exists());
        discard(&self.pool_directory(Some(provider))?, gone).context("cannot delete a disk")
    }
}

/// The master has checked every name. The agent's disk does not depend on that.
pub fn inside(directory: &Path, name: &str) -> Result<PathBuf> {
    check_id("directory", name).map_err(anyhow::Error::msg)?;
    Ok(directory.join(name))
}

/// The entries of those that are directories. It follows no link.
pub fn children(directories: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for directory in directories.iter().filter(|it| it.is_dir()) {
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            found.extend(entry.file_type()?.is_dir().then(|| entry.path()));
        }
    }
    Ok(found)
}

/// A rename is quick and whole, so a new volume of the same id never sees the old data. The slow
/// part runs apart, and what it leaves is tried again next time.
fn discard<'a>(pool: &Path, paths: impl Iterator<Item = &'a PathBuf>) -> io::Result<()> {
    let trash = pool.join("trash");
    for path in paths {
        fs::create_dir_all(&trash)?;
        fs::rename(path, trash.join(format!("{:016x}", clock::random())))?;
        path.parent().map_or(Ok(()), sync_directory)?;
    }
    let discarded = children(&[trash])?;
    if !discarded.is_empty() {
        tokio::task::spawn_blocking(move || discarded.iter().for_each(|it| delete(it)));
    }
    Ok(())
}

pub fn delete(directory: &Path) {
    if let Err(error) = fs::remove_dir_all(directory)
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!("cannot delete {}: {error}", directory.display());
    }
}
