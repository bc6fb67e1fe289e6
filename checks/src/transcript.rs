//! A run of the cluster as plain data and plain words. Every rendering starts from this.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use reckon_protocol::flaws::Flaw;
use reckon_spec::rules::QUESTION;
use serde::{Deserialize, Serialize};

/// The protocol and the scenario that a run belongs to.
#[derive(Clone, Debug, Default)]
pub struct Setting {
    pub scenario: String,
    pub title: String,
    pub flaws: Vec<String>,
    /// Who exists and how often each may do what, one line each.
    pub bounds: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Transcript {
    pub setting: Setting,
    /// The actors, in the order of their lanes.
    pub lanes: Vec<String>,
    pub steps: Vec<Step>,
    pub arrows: Vec<Arrow>,
    /// What the actors have on their books at the start, and after each step.
    pub ledgers: Vec<Vec<Entry>>,
    /// For a run that never settles: the steps from this index on repeat for ever.
    pub loop_start: Option<usize>,
    /// What is wrong at the end.
    pub broken: Vec<Violation>,
    /// If something never settles: each task and operation that is left, and what it waits for.
    pub waits: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    pub property: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub actor: String,
    /// What arrived, or what the actor chose to do. It names the step in a saved trace.
    pub event: String,
    /// A few words for the diagram.
    pub caption: String,
    pub sent: Vec<Sent>,
    pub changes: Vec<Change>,
    /// The handler branches taken.
    pub outcomes: Vec<String>,
    pub handler: Option<Handler>,
    /// Those without which it would have gone otherwise.
    pub flaws: Vec<Flaw>,
    /// Why a reader can skip it.
    pub fold: Option<Fold>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handler {
    /// Such as `Master::on_snapshot`.
    pub function: String,
    /// From the top of the repository.
    pub file: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fold {
    StartUp,
    Unrelated,
}

/// Consecutive steps, with their numbers, that are shown or folded together.
pub struct Passage<'a> {
    pub steps: Vec<(usize, &'a Step)>,
    /// What stands in their place, if they are folded.
    summary: Option<&'static str>,
}

/// A message in words, such as `RESCIND(offer-1.1.0)` or `TEARDOWN`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phrase(pub String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sent {
    pub to: String,
    pub message: Phrase,
}

/// One message, from its sending to its end. Steps count from 1; 0 is the start.
#[derive(Clone, Debug)]
pub struct Arrow {
    pub from: String,
    pub to: String,
    pub message: Phrase,
    pub sent: usize,
    pub delivery: Delivery,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Delivered(usize),
    Lost(usize),
    InFlight,
}

/// One line of one actor's ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub actor: String,
    pub field: String,
    pub value: String,
    pub mismatches: Vec<Mismatch>,
    /// Whether it bears on the violation. Only an entry of the last ledgers can.
    pub is_blamed: bool,
}

/// An entry's disagreement with another. With messages in flight, many are harmless.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub why: String,
    /// The properties that such a disagreement can break.
    pub properties: &'static [&'static str],
}

/// A side is `None` where the actor has no such entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub actor: String,
    pub field: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Transcript {
    pub fn last_ledgers(&self) -> &[Entry] {
        self.ledgers.last().map_or(&[], Vec::as_slice)
    }

    /// The messages that are on their way after this many steps.
    pub fn in_flight(&self, steps: usize) -> impl Iterator<Item = &Arrow> {
        self.arrows.iter().filter(move |arrow| match arrow.delivery {
            Delivery::Delivered(end) | Delivery::Lost(end) => (arrow.sent..end).contains(&steps),
            Delivery::InFlight => arrow.sent <= steps,
        })
    }

    pub fn lost_in(&self, step: usize) -> impl Iterator<Item = &Arrow> {
        self.arrows.iter().filter(move |arrow| arrow.delivery == Delivery::Lost(step))
    }

    /// For a run that never settles, why it goes on.
    pub fn endless(&self) -> Option<String> {
        let (first, last) = (self.loop_start? + 1, self.steps.len());
        Some(match last.checked_sub(first) {
            None => "Nothing is obliged to happen after this, so it never settles.".to_owned(),
            Some(0) => format!("Step {last} can repeat for ever, so it never settles."),
            Some(_) => format!("Steps {first} to {last} can repeat for ever, so it never settles."),
        })
    }

    /// A single step is never folded, since that would save no line.
    pub fn passages(&self) -> Vec<Passage<'_>> {
        let steps = Vec::from_iter((1..).zip(&self.steps));
        let passages = steps.chunk_by(|one, next| one.1.fold == next.1.fold).map(|steps| {
            let summary = steps[0].1.fold.filter(|_| steps.len() > 1).map(|fold| match fold {
                Fold::StartUp => "bring the cluster up",
                Fold::Unrelated => "do not bear on it",
            });
            Passage { steps: steps.to_vec(), summary }
        });
        passages.collect()
    }

    /// Each flaw that acted, with the numbers of its steps. A flaw can also leave something waiting
    /// by spoiling retries, which no trace has. So if none acted then, it is all that are on.
    pub fn flaws(&self) -> BTreeMap<Flaw, Vec<usize>> {
        let mut flaws = BTreeMap::<_, Vec<_>>::new();
        for (step, number) in self.steps.iter().zip(1..) {
            step.flaws.iter().for_each(|&flaw| flaws.entry(flaw).or_default().push(number));
        }
        if flaws.is_empty() && !self.waits.is_empty() {
            let all =
                Flaw::all().filter(|flaw| self.setting.flaws.iter().any(|it| it == flaw.name()));
            flaws.extend(all.map(|flaw| (flaw, Vec::new())));
        }
        flaws
    }
}

impl Violation {
    /// A question is a rule, and the run that breaks it is its answer.
    pub fn is_answer(&self) -> bool {
        self.property == QUESTION
    }
}

impl Entry {
    /// Its disagreement that can break one of these properties.
    pub fn mismatch_in(&self, broken: &[Violation]) -> Option<&Mismatch> {
        let is_cause =
            |it: &&Mismatch| broken.iter().any(|by| it.properties.contains(&&*by.property));
        self.mismatches.iter().find(is_cause)
    }
}

impl Passage<'_> {
    /// Such as `steps 1 to 5 bring the cluster up`, if it is folded.
    pub fn folded(&self) -> Option<String> {
        let (first, last) = (self.steps.first()?.0, self.steps.last()?.0);
        Some(format!("steps {first} to {last} {}", self.summary?))
    }
}

impl Setting {
    /// Names the protocol: the reference, or the flaws that are on.
    pub fn protocol(&self) -> String {
        match self.flaws.as_slice() {
            [] => "the reference protocol".to_owned(),
            [flaw] => format!("the flaw {flaw}"),
            flaws => format!("the flaws {}", flaws.join(", ")),
        }
    }
}

impl Step {
    /// The event, and the names of what was sent. Their details show when they arrive.
    pub fn summary(&self) -> String {
        let to_one = |to: &String| {
            let sent = self.sent.iter().filter(|it| it.to == *to);
            format!("{} to {to}", sent.map(|it| it.message.name()).join(" + "))
        };
        let sent = self.sent.iter().map(|it| &it.to).unique().map(to_one).join(", ");
        if sent.is_empty() {
            return self.event.clone();
        }
        format!("{}; sends {sent}", self.event)
    }
}

impl Phrase {
    pub fn name(&self) -> &str {
        self.0.split_once('(').map_or(&self.0, |(name, _)| name)
    }
}

impl Change {
    /// The entries that differ, in the ledgers' order.
    pub fn between(before: &[Entry], after: &[Entry]) -> Vec<Change> {
        let value_in = |ledgers: &[Entry], like: &Entry| {
            let same = |entry: &&Entry| entry.actor == like.actor && entry.field == like.field;
            ledgers.iter().find(same).map(|entry| entry.value.clone())
        };
        let removed = before.iter().filter(|entry| value_in(after, entry).is_none());
        let changes = after.iter().chain(removed).map(|entry| Change {
            actor: entry.actor.clone(),
            field: entry.field.clone(),
            before: value_in(before, entry),
            after: value_in(after, entry),
        });
        changes.filter(|change| change.before != change.after).collect()
    }

    /// In words, with the actor's name unless it is the one that took the step.
    pub fn describe(&self, actor: &str) -> String {
        let owner = if self.actor == actor { String::new() } else { format!("{}'s ", self.actor) };
        let field = &self.field;
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => format!("{owner}{field}: {before} → {after}"),
            (None, Some(after)) => format!("+ {owner}{field}: {after}"),
            (before, None) => format!("- {owner}{field}: {}", before.as_deref().unwrap_or("")),
        }
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_no_detail = self.0[self.name().len()..] == *"()";
        formatter.write_str(if has_no_detail { self.name() } else { &self.0 })
    }
}

impl fmt::Display for Handler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} in {}", self.function, self.file)
    }
}

impl fmt::Display for Sent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} to {}", self.message, self.to)
    }
}

impl fmt::Display for Arrow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} from {} to {}", self.message, self.from, self.to)
    }
}
