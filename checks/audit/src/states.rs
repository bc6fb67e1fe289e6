//! Shows the replayed nodes to the properties of states.
//!
//! A real cluster is too large to judge whole at every step. A function of one agent's part is
//! asked when a step has changed that, and a function of the whole cluster only now and then.

use reckon_journal::MasterNode;
use reckon_protocol::ids::AgentId;
use reckon_protocol::master::Master;
use reckon_protocol::resources::Pool;
use reckon_spec::projections::{
    Books, Claims, Cluster, Frameworks, Holdings, Hop, Limits, Machine, PoolCopy, PoolPath,
    Running, Total, Traffic,
};
use reckon_spec::{Judged, Judgement, State, all};

use crate::agent_node::AgentReplay;
use crate::links::Links;
use crate::log::{Changes, Log};
use crate::master_node::{Agents, MasterReplay};

/// The replayed nodes, between two steps.
pub struct Nodes<'a> {
    pub master: Option<&'a MasterReplay>,
    pub agents: &'a Agents,
    pub links: &'a Links,
}

impl Nodes<'_> {
    pub fn judge_agent(&self, id: AgentId, changes: &Changes, log: &mut Log) {
        log.judge_states(|state| self.on_agent(state, id, changes).unwrap_or(Ok(Judged::Nothing)));
    }

    /// `None` if nothing that the function reads has changed, or a journal for it is missing.
    fn on_agent(&self, state: State, id: AgentId, changes: &Changes) -> Option<Judgement> {
        let (node, agent) = (self.master.map(|it| &it.node), self.agents.get(&id));
        let joint = self.master.zip(agent).filter(|(master, agent)| master.is_joint_with(agent));
        let master = joint.map(|(it, _)| &it.node.master);
        // On the master's steps an agent's part changes only if the two are at one moment.
        let agent = agent.filter(|_| joint.is_some() || changes.agent);
        Some(match state {
            State::MasterOnAgent(judge) => {
                let master = &node.filter(|_| changes.master)?.master;
                judge(master, id, master.agents.get(&id)?)
            }
            State::AllocatorOnAgent(judge) => {
                judge(id, node.filter(|_| changes.allocator)?.allocator.agents().get(&id)?)
            }
            State::Total(judge) => {
                let agent = agent.filter(|it| changes.totals && it.journal.is_whole)?;
                let mut totals = Vec::new();
                if changes.agent {
                    totals.extend(Total::of_agent(&agent.node.agent.stored));
                } else if changes.master {
                    totals.push(Total::of_master(id, master?.agents.get(&id)?));
                } else {
                    totals.extend(Total::of_allocator(id, node?.allocator.agents().get(&id)?));
                }
                let providers = agent.node.providers.values().filter(|_| changes.agent);
                all(totals.iter().map(|it| judge(it, &agent.initial)).chain(providers.map(|it| {
                    let initial = agent.initial.in_pool(&Pool::Provider(it.id.clone()));
                    judge(&Total::of_provider(id, it), &initial)
                })))
            }
            State::Books(judge) => {
                let MasterNode { master, allocator, .. } = node.filter(|_| changes.books)?;
                Books::of_agent(id, allocator, master)
                    .and_then(|[kept, known]| judge(&kept, &known))
            }
            State::Holdings(judge) => {
                let node = &agent.filter(|_| changes.holders)?.node;
                let record = master.and_then(|master| master.agents.get(&id));
                let mut holdings = Vec::from_iter(record.map(Holdings::of_master));
                holdings.push(Holdings::of_agent(&node.agent.stored));
                holdings.extend(node.providers.values().map(Holdings::of_provider));
                judge(id, &Vec::from_iter(&holdings))
            }
            State::Pool(judge) => self.pools(master, agent.filter(|_| changes.pools)?, judge),
            State::Claims(judge) => {
                let (_, agent) = joint.filter(|_| !changes.claims.is_empty())?;
                let providers = Vec::from_iter(agent.providers.values().map(|it| &it.history));
                all(changes.claims.iter().map(|it: &Claims| judge(it, &agent.history, &providers)))
            }
            State::Machine(judge) => judge(&machine(joint?.0, agent?)),
            State::MachineAndFrameworks(judge) => {
                judge(&machine(joint?.0, agent?), &frameworks(self.master?))
            }
            State::Master(_) | State::Allocator(_) | State::Running(_) | State::Cluster(_) => {
                return None;
            }
        })
    }

    /// A message that a broken connection has lost counts as still on its way.
    fn pools(
        &self,
        master: Option<&Master>,
        replay: &AgentReplay,
        judge: fn(&PoolPath) -> Judgement,
    ) -> Judgement {
        let (agent, id) = (&replay.node.agent, replay.node.agent.stored.id);
        let open =
            master.zip(replay.session).filter(|(it, ours)| it.agent_session(id) == Some(*ours));
        let open = open.and_then(|(it, ours)| it.agents.get(&id).zip(self.links.get(ours)));
        let provided = replay.node.providers.keys().cloned().map(Pool::Provider);
        all([Pool::Default, Pool::Revocable].into_iter().chain(provided).map(|pool| {
            let (mut owner, mut ends) = (PoolCopy::of_agent(agent, &pool), Vec::new());
            if let Pool::Provider(name) = &pool {
                let (side, [mut down, mut up]) =
                    (&replay.providers[name], <[Traffic; 2]>::default());
                side.inbound.iter().for_each(|it| down.add_to_owner(it));
                side.outbound.iter().for_each(|it| up.add_from_provider(&pool, it));
                ends.push((down, up, owner));
                owner = PoolCopy::of_provider(&replay.node.providers[name]);
            }
            if let Some((record, link)) = open {
                let [mut down, mut up] = <[Traffic; 2]>::default();
                link.down.messages().for_each(|it| down.add_to_agent(&pool, it));
                link.up.messages().for_each(|it| up.add_from_agent(&pool, it));
                ends.push((down, up, PoolCopy::of_master(record, &pool)));
            }
            let hops = ends.iter().map(|(towards_owner, from_owner, copy)| Hop {
                towards_owner,
                from_owner,
                copy,
            });
            judge(&PoolPath { agent: id, pool: &pool, owner: &owner, hops: &Vec::from_iter(hops) })
        }))
    }

    /// Returns whether all that takes a pass over the whole cluster holds.
    pub fn judge_cluster(&self, log: &mut Log) -> bool {
        let Some(replay) = self.master else { return true };
        let MasterNode { master, allocator, .. } = &replay.node;
        let is_joint = |id| self.agents.get(id).is_some_and(|it| replay.is_joint_with(it));
        let are_all_joint = || master.agents.keys().chain(self.agents.keys()).all(is_joint);
        log.judge_states(|state| match state {
            State::Master(judge) => judge(master),
            State::Allocator(judge) => judge(allocator),
            State::Books(judge) if replay.is_in_step() => {
                judge(&Books::of_allocator(allocator)?, &Books::of_master(master)?)
            }
            State::Running(judge) if are_all_joint() => {
                let running =
                    self.agents.values().map(|it| Running::of(&it.node.agent.stored, &it.history));
                judge(
                    &Limits::of(master, &replay.history),
                    &Vec::from_iter(&Vec::from_iter(running)),
                )
            }
            State::Cluster(judge) if are_all_joint() => {
                let machines = self.agents.values().map(|it| machine(replay, it)).collect();
                judge(&Cluster { allocator, machines, frameworks: frameworks(replay) })
            }
            State::MasterOnAgent(_)
            | State::AllocatorOnAgent(_)
            | State::Total(_)
            | State::Books(_)
            | State::Holdings(_)
            | State::Pool(_)
            | State::Claims(_)
            | State::Running(_)
            | State::Machine(_)
            | State::MachineAndFrameworks(_)
            | State::Cluster(_) => Ok(Judged::Nothing),
        })
    }
}

fn machine<'a>(master: &'a MasterReplay, replay: &'a AgentReplay) -> Machine<'a> {
    let providers =
        replay.node.providers.iter().map(|(id, it)| (it, &replay.providers[id].history));
    let (agent, providers) = (&replay.node.agent, providers.collect());
    let (master, master_history) = (&master.node.master, &master.history);
    Machine {
        id: agent.stored.id,
        master,
        master_history,
        agent,
        history: &replay.history,
        providers,
    }
}

fn frameworks(master: &MasterReplay) -> Frameworks<'_> {
    Frameworks(master.frameworks.iter().map(|(&id, history)| (id, history)).collect())
}
