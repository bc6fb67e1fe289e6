//! What is on its way between actors, by the senders' journals.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;

use reckon_journal::Traffic;
use reckon_protocol::check;
use reckon_protocol::ids::Session;
use reckon_protocol::messages::{FromAgent, ToAgent};
use reckon_spec::{Judged, Judgement};

use crate::log::{Assumption, Log};
use crate::segments::Journal;

/// A queue within one node loses nothing.
pub fn take_oldest<M: PartialEq>(
    queue: &mut VecDeque<M>,
    taken: &M,
    whose: impl Display,
) -> Judgement {
    match queue.pop_front() {
        Some(oldest) => check!(oldest == *taken, "{whose} is not the oldest that waits"),
        None => check!(false, "{whose} was never asked for, or comes twice"),
    }
    Ok(Judged::Holds)
}

/// The connections between master and agents.
#[derive(Default)]
pub struct Links(BTreeMap<Session, Link>);

#[derive(Default)]
pub struct Link {
    pub up: Pipe<FromAgent>,
    pub down: Pipe<ToAgent>,
    /// The run of the master that has taken messages from it.
    pub master_run: u64,
    /// Whether other handlers than today's may have been at either end.
    is_foreign: bool,
}

impl Links {
    pub fn on(&mut self, session: Session) -> &mut Link {
        self.0.entry(session).or_default()
    }

    pub fn get(&self, session: Session) -> Option<&Link> {
        self.0.get(&session)
    }

    /// Notes that this journal's node is at one end. Returns whether either end is foreign.
    pub fn is_foreign(&mut self, session: Option<Session>, end: &Journal) -> bool {
        let Some(link) = session.map(|session| self.on(session)) else { return end.is_foreign() };
        link.is_foreign |= end.is_foreign();
        link.is_foreign
    }

    /// Forgets what today's handlers have sent in the place of others.
    pub fn distrust(&mut self) {
        for link in self.0.values_mut().filter(|link| link.is_foreign) {
            (link.up.queue, link.down.queue) = Default::default();
        }
    }

    /// Takes the counts from a header of the master's.
    pub fn resume_master(&mut self, counts: &BTreeMap<Session, Traffic>) {
        for (&session, traffic) in counts {
            let link = self.on(session);
            (link.down.sent, link.up.received) = (traffic.sent, traffic.received);
        }
    }

    pub fn resume_agent(&mut self, counts: &BTreeMap<Session, Traffic>) {
        for (&session, traffic) in counts {
            let link = self.on(session);
            (link.up.sent, link.down.received) = (traffic.sent, traffic.received);
        }
    }
}

/// One direction. Messages are numbered, so that the two ends meet again after a gap.
pub struct Pipe<M> {
    sent: u64,
    received: u64,
    queue: VecDeque<Queued<M>>,
}

struct Queued<M> {
    number: u64,
    message: M,
    /// How many stores its node had asked for by then.
    stores: u64,
}

impl<M> Default for Pipe<M> {
    fn default() -> Self {
        Self { sent: 0, received: 0, queue: VecDeque::new() }
    }
}

impl<M: PartialEq> Pipe<M> {
    pub fn has_next(&self) -> bool {
        self.sent > self.received
    }

    pub fn messages(&self) -> impl Iterator<Item = &M> {
        self.queue.iter().map(|queued| &queued.message)
    }

    pub fn send(&mut self, message: M, stores: u64) {
        self.queue.push_back(Queued { number: self.sent, message, stores });
        self.sent = self.sent.saturating_add(1);
    }

    /// Returns how many stores the message vouches for. `route` is as in "from A to B".
    /// `has_restarted` says that the sender is no longer in the run that had this connection.
    pub fn receive(
        &mut self,
        message: &M,
        route: impl Display,
        (sender, receiver): (&mut Journal, &Journal),
        has_restarted: bool,
        log: &mut Log,
    ) -> u64 {
        let number = self.received;
        self.received = number.saturating_add(1);
        while self.queue.front().is_some_and(|oldest| oldest.number < number) {
            self.queue.pop_front();
        }
        let is_known = self.queue.front().is_some_and(|oldest| oldest.number == number);
        let sent = is_known.then(|| self.queue.pop_front()).flatten();
        let what = format_args!("message {} {route}", self.received);
        // A record is written before its effects leave, so not even a crash explains either.
        if sent.is_none()
            && (sender.has_ended || has_restarted)
            && std::mem::take(&mut sender.is_whole)
        {
            let directory = sender.directory.display();
            log.report.gaps.push(match has_restarted {
                true => format!("{directory}: it lacks {what}, as after a wipe or a restore"),
                false => format!("{directory}: it ends before {what} was sent"),
            });
        }
        if sent.is_some() || (sender.is_whole && receiver.is_whole) {
            let sent = sent.as_ref().map(|sent| &sent.message);
            log.add(Assumption::LinksInOrder, is_as_sent(message, sent, what));
        }
        sent.map_or(0, |sent| sent.stores)
    }
}

fn is_as_sent<M: PartialEq>(taken: &M, sent: Option<&M>, what: impl Display) -> Judgement {
    check!(sent.is_some(), "{what} arrives, but has not been sent");
    check!(sent == Some(taken), "{what} is not the one that was sent in that place");
    Ok(Judged::Holds)
}
