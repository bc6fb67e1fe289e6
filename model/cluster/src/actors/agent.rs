//! An agent's host: its disk, its connections, its processes and its estimator.

use reckon_protocol::agent::{Agent, Effect, Exit, Input};
use reckon_protocol::collections::{Map, Set};
use reckon_protocol::ids::{AgentId, Session, TaskId};
use reckon_protocol::outbox::Outbox;
use reckon_search::Variant;
use reckon_spec::steps::ActorStep;

use super::{Choices, Draft, Variants, due, guarded, whim};
use crate::{
    Actor, AgentHost, AgentSpec, Body, Budget, Care, Fault, FaultBudget, Message, Node, provider_id,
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
            vanished: Set::new(),
            estimates: spec.estimates.clone(),
            exited: false,
        }
    }

    /// Whether the agent waits for an answer of its host. A running process is none.
    pub(crate) fn has_work(&self) -> bool {
        let is_stopping = self.processes.values().any(|&care| care == Care::Stopping);
        !self.exited && (is_stopping || !self.preparing.is_empty() || !self.vanished.is_empty())
    }

    /// The timers that are set. Without a master they would send nothing.
    pub(crate) fn retries(&self) -> Vec<Input> {
        if self.exited || !self.agent.registered {
            return Vec::new();
        }
        let stored = &self.agent.stored;
        let tasks = stored.tasks.iter().filter(|(_, task)| !task.unacknowledged.is_empty());
        let operations = stored.ledger.unacknowledged().map(|it| Input::RetryOperation(it.tag.id));
        tasks.map(|(id, _)| Input::RetryTask(id.clone())).chain(operations).collect()
    }
}

pub(crate) fn choices(host: &AgentHost) -> Choices {
    if host.exited {
        return Vec::new();
    }
    let exited = |task: &TaskId, exit| Message::Agent(Input::TaskExited(task.clone(), exit));
    let mut choices = Vec::new();
    for task in host.preparing.iter() {
        choices.push(due(Message::Agent(Input::TaskPrepared(task.clone()))));
        choices.push(whim(exited(task, Exit::Code(1))));
    }
    for (task, &care) in host.processes.iter() {
        choices.extend((care == Care::Stopping).then(|| due(exited(task, KILLED))));
        choices.push(whim(exited(task, Exit::Code(0))));
    }
    choices.extend(host.vanished.iter().map(|task| due(exited(task, Exit::Vanished))));
    let estimate = host.estimates.first().cloned().map(Input::Estimate);
    choices.extend(estimate.map(Message::Agent).map(whim));
    choices.extend(host.retries().into_iter().map(Message::Agent).map(due));
    choices
}

pub(crate) fn step(draft: Draft, host: &AgentHost, input: &Message) -> Variants {
    if host.exited {
        return Vec::new();
    }
    let mut run = Run { draft, host: host.clone() };
    match input.clone() {
        Message::ToAgent { message, .. } => run.with_crashes(Input::FromMaster(message)),
        Message::FromProvider { provider, session, message } => {
            run.host.provider_sessions.insert(provider.clone(), session);
            run.with_crashes(Input::FromProvider(provider, message))
        }
        Message::Closed { peer: Actor::Provider(_, number), .. } => {
            match run.host.provider_sessions.remove(&provider_id(number)) {
                Some(_) => run.with_crashes(Input::ProviderClosed(provider_id(number))),
                None => vec![run.finish()],
            }
        }
        Message::Fault(Fault::Disconnect { first: Actor::Master, .. }) => {
            run.draft.lose(Actor::Master, host.session);
            vec![run.finish()]
        }
        Message::Closed { .. } | Message::Fault(Fault::Disconnect { .. }) => {
            run.draft.connect(Actor::Master, &mut run.host.session);
            run.with_crashes(Input::Connected)
        }
        Message::Fault(Fault::Restart(_)) => run.restart(),
        Message::Agent(input) => run.own_event(input),
        other => unreachable!("an agent got {other:?}"),
    }
}

#[derive(Clone)]
struct Run<'a> {
    draft: Draft<'a>,
    host: AgentHost,
}

impl Run<'_> {
    fn finish(self) -> Variant<Node, Message> {
        self.draft.finish(Body::Agent(Box::new(self.host)))
    }

    fn own_event(mut self, input: Input) -> Variants {
        match &input {
            Input::Estimate(_) => drop(self.host.estimates.remove(0)),
            Input::TaskPrepared(task) | Input::TaskExited(task, Exit::Code(1)) => {
                self.host.preparing.remove(task);
            }
            Input::TaskExited(task, Exit::Vanished) => drop(self.host.vanished.remove(task)),
            Input::TaskExited(task, _) => {
                let care = self.host.processes.remove(task);
                if care == Some(Care::Unwatched) {
                    let unmoved = self.host.agent.clone();
                    self.carry_out(&input, unmoved, &Outbox::default(), 0);
                    return vec![self.finish()];
                }
            }
            _ => {}
        }
        self.with_crashes(input)
    }

    /// Starts again from the disk, with its providers. Processes live on.
    fn restart(mut self) -> Variants {
        let host = &mut self.host;
        host.agent = Agent::recover(host.disk.clone());
        (host.provider_sessions, host.preparing, host.vanished) = Default::default();
        host.processes = host.processes.keys().map(|id| (id.clone(), Care::Unwatched)).collect();
        self.draft.hang_up(Actor::Master, None);
        self.take_providers_down(Message::Restart);

        let (mut run, mut variants) = self.handle(Input::Started);
        if run.host.exited || run.draft.aborted {
            variants.insert(0, run.finish());
        } else {
            run.draft.connect(Actor::Master, &mut run.host.session);
            variants.splice(0..0, run.with_crashes(Input::Connected));
        }
        variants
    }

    fn take_providers_down(&mut self, fate: Message) {
        for provider in self.draft.cluster.layout.clients(self.draft.me) {
            self.draft.hang_up(provider, None);
            self.draft.tell(provider, fate.clone());
        }
    }

    fn with_crashes(self, input: Input) -> Variants {
        let (whole, crashes) = self.handle(input);
        [whole.finish()].into_iter().chain(crashes).collect()
    }

    /// The whole step, and the crashes within it.
    fn handle(mut self, input: Input) -> (Self, Variants) {
        let cluster = self.draft.cluster;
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
            run.draft.crash(run.draft.me, done, out.effects.len());
            run.finish()
        });
        let crashes = crashes.collect();
        self.carry_out(&input, after, &out, out.effects.len());
        (self, crashes)
    }

    fn carry_out(&mut self, input: &Input, after: Agent, out: &Outbox<Effect>, done: usize) {
        let step = ActorStep { before: &self.host.agent, input, after: &after, out };
        let findings = self.draft.cluster.spec.agent_step(&step, done, &mut self.host.history);
        self.draft.record(out, findings);
        self.host.agent = after;
        out.effects[..done].iter().for_each(|effect| self.perform(effect.clone()));
    }

    fn perform(&mut self, effect: Effect) {
        let Self { draft, host } = self;
        let agent = host.disk.id;
        match effect {
            Effect::Store(checkpoint) => host.disk = checkpoint,
            Effect::ToMaster(message) => {
                let session = host.session;
                draft.send(Actor::Master, Message::FromAgent { agent, session, message });
            }
            Effect::ToProvider(provider, message) => {
                let to = draft.cluster.layout.providers(agent).find(|(_, id)| *id == provider);
                if let Some(((to, _), &session)) = to.zip(host.provider_sessions.get(&provider)) {
                    draft.send(to, Message::ToProvider { session, message });
                }
            }
            Effect::PrepareTask(task) => drop(host.preparing.insert(task.id)),
            Effect::StartTask(task) => drop(host.processes.insert(task.id, Care::Watched)),
            Effect::StopTask(task) => self.care_for(task, Care::Stopping),
            Effect::WatchTask(task) => self.care_for(task, Care::Watched),
            // The history keeps the directories, since only properties read them.
            Effect::MakeVolumes(_) | Effect::KeepVolumes(_) => {}
            Effect::Exit => {
                host.exited = true;
                host.estimates.clear();
                draft.hang_up(Actor::Master, None);
                self.take_providers_down(Message::Halt);
            }
        }
    }

    fn care_for(&mut self, task: TaskId, asked: Care) {
        match self.host.processes.get_mut(&task) {
            Some(Care::Stopping) => {}
            Some(care) => *care = asked,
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
        | Effect::PrepareTask(_)
        | Effect::StopTask(_)
        | Effect::WatchTask(_) => false,
    }
}
