//! What a node keeps on disk.

mod journal;
mod records;
mod store;

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

pub use journal::Journal;
pub use records::{Collections, State};
pub use store::Store;

/// Makes the directory if need be. No other process can claim it while the result lives.
pub fn claim(directory: &Path) -> Result<File> {
    let cannot = || format!("cannot use the work directory {}", directory.display());
    // Commands and their environments are stored here, and may hold secrets.
    fs::DirBuilder::new().recursive(true).mode(0o700).create(directory).with_context(cannot)?;
    let lock = File::options().append(true).create(true).open(directory.join("lock"));
    let lock = lock.with_context(cannot)?;
    // A process that was killed a moment ago may not have let go yet.
    for _ in 0..50 {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            Err(TryLockError::Error(error)) => return Err(error).with_context(cannot),
        }
    }
    bail!("the work directory {} is in use by another process", directory.display())
}

/// Makes the directory's list of entries durable.
pub fn sync_directory(directory: &Path) -> std::io::Result<()> {
    File::open(directory)?.sync_all()
}
