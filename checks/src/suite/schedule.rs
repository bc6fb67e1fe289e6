//! Runs many searches: the small ones side by side, and each large one on all the cores.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use reckon_search::{Conclusion, Progress};

use crate::run::{Run, Subject};
use crate::searcher::{Searcher, Slot};

/// A search of more states gains more from threads of its own than it loses to their start.
const LARGE: u64 = 1_000_000;
/// How far a search may outgrow twice its record, once the protocol is known to be broken.
const SLACK: u64 = 200_000;

pub struct Job {
    pub subject: Subject,
    /// Whether each of the subject's properties should fail.
    pub is_find: bool,
    /// The states in its scenario's record.
    pub recorded: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// So that no core idles at the end.
    LargestFirst,
    /// So that a failure shows early. Nothing is searched after it.
    SmallestUntilFailure,
}

struct Scheduler<'a> {
    searcher: &'a Searcher,
    jobs: &'a [Job],
    order: Order,
    runs: Mutex<Vec<(usize, Run)>>,
    cutoff: Arc<Cutoff>,
}

struct Cutoff {
    /// The least depth at which a proof has failed.
    broken_at: AtomicUsize,
    stop_all: AtomicBool,
}

/// Each job that was run, in the jobs' order.
pub fn run<'a>(searcher: &Searcher, jobs: &'a [Job], order: Order) -> Vec<(&'a Job, Run)> {
    let cutoff = Arc::new(Cutoff { broken_at: usize::MAX.into(), stop_all: false.into() });
    let scheduler = Scheduler { searcher, jobs, order, runs: Mutex::default(), cutoff };
    let mut queue: Vec<usize> = (0..jobs.len()).collect();
    queue.sort_by_key(|&index| jobs[index].size());
    let large = queue.split_off(queue.partition_point(|&index| jobs[index].size() <= LARGE));
    if order == Order::SmallestUntilFailure {
        queue.reverse();
    }
    let (workers, queue) = (searcher.threads().min(queue.len()), Mutex::new(queue));
    let next = || queue.lock().unwrap().pop();
    std::thread::scope(|scope| {
        for _ in 0..workers {
            let threads = searcher.threads() / workers;
            let (scheduler, next) = (&scheduler, &next);
            scope
                .spawn(move || std::iter::from_fn(next).for_each(|it| scheduler.take(it, threads)));
        }
    });
    large.into_iter().for_each(|index| scheduler.take(index, searcher.threads()));
    searcher.wipe();
    let mut runs = scheduler.runs.into_inner().unwrap();
    runs.sort_by_key(|(index, _)| *index);
    runs.into_iter().map(|(index, run)| (&jobs[index], run)).collect()
}

impl Job {
    /// A guess at its states. A find ends early.
    fn size(&self) -> u64 {
        let unrecorded = if self.subject.source.scenario.deep { u64::MAX } else { LARGE };
        self.recorded.unwrap_or(unrecorded) / if self.is_find { 4 } else { 1 }
    }
}

impl Scheduler<'_> {
    fn take(&self, index: usize, threads: usize) {
        if self.cutoff.stop_all.load(Relaxed) {
            return;
        }
        let (job, cutoff) = (&self.jobs[index], self.cutoff.clone());
        // A broken protocol may have no end of states. A search is kept for as long as it could
        // find a shorter trace, so the one that is shown does not depend on timing.
        let room = job.recorded.unwrap_or(0).saturating_mul(2).saturating_add(SLACK);
        let give_up = move |progress: &Progress| {
            cutoff.stop_all.load(Relaxed)
                || (progress.states > room
                    && progress.depth > cutoff.broken_at.load(Relaxed).saturating_add(1))
        };
        let prefix = format!("[{}/{}] ", self.runs.lock().unwrap().len() + 1, self.jobs.len());
        let slot = Slot { threads: Some(threads), prefix, give_up: Some(Arc::new(give_up)) };
        let search = if job.is_find { Searcher::search_each } else { Searcher::search };
        let run = search(self.searcher, &job.subject, &slot);
        let is_broken = !job.is_find && run.report.conclusion == Conclusion::Violated;
        if is_broken {
            self.cutoff.broken_at.fetch_min(run.report.depth, Relaxed);
        }
        if self.order == Order::SmallestUntilFailure
            && (is_broken || !run.missed_witnesses().is_empty())
        {
            self.cutoff.stop_all.store(true, Relaxed);
        }
        self.runs.lock().unwrap().push((index, run));
    }
}
