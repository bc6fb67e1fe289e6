//! Each stored file is JSON that says its format and its version.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::status::{Error, Result};

pub const MAX_BYTES: usize = 16 << 20;

#[derive(Serialize)]
struct Labelled<'a, T> {
    format: String,
    version: u64,
    #[serde(flatten)]
    content: &'a T,
}

#[derive(Deserialize)]
struct Label {
    format: Option<serde_json::Value>,
    version: Option<serde_json::Value>,
}

pub fn encode(kind: &str, version: u64, content: &impl Serialize) -> String {
    let labelled = Labelled { format: format!("reckon-{kind}"), version, content };
    serde_json::to_string_pretty(&labelled).expect("its keys are text") + "\n"
}

/// Reads any version up to `newest`.
pub fn decode<T: DeserializeOwned>(
    kind: &str,
    newest: u64,
    bytes: &[u8],
    path: &Path,
) -> Result<T> {
    let refuse = |cause: String| Error::in_file(path, cause);
    if bytes.len() > MAX_BYTES {
        return Err(refuse(format!("a {kind} has at most {} MiB", MAX_BYTES >> 20)));
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let label: Label = serde_json::from_slice(bytes)
        .map_err(|error| refuse(format!("this is not a reckon {kind}, or is damaged: {error}")))?;
    if label.format.is_none_or(|format| format != format!("reckon-{kind}")) {
        let cause = format!("this is not a reckon {kind}: its `format` is not \"reckon-{kind}\"");
        return Err(refuse(cause));
    }
    match label.version.and_then(|version| version.as_u64()) {
        Some(newer) if newer > newest => Err(refuse(format!(
            "this {kind} has version {newer}, and needs a newer `check`: this one reads {newest}"
        ))),
        Some(1..) => serde_json::from_slice(bytes)
            .map_err(|error| refuse(format!("this {kind} is damaged: {error}"))),
        _ => Err(refuse(format!("this {kind} is damaged: it has no valid `version`"))),
    }
}

/// Reads one byte more than `most` at most, so that an endless file is seen to be too long.
pub fn read_up_to(path: &Path, most: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| Error::in_file(path, error))
}
