//! The record of one finished search, and how a later search differs from it.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Change;
use super::format::{decode, encode};
use crate::status::{Error, Result};

const VERSION: u64 = 3;

/// Nothing here depends on the machine or on the number of threads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    pub scenario: String,
    pub digest: String,
    pub states: u64,
    /// Boxes do not count them. Version 1 always has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transitions: Option<u64>,
    /// The size of the symmetry group under which states were counted.
    pub symmetries: usize,
    /// Whether the liveness pass ran.
    pub liveness: bool,
    /// The properties that hold and had something to judge.
    pub properties: BTreeSet<String>,
    pub witnesses: BTreeSet<String>,
    pub outcomes: BTreeSet<String>,
    /// The events and the pairs of events that occur. Versions 1 and 2 lack it.
    pub behaviour: Option<BTreeSet<String>>,
}

/// How a proof differs from its record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Difference {
    /// Whether the scenario itself has changed.
    pub scenario: bool,
    /// The recorded and the present number of states, if any count differs.
    pub states: Option<(u64, u64)>,
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    /// `None` if the record has no behaviour to compare with.
    pub behaviour: Option<Change>,
}

impl Difference {
    pub fn is_empty(&self) -> bool {
        let same_behaviour = self.behaviour.as_ref().map(|_| Change::default());
        *self == Self { behaviour: same_behaviour, ..Self::default() }
    }
}

impl Proof {
    pub fn parse(name: &str, bytes: &[u8], path: &Path) -> Result<Self> {
        let proof: Self = decode("proof", VERSION, bytes, path)?;
        if proof.scenario != name {
            let cause = format!("this is the proof of another scenario, `{}`", proof.scenario);
            return Err(Error::in_file(path, cause));
        }
        Ok(proof)
    }

    pub fn text(&self) -> String {
        encode("proof", VERSION, self)
    }

    /// An unreduced search cannot repeat a reduced one's counts.
    pub fn since(&self, recorded: &Proof, reduced: bool) -> Difference {
        let transitions = self.transitions.zip(recorded.transitions);
        let counts_differ =
            self.states != recorded.states || transitions.is_some_and(|it| it.0 != it.1);
        let comparable = reduced || recorded.symmetries == 1;
        let (now, before) = (self.reached(), recorded.reached());
        let behaviours = recorded.behaviour.as_ref().zip(self.behaviour.as_ref());
        Difference {
            scenario: self.digest != recorded.digest,
            states: (comparable && counts_differ).then_some((recorded.states, self.states)),
            gained: now.difference(&before).cloned().collect(),
            lost: before.difference(&now).cloned().collect(),
            behaviour: behaviours.map(|(before, now)| Change::between(before, now)),
        }
    }

    /// What a search without the liveness pass can confirm of it.
    pub fn of_safety(&self) -> Self {
        let settling = reckon_spec::properties().iter().filter(|it| it.kind.is_of_settling());
        let mut proof = Self { liveness: false, ..self.clone() };
        for property in settling {
            proof.properties.remove(property.name);
        }
        proof
    }

    fn reached(&self) -> BTreeSet<String> {
        let properties = self.properties.iter().map(|name| format!("property {name}"));
        let witnesses = self.witnesses.iter().map(|name| format!("witness {name}"));
        let liveness = self.liveness.then(|| "the liveness pass".to_owned());
        self.outcomes.iter().cloned().chain(properties).chain(witnesses).chain(liveness).collect()
    }
}
