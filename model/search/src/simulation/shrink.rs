//! Making a failed walk short enough to read.

use std::time::Duration;

use super::Ground;
use super::walker::{Taken, Walker};
use crate::property::PropertyId;
use crate::system::{Cell, System};
use crate::watch::Watch;

/// Leaves out steps for as long as the property is still violated. The result is a real run, but
/// need not be the shortest. It may take as long again as the simulation's timeout.
pub(super) fn shrink<S: System>(
    ground: &Ground<'_, S>,
    property: PropertyId,
    run: Vec<Taken<S>>,
    watch: &Watch,
) -> Vec<Taken<S>> {
    let deadline = watch.options.timeout.map(|timeout| timeout.saturating_add(watch.elapsed()));
    let mut shrinker = Shrinker { ground, property, run, watch, deadline };
    loop {
        let before = shrinker.run.len();
        shrinker.drop_cells();
        shrinker.drop_stretches();
        shrinker.drop_pairs();
        if shrinker.run.len() == before {
            return shrinker.run;
        }
    }
}

/// Trying every pair of steps takes cubic time, so it waits until a run is this short.
const PAIRS_BELOW: usize = 60;

struct Shrinker<'a, S: System> {
    ground: &'a Ground<'a, S>,
    property: PropertyId,
    run: Vec<Taken<S>>,
    watch: &'a Watch,
    deadline: Option<Duration>,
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

    fn drop_stretches(&mut self) {
        let mut length = self.run.len().next_power_of_two() / 2;
        while length > 0 {
            let mut start = 0;
            while start < self.run.len() {
                if !self.try_without(|index, _| (start..start + length).contains(&index)) {
                    start += length;
                }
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

    /// Replays the other steps as far as they are still possible, and keeps the result if it fails.
    fn try_without(&mut self, dropped: impl Fn(usize, &Taken<S>) -> bool) -> bool {
        let first = self.run.iter().enumerate().position(|(index, taken)| dropped(index, taken));
        let Some(first) = first.filter(|_| self.watch.may_linger(self.deadline)) else {
            return false;
        };
        let mut walker = Walker::after(self.ground, self.run[..first].to_vec());
        for (index, taken) in self.run.iter().enumerate().skip(first) {
            if dropped(index, taken) || !walker.imitate(taken) {
                continue;
            }
            match walker.judge() {
                0 => {}
                violated if violated >> self.property & 1 == 0 => return false,
                _ => {
                    self.run = walker.run;
                    return true;
                }
            }
        }
        false
    }
}
