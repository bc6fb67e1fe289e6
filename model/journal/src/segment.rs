//! The bytes of a segment: one line of text, then a frame for the header and for each record.
//!
//! A frame is a length and a checksum of the length, both `u32`, a body, and its checksum.
//!
//! | Format | Body | Checksum |
//! |---|---|---|
//! | 2 | A size, and an LZ4 block of the [`named`] value that may refer to those before it | CRC-32 |
//! | 1 | The value in postcard's encoding | FNV-1a, folded |

use lz4_flex::block;
use reckon_protocol::source_digest;
use reckon_version_1::{self as version_1, Upgrade};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::named::{self, Mismatch};
use crate::records::{Header, Record};

/// Raise it when the framing changes, and keep reading the versions before.
pub const FORMAT_VERSION: u32 = 2;
/// How much of the values before it a frame may refer to. It is part of the format.
const WINDOW_BYTES: usize = 8 << 10;
/// No LZ4 block grows by more.
const MOST_GROWTH: usize = 255;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JournalError {
    #[error("this is not a journal segment")]
    Foreign,
    #[error("the segment has format {format}, but this program reads 1 to {FORMAT_VERSION}")]
    OtherVersion { format: u32 },
    #[error("the segment is damaged at byte {offset}")]
    Damaged { offset: usize },
    #[error("the frame at byte {offset} is intact, but is not of this protocol's types: {cause}")]
    OtherTypes { offset: usize, cause: Mismatch },
    #[error("a value cannot be written as a frame")]
    Unwritable,
}

/// What a segment starts with, before its header's frame.
pub fn first_line() -> String {
    format!("reckon journal {FORMAT_VERSION} protocol {}\n", source_digest())
}

/// Makes the bytes of one segment.
pub struct Writer {
    untaken: Vec<u8>,
    window: Window,
}

impl Writer {
    pub fn new(header: &Header) -> Result<Self, JournalError> {
        let mut writer = Self { untaken: first_line().into_bytes(), window: Window::default() };
        writer.append_frame(header).map(|()| writer)
    }

    pub fn append(&mut self, record: &Record) -> Result<(), JournalError> {
        self.append_frame(record)
    }

    /// The bytes that follow those taken before.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.untaken)
    }

    fn append_frame(&mut self, value: &impl Serialize) -> Result<(), JournalError> {
        let value = named::encode(value).map_err(|_| JournalError::Unwritable)?;
        let body = block::compress_prepend_size_with_dict(&value, &self.window.0);
        u32::try_from(value.len().max(body.len())).map_err(|_| JournalError::Unwritable)?;
        let length = (body.len() as u32).to_le_bytes();
        for part in [&length[..], &body] {
            self.untaken.extend_from_slice(part);
            self.untaken.extend(checksum(FORMAT_VERSION, part));
        }
        self.window.slide(&value);
        Ok(())
    }
}

/// Reads a segment of any format into today's types.
#[derive(Clone)]
pub struct Reader {
    bytes: Vec<u8>,
    offset: usize,
    format: u32,
    has_other_handlers: bool,
    window: Window,
}

impl Reader {
    pub fn open(bytes: Vec<u8>) -> Result<(Self, Header), JournalError> {
        let end = bytes.iter().take(64).position(|&byte| byte == b'\n');
        let offset = end.ok_or(JournalError::Foreign)? + 1;
        let format = format_in(&bytes[..offset]).ok_or(JournalError::Foreign)?;
        if !(1..=FORMAT_VERSION).contains(&format) {
            return Err(JournalError::OtherVersion { format });
        }
        let has_other_handlers = bytes[..offset] != *first_line().as_bytes();
        let window = Window::default();
        let mut reader = Self { bytes, offset, format, has_other_handlers, window };
        // A segment gets its name only once its header is whole, so a torn one is damaged.
        let torn = JournalError::Damaged { offset: reader.bytes.len() };
        let header = reader.next_frame(version_1::header)?.ok_or(torn)?;
        Ok((reader, header))
    }

    pub fn format(&self) -> u32 {
        self.format
    }

    /// Whether the writer was built from another source of the protocol. Its handlers may then
    /// have answered the same inputs differently.
    pub fn has_other_handlers(&self) -> bool {
        self.has_other_handlers
    }

    /// `None` at the end, and at a last frame that a crash cut short. After `OtherTypes`, the next
    /// call goes on with the next record.
    pub fn next_record(&mut self) -> Result<Option<Record>, JournalError> {
        self.next_frame(version_1::record)
    }

    /// Once the records have ended: where the frame begins that was cut short, if there is one.
    pub fn torn_at(&self) -> Option<usize> {
        (self.offset < self.bytes.len()).then_some(self.offset)
    }

    fn next_frame<T: DeserializeOwned>(
        &mut self,
        upgrade: Upgrade,
    ) -> Result<Option<T>, JournalError> {
        let offset = self.offset;
        let damaged = || JournalError::Damaged { offset };
        let other_types = |cause| JournalError::OtherTypes { offset, cause };
        let mut rest = &self.bytes[offset..];
        // Without a checksum of its own, a damaged length would pass for a torn last frame.
        let mut checked = |length: usize| match rest.split_off(..length).zip(rest.split_off(..4)) {
            Some((part, sum)) if sum != checksum(self.format, part) => Err(damaged()),
            whole => Ok(whole.map(|(part, _)| part)),
        };
        let Some(&[a, b, c, d]) = checked(4)? else { return Ok(None) };
        let Some(body) = checked(u32::from_le_bytes([a, b, c, d]) as usize)? else {
            return Ok(None);
        };
        self.offset = self.bytes.len() - rest.len();
        let value = match self.format {
            1 => upgrade(body).ok_or_else(|| other_types(Mismatch("nor of version 1's".into())))?,
            _ => self.window.expand(body).ok_or_else(damaged)?,
        };
        named::decode(&value).map(Some).map_err(other_types)
    }
}

/// The end of the values so far. Most names of a value are in it, and so take next to no room.
#[derive(Clone, Default)]
struct Window(Vec<u8>);

impl Window {
    fn slide(&mut self, value: &[u8]) {
        self.0.extend_from_slice(&value[value.len().saturating_sub(WINDOW_BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(WINDOW_BYTES));
    }

    fn expand(&mut self, body: &[u8]) -> Option<Vec<u8>> {
        let (size, compressed) = block::uncompressed_size(body).ok()?;
        let size = size.min(compressed.len().saturating_mul(MOST_GROWTH));
        let value = block::decompress_with_dict(compressed, size, &self.0).ok()?;
        self.slide(&value);
        Some(value)
    }
}

fn format_in(line: &[u8]) -> Option<u32> {
    str::from_utf8(line).ok()?.strip_prefix("reckon journal ")?.split_once(' ')?.0.parse().ok()
}

/// The 64-bit FNV-1a hash, which is the same on every machine and in every release. Ids and
/// the names of volumes' directories depend on it.
pub fn digest(bytes: &[u8]) -> u64 {
    let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, mix)
}

fn checksum(format: u32, bytes: &[u8]) -> [u8; 4] {
    let fold = |hash: u64| (hash ^ (hash >> 32)) as u32;
    if format == 1 { fold(digest(bytes)) } else { crc32fast::hash(bytes) }.to_le_bytes()
}

#[cfg(test)]
mod tests {
    use reckon_protocol::agent::Agent;
    use reckon_protocol::ids::{AgentId, Session};

    use super::*;
    use crate::records::{AgentNode, Event, Snapshot};

    fn link(number: u64) -> Record {
        Record { micros: number, event: Event::Link(Session(number)) }
    }

    fn writer() -> Writer {
        let agent = Agent::new(AgentId(1), "cpus:1".parse().unwrap());
        let snapshot = Snapshot::Agent(Box::new(AgentNode { agent, providers: [].into() }));
        let (config, links) = Default::default();
        Writer::new(&Header { number: 1, run: 1, config, links, snapshot }).unwrap()
    }

    fn segment(records: u64) -> Vec<u8> {
        let mut writer = writer();
        (0..records).for_each(|number| writer.append(&link(number)).unwrap());
        writer.take()
    }

    fn read(bytes: &[u8]) -> Result<Vec<Record>, JournalError> {
        let (mut reader, _) = Reader::open(bytes.to_vec())?;
        std::iter::from_fn(|| reader.next_record().transpose()).collect()
    }

    #[test]
    fn records_come_back_from_beyond_the_window() {
        assert_eq!(read(&segment(1000)).unwrap(), Vec::from_iter((0..1000).map(link)));
    }

    #[test]
    fn a_torn_last_frame_is_left_out() {
        let bytes = segment(2);
        for kept in segment(1).len()..bytes.len() {
            assert_eq!(read(&bytes[..kept]).unwrap(), [link(0)]);
        }
    }

    #[test]
    fn a_flipped_bit_in_any_frame_is_damage() {
        for index in first_line().len()..segment(2).len() {
            let mut bytes = segment(2);
            bytes[index] ^= 2;
            assert!(matches!(read(&bytes), Err(JournalError::Damaged { .. })), "byte {index}");
        }
    }

    #[test]
    fn the_first_line_tells_the_format_and_the_handlers() {
        let open = |line: &str| {
            let bytes = [line.as_bytes(), &segment(1)[first_line().len()..]].concat();
            Reader::open(bytes).map(|(reader, _)| (reader.format(), reader.has_other_handlers()))
        };
        assert_eq!(open(&first_line()), Ok((2, false)));
        assert_eq!(open("reckon journal 2 protocol 7\n"), Ok((2, true)));
        assert_eq!(open("reckon journal 3 else\n"), Err(JournalError::OtherVersion { format: 3 }));
    }

    #[test]
    fn a_record_of_other_types_is_named_and_passed() {
        let mut writer = writer();
        writer.append_frame(&(0, "Drain")).unwrap();
        writer.append(&link(1)).unwrap();
        let (mut reader, _) = Reader::open(writer.take()).unwrap();
        let Err(JournalError::OtherTypes { offset, cause }) = reader.next_record() else {
            panic!("it has no such event");
        };
        assert!(offset == segment(0).len() && cause.0.contains("variant `Drain`"), "{cause}");
        assert_eq!(reader.next_record(), Ok(Some(link(1))));
    }
}
