//! A plain state as Stateright's own search takes it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::property::{PropertyId, Verdict};
use crate::state::{State, Step};
use crate::system::System;

/// A state with the step that led to it, since Stateright judges states alone. Two are the same
/// if their states are, unless a step violated a property.
pub(super) struct Visit<S: System> {
    pub step: Option<Arc<Step<S::Message>>>,
    pub state: State<S>,
}

impl<S: System> Visit<S> {
    pub fn broken(&self) -> impl Iterator<Item = PropertyId> {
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
