//! A story as one offline page, and as the panel inside Stateright's explorer.

use super::svg;
use crate::story::{Entry, Step, Story};
use crate::text::{counted, escaped, joined};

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

pub fn page(story: &Story, scenario_text: &str, commands: &[String]) -> String {
    let setting = &story.setting;
    let (title, name) = (escaped(&setting.title), escaped(&setting.scenario));
    let bounds = setting.bounds.iter().map(|line| format!("<li>{}</li>\n", escaped(line)));
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{name}: {title}</title>\n<style>\n{STYLE}</style>\n</head>\n\
         <body class=\"story\">\n<h1>{title}</h1>\n\
         <p class=\"quiet\">Scenario {name}, with {protocol}: {length}.</p>\n{scene}\
         <h2>Steps</h2>\n{steps}<h2>Bounds</h2>\n<ul>\n{bounds}</ul>\n\
         <details><summary>The scenario file</summary><pre>{source}</pre></details>\n\
         <h2>See it again</h2>\n<pre>{commands}</pre>\n</body>\n</html>\n",
        protocol = escaped(setting.protocol()),
        length = counted(story.steps.len(), "step"),
        scene = scene(story),
        steps = steps(story),
        bounds = joined(bounds, ""),
        source = escaped(joined(scenario_text.lines(), "\n").replace('\t', " ")),
        commands = escaped(commands.join("\n")),
    )
}

/// The explorer inserts this as HTML, where it expects an SVG.
pub fn panel(story: &Story) -> String {
    let setting = &story.setting;
    let last = story.steps.last().map_or("The start.".to_owned(), |step| {
        format!("Step {}: {} {}", story.steps.len(), step.actor, step.summary())
    });
    format!(
        "<style>{STYLE}{EXPLORER_STYLE}</style><div class=\"story\">\n\
         <p><b>{}</b> <span class=\"quiet\">({}, with {})</span></p>\n<p>{}</p>\n{}</div>",
        escaped(&setting.title),
        escaped(&setting.scenario),
        escaped(setting.protocol()),
        escaped(last),
        scene(story)
    )
}

/// The verdict on the last state, with the diagram and the ledgers side by side.
fn scene(story: &Story) -> String {
    format!(
        "{}<div class=\"beside\">\n<div class=\"diagram\">{}</div>\n\
         <div class=\"books\">{}</div>\n</div>\n",
        verdict(story),
        svg::diagram(story),
        ledgers(story, story.steps.len())
    )
}

fn verdict(story: &Story) -> String {
    if story.broken.is_empty() {
        return "<p class=\"verdict\">This state breaks no property.</p>\n".to_owned();
    }
    let lines = story.broken.iter().map(|broken| {
        format!("<b>Violated: {}.</b> {}", escaped(&broken.property), escaped(&broken.reason))
    });
    let lines = lines.chain(super::endless(story));
    format!("<p class=\"verdict violated\">{}</p>\n", joined(lines, "<br>\n"))
}

fn ledgers(story: &Story, after_steps: usize) -> String {
    let is_last = after_steps == story.steps.len();
    let mut table = String::from("<table class=\"ledgers\">\n");
    for entries in story.ledgers[after_steps].chunk_by(|one, next| one.actor == next.actor) {
        table += &format!("<tr><th colspan=\"2\">{}</th></tr>\n", escaped(&entries[0].actor));
        table.extend(entries.iter().map(|entry| ledger_row(story, entry, is_last)));
    }
    table + "</table>\n"
}

fn ledger_row(story: &Story, entry: &Entry, is_last: bool) -> String {
    let (class, dispute) = match (story.blame(entry).filter(|_| is_last), entry.disputes.first()) {
        (Some(dispute), _) => (" class=\"blamed\"", Some(dispute)),
        (None, Some(dispute)) => (" class=\"differs\"", Some(dispute)),
        (None, None) => ("", None),
    };
    let why = dispute.map(|it| format!("<span class=\"why\">{}</span>", escaped(&it.why)));
    let (field, value) = (escaped(&entry.field), escaped(&entry.value));
    format!("<tr{class}><td>{field}</td><td>{value}{}</td></tr>\n", why.unwrap_or_default())
}

fn steps(story: &Story) -> String {
    let rows = story.steps.iter().zip(1..).map(|(step, number)| step_row(story, step, number));
    format!(
        "<table class=\"steps\">\n\
         <tr><th></th><th>Who</th><th>What happens</th><th>What changes</th></tr>\n{}</table>\n",
        joined(rows, "")
    )
}

fn step_row(story: &Story, step: &Step, number: usize) -> String {
    let note =
        |class: &str, text: String| format!("<div class=\"{class}\">{}</div>", escaped(text));
    let sent = step.sent.iter().map(|sent| note("quiet", format!("sends {sent}")));
    let lost = story.lost_in(number).map(|arrow| note("lost-message", format!("lost: {arrow}")));
    let changes = step.changes.iter().map(|change| note("change", change.told_by(&step.actor)));
    format!(
        "<tr><td>{number}</td><td>{}</td><td>{}{}</td>\
         <td>{}<details><summary>Ledgers</summary>{}</details></td></tr>\n",
        escaped(&step.actor),
        escaped(&step.event),
        joined(sent.chain(lost), ""),
        joined(changes, ""),
        ledgers(story, number)
    )
}
