//! Frameworks: their calls, their connections and their teardown.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::offers::may_be_offered;
use super::{Effect, Master, Out, Outcome, Seams};
use crate::allocator::{Call, Profile};
use crate::ids::{FrameworkId, OperationId, Session, TaskId};
use crate::messages::{FrameworkCall, FrameworkEvent, Question, Subject};
use crate::outbox::{FailedCheck, Result};
use crate::role::Role;

impl Master {
    pub(super) fn on_framework_call(
        &mut self,
        framework: FrameworkId,
        session: Session,
        call: FrameworkCall,
        seams: Seams,
        out: &mut Out,
    ) -> Result {
        let is_subscription = matches!(call, FrameworkCall::Subscribe { .. });
        if !is_subscription && self.framework_session(framework) != Some(session) {
            out.note(Outcome::OldFrameworkCallDiscarded);
            return Ok(());
        }
        match call {
            FrameworkCall::Subscribe { profile, principal } => {
                self.subscribe(framework, session, profile, principal, out)?;
            }

            FrameworkCall::UpdateFramework(profile) => {
                self.update_profile(framework, profile, out)?
            }
            FrameworkCall::Accept { offers, requests, filter } => {
                self.accept(framework, &offers, requests, filter, seams, out)?;
            }
            FrameworkCall::Decline { offers, filter } => {
                self.decline(framework, &offers, filter, out)?;
            }
            FrameworkCall::Suppress(roles) => self.suppress(framework, roles, out)?,
            FrameworkCall::Revive(roles) => self.revive(framework, roles, out)?,
            FrameworkCall::Kill { task, agent } => match self.find_task(framework, &task) {
                Some((agent, task)) => self.kill_task(agent, task.spec.id.clone(), out)?,
                None => {
                    self.answer(framework, Question { agent, subject: Subject::Task(task) }, out)
                }
            },
            FrameworkCall::AcknowledgeTask { agent, task, launch, state } => {
                self.acknowledge_task(agent, TaskId { framework, name: task, launch }, state, out)?;
            }
            FrameworkCall::AcknowledgeOperation { agent, serial, pool } => {
                let id = OperationId { framework: Some(framework), serial };
                self.acknowledge_operation(agent, id, pool, out)?;
            }
            FrameworkCall::Reconcile(questions) => {
                questions.into_iter().for_each(|question| self.answer(framework, question, out));
            }
            FrameworkCall::ReconcileAllTasks => self.tell_all_tasks(framework, out),
            FrameworkCall::ReconcileAllOperations => self.tell_all_operations(framework, out),
            FrameworkCall::Teardown => self.tear_down(framework, out)?,
            FrameworkCall::Shutdown { agent, executor } => {
                self.shut_down_executor(agent, framework, &executor, out)?;
            }
            FrameworkCall::Message { agent, executor, data } => {
                self.pass_to_executor(agent, framework, &executor, data, out);
            }
        }
        Ok(())
    }

    /// A framework may subscribe again before the master has noticed that its old connection is
    /// dead. The higher session wins, and the other is closed. Offers do not carry over, since the
    /// framework may never have heard of them.
    fn subscribe(
        &mut self,
        framework: FrameworkId,
        session: Session,
        mut profile: Profile,
        principal: Option<Arc<str>>,
        out: &mut Out,
    ) -> Result {
        if self.completed.contains(&framework) {
            hang_up(framework, session, "the framework has been removed", out);
            return Ok(());
        }
        let record = self.frameworks.or_default(framework);
        if session <= record.session {
            out.note(Outcome::OldFrameworkCallDiscarded);
            return Ok(());
        }
        if record.profile.is_none() {
            out.note(Outcome::FrameworkAdded);
            profile.suppressed.retain(|role| profile.roles.contains(role));
            record.profile = Some(profile.clone());
            record.principal = principal;
            out.call(Call::AddFramework { framework, profile });
        } else if record.principal != principal {
            hang_up(framework, session, "the framework belongs to another principal", out);
            return Ok(());
        } else {
            out.note(Outcome::FrameworkResubscribed);
            if record.connected {
                hang_up(framework, record.session, "the framework has failed over", out);
            }
            self.disconnect_framework(framework, out)?;
            self.update_profile(framework, profile, out)?;
            out.call(Call::ActivateFramework { framework });
        }
        let record = self.framework_mut(framework)?;
        (record.session, record.connected) = (session, true);
        self.tell_framework(framework, FrameworkEvent::Subscribed, out);
        Ok(())
    }

    /// Its offers end with its connection. Its tasks and operations go on.
    pub(super) fn disconnect_framework(&mut self, framework: FrameworkId, out: &mut Out) -> Result {
        let record = self.framework_mut(framework)?;
        if !std::mem::take(&mut record.connected) {
            return Ok(());
        }
        out.note(Outcome::FrameworkDisconnected);
        let offers = record.offers.iter().copied().collect();
        out.call(Call::DeactivateFramework { framework });
        self.rescind_all(offers, out)
    }

    fn profile_mut(&mut self, framework: FrameworkId) -> Result<&mut Profile> {
        let profile = self.framework_mut(framework)?.profile.as_mut();
        profile.ok_or_else(|| FailedCheck(format!("{framework} has not subscribed")))
    }

    fn update_profile(
        &mut self,
        framework: FrameworkId,
        mut profile: Profile,
        out: &mut Out,
    ) -> Result {
        profile.suppressed.retain(|role| profile.roles.contains(role));
        if std::mem::replace(self.profile_mut(framework)?, profile.clone()) == profile {
            return Ok(());
        }
        out.note(Outcome::FrameworkUpdated);
        let mut unusable: Vec<_> = self.framework_mut(framework)?.offers.iter().copied().collect();
        unusable.retain(|&id| {
            self.offer_to(framework, id).is_some_and(|offer| !may_be_offered(&profile, offer))
        });
        out.call(Call::UpdateFramework { framework, profile });
        self.rescind_all(unusable, out)
    }

    fn suppress(&mut self, framework: FrameworkId, roles: BTreeSet<Role>, out: &mut Out) -> Result {
        let profile = self.profile_mut(framework)?;
        if let Some(roles) = roles_meant(profile, roles) {
            out.note(Outcome::Suppressed);
            profile.suppressed.extend(roles.iter().cloned());
            out.call(Call::Suppress { framework, roles });
        }
        Ok(())
    }

    fn revive(&mut self, framework: FrameworkId, roles: BTreeSet<Role>, out: &mut Out) -> Result {
        let profile = self.profile_mut(framework)?;
        if let Some(roles) = roles_meant(profile, roles) {
            out.note(Outcome::Revived);
            profile.suppressed.retain(|role| !roles.contains(role));
            out.call(Call::Revive { framework, roles });
        }
        Ok(())
    }

    /// The framework's tasks still run, and its operations may still finish. So what they hold
    /// stays charged until their agents say that they have ended. From now on the master
    /// acknowledges in the framework's place.
    pub(super) fn tear_down(&mut self, framework: FrameworkId, out: &mut Out) -> Result {
        let Some(record) = self.frameworks.get(&framework).cloned() else { return Ok(()) };
        out.note(Outcome::FrameworkTornDown);
        if record.connected {
            out.push(Effect::CloseFramework { framework, session: record.session });
        }
        self.disconnect_framework(framework, out)?;
        for (id, &agent) in record.tasks.iter() {
            self.kill_task(agent, id.clone(), out)?;
        }

        self.completed.insert(framework);
        self.retire_if_idle(framework, out);
        Ok(())
    }

    /// Drops the record of a framework that holds nothing, if it is torn down or known only from
    /// what agents have reported.
    pub(super) fn retire_if_idle(&mut self, framework: FrameworkId, out: &mut Out) {
        let Some(record) = self.frameworks.get(&framework) else { return };
        let has_subscribed = record.profile.is_some();
        let is_idle = record.tasks.is_empty() && record.operations.is_empty();
        if !is_idle || (has_subscribed && !self.completed.contains(&framework)) {
            return;
        }
        self.frameworks.remove(&framework);
        if has_subscribed {
            out.note(Outcome::FrameworkRemoved);
            out.call(Call::RemoveFramework { framework });
        }
    }
}

/// No roles means all. As in Mesos, a call that names a role of another framework is ignored.
fn roles_meant(profile: &Profile, named: BTreeSet<Role>) -> Option<BTreeSet<Role>> {
    let roles = if named.is_empty() { profile.roles.clone() } else { named };
    (!roles.is_empty() && roles.is_subset(&profile.roles)).then_some(roles)
}

fn hang_up(framework: FrameworkId, session: Session, why: &str, out: &mut Out) {
    out.push(Effect::ToFramework { framework, session, event: FrameworkEvent::Error(why.into()) });
    out.push(Effect::CloseFramework { framework, session });
}
