//! What an executor may do next.
//!
//! While it is connected, it reports in the step in which something happens. An acknowledgement changes only what the next subscription lists, so it
//! is read with the next event, or just before that subscription.

use reckon_protocol::ids::TaskId;
use reckon_protocol::messages::{ExecutorUpdate, FromExecutor, TaskState, ToExecutor};
use reckon_search::Choice;
use reckon_spec::history::AgentHistory;

use super::builder::{fair, unfair};
use crate::{Executor, ExecutorMove, Message};

impl Executor {
    pub(super) fn choices(&self, id: &TaskId) -> Vec<Choice<Message>> {
        let message = |it| Message::Executor(id.clone(), it);
        let mut choices = Vec::new();
        // It may give up a connection that the agent still takes for open.
        let counts = 0..=self.acknowledgements();
        let moves = counts.map(|acknowledgements| ExecutorMove::Subscribe { acknowledgements });
        choices.extend(moves.map(message).map(unfair));
        // What is on a broken connection may never arrive.
        let fairness = if self.is_connected { fair } else { unfair };
        choices.extend(self.readings().into_iter().map(message).map(fairness));
        for (task, &state) in self.tasks.iter() {
            let advance = |state| message(ExecutorMove::Advance(task.clone(), state));
            choices
                .extend((state == TaskState::Staging).then(|| fair(advance(TaskState::Running))));
            choices.push(unfair(advance(TaskState::Finished)));
        }
        choices
    }

    pub(super) fn has_work(&self) -> bool {
        self.tasks.values().any(|&state| state == TaskState::Staging)
            || (self.is_connected && !self.readings().is_empty())
    }

    /// How many come before any other event.
    fn acknowledgements(&self) -> usize {
        self.inbox.iter().take_while(|it| matches!(it, ToExecutor::Acknowledged { .. })).count()
    }

    fn readings(&self) -> Vec<ExecutorMove> {
        let Some(next) = self.inbox.get(self.acknowledgements()) else { return Vec::new() };
        let read = || ExecutorMove::Read(next.clone());
        match next {
            ToExecutor::Launch(task) => [TaskState::Staging, TaskState::Running]
                .map(|state| ExecutorMove::Start(task.id.clone(), state))
                .into(),
            ToExecutor::Kill(name) => {
                let task = self.tasks.keys().find(|task| task.name == *name);
                vec![task.cloned().map_or_else(read, ExecutorMove::Kill)]
            }
            // Its host ends it, so it has nothing to do but kill its tasks.
            ToExecutor::Shutdown => self.tasks.keys().cloned().map(ExecutorMove::Kill).collect(),
            ToExecutor::Message(_) | ToExecutor::Subscribed | ToExecutor::Acknowledged { .. } => {
                vec![read()]
            }
        }
    }

    /// Returns what the agent gets.
    pub(super) fn make(
        &mut self,
        id: &TaskId,
        chosen: ExecutorMove,
        history: &mut AgentHistory,
    ) -> Option<FromExecutor> {
        let message = match chosen {
            ExecutorMove::Subscribe { acknowledgements } => {
                self.read(acknowledgements);
                (self.is_connected, self.inbox) = (true, Vec::new());
                let launches = self.launches.iter().map(|task| task.launch).collect();
                Some(FromExecutor::Subscribe { launches, updates: self.updates.clone() })
            }
            ExecutorMove::Start(task, state) => {
                self.read_next();
                self.launches.insert(task.clone());
                history.note_start_in(id, &task);
                Some(self.report(id, task, state, history))
            }
            ExecutorMove::Kill(task) => {
                self.read_next();
                Some(self.report(id, task, TaskState::Killed, history))
            }
            ExecutorMove::Read(event) => {
                self.read_next();
                let ToExecutor::Message(data) = event else { return None };
                Some(FromExecutor::Message(data))
            }
            ExecutorMove::Advance(task, state) => Some(self.report(id, task, state, history)),
        };
        message.filter(|_| self.is_connected)
    }

    /// A SHUTDOWN stays, for the next task.
    fn read_next(&mut self) {
        let before = self.acknowledgements();
        self.read(before + usize::from(self.inbox[before] != ToExecutor::Shutdown));
    }

    fn read(&mut self, count: usize) {
        for event in self.inbox.drain(..count) {
            if let ToExecutor::Acknowledged { task, uuid } = event {
                self.updates.retain(|update| update.uuid != uuid);
                self.launches =
                    self.launches.iter().filter(|it| it.name != task).cloned().collect();
            }
        }
    }

    fn report(
        &mut self,
        id: &TaskId,
        task: TaskId,
        state: TaskState,
        history: &mut AgentHistory,
    ) -> FromExecutor {
        if state.is_live() {
            self.tasks.insert(task.clone(), state);
        } else {
            self.tasks.remove(&task);
            history.note_end_in(id, &task, state);
        }
        let uuid = format!("{} {}", task.launch, state.name()).into();
        let update = ExecutorUpdate { task: task.name, status: state.into(), uuid };
        self.updates.push(update.clone());
        FromExecutor::Update(update)
    }
}
