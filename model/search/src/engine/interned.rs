//! A system as a Stateright model of interned states.

use std::sync::{Arc, Mutex};

use stateright::Model;

use crate::graph::{EMPTY, Edge, Expander, Graph, Origin, SetId, ValueId};
use crate::options::Options;
use crate::property::{Kind, Property, PropertyId, Verdict};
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
        stateright_properties(&self.graph.properties)
    }
}

/// A system's properties as Stateright's.
///
/// Stateright's `eventually` misses cycles, so ours become `always`, judged at quiescence. The
/// last is a sentinel that always holds: Stateright stops once every property has fired.
///
/// Stateright needs a function for each, so those past the 64th share one, less their witnesses.
fn stateright_properties(listed: &[Property]) -> Vec<stateright::Property<Interned>> {
    // A condition is a bare function, so the property's number has to be part of its type.
    fn condition<const ID: usize>(witness: bool) -> fn(&Interned, &Row) -> bool {
        if witness {
            |model, state| model.verdict(ID, state) == Verdict::Holds
        } else {
            |model, state| !matches!(model.verdict(ID, state), Verdict::Violated(_))
        }
    }
    macro_rules! conditions {
        ($($id:literal)*) => { [$(condition::<$id>),*] };
    }
    let conditions = conditions!(
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33
        34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
    );
    let named = listed.iter().zip(conditions).map(|(it, condition)| match it.kind {
        Kind::Sometimes => stateright::Property::sometimes(it.name, condition(true)),
        _ => stateright::Property::always(it.name, condition(false)),
    });
    let rest =
        stateright::Property::always("the remaining properties", |model: &Interned, state| {
            let mut rest = model.graph.properties.iter().enumerate().skip(64);
            rest.all(|(id, it)| {
                it.kind == Kind::Sometimes
                    || !matches!(model.verdict(id, state), Verdict::Violated(_))
            })
        });
    let rest = (listed.len() > 64).then_some(rest);
    named.chain(rest).chain([stateright::Property::always("search goes on", |_, _| true)]).collect()
}
