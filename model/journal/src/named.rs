//! The encoding of journals and stored state: MessagePack, with fields and variants by name.

use std::cell::Cell;
use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// MessagePack's `None`, `false` and 0, and its empty text, list and map.
const EMPTY: [u8; 6] = [0xc0, 0xc2, 0x00, 0xa0, 0x90, 0x80];
const DEEPEST: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Mismatch(pub String);

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>, Mismatch> {
    rmp_serde::to_vec_named(value).map_err(|error| Mismatch(error.to_string()))
}

/// Loses nothing: a field that `T` lacks is an error, unless it is empty.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Mismatch> {
    let (unread, mut unknown) = (Cell::new(bytes), None);
    let mut deserializer = rmp_serde::Deserializer::new(Unread(&unread));
    deserializer.set_max_depth(DEEPEST);
    // The callback comes between a field's name and its value.
    let value = serde_ignored::deserialize(&mut deserializer, |field| {
        if !unread.get().first().is_some_and(|byte| EMPTY.contains(byte)) {
            unknown.get_or_insert_with(|| field.to_string().replace("?.", ""));
        }
    });
    match (unknown, value) {
        (Some(field), _) => Err(Mismatch(format!("unknown field `{field}`"))),
        (None, Err(error)) => Err(Mismatch(error.to_string())),
        (None, Ok(_)) if !unread.get().is_empty() => Err(Mismatch("bytes are left over".into())),
        (None, Ok(value)) => Ok(value),
    }
}

struct Unread<'a>(&'a Cell<&'a [u8]>);

impl Read for Unread<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut bytes = self.0.get();
        bytes.read(buffer).inspect(|_| self.0.set(bytes))
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Serialize)]
    enum Old<T> {
        Task { name: u8, removed: T, last: u8 },
    }

    #[derive(Debug, PartialEq, Deserialize)]
    enum New {
        Added,
        Task {
            last: u8,
            #[serde(alias = "name")]
            renamed: u8,
            optional: Option<u8>,
            #[serde(default)]
            list: Vec<u8>,
        },
    }

    fn reread(removed: impl Serialize) -> Result<[New; 1], Mismatch> {
        decode(&encode(&[Old::Task { name: 1, removed, last: 2 }])?)
    }

    #[test]
    fn fields_and_variants_may_be_added_moved_and_renamed_and_empty_ones_removed() {
        let new = Ok([New::Task { last: 2, renamed: 1, optional: None, list: Vec::new() }]);
        let empty = [reread(None::<u8>), reread(false), reread(0), reread(""), reread([0; 0])];
        empty.iter().for_each(|read| assert_eq!(*read, new));
    }

    #[test]
    fn a_field_that_holds_something_is_never_dropped() {
        for read in [reread(true), reread(1), reread(-1), reread("a"), reread([0])] {
            assert_eq!(read.unwrap_err().0, "unknown field `0.removed`");
        }
    }
}
