//! Who exists, and where each actor and channel is found in a state.

use std::fmt;

use reckon_protocol::ids::{AgentId, FrameworkId, ProviderId};
use reckon_search::{Cell, ChannelId, NodeId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Actor {
    Master,
    Allocator,
    /// It only takes replies. Its calls are choices of the master's node, whose view it reads.
    Operator,
    /// Holds the budgets of the faults.
    Faults,
    Agent(AgentId),
    /// An agent's providers count from 1.
    Provider(AgentId, u8),
    Framework(FrameworkId),
    /// Remembers events for the rules of a scenario. One without rules has no observer.
    Observer,
}

impl Actor {
    /// The actor that this one connects to.
    pub fn server(self) -> Option<Actor> {
        match self {
            Actor::Agent(_) | Actor::Framework(_) => Some(Actor::Master),
            Actor::Provider(agent, _) => Some(Actor::Agent(agent)),
            Actor::Master
            | Actor::Allocator
            | Actor::Operator
            | Actor::Faults
            | Actor::Observer => None,
        }
    }
}

/// The id of an agent's provider of this number.
pub fn provider_id(number: u8) -> ProviderId {
    format!("provider-{number}").as_str().into()
}

impl fmt::Display for Actor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Actor::Master => formatter.write_str("master"),
            Actor::Allocator => formatter.write_str("allocator"),
            Actor::Operator => formatter.write_str("operator"),
            Actor::Faults => formatter.write_str("faults"),
            Actor::Observer => formatter.write_str("observer"),
            Actor::Agent(agent) => agent.fmt(formatter),
            Actor::Provider(agent, number) => write!(formatter, "{agent}/{}", provider_id(*number)),
            Actor::Framework(framework) => framework.fmt(formatter),
        }
    }
}

/// The two ends of a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub from: Actor,
    pub to: Actor,
}

/// Both lists are sorted, and a position in one is a [`NodeId`] or a [`ChannelId`].
#[derive(Clone, Debug)]
pub struct Layout {
    actors: Vec<Actor>,
    routes: Vec<Route>,
}

impl Layout {
    /// `providers` has each agent's number of them.
    pub fn new(
        providers: impl Iterator<Item = usize>,
        frameworks: usize,
        is_observed: bool,
    ) -> Self {
        let mut actors = vec![Actor::Master, Actor::Allocator, Actor::Operator, Actor::Faults];
        for (agent, providers) in (1..).map(AgentId).zip(providers) {
            actors.push(Actor::Agent(agent));
            let numbers = (1..).take(providers);
            actors.extend(numbers.map(|number| Actor::Provider(agent, number)));
        }
        actors.extend((1..).map(FrameworkId).take(frameworks).map(Actor::Framework));
        actors.extend(is_observed.then_some(Actor::Observer));
        actors.sort();

        let links = actors.iter().filter_map(|&client| Some((client, client.server()?)));
        let mut routes: Vec<_> = (links.chain([(Actor::Master, Actor::Allocator)]))
            .flat_map(|(from, to)| [Route { from, to }, Route { from: to, to: from }])
            .collect();
        routes.sort();
        Self { actors, routes }
    }

    pub fn actors(&self) -> &[Actor] {
        &self.actors
    }

    pub fn routes(&self) -> &[Route] {
        &self.routes
    }

    pub fn actor(&self, node: NodeId) -> Actor {
        self.actors[node.0]
    }

    pub fn route(&self, channel: ChannelId) -> Route {
        self.routes[channel.0]
    }

    pub fn node(&self, actor: Actor) -> NodeId {
        NodeId(self.actors.binary_search(&actor).expect("the actor is in the scenario"))
    }

    pub fn channel(&self, from: Actor, to: Actor) -> ChannelId {
        ChannelId(self.routes.binary_search(&Route { from, to }).expect("the actors are linked"))
    }

    /// The faults, the master, the operator and any observer. Then each of the master's peers, with
    /// its providers and all their channels.
    pub fn blocks(&self) -> Vec<Vec<Cell>> {
        let centre = [Actor::Faults, Actor::Master, Actor::Operator, Actor::Observer].into_iter();
        let centre = centre.filter(|it| self.actors.contains(it)).map(|it| self.node(it).into());
        let leaf = |peer: Actor| {
            let links = self.clients(peer).map(|client| (client, peer));
            let cells = [(peer, Actor::Master)].into_iter().chain(links).flat_map(|(near, far)| {
                [
                    self.node(near).into(),
                    self.channel(far, near).into(),
                    self.channel(near, far).into(),
                ]
            });
            cells.collect()
        };
        let peers = [Actor::Allocator].into_iter().chain(self.clients(Actor::Master));
        [centre.collect()].into_iter().chain(peers.map(leaf)).collect()
    }

    pub fn agents(&self) -> impl Iterator<Item = AgentId> + '_ {
        (1..).map(AgentId).take_while(|&id| self.actors.contains(&Actor::Agent(id)))
    }

    pub fn frameworks(&self) -> impl Iterator<Item = FrameworkId> + '_ {
        (1..).map(FrameworkId).take_while(|&id| self.actors.contains(&Actor::Framework(id)))
    }

    pub fn providers(&self, agent: AgentId) -> impl Iterator<Item = (Actor, ProviderId)> + '_ {
        self.clients(Actor::Agent(agent)).zip((1..).map(provider_id))
    }

    /// The actors that connect to this one.
    pub fn clients(&self, server: Actor) -> impl Iterator<Item = Actor> + '_ {
        self.actors.iter().copied().filter(move |actor| actor.server() == Some(server))
    }
}
