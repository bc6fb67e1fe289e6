//! One run with no crash and no choice in it, for questions that the model asks of itself.

use std::collections::VecDeque;

use reckon_search::{Cell, ChannelId, NodeId, PropertyId, System, Verdict};

use crate::{Channel, Cluster, Message, Node};

#[derive(Clone)]
pub(crate) struct StraightRun {
    pub nodes: Vec<Node>,
    pub channels: Vec<Channel>,
    /// What its steps have broken, and which rules they have given something to judge.
    pub verdicts: Vec<(PropertyId, Verdict)>,
}

impl StraightRun {
    pub fn is_clean(&self) -> bool {
        self.verdicts.iter().all(|(_, verdict)| !matches!(verdict, Verdict::Violated(_)))
    }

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
            let is_of_rules = matches!(input, Message::Observed(_));
            let verdicts = variant.verdicts.into_iter();
            self.verdicts
                .extend(verdicts.filter(|it| is_of_rules || matches!(it.1, Verdict::Violated(_))));
            for (to, message) in variant.sends {
                match to {
                    Cell::Node(to) => waiting.push_back((to, message)),
                    Cell::Channel(to) => self.channels[to.0] = self.channels[to.0].pushed(&message),
                }
            }
        }
    }
}
