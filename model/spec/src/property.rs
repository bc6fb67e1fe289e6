//! How a property is declared, and all that one can read.

use std::fmt::Display;

use reckon_protocol::agent::{self, Checkpoint};
use reckon_protocol::allocator::{self, Allocator, Grant};
use reckon_protocol::ids::AgentId;
use reckon_protocol::master::{AgentRecord, Master};
use reckon_protocol::messages::FrameworkEvent;
use reckon_protocol::outbox::FailedCheck;
use reckon_protocol::provider::{self, Provider};
use reckon_protocol::resources::Resources;

use crate::history::{AgentHistory, FrameworkHistory, MasterHistory, OwnerHistory};
use crate::judgement::Judgement;
use crate::projections::{
    Books, Claims, Cluster, Frameworks, Holdings, Limits, Machine, PoolPath, Running, Total,
};
use crate::steps::{AgentStep, AllocatorStep, MasterStep, OwnerStep, ProviderStep, QuotaStep};

#[derive(Clone, Copy, Debug)]
pub struct Property {
    pub name: &'static str,
    pub kind: Kind,
    /// One sentence, without its full stop.
    pub summary: &'static str,
    /// Its functions of one step. They judge every step, whatever the kind.
    pub steps: &'static [Step],
    /// Its functions of one state. The kind says which states they judge.
    pub states: &'static [State],
}

impl PartialEq for Property {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It holds in every state.
    Always,
    /// It holds whenever no work is left.
    AtQuiescence,
    /// It holds from some point on in every fair run. A violation means "not settled yet".
    Eventually,
    /// A witness: some step or state says `Holds`.
    Sometimes,
}

impl Kind {
    /// Whether it is proved only with the liveness pass.
    pub fn is_of_settling(self) -> bool {
        matches!(self, Self::AtQuiescence | Self::Eventually)
    }
}

/// A function, under the name of what it reads of a step. A step whose check has failed stops
/// halfway, so only `Any` sees it.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// The name of an actor that has taken a step, and its failed check, if any.
    Any(fn(&dyn Display, Option<&FailedCheck>) -> Judgement),
    Master(fn(&MasterStep) -> Judgement),
    /// With all that masters have been asked, this step's input included.
    MasterWithPast(fn(&MasterStep, &MasterHistory) -> Judgement),
    /// Once for each agent whose record the step may have changed.
    MasterOnAgent(fn(&MasterStep, AgentId) -> Judgement),
    Allocator(fn(&AllocatorStep) -> Judgement),
    /// Any cycle.
    Cycle(fn(&AllocatorStep) -> Judgement),
    /// A cycle that grants something, with its grants in order.
    Grants(fn(&AllocatorStep, &[&Grant]) -> Judgement),
    /// A cycle that grants something while there is a quota.
    Quota(fn(&QuotaStep) -> Judgement),
    /// An effect that is about to be carried out, with what is stored and has happened by then.
    AgentEffect(fn(&agent::Effect, &Checkpoint, &AgentHistory) -> Judgement),
    ProviderEffect(fn(&provider::Effect, &Provider, &OwnerHistory) -> Judgement),
    /// A step that no crash has cut short, with what is stored and has happened at its end.
    Agent(fn(&AgentStep, &Checkpoint, &AgentHistory) -> Judgement),
    Provider(fn(&ProviderStep, &Provider, &OwnerHistory) -> Judgement),
    /// Such a step of either, as the owner of a pool.
    Owner(fn(&OwnerStep) -> Judgement),
    /// What a framework hears, with all that it knew before.
    Framework(fn(&FrameworkEvent, &FrameworkHistory) -> Judgement),
}

/// A function, under the name of what it reads of a state. A search asks again only when that has
/// changed, so take the least that will do.
#[derive(Clone, Copy, Debug)]
pub enum State {
    Master(fn(&Master) -> Judgement),
    /// Each of the master's records of an agent.
    MasterOnAgent(fn(&Master, AgentId, &AgentRecord) -> Judgement),
    Allocator(fn(&Allocator) -> Judgement),
    /// Each of the allocator's records of an agent.
    AllocatorOnAgent(fn(AgentId, &allocator::Agent) -> Judgement),
    /// Each copy of a total, with the total that its owners began with.
    Total(fn(&Total, &Resources) -> Judgement),
    /// The allocator's books and the master's, while nothing is queued between the two.
    Books(fn(&Books, &Books) -> Judgement),
    /// For each agent: those of the master, of the agent and of its providers.
    Holdings(fn(AgentId, &[&Holdings]) -> Judgement),
    /// Each pool, from its owner to the master.
    Pool(fn(&PoolPath) -> Judgement),
    /// What each framework has heard about an agent, with the past of that and of its providers.
    Claims(fn(&Claims, &AgentHistory, &[&OwnerHistory]) -> Judgement),
    /// The limits, and what runs on each agent.
    Running(fn(&Limits, &[&Running]) -> Judgement),
    /// Each agent with its providers, and the master.
    Machine(fn(&Machine) -> Judgement),
    MachineAndFrameworks(fn(&Machine, &Frameworks) -> Judgement),
    Cluster(fn(&Cluster) -> Judgement),
}
