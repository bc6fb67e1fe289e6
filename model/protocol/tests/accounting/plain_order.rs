//! The DRF order, computed from scratch from a list of who holds what.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use reckon_protocol::ids::AgentId;
use reckon_protocol::resources::{Quantities, Resources};

pub struct Standings {
    /// The paths to put in order.
    pub clients: BTreeSet<String>,
    /// What these and any other clients hold.
    pub held: Vec<(String, AgentId, Resources)>,
    pub total: Quantities,
    /// In thousandths.
    pub weights: BTreeMap<String, u64>,
}

/// A subtree's path, or `path/.` for a client among the clients below it.
type Node = String;

impl Standings {
    /// Every order that the shares allow. `rank` settles a tie, if it tells the two apart.
    pub fn orders<R: Ord>(&self, rank: &impl Fn(&str) -> R) -> Vec<Vec<String>> {
        self.orders_below("", rank)
    }

    fn orders_below<R: Ord>(&self, prefix: &str, rank: &impl Fn(&str) -> R) -> Vec<Vec<String>> {
        let child = |client: &String| {
            let name = format!("{client}/.").strip_prefix(prefix)?.split('/').next()?.to_owned();
            Some(format!("{prefix}{name}"))
        };
        self.orders_of(&self.clients.iter().filter_map(child).collect(), rank)
    }

    fn orders_of<R: Ord>(
        &self,
        nodes: &BTreeSet<Node>,
        rank: &impl Fn(&str) -> R,
    ) -> Vec<Vec<String>> {
        if nodes.is_empty() {
            return vec![Vec::new()];
        }
        let compare =
            |a: &Node, b: &Node| compare(self.share(a), self.share(b)).then(rank(a).cmp(&rank(b)));
        let mut orders = Vec::new();
        for first in nodes.iter().filter(|a| nodes.iter().all(|b| compare(a, b).is_le())) {
            let heads = match first.strip_suffix("/.") {
                Some(client) => vec![vec![client.to_owned()]],
                None => self.orders_below(&format!("{first}/"), rank),
            };
            let rest = nodes.iter().filter(|node| *node != first).cloned().collect();
            for tail in self.orders_of(&rest, rank) {
                orders.extend(heads.iter().map(|head| [head.clone(), tail.clone()].concat()));
            }
        }
        orders
    }

    fn share(&self, node: &str) -> (u128, u128) {
        let mut by_agent = BTreeMap::<AgentId, Resources>::new();
        for (client, agent, resources) in &self.held {
            if format!("{client}/./").starts_with(&format!("{node}/")) {
                by_agent.entry(*agent).or_default().add(resources).unwrap();
            }
        }
        let weight = u128::from(*self.weights.get(node).unwrap_or(&1000));
        let shares = self.total.iter().map(|(name, total)| {
            let held = by_agent.values().map(|held| held.quantities().get(name).thousandths());
            (u128::from(held.sum::<u64>()), u128::from(total.thousandths()) * weight)
        });
        shares.max_by(|a, b| compare(*a, *b)).unwrap_or((0, 1))
    }
}

fn compare(a: (u128, u128), b: (u128, u128)) -> Ordering {
    (a.0 * b.1).cmp(&(b.0 * a.1))
}
