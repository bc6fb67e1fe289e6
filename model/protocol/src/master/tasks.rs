//! The master's records of tasks: statuses, acknowledgements and kills.

use super::{Master, Out, Outcome, TaskRecord};
use crate::check;
use crate::ids::{AgentId, FrameworkId, Name, TaskId};
use crate::messages::{FrameworkEvent, TaskSpec, TaskState, TaskStatus, ToAgent};
use crate::outbox::Result;

impl Master {
    /// The framework's latest task of that name.
    pub fn find_task(&self, framework: FrameworkId, name: &Name) -> Option<(AgentId, &TaskRecord)> {
        let launches =
            self.frameworks.get(&framework)?.tasks.range(TaskId::launches(framework, name));
        launches
            .rev()
            .filter_map(|(id, &agent)| Some((agent, self.agents.get(&agent)?.tasks.get(id)?)))
            .find(|(_, task)| !task.spec.is_executor())
    }

    pub(super) fn record_task(
        &mut self,
        agent: AgentId,
        spec: TaskSpec,
        status: TaskStatus,
    ) -> Result {
        let id = spec.id.clone();
        let task = TaskRecord { spec, status, kill_requested: false, is_behind: false };
        check!(self.agent_mut(agent)?.tasks.insert(id.clone(), task), "{id} exists already");
        self.frameworks.or_default(id.framework).tasks.insert(id, agent);
        Ok(())
    }

    /// A status is repeated until it is acknowledged, and an acknowledgement can be lost after the
    /// master has forgotten the task. So a status of an unknown task is passed on too.
    pub(super) fn on_task_update(
        &mut self,
        agent: AgentId,
        task: TaskId,
        status: TaskStatus,
        latest: TaskStatus,
        out: &mut Out,
    ) -> Result {
        if let Some(record) = self.agent_mut(agent)?.tasks.get_mut(&task) {
            record.is_behind = status != latest;
        }
        self.advance_task(agent, &task, latest, out)?;
        let framework = task.framework;
        if self.completed.contains(&framework) {
            return self.acknowledge_task(agent, task, status.state, out);
        }
        let event =
            FrameworkEvent::TaskUpdate { agent: Some(agent), task, status, acknowledge: true };
        self.tell_framework(framework, event, out);
        Ok(())
    }

    /// Takes the agent's word for a task's state. Its resources return once, when it ends.
    pub(crate) fn advance_task(
        &mut self,
        agent: AgentId,
        id: &TaskId,
        latest: TaskStatus,
        out: &mut Out,
    ) -> Result {
        let task = self.agent_mut(agent)?.tasks.get_mut(id);
        let Some(task) = task.filter(|task| task.status.state.is_live()) else { return Ok(()) };
        task.status = latest;
        if !task.status.state.is_terminal() {
            return Ok(());
        }
        out.note(Outcome::TaskEnded);
        task.kill_requested = false;
        out.recover(agent, task.spec.allocation());
        if task.spec.is_executor() {
            out.note(Outcome::ExecutorEnded);
            let (executor, status) = (id.clone(), task.status.clone());
            let event = FrameworkEvent::ExecutorLost { agent, executor, status };
            self.tell_framework(id.framework, event, out);
        }
        Ok(())
    }

    /// The record lasts until the framework has heard of the task's end, so that a new scheduler
    /// can still ask about it. While the agent is away the acknowledgement is dropped, and the
    /// status will come again.
    pub(super) fn acknowledge_task(
        &mut self,
        agent: AgentId,
        task: TaskId,
        state: TaskState,
        out: &mut Out,
    ) -> Result {
        if self.agent_session(agent).is_none() {
            return Ok(());
        }
        let recorded = self.agent(agent)?.tasks.get(&task).map(|task| task.status.state);
        if state.is_terminal() && recorded == Some(state) {
            self.forget_task(agent, &task, out)?;
        }
        self.tell_agent(agent, ToAgent::AcknowledgeTask { task, state }, out);
        Ok(())
    }

    pub(crate) fn forget_task(&mut self, agent: AgentId, id: &TaskId, out: &mut Out) -> Result {
        out.note(Outcome::TaskForgotten);
        self.agent_mut(agent)?.tasks.remove(id);
        self.framework_mut(id.framework)?.tasks.remove(id);
        self.retire_if_idle(id.framework, out);
        Ok(())
    }

    /// The task stays charged until its agent says that it has ended.
    pub(super) fn kill_task(&mut self, agent: AgentId, id: TaskId, out: &mut Out) -> Result {
        if let Some(task) = self.agent_mut(agent)?.tasks.get_mut(&id) {
            if task.status.state.is_terminal() {
                return Ok(());
            }
            task.kill_requested = true;
        }
        out.note(Outcome::KillSent);
        self.tell_agent(agent, ToAgent::KillTask(id), out);
        Ok(())
    }

    /// A status of the master's own, which is sent once and needs no acknowledgement.
    pub(crate) fn tell_task_status(
        &self,
        agent: Option<AgentId>,
        task: TaskId,
        status: TaskStatus,
        out: &mut Out,
    ) {
        let framework = task.framework;
        let event = FrameworkEvent::TaskUpdate { agent, task, status, acknowledge: false };
        self.tell_framework(framework, event, out);
    }
}
