//! Making a failed walk short enough to read.

use std::time::Duration;

use super::Ground;
use super::walker::{Run, Taken, Walker};
use crate::property::{PropertyId, PropertySet};
use crate::system::{Cell, System};
use crate::watch::Watch;

/// Leaves out steps for as long as the property is still violated. The result is a real run, but
/// need not be the shortest. It may take as long again as the simulation's timeout.
pub(super) fn shrink<S: System>(
    ground: &Ground<'_, S>,
    property: PropertyId,
    is_stuck: bool,
    run: Run<S>,
    watch: &Watch,
) -> Run<S> {
    let deadline = watch.options.timeout.map(|timeout| timeout.saturating_add(watch.elapsed()));
    let (causes, property) = (causes(&run), PropertySet::from([property]));
    let mut shrinker =
        Shrinker { ground, property, is_stuck, run, causes, loosely: false, watch, deadline };
    loop {
        let before = shrinker.run.len();
        for loosely in [false, true] {
            shrinker.loosely = loosely;
            shrinker.drop_cells();
            shrinker.drop_stretches();
        }
        if shrinker.run.len() == before {
            shrinker.drop_pairs();
        }
        if shrinker.run.len() == before {
            return shrinker.run;
        }
    }
}

/// Trying every pair of steps takes cubic time, so it waits until a run is this short.
const PAIRS_BELOW: usize = 60;

struct Shrinker<'a, S: System> {
    ground: &'a Ground<'a, S>,
    property: PropertySet,
    /// Whether the run violates it by ending in a deadlock.
    is_stuck: bool,
    run: Run<S>,
    causes: Vec<Option<usize>>,
    /// If not, a delivery goes with the step that sent its message. That keeps each queue's lag,
    /// and so keeps a race. If so, it delivers whatever is next, which can make others needless.
    loosely: bool,
    watch: &'a Watch,
    deadline: Option<Duration>,
}

/// For each delivery, the step that sent its message.
fn causes<S: System>(run: &Run<S>) -> Vec<Option<usize>> {
    let mut queued: Vec<(usize, &(Cell, S::Message))> = Vec::new();
    let cause = |index: usize| {
        let Taken { input, transition } = &*run[index];
        let is_it = |(_, (to, sent)): &(usize, &(Cell, S::Message))| {
            *to == transition.step.source && sent == input
        };
        let cause = queued.iter().position(is_it).map(|position| queued.remove(position).0);
        let sends = transition.step.parts.iter().flat_map(|part| &part.sends);
        queued.extend(sends.filter(|it| matches!(it.0, Cell::Channel(_))).map(|it| (index, it)));
        cause
    };
    (0..run.len()).map(cause).collect()
}

impl<S: System> Shrinker<'_, S> {
    /// Tries the run without all that one cell starts.
    fn drop_cells(&mut self) {
        let mut cells: Vec<Cell> =
            self.run.iter().map(|taken| taken.transition.step.source).collect();
        cells.sort();
        cells.dedup();
        for cell in cells {
            self.try_without(|_, taken| taken.transition.step.source == cell);
        }
    }

    /// From the end, since fewer steps depend on a late one.
    fn drop_stretches(&mut self) {
        let mut length = self.run.len().next_power_of_two() / 2;
        while length > 0 {
            let mut end = self.run.len().saturating_sub(1);
            while end > 0 {
                let start = end.saturating_sub(length);
                self.try_without(|index, _| (start..end).contains(&index));
                end = start.min(self.run.len().saturating_sub(1));
            }
            length /= 2;
        }
    }

    /// Some steps can only go together, such as an offer and its refusal.
    fn drop_pairs(&mut self) {
        if self.run.len() < PAIRS_BELOW {
            for second in (1..self.run.len()).rev() {
                (0..second)
                    .any(|first| self.try_without(|index, _| index == first || index == second));
            }
        }
    }

    /// Keeps the run without some steps if it still fails, and no other property fails sooner.
    fn try_without(&mut self, dropped: impl Fn(usize, &Taken<S>) -> bool) -> bool {
        let dropped: Vec<_> = (0..self.run.len()).map(|at| dropped(at, &self.run[at])).collect();
        let Some(first) = dropped.iter().position(|&it| it) else { return false };
        // Most tries fail, and one property is far cheaper to judge than all.
        let shorter = (self.watch.may_linger(self.deadline))
            .then(|| self.replay(first, &dropped, &self.property))
            .flatten()
            .and_then(|_| self.replay(first, &dropped, &self.ground.selected));
        let Some(run) = shorter else { return false };
        (self.causes, self.run) = (causes(&run), run);
        true
    }

    /// Takes the steps that are left, as far as they are still possible, up to the first violation
    /// of a `judged` property. Returns the run if that is of ours.
    fn replay(&self, first: usize, dropped: &[bool], judged: &PropertySet) -> Option<Run<S>> {
        let mut walker = Walker::after(self.ground, self.run[..first].to_vec());
        // Where each step of the old run is in the new.
        let mut places: Vec<_> = (0..self.run.len()).map(|at| (at < first).then_some(at)).collect();
        for (index, taken) in self.run.iter().enumerate().skip(first) {
            let sends_here = |place: usize| {
                let mut sends =
                    walker.run[place].transition.step.parts.iter().flat_map(|it| &it.sends);
                sends.any(|(to, _)| *to == taken.transition.step.source)
            };
            let has_cause = self.causes[index].is_none_or(|it| places[it].is_some_and(sends_here));
            if dropped[index]
                || !(has_cause || self.loosely)
                || !walker.imitate(taken, self.loosely)
            {
                continue;
            }
            places[index] = Some(walker.run.len() - 1);
            let violated = walker.judge(judged);
            if !violated.is_empty() {
                return (!self.is_stuck && self.property.is_subset(&violated))
                    .then_some(walker.run);
            }
        }
        let Ground { system, judge, .. } = self.ground;
        let is_broken = |&it: &PropertyId| judge.is_stuck(system, it, walker.state());
        (self.is_stuck && self.property.iter().all(is_broken)).then_some(walker.run)
    }
}
