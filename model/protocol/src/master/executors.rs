//! What sets an executor apart from the master's other tasks. Its framework hears only of its end.

use std::sync::Arc;

use super::{Master, Out, Outcome};
use crate::ids::{AgentId, FrameworkId, Name, TaskId};
use crate::messages::{FrameworkEvent, TaskSpec, TaskStatus, ToAgent};
use crate::outbox::Result;

impl Master {
    /// The framework's live executor of that name on the agent.
    pub fn find_executor(
        &self,
        agent: AgentId,
        framework: FrameworkId,
        name: &Name,
    ) -> Option<&TaskSpec> {
        let launches = self.agents.get(&agent)?.tasks.range(TaskId::launches(framework, name));
        let live = launches.filter(|(_, task)| task.status.state.is_live());
        live.map(|(_, task)| &task.spec).find(|spec| spec.is_executor())
    }

    /// The status is for the master alone, so the master acknowledges it.
    pub(super) fn on_executor_update(
        &mut self,
        agent: AgentId,
        executor: TaskId,
        status: TaskStatus,
        latest: TaskStatus,
        out: &mut Out,
    ) -> Result {
        self.advance_task(agent, &executor, latest, out)?;
        self.acknowledge_task(agent, executor, status.state, out)
    }

    pub(super) fn shut_down_executor(
        &mut self,
        agent: AgentId,
        framework: FrameworkId,
        name: &Name,
        out: &mut Out,
    ) -> Result {
        let Some(executor) = self.find_executor(agent, framework, name) else { return Ok(()) };
        self.kill_task(agent, executor.id.clone(), out)
    }

    pub(super) fn pass_to_executor(
        &self,
        agent: AgentId,
        framework: FrameworkId,
        name: &Name,
        data: Arc<str>,
        out: &mut Out,
    ) {
        if let Some(executor) = self.find_executor(agent, framework, name) {
            out.note(Outcome::MessageToExecutor);
            self.tell_agent(agent, ToAgent::Message { executor: executor.id.clone(), data }, out);
        }
    }

    pub(super) fn pass_to_framework(
        &self,
        agent: AgentId,
        executor: TaskId,
        data: Arc<str>,
        out: &mut Out,
    ) {
        out.note(Outcome::MessageToFramework);
        let framework = executor.framework;
        self.tell_framework(framework, FrameworkEvent::Message { agent, executor, data }, out);
    }
}
