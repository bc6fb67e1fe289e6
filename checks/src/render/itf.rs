//! A transcript in the Informal Trace Format, which Apalache, Quint and their viewers read.

use serde_json::{Value, json};

use crate::text::{joined, made_by};
use crate::transcript::{Entry, Transcript};

pub fn trace(transcript: &Transcript) -> Value {
    let broken = transcript.broken.iter().map(|it| format!("{}: {}", it.property, it.reason));
    let mut trace = json!({
        "#meta": {
            "format": "ITF",
            "format-description": "https://apalache-mc.org/docs/adr/015adr-trace.html",
            "source": transcript.setting.scenario,
            "generator": made_by(),
            "varTypes": {
                "actor": "Str",
                "event": "Str",
                "ledgers": "Str -> (Str -> Str)",
                "in_flight": "Seq({ from: Str, to: Str, message: Str })",
            },
            "description": format!("With {}. {}", transcript.setting.protocol(), joined(broken, "; ")),
        },
        "vars": ["actor", "event", "ledgers", "in_flight"],
        "states": (0..=transcript.steps.len()).map(|index| state(transcript, index)).collect::<Vec<_>>(),
    });
    if let Some(start) = transcript.loop_start {
        trace["loop"] = json!(start);
    }
    trace
}

fn state(transcript: &Transcript, index: usize) -> Value {
    let step = index.checked_sub(1).map(|last| &transcript.steps[last]);
    let ledger = |entries: &[Entry]| {
        let fields: Vec<_> =
            entries.iter().map(|entry| json!([entry.field, entry.value])).collect();
        json!([entries[0].actor, {"#map": fields}])
    };
    let ledgers =
        transcript.ledgers[index].chunk_by(|one, next| one.actor == next.actor).map(ledger);
    let in_flight = transcript.in_flight(index).map(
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
