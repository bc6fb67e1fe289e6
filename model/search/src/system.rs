//! What a system must say about itself to be searched.

use std::fmt::Debug;
use std::hash::Hash;

use crate::property::{Property, PropertyId, Verdict};

/// Plain data. `Eq` decides whether two values are the same; `Hash` only has to agree with it.
pub trait Value: Clone + Debug + Eq + Hash + Send + Sync + 'static {}
impl<T: Clone + Debug + Eq + Hash + Send + Sync + 'static> Value for T {}

/// A position in the nodes of [`System::initial`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

/// A position in the channels of [`System::initial`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChannelId(pub usize);

/// One part of a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cell {
    Node(NodeId),
    Channel(ChannelId),
}

impl From<NodeId> for Cell {
    fn from(node: NodeId) -> Self {
        Cell::Node(node)
    }
}

impl From<ChannelId> for Cell {
    fn from(channel: ChannelId) -> Self {
        Cell::Channel(channel)
    }
}

/// What a cell holds.
pub enum Content<'a, S: System> {
    Node(&'a S::Node),
    Channel(&'a S::Channel),
}

/// Something a node may do of its own accord.
#[derive(Clone, Debug)]
pub struct Choice<M> {
    pub input: M,
    /// Whether liveness may count on it: true for a retry or a reconnect, false for a fault or a
    /// user's call. Deliveries are always fair.
    pub fair: bool,
}

/// Something a channel may deliver next.
#[derive(Clone, Debug)]
pub struct Head<C, M> {
    pub to: NodeId,
    pub message: M,
    /// The channel after the delivery.
    pub rest: C,
}

/// A branch of a handler, numbered by the system. A proof records which were reached.
pub type Outcome = u16;

/// One way in which a node's step can go.
#[derive(Clone, Debug)]
pub struct Variant<N, M> {
    pub node: N,
    /// What goes to a channel is pushed in this order. What goes to a node is handled within the
    /// same transition: after these pushes, first sent first, and so on until none is left.
    pub sends: Vec<(Cell, M)>,
    pub outcomes: Vec<Outcome>,
    /// What this step shows of properties. `Holds` reaches a witness, and keeps any other
    /// property from being vacuous.
    pub verdicts: Vec<(PropertyId, Verdict)>,
    /// Whether the transition is taken only if it ends [`System::within_bounds`].
    pub bounded: bool,
    /// Tells this variant from its siblings in a trace. The search ignores it.
    pub note: String,
}

impl<N, M> Variant<N, M> {
    /// A step that changes the node and does nothing else.
    pub fn new(node: N) -> Self {
        Variant {
            node,
            sends: Vec::new(),
            outcomes: Vec::new(),
            verdicts: Vec::new(),
            bounded: false,
            note: String::new(),
        }
    }
}

/// An exchange of equal parts: what node `i` holds moves, renamed, to `nodes[i]`.
#[derive(Clone, Debug)]
pub struct Symmetry<R> {
    pub nodes: Vec<NodeId>,
    pub channels: Vec<ChannelId>,
    pub renaming: R,
}

/// One instance of a property. Its verdict is remembered for each combination of what it reads,
/// so a check that reads little is nearly free. One that reads three busy cells whole is judged
/// anew in most states: give it views, or a gate.
#[derive(Clone, Debug)]
pub struct Check<C> {
    pub property: PropertyId,
    pub check: C,
    /// The cells it reads whole.
    pub cells: Vec<Cell>,
    /// The cells it reads through [`System::view`].
    pub views: Vec<Cell>,
    /// Whether to ask [`System::applies`] first.
    pub gated: bool,
}

/// What a check declared that it reads. Asking for anything else panics.
pub struct Seen<'a, S: System> {
    pub(crate) cells: Vec<(Cell, Content<'a, S>)>,
    pub(crate) views: Vec<(Cell, &'a S::View)>,
}

impl<'a, S: System> Seen<'a, S> {
    pub fn node(&self, id: NodeId) -> &'a S::Node {
        match self.cells.iter().find(|(cell, _)| *cell == id.into()) {
            Some((_, Content::Node(node))) => node,
            _ => panic!("a check reads {id:?} without declaring it"),
        }
    }

    pub fn channel(&self, id: ChannelId) -> &'a S::Channel {
        match self.cells.iter().find(|(cell, _)| *cell == id.into()) {
            Some((_, Content::Channel(channel))) => channel,
            _ => panic!("a check reads {id:?} without declaring it"),
        }
    }

    pub fn view(&self, of: impl Into<Cell>) -> &'a S::View {
        let of = of.into();
        match self.views.iter().find(|(cell, _)| *cell == of) {
            Some((_, view)) => view,
            None => panic!("a check reads a view of {of:?} without declaring it"),
        }
    }
}

/// One of the things that are decided by the facts of a whole state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Question<Input, Check> {
    /// [`System::admit`]
    Guard(Input),
    /// [`System::within_bounds`]
    Bounds,
    /// [`System::is_quiescent`]
    Quiescence,
    /// [`System::applies`]
    Gate(Check),
}

/// Nodes that talk over channels.
///
/// Every method must be a pure function of its arguments, with lists in a fixed order. Most are
/// called once for each distinct argument and remembered, so they may be slow. Those that take
/// `facts` must not depend on the order of the facts.
///
/// A transition starts with a node's choice or a channel's head. The input passes
/// [`admit`](Self::admit) and [`complete`](Self::complete) if it
/// [`needs_facts`](Self::needs_facts), and each variant of the node's step gives one successor.
pub trait System: Sized + Send + Sync + 'static {
    type Node: Value;
    type Channel: Value;
    /// What is pushed on a channel, and what a node takes as input.
    type Message: Value;
    /// A small thing that a cell makes known to the whole system, such as "I mention offer 2".
    type Fact: Value + Copy;
    /// One instance of a property, such as "the totals agree on agent 2".
    type Check: Send + Sync + 'static;
    /// The part of a cell that a check needs. May be `()`.
    type View: Value;
    /// A permutation of the ids inside values. May be `()`.
    type Renaming: Send + Sync + 'static;

    fn initial(&self) -> (Vec<Self::Node>, Vec<Self::Channel>);

    /// The cell's name in reports.
    fn cell_name(&self, cell: Cell) -> String;

    /// The value as bytes, which are the same for equal values in every process. A large search keeps
    /// its values so, and boxes send and save them so. It stops if one comes back changed.
    fn pack(&self, content: Content<'_, Self>) -> Vec<u8>;

    fn unpack_node(&self, bytes: &[u8]) -> Self::Node;

    fn unpack_channel(&self, bytes: &[u8]) -> Self::Channel;

    fn choices(&self, at: NodeId, node: &Self::Node) -> Vec<Choice<Self::Message>>;

    /// Every way the node can handle the input. With none, the input cannot be taken now.
    fn step(
        &self,
        at: NodeId,
        node: &Self::Node,
        input: &Self::Message,
    ) -> Vec<Variant<Self::Node, Self::Message>>;

    fn push(&self, at: ChannelId, channel: &Self::Channel, sent: &Self::Message) -> Self::Channel;

    fn heads(
        &self,
        at: ChannelId,
        channel: &Self::Channel,
    ) -> Vec<Head<Self::Channel, Self::Message>>;

    /// Appends the cell's facts. A state's facts are those of all its cells, repeats included.
    fn facts(&self, _at: Cell, _content: Content<'_, Self>, _facts: &mut Vec<Self::Fact>) {}

    /// Whether it can matter how often a state has this fact. If not, more states look alike to
    /// the guards, and a search is faster.
    fn is_counted(&self, _fact: &Self::Fact) -> bool {
        true
    }

    /// Whether the fact can change the answer. Boxes leave out all others, and are the faster the
    /// fewer they must keep.
    fn reads(&self, _question: Question<&Self::Message, &Self::Check>, _fact: &Self::Fact) -> bool {
        true
    }

    /// Every cell once, for the search by boxes. Any division gives the same result. It is fast if
    /// the other blocks meet only through the first, and if the first cell of that seldom changes.
    /// A symmetry must keep the first block, and exchange whole ones.
    fn blocks(&self) -> Vec<Vec<Cell>> {
        let (nodes, channels) = self.initial();
        let nodes = (0..nodes.len()).map(|at| NodeId(at).into());
        vec![nodes.chain((0..channels.len()).map(|at| ChannelId(at).into())).collect()]
    }

    /// Of a node in the first block: the part that decides which process has its boxes. Any part gives
    /// the same result. Processes share the least if it changes just when the largest sets do.
    fn home(&self, node: &Self::Node) -> Vec<u8> {
        self.pack(Content::Node(node))
    }

    /// Whether this input has a guard, or a blank to fill, that depends on other cells.
    fn needs_facts(&self, _input: &Self::Message) -> bool {
        false
    }

    /// `None` forbids the transition; a token goes to [`complete`](Self::complete). The facts are
    /// those just before the node's step, so a delivered message still counts in its channel. For
    /// a send from node to node they include what the transition has done so far.
    fn admit(&self, _at: NodeId, _input: &Self::Message, _facts: &[Self::Fact]) -> Option<u64> {
        Some(0)
    }

    /// The input with its blanks, such as fresh ids, filled from the token.
    fn complete(&self, input: &Self::Message, _token: u64) -> Self::Message {
        input.clone()
    }

    /// Asked of the state after a transition with a [`bounded`](Variant::bounded) variant.
    fn within_bounds(&self, _facts: &[Self::Fact]) -> bool {
        true
    }

    /// Whether no work is left.
    fn is_quiescent(&self, facts: &[Self::Fact]) -> bool;

    /// A [`PropertyId`] is a position in this list.
    fn properties(&self) -> Vec<Property>;

    /// The instances of the properties that are judged on states.
    fn checks(&self) -> Vec<Check<Self::Check>>;

    /// Whether a [`gated`](Check::gated) check has anything to judge in a state with these facts.
    fn applies(&self, _check: &Self::Check, _facts: &[Self::Fact]) -> bool {
        true
    }

    /// What the check needs of a cell in its [`views`](Check::views).
    fn view(&self, check: &Self::Check, at: Cell, content: Content<'_, Self>) -> Self::View;

    fn judge(&self, check: &Self::Check, seen: &Seen<'_, Self>) -> Verdict;

    /// A group of symmetries without its identity. A search keeps every image of each value, so
    /// give a subgroup if the whole has more than 64.
    ///
    /// `step` and `choices` need not respect them: the search closes both under the group.
    /// Nor need the checks at quiescence, which it judges in every image. Channels, facts, guards,
    /// bounds and all other checks must treat exchanged parts alike.
    fn symmetries(&self) -> Vec<Symmetry<Self::Renaming>> {
        Vec::new()
    }

    fn rename_node(&self, _by: &Self::Renaming, node: &Self::Node) -> Self::Node {
        node.clone()
    }

    fn rename_channel(&self, _by: &Self::Renaming, channel: &Self::Channel) -> Self::Channel {
        channel.clone()
    }

    fn rename_message(&self, _by: &Self::Renaming, message: &Self::Message) -> Self::Message {
        message.clone()
    }
}
