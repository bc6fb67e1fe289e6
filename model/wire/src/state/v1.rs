//! The answer to GET_STATE.

use std::collections::{BTreeMap, HashMap};

use reckon_protocol::resources::json::read_resource;
use reckon_protocol::resources::{Resource, Resources};
use reckon_protocol::role::Role;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{AllocationInfo, ByRole, Holder, HolderKind, State, holds_resources};
use crate::ids::Id;
use crate::{Result, invalid};

/// A list of resources, yet to be read.
type List<'a> = Option<&'a RawValue>;

#[derive(Deserialize)]
pub struct GetState<'a> {
    #[serde(borrow)]
    get_agents: Agents<'a>,
    #[serde(default)]
    get_frameworks: Frameworks<'a>,
    #[serde(default)]
    get_tasks: Tasks<'a>,
    #[serde(default)]
    get_executors: Executors<'a>,
}

#[derive(Deserialize)]
struct Agents<'a> {
    #[serde(borrow, default)]
    agents: Vec<Agent<'a>>,
}

#[derive(Deserialize)]
struct Agent<'a> {
    #[serde(borrow)]
    agent_info: AgentInfo<'a>,
    active: bool,
    #[serde(default)]
    deactivated: bool,
    total_resources: List<'a>,
    allocated_resources: List<'a>,
    offered_resources: List<'a>,
}

#[derive(Deserialize)]
struct AgentInfo<'a> {
    id: Id,
    #[serde(borrow)]
    resources: List<'a>,
}

#[derive(Default, Deserialize)]
struct Frameworks<'a> {
    #[serde(borrow, default)]
    frameworks: Vec<Framework<'a>>,
}

#[derive(Deserialize)]
struct Framework<'a> {
    framework_info: FrameworkInfo,
    connected: bool,
    #[serde(borrow, default)]
    offers: Vec<Offer<'a>>,
}

#[derive(Deserialize)]
struct FrameworkInfo {
    id: Id,
    role: Option<Role>,
    #[serde(default)]
    roles: Vec<Role>,
}

#[derive(Deserialize)]
struct Offer<'a> {
    id: Id,
    agent_id: Id,
    allocation_info: Option<AllocationInfo>,
    #[serde(borrow)]
    resources: List<'a>,
}

#[derive(Default, Deserialize)]
struct Tasks<'a> {
    #[serde(borrow, default)]
    tasks: Vec<Task<'a>>,
}

#[derive(Deserialize)]
struct Task<'a> {
    task_id: Id,
    framework_id: Id,
    agent_id: Id,
    state: String,
    #[serde(borrow)]
    resources: List<'a>,
}

#[derive(Default, Deserialize)]
struct Executors<'a> {
    #[serde(borrow, default)]
    executors: Vec<Executor<'a>>,
}

#[derive(Deserialize)]
struct Executor<'a> {
    #[serde(borrow)]
    executor_info: ExecutorInfo<'a>,
    agent_id: Id,
}

#[derive(Deserialize)]
struct ExecutorInfo<'a> {
    executor_id: Id,
    framework_id: Id,
    #[serde(borrow)]
    resources: List<'a>,
}

/// A large cluster has the same few lists over and over, so each text is read once.
#[derive(Default)]
struct Lists<'a>(HashMap<&'a str, ByRole>);

impl<'a> Lists<'a> {
    /// What names no role is under `*`. An error says whose list it is.
    fn by_role(&mut self, list: List<'a>, owner: &Id) -> Result<ByRole> {
        let text = list.map_or("[]", RawValue::get);
        if !self.0.contains_key(text) {
            let place = |error| invalid(format!("the resources of {}: {error}", owner.value));
            self.0.insert(text, read_list(text).map_err(place)?);
        }
        Ok(self.0[text].clone())
    }

    fn whole(&mut self, list: List<'a>, owner: &Id) -> Result<(Role, Resources)> {
        let by_role = self.by_role(list, owner)?;
        let sum = by_role.values().try_fold(Resources::new(), Resources::plus).map_err(invalid)?;
        Ok((by_role.into_keys().next().unwrap_or_else(Role::any), sum))
    }
}

fn read_list(text: &str) -> Result<ByRole> {
    let mut entries = BTreeMap::<Role, Vec<Resource>>::new();
    for json in serde_json::from_str::<Vec<Json>>(text).map_err(|_| invalid("expected a list"))? {
        let read = read_resource(&json).map_err(invalid)?;
        entries.entry(read.role.unwrap_or_else(Role::any)).or_default().push(read.value);
    }
    entries.into_iter().map(|(role, it)| Ok((role, Resources::sum(it).map_err(invalid)?))).collect()
}

impl GetState<'_> {
    pub fn read(self) -> Result<State> {
        let (mut state, mut lists) =
            (State { is_detailed: true, ..State::default() }, Lists::default());
        for listed in self.get_agents.agents {
            let id = listed.agent_info.id;
            let agent = super::Agent {
                active: listed.active,
                deactivated: listed.deactivated,
                total: lists.whole(listed.total_resources, &id)?.1,
                configured: lists.whole(listed.agent_info.resources, &id)?.1,
                used: lists.by_role(listed.allocated_resources, &id)?,
                offered: lists.by_role(listed.offered_resources, &id)?,
                holders: Vec::new(),
            };
            state.add_agent(id.value, agent)?;
        }
        for Framework { framework_info: info, connected, offers } in self.get_frameworks.frameworks
        {
            let framework = super::Framework::new(connected, info.role, info.roles);
            for offer in offers {
                let holder = Holder {
                    kind: HolderKind::Offer,
                    resources: lists.whole(offer.resources, &offer.id)?.1,
                    id: offer.id.value,
                    framework: info.id.value.clone(),
                    role: framework.role_or_own(offer.allocation_info.and_then(|it| it.role)),
                };
                state.add_holder(offer.agent_id.value, holder);
            }
            state.frameworks.insert(info.id.value, framework);
        }
        let tasks = self.get_tasks.tasks.into_iter().filter(|it| holds_resources(&it.state));
        let tasks = tasks
            .map(|it| (HolderKind::Task, it.task_id, it.framework_id, it.agent_id, it.resources));
        let executors = self.get_executors.executors.into_iter().map(|executor| {
            let ExecutorInfo { executor_id, framework_id, resources } = executor.executor_info;
            (HolderKind::Executor, executor_id, framework_id, executor.agent_id, resources)
        });
        for (kind, id, framework, agent, list) in tasks.chain(executors) {
            let (role, resources) = lists.whole(list, &id)?;
            let holder = Holder { kind, id: id.value, framework: framework.value, role, resources };
            state.add_holder(agent.value, holder);
        }
        Ok(state)
    }
}
