//! The part of a node or a channel that a property reads.

use reckon_protocol::collections::Set;
use reckon_protocol::ids::{AgentId, FrameworkId, Session};
use reckon_protocol::outbox::Result;
use reckon_protocol::resources::Pool;
use reckon_spec::history::{AgentHistory, OwnerHistory};
use reckon_spec::projections::{Books, Claims, Holdings, Limits, PoolCopy, Running, Traffic};

use crate::message::never_queued;
use crate::{Actor, Body, Channel, Message, Node};

/// Which part to take.
#[derive(Clone, Debug)]
pub(crate) enum Subject {
    Books,
    Holdings(AgentId),
    Pool(AgentId, Pool),
    Claims(AgentId),
    Running,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Projection {
    Books(Result<Books>),
    Holdings(Holdings),
    /// With the connections that the actor uses for the pool, that nearest to its owner first.
    Pool(PoolCopy, Vec<Session>),
    /// Of the open connection.
    Traffic(Traffic, Session),
    Claims(Claims),
    AgentPast(AgentHistory),
    ProviderPast(OwnerHistory),
    /// The frameworks that a master has removed.
    Removed(Set<FrameworkId>),
    Limits(Limits),
    Running(Running),
}

impl Subject {
    /// A node whose check has failed is left halfway through a step, so nothing is judged of it.
    pub fn of_node(&self, actor: Actor, node: &Node) -> Option<Projection> {
        use Projection as Is;

        Some(match (self, &node.body, actor) {
            _ if node.aborted => return None,
            (Self::Books, Body::Master(host), _) => Is::Books(Books::of_master(&host.master)),
            (Self::Books, Body::Allocator(it), _) => Is::Books(Books::of_allocator(it)),
            (Self::Holdings(agent), Body::Master(host), _) => Is::Holdings(
                host.master.agents.get(agent).map(Holdings::of_master).unwrap_or_default(),
            ),
            (Self::Holdings(_), Body::Agent(it), _) => Is::Holdings(Holdings::of_agent(&it.disk)),
            (Self::Holdings(_), Body::Provider(host), _) => {
                Is::Holdings(Holdings::of_provider(&host.disk))
            }
            (Self::Pool(agent, pool), Body::Master(host), _) => {
                let record = host.master.agents.get(agent).filter(|record| record.connected)?;
                let session = host.master.known_agents.get(agent)?.session;
                Is::Pool(PoolCopy::of_master(record, pool), vec![session])
            }
            (Self::Pool(_, pool), Body::Agent(host), _) => {
                let sessions = match pool {
                    Pool::Provider(id) => vec![*host.provider_sessions.get(id)?, host.session],
                    Pool::Default | Pool::Revocable => vec![host.session],
                };
                Is::Pool(PoolCopy::of_agent(&host.agent, pool), sessions)
            }
            (Self::Pool(..), Body::Provider(host), _) => {
                Is::Pool(PoolCopy::of_provider(&host.provider), vec![host.session])
            }
            (Self::Claims(agent), Body::Framework(state), Actor::Framework(id)) => {
                Is::Claims(Claims::of(id, &state.history, *agent))
            }
            (Self::Claims(_), Body::Agent(host), _) => Is::AgentPast(host.history.clone()),
            (Self::Claims(_), Body::Provider(host), _) => Is::ProviderPast(host.history.clone()),
            (Self::Claims(_), Body::Master(host), _) => {
                Is::Removed(host.history.ever_removed.clone())
            }
            (Self::Running, Body::Master(host), _) => {
                Is::Limits(Limits::of(&host.master, &host.history))
            }
            (Self::Running, Body::Agent(it), _) => Is::Running(Running::of(&it.disk, &it.history)),
            _ => unreachable!("{actor} has no part in {self:?}"),
        })
    }

    pub fn of_channel(&self, channel: &Channel) -> Option<Projection> {
        let Self::Pool(_, pool) = self else { unreachable!("no channel has a part in {self:?}") };
        let (connection, mut traffic) = (channel.open()?, Traffic::default());
        for message in &connection.queue {
            match message {
                Message::ToAgent { message, .. } => traffic.add_to_agent(pool, message),
                Message::ToProvider { message, .. } => traffic.add_to_owner(message),
                Message::FromAgent { message, .. } => traffic.add_from_agent(pool, message),
                Message::FromProvider { message, .. } => traffic.add_from_provider(pool, message),
                Message::Call(_)
                | Message::Grant { .. }
                | Message::FromFramework { .. }
                | Message::ToFramework { .. }
                | never_queued!() => unreachable!("{message:?} is on a pool's path"),
            }
        }
        Some(Projection::Traffic(traffic, connection.session))
    }
}
