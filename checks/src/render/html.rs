//! A transcript as one offline page, and as the panel inside Stateright's explorer.

use super::svg;
use crate::text::{counted, escaped, joined};
use crate::transcript::{Entry, Step, Transcript};

const STYLE: &str = include_str!("style.css");

/// Makes room for the panel in the explorer's page. It also hides the explorer's two views of
/// properties by state, which say "Safety holds" of states that nothing has judged.
const EXPLORER_STYLE: &str = "
.main-flex { flex-wrap: nowrap; }
.main-flex-left { flex: 0 0 27%; overflow-wrap: anywhere; }
.main-flex-left a.font-code { font: 12px sans-serif; display: inline; }
.main-flex-left .heading-with-controls label { display: none; }
.main-flex-left ul { font-size: 11px; }
.main-flex-left h3, .path-list li:first-child { display: none; }
.path-list { font-size: 12px; }
.path-list li:nth-child(2) { counter-set: list-item 0; }
.main-flex-right { min-width: 0; margin: 0 10px; }
.main-flex-right .hscroll { overflow: visible; }
";

pub fn page(transcript: &Transcript, scenario_text: &str, commands: &[String]) -> String {
    let setting = &transcript.setting;
    let (title, name) = (escaped(&setting.title), escaped(&setting.scenario));
    let bounds = setting.bounds.iter().map(|line| format!("<li>{}</li>\n", escaped(line)));
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{name}: {title}</title>\n<style>\n{STYLE}</style>\n</head>\n\
         <body class=\"transcript\">\n<h1>{title}</h1>\n\
         <p class=\"quiet\">Scenario {name}, with {protocol}: {length}.</p>\n{scene}\
         <h2>Steps</h2>\n{steps}<h2>Bounds</h2>\n<ul>\n{bounds}</ul>\n\
         <details><summary>The scenario file</summary><pre>{source}</pre></details>\n\
         <h2>See it again</h2>\n<pre>{commands}</pre>\n</body>\n</html>\n",
        protocol = escaped(setting.protocol()),
        length = counted(transcript.steps.len(), "step"),
        scene = scene(transcript),
        steps = steps(transcript),
        bounds = joined(bounds, ""),
        source = escaped(joined(scenario_text.lines(), "\n").replace('\t', " ")),
        commands = escaped(commands.join("\n")),
    )
}

/// The explorer inserts this as HTML, where it expects an SVG.
pub fn panel(transcript: &Transcript) -> String {
    let setting = &transcript.setting;
    let last = transcript.steps.last().map_or("The start.".to_owned(), |step| {
        format!("Step {}: {} {}", transcript.steps.len(), step.actor, step.summary())
    });
    format!(
        "<style>{STYLE}{EXPLORER_STYLE}</style><div class=\"transcript\">\n\
         <p><b>{}</b> <span class=\"quiet\">({}, with {})</span></p>\n<p>{}</p>\n{}</div>",
        escaped(&setting.title),
        escaped(&setting.scenario),
        escaped(setting.protocol()),
        escaped(last),
        scene(transcript)
    )
}

/// The verdict on the last state, with the diagram and the ledgers side by side.
fn scene(transcript: &Transcript) -> String {
    format!(
        "{}<div class=\"beside\">\n<div class=\"diagram\">{}</div>\n\
         <div class=\"books\">{}</div>\n</div>\n",
        verdict(transcript),
        svg::diagram(transcript),
        ledgers(transcript, transcript.steps.len())
    )
}

fn verdict(transcript: &Transcript) -> String {
    if transcript.broken.is_empty() {
        return "<p class=\"verdict\">This state breaks no property.</p>\n".to_owned();
    }
    let lines = transcript.broken.iter().map(|broken| {
        format!("<b>Violated: {}.</b> {}", escaped(&broken.property), escaped(&broken.reason))
    });
    let lines = lines.chain(transcript.endless());
    format!("<p class=\"verdict violated\">{}</p>\n", joined(lines, "<br>\n"))
}

fn ledgers(transcript: &Transcript, after_steps: usize) -> String {
    let is_last = after_steps == transcript.steps.len();
    let mut table = String::from("<table class=\"ledgers\">\n");
    for entries in transcript.ledgers[after_steps].chunk_by(|one, next| one.actor == next.actor) {
        table += &format!("<tr><th colspan=\"2\">{}</th></tr>\n", escaped(&entries[0].actor));
        table.extend(entries.iter().map(|entry| ledger_row(transcript, entry, is_last)));
    }
    table + "</table>\n"
}

fn ledger_row(transcript: &Transcript, entry: &Entry, is_last: bool) -> String {
    let (class, mismatch) =
        match (transcript.blame(entry).filter(|_| is_last), entry.mismatches.first()) {
            (Some(mismatch), _) => (" class=\"blamed\"", Some(mismatch)),
            (None, Some(mismatch)) => (" class=\"differs\"", Some(mismatch)),
            (None, None) => ("", None),
        };
    let why = mismatch.map(|it| format!("<span class=\"why\">{}</span>", escaped(&it.why)));
    let (field, value) = (escaped(&entry.field), escaped(&entry.value));
    format!("<tr{class}><td>{field}</td><td>{value}{}</td></tr>\n", why.unwrap_or_default())
}

fn steps(transcript: &Transcript) -> String {
    let rows =
        transcript.steps.iter().zip(1..).map(|(step, number)| step_row(transcript, step, number));
    format!(
        "<table class=\"steps\">\n\
         <tr><th></th><th>Who</th><th>What happens</th><th>What changes</th></tr>\n{}</table>\n",
        joined(rows, "")
    )
}

fn step_row(transcript: &Transcript, step: &Step, number: usize) -> String {
    let note =
        |class: &str, text: String| format!("<div class=\"{class}\">{}</div>", escaped(text));
    let sent = step.sent.iter().map(|sent| note("quiet", format!("sends {sent}")));
    let lost =
        transcript.lost_in(number).map(|arrow| note("lost-message", format!("lost: {arrow}")));
    let changes = step.changes.iter().map(|change| note("change", change.describe(&step.actor)));
    format!(
        "<tr><td>{number}</td><td>{}</td><td>{}{}</td>\
         <td>{}<details><summary>Ledgers</summary>{}</details></td></tr>\n",
        escaped(&step.actor),
        escaped(&step.event),
        joined(sent.chain(lost), ""),
        joined(changes, ""),
        ledgers(transcript, number)
    )
}
