//! A cluster as a system to search.

use std::collections::BTreeMap;

use reckon_protocol::all_outcomes;
use reckon_protocol::flaws::Config;
use reckon_protocol::outbox::Outcome;
use reckon_search::{
    Cell, ChannelId, Check, Choice, Content, Head, NodeId, Property, Seen, Symmetry, System,
    Variant, Verdict,
};
use reckon_spec::Spec;

use crate::actors::{self, Draft};
use crate::judging::{self, Query};
use crate::projection::Projection;
use crate::start::start;
use crate::symmetry::{self, Renaming};
use crate::{Actor, Body, Channel, Fact, Layout, Message, Node, Scenario, facts, guards};

/// One scenario under one protocol.
pub struct Cluster {
    pub scenario: Scenario,
    pub config: Config,
    pub layout: Layout,
    /// What is judged: every property and witness, unless it is replaced.
    pub spec: Spec,
    outcomes: Vec<Outcome>,
    outcome_numbers: BTreeMap<Outcome, reckon_search::Outcome>,
}

impl Cluster {
    pub fn new(scenario: Scenario, config: Config) -> Self {
        let outcomes = all_outcomes();
        let outcome_numbers = outcomes.iter().copied().zip(0..).collect();
        let (layout, spec) = (Layout::new(&scenario), Spec::new(reckon_spec::properties()));
        Self { layout, spec, scenario, config, outcomes, outcome_numbers }
    }

    /// The handler branch that a search reports by this number.
    pub fn outcome(&self, number: reckon_search::Outcome) -> Outcome {
        self.outcomes[usize::from(number)]
    }

    pub(crate) fn number_of(&self, outcome: &Outcome) -> reckon_search::Outcome {
        self.outcome_numbers[outcome]
    }
}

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

    fn choices(&self, at: NodeId, node: &Node) -> Vec<Choice<Message>> {
        match (&node.body, self.layout.actor(at)) {
            _ if node.aborted => Vec::new(),
            (Body::Master(host), _) => actors::master::choices(self, host),
            (Body::Allocator(allocator), _) => actors::allocator::choices(allocator),
            (Body::Faults(left), _) => actors::faults::choices(self, left),
            (Body::Agent(host), _) => actors::agent::choices(host),
            (Body::Provider(host), _) => actors::provider::choices(host),
            (Body::Framework(state), Actor::Framework(id)) => {
                actors::framework::choices(&self.scenario, id, state)
            }
            (Body::Operator | Body::Framework(_), _) => Vec::new(),
        }
    }

    fn step(&self, at: NodeId, node: &Node, input: &Message) -> Vec<Variant<Node, Message>> {
        let actor = self.layout.actor(at);
        let draft = Draft::new(self, actor);
        match (&node.body, actor) {
            // It swallows what it is told within a transition, so that the transition is judged.
            _ if node.aborted => vec![Variant::new(node.clone())],
            (Body::Master(host), _) => actors::master::step(draft, host, input),
            (Body::Allocator(allocator), _) => actors::allocator::step(draft, allocator, input),
            (Body::Faults(left), _) => actors::faults::step(draft, left, input),
            (Body::Agent(host), _) => actors::agent::step(draft, host, input),
            (Body::Provider(host), _) => actors::provider::step(draft, host, input),
            (Body::Framework(state), Actor::Framework(id)) => {
                actors::framework::step(draft, id, state, input)
            }
            (Body::Operator | Body::Framework(_), _) => vec![Variant::new(node.clone())],
        }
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
            (Cell::Node(at), Content::Node(node)) => {
                facts::of_node(self.layout.actor(at), node, facts);
            }
            (Cell::Channel(at), Content::Channel(channel)) => {
                facts::of_channel(self.layout.route(at), channel, facts);
            }
            _ => unreachable!("a cell holds content of its own kind"),
        }
    }

    fn is_counted(&self, fact: &Fact) -> bool {
        guards::is_counted(fact)
    }

    fn needs_facts(&self, input: &Message) -> bool {
        guards::needs_facts(input)
    }

    fn admit(&self, _: NodeId, input: &Message, facts: &[Fact]) -> Option<u64> {
        guards::admit(input, facts)
    }

    fn complete(&self, input: &Message, token: u64) -> Message {
        match input.clone() {
            Message::Grant { grant, .. } => Message::Grant { grant, serial: token },
            whole => whole,
        }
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
