//! The agent: it owns its default and revocable pools, runs tasks, and stands between the master
//! and its providers.
//!
//! Whatever a message tells of is stored before the message is sent.

mod executors;
mod io;
mod own_pools;
mod providers;
mod state;
mod tasks;
mod totals;

pub use io::{Effect, Exit, Input, Timer};
pub use state::{Agent, Checkpoint, Delivery, Task};

use crate::collections::{Map, Set};
use crate::ids::{AgentId, Version};
use crate::messages::{FromAgent, Reason, Registration, TaskSpec, ToAgent, ToExecutor};
use crate::outbox::{Outbox, Result};
use crate::outcomes;
use crate::owner::Ledger;
use crate::resources::{Pool, Resources};

outcomes!("agent":
    Registering, Registered, ShuttingDown,
    LaunchAccepted, LaunchRefused, MissingTaskDropped, TaskStarted, TaskEnded, TaskEvicted,
    KilledBeforeStart, TaskStopping, TaskWatched, TaskAcknowledged, TaskStatusRetried,
    EstimateChanged, OperationApplied, OperationRefused, OperationDoesNotFit, ReportedDropped,
    OperationAcknowledged, OperationStatusRetried,
    ProviderSubscribed, ProviderLeft, SnapshotRelayed, StatusRelayed, HeldBackForSnapshot,
    CopyConverted, DiskHeld, SentOnToProvider, LostOnAbsentProvider,
    ExecutorSubscribed, ExecutorTimedOut, ExecutorUnused, LaunchMissedExecutor,
    TaskHandedOver, TaskHandedOverAgain, UpdateTaken, UpdateStale, TaskEndedWithExecutor,
);

type Out = Outbox<Effect>;

impl Agent {
    pub fn new(id: AgentId, resources: Resources) -> Self {
        Self::recover(Checkpoint {
            id,
            target: resources.clone(),
            total: resources,
            ledger: Ledger::default(),
            estimates: Version::default(),
            tasks: Map::new(),
            forwarded: Map::new(),
            removed: false,
        })
    }

    pub fn recover(stored: Checkpoint) -> Self {
        Self { stored, registered: false, providers: Map::new(), executors: Set::new() }
    }

    pub fn step(&mut self, input: Input, out: &mut Out) -> Result {
        match input {
            Input::Started => self.start(out)?,
            Input::Connected => self.register(out)?,
            Input::FromMaster(message) => self.on_master_message(message, out)?,
            Input::FromProvider(provider, message) => {
                self.on_provider_message(provider, message, out)?;
            }
            Input::ProviderClosed(provider) => self.on_provider_closed(provider, out)?,
            Input::FromExecutor(executor, message) => {
                self.on_executor_message(&executor, message, out)?;
            }
            Input::ExecutorTimedOut(executor) => self.on_executor_timed_out(&executor, out)?,
            Input::Estimate(estimate) => self.on_estimate(&estimate, out)?,
            Input::TaskPrepared(task) => self.start_task(&task, out)?,
            Input::TaskExited(task, exit) => self.on_task_exited(&task, exit, out)?,
            Input::RetryTask(task) => {
                out.note(Outcome::TaskStatusRetried);
                self.send_oldest_status(&task, out);
            }
            Input::RetryOperation(id) => {
                if let Some(update) = self.stored.ledger.ended(id) {
                    out.note(Outcome::OperationStatusRetried);
                    self.send(FromAgent::OperationUpdate(update.clone()), out);
                }
            }
        }
        Ok(())
    }

    /// The timers that are set. Without a master, a retry would send nothing.
    pub fn timers(&self) -> impl Iterator<Item = Timer> {
        let tasks = self.stored.tasks.iter().filter_map(|(id, task)| {
            Some(Timer::Task(id.clone(), task.unacknowledged.first()?.state))
        });
        let operations = self.stored.ledger.unacknowledged().map(|it| Timer::Operation(it.tag.id));
        let awaited = self.stored.tasks.values().filter(|task| self.awaits_subscription(task));
        let executors = awaited.map(|task| Timer::Executor(task.spec.id.clone()));
        tasks.chain(operations).filter(|_| self.registered).chain(executors)
    }

    fn on_master_message(&mut self, message: ToAgent, out: &mut Out) -> Result {
        match message {
            ToAgent::Registered { missing } => self.on_registered(missing, out),
            ToAgent::RunTask(spec) => self.launch(spec, out),
            ToAgent::RunExecutor { executor, task } => {
                self.launch(executor, out)?;
                self.launch(task, out)
            }
            ToAgent::Message { executor, data } => {
                self.tell_executor(&executor, ToExecutor::Message(data), out);
                Ok(())
            }
            ToAgent::KillTask(task) => self.stop(&task, Reason::KillRequested, out),
            ToAgent::AcknowledgeTask { task, state } => {
                self.acknowledge_task(&task, state, out);
                Ok(())
            }
            ToAgent::ToOwner { pool: Pool::Provider(provider), message } => {
                self.send_on(provider, message, out)
            }
            ToAgent::ToOwner { message, .. } => self.on_own_pool_message(message, out),
            ToAgent::Shutdown => self.shut_down(out),
        }
    }

    fn start(&mut self, out: &mut Out) -> Result {
        self.store(out);
        // A crash may have left the directory of a volume that was never stored, or is destroyed.
        out.push(Effect::KeepVolumes(self.own_volumes()));
        self.recover_tasks(out)?;
        self.exit_if_done(out);
        Ok(())
    }

    /// Providers may have sent statuses that the old connection lost. So each counts as absent
    /// until it has sent a snapshot for the new one, which says it all again.
    fn register(&mut self, out: &mut Out) -> Result {
        if self.stored.removed {
            return Ok(());
        }
        out.note(Outcome::Registering);
        self.registered = false;
        self.providers = self.providers.keys().map(|provider| (provider.clone(), None)).collect();
        self.stored.target = self.stored.target.filter(|resource| resource.provider().is_none());
        self.stored.settle()?;
        self.stored.ledger.next_version();
        self.store(out);

        let stored = &self.stored;
        let behind = stored.tasks.iter().filter(|(_, task)| task.unacknowledged.len() > 1);
        let versions = self.own_snapshots().into_iter().map(|it| (it.pool, it.version)).collect();
        out.push(Effect::ToMaster(FromAgent::Register(Registration {
            total: stored.total.clone(),
            target: stored.target.clone(),
            versions,
            tasks: stored.tasks.values().map(|it| (it.spec.clone(), it.status.clone())).collect(),
            behind: behind.map(|(id, _)| id.clone()).collect(),
            operations: stored.forwarded.values().cloned().collect(),
        })));
        Ok(())
    }

    /// Anything sent on the old connection may be lost, in either direction. So the agent says
    /// again all that is not acknowledged, snapshots first. A task in `missing` that it does not
    /// know was lost on its way here, and only the agent can be sure of that.
    fn on_registered(&mut self, missing: Vec<TaskSpec>, out: &mut Out) -> Result {
        out.note(Outcome::Registered);
        self.registered = true;
        self.stored.ledger.next_version();
        self.store(out);
        self.send(FromAgent::Report(self.own_snapshots()), out);
        for update in self.stored.ledger.unacknowledged() {
            self.send(FromAgent::OperationUpdate(update.clone()), out);
        }
        self.stored.tasks.keys().for_each(|task| self.send_oldest_status(task, out));
        for spec in missing {
            if !self.stored.tasks.contains_key(&spec.id) {
                out.note(Outcome::MissingTaskDropped);
                self.drop_task(spec, Reason::NeverArrived, out)?;
            }
        }
        self.refresh_providers(out);
        Ok(())
    }

    fn shut_down(&mut self, out: &mut Out) -> Result {
        out.note(Outcome::ShuttingDown);
        self.registered = false;
        self.stored.removed = true;
        self.store(out);
        for task in self.stored.live_tasks().map(|it| it.spec.id.clone()).collect::<Vec<_>>() {
            self.stop(&task, Reason::AgentRemoved, out)?;
        }
        self.exit_if_done(out);
        Ok(())
    }

    fn exit_if_done(&self, out: &mut Out) {
        if self.stored.removed && self.stored.live_tasks().next().is_none() {
            out.push(Effect::Exit);
        }
    }

    pub(crate) fn store(&self, out: &mut Out) {
        out.push(Effect::Store(self.stored.clone()));
    }

    /// Nothing is sent between a registration and its answer. `on_registered` makes up for it.
    pub(crate) fn send(&self, message: FromAgent, out: &mut Out) {
        if self.registered {
            out.push(Effect::ToMaster(message));
        }
    }
}
