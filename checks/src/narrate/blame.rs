//! Which entries of the ledgers bear on a violation. Like `mismatches`, this only guides the eye.

use reckon_cluster::{Cluster, Message};
use reckon_search::Trace;

use crate::text::listed;
use crate::transcript::{Entry, Step, Violation};

/// A part of a field's name, and the words by which a reason speaks of such a field.
const CUES: &[(&str, &[&str])] = &[
    ("version", &["pool is at", "at v", "version"]),
    (
        "role sorter's account",
        &["role sorter has", "the sorter's account", "a sorter still", "a share of"],
    ),
    ("'s sorter's account", &["'s sorter", "holds as"]),
    ("quota sorter's account", &["quota sorter counts", "its limit"]),
    ("directories", &["directories"]),
    ("principal", &["principal"]),
    ("filter", &["a filter"]),
    ("quota of", &["guarantee", "its limit"]),
    ("total of", &["is free", "free,"]),
    ("allocated on", &["a cycle", "holds as", "is free"]),
    ("offer-", &["on offer", "an offer"]),
    ("activation", &["deactivated"]),
];

/// The violations that can blame an entry. A rule's reason also gets all that its events were about.
pub fn with_subjects(
    cluster: &Cluster,
    trace: &Trace<Cluster>,
    broken: &[Violation],
) -> Vec<Violation> {
    let parts = trace.transitions.iter().flat_map(|it| &it.step.parts);
    let events = parts.filter_map(|part| {
        let Message::Observed(events) = &part.input else { return None };
        Some(events)
    });
    let subjects = listed(events.flatten().flat_map(|it| &it.about).map(|it| &it.subject));
    let mut broken = Vec::from_iter(broken.iter().filter(|it| !it.is_answer()).cloned());
    for Violation { property, reason } in &mut broken {
        if cluster.scenario.rules.iter().any(|rule| rule.property.name == property) {
            *reason += &format!(": {subjects}");
        }
    }
    broken
}

/// Whether a reason names the field: by its task or its operation, or by a cue. If both name
/// agents, it must be the same.
pub fn is_named(actor: &str, field: &str, broken: &[Violation]) -> bool {
    let agent = words(actor).chain(words(field)).find(|it| it.starts_with("agent-"));
    let agent = agent.and_then(|it| it.split('/').next());
    let subject = words(field).find(|it| it.contains("/task-") || it.contains("/operation-"));
    broken.iter().any(|Violation { reason, .. }| {
        let mut agents = words(reason).filter(|it| it.starts_with("agent-")).peekable();
        let is_there =
            agents.peek().is_none() || agent.is_none_or(|own| agents.any(|it| it == own));
        let mut cues = CUES.iter().filter(|it| field.contains(it.0)).flat_map(|it| it.1);
        subject.is_some_and(|subject| words(reason).any(|it| it == subject))
            || (is_there && cues.any(|cue| reason.contains(cue)))
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '-' && it != '/')
}

/// Marks the last ledgers. A reason that names no entry is about the last step, and so about what
/// that has changed, or else about its actor.
pub fn mark(entries: &mut [Entry], broken: &[Violation], steps: &[Step]) {
    let is_short = |entry: &Entry| {
        let actor = entry.actor.rsplit('/').next().unwrap_or_default();
        let words = format!("{actor}: a check failed: {} does not contain", entry.value);
        broken.iter().any(|it| it.reason.contains(&words))
    };
    let is_changed = |entry: &Entry| {
        let mut changes = steps.last().into_iter().flat_map(|step| &step.changes);
        changes.any(|it| (&it.actor, &it.field) == (&entry.actor, &entry.field))
    };
    let tests: [&dyn Fn(&Entry) -> bool; 3] = [
        &|it| {
            it.mismatch_in(broken).is_some()
                || is_named(&it.actor, &it.field, broken)
                || is_short(it)
        },
        &is_changed,
        &|it| steps.last().is_some_and(|step| step.actor == it.actor),
    ];
    let test = tests.into_iter().find(|test| !broken.is_empty() && entries.iter().any(test));
    entries.iter_mut().for_each(|entry| entry.is_blamed = test.is_some_and(|test| test(entry)));
}
