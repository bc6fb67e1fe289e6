//! A system as a Stateright model of plain states, for the explorer.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use stateright::Model;

use crate::judge::Judge;
use crate::property::{Kind, Property, PropertyId, Verdict};
use crate::state::{State, Step, Transition};
use crate::system::System;

pub struct Plain<S: System> {
    pub system: Arc<S>,
    pub judge: Judge<S>,
}

/// A state with the step that led to it, since Stateright judges states alone. Two are the same
/// if their states are, unless a step violated a property.
pub struct Visit<S: System> {
    pub step: Option<Arc<Step<S::Message>>>,
    pub state: State<S>,
}

impl<S: System> Plain<S> {
    pub fn new(system: Arc<S>) -> Self {
        Plain { judge: Judge::new(&system), system }
    }
}

/// A model that can say what each of a system's properties makes of a state.
pub trait Judged: Model {
    fn listed(&self) -> &[Property];
    /// Of the property at this position in the list.
    fn verdict(&self, property: PropertyId, state: &Self::State) -> Verdict;
}

impl<S: System> Judged for Plain<S> {
    fn listed(&self) -> &[Property] {
        &self.judge.properties
    }

    fn verdict(&self, property: PropertyId, visit: &Visit<S>) -> Verdict {
        let (system, step, state) = (&*self.system, visit.step.as_deref(), &visit.state);
        let facts = state.facts(system);
        let mut verdicts =
            self.judge.verdicts_of(system, step, state, &facts, |check| check.property == property);
        verdicts.swap_remove(property)
    }
}

/// A system's properties as Stateright's, for any model that wraps one of ours.
///
/// Stateright's `eventually` misses cycles, so ours become `always`, judged at quiescence. The
/// last is a sentinel that always holds: Stateright stops once every property has fired.
///
/// Stateright needs a function for each, so those past the 64th share one, less their witnesses.
pub fn stateright_properties<M: Judged>(model: &M) -> Vec<stateright::Property<M>> {
    // A condition is a bare function, so the property's number has to be part of its type.
    fn condition<M: Judged, const ID: usize>(witness: bool) -> fn(&M, &M::State) -> bool {
        if witness {
            |model, state| model.verdict(ID, state) == Verdict::Holds
        } else {
            |model, state| !matches!(model.verdict(ID, state), Verdict::Violated(_))
        }
    }
    macro_rules! conditions {
        ($($id:literal)*) => { [$(condition::<M, $id>),*] };
    }
    let conditions = conditions!(
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33
        34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
    );
    let named = model.listed().iter().zip(conditions).map(|(it, condition)| match it.kind {
        Kind::Sometimes => stateright::Property::sometimes(it.name, condition(true)),
        _ => stateright::Property::always(it.name, condition(false)),
    });
    let rest = stateright::Property::always("the remaining properties", |model: &M, state| {
        let mut rest = model.listed().iter().enumerate().skip(64);
        rest.all(|(id, it)| {
            it.kind == Kind::Sometimes || !matches!(model.verdict(id, state), Verdict::Violated(_))
        })
    });
    let rest = (model.listed().len() > 64).then_some(rest);
    named.chain(rest).chain([stateright::Property::always("search goes on", |_, _| true)]).collect()
}

impl<S: System> Model for Plain<S> {
    type State = Visit<S>;
    /// An action is the visit that it leads to.
    type Action = Visit<S>;

    fn init_states(&self) -> Vec<Visit<S>> {
        vec![Visit { step: None, state: State::initial(&self.system) }]
    }

    fn actions(&self, visit: &Visit<S>, actions: &mut Vec<Visit<S>>) {
        let visits = visit.state.successors(&self.system).into_iter();
        actions.extend(
            visits.map(|Transition { step, state }| Visit { step: Some(step.into()), state }),
        );
    }

    fn next_state(&self, _: &Visit<S>, action: Visit<S>) -> Option<Visit<S>> {
        Some(action)
    }

    fn properties(&self) -> Vec<stateright::Property<Self>> {
        stateright_properties(self)
    }
}

impl<S: System> Visit<S> {
    pub(crate) fn broken(&self) -> impl Iterator<Item = PropertyId> {
        let verdicts = self.step.iter().flat_map(|step| step.verdicts());
        verdicts.filter(|(_, verdict)| matches!(verdict, Verdict::Violated(_))).map(|(id, _)| *id)
    }
}

impl<S: System> Clone for Visit<S> {
    fn clone(&self) -> Self {
        Visit { step: self.step.clone(), state: self.state.clone() }
    }
}

impl<S: System> PartialEq for Visit<S> {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state && self.broken().eq(other.broken())
    }
}

impl<S: System> Hash for Visit<S> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.state.hash(hasher);
        self.broken().for_each(|id| id.hash(hasher));
    }
}

impl<S: System> fmt::Debug for Visit<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Visit").field("step", &self.step).field("state", &self.state).finish()
    }
}
