//! A transcript as one offline page. The explorer's panel is made of the same parts.

use super::{flaws, svg};
use crate::text::{counted, escaped, joined, listed, made_by};
use crate::transcript::{Entry, Passage, Step, Transcript, Violation};

pub const STYLE: &str = include_str!("style.css");

pub fn page(transcript: &Transcript, scenario_text: &str, commands: &[String]) -> String {
    let setting = &transcript.setting;
    let (title, name) = (escaped(&setting.title), escaped(&setting.scenario));
    let bounds = setting.bounds.iter().map(|line| format!("<li>{}</li>\n", escaped(line)));
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta name=\"generator\" content=\"{made_by}\">\n\
         <title>{name}: {title}</title>\n<style>\n{STYLE}</style>\n</head>\n\
         <body class=\"transcript\">\n<h1>{title}</h1>\n\
         <p class=\"quiet\">Scenario {name}, with {protocol}: {length}.</p>\n{verdict}{scene}\
         <h2>Steps</h2>\n{steps}<h2>Bounds</h2>\n<ul>\n{bounds}</ul>\n\
         <details><summary>The scenario file</summary><pre>{source}</pre></details>\n\
         <h2>See it again</h2>\n<pre>{commands}</pre>\n\
         <p class=\"quiet\">Made by {made_by}.</p>\n</body>\n</html>\n",
        protocol = escaped(setting.protocol()),
        length = counted(transcript.steps.len(), "step"),
        made_by = made_by(),
        verdict = verdict(transcript),
        scene = scene(transcript),
        steps = steps(transcript),
        bounds = joined(bounds, ""),
        source = escaped(joined(scenario_text.lines(), "\n").replace('\t', " ")),
        commands = escaped(commands.join("\n")),
    )
}

/// The diagram and the last ledgers side by side, and the flaws that acted.
pub fn scene(transcript: &Transcript) -> String {
    let flaws = transcript.flaws().into_iter().map(|(flaw, steps)| {
        let (heading, account) = (flaws::heading(flaw, &steps), flaws::account(flaw));
        format!(
            "<p class=\"flaw-note\"><b>Flaw: {}.</b> {}</p>\n",
            escaped(heading),
            escaped(account)
        )
    });
    format!(
        "<div class=\"beside\">\n<div class=\"diagram\">{}</div>\n\
         <div class=\"books\">{}</div>\n</div>\n{}",
        svg::diagram(transcript),
        ledgers(transcript, transcript.steps.len()),
        joined(flaws, "")
    )
}

pub fn verdict(transcript: &Transcript) -> String {
    if transcript.broken.is_empty() {
        return "<p class=\"verdict\">This state breaks no property.</p>\n".to_owned();
    }
    let lines = transcript.broken.iter().map(|it| match it.is_answer() {
        true => format!("<b>Reached:</b> {}", escaped(&it.reason)),
        false => format!("<b>Violated: {}.</b> {}", escaped(&it.property), escaped(&it.reason)),
    });
    let lines = lines.chain(transcript.endless()).chain(transcript.waits.iter().map(escaped));
    let is_answer = transcript.broken.iter().all(Violation::is_answer);
    let class = if is_answer { "reached" } else { "violated" };
    format!("<p class=\"verdict {class}\">{}</p>\n", joined(lines, "<br>\n"))
}

fn ledgers(transcript: &Transcript, after_steps: usize) -> String {
    let mut table = String::from("<table class=\"ledgers\">\n");
    for entries in transcript.ledgers[after_steps].chunk_by(|one, next| one.actor == next.actor) {
        table += &format!("<tr><th colspan=\"2\">{}</th></tr>\n", escaped(&entries[0].actor));
        table.extend(entries.iter().map(|entry| ledger_row(transcript, entry)));
    }
    table + "</table>\n"
}

fn ledger_row(transcript: &Transcript, entry: &Entry) -> String {
    let (class, mismatch) = match (entry.is_blamed, entry.mismatches.first()) {
        (true, first) => (" class=\"blamed\"", entry.mismatch_in(&transcript.broken).or(first)),
        (false, Some(mismatch)) => (" class=\"differs\"", Some(mismatch)),
        (false, None) => ("", None),
    };
    let why = mismatch.map(|it| format!("<span class=\"why\">{}</span>", escaped(&it.why)));
    let (field, value) = (escaped(&entry.field), escaped(&entry.value));
    format!("<tr{class}><td>{field}</td><td>{value}{}</td></tr>\n", why.unwrap_or_default())
}

fn steps(transcript: &Transcript) -> String {
    let passage = |passage: &Passage| {
        let rows = passage.steps.iter().map(|&(number, step)| step_row(transcript, step, number));
        match (passage.folded(), joined(rows, "")) {
            (Some(words), rows) => {
                format!("<details class=\"fold\"><summary>{words}</summary>\n{rows}</details>\n")
            }
            (None, rows) => rows,
        }
    };
    format!(
        "<div class=\"steps\">\n{}</div>\n",
        joined(transcript.passages().iter().map(passage), "")
    )
}

fn step_row(transcript: &Transcript, step: &Step, number: usize) -> String {
    let sent = step.sent.iter().map(|sent| note("quiet", format!("sends {sent}")));
    let lost =
        transcript.lost_in(number).map(|arrow| note("lost-message", format!("lost: {arrow}")));
    let changes = step.changes.iter().map(|change| note("change", change.describe(&step.actor)));
    let begins_loop = transcript.loop_start == Some(number - 1);
    format!(
        "{}<div class=\"step\"><div><b>{number}. {}</b> {}{}{}</div><div>{}</div>\
         <details><summary>Ledgers</summary>{}</details></div>\n",
        if begins_loop { "<p class=\"verdict violated\">From here on, for ever:</p>" } else { "" },
        escaped(&step.actor),
        escaped(&step.event),
        place(step),
        joined(sent.chain(lost), ""),
        joined(changes, ""),
        ledgers(transcript, number)
    )
}

/// The step's handler, and the flaws that acted in it.
pub fn place(step: &Step) -> String {
    let handler = step.handler.iter().map(|it| note("quiet handler", format!("by {it}")));
    let flaws = step.flaws.first().map(|_| note("flaw", format!("flaw: {}", listed(&step.flaws))));
    joined(handler.chain(flaws), "")
}

fn note(class: &str, text: String) -> String {
    format!("<div class=\"{class}\">{}</div>", escaped(text))
}
