//! Switches that bring back a real bug or a tempting half-fix.
//!
//! The reference protocol is what remains with every switch off. A switch is read where the step
//! happens, and knows nothing of scenarios or properties.

mod list;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use list::Flaw;

/// What is said of one flaw.
#[derive(Clone, Copy, Debug)]
pub struct About {
    pub name: &'static str,
    pub origin: Origin,
    /// Switches that are turned on with this one, because the reference's repairs would mask it.
    pub needs: &'static [Flaw],
    /// Whether Apache Mesos 1.11.0 behaves this way.
    pub in_mesos_1_11: bool,
    pub summary: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The bug of this ticket, or a part of it.
    Ticket(&'static str),
    /// A repair of this ticket that is not enough.
    HalfFix(&'static str),
    /// A rule that the reference needs, taken away. No ticket describes it.
    Rule,
}

impl Flaw {
    pub fn name(self) -> &'static str {
        self.about().name
    }

    /// The ticket whose bug this switch brings back.
    pub fn ticket(self) -> Option<&'static str> {
        match self.about().origin {
            Origin::Ticket(ticket) => Some(ticket),
            Origin::HalfFix(_) | Origin::Rule => None,
        }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown {kind} `{name}`; the nearest is `{nearest}`")]
pub struct UnknownName {
    pub kind: &'static str,
    pub name: String,
    pub nearest: &'static str,
}

impl UnknownName {
    fn among(kind: &'static str, name: &str, known: impl Iterator<Item = &'static str>) -> Self {
        // A name far longer than any known one would only make the comparison slow.
        let name: String = name.chars().take(80).collect();
        let lower = name.to_lowercase();
        let nearest = known.min_by_key(|known| strsim::levenshtein(&known.to_lowercase(), &lower));
        Self { kind, name, nearest: nearest.unwrap_or_default() }
    }
}

/// Which switches are on. The default is the reference protocol. It is stored as a list of names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "Vec<String>", try_from = "Vec<String>")]
pub struct Config {
    switches: u128,
}

const _: () = assert!(Flaw::ALL.len() <= u128::BITS as usize);

impl Config {
    pub const PROTOCOLS: [&str; 2] = ["reference", "mesos-1.11"];

    pub fn for_protocol(name: &str) -> Result<Self, UnknownName> {
        match name.trim() {
            "reference" => Ok(Self::default()),
            "mesos-1.11" => {
                Ok(Flaw::ALL.iter().copied().filter(|flaw| flaw.about().in_mesos_1_11).collect())
            }
            other => Err(UnknownName::among("protocol", other, Self::PROTOCOLS.into_iter())),
        }
    }

    #[inline]
    pub fn has(&self, flaw: Flaw) -> bool {
        self.switches & (1 << flaw as u32) != 0
    }

    /// Turns on a flaw and those that it needs.
    pub fn with(self, flaw: Flaw) -> Self {
        let config = Self { switches: self.switches | 1 << flaw as u32 };
        flaw.about().needs.iter().fold(config, |config, &needed| config.with(needed))
    }

    /// Turns on flaws by name. A ticket id, in any letter case, stands for all its switches.
    pub fn with_names<S: AsRef<str>>(
        self,
        names: impl IntoIterator<Item = S>,
    ) -> Result<Self, UnknownName> {
        names.into_iter().try_fold(self, |config, name| config.with_name(name.as_ref().trim()))
    }

    fn with_name(self, name: &str) -> Result<Self, UnknownName> {
        let names_of = |flaw: Flaw| std::iter::once(flaw.name()).chain(flaw.ticket());
        let all = || Flaw::ALL.iter().copied();
        let named: Vec<Flaw> = all()
            .filter(|&flaw| names_of(flaw).any(|known| known.eq_ignore_ascii_case(name)))
            .collect();
        if named.is_empty() {
            return Err(UnknownName::among("flaw", name, all().flat_map(names_of)));
        }
        Ok(named.into_iter().fold(self, Self::with))
    }

    pub fn flaws(&self) -> impl Iterator<Item = Flaw> + '_ {
        Flaw::ALL.iter().copied().filter(|&flaw| self.has(flaw))
    }
}

impl FromIterator<Flaw> for Config {
    fn from_iter<I: IntoIterator<Item = Flaw>>(flaws: I) -> Self {
        flaws.into_iter().fold(Self::default(), Self::with)
    }
}

impl From<Config> for Vec<String> {
    fn from(config: Config) -> Self {
        config.flaws().map(|flaw| flaw.name().to_owned()).collect()
    }
}

impl TryFrom<Vec<String>> for Config {
    type Error = UnknownName;

    fn try_from(names: Vec<String>) -> Result<Self, UnknownName> {
        Self::default().with_names(names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(config: Config) -> Vec<String> {
        config.into()
    }

    #[test]
    fn a_ticket_in_any_case_stands_for_its_switches_but_not_its_half_fixes() {
        let config = Config::default().with_names([" mesos-5698 "]).unwrap();
        assert_eq!(names(config), ["quota-sorter-misses-conversions", "remove-agent-by-value"]);
    }

    #[test]
    fn a_half_fix_brings_the_fault_that_it_fails_to_repair() {
        let config = Config::default().with(Flaw::FilterGrantsByView);
        assert_eq!(names(config), ["destroy-converts-at-once", "filter-grants-by-view"]);
    }

    #[test]
    fn an_unknown_name_gets_the_nearest() {
        let error = Config::default().with_names(["MESOS-4443"]).unwrap_err();
        assert_eq!(error.to_string(), "unknown flaw `MESOS-4443`; the nearest is `MESOS-4442`");
        assert_eq!(Config::for_protocol("mesos").unwrap_err().nearest, "mesos-1.11");
    }

    #[test]
    fn every_name_leads_to_its_own_flaw() {
        for &flaw in Flaw::ALL {
            assert_eq!(Config::default().with_names([flaw.name()]), Ok(Config::from_iter([flaw])));
        }
    }
}
