//! Seeded random walks, for systems too large to exhaust.

mod shrink;
mod walker;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use self::walker::{Pace, Walker};
use crate::engine::{Ending, Pass};
use crate::graph::Tally;
use crate::judge::Judge;
use crate::mix::Random;
use crate::options::{Options, Walks};
use crate::property::{PropertyId, PropertySet, binding};
use crate::report::{Report, Stop};
use crate::state::{Step, Transition};
use crate::summary::{Violation, summarise};
use crate::system::System;
use crate::trace::Trace;
use crate::watch::Watch;

/// Walks at random and shrinks the first violation. It never proves anything.
///
/// A walk depends only on the seed and its number, and the violation reported is that of the walk
/// with the least number, so threads change nothing unless a limit ends the simulation.
pub fn simulate<S: System>(system: Arc<S>, options: &Options, walks: &Walks) -> Report<S> {
    let watch = Watch::new(options);
    let report = watch.guard(|| run(&*system, &watch, walks));
    report.unwrap_or_else(|| summarise(&*system, &watch, Pass::failed(&watch), Vec::new()))
}

/// A system with what to judge of it.
struct Ground<'a, S: System> {
    system: &'a S,
    judge: Judge<S>,
    selected: PropertySet,
    /// The selected properties that can be violated.
    binding: PropertySet,
}

struct Simulation<'a, S: System> {
    ground: Ground<'a, S>,
    watch: &'a Watch,
    walks: &'a Walks,
    started: AtomicU64,
    finished: AtomicU64,
    states: AtomicU64,
    longest: AtomicUsize,
    tally: Mutex<Tally>,
    /// The number of the walk in `failure`.
    first_failed: AtomicU64,
    failure: Mutex<Option<Failure<S>>>,
}

struct Failure<S: System> {
    property: PropertyId,
    run: walker::Run<S>,
}

fn run<S: System>(system: &S, watch: &Watch, walks: &Walks) -> Report<S> {
    let simulation = Simulation {
        ground: Ground::new(system, watch),
        watch,
        walks,
        started: 0.into(),
        finished: 0.into(),
        states: 0.into(),
        longest: 0.into(),
        tally: Mutex::default(),
        first_failed: u64::MAX.into(),
        failure: Mutex::new(None),
    };
    std::thread::scope(|scope| {
        for _ in 0..watch.options.threads.max(1) {
            scope.spawn(|| watch.guard(|| simulation.work()));
        }
    });
    let Simulation { ground, failure, tally, states, longest, finished, .. } = simulation;
    let violations = failure.into_inner().unwrap().map_or_else(Vec::new, |failure| {
        ground.violations(
            &shrink::shrink(&ground, failure.property, false, failure.run, watch),
            false,
        )
    });
    let depth = longest.into_inner();
    let stop = watch.reason().unwrap_or(Stop::WalksDone);
    let ending = Ending::Cut { stop, clean: depth, seen: None };
    let pass =
        Pass { ending, states: states.into_inner(), depth, tally: tally.into_inner().unwrap() };
    Report { walks: finished.into_inner(), ..summarise(system, watch, pass, violations) }
}

/// Shortens a run that another engine has found, and reports what it then violates. A run with a
/// `loop_start` ends in a deadlock.
pub(crate) fn shrunk<S: System>(
    system: &S,
    watch: &Watch,
    property: PropertyId,
    trace: &Trace<S>,
) -> Vec<Violation<S>> {
    let ground = Ground::new(system, watch);
    let taken = |(at, transition): (usize, &Transition<S>)| {
        let Step { source, position, .. } = transition.step;
        let input = trace.state(at).moves(system, source).swap_remove(position).input;
        Arc::new(walker::Taken { input, transition: transition.clone() })
    };
    let run = trace.transitions.iter().enumerate().map(taken).collect();
    let is_stuck = trace.loop_start.is_some();
    ground.violations(&shrink::shrink(&ground, property, is_stuck, run, watch), is_stuck)
}

impl<S: System> Simulation<'_, S> {
    fn work(&self) {
        let (shard, shards) = self.walks.shard;
        loop {
            let number =
                self.started.fetch_add(1, Relaxed).saturating_mul(shards).saturating_add(shard);
            if self.walks.walks.is_some_and(|all| number >= all) || !self.is_wanted(number) {
                return;
            }
            self.walk(number);
        }
    }

    fn is_wanted(&self, number: u64) -> bool {
        number < self.first_failed.load(Relaxed)
            && self.watch.poll(self.states.load(Relaxed), self.longest.load(Relaxed))
    }

    fn walk(&self, number: u64) {
        let mut random = Random::new(self.walks.seed, number);
        let mut walker = Walker::new(&self.ground);
        let pace = Pace::new(walker.state().cells().count(), &mut random);
        let mut violated = walker.judge(&self.ground.selected);
        self.states.fetch_add(1, Relaxed);
        let mut finished = true;
        while violated.is_empty() && walker.run.len() < self.walks.length {
            finished = self.is_wanted(number);
            if !finished || !walker.wander(&pace, &mut random) {
                break;
            }
            violated = walker.judge(&self.ground.selected);
            self.states.fetch_add(1, Relaxed);
        }
        self.finished.fetch_add(finished.into(), Relaxed);
        self.longest.fetch_max(walker.run.len(), Relaxed);
        self.tally.lock().unwrap().add(&walker.tally);
        if let Some(&property) = violated.first() {
            let mut failure = self.failure.lock().unwrap();
            if number < self.first_failed.fetch_min(number, Relaxed) {
                *failure = Some(Failure { property, run: walker.run });
            }
        }
    }
}

impl<'a, S: System> Ground<'a, S> {
    fn new(system: &'a S, watch: &Watch) -> Self {
        let judge = Judge::new(system);
        let selected = watch.options.selected(&judge.properties);
        let binding = binding(&selected, &judge.properties);
        Self { system, judge, selected, binding }
    }

    /// Replays the steps, and reports what the last one violates, or staying there does.
    fn violations(&self, run: &walker::Run<S>, is_stuck: bool) -> Vec<Violation<S>> {
        let mut trace = Trace::new(self.system);
        for taken in run {
            let replayed =
                trace.extend(self.system, |_, _, next| next.step == taken.transition.step);
            assert!(replayed, "a walk did not replay: the system is not a pure function");
        }
        trace.loop_start = is_stuck.then_some(run.len());
        let mut found = match is_stuck {
            true => self.judge.endless(self.system, &trace),
            false => self.judge.violations(self.system, trace.last_step(), trace.last_state()),
        };
        found.retain(|(id, _)| self.binding.contains(id));
        assert!(!found.is_empty(), "a violation did not replay: the system is not a pure function");
        found.into_iter().map(|(id, reason)| (id, reason, trace.clone())).collect()
    }
}
