//! A story in the Informal Trace Format, which Apalache, Quint and their viewers read.

use serde_json::{Value, json};

use crate::story::{Entry, Story};
use crate::text::joined;

pub fn trace(story: &Story) -> Value {
    let broken = story.broken.iter().map(|it| format!("{}: {}", it.property, it.reason));
    let mut trace = json!({
        "#meta": {
            "format": "ITF",
            "format-description": "https://apalache-mc.org/docs/adr/015adr-trace.html",
            "source": story.setting.scenario,
            "description": format!("With {}. {}", story.setting.protocol(), joined(broken, "; ")),
        },
        "vars": ["actor", "event", "ledgers", "in_flight"],
        "states": (0..=story.steps.len()).map(|index| state(story, index)).collect::<Vec<_>>(),
    });
    if let Some(start) = story.loop_start {
        trace["loop"] = json!(start);
    }
    trace
}

fn state(story: &Story, index: usize) -> Value {
    let step = index.checked_sub(1).map(|last| &story.steps[last]);
    let ledger = |entries: &[Entry]| {
        let fields: Vec<_> =
            entries.iter().map(|entry| json!([entry.field, entry.value])).collect();
        json!([entries[0].actor, {"#map": fields}])
    };
    let ledgers = story.ledgers[index].chunk_by(|one, next| one.actor == next.actor).map(ledger);
    let in_flight = story.in_flight(index).map(
        |arrow| json!({"from": arrow.from, "to": arrow.to, "message": arrow.message.to_string()}),
    );
    json!({
        "#meta": {"index": index},
        "actor": step.map_or("", |step| &step.actor),
        "event": step.map_or("", |step| &step.event),
        "ledgers": {"#map": ledgers.collect::<Vec<_>>()},
        "in_flight": in_flight.collect::<Vec<_>>(),
    })
}
