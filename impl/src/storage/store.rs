//! A node's durable state: one versioned value in a redb database.

use std::fs::{self, File};
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reckon_journal as journal;
use redb::backends::InMemoryBackend;
use redb::{Builder, Database, ReadableDatabase, StorageBackend, TableDefinition};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Raise it when a stored type changes, and keep reading the versions before.
const VERSION: u32 = 1;
const FILE: &str = "state.redb";
/// Holds the number of the last commit. redb takes a damaged last commit for one that a crash cut
/// short, and goes back to the one before; this file gives that away. It need not be durable.
const COUNT_FILE: &str = "state.count";
/// From the kind of node to the version, the number of the commit, and the value in postcard's
/// encoding.
const TABLE: TableDefinition<&str, Row> = TableDefinition::new("state");
type Row<'a> = (u32, u64, &'a [u8]);

pub struct Store<T> {
    database: Database,
    path: PathBuf,
    kind: &'static str,
    commits: u64,
    count_file: File,
    value: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Store<T> {
    /// Reads without writing, so a file that is refused stays as it was.
    pub fn read(directory: &Path, kind: &'static str) -> Result<Option<T>> {
        let path = directory.join(FILE);
        if !path.exists() {
            // A fresh agent would sweep away the volumes of the one that was here.
            let was_used = directory.join(journal::DIRECTORY).exists();
            ensure!(!was_used, "{} is missing, though the directory has been used", path.display());
            return Ok(None);
        }
        let cannot = || format!("cannot read {}, and left it unchanged", path.display());
        let bytes = fs::read(&path).with_context(cannot)?;
        let (found, version, commits, value) =
            read_copy(&bytes).context("it is damaged").with_context(cannot)?;
        let decode = || {
            ensure!(found == kind, "it belongs to a reckon {found}, not to a reckon {kind}");
            ensure!(version == VERSION, "it has version {version}; this program reads {VERSION}");
            let counted = read_count(directory);
            ensure!(commits >= counted, "it is damaged: it has commit {commits} of {counted}");
            match postcard::take_from_bytes(&value) {
                Ok((value, [])) => Ok(value),
                _ => bail!("it is intact, but not of this protocol's types"),
            }
        };
        decode().map(Some).with_context(cannot)
    }

    /// Opens the file, and stores `value`. A new file appears only once it holds a value.
    pub fn open(directory: &Path, kind: &'static str, value: &T) -> Result<Self> {
        let path = directory.join(FILE);
        let cannot = || format!("cannot write {}", path.display());
        let is_new = !path.exists();
        let draft = path.with_extension("new");
        if is_new && draft.exists() {
            fs::remove_file(&draft).with_context(cannot)?;
        }
        let database =
            builder().create(if is_new { &draft } else { &path }).with_context(cannot)?;
        let commits = read_count(directory);
        let mut options = File::options();
        let count_file = options.write(true).create(true).truncate(false);
        let count_file = count_file.open(directory.join(COUNT_FILE)).with_context(cannot)?;
        let mut store =
            Self { database, path: path.clone(), kind, commits, count_file, value: PhantomData };
        store.write(value)?;
        if is_new {
            fs::rename(&draft, &path).with_context(cannot)?;
            super::sync_directory(directory).with_context(cannot)?;
        }
        Ok(store)
    }

    /// Returns once the value is durable. If it fails, the old value stays.
    pub fn write(&mut self, value: &T) -> Result<()> {
        self.commits += 1;
        let commit = || -> Result<()> {
            let bytes = postcard::to_stdvec(value)?;
            let transaction = self.database.begin_write()?;
            transaction.open_table(TABLE)?.insert(self.kind, (VERSION, self.commits, &*bytes))?;
            transaction.commit()?;
            Ok(self.count_file.write_all_at(&self.commits.to_le_bytes(), 0)?)
        };
        commit().with_context(|| format!("cannot write {}", self.path.display()))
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

/// redb writes to a file that it opens, and panics at some kinds of damage.
fn read_copy(bytes: &[u8]) -> Result<(String, u32, u64, Vec<u8>)> {
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let result = std::panic::catch_unwind(|| {
        ensure!(!bytes.is_empty(), "the file is empty");
        let copy = InMemoryBackend::new();
        copy.set_len(bytes.len() as u64)?;
        copy.write(0, bytes)?;
        let mut database = builder().create_with_backend(copy)?;
        ensure!(database.check_integrity()?, "its checksums do not match");
        let table = database.begin_read()?.open_table(TABLE)?;
        let (kind, row) = table.range::<&str>(..)?.next().context("it holds no state")??;
        let (version, commits, value) = row.value();
        Ok((kind.value().to_owned(), version, commits, value.to_vec()))
    });
    std::panic::set_hook(hook);
    result.unwrap_or_else(|_| Err(anyhow!("its pages are inconsistent")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_version_is_refused_by_name() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(directory.path(), "master", &7_u8).unwrap();
        let transaction = store.database.begin_write().unwrap();
        transaction.open_table(TABLE).unwrap().insert("master", (2, 1, &[7][..])).unwrap();
        transaction.commit().unwrap();
        let error = Store::<u8>::read(directory.path(), "master").unwrap_err();
        assert_eq!(error.root_cause().to_string(), "it has version 2; this program reads 1");
    }
}
