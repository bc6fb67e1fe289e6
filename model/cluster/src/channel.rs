//! One direction of a link: FIFO within a connection, and lossy only when a connection ends.

use reckon_protocol::ids::Session;
use serde::{Deserialize, Serialize};

use crate::{Actor, LinkChange, Message, Route};

/// The connections that the receiver has not yet seen end, oldest first. Only the last can be
/// open, and only a channel towards the master or from a provider can have more than one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Channel {
    pub connections: Vec<Connection>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Connection {
    pub session: Session,
    pub condition: Condition,
    /// Oldest first.
    pub queue: Vec<Message>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Condition {
    Open,
    /// It takes no more. The receiver gets all of the queue, and then notices.
    Finished,
    /// It takes no more. The receiver gets any prefix of the queue, and then notices.
    Broken,
}

impl Channel {
    /// A channel with one open, empty connection.
    pub fn opened(session: Session) -> Self {
        Self::default().pushed(&Message::Link(LinkChange::Open(session)))
    }

    /// All that may still arrive.
    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        self.connections.iter().flat_map(|connection| &connection.queue)
    }

    /// The connection that takes messages.
    pub fn open(&self) -> Option<&Connection> {
        self.connections.last().filter(|last| last.condition == Condition::Open)
    }

    /// Whether it has nothing to deliver, not even the news of an ending.
    pub fn is_idle(&self) -> bool {
        self.connections.iter().all(|it| it.condition == Condition::Open && it.queue.is_empty())
    }

    /// A message for a connection that is not open is lost.
    pub fn pushed(&self, message: &Message) -> Self {
        let mut next = self.clone();
        if let Message::Link(change) = message {
            next.change(*change);
        } else if let &Message::Dropped(agent, framework) = message {
            let mut queued = next.connections.iter_mut().flat_map(|it| &mut it.queue);
            let removal = queued.find_map(|message| {
                let Message::Call(call) = message else { return None };
                call.removes(agent, framework).then_some(call)
            });
            if let Some(call) = removal {
                call.releases.push((agent, framework));
                call.releases.sort();
            }
        } else if let Some(last) = next.connections.last_mut()
            && last.condition == Condition::Open
            && last.session == message.session()
        {
            last.queue.push(message.clone());
        }
        next
    }

    fn change(&mut self, change: LinkChange) {
        let is = |connection: &Connection, session: Option<Session>| {
            session.is_none_or(|session| connection.session == session)
        };
        match change {
            LinkChange::Open(session) => {
                self.change(LinkChange::Break(None));
                let queue = Vec::new();
                self.connections.push(Connection { session, condition: Condition::Open, queue });
            }
            LinkChange::Break(session) => {
                let broken = self.connections.iter_mut().filter(|it| is(it, session));
                broken.for_each(|connection| connection.condition = Condition::Broken);
            }
            LinkChange::Finish(session) => {
                let open = self.connections.iter_mut().filter(|it| it.condition == Condition::Open);
                let finished = open.filter(|it| it.session == session);
                finished.for_each(|connection| connection.condition = Condition::Finished);
            }
            LinkChange::Drop(session) => self.connections.retain(|it| !is(it, session)),
        }
    }

    /// What it may deliver next, each with what it then holds. A new connection can overtake an
    /// old one, except from a provider, whose agent's host takes one connection at a time.
    pub fn deliveries(&self, route: Route) -> Vec<(Message, Channel)> {
        let at_once = if matches!(route.from, Actor::Provider(..)) { 1 } else { usize::MAX };
        let mut deliveries = Vec::new();
        for (index, connection) in self.connections.iter().enumerate().take(at_once) {
            if !connection.queue.is_empty() {
                let mut rest = self.clone();
                deliveries.push((rest.connections[index].queue.remove(0), rest));
            }
            let may_end = match connection.condition {
                Condition::Open => false,
                Condition::Finished => connection.queue.is_empty(),
                Condition::Broken => true,
            };
            if may_end {
                let mut rest = self.clone();
                let session = rest.connections.remove(index).session;
                deliveries.push((Message::Closed { peer: route.from, session }, rest));
            }
        }
        deliveries
    }
}
