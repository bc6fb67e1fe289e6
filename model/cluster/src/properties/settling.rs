//! `tasks-settle` and `operations-settle`. A violation here means "not settled yet".

use reckon_protocol::check;
use reckon_protocol::ids::{FrameworkId, TaskId};
use reckon_protocol::messages::{OperationState, OperationStatus, OperationTag, TaskState};
use reckon_protocol::outbox::Result;
use reckon_protocol::owner::Ledger;

use super::rest::Site;
use super::sums::spelled;
use super::{Judged, Judgement, Life};

impl Site<'_> {
    /// Whether anybody is there to acknowledge the framework's statuses.
    fn is_answered_for(&self, framework: FrameworkId) -> bool {
        self.master.completed.contains(&framework)
            || self.diaries.iter().any(|(id, diary)| *id == framework && diary.subscribed)
    }

    pub fn tasks_settle(&self) -> Judgement {
        self.agents_tasks_settle()?;
        self.masters_tasks_settle()?;
        let mut has_tasks = !self.history.running.is_empty() || !self.history.ended.is_empty();
        for (framework, diary) in self.diaries.iter().filter(|(_, diary)| diary.subscribed) {
            for (task, entry) in diary.tasks.iter().filter(|(_, entry)| entry.agent == self.id) {
                has_tasks = true;
                let (agent, state) = (self.id, entry.status.state);
                check!(state != TaskState::Staging, "{agent}: {framework} has no news of {task}");
                check!(
                    state != TaskState::Running || self.history.life(task) == Life::Running,
                    "{agent}: {task} has ended, but {framework} has not heard so"
                );
                check!(
                    !entry.is_killing,
                    "{agent}: {framework} has asked to kill {task}, but it runs"
                );
            }
        }
        Ok(Judged::when(has_tasks))
    }

    fn agents_tasks_settle(&self) -> Result {
        let agent = self.id;
        for (id, task) in self.agent.stored.tasks.iter() {
            let state = task.status.state;
            check!(state != TaskState::Staging, "{agent}: {id} neither starts nor ends");
            if state == TaskState::Running {
                check!(
                    task.stopping.is_none(),
                    "{agent}: {id} is to be stopped, but has not ended"
                );
                let has_process = self.history.running.contains(id);
                check!(
                    has_process,
                    "{agent}: the process of {id} has ended, but it counts as running"
                );
                check!(
                    !self.is_doomed(id),
                    "{agent}: the master has accepted the end of {id}, but it runs"
                );
            }
            let is_open = state.is_terminal() || !task.unacknowledged.is_empty();
            check!(
                !is_open || self.is_gone() || !self.is_answered_for(id.framework),
                "{agent}: {id} is {}, and the agent still waits for an acknowledgement",
                spelled(state)
            );
        }
        Ok(())
    }

    fn is_doomed(&self, task: &TaskId) -> bool {
        let record = self.record().and_then(|record| record.tasks.get(task));
        record.is_some_and(|record| record.kill_requested)
            || self.master.completed.contains(&task.framework)
    }

    fn masters_tasks_settle(&self) -> Result {
        let agent = self.id;
        for (id, task) in self.record().iter().flat_map(|record| record.tasks.iter()) {
            let state = task.status.state;
            let is_settled = match state {
                TaskState::Running => self.history.running.contains(id),
                _ => state.is_terminal() && !self.is_answered_for(id.framework),
            };
            // An absent framework holds up the stream of statuses, and so the news of the end.
            let is_held_up = state == TaskState::Running && !self.is_answered_for(id.framework);
            check!(
                is_settled || is_held_up,
                "{agent}: {id} stays {} at the master",
                spelled(state)
            );
        }
        Ok(())
    }

    pub fn operations_settle(&self) -> Judgement {
        let agent = self.id;
        for record in self.record().iter().flat_map(|record| record.operations.values()) {
            let what = format_args!("{} ({})", record.spec.tag.id, record.spec.operation);
            let is_settled = self.may_stay(&record.spec.tag, &record.status);
            check!(
                is_settled,
                "{agent}: {what} stays {} at the master",
                spelled(record.status.state)
            );
        }
        if !self.is_gone() {
            self.ledger_settles("the agent", &self.agent.stored.ledger)?;
            for (provider, _) in &self.providers {
                self.ledger_settles(provider.id.as_str(), &provider.ledger)?;
            }
            if let Some(id) = self.agent.stored.forwarded.keys().next() {
                check!(false, "{agent}: {id} stays PENDING at the agent");
            }
        }
        let owners = self.providers.iter().map(|(_, past)| *past).chain([&self.history.owner]);
        let mut has_operations = owners.into_iter().any(|past| !past.applied.is_empty());
        for (framework, diary) in self.diaries.iter().filter(|(_, diary)| diary.subscribed) {
            for ((name, _), entry) in diary.operations.iter().filter(|(_, it)| it.agent == agent) {
                has_operations = true;
                let has_learned = entry.state != OperationState::Pending;
                check!(has_learned, "{agent}: {framework} has no news of its operation {name}");
            }
        }
        Ok(Judged::when(has_operations))
    }

    fn ledger_settles(&self, owner: &str, ledger: &Ledger) -> Result {
        for update in ledger.operations.values() {
            check!(
                self.may_stay(&update.tag, &update.status),
                "{}: {} stays {} at {owner}, unacknowledged",
                self.id,
                update.tag.id,
                spelled(update.status.state)
            );
        }
        Ok(())
    }

    /// Only a status that an absent framework has to acknowledge may stay on record.
    fn may_stay(&self, tag: &OperationTag, status: &OperationStatus) -> bool {
        let acknowledger = tag.id.framework.filter(|_| tag.feedback.is_some());
        !status.is_pending() && acknowledger.is_some_and(|it| !self.is_answered_for(it))
    }
}
