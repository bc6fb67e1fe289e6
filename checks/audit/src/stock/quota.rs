//! What each role holds beside its limit, which only the metrics show.

use std::collections::BTreeMap;

use reckon_protocol::resources::{Amount, Quantities, Resources};
use reckon_protocol::role::Role;
use reckon_spec::State as Function;
use reckon_spec::projections::{Limits, Running, is_common};
use reckon_wire::metrics::Metrics;
use reckon_wire::state::{Agent, HolderKind, State};

use super::Judge;

const MAY_BE_FORCED: &str = "an operator may have forced the limit below that, which ends no task";

/// Unreserved and not revocable, by top-level role.
type Common = BTreeMap<Role, Quantities>;

/// Only an offer shows that the allocator is at fault: a new limit takes offers back, and leaves
/// tasks alone.
pub(super) fn judge(state: &State, metrics: &Metrics, doubt: Option<&str>, judge: &mut Judge) {
    if metrics.limits().next().is_none() {
        return;
    }
    let [mut held, mut offered] = <[Common; 2]>::default();
    for agent in state.agents.values() {
        add_common(&mut held, agent, state.is_detailed, |_| true);
        add_common(&mut offered, agent, state.is_detailed, |kind| kind == HolderKind::Offer);
    }
    for (role, name, limit) in metrics.limits() {
        let of = |sums: &Common| sums.get(&role).map_or(Amount::ZERO, |it| it.get(name));
        let only = |amount: Amount| [((role.clone(), name.into()), amount.thousandths().into())];
        let limits = Limits { most: only(limit).into(), are_joint: true };
        let (running, offered) = (Running(only(of(&held)).into()), of(&offered));
        judge.show(doubt.or(offered.is_zero().then_some(MAY_BE_FORCED)), |function| {
            let Function::Running(ask) = function else { return None };
            Some(ask(&limits, &[&running]).map_err(|mut why| {
                why.0 += &format!(" ({offered} of that is only on offer)");
                why
            }))
        });
    }
}

fn add_common(sums: &mut Common, agent: &Agent, is_detailed: bool, is_of: fn(HolderKind) -> bool) {
    let mut here = Common::new();
    for holder in agent.holders.iter().filter(|it| is_of(it.kind)) {
        let common = holder.resources.quantities_where(is_common);
        here.entry(holder.role.top_level()).or_default().add(&common);
    }
    for (role, held) in here {
        let least = if is_detailed { held } else { surely_unreserved(held, &role, &agent.total) };
        sums.entry(role).or_default().add(&least);
    }
}

/// `/state` does not say whether what a role holds is of its reservations.
fn surely_unreserved(held: Quantities, role: &Role, total: &Resources) -> Quantities {
    let reserved =
        total.quantities_where(|it| it.reservation_role().is_some_and(|it| it.is_within(role)));
    let mut least = held.saturating_sub(&reserved);
    if !reserved.get("disk").is_zero() {
        // It may all be copies of one shared volume.
        least.set("disk", Amount::ZERO);
    }
    least
}
