//! Set-ups of the allocator. Clients only decline, so most have a few hundred states.

use itertools::Itertools;
use reckon_cluster::Budget;

use super::draft::{Draft, Framework};

const MOST_FEATURES: usize = 3;

type Feature = (&'static str, fn(&mut Draft));

/// A set-up has at most one feature of each list. Those that come later see the earlier ones.
const FEATURES: [&[Feature]; 10] = [
    &[
        ("child", |it| it.frameworks[0].roles = vec!["a/b"]),
        ("grandchild", |it| it.frameworks[0].roles = vec!["a/b/c"]),
    ],
    &[
        ("rival-in-role", |it| it.frameworks.push(it.frameworks[0].clone())),
        ("rival-in-tree", |it| it.frameworks.push(Framework::in_role("a/d"))),
        ("rival-outside", |it| it.frameworks.push(Framework::in_role("e"))),
    ],
    &[("two-disks", |it| {
        (it.agents[0].resources, it.agents[0].providers) = ("disk:1".into(), vec!["disk:3".into()]);
    })],
    &[("two-agents", |it| it.agents.push(it.agents[0].clone()))],
    &[
        ("reserved-at-top", |it| it.agents[0].add("disk(a):1")),
        ("reserved-below", |it| it.agents[0].add("disk(a/b):1")),
        ("reserved-outside", |it| it.agents[0].add("disk(e):1")),
    ],
    &[("guarantee", |it| it.quota("a").guarantee = Some("disk:2".into()))],
    &[("limit", |it| it.quota("a").limit = Some("disk:3".into()))],
    &[("guarantee-outside", |it| it.quota("e").guarantee = Some("disk:3".into()))],
    &[("minimum", |it| it.min_allocatable = Some(["disk:2"]))],
    &[("filter", |it| it.allow(Budget::Filter, 1))],
];

pub fn set_ups() -> Vec<Draft> {
    let lists = (1..=MOST_FEATURES).flat_map(|count| FEATURES.into_iter().combinations(count));
    lists.flat_map(|lists| lists.into_iter().multi_cartesian_product()).map(set_up).collect()
}

fn set_up(features: Vec<&Feature>) -> Draft {
    let mut draft = Draft::on("disk:4");
    features.iter().for_each(|(_, add)| add(&mut draft));
    let names = Vec::from_iter(features.iter().map(|(name, _)| *name));
    draft.named(format!("set-up-{}", names.join("-")), format!("Offers with {}", names.join(", ")))
}
