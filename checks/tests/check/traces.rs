//! Counterexamples: the same everywhere, and replayable.

mod narration;

use std::collections::BTreeSet;
use std::fs;

use reckon_check::narrate::{self, events};
use reckon_check::transcript::Delivery;
use reckon_cluster::{Message, successors};
use reckon_search::Trace;

use crate::support::{Folder, TICKETS, check, cluster, in_package};

const SAMPLE: &str = include_str!("samples/trace-1.json");

#[test]
fn a_trace_does_not_depend_on_the_threads() {
    for ticket in TICKETS {
        let found = |threads| {
            check(&format!("run {ticket} --flaw {ticket} --json --threads {threads}")).ends(1).run()
                ["properties"]
                .take()
        };
        assert_eq!(found(1), found(4), "{ticket}");
    }
}

#[test]
fn a_saved_trace_fails_again_and_not_on_the_reference() {
    let runs = TICKETS.map(|ticket| format!("{ticket} --flaw {ticket}"));
    let livelock = "lost-operation-liveness --flaw answer-question-with-report".to_owned();
    for run in runs.into_iter().chain([livelock]) {
        let folder = Folder::new();
        folder.check(&format!("run {run} --out out")).ends(1);
        let replay = format!("replay {}", folder.written(".trace.json"));
        folder.check(&replay).ends(1).says("still fails");
        folder.check(&format!("{replay} --protocol reference")).ends(0).says("no longer fails");
    }
}

#[test]
fn a_trace_of_version_1_replays() {
    let folder = Folder::with("old.json", SAMPLE);
    folder
        .check("replay old.json")
        .ends(1)
        .says("still fails, at step 13: total-contains-allocated");
    folder.check("replay old.json --protocol reference").ends(0).says("parts ways at step 8 of 13");
}

#[test]
fn a_trace_of_version_2_replays_whatever_its_words_are() {
    let sample = include_str!("samples/trace-2.json");
    for text in [sample.to_owned(), sample.replace("\"event\": \"", "\"event\": \"once ")] {
        let folder = Folder::with("old.json", text);
        folder.check("replay old.json").ends(1).says("at step 13: total-contains-allocated");
    }
}

#[test]
fn a_damaged_foreign_or_newer_trace_is_refused() {
    for (bad, words) in [
        (SAMPLE[..SAMPLE.len() / 2].to_owned(), "damaged"),
        (String::new(), "not a reckon trace"),
        (include_str!("samples/proof-1.json").to_owned(), "not a reckon trace"),
        ("[".repeat(100_000), "not a reckon trace"),
        (SAMPLE.replace("\"version\": 1", "\"version\": 4"), "needs a newer `check`"),
        (SAMPLE.replace("shrink-total-at-once", "shrink"), "unknown flaw"),
        (SAMPLE.replace("[[agents]]", "[[agent]]"), "its scenario: line"),
    ] {
        Folder::with("bad.json", bad).check("replay bad.json").ends(2).says("bad.json").says(words);
    }
}

/// A walk through every bundled scenario, with a fixed stride in place of chance.
#[test]
fn every_step_has_words_and_a_handler_and_every_arrow_an_order() {
    let mut handlers = BTreeSet::new();
    for (_, text) in reckon_check::bundled() {
        let cluster = cluster(&text, &[]);
        let mut trace = Trace::new(&*cluster);
        for stride in (0..40).map(|step| step * 7) {
            let mut next = successors(&cluster, trace.last_state());
            for transition in &next {
                assert!(!events::of(&cluster, &transition.step).words.is_empty());
                let input = &transition.step.parts[0].input;
                let stored = serde_json::to_value(input).unwrap();
                assert_eq!(serde_json::from_value::<Message>(stored).unwrap(), *input);
            }
            if !next.is_empty() {
                trace.transitions.push(next.swap_remove(stride % next.len()));
            }
        }
        let transcript = narrate::transcript(&cluster, &trace, Vec::new());
        for step in &transcript.steps {
            let handler = step.handler.as_ref().unwrap_or_else(|| panic!("{}", step.event));
            handlers.insert((handler.file.clone(), handler.function.clone()));
        }
        for arrow in &transcript.arrows {
            if let Delivery::Delivered(end) | Delivery::Lost(end) = arrow.delivery {
                assert!(arrow.sent <= end, "{arrow}");
            }
        }
        let queued = trace.last_state().channels.iter().map(|it| it.messages().count());
        assert_eq!(transcript.in_flight(transcript.steps.len()).count(), queued.sum::<usize>());
    }
    assert!(handlers.len() > 50, "{handlers:?}");
    for (file, function) in handlers {
        let source = fs::read_to_string(in_package(&format!("../{file}"))).unwrap();
        assert!(source.contains(&format!("fn {}(", function.rsplit(':').next().unwrap())));
    }
}
