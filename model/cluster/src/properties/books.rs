//! `total-contains-allocated` and `allocator-matches-master`.

use std::collections::BTreeMap;

use reckon_protocol::allocator::{self, Allocator, Profile, Weight};
use reckon_protocol::check;
use reckon_protocol::ids::{AgentId, Epoch, FrameworkId};
use reckon_protocol::master::{AgentRecord, Master};
use reckon_protocol::outbox::{FailedCheck, Result};
use reckon_protocol::quota::Quota;
use reckon_protocol::resources::Resources;
use reckon_protocol::role::Role;

use super::sums::{Held, held_at_master, is_or_not, listed, paired, shown, take_off};
use super::{Judged, Judgement};

pub fn total_contains_allocated(id: AgentId, agent: &allocator::Agent) -> Judgement {
    let held = agent.allocations.iter();
    let lacking = take_off(&agent.total, held.clone().map(|it| &it.resources))?;
    check!(
        lacking.is_empty(),
        "{id}: the allocator's total is {}, which lacks {lacking} of what is allocated: {}",
        shown(&agent.total),
        listed(held.map(|it| format!("{} to {}", it.resources, it.framework)))
    );
    Ok(Judged::when(!agent.allocations.is_empty()))
}

/// What master and allocator both keep, in one form.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Books {
    agents: BTreeMap<AgentId, AgentBook>,
    /// With whether each is active.
    frameworks: BTreeMap<FrameworkId, (Profile, bool)>,
    quotas: BTreeMap<Role, Quota>,
    weights: BTreeMap<Role, Weight>,
    paused: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct AgentBook {
    active: bool,
    epoch: Epoch,
    target: Resources,
    held: Held,
}

impl AgentBook {
    fn of_master(master: &Master, id: AgentId, record: &AgentRecord) -> Result<Self> {
        let epoch = master.known_agents.get(&id).map(|it| it.epoch).unwrap_or_default();
        let (target, held) = (record.view.clone(), held_at_master(record)?);
        Ok(Self { active: record.connected, epoch, target, held })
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
}

/// For when nothing is queued between the two.
pub fn allocator_matches_master(allocator: &Books, master: &Books) -> Judgement {
    for (agent, kept, known) in paired(&allocator.agents, &master.agents) {
        let (kept, known) = in_both(agent, kept, known)?;
        agent_matches(*agent, kept, known)?;
    }
    for (id, kept, known) in paired(&allocator.frameworks, &master.frameworks) {
        let ((kept, is_active), (known, is_connected)) = in_both(id, kept, known)?;
        activity_matches(id, *is_active, *is_connected)?;
        check!(
            kept == known,
            "{id}: the allocator has it with {}, but the master with {}",
            described(kept),
            described(known)
        );
    }
    for (role, kept, known) in paired(&allocator.quotas, &master.quotas) {
        let [kept, known] = [kept, known].map(|it| it.cloned().unwrap_or_default());
        check!(kept == known, "{role}: the allocator has {kept}, but the registry has {known}");
    }
    for (role, kept, known) in paired(&allocator.weights, &master.weights) {
        let [kept, known] = [kept, known].map(|it| it.unwrap_or(&Weight::ONE).0 as f64 / 1000.0);
        check!(
            kept == known,
            "{role}: its weight is {kept} in the allocator, but {known} in the registry"
        );
    }
    check!(
        allocator.paused == master.paused,
        "the allocator {} paused, but the master {} waiting for agents to return",
        is_or_not(allocator.paused),
        is_or_not(master.paused)
    );
    Ok(Judged::when(!master.agents.is_empty()))
}

/// The same, for one agent.
pub fn match_on(agent: AgentId, allocator: &Allocator, master: &Master) -> Judgement {
    let (kept, known) = match (allocator.agents().get(&agent), master.agents.get(&agent)) {
        (None, None) => return Ok(Judged::Nothing),
        (kept, known) => in_both(agent, kept, known)?,
    };
    let kept = AgentBook::of_allocator(kept)?;
    agent_matches(agent, &kept, &AgentBook::of_master(master, agent, known)?)?;
    Ok(Judged::Holds)
}

fn in_both<A, M>(id: impl std::fmt::Display, kept: Option<A>, known: Option<M>) -> Result<(A, M)> {
    let (has, lacks) =
        if kept.is_some() { ("allocator", "master") } else { ("master", "allocator") };
    kept.zip(known)
        .ok_or_else(|| FailedCheck(format!("{id}: the {has} has it, but the {lacks} does not")))
}

fn activity_matches(id: impl std::fmt::Display, is_active: bool, is_connected: bool) -> Result {
    check!(
        is_active == is_connected,
        "{id}: it {} active in the allocator, but it {} connected to the master",
        is_or_not(is_active),
        is_or_not(is_connected)
    );
    Ok(())
}

fn agent_matches(agent: AgentId, kept: &AgentBook, known: &AgentBook) -> Result {
    check!(
        kept.target.same_as(&known.target),
        "{agent}: the allocator's target is {}, but the master's view is {}",
        shown(&kept.target),
        shown(&known.target)
    );
    let nothing = Resources::new();
    for ((framework, role), kept, known) in paired(&kept.held, &known.held) {
        let (kept, known) = (kept.unwrap_or(&nothing), known.unwrap_or(&nothing));
        check!(
            kept.same_as(known),
            "{agent}: the allocator has {} for {framework} as {role}, but the master's offers, tasks \
             and operations hold {}",
            shown(kept),
            shown(known)
        );
    }
    check!(
        kept.epoch == known.epoch,
        "{agent}: the allocator grants in {}, but the master is in {}",
        kept.epoch,
        known.epoch
    );
    activity_matches(agent, kept.active, known.active)
}

pub(super) fn described(profile: &Profile) -> String {
    let allocator::Capabilities { shared, revocable, refinement, gpus } = profile.capabilities;
    let all =
        [("shared", shared), ("revocable", revocable), ("refinement", refinement), ("gpus", gpus)];
    format!(
        "roles {} (suppressed: {}; capabilities: {})",
        listed(&profile.roles),
        listed(&profile.suppressed),
        listed(all.into_iter().filter_map(|(name, has)| has.then_some(name)))
    )
}
