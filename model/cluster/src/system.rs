//! A cluster as a system to search.

use reckon_search::{
    Cell, ChannelId, Check, Choice, Content, Head, NodeId, Property, Question, Seen, Symmetry,
    System, Variant, Verdict,
};

use crate::judging::{self, Query};
use crate::projection::Projection;
use crate::start::start;
use crate::symmetry::{self, Renaming, tape};
use crate::{Body, Channel, Cluster, Fact, Message, Node, actors, facts, guards};

impl System for Cluster {
    type Node = Node;
    type Channel = Channel;
    type Message = Message;
    type Fact = Fact;
    type Check = Query;
    type View = Option<Projection>;
    type Renaming = Renaming;

    fn initial(&self) -> (Vec<Node>, Vec<Channel>) {
        let start = start(self);
        (start.nodes, start.channels)
    }

    fn cell_name(&self, cell: Cell) -> String {
        match cell {
            Cell::Node(node) => self.layout.actor(node).to_string(),
            Cell::Channel(channel) => {
                let route = self.layout.route(channel);
                format!("the queue from {} to {}", route.from, route.to)
            }
        }
    }

    fn pack(&self, content: Content<'_, Self>) -> Vec<u8> {
        match content {
            Content::Node(node) => tape::written(node, None),
            Content::Channel(channel) => tape::written(channel, None),
        }
    }

    fn unpack_node(&self, bytes: &[u8]) -> Node {
        tape::read(bytes)
    }

    fn unpack_channel(&self, bytes: &[u8]) -> Channel {
        tape::read(bytes)
    }

    fn choices(&self, at: NodeId, node: &Node) -> Vec<Choice<Message>> {
        actors::choices(self, self.layout.actor(at), node)
    }

    fn step(&self, at: NodeId, node: &Node, input: &Message) -> Vec<Variant<Node, Message>> {
        actors::step(self, self.layout.actor(at), node, input)
    }

    fn push(&self, _: ChannelId, channel: &Channel, sent: &Message) -> Channel {
        channel.pushed(sent)
    }

    fn heads(&self, at: ChannelId, channel: &Channel) -> Vec<Head<Channel, Message>> {
        let route = self.layout.route(at);
        let to = self.layout.node(route.to);
        let deliveries = channel.deliveries(route).into_iter();
        deliveries.map(|(message, rest)| Head { to, message, rest }).collect()
    }

    fn facts(&self, at: Cell, content: Content<'_, Self>, facts: &mut Vec<Fact>) {
        match (at, content) {
            (Cell::Node(_), Content::Node(node)) => facts::of_node(node, facts),
            (Cell::Channel(at), Content::Channel(channel)) => {
                facts::of_channel(self.layout.route(at), channel, facts);
            }
            _ => unreachable!("a cell holds content of its own kind"),
        }
    }

    fn is_counted(&self, fact: &Fact) -> bool {
        guards::is_counted(fact)
    }

    fn reads(&self, question: Question<&Message, &Query>, fact: &Fact) -> bool {
        match question {
            Question::Guard(input) => guards::reads(input, fact),
            Question::Bounds => matches!(fact, Fact::Grant(..) | Fact::Offer(_)),
            Question::Quiescence => *fact == Fact::Busy,
            Question::Gate(query) => judging::reads(query, fact),
        }
    }

    fn blocks(&self) -> Vec<Vec<Cell>> {
        self.layout.blocks()
    }

    /// The allocator has by far the largest sets. So this is what the master has told it of each agent.
    fn home(&self, node: &Node) -> Vec<u8> {
        let Body::Master(host) = &node.body else { return Vec::new() };
        let told = host.master.agents.iter().map(|(id, agent)| {
            let live = agent.tasks.iter().filter(|(_, task)| task.status.state.is_live());
            let epoch = host.master.known_agents.get(id).map(|it| it.epoch);
            (
                id,
                epoch,
                agent.connected,
                &agent.view,
                &agent.offers,
                Vec::from_iter(live.map(|it| it.0)),
            )
        });
        tape::written(&Vec::from_iter(told), None)
    }

    fn needs_facts(&self, input: &Message) -> bool {
        guards::needs_facts(input)
    }

    fn admit(&self, _: NodeId, input: &Message, facts: &[Fact]) -> Option<u64> {
        guards::admit(input, facts)
    }

    fn complete(&self, input: &Message, token: u64) -> Message {
        let mut whole = input.clone();
        if let Message::Grant { serial, .. } = &mut whole {
            *serial = token;
        }
        whole
    }

    fn within_bounds(&self, facts: &[Fact]) -> bool {
        guards::within_bounds(&self.scenario, facts)
    }

    /// Retries may be left. `judging` finds out whether they would change anything.
    fn is_quiescent(&self, facts: &[Fact]) -> bool {
        guards::is_idle(facts)
    }

    fn properties(&self) -> Vec<Property> {
        judging::properties(self)
    }

    fn checks(&self) -> Vec<Check<Query>> {
        judging::checks(self)
    }

    fn applies(&self, query: &Query, facts: &[Fact]) -> bool {
        judging::applies(query, facts)
    }

    fn view(&self, query: &Query, at: Cell, content: Content<'_, Self>) -> Self::View {
        judging::project(self, query, at, content)
    }

    fn judge(&self, query: &Query, seen: &Seen<'_, Self>) -> Verdict {
        judging::judge(self, query, seen)
    }

    fn symmetries(&self) -> Vec<Symmetry<Renaming>> {
        symmetry::symmetries(self)
    }

    fn rename_node(&self, by: &Renaming, node: &Node) -> Node {
        by.apply(node)
    }

    fn rename_channel(&self, by: &Renaming, channel: &Channel) -> Channel {
        by.apply(channel)
    }

    fn rename_message(&self, by: &Renaming, message: &Message) -> Message {
        by.apply(message)
    }
}
