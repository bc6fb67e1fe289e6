//! `check replay`

use std::path::Path;

use crate::case::Case;
use crate::cli::Options;
use crate::console::{Ink, Style};
use crate::narrate;
use crate::publish::Publisher;
use crate::render::{json, terminal, verdict};
use crate::replay::Replay;
use crate::run::{Counterexample, Origin};
use crate::status::{Result, Status};
use crate::story::Story;
use crate::text::{counted, hanging, listed};

pub fn command(path: &Path, options: &Options) -> Result<Status> {
    options.refuse("replay", &["--shard"])?;
    let (replay, publisher) = (Replay::of(path, options)?, Publisher::new(options)?);
    let Replay { subject, cluster, trace, broken, .. } = &replay;
    let (story, ink) = (narrate::story(cluster, trace, broken.clone()), publisher.ink);
    let setting = &story.setting;
    publisher.say(&ink.paint(Style::Strong, &format!("{}: {}", setting.scenario, setting.title)));
    publisher.say(&ink.plain(&hanging("With", &setting.protocol(), 4)));
    let case = case(&replay, &story);
    publisher.say(&(ink.paint(verdict::style(case.status), &case.message) + "\n"));
    if broken.is_empty() {
        publisher.say(&terminal::steps(&story, ink, options.verbose).join("\n"));
        publisher.say(&ink.plain(&epilogue(&replay)));
    } else {
        let found = Counterexample {
            subject,
            cluster,
            trace,
            broken: broken.clone(),
            origin: Origin::Replay,
        };
        publisher.save(&found)?;
        publisher.tell(&[found]);
    }
    publisher.finish(vec![json(&replay, &story, &case)], &[case])
}

fn case(replay: &Replay, story: &Story) -> Case {
    let (taken, saved) = (story.steps.len(), replay.saved.steps.len());
    let case = Case { group: "replay", name: replay.subject.label(), ..Case::default() };
    if !story.broken.is_empty() {
        let names = listed(story.broken.iter().map(|broken| &broken.property));
        let detail = terminal::story(story, Ink::default(), false);
        return Case { detail, ..case.failed(format!("still fails, at step {taken}: {names}")) };
    }
    let message = match replay.parting() {
        Some(_) => format!("no longer fails: it parts ways at step {} of {saved}", taken + 1),
        None => format!("no longer fails: all {} run, and break nothing", counted(saved, "step")),
    };
    Case { message, ..case }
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
    lines.push("\nOne run is no proof: `check run` tries every other order.".to_owned());
    lines.join("\n")
}

fn json(replay: &Replay, story: &Story, case: &Case) -> json::Run {
    let steps = story.steps.len();
    let (verdict, stopped, properties) = if story.broken.is_empty() {
        let unknown =
            replay.saved.violated.iter().map(|it| json::Property::plain(&it.property, "unknown"));
        ("incomplete", Some(case.message.clone()), unknown.collect())
    } else {
        let violated =
            story.broken.iter().map(|it| json::Property::violated(&it.property, &it.reason, story));
        ("violated", None, violated.collect())
    };
    json::Run {
        verdict,
        stopped,
        properties,
        all_properties: replay.subject.properties.is_empty(),
        states: steps as u64 + 1,
        transitions: steps as u64,
        depth: steps,
        ..json::Run::about(&replay.cluster)
    }
}
