//! A transcript as text: one line a step, with the fields that it changed beneath.

use crate::console::{BAD, QUIET, STRONG, paint};
use crate::text::{columns, printable};
use crate::transcript::{Entry, Step, Transcript};

/// `verbose` adds every sent message in full, the handlers' outcomes and the whole last ledgers.
pub fn transcript(transcript: &Transcript, verbose: bool) -> String {
    let mut lines = steps(transcript, verbose);
    lines.push(String::new());
    for broken in &transcript.broken {
        let heading = paint(BAD, &format!("violated: {}", broken.property));
        lines.push(format!("{heading}\n  {}", printable(&broken.reason)));
    }
    lines.extend(transcript.endless().map(|line| format!("  {line}")));
    let shown = |entry: &&Entry| verbose || transcript.blame(entry).is_some();
    lines.extend(ledgers(transcript.last_ledgers().iter().filter(shown)));
    for arrow in transcript.in_flight(transcript.steps.len()) {
        lines.push(paint(QUIET, &format!("    in flight: {arrow}")));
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
    for (step, number) in transcript.steps.iter().zip(1..) {
        if transcript.loop_start == Some(number - 1) {
            lines.push(paint(BAD, "     from here on, for ever:"));
        }
        let actor = paint(STRONG, &format!("{:width$}", step.actor));
        let event = if verbose { step.event.clone() } else { step.summary() };
        lines.push(format!("{number:>3}  {actor}  {}", printable(&event)));
        let lost = transcript.lost_in(number).map(|arrow| (BAD, format!("lost: {arrow}")));
        let details = details(step, verbose).into_iter().map(|line| (QUIET, line));
        for (style, line) in lost.chain(details) {
            lines.push(format!("{:width$}         {}", "", paint(style, &line)));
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
