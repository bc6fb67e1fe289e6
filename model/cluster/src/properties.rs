//! What must be true of a cluster. Only `no-failed-check` is judged so far.

mod list;

pub use list::{Property, list};

use reckon_protocol::messages::{FrameworkCall, FrameworkEvent};
use reckon_protocol::outbox::Outbox;
use reckon_search::{Check, Content, PropertyId, Seen, Verdict};
use serde::{Deserialize, Serialize};

use crate::{Cluster, Fact};

pub struct Step<'a, Actor, Input, Effect> {
    pub before: &'a Actor,
    pub input: &'a Input,
    pub after: &'a Actor,
    pub out: &'a Outbox<Effect>,
}

#[derive(Default)]
pub struct Findings(Vec<(PropertyId, Verdict)>);

impl Findings {
    pub fn into_verdicts(self) -> Vec<(PropertyId, Verdict)> {
        self.0
    }
}

pub fn master_step<A, I, E>(step: &Step<A, I, E>) -> Findings {
    let verdict = step.out.failure.clone().map_or(Verdict::Holds, |it| Verdict::Violated(it.0));
    Findings(vec![(Property::NoFailedCheck.id(), verdict)])
}

pub use master_step as allocator_step;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diary {}
pub type AgentHistory = Diary;
pub type ProviderHistory = Diary;

impl Diary {
    pub fn step<A, I, E>(&mut self, step: &Step<A, I, E>, _done: usize) -> Findings {
        master_step(step)
    }

    pub fn called(&mut self, _: &FrameworkCall) {}

    pub fn disconnected(&mut self) {}

    pub fn heard(&mut self, _: &FrameworkEvent) -> Findings {
        Findings::default()
    }
}

pub enum Instance {}
pub type View = ();

pub fn checks(_: &Cluster) -> Vec<Check<Instance>> {
    Vec::new()
}

pub fn applies(instance: &Instance, _: &[Fact]) -> bool {
    match *instance {}
}

pub fn view(_: &Instance, _: Content<'_, Cluster>) -> View {}

pub fn judge(_: &Cluster, instance: &Instance, _: &Seen<'_, Cluster>) -> Verdict {
    match *instance {}
}
