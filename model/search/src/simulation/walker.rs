//! One run over plain states. It remembers nothing of other runs, so its memory is bounded.

use std::sync::Arc;

use super::Ground;
use crate::graph::Tally;
use crate::mix::Random;
use crate::property::{PropertySet, sort_verdicts};
use crate::state::{Move, State, Transition};
use crate::system::{Cell, Check, System};

/// A transition, with the input of its move before any blanks were filled.
pub(super) struct Taken<S: System> {
    pub input: S::Message,
    pub transition: Transition<S>,
}

/// Runs share their beginnings while one is shrunk.
pub(super) type Run<S> = Vec<Arc<Taken<S>>>;

/// How eager each cell is in one walk. With equal odds, every budget would be spent in the first
/// steps and no queue would ever lag, so each walk draws its own.
pub(super) struct Pace {
    cells: Vec<usize>,
    /// How much likelier a fair move is than an unfair one.
    patience: usize,
}

impl Pace {
    pub fn new(cells: usize, random: &mut Random) -> Self {
        let spread = 1 + random.below(6);
        let cells = (0..cells).map(|_| 1 << random.below(spread)).collect();
        Pace { cells, patience: 1 << random.below(6) }
    }
}

pub(super) struct Walker<'a, S: System> {
    ground: &'a Ground<'a, S>,
    initial: State<S>,
    pub run: Run<S>,
    pub tally: Tally,
    /// For each cell, kept until it changes.
    moves: Vec<Option<Vec<Move<S>>>>,
    facts: Vec<Option<Vec<S::Fact>>>,
    /// The cells that the last step changed. `None` stands for all.
    changed: Option<Vec<Cell>>,
}

impl<'a, S: System> Walker<'a, S> {
    pub fn new(ground: &'a Ground<'a, S>) -> Self {
        Walker::after(ground, Vec::new())
    }

    pub fn after(ground: &'a Ground<'a, S>, run: Run<S>) -> Self {
        let initial = State::initial(ground.system);
        let moves = initial.cells().map(|_| None).collect();
        let facts = initial.cells().map(|_| None).collect();
        Walker { ground, initial, run, tally: Tally::default(), moves, facts, changed: None }
    }

    pub fn state(&self) -> &State<S> {
        self.run.last().map_or(&self.initial, |taken| &taken.transition.state)
    }

    fn facts(&mut self) -> Vec<S::Fact> {
        let state = self.run.last().map_or(&self.initial, |taken| &taken.transition.state);
        let mut all = Vec::new();
        for (cell, known) in state.cells().zip(&mut self.facts) {
            all.extend_from_slice(known.get_or_insert_with(|| {
                let mut facts = Vec::new();
                self.ground.system.facts(cell, state.content(cell), &mut facts);
                facts
            }));
        }
        all
    }

    /// Which of these properties the last step and state violate.
    pub fn judge(&mut self, selected: &PropertySet) -> PropertySet {
        let facts = self.facts();
        let Ground { system, judge, binding, .. } = self.ground;
        let wanted = |check: &Check<S::Check>| {
            let mut reads = check.cells.iter().chain(&check.views);
            selected.contains(&check.property)
                && (check.gated
                    || judge.properties[check.property].kind.waits_for_quiescence()
                    || self
                        .changed
                        .as_ref()
                        .is_none_or(|cells| reads.any(|cell| cells.contains(cell))))
        };
        let step = self.run.last().map(|taken| &taken.transition.step);
        let verdicts = judge.verdicts_of(system, step, self.state(), &facts, wanted);
        &sort_verdicts(verdicts.iter().enumerate(), binding, &mut self.tally.held) & selected
    }

    /// Takes a random step, if there is one.
    pub fn wander(&mut self, pace: &Pace, random: &mut Random) -> bool {
        let (system, facts) = (self.ground.system, self.facts());
        let state = self.state().clone();
        let mut options = Vec::new();
        for ((cell, known), eagerness) in state.cells().zip(&mut self.moves).zip(&pace.cells) {
            let moves = &*known.get_or_insert_with(|| state.moves(system, cell));
            // A cell with many unfair moves is no more eager than one with few.
            let unfair = moves.iter().filter(|start| !start.fair).count();
            let weight =
                |fair| if fair { 1024 * pace.patience } else { 1024usize.div_ceil(unfair) };
            options.extend(moves.iter().map(|start| (start, eagerness * weight(start.fair))));
        }
        while !options.is_empty() {
            let (start, _) = options.swap_remove(draw(&options, random));
            let mut transitions = state.take(system, start, &facts);
            if !transitions.is_empty() {
                let transition = transitions.swap_remove(random.below(transitions.len()));
                let input = start.input.clone();
                self.take(Taken { input, transition });
                return true;
            }
        }
        false
    }

    /// Takes the step most like one of another run, if there is any. Unless `loosely`, it must go
    /// the same way, as its note tells.
    pub fn imitate(&mut self, model: &Taken<S>, loosely: bool) -> bool {
        let (system, facts, step) = (self.ground.system, self.facts(), &model.transition.step);
        let moves = self.state().moves(system, step.source);
        // Without earlier steps a queue holds other messages, and its next will have to do.
        let next_queued = moves.first().filter(|_| matches!(step.source, Cell::Channel(_)));
        let Some(start) = moves.iter().find(|start| start.input == model.input).or(next_queued)
        else {
            return false;
        };
        let unlikeness = |transition: &Transition<S>| {
            let parts = || transition.step.parts.iter().zip(&step.parts);
            (
                parts().filter(|(ours, theirs)| ours.note != theirs.note).count(),
                parts().filter(|(ours, theirs)| ours.sends != theirs.sends).count(),
                parts().filter(|(ours, theirs)| ours.variant != theirs.variant).count(),
            )
        };
        let transitions = self.state().take(system, start, &facts);
        let alike = transitions.into_iter().filter(|it| loosely || unlikeness(it).0 == 0);
        let Some(transition) = alike.min_by_key(unlikeness) else { return false };
        self.take(Taken { input: start.input.clone(), transition });
        true
    }

    fn take(&mut self, taken: Taken<S>) {
        let (old, new) = (self.state(), &taken.transition.state);
        let nodes = old.nodes.iter().zip(&new.nodes).map(|(old, new)| Arc::ptr_eq(old, new));
        let channels =
            old.channels.iter().zip(&new.channels).map(|(old, new)| Arc::ptr_eq(old, new));
        let cells = old.cells().enumerate().zip(nodes.chain(channels));
        let changed: Vec<_> = cells.filter(|(_, same)| !same).map(|(cell, _)| cell).collect();
        for &(slot, _) in &changed {
            (self.moves[slot], self.facts[slot]) = (None, None);
        }
        self.changed = Some(changed.into_iter().map(|(_, cell)| cell).collect());
        self.tally.transitions += 1;
        self.tally
            .outcomes
            .extend(taken.transition.step.parts.iter().flat_map(|part| &part.outcomes));
        self.run.push(Arc::new(taken));
    }
}

fn draw<T>(options: &[(T, usize)], random: &mut Random) -> usize {
    let mut left = random.below(options.iter().map(|(_, weight)| weight).sum());
    let passed = options
        .iter()
        .take_while(|(_, weight)| left.checked_sub(*weight).inspect(|&rest| left = rest).is_some());
    passed.count()
}
