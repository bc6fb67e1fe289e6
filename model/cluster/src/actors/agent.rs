//! An agent's host: its disk, its connections, its processes and its estimator.

use reckon_protocol::agent::{Agent, Effect, Exit, Input, Timer};
use reckon_protocol::collections::{Map, Set};
use reckon_protocol::ids::{AgentId, FrameworkId, ProviderId, Session, TaskId};
use reckon_protocol::messages::{FromProvider, TaskKind, TaskSpec, ToAgent, ToExecutor};
use reckon_protocol::outbox::Outbox;
use reckon_protocol::resources::Pool;
use reckon_protocol::role::Role;
use reckon_search::{Choice, Variant};
use reckon_spec::history::Process;
use reckon_spec::steps::ActorStep;

use super::builder::{Builder, Variants, fair, guarded, unfair};
use crate::{
    Actor, AgentHost, AgentSpec, Body, Budget, Executor, ExecutorMove, FaultBudget, Message, Node,
    Supervision, provider_id,
};

/// The exit status of a process that SIGKILL has ended.
const KILLED: Exit = Exit::Code(137);

impl AgentHost {
    pub(crate) fn new(id: AgentId, spec: &AgentSpec) -> Self {
        let agent = Agent::new(id, spec.resources.clone());
        Self {
            disk: agent.stored.clone(),
            agent,
            history: Default::default(),
            session: Session(0),
            provider_sessions: Map::new(),
            preparing: Set::new(),
            processes: Map::new(),
            executors: Map::new(),
            vanished: Set::new(),
            estimates: spec.estimates.clone(),
            exited: false,
        }
    }

    /// Whether the agent waits for an answer of its host or an executor. A running process is none.
    pub(crate) fn has_work(&self) -> bool {
        let is_stopping =
            self.processes.values().any(|&supervision| supervision == Supervision::Stopping);
        let awaits_executor = self.executors.values().any(Executor::has_work)
            || self.agent.timers().any(|timer| matches!(timer, Timer::Executor(_)));
        let awaits_host = is_stopping || !self.preparing.is_empty() || !self.vanished.is_empty();
        !self.exited && (awaits_host || awaits_executor)
    }

    pub(crate) fn timers(&self) -> impl Iterator<Item = Input> {
        self.agent.timers().filter(|_| !self.exited).map(Timer::input)
    }
}

pub(crate) fn choices(host: &AgentHost) -> Vec<Choice<Message>> {
    if host.exited {
        return Vec::new();
    }
    let exited = |task: &TaskId, exit| Message::Agent(Input::TaskExited(task.clone(), exit));
    let mut choices = Vec::new();
    for task in host.preparing.iter() {
        choices.push(fair(Message::Agent(Input::TaskPrepared(task.clone()))));
        choices.push(unfair(exited(task, Exit::Code(1))));
    }
    for (task, &supervision) in host.processes.iter() {
        choices.extend((supervision == Supervision::Stopping).then(|| fair(exited(task, KILLED))));
        choices.push(unfair(exited(task, Exit::Code(0))));
    }
    choices.extend(host.vanished.iter().map(|task| fair(exited(task, Exit::Vanished))));
    choices.extend(host.executors.iter().flat_map(|(id, executor)| executor.choices(id)));
    let estimate = host.estimates.first().cloned().map(Input::Estimate);
    choices.extend(estimate.map(Message::Agent).map(unfair));
    choices.extend(host.timers().map(Message::Agent).map(fair));
    choices
}

#[derive(Clone)]
pub(super) struct Run<'a> {
    pub builder: Builder<'a>,
    pub host: AgentHost,
}

impl Run<'_> {
    fn finish(self) -> Variant<Node, Message> {
        self.builder.finish(Body::Agent(Box::new(self.host)))
    }

    pub fn connect(mut self) -> Variants {
        self.builder.connect(Actor::Master, &mut self.host.session);
        self.with_crashes(Input::Connected)
    }

    pub fn hear_provider(
        mut self,
        id: ProviderId,
        session: Session,
        message: FromProvider,
    ) -> Variants {
        self.host.provider_sessions.insert(id.clone(), session);
        self.with_crashes(Input::FromProvider(id, message))
    }

    pub fn lose_provider(mut self, number: u8) -> Variants {
        match self.host.provider_sessions.remove(&provider_id(number)) {
            Some(_) => self.with_crashes(Input::ProviderClosed(provider_id(number))),
            None => vec![self.finish()],
        }
    }

    pub fn own_event(mut self, input: Input) -> Variants {
        match &input {
            Input::Estimate(_) => drop(self.host.estimates.remove(0)),
            Input::TaskPrepared(task) | Input::TaskExited(task, Exit::Code(1)) => {
                self.host.preparing.remove(task);
            }
            Input::TaskExited(task, Exit::Vanished) => drop(self.host.vanished.remove(task)),
            Input::TaskExited(task, _) => {
                let supervision = self.host.processes.remove(task);
                self.host.executors.remove(task);
                if supervision == Some(Supervision::Unwatched) {
                    let unmoved = self.host.agent.clone();
                    self.carry_out(&input, unmoved, &Outbox::default(), 0);
                    return vec![self.finish()];
                }
            }
            Input::RetryTask(_)
            | Input::RetryOperation(_)
            | Input::FromExecutor(..)
            | Input::ExecutorTimedOut(_)
            | Input::Started
            | Input::Connected
            | Input::FromMaster(_)
            | Input::FromProvider(..)
            | Input::ProviderClosed(_) => {}
        }
        self.with_crashes(input)
    }

    pub fn let_executor_move(mut self, id: TaskId, chosen: ExecutorMove) -> Variants {
        let AgentHost { executors, history, .. } = &mut self.host;
        match executors.get_mut(&id).and_then(|executor| executor.make(&id, chosen, history)) {
            Some(message) => self.with_crashes(Input::FromExecutor(id, message)),
            None => vec![self.finish()],
        }
    }

    /// On one unit of any kind of its own, for a framework that never comes to this master.
    pub fn get_stray_task(mut self) -> Variants {
        let (stored, session) = (&self.host.agent.stored, self.host.session);
        let name = format!("stray-of-{}", stored.id).as_str().into();
        let id = TaskId { framework: FrameworkId(0), name, launch: session.0 };
        let is_new = !stored.tasks.contains_key(&id)
            && self.host.history.process(&id) == Process::NeverStarted;
        if !self.host.agent.registered || !is_new {
            return Vec::new();
        }
        let own = stored.target.in_pool(&Pool::Default);
        self.builder = self.builder.lose(Actor::Master, session);
        let launches = own.distinct().map(|kind| {
            let role = kind.reservation_role().cloned().unwrap_or(Role::any());
            let spec = TaskSpec {
                id: id.clone(),
                role,
                resources: kind.unit().into(),
                payload: "".into(),
                kind: TaskKind::Command,
            };
            let (mut run, _) = self.clone().handle(Input::FromMaster(ToAgent::RunTask(spec)));
            run.builder.variant.note = format!("on {}", kind.unit());
            run.finish()
        });
        launches.collect()
    }

    /// Starts again from the disk, with its providers. Processes live on.
    pub fn restart(mut self) -> Variants {
        let host = &mut self.host;
        host.agent = Agent::recover(host.disk.clone());
        (host.provider_sessions, host.preparing, host.vanished) = Default::default();
        host.processes =
            host.processes.keys().map(|id| (id.clone(), Supervision::Unwatched)).collect();
        let cut_off = |it: &Executor| Executor { is_connected: false, ..it.clone() };
        host.executors = host.executors.iter().map(|(id, it)| (id.clone(), cut_off(it))).collect();
        self.builder.hang_up(Actor::Master, None);
        self.take_providers_down(Message::Restart);

        let (run, mut variants) = self.handle(Input::Started);
        if run.host.exited || run.builder.aborted {
            variants.insert(0, run.finish());
        } else {
            variants.splice(0..0, run.connect());
        }
        variants
    }

    fn take_providers_down(&mut self, fate: Message) {
        for provider in self.builder.cluster.layout.clients(self.builder.me) {
            self.builder.hang_up(provider, None);
            self.builder.tell(provider, fate.clone());
        }
    }

    pub fn with_crashes(self, input: Input) -> Variants {
        let (whole, crashes) = self.handle(input);
        [whole.finish()].into_iter().chain(crashes).collect()
    }

    /// The whole step, and the crashes within it.
    fn handle(mut self, input: Input) -> (Self, Variants) {
        let cluster = self.builder.cluster;
        let (mut after, mut out) = (self.host.agent.clone(), Outbox::default());
        guarded(&mut out, |out| cluster.config.step(&mut after, input.clone(), out));

        let may_crash = cluster.scenario.faults.allow(Budget::Fault(FaultBudget::AgentRestart))
            && out.failure.is_none();
        // Before its first effect a step has done nothing, unless its input was a process's end.
        let first = usize::from(!matches!(input, Input::TaskExited(_, Exit::Code(_))));
        let places = (first..out.effects.len()).filter(|&at| outlives_a_crash(&out.effects[at]));
        let crashes = places.filter(|_| may_crash).map(|done| {
            let mut run = self.clone();
            run.carry_out(&input, after.clone(), &out, done);
            run.builder.crash(run.builder.me, done, out.effects.len());
            run.finish()
        });
        let crashes = crashes.collect();
        self.carry_out(&input, after, &out, out.effects.len());
        (self, crashes)
    }

    fn carry_out(&mut self, input: &Input, after: Agent, out: &Outbox<Effect>, done: usize) {
        let step = ActorStep { before: &self.host.agent, input, after: &after, out };
        let findings = self.builder.cluster.spec.agent_step(&step, done, &mut self.host.history);
        self.builder.record(out, findings);
        self.host.agent = after;
        out.effects[..done].iter().for_each(|effect| self.perform(effect.clone()));
    }

    fn perform(&mut self, effect: Effect) {
        let Self { builder, host } = self;
        let agent = host.disk.id;
        match effect {
            Effect::Store(checkpoint) => host.disk = checkpoint,
            Effect::ToMaster(message) => {
                let session = host.session;
                builder.send(Actor::Master, Message::FromAgent { agent, session, message });
            }
            Effect::ToProvider(provider, message) => {
                let to = builder.cluster.layout.providers(agent).find(|(_, id)| *id == provider);
                if let Some(((to, _), &session)) = to.zip(host.provider_sessions.get(&provider)) {
                    builder.send(to, Message::ToProvider { session, message });
                }
            }
            Effect::PrepareTask(task) => drop(host.preparing.insert(task.id)),
            Effect::StartTask(task) => {
                if task.is_executor() {
                    host.executors.insert(task.id.clone(), Executor::default());
                }
                host.processes.insert(task.id, Supervision::Watched);
            }
            Effect::ToExecutor(_, ToExecutor::Subscribed) => {}
            Effect::ToExecutor(id, event) => {
                host.executors.get_mut(&id).into_iter().for_each(|it| it.inbox.push(event.clone()));
            }
            Effect::StopTask(task) => self.supervise(task, Supervision::Stopping),
            Effect::WatchTask(task) => self.supervise(task, Supervision::Watched),
            // The history keeps the directories, since only properties read them.
            Effect::MakeVolumes(_) | Effect::KeepVolumes(_) => {}
            Effect::Exit => {
                host.exited = true;
                host.estimates.clear();
                builder.hang_up(Actor::Master, None);
                self.take_providers_down(Message::Halt);
            }
        }
    }

    fn supervise(&mut self, task: TaskId, asked: Supervision) {
        match self.host.processes.get_mut(&task) {
            Some(Supervision::Stopping) => {}
            Some(supervision) => *supervision = asked,
            None => drop(self.host.vanished.insert(task)),
        }
    }
}

/// A crash just before any other effect leaves what a crash just after it does, since the broken
/// connection may lose the message and the restart forgets the request.
fn outlives_a_crash(effect: &Effect) -> bool {
    match effect {
        Effect::Store(_)
        | Effect::StartTask(_)
        | Effect::MakeVolumes(_)
        | Effect::KeepVolumes(_)
        | Effect::Exit => true,
        Effect::ToMaster(_)
        | Effect::ToProvider(..)
        | Effect::ToExecutor(..)
        | Effect::PrepareTask(_)
        | Effect::StopTask(_)
        | Effect::WatchTask(_) => false,
    }
}
