//! A master's books as an operator reads them: from GET_STATE, or from the older page `/state`.

mod page;
mod v1;

use std::collections::{BTreeMap, BTreeSet};

use reckon_protocol::resources::Resources;
use reckon_protocol::role::Role;
use serde::Deserialize;

use crate::{Result, invalid, parse};

/// Agents and frameworks are under their ids.
#[derive(Debug, Default, PartialEq)]
pub struct State {
    /// False for `/state`. What is used and offered there is a sum for each name, which does not
    /// tell reservations or volumes.
    pub is_detailed: bool,
    pub agents: BTreeMap<String, Agent>,
    pub frameworks: BTreeMap<String, Framework>,
}

/// An agent that only a holder names has no resources.
#[derive(Debug, Default, PartialEq)]
pub struct Agent {
    pub active: bool,
    pub deactivated: bool,
    /// With its reservations. `/state` does not say of which kind they are, so all count as dynamic.
    pub total: Resources,
    /// What the agent was started with. From `/state`, the total without reservations.
    pub configured: Resources,
    /// The master's own sums, which have a shared volume once for each role. `/state` does not
    /// name the roles.
    pub used: ByRole,
    pub offered: ByRole,
    pub holders: Vec<Holder>,
}

pub type ByRole = BTreeMap<Role, Resources>;

#[derive(Debug, PartialEq)]
pub struct Framework {
    pub connected: bool,
    pub roles: BTreeSet<Role>,
}

#[derive(Debug, PartialEq)]
pub struct Holder {
    pub kind: HolderKind,
    pub id: String,
    pub framework: String,
    pub role: Role,
    pub resources: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HolderKind {
    Offer,
    /// One that has not ended.
    Task,
    Executor,
}

#[derive(Deserialize)]
#[serde(expecting = "an object, as a master's /state or GET_STATE gives")]
struct Document<'a> {
    #[serde(borrow)]
    get_state: Option<v1::GetState<'a>>,
    slaves: Option<Vec<page::Slave>>,
    frameworks: Option<Vec<page::Framework>>,
}

impl State {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        match parse(bytes)? {
            Document { get_state: Some(state), .. } => state.read(),
            Document { slaves: Some(slaves), frameworks: Some(frameworks), .. } => {
                page::read(slaves, frameworks)
            }
            Document { .. } => Err(invalid(
                "this is not a master's state: /state has `slaves` and `frameworks`, and the \
                 answer to GET_STATE has `get_state`",
            )),
        }
    }

    pub fn holders(&self, kind: HolderKind) -> impl Iterator<Item = &Holder> {
        self.agents.values().flat_map(|agent| &agent.holders).filter(move |it| it.kind == kind)
    }

    fn add_agent(&mut self, id: String, agent: Agent) -> Result<()> {
        let twice = invalid(format!("the agent {id} is listed twice"));
        self.agents.insert(id, agent).map_or(Ok(()), |_| Err(twice))
    }

    fn add_holder(&mut self, agent: String, holder: Holder) {
        self.agents.entry(agent).or_default().holders.push(holder);
    }
}

#[derive(Deserialize)]
struct AllocationInfo {
    role: Option<Role>,
}

impl Framework {
    /// One without MULTI_ROLE has a `role`, which is `*` unless it says otherwise.
    fn new(connected: bool, role: Option<Role>, roles: Vec<Role>) -> Self {
        let only = roles.is_empty().then(|| role.unwrap_or_else(Role::any));
        Self { connected, roles: roles.into_iter().chain(only).collect() }
    }

    /// What is allocated to a framework without MULTI_ROLE need not name the role.
    fn role_or_own(&self, named: Option<Role>) -> Role {
        named.or_else(|| self.roles.first().cloned()).unwrap_or_else(Role::any)
    }
}

/// The master releases a task's resources at its end, before that is acknowledged.
fn holds_resources(task_state: &str) -> bool {
    matches!(task_state, "TASK_STAGING" | "TASK_STARTING" | "TASK_RUNNING" | "TASK_KILLING")
}
