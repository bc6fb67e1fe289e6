//! What a proof records of the events.
//!
//! A pair's first event is read from what the client remembers anyway, so it adds no state.

use std::fmt;

use reckon_protocol::messages::Reason;

use super::kinds::KINDS;
use super::{EventKind, Observation, ReasonKind};

/// An event that occurs, or one that a client hears next about a subject after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Behaviour {
    pub(super) after: Option<EventKind>,
    pub(super) kind: EventKind,
    pub(super) reason: Option<ReasonKind>,
}

impl Observation {
    pub fn behaviours(&self) -> impl Iterator<Item = Behaviour> {
        let earlier = self.about.iter().flat_map(|about| about.after.iter().copied().map(Some));
        let all = [None].into_iter().chain(earlier).filter(|_| self.kind.is_outward());
        all.map(|after| Behaviour { after, kind: self.kind, reason: self.reason })
    }
}

/// The number of events: each kind with no reason, and then each status with each reason.
fn events() -> usize {
    KINDS.outward + KINDS.statuses * Reason::NAMES.len()
}

impl Behaviour {
    /// Small, and the same in every process of one build.
    pub fn number(self) -> usize {
        let with = |ReasonKind(reason)| KINDS.outward + reason * KINDS.statuses;
        self.after.map_or(0, |it| it.0 + 1) * events() + self.reason.map_or(0, with) + self.kind.0
    }

    pub fn numbered(number: usize) -> Self {
        let (after, event) = ((number / events()).checked_sub(1), number % events());
        let (kind, reason) = match event.checked_sub(KINDS.outward) {
            None => (event, None),
            Some(rest) => (rest % KINDS.statuses, Some(ReasonKind(rest / KINDS.statuses))),
        };
        Self { after: after.map(EventKind), kind: EventKind(kind), reason }
    }

    /// The words of a pattern that matches just where the behaviour with these words occurs.
    pub fn question(words: &str) -> String {
        let is_bare = |kind: EventKind| kind.is_status() && words.ends_with(kind.name());
        let reason = if EventKind::all().any(is_bare) { " because none" } else { "" };
        format!("{words}{reason}")
    }
}

impl fmt::Display for Behaviour {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.after.iter().try_for_each(|after| write!(formatter, "{} -> ", after.name()))?;
        formatter.write_str(self.kind.name())?;
        self.reason.iter().try_for_each(|reason| write!(formatter, " because {}", reason.name()))
    }
}
