//! `check audit`

mod books;
mod report;

use std::path::Path;
use std::time::{Duration, Instant};

pub use books::Inputs;
use reckon_audit::Report;

use crate::case::Case;
use crate::cli::Options;
use crate::console::{QUIET, paint};
use crate::narrate;
use crate::publish::Publisher;
use crate::render::{json, terminal, verdict};
use crate::status::{Error, Result, Status};
use crate::text::{counted, hanging, listed, some_of};
use crate::transcript::Transcript;

pub fn command(inputs: &Inputs, options: &Options) -> Result<Status> {
    options.refuse("audit", &["--flaw", "--protocol", "--property", "--shard", "--out"])?;
    match &inputs.directory {
        Some(directory) => of_journals(directory, options),
        None => books::command(inputs, options),
    }
}

fn of_journals(directory: &Path, options: &Options) -> Result<Status> {
    let (publisher, started) = (Publisher::new(options)?, Instant::now());
    let deadline = options.timeout.and_then(|timeout| started.checked_add(timeout));
    let report = reckon_audit::audit(directory, reckon_spec::properties(), deadline)
        .map_err(|it| Error::in_file(&it.path, it.cause))?;
    let transcript = narrate::journal::transcript(directory, &report);
    let case = case(&report, &transcript, started.elapsed());

    publisher.say(&hanging("With", &transcript.setting.protocol(), 4));
    let seconds = case.elapsed.as_secs_f64();
    let headline = paint(verdict::style(case.status), &case.message);
    publisher.say_painted(&format!("{headline} ({seconds:.2} s)"));
    if let Some(failure) = &report.failure {
        publisher.say_in(QUIET, "\nThe last steps that bear on it:");
        publisher.say_painted(&terminal::transcript(&transcript, options.verbose));
        publisher.say(&format!("  at {}", failure.place));
    } else {
        publisher.small_print(&small_print(&report));
    }
    publisher.finish(vec![json(&report, &transcript, &case)], &[case])
}

/// Why the journals do not tell the whole run.
fn gaps(report: &Report) -> Vec<String> {
    let absent = Vec::from_iter(&report.absent_agents);
    let absent = (!absent.is_empty()).then(|| format!("no journal of {}", some_of(&absent, 4)));
    let master = (!report.has_master).then(|| "no journal of a master".to_owned());
    report.gaps.iter().cloned().chain(absent).chain(master).collect()
}

fn case(report: &Report, transcript: &Transcript, elapsed: Duration) -> Case {
    let read =
        format!("{} in {}", counted(report.events, "event"), counted(report.journals, "journal"));
    let (status, message) = if report.failure.is_some() {
        let names = listed(transcript.broken.iter().map(|broken| &broken.property));
        (Status::Failed, format!("violated after {read}: {names}"))
    } else if gaps(report).is_empty() {
        (Status::AsExpected, format!("clean: no violation in {read}"))
    } else {
        (
            Status::Incomplete,
            format!("incomplete: no violation in {read}, but part of the run is missing"),
        )
    };
    let detail = match status {
        Status::Failed => terminal::plain(transcript),
        _ => gaps(report).join("\n"),
    };
    Case {
        group: "audit",
        name: transcript.setting.scenario.clone(),
        status,
        message,
        detail,
        elapsed,
    }
}

fn small_print(report: &Report) -> Vec<(&'static str, String)> {
    let names = |judged| listed(report.rules.iter().filter(|it| it.1 == judged).map(|it| it.0));
    let mut lines: Vec<_> = gaps(report).into_iter().map(|gap| ("missing", gap)).collect();
    lines.extend([("holds", names(true)), ("vacuous", names(false))]);
    lines.retain(|(_, line)| !line.is_empty());
    lines
}

/// One run is no proof, so the best verdict is "clean".
fn json(report: &Report, transcript: &Transcript, case: &Case) -> json::Run {
    let property = |&(name, is_judged): &(&str, bool)| {
        let broken = transcript.broken.iter().find(|broken| broken.property == name);
        match broken {
            Some(broken) => json::Property::violated(name, &broken.reason, transcript),
            None if case.status != Status::AsExpected => json::Property::plain(name, "unknown"),
            None if is_judged => json::Property::plain(name, "holds"),
            None => json::Property::plain(name, "vacuous"),
        }
    };
    json::Run {
        scenario: transcript.setting.scenario.clone(),
        flaws: transcript.setting.flaws.clone(),
        verdict: match case.status {
            Status::AsExpected => "clean",
            Status::Failed => "violated",
            Status::Incomplete => "incomplete",
        },
        stopped: (case.status == Status::Incomplete).then(|| gaps(report).join("; ")),
        states: report.events + 1,
        transitions: report.events,
        depth: report.events as usize,
        seconds: case.elapsed.as_secs_f64(),
        properties: report.rules.iter().map(property).collect(),
        ..json::Run::default()
    }
}
