//! The report of an audit of a master's books, over one reading or many.

use std::collections::BTreeMap;
use std::time::Instant;

use reckon_audit::stock::{Report, Verdict};
use reckon_spec::Kind;

use crate::case::Case;
use crate::console::{QUIET, paint};
use crate::publish::Publisher;
use crate::render::{json, verdict};
use crate::status::{Result, Status};
use crate::text::{counted, listed, printable, shortened};
use crate::transcript::Transcript;

/// Without `--verbose`: how many reasons are shown for a property, and how long each may be.
const MOST_REASONS: usize = 5;
const MOST_LETTERS: usize = 1000;

pub struct Audit {
    source: String,
    started: Instant,
    pub readings: u64,
    last: Report,
    /// In how many readings each property held, with no doubt.
    held: BTreeMap<&'static str, u64>,
    /// Why the master has not been read since.
    missed: Option<String>,
}

impl Audit {
    pub fn new(source: String) -> Self {
        let (readings, last, held, missed) = Default::default();
        Self { source, started: Instant::now(), readings, last, held, missed }
    }

    pub fn add(&mut self, report: Report) {
        let holds = |it: &&Verdict| it.violations.is_empty() && it.doubts.is_empty();
        for verdict in report.verdicts.iter().filter(holds) {
            *self.held.entry(verdict.property).or_default() += 1;
        }
        (self.readings, self.last, self.missed) = (self.readings + 1, report, None);
    }

    pub fn miss(&mut self, why: String, publisher: &Publisher) {
        if self.missed.is_none() {
            publisher.say_in(QUIET, &format!("{} cannot be read: {why}", self.source));
        }
        self.missed = Some(why);
    }

    pub fn is_violated(&self) -> bool {
        self.last.violations().next().is_some()
    }

    pub fn publish(&self, publisher: &Publisher, is_verbose: bool) -> Result<Status> {
        let case = self.case();
        let headline = paint(verdict::style(case.status), &case.message);
        publisher.say_painted(&format!("{headline} ({:.2} s)", case.elapsed.as_secs_f64()));
        publisher.small_print(&self.small_print(is_verbose));
        publisher.finish(vec![self.json(&case)], &[case])
    }

    fn named(&self, has: fn(&Verdict) -> bool) -> String {
        listed(self.last.verdicts.iter().filter(|it| has(it)).map(|it| it.property))
    }

    fn case(&self) -> Case {
        let Report { agents, offers, tasks, .. } = self.last;
        let sizes = [counted(agents, "agent"), counted(offers, "offer"), counted(tasks, "task")];
        let read = match self.readings {
            1 => format!("the books of {}", listed(sizes)),
            readings => format!("{}, the last of {}", counted(readings, "reading"), listed(sizes)),
        };
        let open = self.named(|it| !it.doubts.is_empty());
        let (status, message) = if self.is_violated() {
            let broken = self.named(|it| !it.violations.is_empty());
            (Status::Failed, format!("violated in {read}: {broken}"))
        } else if self.readings == 0 {
            (Status::Incomplete, "incomplete: stopped before the master was read".into())
        } else if let Some(why) = &self.missed {
            let lost = printable(why);
            (Status::Incomplete, format!("incomplete: no violation in {read}, but then: {lost}"))
        } else if open.is_empty() {
            (Status::AsExpected, format!("clean: no violation in {read}"))
        } else {
            (Status::AsExpected, format!("clean: no violation in {read}; left open: {open}"))
        };
        let detail = self.last.violations().map(|(name, why)| format!("{name}: {why}\n")).collect();
        let elapsed = self.started.elapsed();
        Case { status, message, detail, elapsed, ..Case::new("audit", &self.source) }
    }

    fn small_print(&self, is_verbose: bool) -> Vec<(&'static str, String)> {
        let (most, letters) =
            if is_verbose { (usize::MAX, usize::MAX) } else { (MOST_REASONS, MOST_LETTERS) };
        let mut lines = Vec::new();
        for Verdict { property, violations, doubts } in &self.last.verdicts {
            for (label, reasons) in [("broken", violations), ("open", doubts)] {
                let shown = reasons.iter().take(most).map(|why| shortened(why, letters));
                lines.extend(shown.map(|why| (label, format!("{property}: {why}"))));
                if reasons.len() > most {
                    let more = reasons.len() - most;
                    lines.push((label, format!("{property}: {more} more, which --verbose lists")));
                }
            }
        }
        let held = self.properties().filter(|it| it.1 == "holds").map(|(name, _)| {
            let (held, all) = (self.held[name], self.readings);
            if held == all { name.into() } else { format!("{name} (judged in {held} readings)") }
        });
        lines.push(("holds", listed(held)));
        lines.extend(self.unseen().into_iter().map(|it| ("not shown", it.to_owned())));
        lines.retain(|(_, line)| !line.is_empty());
        lines
    }

    /// What these inputs cannot show.
    fn unseen(&self) -> Vec<&'static str> {
        let has_gauges = self.last.has_gauges;
        let all = [
            (
                !self.last.is_detailed,
                "Which reservations and volumes are used or offered. /state sums them by name, so \
                 on an agent with reserved disk, an excess that shared volumes can explain passes. \
                 GET_STATE has them.",
            ),
            (
                !self.last.has_metrics,
                "The allocator's books and the quotas, and so resources that are lost to offers. \
                 They need --metrics.",
            ),
            (self.last.has_metrics && !has_gauges, "The allocator's books: there are no gauges."),
            (has_gauges, "The allocator's books beyond the cluster's sums of cpus, mem and disk."),
            (true, "Whether revocable resources fit, what really runs, and what frameworks hear."),
            (true, "Any single step, such as whether a cycle is fair and keeps the guarantees."),
        ];
        all.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
    }

    /// Those that must always hold, each with its verdict.
    fn properties(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let always = reckon_spec::properties().iter().filter(|it| it.kind == Kind::Always);
        always.map(|property| match self.verdict(property.name) {
            Some(it) if !it.violations.is_empty() => (property.name, "violated"),
            _ if self.held.contains_key(property.name) => (property.name, "holds"),
            _ => (property.name, "unknown"),
        })
    }

    fn verdict(&self, name: &str) -> Option<&Verdict> {
        self.last.verdicts.iter().find(|it| it.property == name)
    }

    fn json(&self, case: &Case) -> json::Run {
        let property = |(name, verdict)| {
            let reasons = self.verdict(name).map(|it| it.violations.join("\n")).unwrap_or_default();
            match verdict {
                "violated" => json::Property::violated(name, &reasons, &Transcript::default()),
                _ => json::Property::plain(name, verdict),
            }
        };
        let unseen = self.unseen().into_iter().map(|it| format!("not shown: {it}"));
        let open = self.last.verdicts.iter().flat_map(|verdict| {
            verdict.doubts.iter().map(|why| format!("open: {}: {why}", verdict.property))
        });
        json::Run {
            scenario: self.source.clone(),
            verdict: match case.status {
                Status::AsExpected => "clean",
                Status::Failed => "violated",
                Status::Incomplete => "incomplete",
            },
            stopped: (case.status == Status::Incomplete).then(|| case.message.clone()),
            states: self.readings,
            seconds: case.elapsed.as_secs_f64(),
            bounds: unseen.chain(open).collect(),
            properties: self.properties().map(property).collect(),
            ..json::Run::default()
        }
    }
}
