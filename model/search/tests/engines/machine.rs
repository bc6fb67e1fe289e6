//! Nodes that only take steps of their own, given by a closure.

use std::sync::Arc;

use reckon_search::{
    Cell, ChannelId, Check, Choice, Content, Head, Kind, NodeId, Property, Seen, Symmetry, System,
    Value, Variant, Verdict,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

type Moves<N> = Box<dyn Fn(&N) -> Vec<Choice<N>> + Send + Sync>;
type Test<N> = Box<dyn Fn(&[&N]) -> Verdict + Send + Sync>;

/// A choice names the node's next value. A state is quiescent if no node has a fair choice.
pub struct Machine<N> {
    initial: Vec<N>,
    moves: Moves<N>,
    properties: Vec<(Property, Test<N>)>,
    has_twins: bool,
}

pub fn fair<N>(input: N) -> Choice<N> {
    Choice { input, fair: true }
}

pub fn unfair<N>(input: N) -> Choice<N> {
    Choice { input, fair: false }
}

/// Counters that each go from 0 to `top`.
pub fn counters(count: usize, top: u32) -> Machine<u32> {
    Machine::new(vec![0; count], move |&n| Vec::from_iter((n < top).then(|| fair(n + 1))))
}

impl<N: Value> Machine<N> {
    pub fn new(
        initial: Vec<N>,
        moves: impl Fn(&N) -> Vec<Choice<N>> + Send + Sync + 'static,
    ) -> Self {
        Machine { initial, moves: Box::new(moves), properties: Vec::new(), has_twins: false }
    }

    pub fn judged(
        mut self,
        name: &'static str,
        kind: Kind,
        test: impl Fn(&[&N]) -> Verdict + Send + Sync + 'static,
    ) -> Self {
        self.properties.push((Property { name, kind }, Box::new(test)));
        self
    }

    pub fn with(
        self,
        name: &'static str,
        kind: Kind,
        holds: impl Fn(&[&N]) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.judged(name, kind, move |nodes| match holds(nodes) {
            true => Verdict::Holds,
            false => Verdict::Violated(format!("{nodes:?}")),
        })
    }

    /// Declares that its two nodes may change places.
    pub fn with_twins(self) -> Self {
        Machine { has_twins: true, ..self }
    }

    pub fn shared(self) -> Arc<Self> {
        Arc::new(self)
    }
}

impl<N: Value + Serialize + DeserializeOwned> System for Machine<N> {
    type Node = N;
    type Channel = ();
    type Message = N;
    type Fact = ();
    type Check = usize;
    type View = ();
    type Renaming = ();

    fn initial(&self) -> (Vec<N>, Vec<()>) {
        (self.initial.clone(), Vec::new())
    }

    fn cell_name(&self, cell: Cell) -> String {
        format!("{cell:?}")
    }

    fn pack(&self, content: Content<'_, Self>) -> Vec<u8> {
        let Content::Node(node) = content else { unreachable!("there are no channels") };
        postcard::to_stdvec(node).unwrap()
    }

    fn unpack_node(&self, bytes: &[u8]) -> N {
        postcard::from_bytes(bytes).unwrap()
    }

    fn unpack_channel(&self, _: &[u8]) {}

    fn choices(&self, _: NodeId, node: &N) -> Vec<Choice<N>> {
        (self.moves)(node)
    }

    fn step(&self, _: NodeId, _: &N, input: &N) -> Vec<Variant<N, N>> {
        vec![Variant::new(input.clone())]
    }

    fn push(&self, _: ChannelId, _: &(), _: &N) {}

    fn heads(&self, _: ChannelId, _: &()) -> Vec<Head<(), N>> {
        Vec::new()
    }

    fn facts(&self, _: Cell, content: Content<'_, Self>, facts: &mut Vec<()>) {
        if let Content::Node(node) = content {
            facts.extend((self.moves)(node).iter().find(|choice| choice.fair).map(|_| ()));
        }
    }

    fn blocks(&self) -> Vec<Vec<Cell>> {
        let cells = (0..self.initial.len()).map(|at| NodeId(at).into());
        if self.has_twins { vec![cells.collect()] } else { cells.map(|it| vec![it]).collect() }
    }

    fn is_quiescent(&self, facts: &[()]) -> bool {
        facts.is_empty()
    }

    fn properties(&self) -> Vec<Property> {
        self.properties.iter().map(|(property, _)| *property).collect()
    }

    fn checks(&self) -> Vec<Check<usize>> {
        let cells = || (0..self.initial.len()).map(|at| NodeId(at).into()).collect();
        let check =
            |id| Check { property: id, check: id, cells: cells(), views: vec![], gated: false };
        (0..self.properties.len()).map(check).collect()
    }

    fn symmetries(&self) -> Vec<Symmetry<()>> {
        let swap = Symmetry { nodes: vec![NodeId(1), NodeId(0)], channels: vec![], renaming: () };
        Vec::from_iter(self.has_twins.then_some(swap))
    }

    fn view(&self, _: &usize, _: Cell, _: Content<'_, Self>) {}

    fn judge(&self, &id: &usize, seen: &Seen<'_, Self>) -> Verdict {
        let nodes: Vec<_> = (0..self.initial.len()).map(|at| seen.node(NodeId(at))).collect();
        self.properties[id].1(&nodes)
    }
}
