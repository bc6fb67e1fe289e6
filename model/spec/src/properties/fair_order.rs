use reckon_protocol::allocator::{Options, Weight};

use crate::prelude::*;

/// No grant goes to a role, or to a framework within one, while another that could take part of it
/// has a lower share. Shares are taken once for each agent, as in Mesos.
///
/// Exempt: clusters with quota, sub-roles, a minimum size or any other option of the allocator,
/// which all change the order. A framework with a filter on the agent is no rival.
pub const PROPERTY: Property = Property {
    name: "fair-order",
    kind: Kind::Always,
    summary: "Without quota or sub-roles, a cycle serves the lowest weighted dominant share first",
    steps: &[Step::Grants(lowest_share_is_first)],
    states: &[],
};

/// Far less than any difference that thousandths can make in a scenario.
const ROUNDING: f64 = 1e-12;

fn lowest_share_is_first(step: &AllocatorStep, grants: &[&Grant]) -> Judgement {
    let before = step.before;
    let is_flat = before.framework_sorters().keys().all(Role::is_top_level);
    if !is_flat || !before.quotas().is_empty() || *before.options() != Options::default() {
        return Ok(Judged::Nothing);
    }
    let mut shares = Shares::of(before);
    let mut had_rival = false;
    for on_one_agent in grants.chunk_by(|one, next| one.agent == next.agent) {
        for &Grant { agent, allocation: won, .. } in on_one_agent {
            for (framework, role) in rivals(before, *agent, won) {
                had_rival = true;
                let [winner, rival] = match *role == won.role {
                    true => [won.framework, framework].map(|it| shares.of_client(role, Some(it))),
                    false => [&won.role, role].map(|it| shares.of_client(it, None)),
                };
                let (winner, rival) = (winner?, rival?);
                check!(
                    winner <= rival + ROUNDING,
                    "{agent}: {} goes to {} as {} at a share of {winner:.3}, although {framework} \
                     as {role} has only {rival:.3}",
                    won.resources,
                    won.framework,
                    won.role
                );
            }
        }
        shares.held.extend(on_one_agent.iter().map(|grant| (grant.agent, &grant.allocation)));
    }
    Ok(Judged::when(had_rival))
}

/// The other frameworks and roles that would have taken some of the grant.
fn rivals<'a>(
    allocator: &'a Allocator,
    agent: AgentId,
    won: &'a Allocation,
) -> impl Iterator<Item = (FrameworkId, &'a Role)> {
    let has_filter =
        move |id| allocator.filters().any(|it| (it.agent, it.refused.framework) == (agent, id));
    let open = allocator.frameworks().iter().filter(move |&(&id, it)| it.active && !has_filter(id));
    open.flat_map(move |(&id, framework)| {
        let profile = &framework.profile;
        let wants = move |role: &&Role| {
            (id, *role) != (won.framework, &won.role)
                && won
                    .resources
                    .iter()
                    .any(|it| objection(profile, role, &it.clone().into()).is_none())
        };
        profile.roles.difference(&profile.suppressed).filter(wants).map(move |role| (id, role))
    })
}

struct Shares<'a> {
    total: Quantities,
    weights: BTreeMap<&'a Role, Weight>,
    /// What a framework holds counts once it has been added.
    held: Vec<(AgentId, &'a Allocation)>,
}

impl<'a> Shares<'a> {
    fn of(allocator: &'a Allocator) -> Self {
        let (mut total, mut held) = (Quantities::new(), Vec::new());
        for (&id, agent) in allocator.agents().iter() {
            total.add(&agent.target.quantities());
            let counted = agent
                .allocations
                .iter()
                .filter(|it| allocator.frameworks().contains_key(&it.framework));
            held.extend(counted.map(|allocation| (id, allocation)));
        }
        let weights =
            allocator.role_sorter().weights().iter().map(|(role, &it)| (role, it)).collect();
        Self { total, weights, held }
    }

    /// Of a role, or of one framework within it.
    fn of_client(&self, role: &Role, framework: Option<FrameworkId>) -> Result<f64> {
        let mut by_agent = BTreeMap::<AgentId, Resources>::new();
        for (agent, held) in &self.held {
            if held.role == *role && framework.is_none_or(|it| it == held.framework) {
                by_agent.entry(*agent).or_default().add(&held.resources)?;
            }
        }
        let mut sum = Quantities::new();
        by_agent.values().for_each(|resources| sum.add(&resources.once().quantities()));
        let shares = self.total.iter().map(|(name, all)| sum.get(name).to_f64() / all.to_f64());
        let weight = self.weights.get(role).filter(|_| framework.is_none()).unwrap_or(&Weight::ONE);
        Ok(shares.fold(0.0, f64::max) * Weight::ONE.0 as f64 / weight.0 as f64)
    }
}
