//! Tasks on the agent: launch, kill, eviction, and each task's stream of statuses.

use std::collections::BTreeSet;

use super::{Agent, Delivery, Effect, Exit, Out, Outcome, Task};
use crate::check;
use crate::ids::TaskId;
use crate::messages::{FromAgent, Reason, TaskSpec, TaskState, TaskStatus, ToExecutor};
use crate::outbox::{FailedCheck, Result};
use crate::resources::Pool;

impl Agent {
    /// The estimate may have fallen, or a provider may have left, while the launch was on its way.
    /// The master could not know, so the agent checks for itself that the task fits.
    pub(super) fn launch(&mut self, spec: TaskSpec, out: &mut Out) -> Result {
        if spec.executor().is_some_and(|executor| !self.takes_tasks(executor)) {
            out.note(Outcome::LaunchMissedExecutor);
            return self.drop_task(spec, Reason::ExecutorTerminated, out);
        }
        if !self.stored.has_room_for(&spec.resources)? {
            out.note(Outcome::LaunchRefused);
            return self.drop_task(spec, Reason::DoesNotFit, out);
        }
        self.accept_task(spec, out)
    }

    pub(crate) fn accept_task(&mut self, spec: TaskSpec, out: &mut Out) -> Result {
        out.note(Outcome::LaunchAccepted);
        self.add_task(spec.clone())?;
        self.store(out);
        if spec.executor().is_some() {
            return self.hand_over(&spec.id, out);
        }
        out.push(Effect::PrepareTask(spec));
        Ok(())
    }

    pub(super) fn drop_task(&mut self, spec: TaskSpec, reason: Reason, out: &mut Out) -> Result {
        let id = spec.id.clone();
        self.add_task(spec)?;
        self.advance(&id, TaskState::Dropped.because(reason), out)
    }

    fn add_task(&mut self, spec: TaskSpec) -> Result {
        let id = spec.id.clone();
        let status = TaskState::Staging.into();
        let (unacknowledged, stopping, delivery) = Default::default();
        let task = Task { spec, status, unacknowledged, stopping, delivery };
        check!(self.stored.tasks.insert(id.clone(), task), "{id} was launched twice");
        Ok(())
    }

    /// The process starts before RUNNING is stored, so that the status is never untrue.
    pub(super) fn start_task(&mut self, id: &TaskId, out: &mut Out) -> Result {
        let Some(task) = self.stored.tasks.get(id).filter(|task| task.awaits_start()) else {
            return Ok(());
        };
        out.note(Outcome::TaskStarted);
        out.push(Effect::StartTask(task.spec.clone()));
        if !task.spec.is_executor() {
            return self.advance(id, TaskState::Running.into(), out);
        }
        // Only an executor's end is news to the master.
        self.task_mut(id)?.status = TaskState::Running.into();
        self.store(out);
        Ok(())
    }

    /// A process that is told to stop may tidy up and exit with 0. Its work is not done, so it
    /// counts as killed.
    pub(super) fn on_task_exited(&mut self, id: &TaskId, exit: Exit, out: &mut Out) -> Result {
        let Some(task) = self.stored.tasks.get(id).filter(|it| it.status.state.is_live()) else {
            return Ok(());
        };
        out.note(Outcome::TaskEnded);
        let status = match (exit, task.stopping.clone()) {
            (Exit::Code(0), None) => TaskState::Finished.into(),
            (Exit::Code(code), None) => TaskState::Failed.because(Reason::CommandFailed { code }),
            (Exit::Vanished, _) | (_, Some(Reason::AgentRestarted)) => {
                TaskState::Gone.because(Reason::AgentRestarted)
            }
            (Exit::Code(_), Some(reason)) => TaskState::Killed.because(reason),
        };
        if task.spec.is_executor() {
            self.end_tasks_of(id, out)?;
        }
        self.advance(id, status, out)?;
        self.exit_if_done(out);
        Ok(())
    }

    /// A kill can arrive before the task has a process, and then ends it at once. Otherwise the
    /// process may be ending by itself at this moment. The task keeps its resources until the host
    /// says that it has no process, or its executor that it has ended.
    pub(crate) fn stop(&mut self, id: &TaskId, reason: Reason, out: &mut Out) -> Result {
        let task = self.stored.tasks.get_mut(id);
        // An executor is told each time, since it may have passed over a kill that came too early.
        let is_due = |it: &&mut Task| it.stopping.is_none() || it.spec.executor().is_some();
        let Some(task) = task.filter(|it| it.status.state.is_live()).filter(is_due) else {
            return Ok(());
        };
        if task.awaits_start() {
            out.note(Outcome::KilledBeforeStart);
            if task.spec.is_executor() {
                self.end_tasks_of(id, out)?;
            }
            return self.advance(id, TaskState::Killed.because(reason), out);
        }
        out.note(Outcome::TaskStopping);
        task.stopping.get_or_insert(reason);
        let executor = task.spec.executor().cloned();
        self.store(out);
        if let Some(executor) = executor {
            self.tell_executor(&executor, ToExecutor::Kill(id.name.clone()), out);
        } else {
            self.tell_executor(id, ToExecutor::Shutdown, out);
            out.push(Effect::StopTask(id.clone()));
        }
        Ok(())
    }

    /// Stops tasks until the rest fit the pool's target. Without this a drain might never end.
    /// Executors come first, since the tasks of one that ends need no room.
    pub(super) fn evict(&mut self, pool: &Pool, out: &mut Out) -> Result {
        let mut free = self.stored.target.saturating_sub(&self.stored.held()?);
        let mut tasks = Vec::from_iter(self.stored.live_tasks().filter(|it| it.stopping.is_none()));
        tasks.sort_by_key(|task| !task.spec.is_executor());
        let mut evicted = BTreeSet::new();
        for task in tasks {
            if task.spec.executor().is_some_and(|it| !self.takes_tasks(it) || evicted.contains(it))
            {
                continue;
            }
            let needed = task.spec.resources.in_pool(pool);
            if free.covers(&needed) {
                free.subtract(&needed.unshared())?;
            } else {
                out.note(Outcome::TaskEvicted);
                evicted.insert(task.spec.id.clone());
            }
        }
        evicted.iter().try_for_each(|id| self.stop(id, Reason::Evicted, out))
    }

    /// The crash may have come between the start of a process and the storing of RUNNING. So a task
    /// that is stored as staging may or may not have a process. It is stopped, and never started
    /// again. An executor says what has become of its own tasks when it subscribes.
    pub(super) fn recover_tasks(&mut self, out: &mut Out) -> Result {
        let own = self.stored.live_tasks().filter(|task| task.spec.executor().is_none());
        for task in own.cloned().collect::<Vec<_>>() {
            let id = task.spec.id.clone();
            if task.awaits_start() {
                self.task_mut(&id)?.stopping = Some(Reason::AgentRestarted);
                self.store(out);
                out.push(Effect::StopTask(id));
            } else if task.stopping.is_some() {
                out.push(Effect::StopTask(id));
            } else if self.stored.removed {
                self.stop(&id, Reason::AgentRemoved, out)?;
            } else {
                out.note(Outcome::TaskWatched);
                out.push(Effect::WatchTask(id.clone()));
                // The crash may have come just after the end of an executor's only task.
                self.stop_if_unused(&id, out)?;
            }
        }
        // The crash may have come between a new estimate and the evictions that it calls for.
        self.evict(&Pool::Revocable, out)
    }

    pub(crate) fn task_mut(&mut self, id: &TaskId) -> Result<&mut Task> {
        self.stored.tasks.get_mut(id).ok_or_else(|| FailedCheck(format!("{id} is unknown")))
    }

    /// Moves a task to a new state, and appends that to its stream.
    pub(super) fn advance(&mut self, id: &TaskId, status: TaskStatus, out: &mut Out) -> Result {
        let task = self.task_mut(id)?;
        task.status = status.clone();
        // An executor may report RUNNING while a kill is on its way to it.
        task.stopping.take_if(|_| status.state.is_terminal());
        task.unacknowledged.push(status);
        let (is_oldest, executor) = (task.unacknowledged.len() == 1, task.spec.executor().cloned());
        self.stored.settle()?;
        self.store(out);
        if is_oldest {
            self.send_oldest_status(id, out);
        }
        executor.map_or(Ok(()), |executor| self.stop_if_unused(&executor, out))
    }

    pub(super) fn acknowledge_task(&mut self, id: &TaskId, state: TaskState, out: &mut Out) {
        let is_oldest =
            |task: &&mut Task| task.unacknowledged.first().is_some_and(|it| it.state == state);
        let Some(task) = self.stored.tasks.get_mut(id).filter(is_oldest) else { return };
        out.note(Outcome::TaskAcknowledged);
        task.unacknowledged.remove(0);
        if state.is_terminal() {
            self.stored.tasks.remove(id);
        }
        self.store(out);
        self.send_oldest_status(id, out);
    }

    pub(super) fn send_oldest_status(&self, id: &TaskId, out: &mut Out) {
        if let Some(task) = self.stored.tasks.get(id)
            && let Some(status) = task.unacknowledged.first().cloned()
        {
            let (latest, is_executor) = (task.status.clone(), task.spec.is_executor());
            self.send(FromAgent::TaskUpdate { task: id.clone(), status, latest, is_executor }, out);
        }
    }
}

impl Task {
    /// Whether it surely has no process yet, and is meant to get one.
    pub(crate) fn awaits_start(&self) -> bool {
        self.status.state == TaskState::Staging
            && self.stopping.is_none()
            && self.delivery == Delivery::Unsent
    }
}
