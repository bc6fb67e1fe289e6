//! Switches that bring back a real bug or a tempting half-fix. Each ticket has a file.
//!
//! A flaw is a layer around an actor's `step`, or acts at one of the few seams that the master and
//! the allocator name. It knows nothing of scenarios or properties.

mod clients;
mod executors;
mod layer;
mod leftovers;
mod mesos_10023;
mod mesos_10209;
mod mesos_1389;
mod mesos_1696;
mod mesos_1715;
mod mesos_2373;
mod mesos_2842;
mod mesos_2919;
mod mesos_4102;
mod mesos_4442;
mod mesos_4527;
mod mesos_5698;
mod mesos_5930;
mod mesos_621;
mod mesos_6257;
mod mesos_6317;
mod mesos_6444;
mod mesos_711;
mod mesos_7187;
mod mesos_7323;
mod mesos_7403;
mod mesos_7863;
mod mesos_8058;
mod mesos_8195;
mod mesos_8293;
mod mesos_8339;
mod mesos_8350;
mod mesos_8352;
mod mesos_8422;
mod mesos_8850;
mod mesos_8870;
mod mesos_9010;
mod mesos_9434;
mod mesos_947;
mod mesos_9537;
mod mesos_9542;
mod mesos_9661;
mod mesos_9692;
mod mesos_9786;
mod mesos_9875;
mod rules;
mod shortcuts;
mod slips;
mod step;
mod unchecked;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use layer::{About, Origin};
pub use step::Actor;

use crate::names::UnknownName;
use crate::outbox::Outbox;

/// A later flaw's layer goes around an earlier one's.
#[rustfmt::skip]
const FILES: &[&[About]] = &[
    mesos_4442::FLAWS, mesos_5698::FLAWS, mesos_8058::FLAWS, mesos_8195::FLAWS, mesos_8850::FLAWS,
    mesos_6444::FLAWS, mesos_621::FLAWS, mesos_2373::FLAWS, mesos_2919::FLAWS, mesos_4527::FLAWS,
    mesos_8339::FLAWS, mesos_8293::FLAWS, mesos_8352::FLAWS, mesos_7323::FLAWS, mesos_7403::FLAWS,
    mesos_6257::FLAWS, mesos_6317::FLAWS, mesos_10023::FLAWS, mesos_711::FLAWS, mesos_1696::FLAWS,
    mesos_1389::FLAWS, mesos_8350::FLAWS, mesos_8422::FLAWS, mesos_8870::FLAWS, mesos_9542::FLAWS,
    mesos_9434::FLAWS, mesos_10209::FLAWS, mesos_7187::FLAWS, mesos_9010::FLAWS, mesos_947::FLAWS,
    mesos_7863::FLAWS, mesos_1715::FLAWS, mesos_9875::FLAWS, mesos_9537::FLAWS, mesos_9661::FLAWS,
    mesos_4102::FLAWS, mesos_2842::FLAWS, mesos_5930::FLAWS, rules::FLAWS, clients::FLAWS,
    mesos_9692::FLAWS, mesos_9786::FLAWS, slips::FLAWS, leftovers::FLAWS, unchecked::FLAWS,
    executors::FLAWS,
];

const FLAWS: usize = {
    let (mut count, mut files) = (0, FILES);
    while let [first, rest @ ..] = files {
        (count, files) = (count + first.len(), rest);
    }
    assert!(count <= u128::BITS as usize, "`Config` needs more switches");
    count
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Flaw(usize);

impl Flaw {
    pub fn all() -> impl Iterator<Item = Flaw> {
        (0..FLAWS).map(Flaw)
    }

    pub fn about(self) -> &'static About {
        FILES.iter().copied().flatten().nth(self.0).expect("only `all` makes a flaw")
    }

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

impl fmt::Debug for Flaw {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// Which switches are on. The default is the reference protocol. It is stored as a list of names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "Vec<String>", try_from = "Vec<String>")]
pub struct Config {
    switches: u128,
}

impl Config {
    pub const PROTOCOLS: [&str; 2] = ["reference", "mesos-1.11"];

    pub fn for_protocol(name: &str) -> Result<Self, UnknownName> {
        match name.trim() {
            "reference" => Ok(Self::default()),
            "mesos-1.11" => Ok(Flaw::all().filter(|flaw| flaw.about().in_mesos_1_11).collect()),
            other => Err(UnknownName::among("protocol", other, Self::PROTOCOLS)),
        }
    }

    /// The way in to every actor: its own `step`, within the layers of the flaws that are on.
    pub fn step<A: Actor>(&self, actor: &mut A, input: A::Input, out: &mut Outbox<A::Effect>) {
        let layers = Vec::from_iter(self.flaws().flat_map(|flaw| flaw.about().layers).copied());
        let result = actor.step_within(&layers, input, out);
        out.finish(result);
    }

    pub fn has(&self, flaw: Flaw) -> bool {
        self.switches & (1 << flaw.0) != 0
    }

    /// Turns on a flaw and those that it needs.
    pub fn with(self, flaw: Flaw) -> Self {
        let config = Self { switches: self.switches | 1 << flaw.0 };
        config.with_names(flaw.about().needs).expect("a flaw needs only known ones")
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

        let named: Vec<Flaw> = Flaw::all()
            .filter(|&flaw| names_of(flaw).any(|known| known.eq_ignore_ascii_case(name)))
            .collect();
        if named.is_empty() {
            return Err(UnknownName::among("flaw", name, Flaw::all().flat_map(names_of)));
        }
        Ok(named.into_iter().fold(self, Self::with))
    }

    pub fn flaws(&self) -> impl Iterator<Item = Flaw> + '_ {
        let highest = u128::BITS - self.switches.leading_zeros();
        (0..highest as usize).map(Flaw).filter(|&flaw| self.has(flaw))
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
        let config = Config::default().with_names(["filter-grants-by-view"]).unwrap();
        assert_eq!(names(config), ["destroy-converts-at-once", "filter-grants-by-view"]);
    }

    #[test]
    fn an_unknown_name_gets_the_nearest() {
        let error = Config::default().with_names(["MESOS-4443"]).unwrap_err();
        assert_eq!(error.to_string(), "unknown flaw `MESOS-4443`; the nearest is `MESOS-4442`");
        assert!(Config::for_protocol("mesos").unwrap_err().to_string().ends_with("`mesos-1.11`"));
    }

    #[test]
    fn every_name_leads_to_its_own_flaw() {
        for flaw in Flaw::all() {
            assert_eq!(Config::default().with_names([flaw.name()]), Ok(Config::from_iter([flaw])));
        }
    }
}
