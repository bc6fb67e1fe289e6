//! What the scenarios leave untried, taken together. A pass that judged nothing is empty.

use std::collections::BTreeSet;

use reckon_protocol::flaws::Flaw;
use reckon_search::Finding;
use reckon_spec::Kind;

use crate::case::Case;
use crate::run::Run;
use crate::status::Status;
use crate::text::listed;

pub struct Coverage {
    missed_witnesses: Vec<&'static str>,
    /// These two are `None` where they are not asked.
    vacuous: Option<Vec<&'static str>>,
    unbroken: Option<Vec<&'static str>>,
    /// The flaws that no find turns on.
    pub untried: Vec<Flaw>,
    /// The handler outcomes that no proof reaches.
    pub unreached: Vec<String>,
}

impl Coverage {
    /// Without finds, only the witnesses count.
    pub fn of(proofs: &[&Run], finds: Option<&[Run]>) -> Self {
        let never_holds = |name: &&str| {
            proofs.iter().all(|run| !matches!(run.report.finding(name), Some(Finding::Holds)))
        };
        // A find that was cut short might have broken it.
        let never_fails = |finds: &[Run], name: &str| {
            let mut findings = finds.iter().filter_map(|run| run.report.finding(name));
            findings.all(|finding| matches!(finding, Finding::Holds | Finding::Vacuous))
        };
        let is_untried = |flaw: &Flaw| {
            finds.is_some_and(|it| !it.iter().any(|run| run.subject.config.has(*flaw)))
        };
        let reached: BTreeSet<_> = proofs.iter().flat_map(|run| run.outcomes()).collect();
        let outcomes = reckon_protocol::all_outcomes().into_iter().map(|it| it.to_string());
        Self {
            missed_witnesses: names(true).filter(never_holds).collect(),
            vacuous: finds.map(|_| names(false).filter(never_holds).collect()),
            unbroken: finds.map(|it| names(false).filter(|name| never_fails(it, name)).collect()),
            untried: Flaw::all().filter(is_untried).collect(),
            unreached: outcomes.filter(|outcome| !reached.contains(outcome)).collect(),
        }
    }

    pub fn cases(&self) -> Vec<Case> {
        let demands = [
            ("each witness is reached", "no scenario reaches", Some(&self.missed_witnesses)),
            ("each property judges something", "vacuous in every scenario:", self.vacuous.as_ref()),
            ("each property is broken by a flaw", "no flaw breaks", self.unbroken.as_ref()),
        ];
        let case = |(name, complaint, culprits): (&str, &str, Option<&Vec<&str>>)| {
            let case = Case { group: "coverage", name: name.to_owned(), ..Case::default() };
            Some(match culprits? {
                none if none.is_empty() => Case { status: Status::AsExpected, ..case },
                culprits => case.failed(format!("{complaint} {}", listed(culprits))),
            })
        };
        demands.into_iter().filter_map(case).collect()
    }
}

/// Those of the witnesses, or those of the other properties.
fn names(witnesses: bool) -> impl Iterator<Item = &'static str> {
    let all = reckon_spec::properties().iter();
    all.filter(move |it| (it.kind == Kind::Sometimes) == witnesses).map(|it| it.name)
}
