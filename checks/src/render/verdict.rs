//! What a search shows, and what it does not.

use anstyle::Style;
use reckon_search::{Conclusion, Finding, Kind, Stop};

use super::terminal;
use crate::case::Case;
use crate::console::{BAD, GOOD, WARNING};
use crate::run::Run;
use crate::status::Status;
use crate::text::{counted, grouped, listed};

pub fn style(status: Status) -> Style {
    match status {
        Status::AsExpected => GOOD,
        Status::Incomplete => WARNING,
        Status::Failed => BAD,
    }
}

/// The expectation that this run is a proof.
pub fn case(group: &'static str, run: &Run) -> Case {
    let shortest = run.counterexamples().first().map(|it| terminal::plain(&it.transcript()));
    let (name, status, elapsed) = (run.subject.label(), run.status(), run.report.elapsed);
    Case {
        group,
        name,
        status,
        message: headline(run),
        detail: shortest.unwrap_or_default(),
        elapsed,
    }
}

/// The verdict in one line.
pub fn headline(run: &Run) -> String {
    let report = &run.report;
    let at_least = |is_exact: bool| if is_exact { "" } else { "at least " };
    let is_counted = run.is_exact() || report.conclusion == Conclusion::Proved;
    let (states, depth) =
        (format!("{}{}", at_least(is_counted), counted(report.states, "state")), report.depth);
    let is_question = run.scenario().question().is_some();
    match &report.conclusion {
        Conclusion::Proved if is_question => {
            format!("unreachable: not in any run through all {states}")
        }
        Conclusion::Violated if is_question => format!("reached in {}", counted(depth, "step")),
        Conclusion::Incomplete(stop) if report.is_suspect => {
            let what = if is_question { "a run" } else { "a violation" };
            format!("incomplete: {what} was seen, but not yet confirmed by a trace: {}", why(stop))
        }
        Conclusion::Incomplete(stop) if is_question => {
            format!("incomplete, not reached by depth {depth}: {} after {states}", why(stop))
        }
        Conclusion::Proved if run.is_partial() => {
            let names = listed(report.properties.iter().map(|it| it.property.name));
            format!("only {names} checked: no violation in all {states}")
        }
        Conclusion::Proved => {
            let proved = if run.is_safety_only() { "safety proved" } else { "proved" };
            let transitions = counted(report.transitions, "transition");
            format!("{proved} over {states} and {}{transitions}", at_least(run.is_exact()))
        }
        Conclusion::Violated => {
            format!("violated in {}: {}", counted(depth, "step"), listed(report.violated()))
        }
        Conclusion::Incomplete(stop @ Stop::Panicked(_)) => format!("incomplete: {}", why(stop)),
        Conclusion::Incomplete(stop) if run.walks.is_some() => {
            let walks = counted(report.walks, "walk");
            format!("incomplete: no violation in {walks} through {states} ({})", why(stop))
        }
        Conclusion::Incomplete(stop) => {
            format!("incomplete, clean to depth {depth}: {} after {states}", why(stop))
        }
    }
}

pub fn why(stop: &Stop) -> String {
    let words = match stop {
        Stop::MaxStates => "stopped by --max-states",
        Stop::MaxDepth => "stopped by --max-depth",
        Stop::MaxMemory => "stopped at the memory limit",
        Stop::Timeout => "out of time",
        Stop::Interrupted => "interrupted",
        Stop::WalksDone => "all walks taken",
        Stop::Endless => "a run of ever new states leaves the search no end",
        Stop::NoLiveness => {
            "settling was asked for, and only --engine level-order tries it on so many states"
        }
        Stop::PeerLost(how) => how,
        Stop::Checkpoint(cause) => return format!("the checkpoint could not be saved ({cause})"),
        Stop::Panicked(message) => {
            return format!("an internal error stopped the search: {message}");
        }
    };
    words.to_owned()
}

/// What a reader must know beside the headline, as labels and lines.
pub fn small_print(run: &Run) -> Vec<(&'static str, String)> {
    let report = &run.report;
    let mut lines: Vec<_> = run.scenario().summary().into_iter().map(|it| ("within", it)).collect();
    if report.conclusion == Conclusion::Proved {
        if run.scenario().question().is_none() {
            lines.extend(findings(run));
        }
        lines.extend(run.absent_events().map(|it| ("absent", format!("no run has `{it}`"))));
        lines.extend(settling(run).map(|how| ("settling", how)));
        let symmetries = (report.symmetries > 1)
            .then(|| format!("; states are counted up to {} symmetries", report.symmetries));
        let how = match run.is_exact() {
            true => format!("depth {}; {}", report.depth, odds(report.collision_odds())),
            false => {
                format!("by boxes, with {}", counted(report.centres.unwrap_or(0), "master value"))
            }
        };
        lines.push(("search", format!("{how}{}", symmetries.unwrap_or_default())));
        return lines;
    }
    if !run.is_exact() {
        let trace = if report.conclusion == Conclusion::Violated {
            ", so a shorter trace may exist"
        } else {
            ""
        };
        lines.push(("search", format!("by boxes{trace}")));
    }
    if !report.cells.is_empty() {
        let cells = report.cells.iter().take(3);
        let cells = cells.map(|(name, values)| format!("{name} has {} values", grouped(*values)));
        let field = report.busiest_field.as_ref().map(|it| format!("; most differ in {it}"));
        lines.push(("growth", listed(cells) + &field.unwrap_or_default()));
    }
    lines
}

fn findings(run: &Run) -> Vec<(&'static str, String)> {
    let names = |is_witness: bool, is_wanted: fn(&Finding<_>) -> bool| {
        let results = run.report.properties.iter();
        let chosen = results.filter(|it| (it.property.kind == Kind::Sometimes) == is_witness);
        listed(chosen.filter(|it| is_wanted(&it.finding)).map(|it| it.property.name))
    };
    let (holds, is_vacuous) = (
        |it: &Finding<_>| matches!(it, Finding::Holds),
        |it: &Finding<_>| matches!(it, Finding::Vacuous),
    );
    let missed =
        if run.is_partial() { names(true, is_vacuous) } else { listed(run.missed_witnesses()) };
    let lines = [
        ("holds", names(false, holds)),
        ("vacuous", names(false, is_vacuous)),
        ("unknown", names(false, |it| matches!(it, Finding::Unknown))),
        ("reached", names(true, holds)),
        ("not reached", missed),
    ];
    let mut lines: Vec<_> = lines.into_iter().filter(|(_, names)| !names.is_empty()).collect();
    if run.is_partial() {
        lines.push(("not checked", "all other properties, so this is no full proof".to_owned()));
    }
    lines
}

/// How the properties of settling were judged, if any was.
fn settling(run: &Run) -> Option<String> {
    if run.report.liveness {
        return Some("by the liveness pass: every fair run settles".to_owned());
    }
    let too_large = match run.is_exact() {
        true => "the graph is too large; `liveness = true` insists".to_owned(),
        false => "boxes find only deadlocks; `liveness = true` insists".to_owned(),
    };
    let why = run.report.liveness_stop.as_ref().map_or(too_large, why);
    run.is_safety_only()
        .then(|| format!("judged in quiescent states, with no search for loops: {why}"))
}

pub fn odds(of_a_collision: f64) -> String {
    let power = of_a_collision.max(1e-19).log10().ceil();
    format!("odds of a fingerprint collision below 1e{power}")
}
