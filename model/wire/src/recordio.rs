//! The framing of the API's endless bodies: a decimal length, a newline and that much JSON.

use std::io::{self, Read};

use serde_json::Value as Json;

pub fn write(event: &Json) -> String {
    let text = event.to_string();
    format!("{}\n{text}", text.len())
}

/// The next record, or `None` at the end of the body.
pub fn read(body: &mut impl Read) -> io::Result<Option<Json>> {
    let (mut digits, mut byte) = (String::new(), [0]);
    while byte != *b"\n" && digits.len() < 20 {
        if body.read(&mut byte)? == 0 {
            return Ok(None);
        }
        digits.push(byte[0].into());
    }
    let mut record = Vec::new();
    body.take(digits.trim().parse().map_err(io::Error::other)?).read_to_end(&mut record)?;
    Ok(Some(serde_json::from_slice(&record)?))
}
