//! One launch of an ACCEPT: a task, and its executor if that is new.

use super::accept::{Accepted, Refusal};
use super::{Master, Out, Outcome};
use crate::allocator::Call;
use crate::ids::{AgentId, TaskId};
use crate::messages::{ExecutorInfo, Reason, TaskKind, TaskSpec, TaskState, ToAgent};
use crate::outbox::Result;
use crate::resources::{Resources, validate_task};

impl Master {
    pub(super) fn launch(
        &mut self,
        accepted: &mut Accepted,
        named_agent: AgentId,
        mut task: TaskSpec,
        executor: Option<ExecutorInfo>,
        out: &mut Out,
    ) -> Result {
        let agent = accepted.agent;
        let new_executor = match self.check_launch(accepted, named_agent, &mut task, executor) {
            Ok(new_executor) => new_executor,
            Err(why) => {
                out.note(Outcome::LaunchInvalid);
                let status = TaskState::Error.because(Reason::Invalid(why.to_string().into()));
                self.tell_task_status(Some(named_agent), task.id, status, out);
                return Ok(());
            }
        };
        for spec in new_executor.iter().chain([&task]) {
            let copies = take(&spec.resources, &mut accepted.remaining, &mut accepted.shared)?;
            if !copies.is_empty() {
                out.note(Outcome::SharedCopyAdded);
                out.call(Call::AddCopies { agent, allocation: accepted.allocation(copies) });
            }
            self.record_task(agent, spec.clone(), TaskState::Staging.into())?;
        }
        out.note(Outcome::LaunchAccepted);
        if let Some(executor) = new_executor {
            out.note(Outcome::ExecutorLaunched);
            self.tell_agent(agent, ToAgent::RunExecutor { executor, task }, out);
            return Ok(());
        }
        if task.executor().is_some() {
            out.note(Outcome::ExecutorJoined);
        }
        self.tell_agent(agent, ToAgent::RunTask(task), out);
        Ok(())
    }

    /// Ties the task to its executor, and returns that if it is new.
    fn check_launch(
        &self,
        accepted: &Accepted,
        named_agent: AgentId,
        task: &mut TaskSpec,
        executor: Option<ExecutorInfo>,
    ) -> Result<Option<TaskSpec>, Refusal> {
        if named_agent != accepted.agent {
            return Err("the task names another agent than its offer does".into());
        }
        if self.find_task(task.id.framework, &task.id.name).is_some() {
            return Err(format!("the task id `{}` is in use", task.id.name).into());
        }
        validate_task(&task.resources)?;
        let new_executor = match executor {
            Some(executor) => self.tie_to_executor(accepted.agent, task, executor)?,
            None => None,
        };
        let (mut remaining, mut shared) = (accepted.remaining.clone(), accepted.shared.clone());
        for spec in new_executor.iter().chain([&*task]) {
            let lacking = spec.resources.saturating_sub(&remaining);
            if !shared.contains(&lacking) {
                return Err(format!("the offers lack {lacking}").into());
            }
            take(&spec.resources, &mut remaining, &mut shared).map_err(|why| why.0)?;
        }
        Ok(new_executor)
    }

    /// The executor may have ended already, with the news on its way here. The task names that very
    /// run, so the agent drops it, and starts no executor that is not charged.
    fn tie_to_executor(
        &self,
        agent: AgentId,
        task: &mut TaskSpec,
        ExecutorInfo { name, launch, resources, payload, digest }: ExecutorInfo,
    ) -> Result<Option<TaskSpec>, Refusal> {
        validate_task(&resources.clone().plus(&task.resources)?)?;
        let (framework, role) = (task.id.framework, task.role.clone());
        let kind = TaskKind::Executor { digest };
        let Some(live) = self.find_executor(agent, framework, &name) else {
            let id = TaskId { framework, name, launch };
            task.kind = TaskKind::Within(id.clone().into());
            return Ok(Some(TaskSpec { id, role, resources, payload, kind }));
        };
        if (&live.role, &live.resources, &live.kind) != (&role, &resources, &kind) {
            let what = "another role, other resources or another description";
            return Err(format!("the executor `{name}` runs on this agent with {what}").into());
        }
        task.kind = TaskKind::Within(live.id.clone().into());
        Ok(None)
    }
}

/// Returns the further copies of shared volumes that this takes.
fn take(
    wanted: &Resources,
    remaining: &mut Resources,
    shared: &mut Resources,
) -> Result<Resources> {
    let copies = wanted.saturating_sub(remaining);
    remaining.add(&copies)?;
    remaining.subtract(wanted)?;
    shared.add(&wanted.shared())?;
    Ok(copies)
}
