//! Charging, converting and releasing allocations, in the agents' records and in every sorter.

use std::time::Duration;

use super::{Allocation, Allocator, Out, Outcome};
use crate::check;
use crate::ids::{AgentId, FrameworkId};
use crate::outbox::{FailedCheck, Result};
use crate::resources::{Conversion, ResourceError, Resources};
use crate::role::Role;

impl Allocator {
    /// The master may give back a grant after it has removed the grant's agent or framework. The
    /// removal has released everything already, so such a recovery is ignored.
    pub(super) fn recover(
        &mut self,
        id: AgentId,
        held: Allocation,
        filter: Option<Duration>,
        out: &mut Out,
    ) -> Result<Outcome> {
        let is_added = self.frameworks.contains_key(&held.framework);

        let are_known =
            self.agents.get(&id).is_some_and(|agent| is_added || agent.holds_for(held.framework));
        if !are_known || held.resources.is_empty() {
            return Ok(Outcome::RecoveryIgnored);
        }
        self.release(id, &held)?;
        self.continue_drain(id, out)?;
        if let Some(time) = filter.filter(|time| is_added && !time.is_zero()) {
            self.refuse(id, held, time, out);
        }
        Ok(Outcome::Recovered)
    }

    pub(super) fn convert(
        &mut self,
        id: AgentId,
        (framework, role): (FrameworkId, Role),
        conversion: &Conversion,
        out: &mut Out,
    ) -> Result<Outcome> {
        let agent = self.agent(id)?;

        let (mut total, mut target) = (agent.total.clone(), agent.target.clone());
        total.apply(conversion).map_err(|error| failed_in(format!("the total of {id}"), error))?;
        target
            .apply(conversion)
            .map_err(|error| failed_in(format!("the target of {id}"), error))?;
        self.convert_held(id, framework, &role, conversion)?;
        let agent = self.agent_mut(id)?;
        (agent.total, agent.target) = (total, target.clone());

        self.copy_target(id, &target)?;
        let was_unsettled = self.unsettled.contains(&id);
        if self.settle(id)? && was_unsettled {
            out.note(Outcome::DrainEnded);
        }
        Ok(Outcome::Converted)
    }

    pub(super) fn add_copies(
        &mut self,
        id: AgentId,
        Allocation { framework, role, resources }: Allocation,
    ) -> Result<Outcome> {
        let shared = self.agent(id)?.held(framework, &role).shared();
        check!(shared.covers(&resources), "{framework} holds no shared {resources} on {id}");
        let conversion = Conversion { consumed: Resources::new(), converted: resources };
        self.convert_held(id, framework, &role, &conversion)?;
        Ok(Outcome::CopiesAdded)
    }

    /// Every change of an agent's target comes here, whatever the role (MESOS-5698).
    pub(super) fn copy_target(&mut self, id: AgentId, target: &Resources) -> Result {
        self.role_sorter_total.set(id, target.clone())?;
        self.quota_sorter.set_total(id, target)
    }

    pub(super) fn charge(&mut self, id: AgentId, new: &Allocation) -> Result {
        self.charge_record(id, new)?;
        self.quota_sorter.charge(&new.role, &new.resources);
        if self.frameworks.contains_key(&new.framework) {
            self.track(new.framework, &new.role)?;
            self.charge_sorters(id, new)?;
        }
        Ok(())
    }

    pub(super) fn charge_record(&mut self, id: AgentId, new: &Allocation) -> Result {
        self.edit_held(id, new.framework, &new.role, |held| held.add(&new.resources))
    }

    /// The framework must be tracked under the role.
    pub(super) fn charge_sorters(&mut self, id: AgentId, new: &Allocation) -> Result {
        let Allocation { framework, role, resources } = new;
        self.role_sorter.charge(role, id, resources)?;
        self.framework_sorter(role)?.charge(framework, id, resources)
    }

    pub(crate) fn release(&mut self, id: AgentId, old: &Allocation) -> Result {
        let Allocation { framework, role, resources } = old;
        self.edit_held(id, *framework, role, |held| held.subtract(resources))?;
        self.quota_sorter.release(role, resources)?;
        if self.frameworks.contains_key(framework) {
            self.role_sorter.release(role, id, resources)?;
            self.framework_sorter(role)?.release(framework, id, resources)?;
            self.untrack_if_left(*framework, role)?;
        }
        Ok(())
    }

    fn convert_held(
        &mut self,
        id: AgentId,
        framework: FrameworkId,
        role: &Role,
        conversion: &Conversion,
    ) -> Result {
        self.edit_held(id, framework, role, |held| held.apply(conversion))?;
        self.quota_sorter.release(role, &conversion.consumed)?;
        self.quota_sorter.charge(role, &conversion.converted);
        if self.frameworks.contains_key(&framework) {
            self.role_sorter.convert(role, id, conversion)?;
            self.framework_sorter(role)?.convert(&framework, id, conversion)?;
            self.untrack_if_left(framework, role)?;
        }
        Ok(())
    }

    fn edit_held(
        &mut self,
        id: AgentId,
        framework: FrameworkId,
        role: &Role,
        edit: impl FnOnce(&mut Resources) -> Result<(), ResourceError>,
    ) -> Result {
        let is_added = self.frameworks.contains_key(&framework);
        let agent = self.agent_mut(id)?;
        let mut held = agent.held(framework, role);
        edit(&mut held).map_err(|error| {
            failed_in(format!("what {framework} holds as {role} on {id}"), error)
        })?;
        agent.set_held(framework, role, held);
        if !is_added {
            let holds = agent.holds_for(framework);
            self.unclaimed.set(framework, id, holds);
        }
        Ok(())
    }
}

fn failed_in(place: String, error: ResourceError) -> FailedCheck {
    FailedCheck(format!("{place}: {error}"))
}
