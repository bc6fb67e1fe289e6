//! Whether a state and metrics show the master at one moment. They are never read together, but
//! the metrics have gauges and counters of the master's too.

use std::collections::BTreeMap;

use reckon_protocol::resources::{Amount, Quantities};
use reckon_wire::metrics::{GAUGED, Metrics};
use reckon_wire::state::{HolderKind, State};

/// Why two files may be of different moments, if they may.
pub fn doubt_of_files(state: &State, metrics: &Metrics) -> Option<&'static str> {
    if !agree(state, metrics) {
        return Some("the two files are of different moments");
    }
    let doubt = "the two files may be of different moments, which --master can rule out";
    (!have_the_same_offers(state, metrics)).then_some(doubt)
}

/// Whether nothing happened between the two snapshots, between which the state was read. A grant
/// that the first has is then in the state, and one that the master has released is not in the
/// second.
pub fn stood_still(before: &Metrics, state: &State, after: &Metrics) -> bool {
    let telling = |metrics| Vec::from_iter(telling(metrics));
    agree(state, before)
        && agree(state, after)
        && telling(before) == telling(after)
        && offer_counts(before).eq(offer_counts(after))
}

/// The allocator's books, and the counters of answered offers that any master has.
fn telling(metrics: &Metrics) -> impl Iterator<Item = (&String, &f64)> {
    metrics.0.iter().filter(|(name, _)| {
        name.starts_with("allocator/mesos/resources/")
            || name.starts_with("allocator/mesos/quota/")
            || ["master/messages_decline_offers", "master/messages_launch_tasks"]
                .contains(&&***name)
    })
}

/// Whether the master's own gauges are those of the state.
fn agree(state: &State, metrics: &Metrics) -> bool {
    let [mut used, mut revocable_used, mut revocable] = <[Quantities; 3]>::default();
    for agent in state.agents.values() {
        revocable.add(&agent.total.quantities_where(|it| it.is_revocable()));
        for resources in agent.used.values() {
            used.add(&resources.quantities_where(|it| !it.is_revocable()));
            revocable_used.add(&resources.quantities_where(|it| it.is_revocable()));
        }
    }
    let active = state.agents.values().filter(|it| it.active).count();
    let counts = [
        ("outstanding_offers", state.holders(HolderKind::Offer).count()),
        ("slaves_active", active),
        ("slaves_inactive", state.agents.len() - active),
    ];
    let sums = [("used", used), ("revocable_used", revocable_used), ("revocable_total", revocable)];
    let is = |name: String, expected: Amount| metrics.amount(&name).is_none_or(|it| it == expected);
    counts.into_iter().all(|(name, count)| {
        metrics.get(&format!("master/{name}")).is_none_or(|it| it == count as f64)
    }) && sums.iter().all(|(kind, sum)| {
        GAUGED.into_iter().all(|name| is(format!("master/{name}_{kind}"), sum.get(name)))
    })
}

/// Mesos numbers its offers from 0, and counts those that it has sent and that have ended. If the
/// last that was sent is in the state, and each framework has as many there as it has left, then
/// none began or ended between the two readings.
fn have_the_same_offers(state: &State, metrics: &Metrics) -> bool {
    let (mut sent, mut surplus) = (0.0, BTreeMap::<&str, f64>::new());
    for (framework, fate, count) in offer_counts(metrics) {
        let is_sent = fate == "sent";
        sent += if is_sent { count } else { 0.0 };
        *surplus.entry(framework).or_default() += if is_sent { count } else { -count };
    }
    let mut last = None;
    for offer in state.holders(HolderKind::Offer) {
        let number = offer.id.rsplit_once("-O").and_then(|it| it.1.parse::<u64>().ok());
        last = last.max(Some(number.unwrap_or(u64::MAX)));
        *surplus.entry(&offer.framework).or_default() -= 1.0;
    }
    last.is_none_or(|last| last as f64 + 1.0 == sent)
        && state.frameworks.keys().all(|id| surplus.get(&**id).is_none_or(|it| *it == 0.0))
}

/// From `master/frameworks/NAME/ID/offers/FATE`.
fn offer_counts(metrics: &Metrics) -> impl Iterator<Item = (&str, &str, f64)> {
    metrics.0.iter().filter_map(|(name, &count)| {
        let (framework, fate) = name.strip_prefix("master/frameworks/")?.rsplit_once("/offers/")?;
        let is_known = ["sent", "accepted", "declined", "rescinded"].contains(&fate);
        is_known.then_some((framework.rsplit_once('/')?.1, fate, count))
    })
}
