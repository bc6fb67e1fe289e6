//! Writes a node's journal, and keeps it within its size.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reckon_journal::{self as journal, Event, Header, Record, Snapshot, Traffic, Writer};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::Session;

use crate::clock;

/// Old segments go one at a time, so a full journal keeps most of its size.
const SEGMENTS: u64 = 8;

pub struct Journal {
    directory: PathBuf,
    config: Config,
    most_bytes: u64,
    run: u64,
    /// The number and size of each segment before the present one, oldest first.
    older: VecDeque<(u64, u64)>,
    present: Segment,
    pub links: BTreeMap<Session, Traffic>,
}

struct Segment {
    number: u64,
    file: File,
    writer: Writer,
    header_bytes: u64,
    bytes: u64,
}

impl Journal {
    pub fn open(work: &Path, config: Config, most_bytes: u64, snapshot: Snapshot) -> Result<Self> {
        let directory = work.join(journal::DIRECTORY);
        let older = list_segments(&directory).with_context(|| cannot_write(&directory))?;
        let run = older.back().map_or(1, |(number, _)| number + 1);
        let links = BTreeMap::new();
        let header = Header { number: run, run, config, links: links.clone(), snapshot };
        let present =
            Segment::create(&directory, &header).with_context(|| cannot_write(&directory))?;
        let mut journal = Self { directory, config, most_bytes, run, older, present, links };
        journal.prune()?;
        Ok(journal)
    }

    pub fn record(&mut self, event: Event) -> Result<()> {
        let record = Record { micros: clock::now().as_micros() as u64, event };
        Ok(self.present.writer.append(&record)?)
    }

    pub fn count(&mut self, session: Session, count: impl FnOnce(&mut Traffic)) {
        self.links.get_mut(&session).map(count);
    }

    /// Hands the records to the operating system. No effect of their steps may leave before.
    pub fn flush(&mut self) -> Result<()> {
        let bytes = self.present.writer.take();
        self.present.bytes += bytes.len() as u64;
        self.present.file.write_all(&bytes).with_context(|| cannot_write(&self.directory))
    }

    pub fn is_segment_full(&self) -> bool {
        self.present.bytes >= self.segment_limit()
    }

    pub fn begin_segment(&mut self, snapshot: Snapshot) -> Result<()> {
        self.flush()?;
        let (number, links) = (self.present.number + 1, self.links.clone());
        let header = Header { number, run: self.run, config: self.config, links, snapshot };
        let next = Segment::create(&self.directory, &header);
        let next = next.with_context(|| cannot_write(&self.directory))?;
        let full = std::mem::replace(&mut self.present, next);
        self.older.push_back((full.number, full.bytes));
        self.prune()
    }

    /// A large cluster's snapshots must not crowd out its records.
    fn segment_limit(&self) -> u64 {
        (self.most_bytes / SEGMENTS).max(2 * self.present.header_bytes)
    }

    fn prune(&mut self) -> Result<()> {
        let room = self.most_bytes.saturating_sub(self.segment_limit());
        while self.older.iter().map(|(_, bytes)| bytes).sum::<u64>() > room
            && let Some((number, _)) = self.older.pop_front()
        {
            match fs::remove_file(self.directory.join(journal::segment_name(number))) {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                    return Err(error).with_context(|| cannot_write(&self.directory));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Segment {
    /// A segment gets its name only once its header is whole.
    fn create(directory: &Path, header: &Header) -> Result<Self> {
        let mut writer = Writer::new(header)?;
        let bytes = writer.take();
        let draft = directory.join("draft");
        let mut file = File::create(&draft)?;
        file.write_all(&bytes)?;
        fs::rename(draft, directory.join(journal::segment_name(header.number)))?;
        let bytes = bytes.len() as u64;
        Ok(Self { number: header.number, file, writer, header_bytes: bytes, bytes })
    }
}

fn list_segments(directory: &Path) -> Result<VecDeque<(u64, u64)>> {
    fs::create_dir_all(directory)?;
    let mut segments = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if let Some(number) = entry.file_name().to_str().and_then(journal::segment_number) {
            segments.push((number, entry.metadata()?.len()));
        }
    }
    segments.sort_unstable();
    Ok(segments.into())
}

fn cannot_write(directory: &Path) -> String {
    format!("cannot write the journal in {}", directory.display())
}
