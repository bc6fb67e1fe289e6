//! What a framework has been told about its tasks and operations on one agent.

use reckon_protocol::collections::Set;
use reckon_protocol::ids::{AgentId, FrameworkId, OperationId, TaskId};
use reckon_protocol::messages::{FrameworkEvent, OperationState, TaskState};

use crate::history::FrameworkHistory;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Claims {
    pub agent: AgentId,
    pub tasks: Vec<(TaskId, TaskState)>,
    pub operations: Vec<(OperationId, OperationState)>,
}

impl Claims {
    /// All that it has heard so far.
    pub fn of(framework: FrameworkId, history: &FrameworkHistory, agent: AgentId) -> Self {
        let tasks = history.tasks.iter().filter(|(_, entry)| entry.agent == agent);
        let operations = history.operations.iter().filter(|(_, entry)| entry.agent == agent);
        let id = |serial| OperationId { framework: Some(framework), serial };
        Self {
            agent,
            tasks: tasks.map(|(id, entry)| (id.clone(), entry.status.state)).collect(),
            operations: operations.map(|(key, entry)| (id(key.1), entry.state)).collect(),
        }
    }

    /// A master acknowledges for a framework that it has removed, so a later one may not know a task
    /// that has run.
    pub fn unless_removed(&self, removed: &Set<FrameworkId>) -> Self {
        let mut claims = self.clone();
        claims
            .tasks
            .retain(|(id, state)| *state != TaskState::Unknown || !removed.contains(&id.framework));
        claims
    }

    /// What one event says, if it names a launch or an operation by its id.
    pub fn of_event(event: &FrameworkEvent) -> Option<Self> {
        let (mut tasks, mut operations) = (Vec::new(), Vec::new());
        let agent = match event {
            FrameworkEvent::TaskUpdate { agent, task, status, .. } => {
                tasks.extend((task.launch != 0).then(|| (task.clone(), status.state)));
                (*agent)?
            }
            FrameworkEvent::OperationUpdate { agent, status, acknowledge, .. } => {
                operations.extend(acknowledge.as_ref().map(|(id, _)| (*id, status.state)));
                (*agent)?
            }
            FrameworkEvent::ExecutorLost { agent, executor, status } => {
                tasks.push((executor.clone(), status.state));
                *agent
            }
            FrameworkEvent::Subscribed
            | FrameworkEvent::Message { .. }
            | FrameworkEvent::Offer { .. }
            | FrameworkEvent::Rescind(_)
            | FrameworkEvent::AgentLost(_)
            | FrameworkEvent::Error(_) => return None,
        };
        Some(Self { agent, tasks, operations })
    }
}
