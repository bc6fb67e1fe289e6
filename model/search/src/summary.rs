//! From the end of a search or a simulation to its report.

use crate::engine::{Ending, Pass};
use crate::options::Options;
use crate::property::{Kind, PropertyId, PropertySet};
use crate::report::{Conclusion, Finding, PropertyReport, Report};
use crate::system::System;
use crate::trace::Trace;
use crate::watch::Watch;

pub(crate) type Violation<S> = (PropertyId, String, Trace<S>);

pub(crate) fn summarise<S: System>(
    system: &S,
    watch: &Watch,
    pass: Pass,
    violations: Vec<Violation<S>>,
) -> Report<S> {
    let shortest = violations.iter().map(|(_, _, trace)| trace.transitions.len()).min();
    let (conclusion, depth) = match (shortest, &pass.ending) {
        (Some(steps), _) => (Conclusion::Violated, steps),
        (None, Ending::Exhausted) => (Conclusion::Proved, pass.depth),
        (None, Ending::Cut { stop, clean, .. }) => (Conclusion::Incomplete(stop.clone()), *clean),
        (None, _) => {
            panic!("a violation has no trace")
        }
    };
    let finished = matches!(pass.ending, Ending::Exhausted);
    Report {
        conclusion,
        is_suspect: matches!(pass.ending, Ending::Cut { seen: Some(_), .. }),
        engine: watch.options.engine,
        states: pass.states,
        transitions: pass.tally.transitions,
        skipped: pass.tally.skipped,
        depth,
        elapsed: watch.elapsed(),
        properties: findings(system, &watch.options, &pass.tally.held, finished, violations),
        outcomes: pass.tally.outcomes,
        cells: Vec::new(),
        centres: None,
        busiest_field: None,
        symmetries: 1,
        liveness: false,
        liveness_stop: None,
        walks: 0,
    }
}

fn findings<S: System>(
    system: &S,
    options: &Options,
    held: &PropertySet,
    finished: bool,
    mut violations: Vec<Violation<S>>,
) -> Vec<PropertyReport<S>> {
    let properties = system.properties();
    let report = |id: PropertyId| {
        let (property, held) = (properties[id], held.contains(&id));
        let finding = match violations.iter().position(|violation| violation.0 == id) {
            Some(position) => {
                let (_, reason, trace) = violations.swap_remove(position);
                Finding::Violated { reason, trace }
            }
            None if held && (finished || property.kind == Kind::Sometimes) => Finding::Holds,
            None if finished => Finding::Vacuous,
            None => Finding::Unknown,
        };
        PropertyReport { id, property, finding }
    };
    options.selected(&properties).into_iter().map(report).collect()
}
