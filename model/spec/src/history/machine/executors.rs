//! What happens inside executors. No step of the agent shows that, so the model says it outright.

use reckon_protocol::agent::{Checkpoint, Delivery, Input};
use reckon_protocol::ids::TaskId;
use reckon_protocol::messages::{ExecutorUpdate, FromExecutor, TaskState};

use super::{AgentHistory, Process};
use crate::sums::live_tasks;

impl AgentHistory {
    pub fn note_start_in(&mut self, executor: &TaskId, task: &TaskId) {
        self.running.insert(task.clone());
        self.executors.or_default(executor.clone()).insert(task.clone());
    }

    /// `state` is what the executor would report.
    pub fn note_end_in(&mut self, executor: &TaskId, task: &TaskId, state: TaskState) {
        self.executors.get_mut(executor).map(|tasks| tasks.remove(task));
        self.running.remove(task);
        let end = match (state == TaskState::Finished, state == TaskState::Killed) {
            (true, _) => Process::Succeeded,
            (_, true) => Process::Stopped,
            _ => Process::Failed,
        };
        self.ended.insert(task.clone(), end);
    }

    /// A real run has only the executor's word. This comes before the step that takes the input.
    pub fn believe(&mut self, stored: &Checkpoint, input: &Input) {
        let Input::FromExecutor(executor, message) = input else { return };
        let (is_sent, updates): (&dyn Fn(&TaskId) -> bool, _) = match message {
            FromExecutor::Subscribe { launches, updates } => {
                (&|task| launches.contains(&task.launch), &updates[..])
            }
            FromExecutor::Update(it) => (&|task| task.name == it.task, std::slice::from_ref(it)),
            FromExecutor::Message(_) => return,
        };
        for task in live_tasks(stored).filter(|task| task.spec.executor() == Some(executor)) {
            let id = &task.spec.id;
            if task.delivery == Delivery::Sent && is_sent(id) {
                self.note_start_in(executor, id);
            }
            let ends = |it: &&ExecutorUpdate| it.task == id.name && it.status.state.is_terminal();
            if let Some(end) = updates.iter().find(ends).filter(|_| self.running.contains(id)) {
                self.note_end_in(executor, id, end.status.state);
            }
        }
    }
}
