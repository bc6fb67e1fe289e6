//! A system as a Stateright model of interned states.

use std::sync::{Arc, Mutex};

use stateright::Model;

use crate::graph::{EMPTY, Edge, Expander, Graph, Origin, SetId, ValueId};
use crate::options::Options;
use crate::plain::{Judged, stateright_properties};
use crate::property::{Property, PropertyId, Verdict};
use crate::system::System;

pub struct Interned {
    pub(crate) graph: Arc<Graph>,
    /// Stateright has no place for what belongs to a thread, so threads borrow from here.
    idle: Mutex<Vec<Expander>>,
}

/// A state of [`Interned`]. The numbers in it mean nothing outside one model.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Row {
    pub(crate) values: Box<[ValueId]>,
    /// By the step that led here.
    pub(crate) violated: SetId,
}

impl Interned {
    pub fn new<S: System>(system: Arc<S>, options: &Options) -> Self {
        Interned::of(Graph::new(system, options))
    }

    pub(crate) fn of(graph: Arc<Graph>) -> Self {
        Interned { graph, idle: Mutex::default() }
    }

    fn with_expander<T>(&self, work: impl FnOnce(&mut Expander) -> T) -> T {
        let idle = self.idle.lock().unwrap().pop();
        let mut expander = idle.unwrap_or_else(|| Expander::new(&self.graph, false));
        let result = work(&mut expander);
        self.idle.lock().unwrap().push(expander);
        result
    }

    fn violated(&self, row: &Row) -> SetId {
        let judge = |expander: &mut Expander| expander.at(&row.values, Origin::UNKNOWN).judge();
        self.graph.union(self.with_expander(judge), row.violated)
    }
}

impl Judged for Interned {
    fn listed(&self) -> &[Property] {
        &self.graph.properties
    }

    /// Reasons are not kept with interned states.
    fn verdict(&self, property: PropertyId, row: &Row) -> Verdict {
        let holds = |it: &mut Expander| it.at(&row.values, Origin::UNKNOWN).holds(property);
        match self.graph.set(self.violated(row)).contains(&property) {
            true => Verdict::Violated(String::new()),
            false if self.with_expander(holds) => Verdict::Holds,
            false => Verdict::Nothing,
        }
    }
}

impl Model for Interned {
    type State = Row;
    /// An action is the row that it leads to.
    type Action = Row;

    fn init_states(&self) -> Vec<Row> {
        vec![Row { values: self.with_expander(Expander::initial).0.into(), violated: EMPTY }]
    }

    fn actions(&self, row: &Row, actions: &mut Vec<Row>) {
        let mut add = |edge: Edge, next: &[ValueId]| {
            actions.push(Row { values: next.into(), violated: edge.violated });
        };
        self.with_expander(|expander| expander.at(&row.values, Origin::UNKNOWN).expand(&mut add));
    }

    fn next_state(&self, _: &Row, action: Row) -> Option<Row> {
        Some(action)
    }

    fn properties(&self) -> Vec<stateright::Property<Self>> {
        stateright_properties(self)
    }
}
