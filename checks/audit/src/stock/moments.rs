//! Whether a state and metrics show the master at one moment. They are never read together, but
//! the metrics have gauges and counters of the master's too.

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
    agree(state, before) && agree(state, after) && telling(before) == telling(after)
}

/// The allocator's books, and the counters that move when an offer comes and goes.
fn telling(metrics: &Metrics) -> impl Iterator<Item = (&String, &f64)> {
    metrics.0.iter().filter(|(name, _)| {
        name.starts_with("allocator/mesos/resources/")
            || name.starts_with("allocator/mesos/quota/")
            || is_count_of_offers(name)
            || ["master/messages_decline_offers", "master/messages_launch_tasks"]
                .contains(&&***name)
    })
}

fn is_count_of_offers(name: &str) -> bool {
    name.starts_with("master/frameworks/") && name.ends_with("/offers/sent")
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

/// Given that both have as many. Mesos numbers its offers from 0, and counts those that it has
/// sent. If the last of them is in the state, none was made between the two readings.
fn have_the_same_offers(state: &State, metrics: &Metrics) -> bool {
    let number = |id: &str| id.rsplit_once("-O")?.1.parse::<f64>().ok();
    let sent: f64 = metrics.0.iter().filter(|it| is_count_of_offers(it.0)).map(|it| it.1).sum();
    let numbers = state.holders(HolderKind::Offer).map(|it| number(&it.id).unwrap_or(f64::MAX));
    numbers.reduce(f64::max).is_none_or(|last| last + 1.0 == sent)
}
