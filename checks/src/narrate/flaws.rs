//! Where a flaw acted: the steps that would have gone otherwise without it. They are found by
//! taking each step of a trace again, so neither a flaw nor a search has to report anything.

use reckon_cluster::{Cluster, Message};
use reckon_protocol::flaws::{Config, Flaw};
use reckon_search::{State, Step, System};

/// Compares a cluster's steps with the reference's.
pub struct Comparison<'a> {
    cluster: &'a Cluster,
    reference: Cluster,
}

impl<'a> Comparison<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, reference: Cluster::new(cluster.scenario.clone(), Config::default()) }
    }

    pub fn acting_in(&self, before: &State<Cluster>, step: &Step<Message>) -> Vec<Flaw> {
        let (mut nodes, mut flaws) = (before.nodes.clone(), Vec::new());
        for part in step.parts.iter().filter(|_| self.cluster.config != Config::default()) {
            let node = &nodes[part.node.0];
            let taken = self.cluster.step(part.node, node, &part.input).swap_remove(part.variant);
            let is_possible = |under: &Cluster| {
                let mut variants = under.step(part.node, node, &part.input).into_iter();
                variants.any(|it| it.node == taken.node && it.sends == taken.sends)
            };
            if !is_possible(&self.reference) {
                flaws.extend(self.needed(is_possible));
            }
            nodes[part.node.0] = taken.node.into();
        }
        flaws.sort();
        flaws.dedup();
        flaws
    }

    /// Turns off each flaw that the result does not need, but first those that bring others.
    fn needed(&self, is_possible: impl Fn(&Cluster) -> bool) -> Vec<Flaw> {
        let mut needed = Vec::from_iter(self.cluster.config.flaws());
        needed.sort_by_key(|&flaw| Config::from_iter([flaw]).flaws().count());
        for flaw in needed.clone().into_iter().rev() {
            let others = needed.iter().copied().filter(|it| *it != flaw).collect();
            if is_possible(&Cluster::new(self.cluster.scenario.clone(), others)) {
                needed.retain(|it| *it != flaw);
            }
        }
        needed
    }
}
