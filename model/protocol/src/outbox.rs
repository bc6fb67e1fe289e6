//! What a step hands back to its host.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The results of one step.
#[derive(Clone, Debug)]
pub struct Outbox<E> {
    /// The host finishes each effect before it begins the next, and may crash between any two.
    pub effects: Vec<E>,
    /// The handler branches that the step took. Proofs record which ones a search reaches.
    pub outcomes: Vec<Outcome>,
    /// The first assumption that the step found broken. Mesos would abort here.
    pub failure: Option<FailedCheck>,
    /// How many alternatives each tie of an allocation cycle had, so that a search can try them all.
    pub ties: Vec<usize>,
}

impl<E> Default for Outbox<E> {
    fn default() -> Self {
        Self { effects: Vec::new(), outcomes: Vec::new(), failure: None, ties: Vec::new() }
    }
}

impl<E> Outbox<E> {
    pub fn push(&mut self, effect: E) {
        self.effects.push(effect);
    }

    pub fn note(&mut self, outcome: impl Into<Outcome>) {
        self.outcomes.push(outcome.into());
    }

    /// For a flaw that takes back what a branch did.
    pub(crate) fn unnote(&mut self, outcome: impl Into<Outcome>) {
        let outcome = outcome.into();
        self.outcomes.retain(|it| *it != outcome);
    }

    pub(crate) fn append(&mut self, later: Self) {
        let Self { effects, outcomes, failure, ties } = later;
        self.effects.extend(effects);
        self.outcomes.extend(outcomes);
        self.ties.extend(ties);
        self.failure = self.failure.take().or(failure);
    }

    /// Records how a handler ended.
    pub fn finish(&mut self, result: Result) {
        self.failure = self.failure.take().or(result.err());
    }
}

/// A broken assumption of our own. A peer's bad input is never one: it gets a refusal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FailedCheck(pub String);

/// What handlers return. Under this name, cargo-mutants knows to replace a handler with `Ok(())`.
pub type Result<T = (), E = FailedCheck> = std::result::Result<T, E>;

impl<E: std::error::Error> From<E> for FailedCheck {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for FailedCheck {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Ends the handler with a failed check unless the condition holds.
#[macro_export]
macro_rules! check {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::outbox::FailedCheck(format!($($message)+)));
        }
    };
}

/// One branch of one handler. It prints as `master/launch-accepted`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Outcome {
    pub actor: &'static str,
    pub variant: &'static str,
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/", self.actor)?;
        for (index, letter) in self.variant.chars().enumerate() {
            if index > 0 && letter.is_ascii_uppercase() {
                formatter.write_str("-")?;
            }
            write!(formatter, "{}", letter.to_ascii_lowercase())?;
        }
        Ok(())
    }
}

/// Declares an actor's `Outcome` enum, with the list `Outcome::ALL`.
#[macro_export]
macro_rules! outcomes {
    ($actor:literal: $($variant:ident),+ $(,)?) => {
        /// The branches of this actor's handlers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Outcome {
            $($variant),+
        }

        impl Outcome {
            pub const ALL: &[$crate::outbox::Outcome] =
                &[$($crate::outbox::Outcome { actor: $actor, variant: stringify!($variant) }),+];
        }

        impl From<Outcome> for $crate::outbox::Outcome {
            fn from(outcome: Outcome) -> Self {
                Outcome::ALL[outcome as usize]
            }
        }
    };
}
