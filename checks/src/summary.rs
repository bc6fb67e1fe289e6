//! A suite's result as a short text.

use std::collections::BTreeMap;

use reckon_search::Finding;

use crate::case::{self, Case};
use crate::cli::Options;
use crate::console::{STRONG, paint};
use crate::publish::program;
use crate::render::verdict;
use crate::run::Run;
use crate::status::Status;
use crate::stored::Change;
use crate::suite::{Comparison, ProofRun, Suite, find_case};
use crate::text::{columns, counted, grouped, listed, printable, shell_word, some_of, wrapped};

/// Of many problems of one kind, this many are spelled out without `--verbose`.
const SHOWN: usize = 8;

/// The tickets, the totals and whatever went wrong.
pub fn overview(suite: &Suite, cases: &[Case], verbose: bool) -> String {
    let everything = cases.iter().filter(|_| verbose);
    let everything: Vec<_> = everything
        .map(|it| vec![it.group.to_owned(), it.name.clone(), it.message.clone()])
        .collect();
    let paragraphs = [
        columns(&everything, &[]).iter().map(|line| printable(line)).collect(),
        tickets(suite),
        totals(suite).iter().map(|line| printable(&wrapped(line))).collect(),
        problems(cases, verbose),
    ];
    let paragraphs = paragraphs.iter().filter(|lines: &&Vec<String>| !lines.is_empty());
    paragraphs.map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

/// A row for each ticket that has a scenario of its own name.
fn tickets(suite: &Suite) -> Vec<String> {
    let mut rows =
        vec![["ticket", "breaks", "found in", "repair proved over"].map(String::from).into()];
    for find in &suite.finds {
        let name = find.subject.name();
        let is_own = matches!(&*find.subject.switches, [_, it] if it.eq_ignore_ascii_case(name));
        if !is_own {
            continue;
        }
        let first = find.counterexamples().into_iter().next();
        let first = first.filter(|_| find_case(find).status == Status::AsExpected);
        let (breaks, steps) = first.map_or(("-".to_owned(), "not found".to_owned()), |it| {
            (it.broken[0].property.clone(), counted(it.steps(), "step"))
        });
        let proof = suite.proofs.iter().map(|it| &it.run).find(|run| run.subject.name() == name);
        rows.push(vec![name.to_uppercase(), breaks, steps, proof.map_or("-".to_owned(), repair)]);
    }
    let mut lines: Vec<_> = columns(&rows, &[2, 3]).iter().map(|line| printable(line)).collect();
    lines[0] = paint(STRONG, &lines[0]);
    if lines.len() == 1 { Vec::new() } else { lines }
}

fn repair(run: &Run) -> String {
    match run.status() {
        Status::AsExpected if run.is_partial() => "partly checked".to_owned(),
        Status::AsExpected => counted(run.report.states, "state"),
        Status::Incomplete => "incomplete".to_owned(),
        Status::Failed => "violated".to_owned(),
    }
}

fn totals(suite: &Suite) -> Vec<String> {
    let mut lines = proofs(suite);
    if !suite.finds.is_empty() {
        let found = suite.finds.iter().filter(|run| find_case(run).status == Status::AsExpected);
        let (found, all) = (found.count(), suite.finds.len());
        lines.push(format!("Found {found} of {all} planted bugs and half-fixes."));
    }
    if let Some(coverage) = &suite.coverage {
        if !coverage.untried.is_empty() {
            lines.push(format!("No find turns on: {}.", listed(&coverage.untried)));
        }
        if !coverage.unreached.is_empty() {
            lines.push(format!("No scenario reaches: {}.", listed(&coverage.unreached)));
        }
    }
    if !suite.left_out.is_empty() {
        let left_out = counted(suite.left_out.len(), "scenario");
        lines.push(format!("Left out without --deep: {left_out}."));
    }
    if suite.out_of_reach > 0 {
        let beyond = counted(suite.out_of_reach, "scenario");
        lines.push(format!("Too large, and not proved: {beyond}, which `check cover` lists."));
    }
    lines
}

fn proofs(suite: &Suite) -> Vec<String> {
    let runs = suite.proofs.iter().map(|attempt| &attempt.run);
    let proved: Vec<_> = runs.filter(|run| run.status() == Status::AsExpected).collect();
    let Some(first) = proved.first() else { return Vec::new() };
    let states = counted(proved.iter().map(|run| run.report.states).sum::<u64>(), "state");
    let (count, all) = (grouped(proved.len() as u64), counted(suite.proofs.len(), "scenario"));
    let scenarios = format!("{count} of {all}");
    let odds = verdict::odds(proved.iter().map(|run| run.report.collision_odds()).sum());
    if first.is_partial() {
        let names = listed(first.report.properties.iter().map(|it| it.property.name));
        let judged = |run: &&Run| {
            run.report.properties.iter().any(|it| matches!(it.finding, Finding::Holds))
        };
        let empty = if proved.iter().any(judged) { "" } else { " It had nothing to judge." };
        return vec![format!(
            "Only {names} checked: no violation in {scenarios}, over {states}.{empty}"
        )];
    }
    let mut lines =
        vec![format!("Proved {scenarios}, each within its bounds, over {states}; {odds}.")];
    let unsettled = proved.iter().filter(|run| run.is_safety_only()).map(|run| run.subject.name());
    lines.push(match some_of(&Vec::from_iter(unsettled), 3) {
        names if names.is_empty() => "Each comes to rest in every fair run.".to_owned(),
        names => format!("Only safety is proved of {names}: too large for the liveness pass."),
    });
    lines
}

fn problems(cases: &[Case], verbose: bool) -> Vec<String> {
    let mut kinds: BTreeMap<_, Vec<&Case>> = BTreeMap::new();
    for case in cases.iter().filter(|it| it.status != Status::AsExpected && it.group != "record") {
        kinds.entry((case.status, case.group)).or_default().push(case);
    }
    let mut lines = Vec::new();
    for ((status, _), cases) in kinds {
        let (shown, rest) =
            cases.split_at(if verbose { cases.len() } else { cases.len().min(SHOWN) });
        let line = |case: &&Case| wrapped(&format!("{}: {}", case.name, case.message));
        lines.extend(shown.iter().map(|case| paint(verdict::style(status), &line(case))));
        if !rest.is_empty() {
            lines.push(format!("and {} more like these; --verbose shows all", rest.len()));
        }
    }
    lines
}

/// What differs from the records, by outcome rather than by scenario: one edit touches many.
pub fn differences(suite: &Suite) -> Vec<String> {
    let mut changes: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let (mut recounted, mut before, mut now) = (Vec::new(), 0u64, 0u64);
    for ProofRun { run, comparison, .. } in &suite.proofs {
        let mut note = |what: String| changes.entry(what).or_default().push(run.subject.name());
        match comparison {
            Comparison::Unchanged { .. } | Comparison::NotCompared => {}
            Comparison::Unrecorded => note("no record".to_owned()),
            Comparison::Changed(difference) => {
                difference.gained.iter().for_each(|it| note(format!("gained {it}")));
                difference.lost.iter().for_each(|it| note(format!("lost {it}")));
                if difference.scenario {
                    note("edited scenario".to_owned());
                }
                if let Some(states) = difference.states {
                    recounted.push(run.subject.name());
                    (before, now) = (before.saturating_add(states.0), now + states.1);
                }
            }
        }
    }
    let states = format!("{} → {} states", grouped(before), grouped(now));
    let states = if before == now { "other transitions".to_owned() } else { states };
    let counts = (!recounted.is_empty()).then_some((states, recounted));
    let row = |(what, names): (String, Vec<&str>)| vec![format!("  {what}"), some_of(&names, 2)];
    let rows = columns(&changes.into_iter().chain(counts).map(row).collect::<Vec<_>>(), &[]);
    // The sentences are not wrapped, so that an event can be copied into a question.
    behaviour(suite).into_iter().chain(rows).collect()
}

/// Each scenario that is unlike its record, with the change in behaviour if that can be told.
fn changes(suite: &Suite) -> impl Iterator<Item = (&str, Option<&Change>)> {
    suite.proofs.iter().filter_map(|ProofRun { run, comparison, .. }| match comparison {
        Comparison::Changed(it) => Some((run.subject.name(), it.behaviour.as_ref())),
        _ => None,
    })
}

/// What clients can newly see, or no longer see, in a sentence each.
fn behaviour(suite: &Suite) -> Vec<String> {
    let points = Change::by_point(changes(suite).filter_map(|(name, it)| Some((name, it?))));
    let mut lines = Vec::from_iter(points.iter().take(SHOWN).map(|((side, words), names)| {
        format!("Clients can {} `{words}`, in {}.", side.verb(), some_of(names, 2))
    }));
    let more = points.len() - lines.len();
    if more > 0 {
        lines.push(format!("Behaviour differs in {} more.", counted(more, "way")));
    } else if points.is_empty() && changes(suite).any(|(_, it)| it.is_some()) {
        let words = "Clients see the same events and pairs of events as before.";
        lines.push(words.to_owned());
    }
    lines
}

/// How many of the records that were compared are of a version without behaviour.
fn without_behaviour(suite: &Suite) -> usize {
    let is_old = |it: &&ProofRun| it.comparison == Comparison::Unchanged { behaviour: false };
    suite.proofs.iter().filter(is_old).count() + changes(suite).filter(|it| it.1.is_none()).count()
}

/// One of the three answers, or why there is none.
pub fn answer(suite: &Suite, cases: &[Case], options: &Options) -> String {
    let count = |group: &str, status| {
        cases.iter().filter(|it| it.group == group && it.status == status).count()
    };
    let is_finished = cases.iter().all(|case| case.status != Status::Incomplete);
    let is_safe =
        suite.runs().take(suite.proofs.len()).all(|run| run.status() == Status::AsExpected);
    let lost_coverage =
        ["proof", "find", "coverage"].iter().any(|it| count(it, Status::Failed) > 0);
    let changed = count("record", Status::Failed);
    let words = if suite.worst().is_some() {
        let broken = suite.proofs.iter().filter(|it| it.run.status() == Status::Failed).count();
        format!("broken: {} violated; the shortest trace is above", counted(broken, "scenario"))
    } else if lost_coverage {
        "failed: no property is violated, but the suite no longer shows what it should".to_owned()
    } else if changed > 0 && is_safe {
        format!("still safe, but unlike the record in {}", counted(changed, "scenario"))
    } else if !is_finished {
        "incomplete: not every search came to its end".to_owned()
    } else if count("record", Status::AsExpected) > 0 && !suite.stale.is_empty() {
        "unchanged: every proof that was run is as recorded".to_owned()
    } else if count("record", Status::AsExpected) > 0 {
        "unchanged: every proof is as recorded".to_owned()
    } else {
        "as expected; nothing was compared with the records".to_owned()
    };
    let mut lines = vec![paint(verdict::style(case::status(cases)), &words)];
    if changed > 0 && suite.worst().is_none() {
        lines.extend(differences(suite).iter().map(|line| printable(line)));
        let strays = cases.iter().filter(|it| it.group == "record" && it.message == STRAY);
        lines.extend(strays.map(|case| printable(&format!("  {}: {STRAY}", case.name))));
        if changes(suite).any(|(_, it)| it.is_some_and(|it| !it.is_empty())) {
            let folder = options
                .suite
                .iter()
                .flat_map(|it| ["--suite".to_owned(), it.display().to_string()]);
            let words = folder.chain(options.deep.then(|| "--deep".to_owned()));
            let words = words.chain(suite.proofs[0].run.subject.switches.clone());
            let words = words.map(|it| format!(" {}", shell_word(&it)));
            lines.push(format!(
                "For a run of each: {} diff{}",
                program(),
                String::from_iter(words)
            ));
        }
        if suite.is_as_far_as_it_goes() && !lost_coverage {
            lines.push(format!("If that is what you meant, record it: {} bless", program()));
        }
    }
    if without_behaviour(suite) > 0 && suite.worst().is_none() {
        let old = counted(without_behaviour(suite), "record");
        lines.push(format!("behaviour not compared: {old} of an older version; `bless` adds it"));
    }
    if !suite.stale.is_empty() && suite.worst().is_none() {
        let (stale, program) = (counted(suite.stale.len(), "deep record"), program());
        lines.push(format!(
            "stale: {stale}, not made with today's code; renew: {program} bless --deep"
        ));
    }
    lines.join("\n")
}

pub const STRAY: &str = "recorded, but its scenario is gone";
