//! A transcript as text: one line a step, with its handler and the fields that it changed beneath.

use super::flaws;
use crate::console::{BAD, GOOD, QUIET, STRONG, WARNING, paint};
use crate::text::{columns, hanging, listed, printable};
use crate::transcript::{Entry, Step, Transcript};

/// `verbose` unfolds every step, and adds every sent message in full, the handlers' outcomes and
/// the whole last ledgers.
pub fn transcript(transcript: &Transcript, verbose: bool) -> String {
    let mut lines = steps(transcript, verbose);
    lines.push(String::new());
    for broken in &transcript.broken {
        let heading = match broken.is_answer() {
            true => paint(GOOD, "reached:"),
            false => paint(BAD, &format!("violated: {}", broken.property)),
        };
        lines.push(format!("{heading}\n  {}", printable(&broken.reason)));
    }
    let never = transcript.endless().into_iter().chain(transcript.waits.clone());
    lines.extend(never.map(|line| format!("  {}", printable(&line))));
    lines.extend(ledgers(transcript.last_ledgers().iter().filter(|it| verbose || it.is_blamed)));
    for arrow in transcript.in_flight(transcript.steps.len()) {
        lines.push(paint(QUIET, &format!("    in flight: {arrow}")));
    }
    for (flaw, steps) in transcript.flaws() {
        lines.push(paint(WARNING, &format!("flaw: {}", flaws::heading(flaw, &steps))));
        lines.push(hanging("", &flaws::account(flaw), 1));
    }
    lines.join("\n")
}

/// For a report, which takes no colours.
pub fn plain(transcript: &Transcript) -> String {
    anstream::adapter::strip_str(&self::transcript(transcript, false)).to_string()
}

pub fn steps(transcript: &Transcript, verbose: bool) -> Vec<String> {
    let width = transcript.steps.iter().map(|step| step.actor.chars().count()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for passage in transcript.passages() {
        if let Some(words) = passage.folded().filter(|_| !verbose) {
            lines.push(paint(QUIET, &format!("  …  {words} (--verbose shows them)")));
            continue;
        }
        for (number, step) in passage.steps {
            if transcript.loop_start == Some(number - 1) {
                lines.push(paint(BAD, "     from here on, for ever:"));
            }
            let actor = paint(STRONG, &format!("{:width$}", step.actor));
            let event = if verbose { step.event.clone() } else { step.summary() };
            lines.push(format!("{number:>3}  {actor}  {}", printable(&event)));
            let handler = step.handler.iter().map(|it| (QUIET, format!("by {it}")));
            let flaw = (!step.flaws.is_empty()).then(|| format!("flaw: {}", listed(&step.flaws)));
            let lost = transcript.lost_in(number).map(|arrow| (BAD, format!("lost: {arrow}")));
            let details = details(step, verbose).into_iter().map(|line| (QUIET, line));
            let notes = handler.chain(flaw.map(|it| (WARNING, it))).chain(lost).chain(details);
            lines.extend(
                notes.map(|(style, it)| format!("{:width$}         {}", "", paint(style, &it))),
            );
        }
    }
    lines
}

fn details(step: &Step, verbose: bool) -> Vec<String> {
    let mut lines = Vec::new();
    if verbose {
        lines.extend(step.sent.iter().map(|sent| format!("sends {sent}")));
        lines.extend(step.outcomes.iter().map(|outcome| format!("[{outcome}]")));
    }
    lines.extend(step.changes.iter().map(|change| change.describe(&step.actor)));
    lines
}

pub fn ledgers<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<String> {
    let row = |entry: &Entry| vec![entry.actor.clone(), entry.field.clone(), entry.value.clone()];
    let rows: Vec<_> = entries.map(row).collect();
    columns(&rows, &[]).iter().map(|line| format!("    {}", printable(line))).collect()
}
