//! Judging plain states, with reasons.

use crate::property::{Kind, Property, PropertyId, Verdict};
use crate::rounds::Runaway;
use crate::state::{State, Step};
use crate::system::{Check, Seen, System};
use crate::trace::Trace;

/// A system's properties and checks, listed once.
pub struct Judge<S: System> {
    pub properties: Vec<Property>,
    pub(crate) checks: Vec<Check<S::Check>>,
}

impl<S: System> Judge<S> {
    pub fn new(system: &S) -> Self {
        Judge { properties: system.properties(), checks: system.checks() }
    }

    /// Each property's verdict on the state and on the step that led to it.
    pub fn verdicts(
        &self,
        system: &S,
        step: Option<&Step<S::Message>>,
        state: &State<S>,
    ) -> Vec<Verdict> {
        self.verdicts_of(system, step, state, &state.facts(system), |_| true)
    }

    /// The properties that the state or the step violates, with the reasons.
    pub fn violations(
        &self,
        system: &S,
        step: Option<&Step<S::Message>>,
        state: &State<S>,
    ) -> Vec<(PropertyId, String)> {
        let verdicts = self.verdicts(system, step, state).into_iter().enumerate();
        let violated = verdicts.filter_map(|(id, verdict)| match verdict {
            Verdict::Violated(reason) => Some((id, reason)),
            _ => None,
        });
        violated.collect()
    }

    /// The properties that the run violates by going on for ever as its loop does, with the reasons.
    pub fn endless(&self, system: &S, trace: &Trace<S>) -> Vec<(PropertyId, String)> {
        let (last, steps) = (trace.last_state(), trace.transitions.len());
        let (end, unrest) = if trace.is_fair_loop(system) {
            let why = match trace.loop_start == Some(steps) {
                true => "work is left that nobody can do, so it never comes to rest",
                false => "these steps repeat for ever, so it never comes to rest",
            };
            (last.clone(), trace.is_restless(system).then(|| why.to_owned()))
        } else if let Some(Runaway { rounds, end }) =
            trace.loop_start.and_then(|_| Runaway::from(system, last.clone(), steps))
        {
            let steps = rounds.concat().len();
            (
                end,
                Some(format!(
                    "these steps repeat with ever new values: {steps} more bring no rest"
                )),
            )
        } else {
            return Vec::new();
        };
        let reason = |id: PropertyId| match self.properties[id].kind {
            Kind::AtQuiescence => unrest.clone(),
            Kind::Eventually => {
                self.unsettled(system, id, &end).and(self.unsettled(system, id, last))
            }
            Kind::LeadsTo => {
                let on_loop = (trace.loop_start?..=steps).map(|at| trace.state(at));
                let mut states = on_loop.chain([&end]);
                states.clone().all(|state| self.owes(system, id, state)).then_some(())?;
                let reason = states.find_map(|state| self.unsettled(system, id, state));
                Some(reason.unwrap_or_else(|| "something stays owed for ever".to_owned()))
            }
            Kind::Always | Kind::Sometimes => None,
        };
        (0..self.properties.len()).filter_map(|id| Some((id, reason(id)?))).collect()
    }

    /// Whether nothing is obliged to happen in this state, and staying there violates the property.
    pub(crate) fn is_stuck(&self, system: &S, property: PropertyId, state: &State<S>) -> bool {
        state.duties(system).is_empty()
            && match self.properties[property].kind {
                Kind::AtQuiescence => !system.is_quiescent(&state.facts(system)),
                Kind::Eventually => self.unsettled(system, property, state).is_some(),
                Kind::LeadsTo => self.owes(system, property, state),
                Kind::Always | Kind::Sometimes => false,
            }
    }

    fn owes(&self, system: &S, property: PropertyId, state: &State<S>) -> bool {
        let facts = state.facts(system);
        let mut checks = self.checks.iter().filter(|check| check.property == property);
        checks.any(|check| judge(system, check, state, &facts) != Verdict::Nothing)
    }

    /// Why an `Eventually` property is not settled in this state, be it quiescent or not.
    pub fn unsettled(&self, system: &S, property: PropertyId, state: &State<S>) -> Option<String> {
        let facts = state.facts(system);
        let mut checks = self.checks.iter().filter(|check| check.property == property);
        checks.find_map(|check| match judge(system, check, state, &facts) {
            Verdict::Violated(reason) => Some(reason),
            _ => None,
        })
    }

    pub(crate) fn verdicts_of(
        &self,
        system: &S,
        step: Option<&Step<S::Message>>,
        state: &State<S>,
        facts: &[S::Fact],
        wanted: impl Fn(&Check<S::Check>) -> bool,
    ) -> Vec<Verdict> {
        let mut verdicts = vec![Verdict::Nothing; self.properties.len()];
        for (id, verdict) in step.into_iter().flat_map(Step::verdicts) {
            self.merge(&mut verdicts, *id, verdict.clone());
        }
        let quiescent = system.is_quiescent(facts);
        for check in self.checks.iter().filter(|check| wanted(check)) {
            if quiescent || !self.properties[check.property].kind.waits_for_quiescence() {
                self.merge(&mut verdicts, check.property, judge(system, check, state, facts));
            }
        }
        verdicts
    }

    /// Keeps the first violation, or else any `Holds`.
    fn merge(&self, verdicts: &mut [Verdict], id: PropertyId, new: Verdict) {
        match (&verdicts[id], &new) {
            (Verdict::Violated(_), _) | (_, Verdict::Nothing) => {}
            (_, Verdict::Violated(_)) if self.properties[id].kind == Kind::Sometimes => {}
            _ => verdicts[id] = new,
        }
    }
}

fn judge<S: System>(
    system: &S,
    check: &Check<S::Check>,
    state: &State<S>,
    facts: &[S::Fact],
) -> Verdict {
    if check.gated && !system.applies(&check.check, facts) {
        return Verdict::Nothing;
    }
    let view = |&cell| system.view(&check.check, cell, state.content(cell));
    let views: Vec<_> = check.views.iter().map(view).collect();
    let seen = Seen {
        cells: check.cells.iter().map(|&cell| (cell, state.content(cell))).collect(),
        views: check.views.iter().copied().zip(&views).collect(),
    };
    system.judge(&check.check, &seen)
}
