//! Which code the deep proofs were last recorded with. A plain `check` does not run them, so it can
//! vouch for their records only while the code is the same.

use std::path::Path;

use include_dir::{Dir, DirEntry};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::format::{decode, encode};
use crate::status::Result;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub source: String,
}

impl Stamp {
    /// Its name in the folder of the proofs.
    pub const FILE: &str = "deep.stamp";

    /// Of all the code that decides what a search finds.
    pub fn today() -> Self {
        let mut digest = Sha256::new();
        [
            &reckon_protocol::SOURCE,
            &reckon_spec::SOURCE,
            &reckon_cluster::SOURCE,
            &reckon_search::SOURCE,
        ]
        .into_iter()
        .for_each(|folder| add(folder, &mut digest));
        Self { source: format!("{:.16x}", digest.finalize()) }
    }

    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        decode("stamp", 1, bytes, path)
    }

    pub fn text(&self) -> String {
        encode("stamp", 1, self)
    }
}

fn add(folder: &Dir, digest: &mut Sha256) {
    for entry in folder.entries() {
        match entry {
            DirEntry::Dir(inner) => add(inner, digest),
            DirEntry::File(file) if file.path().extension() == Some("rs".as_ref()) => {
                digest.update(String::from_utf8_lossy(file.contents()).replace("\r\n", "\n"));
            }
            DirEntry::File(_) => {}
        }
    }
}
