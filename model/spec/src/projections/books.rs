//! What master and allocator both keep, in one form.

use std::collections::BTreeMap;

use reckon_protocol::allocator::{self, Allocator, Profile, Weight};
use reckon_protocol::ids::{AgentId, Epoch, FrameworkId};
use reckon_protocol::master::{AgentRecord, Master};
use reckon_protocol::outbox::Result;
use reckon_protocol::quota::Quota;
use reckon_protocol::resources::Resources;
use reckon_protocol::role::Role;

use crate::sums::{Held, held_at_master};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Books {
    pub agents: BTreeMap<AgentId, AgentBook>,
    /// With whether each is active.
    pub frameworks: BTreeMap<FrameworkId, (Profile, bool)>,
    pub quotas: BTreeMap<Role, Quota>,
    pub weights: BTreeMap<Role, Weight>,
    pub paused: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AgentBook {
    pub active: bool,
    pub epoch: Epoch,
    pub target: Resources,
    pub held: Held,
}

impl AgentBook {
    fn of_master(master: &Master, id: AgentId, record: &AgentRecord) -> Result<Self> {
        let epoch = master.known_agents.get(&id).map(|it| it.epoch).unwrap_or_default();
        let (target, held) = (record.view.clone(), held_at_master(record)?);
        let active = record.connected && !master.registry.deactivated.contains(&id);
        Ok(Self { active, epoch, target, held })
    }

    fn of_allocator(agent: &allocator::Agent) -> Result<Self> {
        let mut held = Held::new();
        for it in &agent.allocations {
            held.entry((it.framework, it.role.clone())).or_default().add(&it.resources)?;
        }
        Ok(Self { active: agent.active, epoch: agent.epoch, target: agent.target.clone(), held })
    }
}

fn copied<'a, V: Clone + 'a>(
    entries: impl Iterator<Item = (&'a Role, &'a V)>,
) -> BTreeMap<Role, V> {
    entries.map(|(role, value)| (role.clone(), value.clone())).collect()
}

impl Books {
    pub fn of_master(master: &Master) -> Result<Self> {
        let agents = master.agents.iter();
        let agents = agents.map(|(&id, it)| Ok((id, AgentBook::of_master(master, id, it)?)));
        let frameworks = master.frameworks.iter();
        let frameworks =
            frameworks.filter_map(|(&id, it)| Some((id, (it.profile.clone()?, it.connected))));
        Ok(Self {
            agents: agents.collect::<Result<_>>()?,
            frameworks: frameworks.collect(),
            quotas: copied(master.registry.quotas.iter()),
            weights: copied(master.registry.weights.iter().filter(|it| *it.1 != Weight::ONE)),
            paused: master.paused_above.is_some(),
        })
    }

    pub fn of_allocator(allocator: &Allocator) -> Result<Self> {
        let agents = allocator.agents().iter();
        let agents = agents.map(|(&id, it)| Ok((id, AgentBook::of_allocator(it)?)));
        let frameworks = allocator.frameworks().iter();
        Ok(Self {
            agents: agents.collect::<Result<_>>()?,
            frameworks: frameworks.map(|(&id, it)| (id, (it.profile.clone(), it.active))).collect(),
            quotas: copied(allocator.quotas().iter()),
            weights: copied(allocator.role_sorter().weights().iter()),
            paused: allocator.is_paused(),
        })
    }

    /// The allocator's books and the master's, with nothing in them but this agent.
    pub fn of_agent(id: AgentId, allocator: &Allocator, master: &Master) -> Result<[Self; 2]> {
        let kept = allocator.agents().get(&id).map(AgentBook::of_allocator).transpose()?;
        let known = master.agents.get(&id).map(|it| AgentBook::of_master(master, id, it));
        let books = |book: Option<_>| Self {
            agents: book.map(|it| (id, it)).into_iter().collect(),
            ..Self::default()
        };
        Ok([kept, known.transpose()?].map(books))
    }
}
