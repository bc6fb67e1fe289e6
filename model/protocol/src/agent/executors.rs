//! The agent's talk with its executors. An executor's own process is that of a task.

use super::{Agent, Delivery, Effect, Out, Outcome, Task};
use crate::ids::{Name, TaskId};
use crate::messages::{
    ExecutorUpdate, FromAgent, FromExecutor, Reason, TaskState, TaskStatus, ToExecutor,
};
use crate::outbox::Result;

impl Agent {
    pub(super) fn on_executor_message(
        &mut self,
        executor: &TaskId,
        message: FromExecutor,
        out: &mut Out,
    ) -> Result {
        match message {
            FromExecutor::Subscribe { launches, updates } => {
                self.subscribe(executor, &launches, updates, out)
            }
            // Its next subscription will repeat the updates.
            _ if !self.executors.contains(executor) => Ok(()),
            FromExecutor::Update(update) => self.take_update(executor, update, Delivery::Sent, out),
            FromExecutor::Message(data) => {
                self.send(FromAgent::Message { executor: executor.clone(), data }, out);
                Ok(())
            }
        }
    }

    /// Anything sent on an earlier connection may be lost, in either direction. An update that is
    /// repeated here may be about an earlier task of the same name, so it counts only for one that
    /// is known to have arrived.
    fn subscribe(
        &mut self,
        executor: &TaskId,
        launches: &[u64],
        updates: Vec<ExecutorUpdate>,
        out: &mut Out,
    ) -> Result {
        if !self.stored.tasks.get(executor).is_some_and(Task::is_running_executor) {
            return Ok(());
        }
        out.note(Outcome::ExecutorSubscribed);
        self.executors.insert(executor.clone());
        self.tell_executor(executor, ToExecutor::Subscribed, out);
        for id in self.tasks_of(executor).iter().filter(|id| launches.contains(&id.launch)) {
            self.note_arrival(executor, id, out)?;
        }
        for update in updates {
            self.take_update(executor, update, Delivery::Arrived, out)?;
        }
        if !self.takes_tasks(executor) {
            self.tell_executor(executor, ToExecutor::Shutdown, out);
            return Ok(());
        }
        self.tasks_of(executor).iter().try_for_each(|id| self.catch_up(executor, id, out))
    }

    fn catch_up(&mut self, executor: &TaskId, id: &TaskId, out: &mut Out) -> Result {
        let task = self.task_mut(id)?;
        match (task.delivery, task.stopping.clone()) {
            (Delivery::Arrived, None) => {}
            (Delivery::Arrived, Some(_)) => {
                self.tell_executor(executor, ToExecutor::Kill(id.name.clone()), out);
            }
            (_, Some(reason)) => self.advance(id, TaskState::Killed.because(reason), out)?,
            (_, None) => self.hand_over(id, out)?,
        }
        Ok(())
    }

    /// That the task may run is stored before its executor hears of it.
    pub(super) fn hand_over(&mut self, id: &TaskId, out: &mut Out) -> Result {
        let spec = self.task_mut(id)?.spec.clone();
        let Some(executor) = spec.executor().filter(|it| self.executors.contains(it)).cloned()
        else {
            return Ok(());
        };
        if std::mem::replace(&mut self.task_mut(id)?.delivery, Delivery::Sent) == Delivery::Sent {
            out.note(Outcome::TaskHandedOverAgain);
        } else {
            out.note(Outcome::TaskHandedOver);
            self.store(out);
        }
        self.tell_executor(&executor, ToExecutor::Launch(spec), out);
        Ok(())
    }

    /// The executor forgets an update once it is acknowledged, so that comes after it is stored.
    /// One that tells nothing new is acknowledged too.
    fn take_update(
        &mut self,
        executor: &TaskId,
        ExecutorUpdate { task: name, status, uuid }: ExecutorUpdate,
        least: Delivery,
        out: &mut Out,
    ) -> Result {
        if let Some(task) = self.task_in(executor, &name).filter(|it| it.delivery >= least).cloned()
        {
            out.note(Outcome::UpdateTaken);
            self.note_arrival(executor, &task.spec.id, out)?;
            let reason = task.stopping.filter(|_| status.state == TaskState::Killed);
            if status.state != task.status.state && status.state != TaskState::Staging {
                self.advance(&task.spec.id, TaskStatus { reason, ..status }, out)?;
            }
        } else {
            out.note(Outcome::UpdateStale);
        }
        self.tell_executor(executor, ToExecutor::Acknowledged { task: name, uuid }, out);
        Ok(())
    }

    fn note_arrival(&mut self, executor: &TaskId, id: &TaskId, out: &mut Out) -> Result {
        if self.task_mut(id)?.delivery != Delivery::Arrived {
            self.task_mut(id)?.delivery = Delivery::Arrived;
            self.task_mut(executor)?.delivery = Delivery::Arrived;
            self.store(out);
        }
        Ok(())
    }

    pub(super) fn on_executor_timed_out(&mut self, executor: &TaskId, out: &mut Out) -> Result {
        if !self.stored.tasks.get(executor).is_some_and(|it| self.awaits_subscription(it)) {
            return Ok(());
        }
        out.note(Outcome::ExecutorTimedOut);
        self.stop(executor, Reason::ExecutorTimedOut, out)
    }

    /// An executor outlives its tasks. But one that never got any would wait for ever.
    pub(super) fn stop_if_unused(&mut self, executor: &TaskId, out: &mut Out) -> Result {
        let is_new = |it: &Task| it.spec.is_executor() && it.delivery != Delivery::Arrived;
        if !self.takes_tasks(executor)
            || !self.stored.tasks.get(executor).is_some_and(is_new)
            || !self.tasks_of(executor).is_empty()
        {
            return Ok(());
        }
        out.note(Outcome::ExecutorUnused);
        self.stop(executor, Reason::ExecutorUnused, out)
    }

    /// For an executor that has no process left. If it has not subscribed since a restart, a task
    /// that it was sent may have ended in any way.
    pub(super) fn end_tasks_of(&mut self, executor: &TaskId, out: &mut Out) -> Result {
        let was_subscribed = self.executors.remove(executor);
        let stopping = self.task_mut(executor)?.stopping.get_or_insert(Reason::ExecutorTerminated);
        let is_late = *stopping == Reason::ExecutorTimedOut;
        let reason = if is_late { Reason::ExecutorTimedOut } else { Reason::ExecutorTerminated };
        for id in self.tasks_of(executor) {
            out.note(Outcome::TaskEndedWithExecutor);
            let is_known = was_subscribed || self.task_mut(&id)?.delivery == Delivery::Unsent;
            let state = if is_known { TaskState::Failed } else { TaskState::Gone };
            self.advance(&id, state.because(reason.clone()), out)?;
        }
        Ok(())
    }

    pub(super) fn takes_tasks(&self, executor: &TaskId) -> bool {
        let executor = self.stored.tasks.get(executor);
        executor.is_some_and(|it| it.status.state.is_live() && it.stopping.is_none())
    }

    pub(super) fn awaits_subscription(&self, task: &Task) -> bool {
        task.is_running_executor()
            && task.stopping.is_none()
            && !self.executors.contains(&task.spec.id)
    }

    fn tasks_of(&self, executor: &TaskId) -> Vec<TaskId> {
        let own = self.stored.live_tasks().filter(|task| task.spec.executor() == Some(executor));
        own.map(|task| task.spec.id.clone()).collect()
    }

    fn task_in(&self, executor: &TaskId, name: &Name) -> Option<&Task> {
        let launches = self.stored.tasks.range(TaskId::launches(executor.framework, name));
        let mut live = launches.map(|(_, task)| task).filter(|task| task.status.state.is_live());
        live.find(|task| task.spec.executor() == Some(executor))
    }

    /// One that is not subscribed is told nothing. Its subscription makes up for it.
    pub(super) fn tell_executor(&self, executor: &TaskId, event: ToExecutor, out: &mut Out) {
        if self.executors.contains(executor) {
            out.push(Effect::ToExecutor(executor.clone(), event));
        }
    }
}

impl Task {
    fn is_running_executor(&self) -> bool {
        self.spec.is_executor() && self.status.state == TaskState::Running
    }
}
