//! A story as text: one line a step, with the fields that it changed beneath.

use crate::console::{Ink, Style};
use crate::story::{Entry, Step, Story};
use crate::text::columns;

/// `verbose` adds every sent message in full, the handlers' outcomes and the whole last ledgers.
pub fn story(story: &Story, ink: Ink, verbose: bool) -> String {
    let mut lines = steps(story, ink, verbose);
    lines.push(String::new());
    for broken in &story.broken {
        let heading = ink.paint(Style::Bad, &format!("violated: {}", broken.property));
        lines.push(format!("{heading}\n  {}", ink.plain(&broken.reason)));
    }
    lines.extend(super::endless(story).map(|line| format!("  {line}")));
    let shown = |entry: &&Entry| verbose || story.blame(entry).is_some();
    lines.extend(ledgers(story.last_ledgers().iter().filter(shown), ink));
    for arrow in story.in_flight(story.steps.len()) {
        lines.push(ink.paint(Style::Quiet, &format!("    in flight: {arrow}")));
    }
    lines.join("\n")
}

pub fn steps(story: &Story, ink: Ink, verbose: bool) -> Vec<String> {
    let width = story.steps.iter().map(|step| step.actor.chars().count()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for (step, number) in story.steps.iter().zip(1..) {
        if story.loop_start == Some(number - 1) {
            lines.push(ink.paint(Style::Bad, "     from here on, for ever:"));
        }
        let actor = ink.paint(Style::Strong, &format!("{:width$}", step.actor));
        let event = if verbose { step.event.clone() } else { step.summary() };
        lines.push(format!("{number:>3}  {actor}  {}", ink.plain(&event)));
        let lost = story.lost_in(number).map(|arrow| (Style::Bad, format!("lost: {arrow}")));
        let details = details(step, verbose).into_iter().map(|line| (Style::Quiet, line));
        for (style, line) in lost.chain(details) {
            lines.push(format!("{:width$}         {}", "", ink.paint(style, &line)));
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
    lines.extend(step.changes.iter().map(|change| change.told_by(&step.actor)));
    lines
}

pub fn ledgers<'a>(entries: impl Iterator<Item = &'a Entry>, ink: Ink) -> Vec<String> {
    let row = |entry: &Entry| vec![entry.actor.clone(), entry.field.clone(), entry.value.clone()];
    let rows: Vec<_> = entries.map(row).collect();
    columns(&rows, &[]).iter().map(|line| format!("    {}", ink.plain(line))).collect()
}
