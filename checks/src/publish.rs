//! Hands a command's results to whoever asked: the terminal, `--json`, `--junit` and `--out`.

use std::fs;
use std::path::{Path, PathBuf};

use anstyle::Style;
use reckon_search::Walks;
use sha2::{Digest, Sha256};

use crate::case::{self, Case};
use crate::cli::Options;
use crate::console::{BAD, STRONG, paint, say};
use crate::narrate;
use crate::render::{html, itf, json, junit, terminal, verdict};
use crate::run::{Counterexample, Origin, Run};
use crate::status::{Error, Result, Status};
use crate::stored::{SavedTrace, Staged};
use crate::text::{counted, hanging, joined, shell_word};
use crate::transcript::Setting;

pub struct Publisher<'a> {
    options: &'a Options,
}

impl<'a> Publisher<'a> {
    /// A place that cannot be written to is refused now, not after a long search.
    pub fn new(options: &'a Options) -> Result<Self> {
        if let Some(folder) = &options.out {
            Staged::new(&folder.join("probe"), "").map_err(|_| unwritable("--out", folder))?;
        }
        if let Some(file) = &options.junit
            && (file.is_dir() || !file.exists() && Staged::new(file, "").is_err())
        {
            return Err(unwritable("--junit", file));
        }
        Ok(Self { options })
    }

    /// Prints text for people, unless standard output is for JSON.
    pub fn say(&self, text: &str) {
        self.say_in(Style::new(), text);
    }

    pub fn say_in(&self, style: Style, text: &str) {
        self.say_painted(&paint(style, text));
    }

    /// For text that has been made safe for a terminal, and may hold colours.
    pub fn say_painted(&self, text: &str) {
        if !self.options.json {
            say(text);
        }
    }

    pub fn heading(&self, setting: &Setting) {
        self.say_in(STRONG, &format!("{}: {}", setting.scenario, setting.title));
        self.say(&hanging("With", &setting.protocol(), 4));
    }

    /// A label that repeats is printed once.
    pub fn small_print(&self, lines: &[(&str, String)]) {
        let mut last = "";
        for (label, line) in lines {
            let shown = if *label == last { String::new() } else { format!("  {label}") };
            self.say(&hanging(&shown, line, 13));
            last = label;
        }
    }

    /// One run in full: its trace, or its verdict with the small print.
    pub fn show(&self, run: &Run) {
        self.heading(&narrate::setting(&run.cluster));
        let headline = paint(verdict::style(run.status()), &verdict::headline(run));
        let seconds = run.report.elapsed.as_secs_f64();
        if run.status() == Status::Failed {
            let states = counted(run.report.states, "state");
            self.say_painted(&format!("{headline} ({states}, {seconds:.2} s)\n"));
            self.tell(&run.counterexamples());
        } else {
            self.say_painted(&format!("{headline} ({seconds:.2} s)"));
            self.small_print(&verdict::small_print(run));
        }
    }

    /// Prints the first in full and the others in a line each, and how to see them again.
    pub fn tell(&self, counterexamples: &[Counterexample]) {
        let Some((first, others)) = counterexamples.split_first() else { return };
        self.say_painted(&terminal::transcript(&first.transcript(), self.options.verbose));
        for other in others {
            for broken in &other.broken {
                let (name, steps) = (&broken.property, counted(other.steps(), "step"));
                let heading = format!("also violated, by another run of {steps}: {name}");
                self.say_in(BAD, &heading);
                self.say(&format!("  {}", broken.reason));
            }
        }
        self.say(&format!("\n{}", self.commands(first).join("\n")));
    }

    pub fn save(&self, counterexample: &Counterexample) -> Result<()> {
        let Some(stem) = self.stem(counterexample) else { return Ok(()) };
        let (transcript, source) =
            (counterexample.transcript(), &counterexample.subject.source.text);
        let commands = trace_commands(&format!("{}.trace.json", self::stem(counterexample)));
        let saved = SavedTrace::of(counterexample.trace, &transcript, source);
        let files = [
            ("trace.json", saved.with_question(counterexample.cluster).text()),
            ("itf.json", format!("{:#}\n", itf::trace(&transcript))),
            ("html", html::page(&transcript, source, &commands)),
        ];
        let write = |(ending, text): &(&str, String)| {
            Staged::new(&stem.with_extension(ending), text)?.commit()
        };
        files.iter().try_for_each(write)
    }

    pub fn finish(&self, runs: Vec<json::Run>, cases: &[Case]) -> Result<Status> {
        self.finish_with(runs, cases, &[])
    }

    /// `stale` names the records that were not run, and may no longer hold.
    pub fn finish_with(
        &self,
        runs: Vec<json::Run>,
        cases: &[Case],
        stale: &[String],
    ) -> Result<Status> {
        if self.options.json {
            say(&json::report(runs, cases, stale));
        }
        if let Some(file) = &self.options.junit {
            let written = junit::report(cases).and_then(|xml| fs::write(file, xml));
            written.map_err(|error| Error::in_file(file, error))?;
        }
        Ok(case::status(cases))
    }

    fn stem(&self, counterexample: &Counterexample) -> Option<PathBuf> {
        Some(self.options.out.as_ref()?.join(stem(counterexample)))
    }

    fn commands(&self, counterexample: &Counterexample) -> Vec<String> {
        if let Some(stem) = self.stem(counterexample) {
            let path = |ending| stem.with_extension(ending).display().to_string();
            let mut commands = trace_commands(&path("trace.json"));
            commands.push(format!("page:    {}", path("html")));
            return commands;
        }
        let subject = counterexample.subject;
        let mut words = [subject.source.arguments.clone(), subject.switches.clone()].concat();
        let question = counterexample.cluster.scenario.question();
        for property in subject.properties.iter().filter(|_| question.is_none()) {
            words.extend(["--property".to_owned(), property.name.to_owned()]);
        }
        // A saved trace has its question.
        if let (Some(question), Origin::Search) = (question, counterexample.origin) {
            words.extend(question.events.iter().map(ToString::to_string));
        }
        let search = if question.is_some() { "show" } else { "run" };
        let (program, words) = (program(), joined(words.iter().map(|it| shell_word(it)), " "));
        let share = "share:   add --out DIR for a page, and a trace that `check replay` runs";
        match &counterexample.origin {
            Origin::Search => vec![
                format!("replay:  {program} {search} {words}"),
                format!("explore: {program} explore {words}"),
                share.to_owned(),
            ],
            Origin::Replay => vec![format!("explore: {program} explore {words}")],
            Origin::Simulation(Walks { seed, length, shard: (index, count), .. }) => {
                let shard = (*count > 1).then(|| format!(" --shard {}/{count}", index + 1));
                let options =
                    format!("--seed {seed} --length {length}{}", shard.unwrap_or_default());
                vec![format!("replay:  {program} simulate {words} {options}"), share.to_owned()]
            }
        }
    }
}

fn unwritable(option: &str, path: &Path) -> Error {
    Error(format!("{option}: cannot write to {}", path.display()))
}

fn trace_commands(trace: &str) -> Vec<String> {
    let (program, trace) = (program(), shell_word(trace));
    vec![
        format!("replay:  {program} replay {trace}"),
        format!("explore: {program} explore {trace}"),
    ]
}

/// As the user calls it.
pub fn program() -> &'static str {
    let by_cargo = std::env::var("CARGO_PKG_NAME").is_ok_and(|name| name == env!("CARGO_PKG_NAME"));
    if by_cargo { "cargo run --bin check --" } else { "check" }
}

/// The scenario, the flaws, the first broken property and any question's events, in characters that
/// any system takes.
fn stem(Counterexample { subject, cluster, broken, .. }: &Counterexample) -> String {
    const MOST: usize = 180;
    let flaws = subject.switches.iter().filter(|word| !word.starts_with("--"));
    let parts = [subject.name()].into_iter().chain(flaws.map(String::as_str));
    let events = cluster.scenario.question().into_iter().flat_map(|it| &it.events);
    let parts = parts.chain(broken.first().map(|it| &*it.property)).map(str::to_owned);
    let name = joined(parts.chain(events.map(|it| it.to_string().replace(' ', "-"))), "_");
    let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let safe: String = name.chars().map(|c| if is_safe(c) { c } else { '-' }).take(MOST).collect();
    let safe = safe.trim_start_matches('-');
    if safe == name.replace('.', "-") {
        return safe.to_owned();
    }
    // Two names that differed only in what was replaced or cut must not share a file.
    format!("{safe}_{:.6x}", Sha256::digest(&name))
}
