//! The sorter's running sums, and a ranking kept up grant by grant, against the plain order.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use reckon_protocol::ids::AgentId;
use reckon_protocol::resources::Resources;
use reckon_protocol::role::Role;
use reckon_protocol::sorter::{Ranking, Sorter, Weight};

use crate::for_all;
use crate::generate::{entry, parsed, role};
use crate::plain_order::Standings;

const PATHS: [&str; 8] = ["a", "a/x", "a/x/p", "a/y", "a-b", "b", "b/x/p", "c"];

struct Pair {
    sorter: Sorter<Role>,
    plain: Standings,
    added: BTreeSet<String>,
    /// For each subtree's path, and each client as `path/.`.
    grants: BTreeMap<String, u64>,
}

impl Pair {
    fn new() -> Self {
        let total = "cpus:12;mem:6;disk:8".parse().unwrap();
        let plain = Standings { clients: [].into(), held: Vec::new(), total, weights: [].into() };
        Self { sorter: Sorter::new(true), plain, added: [].into(), grants: [].into() }
    }

    fn remove(&mut self, path: &str) {
        self.sorter.remove(&role(path)).unwrap();
        self.added.remove(path);
        self.plain.clients.remove(path);
        self.plain.held.retain(|(client, ..)| client != path);
        let has_client =
            |prefix: &str| self.added.iter().any(|it| format!("{it}/./").starts_with(prefix));
        self.grants.retain(|node, _| has_client(&format!("{node}/")));
        // A client with none below it is one node, which has its subtree's count.
        for client in &self.added {
            if !self.added.iter().any(|other| role(other).is_below(&role(client))) {
                self.grants.insert(format!("{client}/."), *self.grants.get(client).unwrap_or(&0));
            }
        }
    }

    fn charge(&mut self, path: &str, number: usize) {
        let shared = Resources::from(entry("disk(a):2").with_volume("v", true));
        let kinds =
            [parsed("cpus:2"), parsed("cpus:1;mem:1"), parsed("fpgas:9;ports:[1-2]"), shared];
        let (agent, mut new) = (AgentId(number as u64 % 2), kinds[number / 2 % 4].clone());
        if self.plain.held.iter().any(|(_, at, held)| *at == agent && held.overlaps(&new)) {
            new = parsed("fpgas:1");
        }
        self.sorter.charge(&role(path), agent, &new).unwrap();
        self.plain.held.push((path.to_owned(), agent, new));
        for node in role(path).lineage().map(|role| role.to_string()).chain([format!("{path}/.")]) {
            *self.grants.entry(node).or_default() += 1;
        }
    }

    fn ranking(&self) -> Ranking<Role> {
        Ranking::new(&self.sorter, &self.plain.total, |_| true)
    }

    fn assert_order(&self, ranking: &Ranking<Role>) {
        let rank = |node: &str| (*self.grants.get(node).unwrap_or(&0), node.to_owned());
        let order = ranking.order().into_iter().map(|place| ranking.path(place).to_string());
        assert_eq!(vec![Vec::from_iter(order)], self.plain.orders(&rank));
    }
}

#[test]
fn the_incremental_order_is_the_order_from_scratch() {
    for_all(300, vec((0..10u8, 0..PATHS.len(), 0..64usize), 0..60), |steps| {
        let mut pair = Pair::new();
        let mut ranking = pair.ranking();
        for (kind, path, number) in steps {
            let (path, client) = (PATHS[path], role(PATHS[path]));
            match kind {
                0 => {
                    let weight = [100, 1000, 2000, 3000][number % 4];
                    pair.sorter.set_weight(&client, Weight(weight)).unwrap();
                    pair.plain.weights.insert(path.to_owned(), weight);
                }
                _ if pair.added.insert(path.to_owned()) => pair.sorter.add(&client).unwrap(),
                1 => pair.remove(path),
                2 if pair.plain.clients.remove(path) => {
                    pair.sorter.set_active(&client, false).unwrap()
                }
                3 if !pair.plain.held.is_empty() => {
                    let (path, agent, held) =
                        pair.plain.held.remove(number % pair.plain.held.len());
                    pair.sorter.release(&role(&path), agent, &held).unwrap();
                }
                4..=7 if pair.plain.clients.insert(path.to_owned()) => {
                    pair.sorter.set_active(&client, true).unwrap();
                }
                _ => {
                    pair.charge(path, number);
                    // A group of the same path comes before the client.
                    let places = ranking.paths().enumerate().filter(|(_, it)| **it == client);
                    ranking.update(&pair.sorter, places.last().unwrap().0);
                    pair.assert_order(&ranking);
                    continue;
                }
            }
            ranking = pair.ranking();
            pair.assert_order(&ranking);
        }
    });
}
