//! One run with no crash and no choice in it, for questions that the model asks of itself.

use std::collections::VecDeque;

use reckon_search::{Cell, ChannelId, NodeId, PropertyId, System, Verdict};

use crate::{Channel, Cluster, Message, Node};

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct StraightRun {
    pub nodes: Vec<Node>,
    pub channels: Vec<Channel>,
    /// What its steps have broken.
    pub violations: Vec<(PropertyId, String)>,
}

impl StraightRun {
    /// Returns whether there was anything to deliver.
    pub fn deliver_one(&mut self, cluster: &Cluster) -> bool {
        let mut channels = self.channels.iter().enumerate();
        let first = channels.find_map(|(at, channel)| {
            Some((at, cluster.heads(ChannelId(at), channel).into_iter().next()?))
        });
        let Some((at, head)) = first else { return false };
        self.channels[at] = head.rest;
        self.give(cluster, head.to, head.message);
        true
    }

    pub fn give(&mut self, cluster: &Cluster, at: NodeId, input: Message) {
        let mut waiting = VecDeque::from([(at, input)]);
        while let Some((at, input)) = waiting.pop_front() {
            // The first variant is the one without a crash.
            let variants = cluster.step(at, &self.nodes[at.0], &input);
            let Some(variant) = variants.into_iter().next() else { continue };
            self.nodes[at.0] = variant.node;
            for (property, verdict) in variant.verdicts {
                if let Verdict::Violated(reason) = verdict {
                    self.violations.push((property, reason));
                }
            }
            for (to, message) in variant.sends {
                match to {
                    Cell::Node(to) => waiting.push_back((to, message)),
                    Cell::Channel(to) => self.channels[to.0] = self.channels[to.0].pushed(&message),
                }
            }
        }
    }
}
