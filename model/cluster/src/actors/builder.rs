//! What all hosts do to put a step together.

use std::panic::{AssertUnwindSafe, catch_unwind};

use reckon_protocol::ids::Session;
use reckon_protocol::outbox::{FailedCheck, Outbox};
use reckon_search::{Choice, Variant, Verdict};
use reckon_spec::{Findings, Judged, Judgement};

use crate::{Actor, Body, Cluster, Fault, LinkChange, Message, Node};

pub type Variants = Vec<Variant<Node, Message>>;

/// Work that will be done sooner or later.
pub fn fair(input: Message) -> Choice<Message> {
    Choice { input, fair: true }
}

/// Something that may never happen.
pub fn unfair(input: Message) -> Choice<Message> {
    Choice { input, fair: false }
}

pub fn verdict(judgement: Judgement) -> Verdict {
    match judgement {
        Ok(Judged::Nothing) => Verdict::Nothing,
        Ok(Judged::Holds) => Verdict::Holds,
        Err(reason) => Verdict::Violated(reason.0),
    }
}

/// Runs a handler. A panic in it becomes a failed check, and so gets a trace like any violation.
pub fn guarded<E>(out: &mut Outbox<E>, handler: impl FnOnce(&mut Outbox<E>)) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| handler(out))) {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        out.finish(Err(FailedCheck(format!("it panicked: {text}"))));
    }
}

/// A variant of one node's step, while it is put together.
#[derive(Clone)]
pub struct Builder<'a> {
    pub cluster: &'a Cluster,
    pub me: Actor,
    pub variant: Variant<(), Message>,
    pub aborted: bool,
}

impl<'a> Builder<'a> {
    pub fn new(cluster: &'a Cluster, me: Actor) -> Self {
        Self { cluster, me, variant: Variant::new(()), aborted: false }
    }

    pub fn finish(self, body: Body) -> Variant<Node, Message> {
        let Variant { node: (), sends, outcomes, verdicts, bounded, note } = self.variant;
        let node = Node { body, aborted: self.aborted };
        Variant { node, sends, outcomes, verdicts, bounded, note }
    }

    /// Keeps what a handler's step showed.
    pub fn record<E>(&mut self, out: &Outbox<E>, findings: Findings) {
        let numbers = out.outcomes.iter().map(|outcome| self.cluster.number_of(outcome));
        self.variant.outcomes.extend(numbers);
        self.note(findings);
        self.aborted |= out.failure.is_some();
    }

    pub fn note(&mut self, Findings(findings): Findings) {
        self.variant.verdicts.extend(findings.into_iter().map(|(id, it)| (id, verdict(it))));
    }

    /// Puts a message on the channel to `to`.
    pub fn send(&mut self, to: Actor, message: Message) {
        self.variant.sends.push((self.cluster.layout.channel(self.me, to).into(), message));
    }

    /// Has `to` take a message within this transition.
    pub fn tell(&mut self, to: Actor, message: Message) {
        self.variant.sends.push((self.cluster.layout.node(to).into(), message));
    }

    pub fn change_outbound(&mut self, peer: Actor, change: LinkChange) {
        self.send(peer, Message::Link(change));
    }

    pub fn change_inbound(&mut self, peer: Actor, change: LinkChange) {
        let channel = self.cluster.layout.channel(peer, self.me);
        self.variant.sends.push((channel.into(), Message::Link(change)));
    }

    /// Gives up a connection, or all of them. The peer may still get some of what was sent.
    pub fn hang_up(&mut self, peer: Actor, session: Option<Session>) {
        self.change_inbound(peer, LinkChange::Drop(session));
        self.change_outbound(peer, LinkChange::Break(session));
    }

    /// Closes a connection so that the peer gets all that was sent.
    pub fn close(&mut self, peer: Actor, session: Session) {
        self.change_inbound(peer, LinkChange::Drop(Some(session)));
        self.change_outbound(peer, LinkChange::Finish(session));
    }

    /// Gives up the client's connection, and begins its next.
    pub fn connect(&mut self, server: Actor, session: &mut Session) {
        session.0 += 1;
        self.change_inbound(server, LinkChange::Drop(None));
        self.change_inbound(server, LinkChange::Open(*session));
        self.change_outbound(server, LinkChange::Open(*session));
    }

    /// Breaks the client's connection so that the server notices first.
    pub fn lose(mut self, server: Actor, session: Session) -> Self {
        self.change_outbound(server, LinkChange::Drop(Some(session)));
        self.change_inbound(server, LinkChange::Break(Some(session)));
        self.tell(server, Message::Closed { peer: self.me, session });
        self
    }

    /// Ends a step after `done` of its effects, if a restart of `victim` can still be paid for.
    pub fn crash(&mut self, victim: Actor, done: usize, effects: usize) {
        self.variant.note = format!("{victim} crashes after {done} of {effects} effects");
        self.tell(Actor::Faults, Message::Fault(Fault::Restart(victim)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_failed_check() {
        let mut out = Outbox::<()>::default();
        guarded(&mut out, |out| panic!("{} effects", out.effects.len()));
        assert_eq!(out.failure, Some(FailedCheck("it panicked: 0 effects".to_owned())));
    }
}
