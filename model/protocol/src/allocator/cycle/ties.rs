//! Ties, for an allocator that counts no grants.

use crate::allocator::{Allocator, Effect, Input, Ties};
use crate::ids::AgentId;
use crate::outbox::Outbox;

/// Reads a script of choices, and notes how many alternatives each tie had.
pub(super) struct TieBreaker<'a> {
    script: &'a Ties,
    alternatives: Vec<usize>,
}

impl<'a> TieBreaker<'a> {
    pub fn new(script: &'a Ties) -> Self {
        Self { script, alternatives: Vec::new() }
    }

    pub fn choose(&mut self, alternatives: usize) -> usize {
        let choice = self.script.0.get(self.alternatives.len()).copied();
        self.alternatives.push(alternatives);
        choice.filter(|&choice| choice < alternatives).unwrap_or(0)
    }

    pub fn into_alternatives(self) -> Vec<usize> {
        self.alternatives
    }
}

/// One way that a cycle can go: what `Input::Cycle` does with these ties.
#[derive(Clone, Debug)]
pub struct PossibleCycle {
    pub ties: Ties,
    pub next: Allocator,
    pub out: Outbox<Effect>,
}

impl Allocator {
    /// Every distinct result of a cycle over `agents` in this order, however ties are broken.
    /// There is at least one, though it may grant nothing. Grants in another order are another
    /// result, since the master's queue keeps that order.
    pub fn possible_cycles(
        &self,
        agents: &[AgentId],
        step: impl Fn(&mut Self, Input, &mut Outbox<Effect>),
    ) -> Vec<PossibleCycle> {
        let mut found: Vec<PossibleCycle> = Vec::new();
        let mut script = Some(Ties::default());
        while let Some(ties) = script {
            let (mut next, mut out) = (self.clone(), Outbox::default());
            step(&mut next, Input::Cycle { agents: agents.to_vec(), ties: ties.clone() }, &mut out);
            script = following(&ties, &out.ties);
            if !found.iter().any(|other| is_same(&other.out, &out)) {
                found.push(PossibleCycle { ties, next, out });
            }
        }
        found
    }
}

fn is_same(a: &Outbox<Effect>, b: &Outbox<Effect>) -> bool {
    let have_same_outcomes = a.outcomes.len() == b.outcomes.len()
        && a.outcomes.iter().all(|outcome| b.outcomes.contains(outcome));
    a.effects == b.effects && a.failure == b.failure && have_same_outcomes
}

/// The next script, as on an odometer: raises the last choice that can be, and drops the rest.
fn following(ties: &Ties, alternatives: &[usize]) -> Option<Ties> {
    let mut choices = ties.0.clone();
    choices.resize(alternatives.len(), 0);
    let last = (0..choices.len()).rfind(|&tie| choices[tie] + 1 < alternatives[tie])?;
    choices.truncate(last + 1);
    choices[last] += 1;
    Some(Ties(choices))
}
