//! Tasks' statuses so far, and tasks that have ended, for the operator's pages only.

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::time::Duration;

use reckon_protocol::ids::{AgentId, FrameworkId, TaskId};
use reckon_protocol::messages::{TaskSpec, TaskState, TaskStatus};
use reckon_protocol::resources::Resources;
use reckon_protocol::resources::json::{Format, write_resources};
use reckon_protocol::role::Role;
use reckon_wire::ids::id;
use reckon_wire::status::TaskUpdate;
use reckon_wire::task::Payload;
use reckon_wire::unless_empty;
use serde_json::{Value as Json, json};

use super::Host;
use crate::clock;

const MOST_PAST_TASKS: usize = 1000;

#[derive(Default)]
pub struct TaskLog {
    present: BTreeMap<AgentId, BTreeMap<TaskId, LoggedTask>>,
    /// Those that the master has forgotten, oldest first.
    past: VecDeque<LoggedTask>,
}

pub struct LoggedTask {
    pub id: TaskId,
    pub executor: Option<TaskId>,
    pub agent: AgentId,
    host: Option<IpAddr>,
    pub name: String,
    pub labels: Json,
    /// The framework's id as it spells it.
    pub framework: String,
    pub role: Role,
    pub resources: Resources,
    pub statuses: Vec<(TaskStatus, Duration)>,
}

impl LoggedTask {
    pub fn state(&self) -> TaskState {
        self.statuses.last().map_or(TaskState::Staging, |(status, _)| status.state)
    }

    pub fn json(&self) -> Json {
        let statuses = Vec::from_iter(self.statuses.iter().map(|it| self.status_json(it)));
        let last = statuses.last().cloned().unwrap_or_default();
        json!({
            "name": self.name,
            "task_id": id(&self.id.name),
            "framework_id": id(&self.framework),
            "agent_id": id(self.agent),
            "executor_id": self.executor.as_ref().map(|it| id(&it.name)),
            "state": self.state().name(),
            "resources": write_resources(&self.resources, Some(&self.role), Format::Refined),
            "labels": self.labels,
            "statuses": unless_empty(statuses),
            "status_update_state": last["state"],
            "status_update_uuid": last["uuid"],
        })
    }

    pub fn status_json(&self, (status, time): &(TaskStatus, Duration)) -> Json {
        let is_reported =
            !matches!(status.state, TaskState::Unreachable | TaskState::GoneByOperator);
        let (task, agent) = (&self.id, Some(self.agent.to_string()));
        let host = self.host.filter(|_| is_reported);
        let executor = self.executor.as_ref();
        TaskUpdate {
            task,
            executor,
            agent,
            host,
            status,
            time: *time,
            is_reported,
            is_partition_aware: true,
        }
        .json()
    }
}

impl TaskLog {
    pub fn present(&self) -> impl Iterator<Item = &LoggedTask> {
        self.present.values().flat_map(BTreeMap::values)
    }

    pub fn unreachable(&self) -> impl Iterator<Item = &LoggedTask> {
        self.past.iter().filter(|task| task.state() == TaskState::Unreachable)
    }

    pub fn completed(&self) -> impl Iterator<Item = &LoggedTask> {
        self.past.iter().filter(|task| task.state() != TaskState::Unreachable)
    }

    pub fn all(&self) -> impl Iterator<Item = &LoggedTask> {
        self.present().chain(&self.past)
    }

    /// The agent is back, and says for itself what has become of them.
    pub fn drop_unreachable_on(&mut self, agent: AgentId) {
        self.past.retain(|task| task.agent != agent || task.state() != TaskState::Unreachable);
    }

    fn retire_if_ended(&mut self, agent: AgentId, task: &TaskId) {
        let Some(tasks) = self.present.get_mut(&agent) else { return };
        if tasks.get(task).is_some_and(|it| it.state().is_terminal()) {
            tasks.remove(task).into_iter().for_each(|ended| self.retire(ended));
        }
    }

    fn retire(&mut self, task: LoggedTask) {
        if self.past.len() == MOST_PAST_TASKS {
            self.past.pop_front();
        }
        self.past.push_back(task);
    }
}

impl Host {
    pub(super) fn log_task(&mut self, agent: AgentId, spec: &TaskSpec) {
        let host = self.address_of(agent);
        let on_agent = self.tasks.present.entry(agent).or_default();
        if spec.is_executor() || on_agent.contains_key(&spec.id) {
            return;
        }
        let Payload { name, labels, framework, .. } = Payload::of(spec);
        let TaskSpec { id, role, resources, .. } = spec.clone();
        let (framework, executor, statuses) = (framework.id, spec.executor().cloned(), Vec::new());
        let task = LoggedTask {
            id,
            executor,
            agent,
            host,
            name,
            labels,
            framework,
            role,
            resources,
            statuses,
        };
        on_agent.insert(spec.id.clone(), task);
        let listed = |host: &Host| host.tasks.present[&agent][&spec.id].json();
        self.announce("TASK_ADDED", |host| json!({"task": listed(host)}));
    }

    pub(super) fn log_status(&mut self, agent: AgentId, task: &TaskId, status: &TaskStatus) {
        let logged = self.tasks.present.get_mut(&agent).and_then(|tasks| tasks.get_mut(task));
        let is_news = |it: &&mut LoggedTask| it.state().is_live() && it.state() != status.state;
        let Some(logged) = logged.filter(is_news) else { return };
        logged.statuses.push((status.clone(), clock::now()));
        self.announce("TASK_UPDATED", |host| {
            let logged = &host.tasks.present[&agent][task];
            json!({
                "framework_id": id(&logged.framework),
                "status": logged.statuses.last().map(|last| logged.status_json(last)),
                "state": status.state.name(),
            })
        });
        if self.node.master.completed.contains(&task.framework) {
            self.tasks.retire_if_ended(agent, task);
        }
    }

    /// Nobody is left to acknowledge them. The master does that when their statuses come again.
    pub(super) fn retire_ended_of(&mut self, framework: FrameworkId) {
        let record = self.node.master.frameworks.get(&framework);
        for (task, &agent) in record.iter().flat_map(|it| it.tasks.iter()) {
            self.tasks.retire_if_ended(agent, task);
        }
    }

    pub(super) fn retire_if_forgotten(&mut self, agent: AgentId, task: &TaskId) {
        if self.node.master.agents.get(&agent).is_some_and(|it| !it.tasks.contains_key(task))
            && let Some(logged) = self.tasks.present.get_mut(&agent).and_then(|it| it.remove(task))
        {
            self.tasks.retire(logged);
        }
    }

    pub(super) fn retire_all_on(&mut self, agent: AgentId, status: &TaskStatus) {
        let ids = self.tasks.present.get(&agent).into_iter().flat_map(BTreeMap::keys);
        Vec::from_iter(ids.cloned()).iter().for_each(|task| self.log_status(agent, task, status));
        let tasks = self.tasks.present.remove(&agent).unwrap_or_default();
        tasks.into_values().for_each(|task| self.tasks.retire(task));
    }
}
