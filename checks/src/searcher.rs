//! Starts searches within a command's limits, with live progress and Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use reckon_search::{Conclusion, Finding, Liveness, Progress, Walks};
use reckon_spec::NO_FAILED_CHECK;
use reckon_spec::rules::Rule;

use crate::cli::{Engine, Options};
use crate::console::ProgressLine;
use crate::run::{Run, Subject};
use crate::spread::Spread;
use crate::status::Status;
use crate::text::{counted, grouped, listed};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The first Ctrl-C ends the searches as incomplete, and the second ends the process.
pub fn catch_interrupts() {
    // Without a handler the signal ends the process, which claims nothing either.
    let _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Relaxed) {
            std::process::exit(Status::Incomplete.code().into());
        }
    });
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

/// Asked as a search goes on: whether to give it up.
pub type GiveUp = Arc<dyn Fn(&Progress) -> bool + Send + Sync>;

/// How one search among several is run.
#[derive(Clone, Default)]
pub struct Slot {
    /// By default, all that the command may use.
    pub threads: Option<usize>,
    /// By default, the command's.
    pub max_states: Option<u64>,
    /// Goes before the line of progress.
    pub prefix: String,
    pub give_up: Option<GiveUp>,
}

pub struct Searcher {
    limits: reckon_search::Options,
    started: Instant,
    line: Arc<ProgressLine>,
    spread: Spread,
}

impl Searcher {
    pub fn new(options: &Options) -> Self {
        let limits = reckon_search::Options {
            engine: match options.engine {
                None => reckon_search::Engine::Suitable,
                Some(Engine::LevelOrder) => reckon_search::Engine::LevelOrder,
                Some(Engine::Boxes) => reckon_search::Engine::Boxes,
                Some(Engine::Stateright) => reckon_search::Engine::Stateright,
            },
            threads: options.threads(),
            reduce: options.reduces(),
            seed: options.seed,
            max_states: options.max_states,
            max_depth: options.max_depth,
            max_memory: options.max_memory,
            timeout: options.timeout,
            ..Default::default()
        };
        let (line, spread) = (Arc::new(ProgressLine::start()), options.spread.clone());
        Self { limits, started: Instant::now(), line, spread }
    }

    pub fn threads(&self) -> usize {
        self.limits.threads
    }

    /// Whether a further search would be stopped at once.
    pub fn is_over(&self) -> bool {
        is_interrupted() || self.limits.timeout.is_some_and(|all| self.started.elapsed() >= all)
    }

    /// Clears the line of progress, before something is printed.
    pub fn wipe(&self) {
        self.line.wipe();
    }

    /// Nothing is judged of an actor that has stopped. So if the subject's properties show no
    /// violation but an actor can stop, that is the violation.
    pub fn search(&self, subject: &Subject, slot: &Slot) -> Run {
        let has_all =
            subject.properties.is_empty() || subject.properties.contains(&NO_FAILED_CHECK);
        if has_all || subject.source.scenario.question().is_some() {
            return self.run(subject, self.options(subject, slot), slot);
        }
        let mut wider = subject.clone();
        wider.properties.push(NO_FAILED_CHECK);
        let mut run = self.run(subject, self.options(&wider, slot), slot);
        if run.report.violated() != [NO_FAILED_CHECK.name] || self.spread.assists() {
            run.report.properties.retain(|it| it.property.name != NO_FAILED_CHECK.name);
            return run;
        }
        // A stopped actor never comes to rest, which would only say the same less plainly.
        let options =
            reckon_search::Options { liveness: Liveness::Skipped, ..self.options(subject, slot) };
        let further = self.run(subject, options, slot);
        if further.status() == Status::Failed { further } else { run }
    }

    /// Goes through the states for their behaviour alone. Nothing is judged, so it passes violations.
    pub fn survey(&self, subject: &Subject, slot: &Slot) -> Run {
        let subject = Subject { properties: vec![NO_FAILED_CHECK], ..subject.clone() };
        let mut options = self.options(&subject, slot);
        (options.properties, options.liveness) = (Some(Vec::new()), Liveness::Skipped);
        self.run(&subject, options, slot)
    }

    /// The results for the items, in their order. `most` of them share the threads at a time.
    pub fn side_by_side<T: Sync, R: Send>(
        &self,
        items: &[T],
        most: usize,
        search: impl Fn(&T, Slot) -> R + Sync,
    ) -> Vec<R> {
        let (workers, taken) = (most.min(self.threads()).min(items.len()), AtomicUsize::new(0));
        let work = || {
            let slot = Slot { threads: Some(self.threads() / workers), ..Slot::default() };
            let places = std::iter::repeat_with(|| taken.fetch_add(1, Relaxed));
            Vec::from_iter(places.map_while(|at| Some((at, search(items.get(at)?, slot.clone())))))
        };
        let mut results: Vec<_> = std::thread::scope(|scope| {
            let handles = Vec::from_iter((0..workers).map(|_| scope.spawn(work)));
            handles.into_iter().flat_map(|it| it.join().expect("a search never panics")).collect()
        });
        results.sort_by_key(|(at, _)| *at);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn run(&self, subject: &Subject, options: reckon_search::Options, slot: &Slot) -> Run {
        self.line.show(|| format!("{}{}", slot.prefix, subject.label()));
        let cluster = subject.cluster();
        let report = reckon_cluster::search(cluster.clone(), &self.spread.hand_over(options));
        Run { subject: subject.clone(), cluster, report, walks: None }
    }

    /// A search ends at the first violation. This one goes on, with the properties that are left,
    /// until each has its own verdict. The counts are those of the first search.
    pub fn search_each(&self, subject: &Subject, slot: &Slot) -> Run {
        let search = |subject: &Subject| self.run(subject, self.options(subject, slot), slot);
        let mut run = search(subject);
        let mut conclusion = run.report.conclusion.clone();
        while conclusion == Conclusion::Violated {
            let is_open = |name| matches!(run.report.finding(name), Some(Finding::Unknown));
            let mut rest = subject.clone();
            rest.properties.retain(|property| is_open(property.name));
            if rest.properties.is_empty() {
                break;
            }
            let further = search(&rest).report;
            run.report.elapsed += further.elapsed;
            run.report.properties.retain(|old| further.finding(old.property.name).is_none());
            run.report.properties.extend(further.properties);
            run.report.properties.sort_by_key(|result| result.id);
            conclusion = further.conclusion;
        }
        run
    }

    pub fn simulate(&self, subject: &Subject, walks: Walks) -> Run {
        let (cluster, options) = (subject.cluster(), self.options(subject, &Slot::default()));
        let report = reckon_cluster::simulate(cluster.clone(), &options, &walks);
        Run { subject: subject.clone(), cluster, report, walks: Some(walks) }
    }

    fn options(&self, subject: &Subject, slot: &Slot) -> reckon_search::Options {
        let interrupt = Arc::new(AtomicBool::new(is_interrupted()));
        let (stop, line, give_up) = (interrupt.clone(), self.line.clone(), slot.give_up.clone());
        let label = format!("{}{}", slot.prefix, subject.name());
        let progress = move |progress: Progress| {
            if is_interrupted() || give_up.as_ref().is_some_and(|give_up| give_up(&progress)) {
                stop.store(true, Relaxed);
            }
            line.show(|| format!("{label}: {}", how_far(&progress)));
        };
        let scenario = subject.scenario();
        let listed = scenario.properties().into_iter().enumerate();
        let ids =
            Vec::from_iter(listed.filter(|it| subject.properties.contains(&it.1)).map(|it| it.0));
        let is_asked = scenario.liveness
            || scenario.rules.iter().any(Rule::is_leads_to)
            || subject.properties.iter().any(|it| it.kind.is_of_settling());
        reckon_search::Options {
            threads: slot.threads.unwrap_or(self.limits.threads),
            max_states: slot.max_states.or(self.limits.max_states),
            liveness: if is_asked { Liveness::Required } else { Liveness::Wanted },
            properties: (!ids.is_empty()).then_some(ids),
            timeout: self.limits.timeout.map(|all| all.saturating_sub(self.started.elapsed())),
            interrupt,
            progress: Some(Arc::new(progress)),
            ..self.limits.clone()
        }
    }
}

impl Drop for Searcher {
    fn drop(&mut self) {
        self.wipe();
    }
}

fn how_far(Progress { states, depth, memory, elapsed, busiest_field }: &Progress) -> String {
    let rate = (*states as f64 / elapsed.as_secs_f64()) as u64;
    let parts = [
        Some(format!("{} at {}/s", counted(*states, "state"), grouped(rate))),
        (*depth > 0).then(|| format!("depth {depth}")),
        Some(format!("{} s", elapsed.as_secs())),
        memory.map(|bytes| format!("{} MB", grouped(bytes >> 20))),
        busiest_field.as_ref().map(|it| format!("most differ in {it}")),
    ];
    listed(parts.into_iter().flatten())
}
