//! States as plain values, and the transitions between them. This is the definition of what a
//! [`System`] means; the interned search must agree with it, successor for successor.

use std::collections::VecDeque;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::property::{PropertyId, Verdict};
use crate::system::{Cell, ChannelId, Content, NodeId, Outcome, System, Variant};

pub struct State<S: System> {
    pub nodes: Vec<Arc<S::Node>>,
    pub channels: Vec<Arc<S::Channel>>,
}

/// What one node did within a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part<M> {
    pub node: NodeId,
    /// With its blanks filled.
    pub input: M,
    /// A position in what [`System::step`] returned.
    pub variant: usize,
    pub note: String,
    pub sends: Vec<(Cell, M)>,
    pub outcomes: Vec<Outcome>,
    pub verdicts: Vec<(PropertyId, Verdict)>,
}

/// What happened in one transition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step<M> {
    /// The node that chose, or the channel that delivered.
    pub source: Cell,
    /// A position in that cell's choices or heads.
    pub position: usize,
    /// The first took the input. Any others took sends from node to node.
    pub parts: Vec<Part<M>>,
}

impl<M> Step<M> {
    pub fn verdicts(&self) -> impl Iterator<Item = &(PropertyId, Verdict)> {
        self.parts.iter().flat_map(|part| &part.verdicts)
    }
}

/// A step, and the state after it.
pub struct Transition<S: System> {
    pub step: Step<S::Message>,
    pub state: State<S>,
}

/// A choice or a head: the start of any number of transitions.
pub(crate) struct Move<S: System> {
    pub source: Cell,
    pub position: usize,
    pub to: NodeId,
    pub input: S::Message,
    pub rest: Option<Arc<S::Channel>>,
    pub fair: bool,
}

/// A transition under way.
struct Partial<S: System> {
    done: Transition<S>,
    waiting: VecDeque<(NodeId, S::Message)>,
    bounded: bool,
}

impl<S: System> State<S> {
    pub fn initial(system: &S) -> Self {
        let (nodes, channels) = system.initial();
        State {
            nodes: nodes.into_iter().map(Arc::new).collect(),
            channels: channels.into_iter().map(Arc::new).collect(),
        }
    }

    /// Nodes, then channels.
    pub fn cells(&self) -> impl Iterator<Item = Cell> + use<S> {
        let nodes = (0..self.nodes.len()).map(|index| Cell::Node(NodeId(index)));
        nodes.chain((0..self.channels.len()).map(|index| Cell::Channel(ChannelId(index))))
    }

    pub fn content(&self, cell: Cell) -> Content<'_, S> {
        match cell {
            Cell::Node(id) => Content::Node(&*self.nodes[id.0]),
            Cell::Channel(id) => Content::Channel(&*self.channels[id.0]),
        }
    }

    pub fn facts(&self, system: &S) -> Vec<S::Fact> {
        let mut facts = Vec::new();
        self.cells().for_each(|cell| system.facts(cell, self.content(cell), &mut facts));
        facts
    }

    /// Every transition from this state, in a fixed order.
    pub fn successors(&self, system: &S) -> Vec<Transition<S>> {
        let facts = self.facts(system);
        let moves = self.cells().flat_map(|cell| self.moves(system, cell));
        moves.flat_map(|start| self.take(system, &start, &facts)).collect()
    }

    pub(crate) fn moves(&self, system: &S, source: Cell) -> Vec<Move<S>> {
        let new =
            |position, to, input, rest, fair| Move { source, position, to, input, rest, fair };
        match source {
            Cell::Node(id) => (system.choices(id, &self.nodes[id.0]).into_iter().enumerate())
                .map(|(index, choice)| new(index, id, choice.input, None, choice.fair))
                .collect(),
            Cell::Channel(id) => (system.heads(id, &self.channels[id.0]).into_iter().enumerate())
                .map(|(index, head)| {
                    new(index, head.to, head.message, Some(head.rest.into()), true)
                })
                .collect(),
        }
    }

    /// The fair moves that can be made.
    pub(crate) fn duties(&self, system: &S) -> Vec<Move<S>> {
        let facts = self.facts(system);
        let moves = self.cells().flat_map(|cell| self.moves(system, cell));
        moves.filter(|it| it.fair && !self.take(system, it, &facts).is_empty()).collect()
    }

    /// The transitions that start with this move. `facts` are this state's.
    pub(crate) fn take(
        &self,
        system: &S,
        start: &Move<S>,
        facts: &[S::Fact],
    ) -> Vec<Transition<S>> {
        let mut transitions = Vec::new();
        let mut input = start.input.clone();
        if system.needs_facts(&input) {
            let Some(token) = system.admit(start.to, &input, facts) else { return transitions };
            input = system.complete(&input, token);
        }
        let mut state = self.clone();
        if let (Cell::Channel(id), Some(rest)) = (start.source, &start.rest) {
            state.channels[id.0] = rest.clone();
        }
        let step = Step { source: start.source, position: start.position, parts: Vec::new() };
        let done = Transition { step, state };
        let partial = Partial { done, waiting: VecDeque::new(), bounded: false };
        partial.handle(system, start.to, &input, &mut transitions);
        transitions
    }
}

/// Nodes that answer each other for ever within one transition are a fault of the system.
pub(crate) const MOST_PARTS: usize = 1000;

impl<S: System> Partial<S> {
    fn handle(&self, system: &S, at: NodeId, input: &S::Message, out: &mut Vec<Transition<S>>) {
        assert!(self.done.step.parts.len() < MOST_PARTS, "sends from node to node do not end");
        let variants = system.step(at, &self.done.state.nodes[at.0], input);
        for (index, variant) in variants.into_iter().enumerate() {
            let Variant { node, sends, outcomes, verdicts, bounded, note } = variant;
            let mut next = Partial {
                done: self.done.clone(),
                waiting: self.waiting.clone(),
                bounded: self.bounded || bounded,
            };
            next.done.state.nodes[at.0] = Arc::new(node);
            sends.iter().for_each(|(to, message)| next.send(system, *to, message));
            let input = input.clone();
            let part = Part { node: at, input, variant: index, note, sends, outcomes, verdicts };
            next.done.step.parts.push(part);
            next.proceed(system, out);
        }
    }

    fn send(&mut self, system: &S, to: Cell, message: &S::Message) {
        match to {
            Cell::Node(id) => self.waiting.push_back((id, message.clone())),
            Cell::Channel(id) => {
                let channel = &mut self.done.state.channels[id.0];
                *channel = Arc::new(system.push(id, channel, message));
            }
        }
    }

    fn proceed(mut self, system: &S, out: &mut Vec<Transition<S>>) {
        let Some((at, mut input)) = self.waiting.pop_front() else {
            if !self.bounded || system.within_bounds(&self.done.state.facts(system)) {
                out.push(self.done);
            }
            return;
        };
        if system.needs_facts(&input) {
            let facts = self.done.state.facts(system);
            let Some(token) = system.admit(at, &input, &facts) else { return };
            input = system.complete(&input, token);
        }
        self.handle(system, at, &input, out);
    }
}

// Deriving these would ask the same of `S` itself.

impl<S: System> Clone for State<S> {
    fn clone(&self) -> Self {
        State { nodes: self.nodes.clone(), channels: self.channels.clone() }
    }
}

impl<S: System> PartialEq for State<S> {
    fn eq(&self, other: &Self) -> bool {
        self.nodes == other.nodes && self.channels == other.channels
    }
}

impl<S: System> Eq for State<S> {}

impl<S: System> Hash for State<S> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.nodes.hash(hasher);
        self.channels.hash(hasher);
    }
}

impl<S: System> fmt::Debug for State<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.nodes).entries(&self.channels).finish()
    }
}

impl<S: System> Clone for Transition<S> {
    fn clone(&self) -> Self {
        Transition { step: self.step.clone(), state: self.state.clone() }
    }
}
