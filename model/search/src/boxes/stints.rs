//! How the workers go through a pass together.
//!
//! They work in *stints* of a quarter of a second. Within one, each level of a sweep is a round
//! of timely, which finds when no work and no letter is left. Then each worker tells all how it stands, and
//! all draw the same conclusion from that.

use std::time::{Duration, Instant};

use reckon_workers::{Lost, Round, Turn, Worker};
use serde::{Deserialize, Serialize};

use super::count::Counter;
use super::saving::Saver;
use super::sweep::Time;
use super::{Search, Trouble, gather, trace};
use crate::checkpoint::Checkpoint;
use crate::engine::{Ending, Pass};
use crate::graph::Tally;
use crate::memory;
use crate::report::Stop;

const STINT: Duration = Duration::from_millis(250);

/// Of one worker, or of all together.
#[derive(Default, Serialize, Deserialize)]
struct Standing {
    has_work: bool,
    /// With the worker that found it.
    trouble: Option<(Trouble, usize)>,
    stop: Option<Stop>,
    wants_save: bool,
    states: u64,
    centres: u64,
    /// Each process's first worker gives that of the process.
    memory: u64,
    tally: Tally,
}

impl Standing {
    fn and(mut self, other: Standing) -> Standing {
        self.tally.add(&other.tally);
        Standing {
            has_work: self.has_work || other.has_work,
            trouble: self.trouble.into_iter().chain(other.trouble).min(),
            stop: self.stop.or(other.stop),
            wants_save: self.wants_save || other.wants_save,
            states: self.states.saturating_add(other.states),
            centres: self.centres + other.centres,
            memory: self.memory + other.memory,
            tally: self.tally,
        }
    }

    /// A deadlock may only be the consequence of a violation, so it ends nothing.
    fn goes_on(&self) -> bool {
        self.has_work
            && self.stop.is_none()
            && self.trouble.is_none_or(|it| it.0 == Trouble::Deadlock)
    }
}

impl Search<'_> {
    /// Also gives the number of centres, if the search has finished.
    pub(super) fn pass(
        &mut self,
        worker: &mut Worker,
        checkpoint: Option<&Checkpoint>,
    ) -> Result<(Pass, Option<u64>), Lost> {
        let resumed = checkpoint.filter(|it| it.parts() > 0);
        if let Some(checkpoint) = resumed {
            self.earlier = checkpoint.tally();
            self.load(checkpoint, worker)?;
        }
        let initial = self.sets.initial();
        if self.post.owner(initial[0]) == worker.index() {
            self.keep(initial, None, Time::default());
        }
        let mut all = self.confer(worker, self.store.fewest_states(), false)?;
        let mut saver = checkpoint.map(Saver::new);
        while all.goes_on() {
            self.stint(worker)?;
            let is_due = saver.as_ref().is_some_and(|it| it.is_due(self.watch.elapsed()));
            all = self.confer(worker, self.store.fewest_states(), is_due)?;
            if let Some(saver) = saver.as_mut().filter(|_| all.wants_save || !all.goes_on()) {
                saver.save(self, worker, all.tally.clone())?;
                all = self.confer(worker, self.store.fewest_states(), false)?;
            }
        }
        if all.trouble.is_none() && all.stop.is_none() {
            let states = self.count(worker)?;
            all = self.confer(worker, states, false)?;
        }
        let ending = match (all.trouble, all.stop) {
            // What was saved does not say how it was reached.
            (Some(_), _) if self.sets.symmetric || resumed.is_some() => Ending::Suspect(0),
            (Some((_, finder)), _) => trace::ending(self, worker, finder)?,
            (None, Some(stop)) => Ending::Cut { stop, clean: 0, seen: None },
            (None, None) => Ending::Exhausted,
        };
        let centres = matches!(ending, Ending::Exhausted).then_some(all.centres);
        let tally = Tally { transitions: all.states.saturating_sub(1), ..all.tally };
        Ok((Pass { ending, states: all.states, depth: 0, tally }, centres))
    }

    fn stint(&mut self, worker: &mut Worker) -> Result<(), Lost> {
        let (end, is_alone) = (Instant::now() + STINT, worker.count() == 1);
        let (mut has_expanded, mut is_over) = (false, false);
        worker.rounds(&mut |round, letters| {
            for letter in &letters {
                for ((parent, time), sets) in self.post.open(letter) {
                    self.keep(sets, Some(parent), time);
                }
            }
            loop {
                // One box at least, however slow the machine.
                is_over |= self.must_halt() || (has_expanded && Instant::now() >= end);
                if is_over || !self.expand_next(if is_alone { Round::MAX } else { round }) {
                    break;
                }
                has_expanded = true;
            }
            Turn {
                letters: self.post.letters(),
                wake: self.store.next_round().filter(|_| !is_over),
            }
        })
    }

    /// In rounds too, since a worker that is silent for long is given up.
    fn count(&mut self, worker: &mut Worker) -> Result<u64, Lost> {
        let mut states = 0;
        let mut centres = self.store.by_centre().take_while(|_| self.watch.poll_again());
        worker.rounds(&mut |round, _| {
            let (counter, pause) = (Counter::new(self.sets), Instant::now() + STINT);
            let is_paused = centres.any(|boxes| {
                states += counter.classes(&boxes);
                Instant::now() >= pause
            });
            Turn { letters: Vec::new(), wake: is_paused.then_some(round) }
        })?;
        Ok(states.try_into().unwrap_or(u64::MAX))
    }

    fn confer(
        &mut self,
        worker: &mut Worker,
        states: u64,
        wants_save: bool,
    ) -> Result<Standing, Lost> {
        let mut tally = self.judging.tally();
        [&self.moves.tasks.tally(), &self.earlier].into_iter().for_each(|it| tally.add(it));
        let is_elsewhere = worker.index() > 0 && worker.index().is_multiple_of(self.post.threads);
        let ours = Standing {
            has_work: self.store.next_round().is_some(),
            trouble: self.trouble.map(|it| (it.0, worker.index())),
            stop: self.watch.reason(),
            wants_save,
            states,
            centres: self.store.centres(),
            memory: is_elsewhere.then(memory::resident).flatten().unwrap_or(0),
            tally,
        };
        let all = gather(worker, &ours)?.into_iter().fold(Standing::default(), Standing::and);
        self.states_elsewhere = all.states - states;
        self.watch.note_memory_elsewhere(all.memory);
        all.stop.iter().for_each(|stop| self.watch.stop(stop.clone()));
        if all.has_work {
            self.watch.poll(all.states, 0);
        }
        Ok(all)
    }
}
