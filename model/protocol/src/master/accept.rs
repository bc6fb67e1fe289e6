//! ACCEPT: pools the offers, handles the requests in order, and returns what is left.
//!
//! All of it happens in one step, so no other call can come between the checks and their use.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::{Effect, Master, Out, Outcome};
use crate::allocator::{Allocation, Call};
use crate::flaws::{Config, Flaw};
use crate::ids::{AgentId, FrameworkId, Name, OfferId, OperationId, TaskId};
use crate::messages::{
    FrameworkEvent, OperationSpec, OperationState, OperationTag, Reason, Request, TaskSpec,
    TaskState, ToAgent,
};
use crate::outbox::Result;
use crate::resources::{Caller, Operation, Resources, validate_task};
use crate::role::Role;

/// What an ACCEPT has to work with.
struct Hand {
    agent: AgentId,
    framework: FrameworkId,
    role: Role,
    /// Offered or converted, and not yet used.
    remaining: Resources,
    /// Held, but of no use to later requests of this ACCEPT.
    set_aside: Resources,
    /// Shared volumes that tasks of this ACCEPT have taken, and that further tasks may share.
    shared: Resources,
}

impl Hand {
    fn allocation(&self, resources: Resources) -> Allocation {
        Allocation { framework: self.framework, role: self.role.clone(), resources }
    }
}

/// Why a request is refused.
type Refusal = Box<dyn std::error::Error>;

impl Master {
    pub(super) fn accept(
        &mut self,
        config: &Config,
        framework: FrameworkId,
        offers: &[OfferId],
        requests: Vec<Request>,
        filter: Option<Duration>,
        out: &mut Out,
    ) -> Result {
        let mut hand = match self.check_offers(framework, offers) {
            Ok(hand) => hand,
            Err(why) => {
                out.note(Outcome::OffersInvalid);
                self.refuse_all(framework, requests, why.to_string().into(), out);
                return self.decline(framework, offers, None, out);
            }
        };
        for &id in offers {
            hand.remaining.add(&self.take_offer(id)?.resources)?;
        }
        let offered = hand.remaining.clone();
        for request in requests {
            match request {
                Request::Launch { task, launch, agent, resources, payload } => {
                    let id = TaskId { framework, name: task, launch };
                    let spec = TaskSpec { id, role: hand.role.clone(), resources, payload };
                    self.launch(&mut hand, agent, spec, out)?;
                }
                Request::Apply { serial, feedback, operation } => {
                    let id = OperationId { framework: Some(framework), serial };
                    self.apply(config, &mut hand, id, feedback, operation, out)?;
                }
            }
        }
        return_leftovers(config, hand, &offered, filter, out)
    }

    fn check_offers(&self, framework: FrameworkId, offers: &[OfferId]) -> Result<Hand, Refusal> {
        let mut origins = BTreeSet::new();
        let mut seen = BTreeSet::new();
        for &id in offers {
            let offer = self.offer_to(framework, id).ok_or("an offer is no longer valid")?;
            if !seen.insert(id) {
                return Err("an offer is named twice".into());
            }
            origins.insert((id.agent, &offer.role));
        }
        let (agent, role) = origins.pop_first().ok_or("no offer is named")?;
        if !origins.is_empty() {
            return Err("the offers are not all for one agent and one role".into());
        }
        let [remaining, set_aside, shared] = Default::default();
        Ok(Hand { agent, framework, role: role.clone(), remaining, set_aside, shared })
    }

    fn refuse_all(
        &self,
        framework: FrameworkId,
        requests: Vec<Request>,
        why: Arc<str>,
        out: &mut Out,
    ) {
        for request in requests {
            let reason = Reason::InvalidOffers(why.clone());
            match request {
                Request::Launch { task, launch, agent, .. } => {
                    let id = TaskId { framework, name: task, launch };
                    self.tell_task_status(Some(agent), id, TaskState::Dropped.because(reason), out);
                }
                Request::Apply { feedback: Some(feedback), .. } => {
                    let status = OperationState::Error.because(reason);
                    self.tell_operation_status(framework, None, feedback, status, out);
                }
                Request::Apply { feedback: None, .. } => {}
            }
        }
    }

    fn launch(
        &mut self,
        hand: &mut Hand,
        named_agent: AgentId,
        spec: TaskSpec,
        out: &mut Out,
    ) -> Result {
        let agent = hand.agent;
        let copies = match self.check_launch(hand, named_agent, &spec) {
            Ok(copies) => copies,
            Err(why) => {
                out.note(Outcome::LaunchInvalid);
                let status = TaskState::Error.because(Reason::Invalid(why.to_string().into()));
                self.tell_task_status(Some(named_agent), spec.id, status, out);
                return Ok(());
            }
        };
        if !copies.is_empty() {
            out.note(Outcome::SharedCopyAdded);
            hand.remaining.add(&copies)?;
            out.call(Call::AddCopies { agent, allocation: hand.allocation(copies) });
        }
        out.note(Outcome::LaunchAccepted);
        hand.remaining.subtract(&spec.resources)?;
        hand.shared.add(&spec.resources.shared())?;
        self.record_task(agent, spec.clone(), TaskState::Staging.into())?;
        self.tell_agent(agent, ToAgent::RunTask(spec), out);
        Ok(())
    }

    /// Returns the further copies of shared volumes that the task needs.
    fn check_launch(
        &self,
        hand: &Hand,
        named_agent: AgentId,
        spec: &TaskSpec,
    ) -> Result<Resources, Refusal> {
        if named_agent != hand.agent {
            return Err("the task names another agent than its offer does".into());
        }
        if self.find_task(hand.framework, &spec.id.name).is_some() {
            return Err(format!("the task id `{}` is in use", spec.id.name).into());
        }
        validate_task(&spec.resources)?;
        let lacking = spec.resources.saturating_sub(&hand.remaining);
        if !hand.shared.contains(&lacking) {
            return Err(format!("the offers lack {lacking}").into());
        }
        Ok(lacking)
    }

    fn apply(
        &mut self,
        config: &Config,
        hand: &mut Hand,
        id: OperationId,
        feedback: Option<Name>,
        operation: Operation,
        out: &mut Out,
    ) -> Result {
        let (agent, framework) = (hand.agent, hand.framework);
        let used = self.agent(agent)?.used()?;
        if let Err(why) = self.check_operation(config, hand, feedback.as_ref(), &operation, &used) {
            out.note(Outcome::OperationInvalid);
            if let Some(feedback) = feedback {
                let status = OperationState::Error.because(Reason::Invalid(why.to_string().into()));
                self.tell_operation_status(framework, Some(agent), feedback, status, out);
            }
            return Ok(());
        }
        let consumed = operation.consumed()?;
        hand.remaining.subtract(&consumed)?;
        let holds = if operation.is_speculative() {
            self.convert(config, hand, &operation, out)?;
            None
        } else {
            out.note(Outcome::OperationHeld);
            Some(hand.allocation(consumed))
        };
        let tag = OperationTag { id, pool: operation.pool()?, feedback };
        let spec = OperationSpec { tag, operation, holds, role: Some(hand.role.clone()) };
        self.send_operation(agent, spec, out)
    }

    fn check_operation(
        &self,
        config: &Config,
        hand: &Hand,
        feedback: Option<&Name>,
        operation: &Operation,
        used: &Resources,
    ) -> Result<(), Refusal> {
        let framework = self.frameworks.get(&hand.framework).ok_or("the framework is unknown")?;
        let caller = Caller {
            role: Some(hand.role.clone()),
            principal: framework.principal.clone(),
            may_share: framework.profile.as_ref().is_some_and(|it| it.capabilities.shared),
        };
        let view = &self.agents.get(&hand.agent).ok_or("the agent is unknown")?.view;
        operation.validate(&caller, view)?;
        if let Some(name) = feedback
            && self.find_operation(hand.framework, name).is_some()
        {
            return Err(format!("the operation id `{name}` is in use").into());
        }
        let consumed = operation.consumed()?;
        if !hand.remaining.contains(&consumed) {
            return Err(
                format!("the offers lack {}", consumed.saturating_sub(&hand.remaining)).into()
            );
        }
        let shared = consumed.shared();
        if !shared.is_empty() && !matches!(operation, Operation::Destroy { .. }) {
            return Err(format!("{shared} is shared, so it can only be destroyed").into());
        }
        if !used.intersection(&shared).is_empty() {
            return Err(format!("a task uses {shared}").into());
        }
        let other_copies = hand.remaining.saturating_sub(&consumed).intersection(&shared);
        if !other_copies.is_empty() && !config.has(Flaw::DestroyLeavesSharedCopy) {
            return Err(format!("the offers hold another copy of {other_copies}").into());
        }
        Ok(())
    }

    /// Applies a speculative operation to the view, and has the allocator follow.
    fn convert(
        &mut self,
        config: &Config,
        hand: &mut Hand,
        operation: &Operation,
        out: &mut Out,
    ) -> Result {
        let agent = hand.agent;
        let conversion = operation.conversion()?;
        self.agent_mut(agent)?.view.apply(&conversion)?;
        let shared = conversion.consumed.shared();
        let holds_it = |offer: &Allocation| !offer.resources.intersection(&shared).is_empty();
        let at_once = config.has(Flaw::DestroyConvertsAtOnce)
            || (config.has(Flaw::DestroyLeavesSharedCopy) && hand.remaining.contains(&shared));
        if !shared.is_empty() && !at_once {
            // The allocator may have granted further copies, so only it can tell when the last
            // is back. This copy returns as it is, and the disk is offered after that.
            out.note(Outcome::SharedVolumeDestroyed);
            if config.has(Flaw::RescindWithoutRecoverOnDestroy) {
                for id in self.offers_on(agent, holds_it)? {
                    self.take_offer(id)?;
                    self.tell_framework(id.framework, FrameworkEvent::Rescind(id), out);
                }
            }
            hand.set_aside.add(&conversion.consumed)?;
            return self.set_target(agent, out);
        }
        // The reference gets here only with what nobody else holds, and so rescinds nothing.
        let misses = |offer: &Allocation| {
            config.has(Flaw::RescindMissesOtherRoles) && offer.role != hand.role
        };
        self.rescind_all(self.offers_on(agent, |offer| holds_it(offer) && !misses(offer))?, out)?;
        out.note(Outcome::OperationConverted);
        match operation {
            // As in Mesos, a resized volume can be used only from a new offer.
            Operation::GrowVolume { .. } | Operation::ShrinkVolume { .. } => &mut hand.set_aside,
            _ => &mut hand.remaining,
        }
        .add(&conversion.converted)?;
        let (framework, role) = (hand.framework, hand.role.clone());
        out.call(Call::Convert { agent, framework, role, conversion });
        Ok(())
    }
}

/// The filter refuses only what the framework has left as it was offered.
fn return_leftovers(
    config: &Config,
    hand: Hand,
    offered: &Resources,
    filter: Option<Duration>,
    out: &mut Out,
) -> Result {
    let agent = hand.agent;
    let refused = filter.map(|_| hand.remaining.intersection(offered)).unwrap_or_default();
    let mut rest = hand.remaining.saturating_sub(&refused);
    rest.add(&hand.set_aside)?;
    if !refused.is_empty() {
        let call = Call::Recover { agent, allocation: hand.allocation(refused), filter };
        let defers = config.has(Flaw::AcceptFinishesAfterRevive);
        out.push(if defers { Effect::Defer(call) } else { Effect::ToAllocator(call) });
    }
    out.recover(agent, hand.allocation(rest));
    Ok(())
}
