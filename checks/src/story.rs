//! A run of the cluster as plain data and plain words. Every rendering starts from this.

use std::fmt;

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
pub struct Story {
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
    pub broken: Vec<Broken>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Broken {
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
}

/// A message in words. It prints as `Rescind(offer-1.1.0)`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Phrase {
    pub name: String,
    pub detail: String,
}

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
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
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
    pub disputes: Vec<Dispute>,
}

/// An entry's disagreement with another. With messages in flight, many are harmless.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispute {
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

impl Story {
    pub fn last_ledgers(&self) -> &[Entry] {
        self.ledgers.last().map_or(&[], Vec::as_slice)
    }

    /// The messages that are on their way after this many steps.
    pub fn in_flight(&self, steps: usize) -> impl Iterator<Item = &Arrow> {
        self.arrows.iter().filter(move |arrow| match arrow.fate {
            Fate::Delivered(end) | Fate::Lost(end) => (arrow.sent..end).contains(&steps),
            Fate::InFlight => arrow.sent <= steps,
        })
    }

    pub fn lost_in(&self, step: usize) -> impl Iterator<Item = &Arrow> {
        self.arrows.iter().filter(move |arrow| arrow.fate == Fate::Lost(step))
    }

    /// The entry's part in what is broken at the end, if it has one.
    pub fn blame<'a>(&self, entry: &'a Entry) -> Option<&'a Dispute> {
        entry.disputes.iter().find(|dispute| {
            self.broken.iter().any(|broken| dispute.properties.contains(&&*broken.property))
        })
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
        let mut receivers: Vec<(&str, Vec<&str>)> = Vec::new();
        for Sent { to, message } in &self.sent {
            match receivers.iter_mut().find(|(receiver, _)| receiver == to) {
                Some((_, names)) => names.push(&message.name),
                None => receivers.push((to, vec![&message.name])),
            }
        }
        let to_one = |(to, names): &(&str, Vec<&str>)| format!("{} to {to}", names.join(" + "));
        let sent: Vec<String> = receivers.iter().map(to_one).collect();
        if sent.is_empty() {
            return self.event.clone();
        }
        format!("{}; sends {}", self.event, sent.join(", "))
    }
}

impl Phrase {
    pub fn new(name: &str, detail: impl fmt::Display) -> Self {
        Self { name: name.to_owned(), detail: detail.to_string() }
    }

    pub fn bare(name: &str) -> Self {
        Self::new(name, "")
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
    pub fn told_by(&self, actor: &str) -> String {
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
        match self.detail.as_str() {
            "" => formatter.write_str(&self.name),
            detail => write!(formatter, "{}({detail})", self.name),
        }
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
