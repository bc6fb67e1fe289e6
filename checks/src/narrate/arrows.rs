//! Follows each message from its sending to its delivery or its loss. The model's queues hold no
//! identities, so they are matched by position.

use reckon_cluster::{Actor, Cluster, Message, Route};
use reckon_protocol::agent::Outcome;
use reckon_protocol::messages::ToAgent;
use reckon_protocol::resources::Pool;
use reckon_search::{Cell, Trace, Transition};

use super::events::phrase;
use crate::transcript::{Arrow, Delivery};

struct Tracker<'a> {
    cluster: &'a Cluster,
    arrows: Vec<Arrow>,
    /// For each channel, what is on it, with each message's position in `arrows`.
    queued: Vec<Vec<(&'a Message, usize)>>,
}

pub fn of(cluster: &Cluster, trace: &Trace<Cluster>) -> Vec<Arrow> {
    let queued = vec![Vec::new(); trace.initial.channels.len()];
    let mut tracker = Tracker { cluster, arrows: Vec::new(), queued };
    for (index, channel) in trace.initial.channels.iter().enumerate() {
        channel.messages().for_each(|message| tracker.enqueue(index, message, 0));
    }
    for (transition, number) in trace.transitions.iter().zip(1..) {
        tracker.deliver(transition, number);
        tracker.send(transition, number);
        tracker.lose(transition, number);
        tracker.strand(transition, number);
    }
    tracker.arrows
}

impl<'a> Tracker<'a> {
    fn draw(
        &mut self,
        route: Route,
        message: &Message,
        sent: usize,
        delivery: Delivery,
    ) -> Option<usize> {
        let (from, to) = (route.from.to_string(), route.to.to_string());
        self.arrows.push(Arrow { from, to, message: phrase(message)?, sent, delivery });
        Some(self.arrows.len() - 1)
    }

    fn enqueue(&mut self, channel: usize, message: &'a Message, number: usize) {
        let route = self.cluster.layout.routes()[channel];
        if let Some(arrow) = self.draw(route, message, number, Delivery::InFlight) {
            self.queued[channel].push((message, arrow));
        }
    }

    fn deliver(&mut self, Transition { step, .. }: &Transition<Cluster>, number: usize) {
        match (step.source, &step.parts[0].input) {
            (_, Message::Closed { .. }) => {}
            (Cell::Channel(channel), input) => {
                let queue = &mut self.queued[channel.0];
                if let Some(at) = queue.iter().position(|(it, _)| it.session() == input.session()) {
                    self.arrows[queue.remove(at).1].delivery = Delivery::Delivered(number);
                }
            }
            // Of a node's own choices, only an operator's call has the words of a message.
            (Cell::Node(_), input) => {
                let route = Route { from: Actor::Operator, to: Actor::Master };
                self.draw(route, input, number, Delivery::Delivered(number));
            }
        }
    }

    fn send(&mut self, transition: &'a Transition<Cluster>, number: usize) {
        let layout = &self.cluster.layout;
        for part in &transition.step.parts {
            for (cell, message) in &part.sends {
                match *cell {
                    Cell::Channel(channel) => self.enqueue(channel.0, message, number),
                    Cell::Node(node) => {
                        let route = Route { from: layout.actor(part.node), to: layout.actor(node) };
                        self.draw(route, message, number, Delivery::Delivered(number));
                    }
                }
            }
        }
    }

    /// What an agent should send on to a provider that is away gets no further.
    fn strand(&mut self, Transition { step, .. }: &Transition<Cluster>, number: usize) {
        let (part, layout) = (&step.parts[0], &self.cluster.layout);
        let is_lost =
            |&it: &_| self.cluster.outcome(it) == Some(Outcome::LostOnAbsentProvider.into());
        if let Message::ToAgent { message: ToAgent::ToOwner { pool, .. }, .. } = &part.input
            && let from @ Actor::Agent(agent) = layout.actor(part.node)
            && let Some((to, _)) =
                layout.providers(agent).find(|(_, id)| Pool::Provider(id.clone()) == *pool)
            && part.outcomes.iter().any(is_lost)
        {
            self.draw(Route { from, to }, &part.input, number, Delivery::Lost(number));
        }
    }

    /// Whatever was neither delivered nor is still queued went down with its connection.
    fn lose(&mut self, transition: &Transition<Cluster>, number: usize) {
        for (queue, channel) in self.queued.iter_mut().zip(&transition.state.channels) {
            let mut left = channel.messages().peekable();
            queue.retain(|&(message, arrow)| {
                let is_left = left.next_if_eq(&message).is_some();
                if !is_left {
                    self.arrows[arrow].delivery = Delivery::Lost(number);
                }
                is_left
            });
        }
    }
}
