//! An operator's calls, and the registry writes that most of them wait for.

use std::sync::Arc;

use super::{
    Effect, Master, OperatorCall, OperatorReply, Out, Outcome, RegistryChange, RegistryStatus,
    RegistryWrite,
};
use crate::allocator::Call;
use crate::ids::{AgentId, OperationId};
use crate::messages::{OperationSpec, OperationTag};
use crate::outbox::Result;
use crate::quota::Quota;
use crate::resources::{Caller, Operation};
use crate::role::Role;

impl Master {
    pub(super) fn on_operator_call(
        &mut self,
        ticket: u64,
        call: OperatorCall,
        out: &mut Out,
    ) -> Result {
        if let Some(reply) = self.refusal(&call)? {
            out.note(Outcome::OperatorRefused);
            out.reply(ticket, reply);
            return Ok(());
        }
        let change = match call {
            OperatorCall::Apply { agent, operation, .. } => {
                return self.apply_for_operator(ticket, agent, operation, out);
            }
            OperatorCall::RemoveAgent(agent) => {
                self.write_status(agent, RegistryStatus::Gone, Some(ticket), out);
                return Ok(());
            }
            OperatorCall::Teardown(framework) => {
                self.tear_down(framework, out)?;
                out.reply(ticket, OperatorReply::Done);
                return Ok(());
            }
            OperatorCall::SetQuota { role, quota, .. } => RegistryChange::Quota(role, quota),
            OperatorCall::SetWeight(role, weight) => RegistryChange::Weight(role, weight),
            OperatorCall::DeactivateAgent(agent) => RegistryChange::Deactivated(agent, true),
            OperatorCall::ReactivateAgent(agent) => RegistryChange::Deactivated(agent, false),
        };
        out.push(Effect::WriteRegistry(RegistryWrite { change, ticket: Some(ticket) }));
        Ok(())
    }

    fn refusal(&self, call: &OperatorCall) -> Result<Option<OperatorReply>> {
        Ok(match call {
            OperatorCall::Apply { agent, operation, principal } => {
                return self.refusal_to_apply(*agent, operation, principal.clone());
            }
            OperatorCall::RemoveAgent(agent) => {
                self.registry.status(*agent).is_none().then_some(OperatorReply::UnknownAgent)
            }
            OperatorCall::SetQuota { role, quota, force } => match quota.validate(role) {
                Err(error) => Some(invalid(error)),
                Ok(()) => (!force && !self.has_room_for_guarantee(role, quota))
                    .then(|| invalid("the guarantees would exceed the cluster's total")),
            },
            OperatorCall::Teardown(id) => (!self.frameworks.contains_key(id)
                || self.completed.contains(id))
            .then(|| invalid("no framework has this `framework_id`")),
            OperatorCall::SetWeight(_, weight) => {
                (weight.0 == 0).then(|| invalid("a weight must be above zero"))
            }
            OperatorCall::DeactivateAgent(agent) => {
                (!self.registry.is_member(*agent)).then_some(OperatorReply::UnknownAgent)
            }
            OperatorCall::ReactivateAgent(agent) => (!self.registry.deactivated.contains(agent))
                .then(|| invalid("no deactivated agent has this id")),
        })
    }

    fn has_room_for_guarantee(&self, role: &Role, quota: &Quota) -> bool {
        let room = self.agents.sum_of(|agent| agent.view.non_revocable().quantities());
        let mut quotas = self.registry.quotas.clone();
        quotas.insert(role.clone(), quota.clone());
        quota.guarantees.is_empty() || room.contains(&quotas.sum_of(|it| it.guarantees.clone()))
    }

    fn refusal_to_apply(
        &self,
        agent: AgentId,
        operation: &Operation,
        principal: Option<Arc<str>>,
    ) -> Result<Option<OperatorReply>> {
        let conflict = |why: String| Ok(Some(OperatorReply::Conflict(why.into())));
        let Some(record) = self.agents.get(&agent) else {
            return Ok(Some(OperatorReply::UnknownAgent));
        };
        let caller = Caller { role: None, principal, may_share: true };
        if let Err(error) = operation.validate(&caller, &record.view) {
            return Ok(Some(invalid(error)));
        }
        if !operation.is_speculative() {
            return Ok(Some(invalid("only a framework can create or destroy a disk")));
        }
        if !record.connected {
            return conflict("the agent is disconnected".to_owned());
        }
        let lacking =
            operation.consumed()?.saturating_sub(&record.view.saturating_sub(&record.used()?));
        if !lacking.is_empty() {
            return conflict(format!("the agent does not have {lacking} free"));
        }
        Ok(None)
    }

    /// An operator holds no offer, so the input may be on offer or in a grant on its way here. The
    /// allocator therefore gets a target, and converts once those are back.
    pub(crate) fn apply_for_operator(
        &mut self,
        ticket: u64,
        agent: AgentId,
        operation: Operation,
        out: &mut Out,
    ) -> Result {
        out.note(Outcome::OperatorOperationSent);
        let (pool, conversion) = (operation.pool()?, operation.conversion()?);
        self.agent_mut(agent)?.view.apply(&conversion)?;
        self.set_target(agent, out)?;
        let id = OperationId { framework: None, serial: ticket };
        let tag = OperationTag { id, pool, feedback: None };
        self.send_operation(agent, OperationSpec { tag, operation, holds: None, role: None }, out)
    }

    pub(super) fn on_registry_written(&mut self, write: RegistryWrite, out: &mut Out) -> Result {
        self.registry.apply(write.change.clone());
        match write.change {
            RegistryChange::Agent(agent, status) => {
                self.on_status_written(agent, status, out)?;
            }
            RegistryChange::Quota(role, quota) => {
                out.note(Outcome::QuotaSet);
                let constrains = !quota.is_default();
                out.call(Call::SetQuota { role, quota });
                if constrains {
                    self.rescind_every_offer(out)?;
                }
            }
            RegistryChange::Weight(role, weight) => {
                out.note(Outcome::WeightSet);
                out.call(Call::SetWeight { role, weight });
                self.rescind_every_offer(out)?;
            }
            RegistryChange::Deactivated(agent, true) => {
                out.note(Outcome::AgentDeactivated);
                if self.agent_session(agent).is_some() {
                    self.stop_offers_on(agent, out)?;
                }
            }
            RegistryChange::Deactivated(agent, false) => {
                out.note(Outcome::AgentReactivated);
                if self.is_active(agent) {
                    out.call(Call::ActivateAgent { agent });
                }
            }
        }
        if let Some(ticket) = write.ticket {
            out.reply(ticket, OperatorReply::Done);
        }
        Ok(())
    }

    /// Lets the allocator share out again, under the new rules, all that is not in use.
    fn rescind_every_offer(&mut self, out: &mut Out) -> Result {
        let offers = self.frameworks.values().flat_map(|record| record.offers.iter());
        self.rescind_all(offers.copied().collect(), out)
    }
}

fn invalid(why: impl ToString) -> OperatorReply {
    OperatorReply::Invalid(why.to_string().into())
}
