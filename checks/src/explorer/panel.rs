//! What the explorer shows of one step. Stateright inserts it as HTML, where it expects an SVG.

use reckon_cluster::{Cluster, observations};
use reckon_search::Trace;

use super::{Explorer, link};
use crate::narrate;
use crate::render::html;
use crate::replay::Failure;
use crate::text::{escaped, joined, listed};
use crate::transcript::{Transcript, Violation};

pub fn of(explorer: &Explorer, mut trace: Trace<Cluster>) -> String {
    let Explorer { cluster, judge, results } = explorer;
    let shared = |(found, _): &Failure| {
        found.indices.iter().zip(&trace.indices).take_while(|(one, other)| one == other).count()
    };
    let nearest = results.runs.iter().rev().map(|run| (run, shared(run))).max_by_key(|it| it.1);
    // A run that never settles shows in no single state, so it is known only from the search.
    let mut broken = Vec::new();
    for (found, violations) in results.runs.iter().filter(|it| it.0.indices == trace.indices) {
        trace.loop_start = trace.loop_start.or(found.loop_start);
        broken.extend(violations.iter().cloned());
    }
    for (id, reason) in judge.violations(cluster, trace.last_step(), trace.last_state()) {
        let property = judge.properties[id].name.to_owned();
        if broken.iter().all(|it| it.property != property) {
            broken.push(Violation { property, reason });
        }
    }
    let unchecked = broken.iter().map(|it| &it.property).filter(|it| !results.has_checked(it));
    let unchecked = match listed(unchecked) {
        names if names.is_empty() => names,
        names => format!("<p class=\"quiet\">The search did not check {}.</p>\n", escaped(names)),
    };
    let transcript = narrate::transcript(cluster, &trace, broken);
    let steps = trace.indices.len();
    let verdict = match nearest.and_then(|(run, shared)| within_loop(run, shared, steps)) {
        Some(verdict) if transcript.broken.is_empty() => verdict,
        _ => html::verdict(&transcript),
    };
    format!(
        "<div class=\"transcript\">\n{}{}{verdict}{unchecked}{}</div>",
        nearest.map(|(run, shared)| way_back(run, shared, steps)).unwrap_or_default(),
        last_step(cluster, &trace, &transcript),
        html::scene(&transcript)
    )
}

fn last_step(cluster: &Cluster, trace: &Trace<Cluster>, transcript: &Transcript) -> String {
    let Some((step, taken)) = transcript.steps.last().zip(trace.last_step()) else {
        return "<p>The start.</p>\n".to_owned();
    };
    let number = transcript.steps.len();
    let events = observations(cluster, trace.state(number - 1), taken);
    let events = match joined(events, "; ") {
        events if events.is_empty() => events,
        events => format!("<div class=\"quiet events\">events: {}</div>", escaped(events)),
    };
    let (actor, words) = (escaped(&step.actor), escaped(step.summary()));
    format!(
        "<div class=\"last-step\"><b>Step {number}: {actor}</b> {words}{}{events}</div>\n",
        html::place(step)
    )
}

/// `shared` of the `steps` are those of the run that was found.
fn way_back((found, broken): &Failure, shared: usize, steps: usize) -> String {
    let name = match broken.first() {
        None => "the saved trace",
        Some(first) if first.is_answer() => "the answer",
        Some(_) => "the counterexample",
    };
    let (end, length) = (link(&found.indices), found.indices.len());
    let words = match length - shared {
        0 if shared == steps => return String::new(),
        _ if shared == steps => {
            format!("Step {steps} of {length} of {name}. <a href=\"{end}\">Go to its end</a>")
        }
        rest => format!(
            "This run has left {name}. <a href=\"{end}?offset={rest}\">Back to step {shared}</a>, \
             or <a href=\"{end}\">to its end</a>"
        ),
    };
    format!("<p class=\"way-back\">{words}.</p>\n")
}

fn within_loop((found, broken): &Failure, shared: usize, steps: usize) -> Option<String> {
    let first = found.loop_start.filter(|&start| shared == steps && start < steps)? + 1;
    Some(format!(
        "<p class=\"verdict violated\"><b>Inside the loop.</b> Steps {first} to {} can repeat for \
         ever, which violates {}.</p>\n",
        found.indices.len(),
        escaped(listed(broken.iter().map(|it| &it.property)))
    ))
}
