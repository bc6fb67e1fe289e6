//! Ids and acknowledgement tokens as text.
//!
//! Each spells out the protocol's own id, so that any master can read it without a table.

use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use reckon_journal::digest;
use reckon_protocol::ids::{AgentId, FrameworkId, OfferId};
use reckon_protocol::messages::TaskState;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::{Result, invalid};

/// Marks the number of an id that a client made up. No master or agent hands out such a number.
const FOREIGN: u64 = 1 << 63;
const MAX_ID_BYTES: usize = 255;

/// The states that an agent reports. A token holds a position in this list, so only append.
const REPORTED: [TaskState; 6] = [
    TaskState::Running,
    TaskState::Finished,
    TaskState::Failed,
    TaskState::Killed,
    TaskState::Dropped,
    TaskState::Gone,
];

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(expecting = "an object with a `value`")]
pub struct Id {
    pub value: String,
}

pub fn id(value: impl Display) -> Json {
    json!({"value": value.to_string()})
}

impl Id {
    pub fn agent(&self) -> AgentId {
        AgentId(self.number("agent-"))
    }

    pub fn framework(&self) -> FrameworkId {
        FrameworkId(self.number("framework-"))
    }

    /// Any other text becomes the id of an offer that was never made.
    pub fn offer(&self) -> OfferId {
        let parts = self.value.strip_prefix("offer-").unwrap_or_default().split('.');
        let numbers: Option<Vec<u64>> = parts.map(|part| part.parse().ok()).collect();
        let [agent, framework, serial] =
            numbers.and_then(|it| it.try_into().ok()).unwrap_or([0; 3]);
        OfferId { agent: AgentId(agent), framework: FrameworkId(framework), serial }
    }

    fn number(&self, prefix: &str) -> u64 {
        let own = self.value.strip_prefix(prefix).and_then(|digits| {
            digits.parse().ok().filter(|it: &u64| *it < FOREIGN && it.to_string() == digits)
        });
        own.unwrap_or_else(|| digest(self.value.as_bytes()) | FOREIGN)
    }
}

/// Mesos's rule for ids, which lets each be the name of a directory.
pub fn check_id(kind: &str, text: &str) -> Result<(), String> {
    if text.len() > MAX_ID_BYTES {
        return Err(format!("a {kind} id may have at most {MAX_ID_BYTES} bytes"));
    }
    let is_forbidden = |letter: char| letter.is_control() || letter == '/' || letter == '\\';
    if matches!(text, "" | "." | "..") || text.contains(is_forbidden) {
        return Err(format!("the {kind} id {text:?} is not usable as the name of a directory"));
    }
    Ok(())
}

/// A status's `uuid`: the number of its launch or operation, and which of its statuses it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Token {
    pub serial: u64,
    position: u64,
}

impl Token {
    /// Makes the second half that of a version 4 UUID. Its last byte holds the position.
    const VARIANT: u64 = 0x8000_4000_0000_0000;

    pub fn of_task(launch: u64, state: TaskState) -> Self {
        let position = REPORTED.iter().position(|it| *it == state).unwrap_or(REPORTED.len());
        Self { serial: launch, position: Self::VARIANT | position as u64 }
    }

    pub fn of_operation(serial: u64) -> Self {
        Self { serial, position: Self::VARIANT | 0xff }
    }

    /// The operation's own `uuid`, as against its status's.
    pub fn naming_operation(serial: u64) -> Self {
        Self { serial, position: Self::VARIANT | 0xfe }
    }

    pub fn task_state(self) -> Option<TaskState> {
        REPORTED.get(usize::try_from(self.position ^ Self::VARIANT).ok()?).copied()
    }

    pub fn read(text: &str) -> Result<Self> {
        let bytes = BASE64_STANDARD.decode(text).ok().and_then(|it| it.try_into().ok());
        let bytes = bytes.ok_or_else(|| invalid("`uuid` must be 16 bytes in base64"))?;
        let number = u128::from_be_bytes(bytes);
        Ok(Self { serial: (number >> 64) as u64, position: number as u64 })
    }

    pub fn text(self) -> String {
        BASE64_STANDARD.encode([self.serial.to_be_bytes(), self.position.to_be_bytes()].concat())
    }
}

#[test]
fn ids_and_tokens_read_back() {
    let text = |value: &dyn Display| Id { value: value.to_string() };
    let offer = OfferId { agent: AgentId(1), framework: FrameworkId(u64::MAX), serial: 3 };
    assert_eq!(text(&offer).offer(), offer);
    assert_eq!(text(&AgentId(7)).agent(), AgentId(7));
    assert_ne!(text(&"framework-07").framework(), FrameworkId(7));
    for state in REPORTED {
        let token = Token::read(&Token::of_task(9, state).text()).unwrap();
        assert_eq!((token.serial, token.task_state()), (9, Some(state)));
    }
    assert_eq!(Token::of_operation(9).task_state(), None);
}
