//! The files that `check` writes and reads back.

mod behaviour;
mod examples;
mod family;
mod format;
mod proof;
mod stamp;
mod trace;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

pub use behaviour::{Change, Side};
pub use examples::{Example, Examples};
pub use family::{Entry, FamilyRecord, Line};
pub use format::{MAX_BYTES, read_up_to};
pub use proof::{Difference, Proof};
pub use stamp::Stamp;
pub use trace::{SavedStep, SavedTrace};

use crate::status::{Error, Result};

/// A file's next content, on disk beside it. The file is untouched until the commit.
pub struct Staged {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    pub fn new(path: &Path, text: &str) -> Result<Self> {
        let temporary = Self::write(path, text).map_err(|error| Error::in_file(path, error))?;
        Ok(Self { temporary, path: path.to_owned() })
    }

    fn write(path: &Path, text: &str) -> io::Result<NamedTempFile> {
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
        fs::create_dir_all(folder)?;
        // Unlike the default, `create_new` gives the permissions of an ordinary file.
        let mut temporary = tempfile::Builder::new().make_in(folder, |it| File::create_new(it))?;
        temporary.write_all(text.as_bytes())?;
        temporary.as_file().sync_all()?;
        Ok(temporary)
    }

    pub fn commit(self) -> Result<()> {
        let persisted = self.temporary.persist(&self.path);
        persisted.map(drop).map_err(|failure| Error::in_file(&self.path, failure.error))
    }
}
