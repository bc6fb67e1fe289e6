//! Reconciliation for frameworks: what the master says when asked about a task or an operation.
//!
//! A question that only an absent agent can settle waits for that agent, so that a framework need
//! not ask again.

use std::collections::BTreeSet;

use super::{Master, Out, Outcome, RegistryStatus};
use crate::ids::{AgentId, FrameworkId, TaskId};
use crate::messages::{OperationState, OperationStatus, Question, Reason, Subject, TaskState};

impl Master {
    /// After a failover, a task or operation that the master does not know may be on an agent that
    /// has yet to return. Calling it unknown would be untrue, so the question waits for that agent.
    pub(super) fn answer(&mut self, framework: FrameworkId, question: Question, out: &mut Out) {
        if self.tell_if_known(framework, &question.subject, out) {
            return;
        }
        let is_awaited = match question.agent {
            Some(agent) => self.awaited.contains(&agent),
            None => !self.awaited.is_empty(),
        };
        if is_awaited {
            out.note(Outcome::QuestionWaits);
            return self.answer_later(framework, question);
        }
        let in_registry = question.agent.and_then(|agent| self.registry.status(agent));
        let (task_state, operation_state) = match in_registry {
            Some(RegistryStatus::Gone) => {
                (TaskState::GoneByOperator, OperationState::GoneByOperator)
            }
            Some(RegistryStatus::Unreachable) => {
                self.answer_later(framework, question.clone());
                (TaskState::Unreachable, OperationState::Unreachable)
            }
            Some(RegistryStatus::Admitted) | None => (TaskState::Unknown, OperationState::Unknown),
        };
        out.note(Outcome::QuestionAnswered);
        match question.subject {
            Subject::Task(name) => {
                let status = task_state.because(Reason::Reconciliation);
                let id = TaskId { framework, name, launch: 0 };
                self.tell_task_status(question.agent, id, status, out);
            }
            Subject::Operation(name) => {
                let status = operation_state.because(Reason::Reconciliation);
                self.tell_operation_status(framework, question.agent, name, status, out);
            }
        }
    }

    fn tell_if_known(&self, framework: FrameworkId, subject: &Subject, out: &mut Out) -> bool {
        match subject {
            Subject::Task(name) => {
                let Some((agent, task)) = self.find_task(framework, name) else { return false };
                let state = if task.is_behind { TaskState::Running } else { task.status.state };
                let status = state.because(Reason::Reconciliation);
                self.tell_task_status(Some(agent), task.spec.id.clone(), status, out);
            }
            Subject::Operation(name) => {
                let Some((agent, it)) = self.find_operation(framework, name) else { return false };
                let reason = Some(Reason::Reconciliation);
                let status = OperationStatus { reason, ..it.status.clone() };
                self.tell_operation_status(framework, Some(agent), name.clone(), status, out);
            }
        }
        out.note(Outcome::QuestionAnswered);
        true
    }

    pub(super) fn tell_all_tasks(&self, framework: FrameworkId, out: &mut Out) {
        let ids = self.frameworks.get(&framework).into_iter().flat_map(|it| it.tasks.keys());
        // An executor may have the name of a task.
        for name in BTreeSet::from_iter(ids.map(|id| &id.name)) {
            self.tell_if_known(framework, &Subject::Task(name.clone()), out);
        }
    }

    pub(super) fn tell_all_operations(&self, framework: FrameworkId, out: &mut Out) {
        for name in self.operations_of(framework).filter_map(|(_, it)| it.spec.tag.feedback.clone())
        {
            self.tell_if_known(framework, &Subject::Operation(name), out);
        }
    }

    pub(super) fn answer_later(&mut self, framework: FrameworkId, question: Question) {
        self.questions.or_default(question.agent).insert((framework, question));
    }

    /// A question that names no agent waits until none is awaited.
    pub(super) fn answer_waiting_questions(&mut self, agent: AgentId, out: &mut Out) {
        let about_agent = self.questions.remove(&Some(agent));
        let about_any = self.awaited.is_empty().then(|| self.questions.remove(&None)).flatten();
        for (framework, question) in about_agent.iter().chain(&about_any).flat_map(|it| it.iter()) {
            self.answer(*framework, question.clone(), out);
        }
    }
}
