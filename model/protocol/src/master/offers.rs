//! The life of an offer: made from a grant, and ended once.

use std::time::Duration;

use super::{Master, Out, Outcome};
use crate::allocator::{Allocation, Call, Grant, Profile};
use crate::check;
use crate::ids::{AgentId, FrameworkId, OfferId};
use crate::messages::FrameworkEvent;
use crate::outbox::{FailedCheck, Result};

impl Master {
    /// The allocator made this grant some time ago. Since then the agent's target may have changed,
    /// which the epoch shows, the agent may have become inactive, or the framework may have left or
    /// changed its roles. Such a grant goes back without being offered.
    pub(super) fn on_grant(&mut self, grant: Grant, serial: u64, out: &mut Out) -> Result {
        let Grant { agent, epoch, allocation } = grant;
        let framework = allocation.framework;
        let profile = self.frameworks.get(&framework).and_then(|it| it.profile.as_ref());
        let record = self.agents.get(&agent).filter(|record| record.added_in <= epoch);
        // Removing either party has released the grant already.
        let (Some(profile), Some(_)) = (profile, record) else {
            out.note(Outcome::GrantOfRemovedPartyDropped);
            return Ok(());
        };
        let is_stale = self.known_agents.get(&agent).is_some_and(|known| epoch < known.epoch);
        let is_wanted = self.is_active(agent)
            && self.framework_session(framework).is_some()
            && may_be_offered(profile, &allocation);

        if is_stale || !is_wanted {
            out.note(Outcome::GrantHandedBack);
            out.recover(agent, allocation);
            return Ok(());
        }
        out.note(Outcome::GrantOffered);
        let id = OfferId { agent, framework, serial };
        let is_new = self.agent_mut(agent)?.offers.insert(id, allocation.clone());
        check!(is_new, "{id} exists already");
        self.framework_mut(framework)?.offers.insert(id);
        let Allocation { role, resources, .. } = allocation;
        self.tell_framework(framework, FrameworkEvent::Offer { id, role, resources }, out);
        Ok(())
    }

    /// The offer, if it is outstanding and was made to this framework.
    pub(crate) fn offer_to(&self, framework: FrameworkId, id: OfferId) -> Option<&Allocation> {
        self.agents.get(&id.agent)?.offers.get(&id).filter(|_| id.framework == framework)
    }

    /// Ends an offer. The caller must account for its resources.
    pub(super) fn take_offer(&mut self, id: OfferId) -> Result<Allocation> {
        self.framework_mut(id.framework)?.offers.remove(&id);
        let offer = self.agent_mut(id.agent)?.offers.remove(&id);
        offer.ok_or_else(|| FailedCheck(format!("{id} is not outstanding")))
    }

    /// An offer that is not outstanding was rescinded while the call was on its way. Its resources
    /// have gone back already.
    pub(super) fn decline(
        &mut self,
        framework: FrameworkId,
        offers: &[OfferId],
        filter: Option<Duration>,
        out: &mut Out,
    ) -> Result {
        for &id in offers {
            if self.offer_to(framework, id).is_some() {
                out.note(Outcome::OfferDeclined);
                let allocation = self.take_offer(id)?;
                out.call(Call::Recover { agent: id.agent, allocation, filter });
            }
        }
        Ok(())
    }

    /// It takes effect here and now. The framework may act on the offers until it hears.
    pub(crate) fn rescind_all(&mut self, offers: Vec<OfferId>, out: &mut Out) -> Result {
        for id in offers {
            out.note(Outcome::OfferRescinded);
            let allocation = self.take_offer(id)?;
            out.recover(id.agent, allocation);
            self.tell_framework(id.framework, FrameworkEvent::Rescind(id), out);
        }
        Ok(())
    }

    /// Grants that are on their way here are handed back when they arrive.
    pub(super) fn stop_offers_on(&mut self, agent: AgentId, out: &mut Out) -> Result {
        out.call(Call::DeactivateAgent { agent });
        self.rescind_all(self.offers_on(agent, |_| true)?, out)
    }

    pub(crate) fn offers_on(
        &self,
        agent: AgentId,
        matches: impl Fn(&Allocation) -> bool,
    ) -> Result<Vec<OfferId>> {
        let offers = self.agent(agent)?.offers.iter();
        Ok(offers.filter(|(_, offer)| matches(offer)).map(|(&id, _)| id).collect())
    }
}

/// A framework's roles and capabilities may have changed since the allocator looked.
pub(super) fn may_be_offered(profile: &Profile, offer: &Allocation) -> bool {
    profile.roles.contains(&offer.role)
        && offer.resources.iter().all(|resource| profile.capabilities.permit(resource))
}
