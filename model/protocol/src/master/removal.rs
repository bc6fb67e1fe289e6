//! Letting agents go: for the time of a broken connection, as unreachable, or for good.

use super::{AgentRecord, Effect, Master, OperatorReply, Out, Outcome, RegistryStatus, TaskRecord};
use crate::allocator::Call;
use crate::check;
use crate::ids::{AgentId, Session};
use crate::messages::{
    FrameworkEvent, OperationState, Question, Reason, Subject, TaskState, ToAgent,
};
use crate::outbox::Result;

impl Master {
    pub(super) fn on_agent_closed(
        &mut self,
        agent: AgentId,
        session: Session,
        out: &mut Out,
    ) -> Result {
        match self.known_agents.get_mut(&agent) {
            Some(known) if known.session == session => {
                known.waiting = None;
                self.disconnect_agent(agent, out)
            }
            _ => Ok(()),
        }
    }

    /// The agent may be alive behind the broken connection, with its tasks and operations going on.
    /// So they stay charged, and only the offers stop.
    pub(super) fn disconnect_agent(&mut self, agent: AgentId, out: &mut Out) -> Result {
        let Some(record) = self.agents.get_mut(&agent).filter(|record| record.connected) else {
            return Ok(());
        };
        out.note(Outcome::AgentDisconnected);
        record.connected = false;
        self.stop_offers_on(agent, out)
    }

    pub(super) fn begin_marking_unreachable(&mut self, agent: AgentId, out: &mut Out) -> Result {
        if !self.may_time_out(agent) {
            return Ok(());
        }
        if let Some(session) = self.agent_session(agent) {
            out.push(Effect::CloseAgent { agent, session });
        }
        self.disconnect_agent(agent, out)?;
        self.write_status(agent, RegistryStatus::Unreachable, None, out);
        Ok(())
    }

    pub(super) fn on_status_written(
        &mut self,
        agent: AgentId,
        fate: RegistryStatus,
        out: &mut Out,
    ) -> Result {
        let known = self.known_agents.or_default(agent);
        check!(known.writes > 0, "no registry write about {agent} was under way");
        known.writes -= 1;
        match fate {
            RegistryStatus::Admitted => {
                self.awaited.insert(agent);
            }
            RegistryStatus::Unreachable => {
                out.note(Outcome::AgentMarkedUnreachable);
                check!(
                    self.agent_session(agent).is_none(),
                    "{agent} was readmitted while it was being marked unreachable"
                );
                self.remove_agent(agent, fate, out)?;
            }
            RegistryStatus::Gone => {
                out.note(Outcome::AgentMarkedGone);
                self.tell_agent(agent, ToAgent::Shutdown, out);
                self.remove_agent(agent, fate, out)?;
            }
        }
        self.admit_waiting(agent, out)
    }

    /// Grants on the agent may still be on their way here. One call releases all that the allocator
    /// holds on it, those included, so nothing is recovered piece by piece.
    pub(super) fn remove_agent(
        &mut self,
        agent: AgentId,
        fate: RegistryStatus,
        out: &mut Out,
    ) -> Result {
        let (record, was_awaited) = (self.agents.remove(&agent), self.awaited.contains(&agent));
        self.stop_awaiting(agent, out);
        let Some(record) = record else {
            // The frameworks may have tasks there from the time of an earlier master.
            if was_awaited {
                self.announce_loss(agent, out);
            }
            return Ok(());
        };
        out.call(Call::RemoveAgent { agent });
        for &offer in record.offers.keys() {
            self.framework_mut(offer.framework)?.offers.remove(&offer);
            self.tell_framework(offer.framework, FrameworkEvent::Rescind(offer), out);
        }
        self.give_up_tasks(agent, &record, fate, out)?;
        self.give_up_operations(agent, &record, fate, out)?;
        self.announce_loss(agent, out);
        Ok(())
    }

    fn announce_loss(&self, agent: AgentId, out: &mut Out) {
        for &framework in self.frameworks.keys() {
            self.tell_framework(framework, FrameworkEvent::AgentLost(agent), out);
        }
    }

    fn give_up_tasks(
        &mut self,
        agent: AgentId,
        record: &AgentRecord,
        fate: RegistryStatus,
        out: &mut Out,
    ) -> Result {
        for (id, task) in record.tasks.iter() {
            if task.kill_requested && fate != RegistryStatus::Gone {
                self.known_agents.or_default(agent).kills.insert(id.clone());
            }
            // The loss of the agent tells a framework of its executors.
            if !task.spec.is_executor() {
                self.tell_fate(agent, task, fate, out);
            }
            self.framework_mut(id.framework)?.tasks.remove(id);
            self.retire_if_idle(id.framework, out);
        }
        Ok(())
    }

    fn tell_fate(
        &mut self,
        agent: AgentId,
        task: &TaskRecord,
        fate: RegistryStatus,
        out: &mut Out,
    ) {
        let id = &task.spec.id;
        // An agent that returns sends RUNNING again, which must not follow the task's end.
        let may_fall_back = task.is_behind && fate != RegistryStatus::Gone;
        let status = if task.status.state.is_terminal() && !may_fall_back {
            task.status.clone()
        } else if fate == RegistryStatus::Gone {
            TaskState::GoneByOperator.because(Reason::AgentRemoved)
        } else {
            let subject = Subject::Task(id.name.clone());
            self.answer_later(id.framework, Question { agent: Some(agent), subject });
            TaskState::Unreachable.because(Reason::AgentRemoved)
        };
        self.tell_task_status(Some(agent), id.clone(), status, out);
    }

    fn give_up_operations(
        &mut self,
        agent: AgentId,
        record: &AgentRecord,
        fate: RegistryStatus,
        out: &mut Out,
    ) -> Result {
        for (id, operation) in record.operations.iter() {
            let is_pending = operation.status.is_pending();
            let status = if !is_pending {
                operation.status.clone()
            } else if fate == RegistryStatus::Gone {
                OperationState::GoneByOperator.because(Reason::AgentRemoved)
            } else {
                OperationState::Unreachable.because(Reason::AgentRemoved)
            };
            let Some(framework) = id.framework else {
                if is_pending {
                    out.reply(id.serial, OperatorReply::NotFinished(status));
                }
                continue;
            };
            if let Some(feedback) = operation.spec.tag.feedback.clone() {
                if status.state == OperationState::Unreachable {
                    let subject = Subject::Operation(feedback.clone());
                    self.answer_later(framework, Question { agent: Some(agent), subject });
                }
                self.tell_operation_status(framework, Some(agent), feedback, status, out);
            }
            self.framework_mut(framework)?.operations.remove(id);
            self.retire_if_idle(framework, out);
        }
        Ok(())
    }
}
