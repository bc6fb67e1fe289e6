//! One worker's part in the rounds.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use timely::communication::Allocator;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::operators::{Capability, ConnectLoop, Feedback};
use timely::scheduling::Activator;

/// A peer that has finished hangs up too, so its last letters get this long to arrive.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Serialize, Deserialize)]
pub struct Letter {
    pub from: usize,
    pub to: usize,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// Rounds come in the order of their numbers. Those in which no worker has anything to do are free.
pub type Round = u128;

/// What a worker leaves behind in a round.
#[derive(Default)]
pub struct Turn {
    /// They arrive in the next round.
    pub letters: Vec<Letter>,
    /// The round in which it has more to do. One that is past means the next.
    pub wake: Option<Round>,
}

/// Why the rounds cannot go on.
#[derive(Clone, Debug)]
pub struct Lost(pub String);

pub struct Worker {
    timely: timely::worker::Worker,
    loss: Arc<OnceLock<Lost>>,
    patience: Option<Duration>,
    has_given_up: bool,
}

/// Letters, with the right to send in their round. While one is held, timely knows of work left.
type Batch = (Capability<Round>, Vec<Letter>);

/// Where the dataflow and the work meet. The work runs outside, so that it may borrow.
#[derive(Default)]
struct Desk {
    arrived: BTreeMap<Round, Batch>,
    leaving: Vec<Batch>,
    /// The letters of all earlier rounds are here.
    open_round: Round,
}

impl Worker {
    pub(crate) fn new(
        channels: Allocator,
        loss: Arc<OnceLock<Lost>>,
        patience: Option<Duration>,
    ) -> Self {
        // Without a clock, timely never parks a thread.
        let clock = Some(Instant::now());
        let timely = timely::worker::Worker::new(Default::default(), channels, clock);
        Self { timely, loss, patience, has_given_up: false }
    }

    /// Among the workers of all processes.
    pub fn index(&self) -> usize {
        self.timely.index()
    }

    pub fn count(&self) -> usize {
        self.timely.peers()
    }

    /// Calls `act` in round 0, and in each later one that brings this worker letters or that it has
    /// asked for. It ends when no worker has either. All workers must call it, in the same order.
    pub fn rounds(&mut self, act: &mut dyn FnMut(Round, Vec<Letter>) -> Turn) -> Result<(), Lost> {
        let desk = Rc::new(RefCell::new(Desk::default()));
        let operator = self.dataflow(desk.clone());
        let (mut round, mut moved, mut lost) = (0, Instant::now(), None);
        while !self.has_given_up {
            if !self.timely.step_or_park(Some(Duration::from_millis(100))) {
                return Ok(());
            }
            let desk = &mut *desk.borrow_mut();
            if let Some(first) = desk.arrived.first_entry().filter(|it| *it.key() < desk.open_round)
            {
                let (right, letters) = first.remove();
                let Turn { letters, wake } = act(*right.time(), letters);
                if let Some(wake) = wake.map(|it| it.max(right.time() + 1)) {
                    desk.arrived.entry(wake).or_insert_with(|| (right.delayed(&wake), Vec::new()));
                }
                desk.leaving.push((right, letters));
                operator.activate();
                (moved, lost) = (Instant::now(), None);
            } else if desk.open_round > round {
                (round, moved, lost) = (desk.open_round, Instant::now(), None);
            } else if self.loss.get().is_some() {
                let since = lost.get_or_insert_with(Instant::now);
                self.has_given_up = self.patience.is_none() || since.elapsed() > GRACE;
            } else if let Some(patience) = self.patience.filter(|&it| moved.elapsed() > it) {
                let seconds = patience.as_secs();
                self.give_up(&format!("a process has not answered for {seconds} s"));
            }
        }
        Err(self.loss.get().cloned().expect("it gave up for a reason"))
    }

    /// Every worker's bytes, in the order of the workers.
    pub fn gather(&mut self, bytes: &[u8]) -> Result<Vec<Vec<u8>>, Lost> {
        let (from, count, mut all) = (self.index(), self.count(), Vec::new());
        let mut ours =
            Vec::from_iter((0..count).map(|to| Letter { from, to, bytes: bytes.into() }));
        self.rounds(&mut |_, letters| {
            all.extend(letters);
            Turn { letters: std::mem::take(&mut ours), wake: None }
        })?;
        all.sort_by_key(|it| it.from);
        assert!(all.iter().map(|it| it.from).eq(0..count), "each worker writes once");
        Ok(all.into_iter().map(|it| it.bytes).collect())
    }

    /// It takes no further step, since the others would take its silence for the end of its work.
    pub fn give_up(&mut self, why: &str) -> Lost {
        self.has_given_up = true;
        self.loss.get_or_init(|| Lost(why.into())).clone()
    }

    fn dataflow(&mut self, desk: Rc<RefCell<Desk>>) -> Activator {
        self.timely.dataflow::<Round, _, _>(|scope| {
            let (handle, letters) = scope.feedback::<Vec<Letter>>(1);
            let (route, mut operator) = (Exchange::new(|it: &Letter| it.to as u64), None);
            letters
                .unary_frontier::<CapacityContainerBuilder<Vec<Letter>>, _, _, _>(
                    route,
                    "rounds",
                    |first, info| {
                        operator = Some(scope.activator_for(info.address));
                        desk.borrow_mut().arrived.insert(0, (first, Vec::new()));
                        move |(input, frontier), output| {
                            let desk = &mut *desk.borrow_mut();
                            input.for_each(|stamp, letters| {
                                let right = stamp.retain_least(0).expect("a letter has a round");
                                let batch = desk.arrived.entry(*right.time());
                                batch.or_insert((right, Vec::new())).1.append(letters);
                            });
                            for (right, letters) in desk.leaving.drain(..) {
                                output.session(&right).give_iterator(letters.into_iter());
                            }
                            desk.open_round = *frontier.frontier().first().unwrap_or(&Round::MAX);
                        }
                    },
                )
                .connect_loop(handle);
            operator.expect("timely builds an operator at once")
        })
    }
}

impl Drop for Worker {
    /// The other threads would wait for ever.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.give_up("a worker has panicked");
        }
    }
}
