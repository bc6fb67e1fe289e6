//! ACCEPT: pools the offers, handles the requests in order, and returns what is left.
//!
//! All of it happens in one step, so no other call can come between the checks and their use.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::{Master, Out, Outcome};
use crate::allocator::{Allocation, Call};
use crate::ids::{AgentId, FrameworkId, Name, OfferId, OperationId, TaskId};
use crate::messages::{
    OperationSpec, OperationState, OperationTag, Reason, Request, TaskKind, TaskSpec, TaskState,
};
use crate::outbox::Result;
use crate::resources::{Caller, Operation, Resources};
use crate::role::Role;

/// The offers of an ACCEPT, taken together.
pub(super) struct Accepted {
    pub agent: AgentId,
    framework: FrameworkId,
    role: Role,
    /// Offered or converted, and not yet used.
    pub remaining: Resources,
    /// Held, but of no use to later requests of this ACCEPT.
    set_aside: Resources,
    /// Shared volumes that tasks of this ACCEPT have taken, and that further tasks may share.
    pub shared: Resources,
    /// The names that the framework's operations have, those of this ACCEPT included.
    operation_names: BTreeSet<Name>,
}

impl Accepted {
    pub fn allocation(&self, resources: Resources) -> Allocation {
        Allocation { framework: self.framework, role: self.role.clone(), resources }
    }
}

pub type Seams<'a> = &'a dyn Fn(Seam);

/// The points within an ACCEPT at which a flaw may act. The reference does nothing at them.
pub enum Seam<'a> {
    /// An operation is refused if the offers hold further `copies` of its shared volume.
    OtherCopies { copies: &'a mut Resources },
    /// The allocator converts `at_once`, unless the operation consumes `shared` volumes. The offers have `remaining` left.
    Conversion {
        master: &'a mut Master,
        agent: AgentId,
        shared: &'a Resources,
        remaining: &'a Resources,
        at_once: &'a mut bool,
        out: &'a mut Out,
    },
}

/// Why a request is refused.
pub(super) type Refusal = Box<dyn std::error::Error>;

impl Master {
    /// An offer may have been rescinded while the ACCEPT was on its way. Then nothing is carried
    /// out: each request is refused, and the offers that are still valid go back to the allocator.
    pub(super) fn accept(
        &mut self,
        framework: FrameworkId,
        offers: &[OfferId],
        requests: Vec<Request>,
        filter: Option<Duration>,
        seams: Seams,
        out: &mut Out,
    ) -> Result {
        let mut accepted = match self.check_offers(framework, offers) {
            Ok(accepted) => accepted,
            Err(why) => {
                out.note(Outcome::OffersInvalid);
                self.refuse_all(framework, requests, why.to_string().into(), out);
                return self.decline(framework, offers, None, out);
            }
        };
        for &id in offers {
            accepted.remaining.add(&self.take_offer(id)?.resources)?;
        }
        let offered = accepted.remaining.clone();
        for request in requests {
            match request {
                Request::Launch { task, launch, agent, resources, payload, executor } => {
                    let (id, role) =
                        (TaskId { framework, name: task, launch }, accepted.role.clone());
                    let task = TaskSpec { id, role, resources, payload, kind: TaskKind::Command };
                    self.launch(&mut accepted, agent, task, executor, out)?;
                }
                Request::Apply { serial, feedback, operation } => {
                    let id = OperationId { framework: Some(framework), serial };
                    self.apply(&mut accepted, id, feedback, operation, seams, out)?;
                }
            }
        }
        return_leftovers(accepted, &offered, filter, out)
    }

    fn check_offers(
        &self,
        framework: FrameworkId,
        offers: &[OfferId],
    ) -> Result<Accepted, Refusal> {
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
        let operations = self.operations_of(framework);
        let operation_names =
            operations.filter_map(|(_, it)| it.spec.tag.feedback.clone()).collect();
        let role = role.clone();
        Ok(Accepted { agent, framework, role, remaining, set_aside, shared, operation_names })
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

    fn apply(
        &mut self,
        accepted: &mut Accepted,
        id: OperationId,
        feedback: Option<Name>,
        operation: Operation,
        seams: Seams,
        out: &mut Out,
    ) -> Result {
        let (agent, framework) = (accepted.agent, accepted.framework);
        let used = self.agent(agent)?.used()?;
        if let Err(why) =
            self.check_operation(accepted, feedback.as_ref(), &operation, &used, seams)
        {
            out.note(Outcome::OperationInvalid);
            if let Some(feedback) = feedback {
                let status = OperationState::Error.because(Reason::Invalid(why.to_string().into()));
                self.tell_operation_status(framework, Some(agent), feedback, status, out);
            }
            return Ok(());
        }
        let consumed = operation.consumed()?;
        accepted.remaining.subtract(&consumed)?;
        let holds = if operation.is_speculative() {
            self.convert(accepted, &operation, seams, out)?;
            None
        } else {
            out.note(Outcome::OperationHeld);
            Some(accepted.allocation(consumed))
        };
        accepted.operation_names.extend(feedback.clone());
        let tag = OperationTag { id, pool: operation.pool()?, feedback };
        let spec = OperationSpec { tag, operation, holds, role: Some(accepted.role.clone()) };
        self.send_operation(agent, spec, out)
    }

    fn check_operation(
        &self,
        accepted: &Accepted,
        feedback: Option<&Name>,
        operation: &Operation,
        used: &Resources,
        seams: Seams,
    ) -> Result<(), Refusal> {
        let framework =
            self.frameworks.get(&accepted.framework).ok_or("the framework is unknown")?;
        let caller = Caller {
            role: Some(accepted.role.clone()),
            principal: framework.principal.clone(),
            may_share: framework.profile.as_ref().is_some_and(|it| it.capabilities.shared),
        };
        let view = &self.agents.get(&accepted.agent).ok_or("the agent is unknown")?.view;
        operation.validate(&caller, view)?;
        if let Some(name) = feedback
            && accepted.operation_names.contains(name)
        {
            return Err(format!("the operation id `{name}` is in use").into());
        }
        let consumed = operation.consumed()?;
        if !accepted.remaining.contains(&consumed) {
            return Err(format!(
                "the offers lack {}",
                consumed.saturating_sub(&accepted.remaining)
            )
            .into());
        }
        let shared = consumed.shared();
        if !shared.is_empty() && !matches!(operation, Operation::Destroy { .. }) {
            return Err(format!("{shared} is shared, so it can only be destroyed").into());
        }
        if !used.intersection(&shared).is_empty() {
            return Err(format!("a task uses {shared}").into());
        }
        let mut copies = accepted.remaining.saturating_sub(&consumed).intersection(&shared);
        seams(Seam::OtherCopies { copies: &mut copies });
        if !copies.is_empty() {
            return Err(format!("the offers hold another copy of {copies}").into());
        }
        Ok(())
    }

    /// Applies a speculative operation to the view, and has the allocator follow. A shared volume
    /// may have further copies in grants that are still on their way, so only the allocator can
    /// tell when the last is back. Its destruction therefore sets a target, and the disk is offered
    /// after that.
    fn convert(
        &mut self,
        accepted: &mut Accepted,
        operation: &Operation,
        seams: Seams,
        out: &mut Out,
    ) -> Result {
        let agent = accepted.agent;
        let conversion = operation.conversion()?;
        self.agent_mut(agent)?.view.apply(&conversion)?;
        let shared = conversion.consumed.shared();
        let (remaining, mut at_once) = (&accepted.remaining, shared.is_empty());
        seams(Seam::Conversion {
            master: self,
            agent,
            shared: &shared,
            remaining,
            at_once: &mut at_once,
            out,
        });
        if !at_once {
            out.note(Outcome::SharedVolumeDestroyed);
            accepted.set_aside.add(&conversion.consumed)?;
            return self.set_target(agent, out);
        }
        out.note(Outcome::OperationConverted);
        // As in Mesos, a resized volume can be used only from a new offer.
        let is_resized =
            matches!(operation, Operation::GrowVolume { .. } | Operation::ShrinkVolume { .. });
        let place = if is_resized { &mut accepted.set_aside } else { &mut accepted.remaining };
        place.add(&conversion.converted)?;
        let (framework, role) = (accepted.framework, accepted.role.clone());
        out.call(Call::Convert { agent, framework, role, conversion });
        Ok(())
    }
}

/// The filter refuses only what the framework has left as it was offered.
fn return_leftovers(
    accepted: Accepted,
    offered: &Resources,
    filter: Option<Duration>,
    out: &mut Out,
) -> Result {
    let agent = accepted.agent;
    let refused = filter.map(|_| accepted.remaining.intersection(offered)).unwrap_or_default();
    let mut rest = accepted.remaining.saturating_sub(&refused);
    rest.add(&accepted.set_aside)?;
    if !refused.is_empty() {
        out.call(Call::Recover { agent, allocation: accepted.allocation(refused), filter });
    }
    out.recover(agent, accepted.allocation(rest));
    Ok(())
}
