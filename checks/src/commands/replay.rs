//! `check replay`

use std::path::Path;

use reckon_spec::rules::QUESTION;

use crate::case::Case;
use crate::cli::Options;
use crate::narrate;
use crate::publish::Publisher;
use crate::render::{json, terminal, verdict};
use crate::replay::Replay;
use crate::run::{Counterexample, Origin};
use crate::status::{Result, Status};
use crate::text::{counted, listed};
use crate::transcript::Transcript;

pub fn command(path: &Path, options: &Options) -> Result<Status> {
    options.refuse("replay", &["--shard"])?;
    let (replay, publisher) = (Replay::of(path, options)?, Publisher::new(options)?);
    let Replay { subject, cluster, trace, broken, .. } = &replay;
    let transcript = narrate::transcript(cluster, trace, broken.clone());
    publisher.heading(&transcript.setting);
    let case = case(&replay, &transcript);
    publisher.say_in(verdict::style(case.status), &format!("{}\n", case.message));
    if broken.is_empty() {
        publisher.say_painted(&terminal::steps(&transcript, options.verbose).join("\n"));
        publisher.say(&epilogue(&replay));
    } else {
        let (broken, origin) = (broken.clone(), Origin::Replay);
        let found = Counterexample { subject, cluster, trace, broken, origin };
        publisher.save(&found)?;
        publisher.tell(&[found]);
    }
    publisher.finish(vec![json(&replay, &transcript, &case)], &[case])
}

/// What `--json` says of it.
pub fn report(replay: &Replay) -> json::Run {
    let transcript = narrate::transcript(&replay.cluster, &replay.trace, replay.broken.clone());
    json(replay, &transcript, &case(replay, &transcript))
}

fn case(replay: &Replay, transcript: &Transcript) -> Case {
    let (taken, saved) = (transcript.steps.len(), replay.saved.steps.len());
    let case = Case::new("replay", &replay.subject.label());
    let is_question = !replay.saved.question.is_empty();
    if replay.broken.iter().any(|it| it.property == QUESTION) {
        return Case { message: format!("still reached, at step {taken}"), ..case };
    } else if !transcript.broken.is_empty() {
        let names = listed(transcript.broken.iter().map(|broken| &broken.property));
        let detail = terminal::plain(transcript);
        return Case { detail, ..case.failed(format!("still fails, at step {taken}: {names}")) };
    }
    let how = match replay.parting() {
        Some(_) => format!("it parts ways at step {} of {saved}", taken + 1),
        None if is_question => format!("all {} run, with other events", counted(saved, "step")),
        None => format!("all {} run, and break nothing", counted(saved, "step")),
    };
    match is_question {
        true => case.failed(format!("no longer reached: {how}")),
        false => Case { message: format!("no longer fails: {how}"), ..case },
    }
}

fn epilogue(replay: &Replay) -> String {
    let mut lines = Vec::new();
    if let Some(step) = replay.parting() {
        lines.push(format!("\nThe trace goes on: {} {}", step.actor, step.event));
        match replay.alternatives(step).as_slice() {
            [] => lines.push(format!("Today {} has nothing to do here.", step.actor)),
            events => {
                lines.push(format!("Today {} can only do this:", step.actor));
                lines.extend(events.iter().map(|event| format!("  {event}")));
            }
        }
    }
    let command = if replay.saved.question.is_empty() { "run" } else { "show" };
    lines.push(format!("\nOne run is no proof: `check {command}` tries every other order."));
    lines.join("\n")
}

fn json(replay: &Replay, transcript: &Transcript, case: &Case) -> json::Run {
    let steps = transcript.steps.len();
    let (verdict, stopped, properties) = if transcript.broken.is_empty() {
        let unknown =
            replay.saved.violated.iter().map(|it| json::Property::plain(&it.property, "unknown"));
        ("incomplete", Some(case.message.clone()), unknown.collect())
    } else {
        let violated = transcript
            .broken
            .iter()
            .map(|it| json::Property::violated(&it.property, &it.reason, transcript));
        ("violated", None, violated.collect())
    };
    let run = json::Run {
        verdict,
        stopped,
        properties,
        all_properties: replay.subject.properties.is_empty(),
        states: steps as u64 + 1,
        transitions: steps as u64,
        depth: steps,
        ..json::Run::about(&replay.cluster)
    };
    run.answering(&replay.cluster)
}
