//! The journal of a real run: every input of every actor, so that an audit can replay it.
//!
//! A *node* is a master with its allocator, or an agent with its providers. Its actors take turns
//! on one thread and share one journal, whose order is therefore the order of their steps. A
//! record reaches the operating system before any effect of its step leaves the node.
//!
//! A journal is a directory of numbered segments. A segment is one line of text with the two
//! versions, then frames: a [`Header`], and a [`Record`] for each step. A frame is a length and a
//! checksum of the length, both `u32`, the value in postcard's encoding, and its checksum.
//!
//! The codec is generic, so that it is compiled only into the crates that use it.

use std::collections::{BTreeMap, VecDeque};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use reckon_protocol::agent::{self, Agent};
use reckon_protocol::allocator::{self, Allocator, Call, Grant};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{ProviderId, Session};
use reckon_protocol::master::{self, Master, RegistryWrite};
use reckon_protocol::provider::{self, Provider};

/// Raise it when the framing or the types of this file change.
pub const FORMAT_VERSION: u32 = 1;
/// Raise it when a state, an input or a handler changes, so that old inputs replay differently.
pub const PROTOCOL_VERSION: u32 = 1;

/// The journal's directory within a node's work directory.
pub const DIRECTORY: &str = "journal";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// One more than that of the segment before, even across a restart.
    pub number: u64,
    /// The number of the first segment that this process wrote. If it is this one, the snapshot
    /// is what the node recovered, before `Started`; otherwise it follows the previous record.
    pub run: u64,
    pub config: Config,
    /// The open connections between master and agent. No two masters use the same session.
    pub links: BTreeMap<Session, Traffic>,
    pub snapshot: Snapshot,
}

/// Messages on one connection so far, as this node's effects and inputs count them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    pub sent: u64,
    pub received: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Snapshot {
    Master(Box<MasterNode>),
    Agent(Box<AgentNode>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MasterNode {
    pub master: Master,
    pub allocator: Allocator,
    pub calls: VecDeque<Call>,
    pub grants: VecDeque<Grant>,
    /// Begun, and not yet handed back.
    pub writes: VecDeque<RegistryWrite>,
    pub deferred: VecDeque<Call>,
}

/// Each provider connects once in a run. No message to or from one is queued at a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentNode {
    pub agent: Agent,
    pub providers: BTreeMap<ProviderId, Provider>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// Since 1970, by the node's clock. It is for people, and orders nothing.
    pub micros: u64,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    Master(master::Input),
    Allocator(allocator::Input),
    Agent(agent::Input),
    Provider(ProviderId, provider::Input),
    /// Comes just before the agent's `Connected`: the master's number for the new connection.
    /// What the agent sends from here on goes there, and what it receives comes from there.
    Link(Session),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JournalError {
    #[error("this is not a journal segment")]
    Foreign,
    #[error(
        "the segment has format {format} and protocol {protocol}, but this program has format \
         {FORMAT_VERSION} and protocol {PROTOCOL_VERSION}"
    )]
    OtherVersion { format: u32, protocol: u32 },
    #[error("the segment is damaged at byte {offset}")]
    Damaged { offset: usize },
    #[error("the frame at byte {offset} is intact, but is not of this protocol's types")]
    OtherTypes { offset: usize },
    #[error("a value cannot be written as a frame")]
    Unwritable,
}

pub fn segment_name(number: u64) -> String {
    format!("{number:08}.segment")
}

pub fn segment_number(file_name: &str) -> Option<u64> {
    file_name.strip_suffix(".segment")?.parse().ok()
}

/// What a segment starts with, before its header's frame.
pub fn first_line() -> String {
    format!("reckon journal {FORMAT_VERSION} protocol {PROTOCOL_VERSION}\n")
}

pub fn append_frame(value: &impl Serialize, bytes: &mut Vec<u8>) -> Result<(), JournalError> {
    let body = postcard::to_stdvec(value).map_err(|_| JournalError::Unwritable)?;
    let length = u32::try_from(body.len()).map_err(|_| JournalError::Unwritable)?.to_le_bytes();
    for part in [&length[..], &checksum(&length), &body, &checksum(&body)] {
        bytes.extend_from_slice(part);
    }
    Ok(())
}

/// Reads a segment's frames: `next_frame::<Header>()` once, then `next_frame::<Record>()`.
pub struct Reader<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, JournalError> {
        let end = bytes.iter().take(64).position(|&byte| byte == b'\n');
        let end = end.ok_or(JournalError::Foreign)?;
        match versions(&bytes[..end]).ok_or(JournalError::Foreign)? {
            (FORMAT_VERSION, PROTOCOL_VERSION) => Ok(Self { bytes, offset: end + 1 }),
            (format, protocol) => Err(JournalError::OtherVersion { format, protocol }),
        }
    }

    /// Goes on from where an earlier reader of the same bytes stood.
    pub fn resume(bytes: &'a [u8], offset: usize) -> Self {
        Self { bytes, offset }
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    /// `None` at the end, and at a last frame that a crash cut short.
    pub fn next_frame<T: DeserializeOwned>(&mut self) -> Result<Option<T>, JournalError> {
        let offset = self.offset;
        let Some(body) = self.next_body()? else { return Ok(None) };
        match postcard::take_from_bytes(body) {
            Ok((value, [])) => Ok(Some(value)),
            _ => Err(JournalError::OtherTypes { offset }),
        }
    }

    fn next_body(&mut self) -> Result<Option<&'a [u8]>, JournalError> {
        let damaged = JournalError::Damaged { offset: self.offset };
        let rest = &self.bytes[self.offset..];
        let Some((length, rest)) = rest.split_first_chunk::<4>() else { return Ok(None) };
        let Some((sum, rest)) = rest.split_first_chunk::<4>() else { return Ok(None) };
        // Without a checksum of its own, a damaged length would pass for a torn last frame.
        if *sum != checksum(length) {
            return Err(damaged);
        }
        let length = u32::from_le_bytes(*length) as usize;
        let Some((body, rest)) = rest.split_at_checked(length) else { return Ok(None) };
        let Some((sum, rest)) = rest.split_first_chunk::<4>() else { return Ok(None) };
        if *sum != checksum(body) {
            return Err(damaged);
        }
        self.offset = self.bytes.len() - rest.len();
        Ok(Some(body))
    }
}

fn versions(line: &[u8]) -> Option<(u32, u32)> {
    let numbers = std::str::from_utf8(line).ok()?.strip_prefix("reckon journal ")?;
    let (format, protocol) = numbers.split_once(" protocol ")?;
    Some((format.parse().ok()?, protocol.parse().ok()?))
}

/// The 64-bit FNV-1a hash, which is the same on every machine and in every release.
pub fn digest(bytes: &[u8]) -> u64 {
    let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, mix)
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    let hash = digest(bytes);
    ((hash ^ (hash >> 32)) as u32).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn segment() -> Vec<u8> {
        let mut bytes = first_line().into_bytes();
        ["first", "second"].iter().for_each(|text| append_frame(text, &mut bytes).unwrap());
        bytes
    }

    fn read(bytes: &[u8]) -> Result<Vec<String>, JournalError> {
        let mut reader = Reader::new(bytes)?;
        std::iter::from_fn(|| reader.next_frame().transpose()).collect()
    }

    #[test]
    fn a_torn_last_frame_is_left_out() {
        let bytes = segment();
        assert_eq!(read(&bytes).unwrap(), ["first", "second"]);
        for lost in 1..=19 {
            assert_eq!(read(&bytes[..bytes.len() - lost]).unwrap(), ["first"]);
        }
    }

    #[test]
    fn a_flipped_bit_anywhere_is_an_error() {
        for index in 0..segment().len() {
            let mut bytes = segment();
            bytes[index] ^= 2;
            assert!(read(&bytes).is_err(), "byte {index}");
        }
    }

    #[test]
    fn another_version_is_named() {
        let error = read(b"reckon journal 1 protocol 99\n").unwrap_err();
        assert_eq!(error, JournalError::OtherVersion { format: 1, protocol: 99 });
    }
}
