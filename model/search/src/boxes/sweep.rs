//! The order in which boxes are expanded. It changes no result, but it decides how many boxes there are.
//!
//! A centre's *level* is one more than that of the centre from which it was first reached. The search
//! sweeps over the levels again and again, so that a centre's boxes have time to be joined. All workers
//! keep to one level at a time: one that ran ahead would expand many small boxes in place of a large one.

use reckon_workers::Round;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Time {
    /// How often the first cell has changed. A stage is finished before the next begins.
    stage: u32,
    sweep: u32,
    level: u32,
}

impl Time {
    /// For a centre that is new.
    pub fn next(self, is_next_stage: bool) -> Time {
        let level = self.level.saturating_add(1);
        match is_next_stage {
            true => Time { stage: self.stage.saturating_add(1), sweep: 0, level },
            false => Time { level, ..self },
        }
    }

    /// The first time from now on for a centre that was new at `first`.
    pub fn due_for(self, first: Time) -> Time {
        if first.stage > self.stage {
            return first.in_first_sweep();
        }
        let sweep = self.sweep.saturating_add((first.level < self.level).into());
        Time { stage: self.stage, sweep, level: first.level }
    }

    pub fn in_first_sweep(self) -> Time {
        Time { sweep: 0, ..self }
    }

    pub fn round(self) -> Round {
        Round::from(self.stage) << 64 | Round::from(self.sweep) << 32 | Round::from(self.level)
    }
}
