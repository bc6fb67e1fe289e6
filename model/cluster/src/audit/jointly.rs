//! The properties that read several actors, on the replayed nodes.

use reckon_journal::AgentNode;
use reckon_protocol::master::{AgentRecord, Master};
use reckon_protocol::messages::{FrameworkEvent, FromAgent, FromProvider, ToAgent};
use reckon_protocol::resources::Pool;

use super::agent_node::{AgentReplay, ProviderSide};
use super::links::{Link, Links};
use crate::properties::double_use::{self, Share};
use crate::properties::in_flight::{self, PoolCopy, Traffic};
use crate::properties::{Judged, Judgement, all, truth};

/// Whether the master has a holder of resources that it did not have before.
pub fn promises_more(old: &AgentRecord, new: &AgentRecord) -> bool {
    new.offers.keys().any(|id| !old.offers.contains_key(id))
        || new
            .operations
            .iter()
            .any(|(id, it)| it.spec.holds.is_some() && !old.operations.contains_key(id))
}

pub fn fit_together(master: Option<&Master>, node: &AgentNode) -> Judgement {
    let stored = &node.agent.stored;
    let record = master.and_then(|master| master.agents.get(&stored.id));
    let providers = node.providers.values().map(Share::of_provider);
    let shares: Vec<_> =
        providers.chain([Share::of_agent(stored)]).chain(record.map(Share::of_master)).collect();
    double_use::fit_together(stored.id, &Vec::from_iter(&shares))
}

/// A message that a broken connection has lost counts as still on its way.
pub fn agree_in_flight(
    master: Option<&Master>,
    replay: &AgentReplay,
    links: &mut Links,
) -> Judgement {
    let agent = &replay.node.agent;
    let id = agent.stored.id;
    let link = master
        .zip(replay.session)
        .filter(|(master, session)| master.agent_session(id) == Some(*session));
    let link =
        link.and_then(|(master, session)| Some((master.agents.get(&id)?, &*links.on(session))));
    let with_master = |pool: &Pool, owner: &PoolCopy, near: &[&Traffic]| {
        let Some((record, link)) = link else { return Ok(Judged::Nothing) };
        let (far, view) = (far_traffic(pool, link), PoolCopy::of_master(record, pool));
        in_flight::agree((id, pool), owner, &[near, &[&far]].concat(), ("the master's view", &view))
    };
    let own = [Pool::Default, Pool::Revocable]
        .map(|pool| with_master(&pool, &PoolCopy::of_agent(agent, &pool), &[]));
    let provided = replay.node.providers.iter().map(|(name, provider)| {
        let (pool, owner) = (Pool::Provider(name.clone()), PoolCopy::of_provider(provider));
        let (near, copy) =
            (near_traffic(&pool, &replay.providers[name]), PoolCopy::of_agent(agent, &pool));
        match in_flight::agree((id, &pool), &owner, &[&near], ("the agent's copy", &copy))? {
            Judged::Holds => with_master(&pool, &owner, &[&near]),
            Judged::Nothing => Ok(Judged::Nothing),
        }
    });
    all(own.into_iter().chain(provided))
}

fn near_traffic(pool: &Pool, side: &ProviderSide) -> Traffic {
    let mut traffic = Traffic::default();
    side.inbound.iter().for_each(|message| traffic.add_request(message));
    for message in &side.outbound {
        if let FromProvider::OperationUpdate(update) = message {
            traffic.add_status(pool, update);
        }
    }
    traffic
}

fn far_traffic(pool: &Pool, link: &Link) -> Traffic {
    let mut traffic = Traffic::default();
    for message in link.down.messages() {
        if let ToAgent::ToOwner { pool: to, message } = message
            && to == pool
        {
            traffic.add_request(message);
        }
    }
    for message in link.up.messages() {
        if let FromAgent::OperationUpdate(update) = message {
            traffic.add_status(pool, update);
        }
    }
    traffic
}

/// What the master tells a framework of this agent's task or operation.
pub fn is_true(event: &FrameworkEvent, agent: &AgentReplay) -> Judgement {
    match event {
        FrameworkEvent::TaskUpdate { task, status, .. } if task.launch != 0 => {
            truth::task(task, status.state, agent.history.life(task))
        }
        FrameworkEvent::OperationUpdate { status, acknowledge: Some((id, _)), .. } => {
            let mut owners =
                agent.providers.values().map(|side| &side.history).chain([&agent.history.owner]);
            truth::operation(*id, status.state, owners.any(|owner| owner.applied.contains(id)))
        }
        _ => Ok(Judged::Nothing),
    }
}
