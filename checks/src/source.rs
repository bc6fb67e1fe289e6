//! A scenario, with where it came from.

use std::path::Path;

use reckon_cluster::Scenario;

use crate::families::{Draft, Family, REACH};
use crate::status::{Error, Result};
use crate::stored::{FamilyRecord, Line};

#[derive(Clone)]
pub struct Source {
    pub scenario: Scenario,
    pub text: String,
    /// The arguments that name it on a command line.
    pub arguments: Vec<String>,
    pub family: Option<&'static Family>,
    pub standing: Standing,
}

/// Nobody has chosen the bounds of a family's members, so some are too large.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// A suite is incomplete unless its search ends.
    Due,
    /// It has no proof yet, and a suite tries it up to a limit.
    OnTrial,
    /// Its search was given up at this limit on states. No suite tries it again.
    OutOfReach(u64),
}

impl Source {
    pub fn parse(name: &str, bytes: &[u8], path: &Path, arguments: Vec<String>) -> Result<Self> {
        let scenario = Scenario::from_bytes(name, bytes).map_err(|it| Error::in_file(path, it))?;
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(Self { scenario, text, arguments, family: None, standing: Standing::Due })
    }

    /// Its record says whether it is deep. One with finds never is.
    pub fn of_member(
        family: &'static Family,
        draft: &Draft,
        record: &FamilyRecord,
        arguments: Vec<String>,
    ) -> Result<Self> {
        let Draft { name, finds, .. } = draft;
        let mut source = Self::parse(name, draft.text().as_bytes(), name.as_ref(), arguments)?;
        (source.standing, source.scenario.deep) = match record.members.get(name) {
            _ if !finds.is_empty() => (Standing::Due, false),
            Some(Line { proof: Some(proof), .. }) => (Standing::Due, proof.states > family.quick),
            Some(Line { unfinished_at: Some(at), digest, .. })
                if *digest == source.scenario.digest() =>
            {
                let standing =
                    if *at < REACH { Standing::OnTrial } else { Standing::OutOfReach(*at) };
                (standing, *at >= family.quick)
            }
            _ => (Standing::OnTrial, family.quick == 0),
        };
        Ok(Self { family: Some(family), ..source })
    }

    pub fn is_out_of_reach(&self) -> bool {
        matches!(self.standing, Standing::OutOfReach(_))
    }
}
