//! Runs many searches, the smallest first, so that a violation shows early.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use reckon_search::{Conclusion, Progress};

use crate::run::{Run, Subject};
use crate::searcher::{Searcher, Slot};

/// Searches of more states are run two at a time, since each may take gigabytes.
const LARGE: u64 = 1_000_000;
/// How far a search may outgrow twice its record, once the protocol is known to be broken.
const SLACK: u64 = 200_000;

pub struct Job {
    pub subject: Subject,
    /// Whether each of the subject's properties should fail.
    pub is_find: bool,
    /// The states in its scenario's record.
    pub recorded: Option<u64>,
    /// The limit on states for a member that has no proof yet.
    pub trial: Option<u64>,
}

type OnViolation<'a> = &'a (dyn Fn(&Run) + Sync);

struct Scheduler<'a> {
    searcher: &'a Searcher,
    jobs: &'a [Job],
    stops_at_failure: bool,
    on_violation: OnViolation<'a>,
    runs: Mutex<Vec<(usize, Run)>>,
    cutoff: Arc<Cutoff>,
}

struct Cutoff {
    /// The least depth at which a proof has failed.
    broken_at: AtomicUsize,
    stop_all: AtomicBool,
}

/// Each job that was run, in the jobs' order.
pub fn run<'a>(
    searcher: &Searcher,
    jobs: &'a [Job],
    stops_at_failure: bool,
    on_violation: OnViolation,
) -> Vec<(&'a Job, Run)> {
    let cutoff = Arc::new(Cutoff { broken_at: usize::MAX.into(), stop_all: false.into() });
    let runs = Mutex::default();
    let scheduler = Scheduler { searcher, jobs, stops_at_failure, on_violation, runs, cutoff };
    let mut queue: Vec<usize> = (0..jobs.len()).collect();
    queue.sort_by_key(|&index| jobs[index].size());
    let (small, large) = queue.split_at(queue.partition_point(|&it| jobs[it].size() <= LARGE));
    scheduler.side_by_side(small, searcher.threads());
    scheduler.side_by_side(large, searcher.threads().min(2));
    searcher.wipe();
    let mut runs = scheduler.runs.into_inner().unwrap();
    runs.sort_by_key(|(index, _)| *index);
    runs.into_iter().map(|(index, run)| (&jobs[index], run)).collect()
}

impl Job {
    /// A guess at its states. A find ends early.
    fn size(&self) -> u64 {
        let unrecorded = if self.subject.source.scenario.deep { u64::MAX } else { LARGE };
        self.recorded.or(self.trial).unwrap_or(unrecorded) / if self.is_find { 4 } else { 1 }
    }
}

impl Scheduler<'_> {
    fn side_by_side(&self, queue: &[usize], most: usize) {
        self.searcher.side_by_side(queue, most, |&index, slot| self.take(index, slot.threads));
    }

    fn take(&self, index: usize, threads: Option<usize>) {
        if self.cutoff.stop_all.load(Relaxed) {
            return;
        }
        let (job, cutoff) = (&self.jobs[index], self.cutoff.clone());
        // A broken protocol may have no end of states. A search is kept for as long as it could
        // find a shorter trace, so the one that is shown does not depend on timing.
        let room = job.recorded.unwrap_or(0).saturating_mul(2).saturating_add(SLACK);
        let give_up = move |progress: &Progress| {
            // Boxes have no depth, and no shortest trace to offer.
            let depth = if progress.depth == 0 { usize::MAX } else { progress.depth };
            cutoff.stop_all.load(Relaxed)
                || (progress.states > room
                    && depth > cutoff.broken_at.load(Relaxed).saturating_add(1))
        };
        let prefix = format!("[{}/{}] ", self.runs.lock().unwrap().len() + 1, self.jobs.len());
        let slot =
            Slot { threads, max_states: job.trial, prefix, give_up: Some(Arc::new(give_up)) };
        let search = if job.is_find { Searcher::search_each } else { Searcher::search };
        let run = search(self.searcher, &job.subject, &slot);
        let is_broken = !job.is_find && run.report.conclusion == Conclusion::Violated;
        if is_broken {
            self.cutoff.broken_at.fetch_min(run.report.depth, Relaxed);
            (self.on_violation)(&run);
        }
        if self.stops_at_failure && (is_broken || !run.missed_witnesses().is_empty()) {
            self.cutoff.stop_all.store(true, Relaxed);
        }
        self.runs.lock().unwrap().push((index, run));
    }
}
