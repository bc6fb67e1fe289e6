//! A resource provider's host: its disk, its connection, and conversions that may fail.

use reckon_protocol::collections::Set;
use reckon_protocol::ids::{ProviderId, Session};
use reckon_protocol::outbox::Outbox;
use reckon_protocol::provider::{Effect, Input, Provider};
use reckon_protocol::resources::Resources;
use reckon_search::Variant;
use reckon_spec::steps::ActorStep;

use super::{Choices, Draft, Variants, due, guarded};
use crate::{Actor, Body, Fault, Message, Node, ProviderHost};

impl ProviderHost {
    pub(crate) fn new(id: ProviderId, total: Resources) -> Self {
        let provider = Provider::new(id, total);
        Self {
            disk: provider.clone(),
            provider,
            history: Default::default(),
            session: Session(0),
            converting: Set::new(),
            exited: false,
        }
    }

    /// The timers that are set.
    pub(crate) fn retries(&self) -> impl Iterator<Item = Input> {
        let statuses = self.provider.ledger.unacknowledged().filter(|_| !self.exited);
        statuses.map(|update| Input::RetryOperation(update.tag.id))
    }
}

pub(crate) fn choices(host: &ProviderHost) -> Choices {
    let ends = |&id| [true, false].map(|succeeded| Input::DiskConverted { id, succeeded });
    let inputs = host.converting.iter().flat_map(ends).chain(host.retries());
    inputs.map(Message::Provider).map(due).collect()
}

pub(crate) fn step(draft: Draft, host: &ProviderHost, input: &Message) -> Variants {
    let agent = draft.me.server().expect("a provider has an agent");
    let mut run = Run { draft, agent, host: host.clone() };
    match input.clone() {
        Message::Halt => {
            (run.host.exited, run.host.converting) = (true, Set::new());
            run.draft.hang_up(agent, None);
            vec![run.finish()]
        }
        _ if host.exited => Vec::new(),
        Message::ToProvider { message, .. } => run.with_crashes(Input::FromAgent(message)),
        Message::Fault(Fault::Disconnect { first, .. }) if first == agent => {
            run.draft.lose(agent, host.session);
            vec![run.finish()]
        }
        Message::Closed { .. } | Message::Fault(Fault::Disconnect { .. }) => run.connect(),
        Message::Restart | Message::Fault(Fault::Restart(_)) => run.restart(),
        Message::Provider(input) => {
            if let Input::DiskConverted { id, .. } = &input {
                run.host.converting.remove(id);
            }
            run.with_crashes(input)
        }
        other => unreachable!("a provider got {other:?}"),
    }
}

#[derive(Clone)]
struct Run<'a> {
    draft: Draft<'a>,
    agent: Actor,
    host: ProviderHost,
}

impl Run<'_> {
    fn finish(self) -> Variant<Node, Message> {
        self.draft.finish(Body::Provider(Box::new(self.host)))
    }

    fn connect(mut self) -> Variants {
        self.draft.connect(self.agent, &mut self.host.session);
        self.with_crashes(Input::Connected)
    }

    fn restart(mut self) -> Variants {
        (self.host.provider, self.host.converting) = (self.host.disk.clone(), Set::new());
        self.draft.hang_up(self.agent, None);
        let (run, crashes) = self.handle(Input::Started);
        let whole = if run.draft.aborted { vec![run.finish()] } else { run.connect() };
        whole.into_iter().chain(crashes).collect()
    }

    fn with_crashes(self, input: Input) -> Variants {
        let (whole, crashes) = self.handle(input);
        [whole.finish()].into_iter().chain(crashes).collect()
    }

    /// The whole step, and the crashes within it: of the provider alone, or with its agent.
    fn handle(mut self, input: Input) -> (Self, Variants) {
        let cluster = self.draft.cluster;
        let (mut after, mut out) = (self.host.provider.clone(), Outbox::default());
        guarded(&mut out, |out| cluster.config.step(&mut after, input.clone(), out));

        let may_crash = |victim: &Actor| {
            cluster.scenario.faults.allow(Fault::Restart(*victim).budget()) && out.failure.is_none()
        };
        let mut crashes = Vec::new();
        for victim in [self.draft.me, self.agent].into_iter().filter(may_crash) {
            for done in (1..out.effects.len()).filter(|&at| outlives_a_crash(&out.effects[at])) {
                let mut run = self.clone();
                run.carry_out(&input, after.clone(), &out, done);
                run.draft.crash(victim, done, out.effects.len());
                crashes.push(run.finish());
            }
        }
        self.carry_out(&input, after, &out, out.effects.len());
        (self, crashes)
    }

    fn carry_out(&mut self, input: &Input, after: Provider, out: &Outbox<Effect>, done: usize) {
        let Self { draft, agent, host } = self;
        let step = ActorStep { before: &host.provider, input, after: &after, out };
        draft.record(out, draft.cluster.spec.provider_step(&step, done, &mut host.history));
        host.provider = after;
        for effect in out.effects[..done].iter().cloned() {
            match effect {
                Effect::Store(stored) => host.disk = stored,
                Effect::ToAgent(message) => {
                    let (provider, session) = (host.disk.id.clone(), host.session);
                    draft.send(*agent, Message::FromProvider { provider, session, message });
                }
                Effect::ConvertDisk { id, .. } => drop(host.converting.insert(id)),
                // The history keeps the directories, since only properties read them.
                Effect::MakeVolumes(_) | Effect::KeepVolumes(_) => {}
            }
        }
    }
}

/// A crash just before any other effect leaves what a crash just after it does.
fn outlives_a_crash(effect: &Effect) -> bool {
    match effect {
        Effect::Store(_) | Effect::MakeVolumes(_) | Effect::KeepVolumes(_) => true,
        Effect::ToAgent(_) | Effect::ConvertDisk { .. } => false,
    }
}
