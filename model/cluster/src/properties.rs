//! What must be true of a cluster, and witnesses that it does something at all.
//!
//! Each property is a function of the protocol's own values, so the model and the audit of a real
//! run share it. It recomputes what it expects, and never calls a handler's helper. Only
//! `instances` knows the model's nodes and channels. `docs/properties.md` states each property.

mod agent_steps;
mod allocator_steps;
pub mod books;
pub mod conversions;
mod dangling;
mod diary;
pub mod double_use;
mod fair_order;
mod free_resources;
mod history;
pub mod in_flight;
mod instances;
mod list;
mod master_steps;
pub mod offers;
mod quota;
mod rest;
mod settling;
pub mod sorters;
mod sums;
pub mod truth;
mod witnesses;

pub use allocator_steps::allocator_step;
pub use diary::{Diary, OperationEntry, TaskEntry};
pub use history::{AgentHistory, Life, OwnerHistory, ProviderHistory};
pub use instances::{Instance, View, applies, checks, judge, view};
pub use list::{Property, list};
pub use master_steps::{master_step, master_step_on};

use reckon_protocol::outbox::{Outbox, Result};
use reckon_search::{PropertyId, Verdict};

/// Whether a property that is not violated had anything to judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judged {
    Nothing,
    Holds,
}

impl Judged {
    fn when(had_something: bool) -> Self {
        if had_something { Judged::Holds } else { Judged::Nothing }
    }
}

/// An error is a violation, and says why.
pub type Judgement = Result<Judged>;

/// The first violation, or else whether any part had something to judge.
pub(crate) fn all(parts: impl IntoIterator<Item = Judgement>) -> Judgement {
    parts.into_iter().try_fold(Judged::Nothing, |so_far, part| {
        Ok(if part? == Judged::Holds { Judged::Holds } else { so_far })
    })
}

fn verdict(judgement: Judgement) -> Verdict {
    match judgement {
        Ok(Judged::Nothing) => Verdict::Nothing,
        Ok(Judged::Holds) => Verdict::Holds,
        Err(reason) => Verdict::Violated(reason.0),
    }
}

/// One step of one actor. `after` and `out` are those of the whole step, even if its host crashes.
pub struct Step<'a, Actor, Input, Effect> {
    pub before: &'a Actor,
    pub input: &'a Input,
    pub after: &'a Actor,
    pub out: &'a Outbox<Effect>,
}

/// What a step shows of the properties: at most one verdict for each.
#[derive(Clone, Debug, Default)]
pub struct Findings(Vec<(Property, Verdict)>);

impl Findings {
    /// Starts with the verdict of `no-failed-check`.
    fn of_checks<E>(actor: impl std::fmt::Display, out: &Outbox<E>) -> Self {
        let verdict = match &out.failure {
            Some(failure) => Verdict::Violated(format!("{actor}: a check failed: {failure}")),
            None => Verdict::Holds,
        };
        Self(vec![(Property::NoFailedCheck, verdict)])
    }

    /// Keeps the first violation of the property, or else any `Holds`.
    pub fn add(&mut self, property: Property, judgement: Judgement) {
        let new = verdict(judgement);
        match self.0.iter_mut().find(|(known, _)| *known == property) {
            _ if new == Verdict::Nothing => {}
            Some((_, Verdict::Violated(_))) => {}
            Some((_, old)) => *old = new,
            None => self.0.push((property, new)),
        }
    }

    fn witness(&mut self, witness: Property, reached: bool) {
        self.add(witness, Ok(Judged::when(reached)));
    }

    pub fn verdicts(&self) -> &[(Property, Verdict)] {
        &self.0
    }

    pub fn into_verdicts(self) -> Vec<(PropertyId, Verdict)> {
        self.0.into_iter().map(|(property, verdict)| (property.id(), verdict)).collect()
    }
}
