//! One step of one actor, as the properties read it.

use std::fmt::Display;

use reckon_protocol::agent::{self, Agent};
use reckon_protocol::allocator::{self, Allocator, Grant};
use reckon_protocol::ids::{AgentId, OfferId, OperationId};
use reckon_protocol::master::{self, Master, OperationRecord};
use reckon_protocol::messages::{
    FrameworkCall, FrameworkEvent, OperationSpec, OperationUpdate, TaskSpec, ToAgent, ToOwner,
};
use reckon_protocol::outbox::{FailedCheck, Outbox, Result};
use reckon_protocol::owner::Ledger;
use reckon_protocol::provider::{self, Provider};
use reckon_protocol::resources::{Pool, Quantities, Resources};
use reckon_protocol::role::Role;

use crate::history::newly_finished;
use crate::projections::{Quotas, Usage};

/// `after` and `out` are those of the whole step, even if its host crashes.
pub struct ActorStep<'a, Actor, Input, Effect> {
    pub before: &'a Actor,
    pub input: &'a Input,
    pub after: &'a Actor,
    pub out: &'a Outbox<Effect>,
}

pub type MasterStep<'a> = ActorStep<'a, Master, master::Input, master::Effect>;
pub type AllocatorStep<'a> = ActorStep<'a, Allocator, allocator::Input, allocator::Effect>;
pub type AgentStep<'a> = ActorStep<'a, Agent, agent::Input, agent::Effect>;
pub type ProviderStep<'a> = ActorStep<'a, Provider, provider::Input, provider::Effect>;

impl MasterStep<'_> {
    /// The offers that the input accepts or declines.
    pub fn answered_offers(&self) -> &[OfferId] {
        let master::Input::FromFramework {
            call: FrameworkCall::Accept { offers, .. } | FrameworkCall::Decline { offers, .. },
            ..
        } = self.input
        else {
            return &[];
        };
        offers
    }

    /// Whether the step begins the registry write or sends the operation of an operator's call.
    pub fn carries_on(&self, ticket: u64) -> bool {
        use master::Effect::{ToAgent as Send, WriteRegistry};

        self.out.effects.iter().any(|effect| {
            matches!(effect, WriteRegistry(write) if write.ticket == Some(ticket))
                || matches!(effect, Send { message: ToAgent::ToOwner { message: ToOwner::Apply { spec, .. }, .. }, .. }
                    if spec.tag.id == operator_operation(ticket))
        })
    }
}

pub fn operator_operation(ticket: u64) -> OperationId {
    OperationId { framework: None, serial: ticket }
}

pub fn pending(master: &Master, agent: AgentId, id: OperationId) -> Option<&OperationRecord> {
    master.agents.get(&agent)?.operations.get(&id).filter(|record| record.status.is_pending())
}

impl AllocatorStep<'_> {
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.out.effects.iter().filter_map(|effect| match effect {
            allocator::Effect::Grant(grant) => Some(grant),
            allocator::Effect::StartTimer { .. } => None,
        })
    }
}

/// One allocation cycle, under the quotas that the allocator has been given.
pub struct QuotaStep<'a> {
    pub quotas: &'a Quotas,
    pub before: Usage,
    pub after: Usage,
}

impl<'a> QuotaStep<'a> {
    pub(crate) fn of(step: &AllocatorStep<'a>) -> Result<Self> {
        let (before, after) = (Usage::of_allocator(step.before)?, Usage::of_allocator(step.after)?);
        Ok(Self { quotas: step.before.quotas(), before, after })
    }

    pub fn gain(&self, role: &Role) -> Quantities {
        self.after.consumed(role).saturating_sub(&self.before.consumed(role))
    }
}

/// One step of a pool's owner, as its total and ledger before and after.
pub struct OwnerStep<'a> {
    pub owner: &'a dyn Display,
    pub pool: Pool,
    pub before: (&'a Resources, &'a Ledger),
    pub after: (&'a Resources, &'a Ledger),
    /// The operations that the step could finish.
    under_way: Vec<&'a OperationSpec>,
}

impl<'a> OwnerStep<'a> {
    pub(crate) fn of_agent(step: &AgentStep<'a>) -> Self {
        let (before, after) = (&step.before.stored, &step.after.stored);
        let mut under_way = Vec::new();
        if let agent::Input::FromMaster(ToAgent::ToOwner { message, .. }) = step.input
            && let ToOwner::Apply { spec, .. } = message
        {
            under_way.push(spec);
        }
        let (owner, pool) = (&before.id, Pool::Default);
        let [before, after] = [before, after].map(|it| (&it.target, &it.ledger));
        Self { owner, pool, before, after, under_way }
    }

    pub(crate) fn of_provider(step: &ProviderStep<'a>) -> Self {
        let mut under_way = Vec::from_iter(step.before.running.values());
        if let provider::Input::FromAgent(ToOwner::Apply { spec, .. }) = step.input {
            under_way.push(spec);
        }
        let (owner, pool) = (&step.before.id, Pool::Provider(step.before.id.clone()));
        let [before, after] = [step.before, step.after].map(|it| (&it.total, &it.ledger));
        Self { owner, pool, before, after, under_way }
    }

    /// The operations that finish in this step, each with its request if it was under way.
    pub fn finished(&self) -> impl Iterator<Item = (&OperationUpdate, Option<&OperationSpec>)> {
        let spec = |id| self.under_way.iter().copied().find(|spec| spec.tag.id == id);
        newly_finished(self.before.1, self.after.1).map(move |it| (it, spec(it.tag.id)))
    }

    /// Whether one of them passes the test.
    pub fn finishes(&self, test: impl Fn(&OperationSpec) -> bool) -> bool {
        self.under_way.iter().any(|it| test(it))
            && self.finished().any(|(_, spec)| spec.is_some_and(&test))
    }
}

/// The record of an agent that a grant names.
pub fn granted_from(allocator: &Allocator, agent: AgentId) -> Result<&allocator::Agent> {
    let unknown =
        || FailedCheck(format!("{agent}: it is granted from, but the allocator lacks it"));
    allocator.agents().get(&agent).ok_or_else(unknown)
}

/// The task that a message launches, with or without a new executor.
pub fn launched(message: &ToAgent) -> Option<&TaskSpec> {
    let (ToAgent::RunTask(task) | ToAgent::RunExecutor { task, .. }) = message else { return None };
    Some(task)
}

/// What the step tells frameworks.
pub fn told<'a>(step: &MasterStep<'a>) -> impl Iterator<Item = &'a FrameworkEvent> {
    let effects = step.out.effects.iter();
    effects.filter_map(|it| {
        if let master::Effect::ToFramework { event, .. } = it { Some(event) } else { None }
    })
}
