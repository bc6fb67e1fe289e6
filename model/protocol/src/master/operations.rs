//! The master's records of operations, from their sending to their acknowledgement.

use super::{AgentRecord, Master, OperationRecord, OperatorReply, Out, Outcome};
use crate::allocator::{Allocation, Call};
use crate::check;
use crate::ids::{AgentId, FrameworkId, Name, OperationId};
use crate::messages::{
    FrameworkEvent, OperationSpec, OperationState, OperationStatus, OperationUpdate, Snapshot,
    ToAgent, ToOwner,
};
use crate::outbox::{FailedCheck, Result};
use crate::resources::{Conversion, Pool};

impl AgentRecord {
    pub(crate) fn pending_in(&self, pool: &Pool) -> impl Iterator<Item = &OperationRecord> {
        self.operations
            .values()
            .filter(move |it| it.status.is_pending() && it.spec.tag.pool == *pool)
    }
}

impl Master {
    /// The framework's operations that are on record.
    pub fn operations_of(
        &self,
        framework: FrameworkId,
    ) -> impl Iterator<Item = (AgentId, &OperationRecord)> {
        let index = self.frameworks.get(&framework).into_iter().flat_map(|it| it.operations.iter());
        index.filter_map(|(id, &agent)| Some((agent, self.agents.get(&agent)?.operations.get(id)?)))
    }

    pub(super) fn find_operation(
        &self,
        framework: FrameworkId,
        feedback: &Name,
    ) -> Option<(AgentId, &OperationRecord)> {
        self.operations_of(framework)
            .find(|(_, it)| it.spec.tag.feedback.as_ref() == Some(feedback))
    }

    pub(super) fn record_operation(&mut self, agent: AgentId, spec: OperationSpec) -> Result {
        let id = spec.tag.id;
        let record = OperationRecord { spec, status: OperationState::Pending.into() };
        check!(self.agent_mut(agent)?.operations.insert(id, record), "{id} exists already");
        if let Some(framework) = id.framework {
            self.frameworks.or_default(framework).operations.insert(id, agent);
        }
        Ok(())
    }

    /// It is sent once. If it is lost, the next snapshot of its pool starts a question.
    pub(crate) fn send_operation(
        &mut self,
        agent: AgentId,
        spec: OperationSpec,
        out: &mut Out,
    ) -> Result {
        let pool = spec.tag.pool.clone();
        let version = self.agent(agent)?.versions.get(&pool).copied();
        let version = version.ok_or_else(|| FailedCheck(format!("{pool} has no version")))?;
        self.record_operation(agent, spec.clone())?;
        let message = ToOwner::Apply { spec, version };
        self.tell_agent(agent, ToAgent::ToOwner { pool, message }, out);
        Ok(())
    }

    /// A status is repeated until it is acknowledged, so it can arrive twice, or at a master that
    /// never sent the operation. Only the first one for a pending operation converts anything. All
    /// are passed on, so that the owner gets its acknowledgement.
    pub(super) fn on_operation_update(
        &mut self,
        agent: AgentId,
        update: OperationUpdate,
        out: &mut Out,
    ) -> Result {
        let OperationUpdate { tag, status } = update;
        if let Some(held) = self.end_operation(agent, tag.id, &status, out)? {
            self.release(agent, held, &status, out)?;
        }
        let acknowledger = tag.id.framework.filter(|it| !self.completed.contains(it));
        let (Some(framework), Some(feedback)) = (acknowledger, tag.feedback) else {
            return self.acknowledge_operation(agent, tag.id, tag.pool, out);
        };
        let (agent, acknowledge) = (Some(agent), Some((tag.id, tag.pool)));
        let event = FrameworkEvent::OperationUpdate { agent, feedback, status, acknowledge };
        self.tell_framework(framework, event, out);
        Ok(())
    }

    /// A snapshot can overtake the status of an operation that has ended. The result is in the
    /// snapshot's total already, so the operation ends here and nothing is converted again.
    pub(super) fn end_reported_operations(
        &mut self,
        agent: AgentId,
        snapshot: &Snapshot,
        out: &mut Out,
    ) -> Result {
        for update in snapshot.operations.iter().filter(|update| !update.status.is_pending()) {
            if let Some(held) = self.end_operation(agent, update.tag.id, &update.status, out)? {
                out.note(Outcome::OperationEndedBySnapshot);
                out.recover(agent, held);
            }
        }
        Ok(())
    }

    /// Records the first terminal status, and returns what the operation has held until now.
    fn end_operation(
        &mut self,
        agent: AgentId,
        id: OperationId,
        status: &OperationStatus,
        out: &mut Out,
    ) -> Result<Option<Allocation>> {
        let record = self.agent_mut(agent)?.operations.get_mut(&id);
        let Some(record) = record.filter(|it| it.status.is_pending()) else { return Ok(None) };
        out.note(Outcome::OperationEnded);
        record.status = status.clone();
        if id.framework.is_none() {
            let reply = if status.state == OperationState::Finished {
                OperatorReply::Done
            } else {
                OperatorReply::NotFinished(status.clone())
            };
            out.reply(id.serial, reply);
        }
        Ok(record.spec.holds.clone())
    }

    /// Returns a disk to the allocator, converted if its operation has finished.
    fn release(
        &mut self,
        agent: AgentId,
        mut held: Allocation,
        status: &OperationStatus,
        out: &mut Out,
    ) -> Result {
        if status.state == OperationState::Finished {
            out.note(Outcome::DiskConverted);
            let consumed = std::mem::replace(&mut held.resources, status.converted.clone());
            let conversion = Conversion { consumed, converted: status.converted.clone() };
            self.agent_mut(agent)?.view.apply(&conversion)?;
            let (framework, role) = (held.framework, held.role.clone());
            out.call(Call::Convert { agent, framework, role, conversion });
        }
        out.recover(agent, held);
        Ok(())
    }

    /// While the agent is away the record stays, and the status will come again.
    pub(super) fn acknowledge_operation(
        &mut self,
        agent: AgentId,
        id: OperationId,
        pool: Pool,
        out: &mut Out,
    ) -> Result {
        if self.agent_session(agent).is_none() {
            return Ok(());
        }
        let record = self.agent_mut(agent)?;
        match record.operations.get(&id) {
            // The owner must not forget a status that has yet to get here.
            Some(it) if it.status.is_pending() || it.spec.tag.pool != pool => return Ok(()),
            Some(_) => {
                out.note(Outcome::OperationForgotten);
                record.operations.remove(&id);
                if let Some(framework) = id.framework {
                    self.framework_mut(framework)?.operations.remove(&id);
                    self.retire_if_idle(framework, out);
                }
            }
            None => {}
        }
        self.tell_agent(agent, ToAgent::ToOwner { pool, message: ToOwner::Acknowledge(id) }, out);
        Ok(())
    }

    /// A status of the master's own, which is sent once and needs no acknowledgement.
    pub(super) fn tell_operation_status(
        &self,
        framework: FrameworkId,
        agent: Option<AgentId>,
        feedback: Name,
        status: OperationStatus,
        out: &mut Out,
    ) {
        let event = FrameworkEvent::OperationUpdate { agent, feedback, status, acknowledge: None };
        self.tell_framework(framework, event, out);
    }
}
