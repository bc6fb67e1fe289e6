//! A resource provider's host: its disk, its connection, and conversions that may fail.

use reckon_protocol::collections::Set;
use reckon_protocol::ids::{ProviderId, Session};
use reckon_protocol::outbox::Outbox;
use reckon_protocol::provider::{Effect, Input, Provider};
use reckon_protocol::resources::Resources;
use reckon_search::{Choice, Variant};
use reckon_spec::steps::ActorStep;

use super::builder::{Builder, Variants, fair, guarded};
use crate::{Actor, Body, Fault, LinkChange, Message, Node, ProviderHost};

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

    pub(crate) fn retries(&self) -> impl Iterator<Item = Input> {
        self.provider.timers().filter(|_| !self.exited)
    }
}

pub(crate) fn choices(host: &ProviderHost) -> Vec<Choice<Message>> {
    let ends = |&id| [true, false].map(|succeeded| Input::DiskConverted { id, succeeded });
    let inputs = host.converting.iter().flat_map(ends).chain(host.retries());
    inputs.map(Message::Provider).map(fair).collect()
}

#[derive(Clone)]
pub(super) struct Run<'a> {
    builder: Builder<'a>,
    agent: Actor,
    host: ProviderHost,
}

impl<'a> Run<'a> {
    pub fn new(builder: Builder<'a>, host: &ProviderHost) -> Self {
        Self {
            agent: builder.me.server().expect("a provider has an agent"),
            builder,
            host: host.clone(),
        }
    }

    /// Its agent has exited, so nobody is left to read what it sent.
    pub fn halt(mut self) -> Variants {
        (self.host.exited, self.host.converting) = (true, Set::new());
        self.builder.change_inbound(self.agent, LinkChange::Drop(None));
        self.builder.change_outbound(self.agent, LinkChange::Drop(None));
        vec![self.finish()]
    }

    fn finish(self) -> Variant<Node, Message> {
        self.builder.finish(Body::Provider(Box::new(self.host)))
    }

    pub fn connect(mut self) -> Variants {
        self.builder.connect(self.agent, &mut self.host.session);
        self.with_crashes(Input::Connected)
    }

    pub fn restart(mut self) -> Variants {
        (self.host.provider, self.host.converting) = (self.host.disk.clone(), Set::new());
        self.builder.hang_up(self.agent, None);
        let (run, crashes) = self.handle(Input::Started);
        let whole = if run.builder.aborted { vec![run.finish()] } else { run.connect() };
        whole.into_iter().chain(crashes).collect()
    }

    pub fn with_crashes(mut self, input: Input) -> Variants {
        if let Input::DiskConverted { id, .. } = &input {
            self.host.converting.remove(id);
        }
        let (whole, crashes) = self.handle(input);
        [whole.finish()].into_iter().chain(crashes).collect()
    }

    /// The whole step, and the crashes within it: of the provider alone, or with its agent.
    fn handle(mut self, input: Input) -> (Self, Variants) {
        let cluster = self.builder.cluster;
        let (mut after, mut out) = (self.host.provider.clone(), Outbox::default());
        guarded(&mut out, |out| cluster.config.step(&mut after, input.clone(), out));

        let may_crash = |victim: &Actor| {
            cluster.scenario.faults.allow(Fault::Restart(*victim).budget()) && out.failure.is_none()
        };
        let mut crashes = Vec::new();
        for victim in [self.builder.me, self.agent].into_iter().filter(may_crash) {
            for done in (1..out.effects.len()).filter(|&at| outlives_a_crash(&out.effects[at])) {
                let mut run = self.clone();
                run.carry_out(&input, after.clone(), &out, done);
                run.builder.crash(victim, done, out.effects.len());
                crashes.push(run.finish());
            }
        }
        self.carry_out(&input, after, &out, out.effects.len());
        (self, crashes)
    }

    fn carry_out(&mut self, input: &Input, after: Provider, out: &Outbox<Effect>, done: usize) {
        let Self { builder, agent, host } = self;
        let step = ActorStep { before: &host.provider, input, after: &after, out };
        builder.record(out, builder.cluster.spec.provider_step(&step, done, &mut host.history));
        host.provider = after;
        for effect in out.effects[..done].iter().cloned() {
            match effect {
                Effect::Store(stored) => host.disk = stored,
                Effect::ToAgent(message) => {
                    let (provider, session) = (host.disk.id.clone(), host.session);
                    builder.send(*agent, Message::FromProvider { provider, session, message });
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
