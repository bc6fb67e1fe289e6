//! A node's durable state: records that name their fields, in a redb database.

use std::any::Any;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use redb::backends::InMemoryBackend;
use redb::{Builder, Database, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition};

use super::records::{self, Record, State};

/// Raise it when the tables or their encoding change, and keep reading the versions before.
const VERSION: u32 = 2;
const FILE: &str = "state.redb";
/// Holds the number of the last commit. redb takes a damaged last commit for one that a crash cut
/// short, and goes back to the one before; this file gives that away. It need not be durable.
const COUNT_FILE: &str = "state.count";
/// From the kind of node to the version, the number of the commit, and the head. Version 1 had
/// the whole state in place of the head.
const HEAD: TableDefinition<&str, (u32, u64, &[u8])> = TableDefinition::new("state");
/// From the name of a collection and a key to the value.
const RECORDS: TableDefinition<(&str, &[u8]), &[u8]> = TableDefinition::new("records");

pub struct Store<T> {
    database: Database,
    path: PathBuf,
    commits: u64,
    count_file: File,
    /// What the database holds.
    stored: Option<T>,
}

impl<T: State> Store<T> {
    /// Reads without writing, so a file that is refused stays as it was.
    pub fn read(directory: &Path) -> Result<Option<T>> {
        let path = directory.join(FILE);
        if !path.exists() {
            // A fresh node would have forgotten all that the one before it had confirmed.
            let was_used = directory.join(reckon_journal::DIRECTORY).exists();
            ensure!(!was_used, "{} is missing, though the directory has been used", path.display());
            return Ok(None);
        }
        let read = || {
            let Contents { kind, version, commits, head, records } =
                Contents::of(&fs::read(&path)?).context("it is damaged")?;
            ensure!(kind == T::KIND, "it belongs to a reckon {kind}, not to a reckon {}", T::KIND);
            let head = match version {
                1 => T::FROM_VERSION_1(&head).context("it is not of version 1's types")?,
                VERSION => head,
                _ => bail!("it has version {version}; this program reads 1 to {VERSION}"),
            };
            let counted = read_count(directory);
            ensure!(commits >= counted, "it is damaged: it has commit {commits} of {counted}");
            records::assemble(&head, &records)
                .context("it is intact, but not of this protocol's types")
        };
        let cannot = || format!("cannot read {}, and left it unchanged", path.display());
        read().map(Some).with_context(cannot)
    }

    /// Stores `state` in a new file, which takes the place of the old one only once it is whole.
    ///
    /// That is also the migration. And from here on every key is as today's types encode it.
    pub fn open(directory: &Path, state: &T) -> Result<Self> {
        let path = directory.join(FILE);
        let open = || -> Result<Self> {
            let target = path.canonicalize().unwrap_or_else(|_| path.clone());
            let draft = target.with_extension("new");
            File::create(&draft)?;
            if let Ok(old) = target.metadata() {
                fs::set_permissions(&draft, old.permissions())?;
            }
            let database = builder().create(&draft)?;
            let mut options = File::options();
            let options = options.write(true).create(true).truncate(false);
            let count_file = options.open(directory.join(COUNT_FILE))?;
            let (path, commits) = (path.clone(), read_count(directory));
            let mut store = Self { database, path, commits, count_file, stored: None };
            store.commit(state)?;
            fs::rename(&draft, &target)?;
            super::sync_directory(target.parent().unwrap_or(directory))?;
            store.count().map(|()| store)
        };
        open().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Returns once the state is durable. If it fails, the old state stays.
    pub fn write(&mut self, state: &T) -> Result<()> {
        let written = self.commit(state).and_then(|()| self.count());
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn commit(&mut self, state: &T) -> Result<()> {
        let (mut older, mut newer) = (self.stored.take(), state.clone());
        let mut old = older.as_mut().map(T::collections).unwrap_or_default();
        let new = newer.collections();
        let transaction = self.database.begin_write()?;
        if !old.keys().eq(new.keys()) {
            transaction.delete_table(RECORDS)?;
            old.clear();
        }
        let mut table = transaction.open_table(RECORDS)?;
        for (name, collection) in new {
            let older = old.remove(&name).map(|it| it as &dyn Any);
            for (key, value) in collection.changes_since(older)? {
                match value {
                    Some(value) => table.insert((&*name, &*key), &*value)?,
                    None => table.remove((&*name, &*key))?,
                };
            }
        }
        drop(table);
        self.commits += 1;
        let head = records::head(state)?;
        transaction.open_table(HEAD)?.insert(T::KIND, (VERSION, self.commits, &*head))?;
        transaction.commit()?;
        self.stored = Some(newer);
        Ok(())
    }

    fn count(&self) -> Result<()> {
        Ok(self.count_file.write_all_at(&self.commits.to_le_bytes(), 0)?)
    }
}

fn read_count(directory: &Path) -> u64 {
    let bytes = fs::read(directory.join(COUNT_FILE)).unwrap_or_default();
    bytes.try_into().map_or(0, u64::from_le_bytes)
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(256 << 10);
    builder
}

struct Contents {
    kind: String,
    version: u32,
    commits: u64,
    head: Vec<u8>,
    records: BTreeMap<String, Vec<Record>>,
}

impl Contents {
    /// redb writes to a file that it opens, so it gets a copy.
    fn of(bytes: &[u8]) -> Result<Self> {
        ensure!(!bytes.is_empty(), "the file is empty");
        let copy = InMemoryBackend::new();
        copy.set_len(bytes.len() as u64)?;
        copy.write(0, bytes)?;
        // This verifies every page. It repairs the list of free ones, which is no sign of damage.
        let database = builder().set_check_integrity_on_open(true).create_with_backend(copy)?;
        let transaction = database.begin_read()?;
        let table = transaction.open_table(HEAD)?;
        let (kind, row) = table.first()?.context("it holds no state")?;
        let (version, commits, head) = row.value();
        let mut records = BTreeMap::<_, Vec<_>>::new();
        if version == VERSION {
            for record in transaction.open_table(RECORDS)?.iter()? {
                let (key, value) = record?;
                let ((name, key), value) = (key.value(), value.value());
                records.entry(name.into()).or_default().push((key.into(), value.into()));
            }
        }
        Ok(Self { kind: kind.value().into(), version, commits, head: head.into(), records })
    }
}

#[cfg(test)]
mod tests;
