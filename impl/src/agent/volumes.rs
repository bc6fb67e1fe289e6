//! The directories of volumes and of providers' disks.
//!
//! A volume is `volumes/ROLE/ID`, or `providers/NAME/disks/DISK/ROLE/ID` on a provider's disk.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reckon_journal::digest;
use reckon_protocol::ids::ProviderId;
use reckon_protocol::provider::Provider;
use reckon_protocol::resources::{Conversion, Operation, Resource, Resources};
use reckon_wire::ids::check_id;

use super::files::{children, entries, inside, warn_of};
use super::trash::{Tombstones, Trash};
use crate::clock;
use crate::link::VolumeKey;
use crate::storage::sync_directory;

const MOST_NAME_BYTES: usize = 255;

pub struct Volumes {
    work: PathBuf,
    /// The volumes of the agent's own pool and of each provider, as the effects have told of them.
    known: BTreeMap<Option<ProviderId>, BTreeMap<PathBuf, VolumeKey>>,
    /// Made for a CREATE that its owner has not yet seen.
    unclaimed: BTreeSet<PathBuf>,
    pub trash: Trash,
}

impl Volumes {
    pub fn new<'a>(
        work: &Path,
        stored: impl Iterator<Item = &'a Resource>,
        tombstones: Tombstones,
    ) -> Result<Self> {
        let (known, unclaimed) = Default::default();
        let trash = Trash::new(work, tombstones);
        let mut volumes = Self { work: work.to_owned(), known, unclaimed, trash };
        for volume in stored.filter(|it| it.is_volume()) {
            volumes.learn(volume)?;
        }
        Ok(volumes)
    }

    fn pool_directory(&self, provider: Option<&ProviderId>) -> Result<PathBuf> {
        let Some(provider) = provider else { return Ok(self.work.clone()) };
        inside(&self.work.join("providers"), provider.as_str())
    }

    fn disk_directory(&self, disk: &Resource) -> Result<PathBuf> {
        let pool = self.pool_directory(disk.provider())?;
        match disk_id(disk) {
            Some(id) => inside(&pool.join("disks"), id),
            None => Ok(pool.join("volumes")),
        }
    }

    fn disk_directories(&self, disks: &Resources) -> Result<BTreeSet<PathBuf>> {
        disks.iter().filter(|it| disk_id(it).is_some()).map(|it| self.disk_directory(it)).collect()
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

    pub fn all(&self) -> impl Iterator<Item = (&PathBuf, &VolumeKey)> {
        self.known.values().flatten()
    }

    fn learn(&mut self, volume: &Resource) -> Result<()> {
        let (path, key) = (self.path_of(volume)?, VolumeKey::of(volume).context("no volume")?);
        self.unclaimed.remove(&path);
        self.known.entry(volume.provider().cloned()).or_default().insert(path, key);
        Ok(())
    }

    /// Gives each new volume an empty directory. One that is resized keeps what it has, or lacks.
    pub fn prepare(&mut self, volumes: &Resources) -> Result<()> {
        for volume in volumes {
            let path = self.path_of(volume)?;
            let known = self.known.get(&volume.provider().cloned());
            if !known.is_some_and(|it| it.contains_key(&path)) && !self.unclaimed.contains(&path) {
                self.make_empty(volume, &path).with_context(|| format!("cannot make {path:?}"))?;
                self.unclaimed.insert(path);
            }
        }
        Ok(())
    }

    fn make_empty(&mut self, volume: &Resource, path: &Path) -> Result<()> {
        let has_disk = disk_id(volume).is_none() || self.disk_directory(volume)?.is_dir();
        ensure!(has_disk, "its disk is missing");
        if self.trash.occupies(path) {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            self.trash.empty(true);
            ensure!(!self.trash.occupies(path), "a destroyed volume's data is still there");
        }
        let is_empty = path.read_dir().is_ok_and(|mut it| it.next().is_none());
        if !is_empty && path.symlink_metadata().is_ok() {
            let aside = path.with_file_name(format!(".unknown-{:016x}", clock::random()));
            fs::rename(path, &aside).context("something unknown is in the way")?;
            tracing::warn!("a new volume needs {path:?}, so what was there is now {aside:?}");
        }
        self.make_directory(path)
    }

    fn make_directory(&self, path: &Path) -> Result<()> {
        fs::create_dir_all(path)?;
        let mut parents = path.ancestors().skip(1).take_while(|it| it.starts_with(&self.work));
        Ok(parents.try_for_each(sync_directory)?)
    }

    /// Removes what was prepared for a CREATE that has not been applied.
    pub fn drop_unclaimed(&mut self) {
        std::mem::take(&mut self.unclaimed).iter().for_each(|path| drop(fs::remove_dir(path)));
    }

    pub fn make(&mut self, volumes: &Resources) -> Result<()> {
        self.prepare(volumes).unwrap_or_else(|error| tracing::warn!("{error:#}"));
        volumes.iter().try_for_each(|volume| self.learn(volume))
    }

    /// A volume that the pool had and has no more was destroyed.
    pub fn keep(&mut self, provider: Option<&ProviderId>, volumes: &Resources) {
        let kept: BTreeSet<_> = volumes.iter().filter_map(VolumeKey::of).collect();
        let known = self.known.entry(provider.cloned()).or_default();
        known.iter().filter(|(_, key)| !kept.contains(key)).for_each(|(it, _)| self.trash.add(it));
        known.retain(|_, key| kept.contains(key));
    }

    /// Doing it twice does no harm.
    pub fn convert_disk(&mut self, provider: &Provider, conversion: &Conversion) -> Result<()> {
        let old = self.disk_directories(&conversion.consumed)?;
        let new = self.disk_directories(&conversion.converted)?;
        for path in &new {
            let made = self.require_disks(provider).and_then(|()| self.make_directory(path));
            made.with_context(|| format!("cannot make {path:?}"))?;
        }
        old.difference(&new).for_each(|path| self.trash.add_disk(path));
        Ok(())
    }

    /// Fails if it looks as if the provider's file system is not mounted.
    pub fn require_disks(&self, provider: &Provider) -> Result<()> {
        let pool = self.pool_directory(Some(&provider.id))?;
        ensure!(pool.is_dir() || !pool.is_symlink(), "the link {pool:?} leads nowhere");
        let mut disks = self.disk_directories(&provider.total)?;
        for spec in provider.running.values() {
            if let Operation::DestroyDisk { source } = &spec.operation {
                disks.remove(&self.disk_directory(source)?);
            }
        }
        disks.iter().try_for_each(|disk| {
            ensure!(disk.is_dir(), "the disk {disk:?} is missing");
            Ok(())
        })
    }

    /// Names what lies among the volumes and disks, and is none of them.
    pub fn warn_of_unknown<'a>(&self, providers: impl Iterator<Item = &'a Provider>) -> Result<()> {
        let (mut pools, mut disks) = (vec![self.work.clone()], BTreeSet::new());
        for provider in providers {
            pools.push(self.pool_directory(Some(&provider.id))?);
            disks.extend(self.disk_directories(&provider.total)?);
        }
        let below = |name| Vec::from_iter(pools.iter().map(|pool| pool.join(name)));
        let roles = children(&[below("volumes"), Vec::from_iter(disks.clone())].concat());
        let mut found = entries(&[roles, below("disks"), below("trash")].concat());
        let mut own = disks;
        own.extend(self.all().map(|(path, _)| path.clone()).chain(self.trash.paths()));
        found.retain(|path| !own.contains(path));
        warn_of(
            "these are no volumes or disks that the agent knows, and are left in place",
            &found,
        );
        Ok(())
    }
}

fn disk_id(disk: &Resource) -> Option<&str> {
    disk.provider().and(disk.source())?.id.as_deref()
}
