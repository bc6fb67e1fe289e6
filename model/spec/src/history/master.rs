//! What masters have been asked, whatever note they have taken of it.

use reckon_protocol::allocator::Call;
use reckon_protocol::collections::Set;
use reckon_protocol::ids::{AgentId, FrameworkId, Name, TaskId};
use reckon_protocol::master::{
    Effect, Input, Master, OperatorCall, RegistryChange, RegistryStatus, TaskRecord,
};
use reckon_protocol::messages::{FrameworkCall, FromAgent, TaskSpec};
use reckon_protocol::resources::Operation;
use reckon_protocol::role::Role;
use serde::{Deserialize, Serialize};

/// A failover ends the first two, which are promises of one master.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MasterHistory {
    /// The live tasks and executors that it was asked to kill, until their agents report their ends.
    kills: Set<TaskId>,
    /// The frameworks that it was to tear down.
    removed: Set<FrameworkId>,
    /// Those that any master was.
    pub ever_removed: Set<FrameworkId>,
    /// The top-level roles for which an operator has set a limit or reserved.
    pub overridden: Set<Role>,
    /// Whether, under quota, an allocator has gone on without an agent that may have tasks.
    pub has_lost_sight: bool,
}

/// The task that a framework means by this name.
pub fn latest_launch<'a>(
    master: &'a Master,
    framework: FrameworkId,
    name: &Name,
) -> Option<&'a TaskRecord> {
    let [first, last] =
        [0, u64::MAX].map(|launch| TaskId { framework, name: name.clone(), launch });
    let launches = master.frameworks.get(&framework)?.tasks.range(first..=last).rev();
    let mut records = launches.filter_map(|(id, agent)| master.agents.get(agent)?.tasks.get(id));
    records.find(|task| !task.spec.is_executor())
}

/// The executors that a framework may mean by this name. There should be one at most.
pub fn live_executors<'a>(
    master: &'a Master,
    agent: AgentId,
    framework: FrameworkId,
    name: &Name,
) -> Vec<&'a TaskSpec> {
    let [first, last] =
        [0, u64::MAX].map(|launch| TaskId { framework, name: name.clone(), launch });
    let Some(record) = master.agents.get(&agent) else { return Vec::new() };
    let live = record.tasks.range(first..=last).filter(|(_, task)| task.status.state.is_live());
    live.map(|(_, task)| &task.spec).filter(|spec| spec.is_executor()).collect()
}

impl MasterHistory {
    /// For a master whose past is known only from a snapshot.
    pub fn implied_by(master: &Master) -> Self {
        let tasks = master.agents.values().flat_map(|record| record.tasks.iter());
        let kills = tasks.filter(|(_, task)| task.kill_requested).map(|(id, _)| id);
        let waiting = master.known_agents.values().flat_map(|known| known.kills.iter());
        Self {
            kills: kills.chain(waiting).cloned().collect(),
            removed: master.completed.clone(),
            ever_removed: master.completed.clone(),
            overridden: master.registry.quotas.keys().cloned().collect(),
            has_lost_sight: false,
        }
    }

    /// Whether the task must end.
    pub fn dooms(&self, task: &TaskId) -> bool {
        self.kills.contains(task) || self.has_removed(task.framework)
    }

    pub fn has_removed(&self, framework: FrameworkId) -> bool {
        self.removed.contains(&framework)
    }

    pub(crate) fn note_input(&mut self, master: &Master, input: &Input) {
        match input {
            Input::Started => (self.kills, self.removed) = Default::default(),
            Input::FromFramework { framework, session, call } => {
                let record = master.frameworks.get(framework);
                if record.is_some_and(|it| it.connected && it.session == *session) {
                    self.note_call(master, *framework, call);
                }
            }
            Input::RemoveFramework(framework) => self.note_removal(master, *framework),
            Input::FromOperator { call: OperatorCall::Teardown(framework), .. } => {
                self.note_removal(master, *framework);
            }
            Input::FromOperator { .. }
            | Input::FromAgent { .. }
            | Input::AgentClosed { .. }
            | Input::AgentTimedOut(_)
            | Input::FrameworkClosed { .. }
            | Input::Grant { .. }
            | Input::RegistryWritten(_)
            | Input::Deferred(_) => {}
        }
    }

    fn note_call(&mut self, master: &Master, framework: FrameworkId, call: &FrameworkCall) {
        if let FrameworkCall::Kill { task, .. } = call
            && let Some(task) = latest_launch(master, framework, task)
            && task.status.state.is_live()
        {
            self.kills.insert(task.spec.id.clone());
        } else if let FrameworkCall::Shutdown { agent, executor } = call {
            for executor in live_executors(master, *agent, framework, executor) {
                self.kills.insert(executor.id.clone());
            }
        } else if *call == FrameworkCall::Teardown {
            self.note_removal(master, framework);
        }
    }

    fn note_removal(&mut self, master: &Master, framework: FrameworkId) {
        if master.frameworks.contains_key(&framework) {
            self.removed.insert(framework);
            self.ever_removed.insert(framework);
        }
    }

    /// Once the step is judged.
    pub(crate) fn note_step(&mut self, after: &Master, input: &Input, effects: &[Effect]) {
        if let Input::FromAgent { agent, session, message } = input
            && after.known_agents.get(agent).is_some_and(|known| known.session == *session)
        {
            if let FromAgent::TaskUpdate { task, latest, .. } = message
                && latest.state.is_terminal()
            {
                self.kills.remove(task);
            } else if let FromAgent::Register(registration) = message {
                let ended = registration.tasks.iter().filter(|(_, it)| it.state.is_terminal());
                for (spec, _) in ended {
                    self.kills.remove(&spec.id);
                }
            }
        }
        let is_refused = matches!(effects, [Effect::ToOperator { .. }]);
        if let Input::FromOperator { call, .. } = input
            && !is_refused
        {
            if let OperatorCall::SetQuota { role, quota, .. } = call
                && !quota.limits.is_empty()
            {
                self.overridden.insert(role.clone());
            } else if let OperatorCall::Apply {
                operation: Operation::Reserve { resources, .. },
                ..
            } = call
            {
                let roles =
                    resources.iter().filter_map(|it| Some(it.reservation_role()?.top_level()));
                for role in roles.filter(|role| after.registry.quotas.contains_key(role)) {
                    self.overridden.insert(role);
                }
            }
        }
        self.has_lost_sight |= !after.registry.quotas.is_empty()
            && effects.iter().any(|effect| loses_sight(after, effect));
    }
}

fn loses_sight(master: &Master, effect: &Effect) -> bool {
    matches!(effect, Effect::ToAllocator(Call::RemoveAgent { .. }))
        || (*effect == Effect::ToAllocator(Call::SetPaused(false)) && !master.awaited.is_empty())
        || matches!(effect, Effect::WriteRegistry(write)
            if matches!(write.change, RegistryChange::Agent(_, status) if status != RegistryStatus::Admitted))
}
