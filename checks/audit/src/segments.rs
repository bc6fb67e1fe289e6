//! Finds the journals under a directory, and reads each as one sequence.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reckon_journal::{self as journal, Header, JournalError, Reader, Record};
use reckon_protocol::outbox::FailedCheck;

use crate::log::{Assumption, AuditError, Log, Place};

/// Deep enough for a folder of work directories.
const DEEPEST: usize = 4;

/// A node's other directories hold sandboxes and volumes, whose contents are the tasks' own.
pub fn find(root: &Path) -> Result<Vec<Journal>, AuditError> {
    let (mut found, mut pending) = (Vec::new(), VecDeque::from([(root.to_owned(), 0)]));
    let own = Journal::in_directory(root).map_err(|error| AuditError::new(root, error))?;
    found.extend(own);
    while let Some((directory, depth)) = pending.pop_front() {
        let failed = |error| AuditError::new(&directory, error);
        let inner = directory.join(journal::DIRECTORY);
        let journal =
            if inner.is_dir() { Journal::in_directory(&inner).map_err(failed)? } else { None };
        if let Some(journal) = journal {
            found.push(journal);
        } else if depth < DEEPEST {
            let inside = subdirectories(&directory).map_err(failed)?;
            pending.extend(inside.into_iter().map(|path| (path, depth + 1)));
        }
    }
    if found.is_empty() {
        return Err(AuditError::new(root, "no journal is here; name a --work-dir of `reckon`"));
    }
    Ok(found)
}

fn subdirectories(directory: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut inside = Vec::new();
    for entry in directory.read_dir()? {
        inside.extend(Some(entry?.path()).filter(|path| path.is_dir()));
    }
    inside.sort();
    Ok(inside)
}

#[expect(clippy::large_enum_variant, reason = "nearly every item is a record")]
pub enum Item {
    Start(Box<Header>, Join),
    Record(Record),
}

/// How a segment's snapshot relates to what was read before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Join {
    /// It follows the previous record.
    Continues,
    /// A new process has recovered it.
    Restarts,
    /// What came before is missing.
    AfterGap { restarts: bool },
}

#[derive(Clone)]
pub struct Journal {
    pub directory: PathBuf,
    /// Whether nothing has been missing so far.
    pub is_whole: bool,
    pub has_ended: bool,
    /// Whether a check has failed in the last step.
    has_aborted: bool,
    /// The number of the first segment of the run that is being read.
    pub run: u64,
    /// Whether other handlers than today's may have written the segment, and the one before it.
    is_foreign: [bool; 2],
    unread: VecDeque<u64>,
    open: Option<Segment>,
    /// The number that the next segment should have.
    expected: u64,
    /// The last segment, if it was read to its end.
    previous: Option<Previous>,
}

#[derive(Clone)]
struct Segment {
    path: Arc<Path>,
    reader: Reader,
    records: u64,
}

#[derive(Clone)]
struct Previous {
    path: Arc<Path>,
    torn_at: Option<usize>,
}

impl Journal {
    fn in_directory(directory: &Path) -> std::io::Result<Option<Self>> {
        let mut numbers = Vec::new();
        for entry in directory.read_dir()? {
            let name = entry?.file_name();
            let number = name.to_str().and_then(journal::segment_number);
            numbers.extend(number.filter(|&number| name == *journal::segment_name(number)));
        }
        numbers.sort_unstable();
        Ok((!numbers.is_empty()).then(|| Self {
            directory: directory.to_owned(),
            is_whole: true,
            has_ended: false,
            has_aborted: false,
            run: 0,
            is_foreign: [false; 2],
            unread: numbers.into(),
            open: None,
            expected: 1,
            previous: None,
        }))
    }

    /// Of the item that was read last.
    pub fn place(&self) -> Place {
        match &self.open {
            Some(open) => Place { path: open.path.clone(), record: open.records },
            None => Place { path: self.directory.as_path().into(), record: 0 },
        }
    }

    /// Whether the last item, or the state that it meets, may come from other handlers than today's.
    pub fn is_foreign(&self) -> bool {
        let [this, before] = self.is_foreign;
        this || (before && self.open.as_ref().is_some_and(|open| open.records == 0))
    }

    /// The replay has gone astray. A foreign journal goes on from the next snapshot, which may be
    /// the one that was just read.
    pub fn distrust(&mut self) {
        self.is_whole = false;
        if self.is_foreign() && self.open.take().is_some_and(|open| open.records == 0) {
            self.unread.push_front(self.expected - 1);
        }
    }

    /// A node stops at a failed check, so no step follows one.
    pub fn follow_step(&mut self, log: &mut Log) {
        if std::mem::replace(&mut self.has_aborted, log.has_aborted) {
            let why = FailedCheck("the node goes on after a step whose check fails".to_owned());
            log.add(Assumption::StateFollowsInputs, Err(why));
        }
    }

    pub fn next(&mut self, log: &mut Log) -> Result<Option<Item>, AuditError> {
        if let Some(open) = &mut self.open {
            let (path, record) = (open.path.clone(), open.records + 1);
            match open.reader.next_record() {
                Ok(Some(record)) => {
                    open.records += 1;
                    return Ok(Some(Item::Record(record)));
                }
                Ok(None) => {
                    let torn_at = open.reader.torn_at();
                    self.previous = Some(Previous { path, torn_at });
                }
                Err(error) => self.skip(Place { path, record }, error, log)?,
            }
            self.open = None;
        }
        while let Some(number) = self.unread.pop_front() {
            if let Some(start) = self.begin(number, log)? {
                return Ok(Some(start));
            }
        }
        self.has_ended = true;
        Ok(None)
    }

    fn begin(&mut self, number: u64, log: &mut Log) -> Result<Option<Item>, AuditError> {
        let path: Arc<Path> = self.directory.join(journal::segment_name(number)).into();
        if number > self.expected {
            let missing = match (self.expected, number - 1) {
                (first, last) if first == last => format!("segment {first} is missing"),
                (first, last) => format!("segments {first} to {last} are missing"),
            };
            self.lose(format!("{}: {missing}", self.directory.display()), log);
        }
        self.expected = number.saturating_add(1);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.lose(format!("{}: it was deleted during the audit", path.display()), log);
                return Ok(None);
            }
            read => read.map_err(|error| AuditError::new(&path, error))?,
        };
        let (reader, header) = match Reader::open(bytes) {
            Ok(read) => read,
            Err(error) => return self.skip(Place { path, record: 0 }, error, log).map(|()| None),
        };
        let join = self.join(&path, number, &header)?;
        log.report.flaws.extend(header.config.flaws());
        self.is_foreign = [reader.has_other_handlers(), self.is_foreign[0]];
        self.has_aborted &= join == Join::Continues;
        self.run = header.run;
        self.open = Some(Segment { path, reader, records: 0 });
        Ok(Some(Item::Start(Box::new(header), join)))
    }

    fn join(&mut self, path: &Path, number: u64, header: &Header) -> Result<Join, AuditError> {
        if header.number != number {
            return Err(AuditError::new(
                path,
                format!("it was written as segment {}", header.number),
            ));
        }
        let restarts = header.run == number;
        match self.previous.take() {
            None if !self.is_whole || !restarts => Ok(Join::AfterGap { restarts }),
            _ if restarts => Ok(Join::Restarts),
            Some(Previous { path, torn_at: Some(offset), .. }) => {
                Err(AuditError::new(&path, JournalError::Damaged { offset }))
            }
            Some(_) if self.run == header.run => Ok(Join::Continues),
            _ => Err(AuditError::new(path, "it belongs to another run than the segment before")),
        }
    }

    /// Another version leaves a gap. Anything else is damage.
    fn skip(&mut self, place: Place, error: JournalError, log: &mut Log) -> Result<(), AuditError> {
        if !matches!(error, JournalError::OtherVersion { .. } | JournalError::OtherTypes { .. }) {
            return Err(AuditError::new(&place.path, error));
        }
        self.lose(format!("{place}: {error}"), log);
        Ok(())
    }

    fn lose(&mut self, what: String, log: &mut Log) {
        (self.is_whole, self.previous) = (false, None);
        log.report.gaps.push(what);
    }
}
