//! What a flaw is made of: a layer around an actor's `step`, or a function at one of its seams.

use crate::agent::{self, Agent};
use crate::allocator::{self, Allocator};
use crate::ids::{FrameworkId, TaskId};
use crate::master::{self, AgentRecord, Master};
use crate::messages::{FromAgent, Snapshot, ToAgent};
use crate::outbox::{Outbox, Outcome, Result};
use crate::provider::{self, Provider};

/// One flaw's declaration.
#[derive(Clone, Copy)]
pub struct About {
    pub name: &'static str,
    pub summary: &'static str,
    pub origin: Origin,
    /// The function of Mesos that has the fault, or had it.
    pub mirrors: Option<&'static str>,
    /// Whether Apache Mesos 1.11.0 behaves this way.
    pub in_mesos_1_11: bool,
    /// What Apache's own 1.11.0 binary was seen to do, if the fault has been provoked there.
    pub confirmed: Option<&'static str>,
    /// A flaw that is turned on with this one, because the reference's repairs would mask it.
    pub needs: Option<&'static str>,
    pub(super) layers: &'static [Layer],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The bug of this ticket, or a part of it.
    Ticket(&'static str),
    /// A repair of this ticket that is not enough.
    HalfFix(&'static str),
    /// A rule that the reference needs, taken away. No ticket describes it.
    Rule,
}

#[derive(Clone, Copy)]
pub enum Layer {
    Master(fn(&mut MasterStep) -> Result),
    Allocator(fn(&mut AllocatorStep) -> Result),
    Agent(fn(&mut AgentStep) -> Result),
    Provider(fn(&mut ProviderStep) -> Result),
    Accept(fn(&mut master::Seam)),
    Cycle(fn(&mut allocator::Seam)),
}

/// Declares a file's `FLAWS`. Each one's doc comment is its summary.
macro_rules! flaws {
    ($(
        $(#[doc = $summary:literal])+
        $name:literal: $origin:ident $(($ticket:literal))? $(, mirrors $mirrors:literal)?
        $(, in $release:literal)? $(, confirmed $confirmed:literal)? $(, needs $needs:literal)?
        => $($kind:ident($function:ident)),+;
    )+) => {
        pub const FLAWS: &[super::layer::About] = &[$(super::layer::About {
            name: $name,
            summary: concat!($($summary),+).trim_ascii(),
            origin: super::layer::Origin::$origin $(($ticket))?,
            mirrors: [$(Some($mirrors),)? None][0],
            in_mesos_1_11: !concat!($($release)?).is_empty(),
            confirmed: [$(Some($confirmed),)? None][0],
            needs: [$(Some($needs),)? None][0],
            layers: &[$(super::layer::Layer::$kind($function)),+],
        }),+];
    };
}
pub(super) use flaws;

/// One step, in the hands of a layer. The layer may change the input or the actor and then `run`
/// the step, change the actor and the effects afterwards, or take the input over and not run it.
pub struct Step<'a, A, I, E> {
    pub before: &'a A,
    pub actor: &'a mut A,
    pub input: I,
    pub out: Outbox<E>,
    /// The reference, within the layers of the flaws that are listed earlier.
    pub(super) inner: Handler<'a, A, I, E>,
}

pub type Handler<'a, A, I, E> = &'a dyn Fn(&mut A, I, &mut Outbox<E>) -> Result;

pub type MasterStep<'a> = Step<'a, Master, master::Input, master::Effect>;
pub type AllocatorStep<'a> = Step<'a, Allocator, allocator::Input, allocator::Effect>;
pub type AgentStep<'a> = Step<'a, Agent, agent::Input, agent::Effect>;
pub type ProviderStep<'a> = Step<'a, Provider, provider::Input, provider::Effect>;

impl<A: Clone, I: Clone, E> Step<'_, A, I, E> {
    pub fn run(&mut self) -> Result {
        (self.inner)(self.actor, self.input.clone(), &mut self.out)
    }

    /// Whether the step has gone through this branch.
    pub fn took(&self, outcome: impl Into<Outcome>) -> bool {
        self.out.outcomes.contains(&outcome.into())
    }

    pub fn undo(&mut self) {
        (*self.actor, self.out) = (self.before.clone(), Outbox::default());
    }
}

impl MasterStep<'_> {
    /// The snapshot that an agent reports, with the master's record of that agent.
    pub fn snapshot(&mut self) -> Option<(&AgentRecord, &mut Snapshot)> {
        let master::Input::FromAgent { agent, message: FromAgent::Report(all), .. } =
            &mut self.input
        else {
            return None;
        };
        self.before.agents.get(agent).zip(all.first_mut())
    }

    /// The framework that the step has torn down.
    pub fn torn_down(&self) -> Option<FrameworkId> {
        let (master::Input::FromFramework { framework, .. }
        | master::Input::FromOperator {
            call: master::OperatorCall::Teardown(framework), ..
        }
        | master::Input::RemoveFramework(framework)) = self.input
        else {
            return None;
        };
        self.took(master::Outcome::FrameworkTornDown).then_some(framework)
    }
}

impl AgentStep<'_> {
    /// The task that the input kills, if it has yet to start.
    pub fn killed_before_start(&self) -> Option<TaskId> {
        let agent::Input::FromMaster(ToAgent::KillTask(id)) = &self.input else { return None };
        self.before.stored.tasks.get(id)?.awaits_start().then(|| id.clone())
    }
}
