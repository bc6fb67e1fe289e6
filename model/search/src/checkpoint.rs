//! The folder in which a search by boxes is saved.
//!
//! Each worker of each run appends to a *part* of its own. The manifest says how much of each part
//! counts, and is replaced by a rename once all are on disk. So a kill leaves the last save whole.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use reckon_workers::Identity;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::graph::Tally;
use crate::property::PropertySet;
use crate::system::Outcome;

const MANIFEST: &str = "checkpoint.json";
const PART: &str = "part-";
const FORMAT: &str = "reckon-checkpoint";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope {
    format: String,
    version: u32,
    /// Of the manifest's text.
    checksum: String,
    manifest: Box<RawValue>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Manifest {
    identity: Identity,
    parts: Vec<Extent>,
    held: PropertySet,
    outcomes: BTreeSet<Outcome>,
}

/// How much of a part counts.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extent {
    bytes: u64,
    checksum: String,
}

/// A folder, with what it held when it was opened.
pub struct Checkpoint {
    folder: PathBuf,
    manifest: Manifest,
    lock: Option<File>,
}

impl Checkpoint {
    /// Makes the folder if there is none. One that is damaged, in use, or of another search is an
    /// error. Of several processes that share it, only the first takes the lock.
    pub fn open(folder: &Path, identity: Identity, locks: bool) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let lock = locks.then(|| lock(folder)).transpose()?;
        let manifest = match fs::read(folder.join(MANIFEST)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let manifest = Manifest { identity, ..Manifest::default() };
                return Self { folder: folder.into(), manifest, lock }.begun();
            }
            bytes => parse(&bytes?)?,
        };
        if let Some(difference) = identity.difference(&manifest.identity) {
            return Err(io::Error::other(format!("this checkpoint has {difference}")));
        }
        let checkpoint = Self { folder: folder.into(), manifest, lock };
        for (part, extent) in checkpoint.manifest.parts.iter().enumerate() {
            let (mut digest, name) = (Xxh3::new(), part_name(part));
            let read = checkpoint.read(part).and_then(|mut it| io::copy(&mut it, &mut digest));
            let bytes = read.map_err(|error| damaged(&name, error))?;
            if *extent != (Extent { bytes, checksum: hex(digest.digest()) }) {
                return Err(damaged(&name, "it is not as it was written"));
            }
        }
        Ok(checkpoint)
    }

    /// The manifest is written before any part. So parts without one are not ours to overwrite.
    fn begun(self) -> io::Result<Self> {
        for entry in fs::read_dir(&self.folder)? {
            if entry?.file_name().as_encoded_bytes().starts_with(PART.as_bytes()) {
                return Err(damaged(MANIFEST, "it is missing, though the folder has parts"));
            }
        }
        if self.lock.is_some() {
            self.commit(Vec::new(), Tally::default())?;
        }
        Ok(self)
    }

    /// How many parts earlier runs have left.
    pub fn parts(&self) -> usize {
        self.manifest.parts.len()
    }

    /// Equal for processes that go on from the same save.
    pub fn digest(&self) -> String {
        hex(xxh3_64(&serde_json::to_vec(&self.manifest).expect("plain data can be written")))
    }

    pub(crate) fn tally(&self) -> Tally {
        let Manifest { held, outcomes, .. } = self.manifest.clone();
        Tally { held, outcomes, ..Tally::default() }
    }

    fn read(&self, part: usize) -> io::Result<impl BufRead + use<>> {
        let file = File::open(self.folder.join(part_name(part)))?;
        Ok(BufReader::new(file.take(self.manifest.parts[part].bytes)))
    }

    /// What was given to [`Part::append`], in order.
    pub(crate) fn frames(
        &self,
        part: usize,
    ) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
        let mut file = self.read(part)?;
        let mut next = move || {
            if file.fill_buf()?.is_empty() {
                return Ok(None);
            }
            let mut length = [0; 8];
            file.read_exact(&mut length)?;
            let mut frame = vec![0; u64::from_le_bytes(length) as usize];
            file.read_exact(&mut frame).map(|()| Some(frame))
        };
        Ok(std::iter::from_fn(move || next().transpose()))
    }

    pub(crate) fn create(&self, worker: usize) -> io::Result<Part> {
        let file = File::create(self.folder.join(part_name(self.parts() + worker)))?;
        Ok(Part { file, bytes: 0, digest: Xxh3::new() })
    }

    /// Makes this run's parts count, each to its extent.
    pub(crate) fn commit(&self, extents: Vec<Extent>, tally: Tally) -> io::Result<()> {
        let (held, outcomes) = (tally.held, tally.outcomes);
        let mut manifest = Manifest { held, outcomes, ..self.manifest.clone() };
        manifest.parts.extend(extents);
        if (0..manifest.parts.len()).any(|it| !self.folder.join(part_name(it)).exists()) {
            return Err(io::Error::other("a part is missing; all processes must share one folder"));
        }
        let manifest = serde_json::value::to_raw_value(&manifest)?;
        let checksum = hex(xxh3_64(manifest.get().as_bytes()));
        let envelope = Envelope { format: FORMAT.into(), version: VERSION, checksum, manifest };
        let draft = self.folder.join("checkpoint.new");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(&envelope)?)?;
        file.sync_all()?;
        fs::rename(draft, self.folder.join(MANIFEST))?;
        File::open(&self.folder)?.sync_all()
    }
}

pub(crate) struct Part {
    file: File,
    bytes: u64,
    digest: Xxh3,
}

impl Part {
    pub fn append(&mut self, frame: &[u8]) -> io::Result<()> {
        for bytes in [&(frame.len() as u64).to_le_bytes(), frame] {
            self.file.write_all(bytes)?;
            self.digest.update(bytes);
            self.bytes += bytes.len() as u64;
        }
        Ok(())
    }

    pub fn sync(&self) -> io::Result<Extent> {
        self.file.sync_data()?;
        Ok(Extent { bytes: self.bytes, checksum: hex(self.digest.digest()) })
    }
}

fn lock(folder: &Path) -> io::Result<File> {
    let file = File::options().create(true).append(true).open(folder.join("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(io::Error::other("another search is saving here")),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn parse(bytes: &[u8]) -> io::Result<Manifest> {
    let Envelope { format, version, checksum, manifest } =
        serde_json::from_slice(bytes).map_err(|error| damaged(MANIFEST, error))?;
    if (format.as_str(), version) != (FORMAT, VERSION) {
        let known = format!("this build reads {FORMAT:?} version {VERSION}");
        return Err(io::Error::other(format!(
            "{MANIFEST} is {format:?} version {version}; {known}"
        )));
    } else if checksum != hex(xxh3_64(manifest.get().as_bytes())) {
        return Err(damaged(MANIFEST, "it is not as it was written"));
    }
    serde_json::from_str(manifest.get()).map_err(|error| damaged(MANIFEST, error))
}

fn damaged(file: &str, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{file} is damaged: {cause}"))
}

fn part_name(part: usize) -> String {
    format!("{PART}{part}")
}

fn hex(digest: u64) -> String {
    format!("{digest:016x}")
}
