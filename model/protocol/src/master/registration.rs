//! Taking agents on: at their first registration, after a broken connection, and after failover.

use super::{
    AgentRecord, Effect, Master, Out, Outcome, RegistryChange, RegistryStatus, RegistryWrite,
};
use crate::allocator::Call;
use crate::ids::{AgentId, Session, TaskId};
use crate::messages::{Registration, TaskSpec, ToAgent};
use crate::outbox::Result;

impl Master {
    pub(super) fn start(&mut self, out: &mut Out) {
        for (role, quota) in self.registry.quotas.iter() {
            out.call(Call::SetQuota { role: role.clone(), quota: quota.clone() });
        }
        for (role, &weight) in self.registry.weights.iter() {
            out.call(Call::SetWeight { role: role.clone(), weight });
        }
        let admitted =
            self.registry.agents.iter().filter(|(_, it)| **it == RegistryStatus::Admitted);
        self.awaited = admitted.map(|(&agent, _)| agent).collect();
        // What roles consume on the missing agents is unknown, so wait for four fifths of them.
        if !self.registry.quotas.is_empty() && !self.awaited.is_empty() {
            out.note(Outcome::AllocatorPaused);
            self.paused_above = Some(self.awaited.len() / 5);
            out.call(Call::SetPaused(true));
        }
    }

    /// The agent is back, or is known not to be.
    pub(super) fn stop_awaiting(&mut self, agent: AgentId, out: &mut Out) {
        self.awaited.remove(&agent);
        if self.paused_above.take_if(|most| self.awaited.len() <= *most).is_some() {
            out.note(Outcome::AllocatorResumed);
            out.call(Call::SetPaused(false));
        }
        self.answer_waiting_questions(agent, out);
    }

    /// A registration from an old connection can arrive after one from a newer. Only the highest
    /// session counts.
    pub(super) fn on_register(
        &mut self,
        agent: AgentId,
        session: Session,
        registration: Registration,
        out: &mut Out,
    ) -> Result {
        let known = self.known_agents.or_default(agent);
        if session <= known.session {
            out.note(Outcome::OldAgentMessageDiscarded);
            return Ok(());
        }
        known.session = session;
        known.waiting = Some(registration);
        self.admit_waiting(agent, out)
    }

    /// A registry write that marks the agent unreachable or gone may be under way. Its end would
    /// remove an agent that has just been admitted, so the registration waits until no write is
    /// left.
    pub(super) fn admit_waiting(&mut self, agent: AgentId, out: &mut Out) -> Result {
        let status = self.registry.status(agent);
        let known = self.known_agents.or_default(agent);
        let Some(registration) = known.waiting.take() else { return Ok(()) };

        if known.writes > 0 {
            out.note(Outcome::RegistrationWaits);
            known.waiting = Some(registration);
            return self.disconnect_agent(agent, out);
        }
        match status {
            Some(RegistryStatus::Admitted) => {
                return self.register(agent, registration, out);
            }
            Some(RegistryStatus::Gone) => {
                out.note(Outcome::AgentShutDown);
                let session = known.session;
                out.push(Effect::ToAgent { agent, session, message: ToAgent::Shutdown });
            }
            Some(RegistryStatus::Unreachable) | None => {
                known.waiting = Some(registration);
                self.write_status(agent, RegistryStatus::Admitted, None, out);
            }
        }
        Ok(())
    }

    pub(super) fn write_status(
        &mut self,
        agent: AgentId,
        status: RegistryStatus,
        ticket: Option<u64>,
        out: &mut Out,
    ) {
        self.known_agents.or_default(agent).writes += 1;
        let change = RegistryChange::Agent(agent, status);
        out.push(Effect::WriteRegistry(RegistryWrite { change, ticket }));
    }

    /// A task that the registration lacks was probably lost with the old connection, but only the
    /// agent can be sure. So the master names it in its answer, and keeps it charged until the
    /// agent reports on it.
    fn register(&mut self, agent: AgentId, registration: Registration, out: &mut Out) -> Result {
        self.drop_record_if_foreign(agent, &registration, out)?;
        let missing = self.missing_tasks(agent, &registration);
        if self.agents.contains_key(&agent) {
            self.reconnect_agent(agent, &registration, out)?;
        } else {
            self.add_agent(agent, &registration, out)?;
        }
        for (spec, _) in &registration.tasks {
            if let Some(task) = self.agent_mut(agent)?.tasks.get_mut(&spec.id) {
                task.is_behind = registration.behind.contains(&spec.id);
            }
        }
        if !missing.is_empty() {
            out.note(Outcome::AskedAboutTasks);
        }

        self.tell_agent(agent, ToAgent::Registered { missing }, out);
        self.repeat_kills(agent, &registration, out)?;
        self.stop_awaiting(agent, out);
        Ok(())
    }

    /// The agent may have got a live task from elsewhere, such as another master. Its resources may
    /// be granted here, or promised to a launch that was lost, so it cannot simply be charged. The
    /// agent is given up as if it were unreachable, and then added with all that it has.
    fn drop_record_if_foreign(
        &mut self,
        agent: AgentId,
        registration: &Registration,
        out: &mut Out,
    ) -> Result {
        let Some(record) = self.agents.get(&agent) else { return Ok(()) };
        let mut live = registration.tasks.iter().filter(|(_, status)| status.state.is_live());
        if live.all(|(spec, _)| record.tasks.contains_key(&spec.id)) {
            return Ok(());
        }
        out.note(Outcome::AgentHasUnknownTask);
        self.remove_agent(agent, RegistryStatus::Unreachable, out)
    }

    fn add_agent(&mut self, agent: AgentId, registration: &Registration, out: &mut Out) -> Result {
        out.note(Outcome::AgentAdded);
        let Registration { total, target, versions, tasks, operations, .. } = registration.clone();
        let epoch = self.next_epoch(agent);
        let record = AgentRecord {
            connected: true,
            added_in: epoch,
            view: target.clone(),
            versions: versions.into_iter().collect(),
            ..AgentRecord::default()
        };
        self.agents.insert(agent, record);
        for (spec, status) in tasks {
            self.record_task(agent, spec, status)?;
        }
        for spec in operations {
            self.record_operation(agent, spec)?;
        }
        let used = self.agent(agent)?.uses().collect();

        out.call(Call::AddAgent { agent, epoch, total, target, used });
        if !self.is_active(agent) {
            out.call(Call::DeactivateAgent { agent });
        }
        Ok(())
    }

    /// The allocator has kept the agent's total and use, so only the target and what has ended
    /// in the meantime are news.
    fn reconnect_agent(
        &mut self,
        agent: AgentId,
        registration: &Registration,
        out: &mut Out,
    ) -> Result {
        out.note(Outcome::AgentReregistered);
        let record = self.agent_mut(agent)?;
        record.versions = registration.versions.iter().cloned().collect();

        let was_connected = std::mem::replace(&mut record.connected, true);
        self.adopt_view(agent, registration.target.clone(), out)?;
        for (spec, status) in &registration.tasks {
            if self.agent(agent)?.tasks.contains_key(&spec.id) {
                self.advance_task(agent, &spec.id, status.clone(), out)?;
            } else {
                // It has ended. Its acknowledgement was lost, and will pass through here again.
                self.record_task(agent, spec.clone(), status.clone())?;
            }
        }
        if !was_connected && self.is_active(agent) {
            out.call(Call::ActivateAgent { agent });
        }
        Ok(())
    }

    pub(crate) fn missing_tasks(
        &self,
        agent: AgentId,
        registration: &Registration,
    ) -> Vec<TaskSpec> {
        let Some(record) = self.agents.get(&agent) else { return Vec::new() };
        let listed: std::collections::BTreeSet<&TaskId> =
            registration.tasks.iter().map(|(spec, _)| &spec.id).collect();
        let live = record.tasks.values().filter(|task| task.status.state.is_live());
        live.filter(|task| !listed.contains(&task.spec.id)).map(|task| task.spec.clone()).collect()
    }

    /// A kill can be lost with its connection. So it is sent again on each new one, for as long as
    /// the task is live.
    fn repeat_kills(
        &mut self,
        agent: AgentId,
        registration: &Registration,
        out: &mut Out,
    ) -> Result {
        let kills = std::mem::take(&mut self.known_agents.or_default(agent).kills);
        for (spec, _) in registration.tasks.iter().filter(|(_, status)| status.state.is_live()) {
            let requested =
                self.agent(agent)?.tasks.get(&spec.id).is_some_and(|it| it.kill_requested);
            if requested || kills.contains(&spec.id) || self.completed.contains(&spec.id.framework)
            {
                out.note(Outcome::KillSentAgain);
                self.kill_task(agent, spec.id.clone(), out)?;
            }
        }
        Ok(())
    }
}
