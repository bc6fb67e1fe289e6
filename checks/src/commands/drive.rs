//! `check drive`

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Instant;

use reckon_audit::client::Client;
use reckon_drive::{Driver, Entry, Happening, Report, Script, Settings, VISIBLE};
use reckon_spec::vocabulary::Pattern;
use reckon_wire::credentials::Credentials;

use crate::case::Case;
use crate::cli::Options;
use crate::console::{BAD, QUIET};
use crate::narrate::{self, messages};
use crate::publish::Publisher;
use crate::render::{json, verdict};
use crate::replay::Replay;
use crate::searcher;
use crate::status::{Error, Result, Status};
use crate::text::{counted, hanging, listed, printable};

const TRIES_OF_A_RACE: u32 = 200;
const TRIES: u32 = 3;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A `*.trace.json`, as `--out` writes it
    trace: PathBuf,
    /// The master to drive. A trace can abort it
    #[arg(long, value_name = "HOST:PORT", value_parser = crate::cli::master)]
    master: String,
    /// [default: 200 for a race, else 3, or 1 if a try cannot be undone]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    tries: Option<u32>,
    /// A shell command for a step that no client can bring about; may be repeated
    #[arg(long, value_name = "EVENT=COMMAND")]
    on: Vec<String>,
    /// Drive it even if it has other frameworks or tasks, or the trace removes an agent
    #[arg(long)]
    throwaway: bool,
    /// A file in Mesos's format, whose first entry is presented
    #[arg(long, value_name = "FILE")]
    credentials: Option<PathBuf>,
}

pub fn command(args: &Args, options: &Options) -> Result<Status> {
    options.refuse("drive", &["--flaw", "--protocol", "--property", "--shard"])?;
    let (replay, publisher) = (Replay::of(&args.trace, options)?, Publisher::new(options)?);
    if replay.parting().is_some() {
        let cause = "today's model cannot take all its steps; `check replay` shows where it parts";
        return Err(Error::in_file(&args.trace, cause));
    }
    let credentials = args.credentials.as_deref().map(Credentials::read).transpose();
    let credentials = credentials.map_err(|error| Error(format!("{error:#}")))?;
    let client = Client::new(&args.master, credentials.as_ref());
    let (script, started) = (Script::of(&replay.cluster, &replay.trace), Instant::now());
    let (commands, missing) = commands(args, &replay, &script)?;

    publisher.heading(&narrate::setting(&replay.cluster));
    let report = if missing.is_empty() {
        eprintln!("warning: this trace can abort the master at {}", printable(&args.master));
        let usual = if script.has_race() { TRIES_OF_A_RACE } else { TRIES };
        let is_late = || options.timeout.is_some_and(|most| started.elapsed() > most);
        let settings = Settings {
            tries: args.tries.unwrap_or(if script.can_be_undone() { usual } else { 1 }),
            seed: options.seed,
            is_throwaway: args.throwaway,
            principal: credentials.and_then(|it| it.principal_of(&it.authorization())),
            must_stop: &|| searcher::is_interrupted() || is_late(),
        };
        let driven = Driver::new(&client, &replay.cluster, &script, commands).drive(&settings);
        driven.map_err(|cause| Error(format!("{}: {cause}", args.master)))?
    } else {
        Report { stopped: Some(missing.join("; ")), ..Report::default() }
    };

    let case = Case { elapsed: started.elapsed(), ..case(&replay, &report) };
    let seconds = case.elapsed.as_secs_f64();
    publisher.say_in(verdict::style(case.status), &format!("{} ({seconds:.2} s)", case.message));
    if case.status == Status::Failed || options.verbose {
        publisher.say_in(QUIET, "\nThe calls of the last try, numbered as the steps of the trace:");
        publisher.say(&format!("{}\n", calls(&report, options.verbose)));
    }
    for broken in &report.violations {
        publisher.say_in(BAD, &format!("violated: {}", broken.property));
        publisher.say(&hanging("", &broken.reason, 2));
    }
    let mut lines = small_print(&replay, &report);
    for (name, bytes) in report.evidence.iter() {
        let Some(path) = options.out.as_ref().map(|folder| folder.join(name)) else { break };
        std::fs::write(&path, bytes).map_err(|error| Error::in_file(&path, error))?;
        lines.push(("saved", path.display().to_string()));
    }
    publisher.small_print(&lines);
    publisher.finish(vec![json(&replay, &report, &case)], &[case])
}

/// The command for each outside step that has one, and a sentence for each that has none.
fn commands(
    args: &Args,
    replay: &Replay,
    script: &Script,
) -> Result<(BTreeMap<usize, String>, Vec<String>)> {
    let read = |text: &String| {
        let wrong = |cause: &dyn Display| Error(format!("--on {text}: {cause}"));
        let (event, command) =
            text.split_once('=').ok_or_else(|| wrong(&"expected EVENT=COMMAND"))?;
        let pattern = event.parse::<Pattern>().map_err(|cause| wrong(&cause))?;
        Ok((pattern, command.to_owned()))
    };
    let given = args.on.iter().map(read).collect::<Result<Vec<_>>>()?;
    let (mut commands, mut missing) = (BTreeMap::new(), Vec::new());
    for at in script.outside_steps() {
        let (cluster, step) = (&replay.cluster, &replay.trace.transitions[at].step);
        let mut events = reckon_cluster::observations(cluster, replay.trace.state(at), step);
        events.retain(|it| it.kind.is_outward() && !it.kind.is_of_a_client());
        if let Some((_, command)) =
            given.iter().find(|(on, _)| events.iter().any(|it| on.matches(it)))
        {
            commands.insert(at, command.clone());
            continue;
        }
        let told = narrate::events::of(cluster, step);
        let remedy = events.first().map(|it| format!("; give --on '{}=COMMAND'", it.kind.name()));
        let (number, remedy) = (at + 1, remedy.unwrap_or_default());
        missing.push(format!(
            "no client can bring about step {number} ({}: {}){remedy}",
            told.actor, told.words
        ));
    }
    Ok((commands, missing))
}

fn case(replay: &Replay, report: &Report) -> Case {
    let case = Case::new("drive", &replay.subject.label());
    if !report.violations.is_empty() {
        let names = listed(report.violations.iter().map(|it| it.property));
        let message = format!("the master showed a fault on try {}: {names}", report.tries);
        return Case { detail: calls(report, false), ..case.failed(message) };
    }
    match &report.stopped {
        Some(cause) => {
            Case { status: Status::Incomplete, message: format!("incomplete: {cause}"), ..case }
        }
        None => {
            let tries =
                if report.tries == 1 { "1 try".into() } else { format!("{} tries", report.tries) };
            Case { message: format!("not seen in {tries}"), ..case }
        }
    }
}

fn small_print(replay: &Replay, report: &Report) -> Vec<(&'static str, String)> {
    let mut lines = Vec::from_iter(report.fit.iter().map(|line| ("fitted", line.clone())));
    if report.violations.is_empty() && report.tries > 0 {
        lines.extend(parting(report).map(|it| ("parted", it)));
        let hidden = replay
            .broken
            .iter()
            .filter(|_| replay.saved.question.is_empty())
            .filter(|it| !VISIBLE.contains(&&*it.property));
        lines.extend(
            hidden.map(|it| ("unjudged", format!("{}, which no client can judge", it.property))),
        );
    }
    lines.extend(left(report).into_iter().map(|what| ("left", what)));
    lines
}

fn parting(report: &Report) -> Option<String> {
    report.parting.as_ref().map(|(step, how)| format!("at step {}, {how}", step + 1))
}

fn left(report: &Report) -> Vec<String> {
    match report.has_died {
        true => vec!["all that the try had made and the master had stored".into()],
        false => report.left.clone(),
    }
}

/// Without `all`, it leaves out how offers were steered to the right framework.
fn calls(report: &Report, all: bool) -> String {
    use reckon_protocol::messages::FrameworkCall::{Decline, Revive, Suppress};

    let mut lines = Vec::new();
    for Entry { step, happening } in &report.log {
        let refused = |it: &Option<String>| {
            it.as_ref().map(|it| format!(", refused with {it}")).unwrap_or_default()
        };
        let text = match happening {
            Happening::Calls(_, Revive(_) | Suppress(_) | Decline { .. }, _)
                if step.is_none() && !all =>
            {
                continue;
            }
            Happening::Calls(who, call, refusal) => {
                format!("{who} calls {}{}", messages::framework_call(call), refused(refusal))
            }
            Happening::Operates(call, refusal) => {
                format!("operator calls {}{}", messages::operator_call(call), refused(refusal))
            }
            Happening::Hears(who, event) => {
                format!("{who} hears {}", messages::framework_event(event))
            }
            Happening::Revives(who, count) => {
                format!(
                    "{} will make {} around the next call",
                    listed(who),
                    counted(*count, "REVIVE")
                )
            }
            Happening::Runs(command) => format!("the command `{command}` is run"),
        };
        let number = step.map(|step| format!("{:>3}", step + 1)).unwrap_or_default();
        lines.push(hanging(&number, &text, 5));
    }
    lines.join("\n")
}

/// A few runs are no proof, so the best verdict is "clean".
fn json(replay: &Replay, report: &Report, case: &Case) -> json::Run {
    let played = narrate::transcript(&replay.cluster, &replay.trace, Vec::new());
    let violated = report.violations.iter();
    let violated = violated.map(|it| json::Property::violated(it.property, &it.reason, &played));
    json::Run {
        verdict: match case.status {
            Status::AsExpected => "clean",
            Status::Failed => "violated",
            Status::Incomplete => "incomplete",
        },
        stopped: report.stopped.clone().filter(|_| case.status == Status::Incomplete),
        parted: parting(report),
        left: left(report),
        all_properties: false,
        seconds: case.elapsed.as_secs_f64(),
        properties: violated.collect(),
        ..json::Run::about(&replay.cluster)
    }
}
