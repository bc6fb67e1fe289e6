//! The limits of one search, and its progress.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::graph::Graph;
use crate::growth::busiest_field;
use crate::memory;
use crate::options::{Options, Progress};
use crate::report::Stop;

const MEMORY_EVERY: Duration = Duration::from_millis(10);
const PROGRESS_EVERY: Duration = Duration::from_millis(200);
const FIRST_GROWTH: Duration = Duration::from_secs(5);

pub(crate) struct Watch {
    pub options: Options,
    started: Instant,
    max_memory: Option<u64>,
    stopped: AtomicBool,
    stop: Mutex<Option<Stop>>,
    due: Mutex<Due>,
    graph: OnceLock<Arc<Graph>>,
    /// Below this depth, the limits on states and time do not apply.
    grace: AtomicUsize,
    /// Of the search's other processes.
    memory_elsewhere: AtomicU64,
    pub states: AtomicU64,
    pub depth: AtomicUsize,
}

/// When each thing is next looked at.
#[derive(Default)]
struct Due {
    memory: Duration,
    progress: Duration,
    growth: Duration,
    busiest_field: Option<String>,
}

impl Watch {
    pub fn new(options: &Options) -> Self {
        Self::since(Instant::now(), options)
    }

    pub fn since(started: Instant, options: &Options) -> Self {
        Watch {
            max_memory: [options.max_memory, memory::ceiling()].into_iter().flatten().min(),
            options: options.clone(),
            started,
            stopped: AtomicBool::new(false),
            stop: Mutex::new(None),
            due: Mutex::new(Due {
                progress: PROGRESS_EVERY,
                growth: FIRST_GROWTH,
                ..Due::default()
            }),
            graph: OnceLock::new(),
            grace: AtomicUsize::new(0),
            memory_elsewhere: AtomicU64::new(0),
            states: AtomicU64::new(0),
            depth: AtomicUsize::new(0),
        }
    }

    /// Lets progress name the field that multiplies this graph's values.
    pub fn observe(&self, graph: &Arc<Graph>) {
        self.graph.get_or_init(|| graph.clone());
    }

    pub fn note_memory_elsewhere(&self, bytes: u64) {
        self.memory_elsewhere.store(bytes, Relaxed);
    }

    pub fn states_so_far(&self) -> u64 {
        self.states.load(Relaxed)
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Lets a new pass go to the depth of a violation already seen, so that its trace is not lost
    /// to a limit on states or time.
    pub fn restart_for_trace(&self, depth: usize) {
        self.grace.store(depth.saturating_add(1), Relaxed);
        *self.stop.lock().unwrap() = None;
        self.stopped.store(false, Relaxed);
    }

    /// The first reason stays, except that nothing may hide a panic.
    pub fn stop(&self, reason: Stop) {
        let mut stop = self.stop.lock().unwrap();
        let panicked = |stop: &Stop| matches!(stop, Stop::Panicked(_));
        if stop.as_ref().is_none_or(|first| panicked(&reason) && !panicked(first)) {
            *stop = Some(reason);
        }
        self.stopped.store(true, Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    pub fn reason(&self) -> Option<Stop> {
        self.stop.lock().unwrap().clone()
    }

    /// Applies the limits, and says whether to go on. Call it only while work is left.
    pub fn poll(&self, states: u64, depth: usize) -> bool {
        self.states.store(states, Relaxed);
        self.depth.store(depth, Relaxed);
        let (options, elapsed) = (&self.options, self.elapsed());
        let limited = depth >= self.grace.load(Relaxed);
        if options.interrupt.load(Relaxed) {
            self.stop(Stop::Interrupted);
        } else if limited && options.max_states.is_some_and(|most| states > most) {
            self.stop(Stop::MaxStates);
        } else if limited && options.timeout.is_some_and(|most| elapsed >= most) {
            self.stop(Stop::Timeout);
        }
        if let Ok(mut due) = self.due.try_lock() {
            if elapsed >= due.memory {
                due.memory = elapsed + MEMORY_EVERY;
                self.may_take(0);
            }
            if let Some(report) = options.progress.as_ref().filter(|_| elapsed >= due.progress) {
                due.progress = elapsed + PROGRESS_EVERY;
                if elapsed >= due.growth {
                    due.growth = 2 * elapsed;
                    due.busiest_field = self.graph.get().and_then(|it| busiest_field(it));
                }
                let memory = memory::resident().map(|it| it + self.memory_elsewhere.load(Relaxed));
                let busiest_field = due.busiest_field.clone();
                report(Progress { states, depth, memory, elapsed, busiest_field });
            }
        }
        !self.is_stopped()
    }

    /// The same, where the counts have not changed.
    pub fn poll_again(&self) -> bool {
        self.poll(self.states_so_far(), self.depth.load(Relaxed))
    }

    /// For work that follows a violation, which no limit but an interrupt and `deadline` ends.
    pub fn may_linger(&self, deadline: Option<Duration>) -> bool {
        self.poll_again();
        !self.options.interrupt.load(Relaxed) && deadline.is_none_or(|at| self.elapsed() < at)
    }

    /// Says whether this many more bytes fit, and stops the search if not. Where the platform does
    /// not tell the size of the process, only the bytes asked for count.
    pub fn may_take(&self, bytes: usize) -> bool {
        let total = || memory::resident().unwrap_or(0) + bytes as u64;
        let fits = self.max_memory.is_none_or(|most| total() <= most);
        if !fits {
            self.stop(Stop::MaxMemory);
        }
        fits
    }

    /// Runs work that may panic. A panic stops the search, which then cannot be a proof.
    pub fn guard<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        catch_unwind(AssertUnwindSafe(work)).map_err(|panic| self.panicked(&*panic)).ok()
    }

    pub fn panicked(&self, panic: &(dyn Any + Send)) {
        let text = panic.downcast_ref::<&str>().copied();
        let text = text.or(panic.downcast_ref::<String>().map(String::as_str));
        self.stop(Stop::Panicked(text.unwrap_or("no message").to_owned()));
    }
}
