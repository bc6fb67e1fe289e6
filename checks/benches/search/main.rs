//! The search's speed, memory and reductions, beside Stateright and Spin. It needs Linux, `spin`
//! and a C compiler. `docs/figures.md` has the figures.
//!
//! `cargo bench -p reckon-check --bench search [-- PART...]`, where a part is one of [`PARTS`].

mod measure;
mod spin;

use std::process::{Command, ExitCode};

use measure::{CHILD, Figures, Job, Verdict, Way};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each is given the figures of [`MEDIUM`], unreduced and on one thread.
type Part = fn(&Figures) -> Result;

const PARTS: [(&str, Part); 8] = [
    ("stateright", beside_stateright),
    ("spin", beside_spin),
    ("threads", on_two_threads),
    ("reductions", with_reductions),
    ("scale", at_scale),
    ("simulation", simulated),
    ("boxes", by_boxes),
    ("workers", by_many_workers),
];

/// Three equal agents and two equal frameworks, with over 10 million states unreduced.
const MEDIUM: &str = "scale-medium";
/// Over 200 million states that no symmetry joins.
const DEEPEST: &str = "scale-deepest";
/// Agents times frameworks, with a task each.
const WIDE: [&str; 4] =
    ["tasks-agent-restart-2a2f", "tasks-master-failover-2a2f", DEEPEST, "tasks-agent-restart-3a2f"];
/// For several workers.
const SPREAD: &str = "tasks-disconnect-3a2f";
/// How far level order is taken.
const LARGE_STATES: u64 = 100_000_000;
/// Gives Spin's model about as many states as [`MEDIUM`].
const SPIN_SIZE: [&str; 3] = ["-DAGENTS=2", "-DESTIMATES=5", "-DLAUNCHES=3"];
/// Without interning, all of [`MEDIUM`] would take many minutes. A cut search has found states that
/// it has not yet expanded, so the cut flatters it.
const PLAIN_STATES: u64 = 500_000;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let result = match &arguments[..] {
        [first, job] if first == CHILD => run_job(job),
        chosen => run_parts(chosen),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run_job(job: &str) -> Result {
    let figures = serde_json::from_str::<Job>(job)?.run()?;
    println!("{}", serde_json::to_string(&figures)?);
    Ok(())
}

fn run_parts(chosen: &[String]) -> Result {
    let names = PARTS.map(|(name, _)| name);
    if let Some(unknown) = chosen.iter().find(|it| !names.contains(&it.as_str())) {
        return Err(format!("no part is named `{unknown}`; try {}", names.join(", ")).into());
    }
    println!("load average: {}", std::fs::read_to_string("/proc/loadavg")?.trim());
    println!(
        "{:<44}{:>9}{:>12}{:>8}{:>8}{:>14}{:>9}",
        "search", "verdict", "states", "wall s", "cpu s", "states/cpu s", "B/state"
    );
    let base = row(&format!("{MEDIUM}, level order"), Job::of(MEDIUM).measure()?);
    let mut parts = PARTS.iter().filter(|it| chosen.is_empty() || chosen.contains(&it.0.into()));
    parts.try_for_each(|(_, part)| part(&base))
}

fn beside_stateright(base: &Figures) -> Result {
    let plain = Job { way: Way::Stateright, max_states: Some(PLAIN_STATES), ..Job::of(MEDIUM) };
    let plain = row(&format!("{MEDIUM}, spawn_bfs on plain values"), plain.measure()?);
    ratio("level order over spawn_bfs", base.rate() / plain.rate());
    Ok(())
}

fn beside_spin(base: &Figures) -> Result {
    let theirs = row("Spin, a far simpler model", spin::measure(&SPIN_SIZE)?);
    ratio("level order over Spin", base.rate() / theirs.rate());
    for (flaw, definition) in [(None, None), (Some("MESOS-4442"), Some("-DMESOS_4442"))] {
        let job = Job { flaws: Vec::from_iter(flaw.map(String::from)), ..Job::of("mesos-4442") };
        let (ours, theirs) =
            (job.measure()?.verdict, spin::measure(definition.as_slice())?.verdict);
        let expected = if flaw.is_some() { Verdict::Violated } else { Verdict::Proved };
        println!("  with {}: ours {ours:?}, Spin's {theirs:?}", flaw.unwrap_or("no flaw"));
        if [ours, theirs] != [expected; 2] {
            return Err(format!("both verdicts should be {expected:?}").into());
        }
    }
    Ok(())
}

fn on_two_threads(base: &Figures) -> Result {
    let two = Job { threads: 2, ..Job::of(MEDIUM) }.measure()?;
    row(&format!("{MEDIUM}, level order, two threads"), two);
    ratio("two threads over one, by the clock", base.wall_seconds / two.wall_seconds);
    Ok(())
}

fn with_reductions(base: &Figures) -> Result {
    let reduced = Job { reduce: true, ..Job::of(MEDIUM) }.measure()?;
    row(&format!("{MEDIUM}, level order, reduced"), reduced);
    ratio("all states over those left", base.states as f64 / reduced.states as f64);
    let followed = reduced.transitions - reduced.skipped;
    ratio("transitions left over those followed", reduced.transitions as f64 / followed as f64);
    Ok(())
}

fn at_scale(base: &Figures) -> Result {
    let large = Job { max_states: Some(LARGE_STATES), ..Job::of(DEEPEST) };
    let large = row(&format!("{DEEPEST}, level order"), large.measure()?);
    ratio(&format!("{DEEPEST} over {MEDIUM}"), large.rate() / base.rate());
    Ok(())
}

fn simulated(_: &Figures) -> Result {
    let job = |walks| Job { walks: Some(walks), ..Job::of("simulations/ten-agents.toml") };
    row("ten-agents, simulated", job(20).measure()?);
    for ticket in ["MESOS-4442", "MESOS-5698", "MESOS-8058", "MESOS-8195", "MESOS-8850"] {
        let Figures { verdict, depth, states, cpu_seconds, .. } =
            Job { flaws: vec![ticket.into()], ..job(200) }.measure()?;
        println!(
            "  {ticket}: {verdict:?} after {states} states, {depth} steps, {cpu_seconds} cpu s"
        );
    }
    Ok(())
}

/// Level order is cut where it would take more than a few minutes.
fn by_boxes(_: &Figures) -> Result {
    for name in WIDE {
        let job = Job { reduce: true, ..Job::of(name) };
        let ours =
            row(&format!("{name}, boxes"), Job { way: Way::Boxes, ..job.clone() }.measure()?);
        let theirs = Job { max_states: Some(LARGE_STATES), ..job }.measure()?;
        row(&format!("{name}, level order"), theirs);
        println!("  peak MB: {} against {}", ours.peak_bytes >> 20, theirs.peak_bytes >> 20);
        if theirs.verdict == Verdict::Proved && theirs.states != ours.states {
            return Err("the engines count other states".into());
        }
    }
    Ok(())
}

fn by_many_workers(_: &Figures) -> Result {
    let job = Job { reduce: true, way: Way::Boxes, ..Job::of(SPREAD) };
    let one = row(&format!("{SPREAD}, one worker"), job.measure()?);
    let two = row("two threads", Job { threads: 2, ..job.clone() }.measure()?);
    println!("  peak MB: {} and {}", one.peak_bytes >> 20, two.peak_bytes >> 20);
    ratio("two threads over one, by the clock", one.wall_seconds / two.wall_seconds);
    let folder = tempfile::tempdir()?;
    let saved = Job { checkpoint: Some(folder.path().into()), ..job.clone() };
    let saved = row("one worker, with a checkpoint", saved.measure()?);
    ratio("its time over that without", saved.wall_seconds / one.wall_seconds);
    let mut all = vec![two, saved];
    for processes in [2, 4] {
        for figures in job.measure_over(processes)? {
            all.push(row(&format!("one of {processes} processes"), figures));
            ratio("its peak over that of one", figures.peak_bytes as f64 / one.peak_bytes as f64);
            println!("  MB sent: {}", figures.bytes_sent >> 20);
        }
    }
    let is_same = |it: &Figures| (it.verdict, it.states) == (one.verdict, one.states);
    all.iter().all(is_same).then_some(()).ok_or("the workers count other states".into())
}

fn row(label: &str, figures: Figures) -> Figures {
    let Figures { verdict, states, wall_seconds, cpu_seconds, .. } = figures;
    println!(
        "{label:<44}{:>9}{states:>12}{wall_seconds:>8.2}{cpu_seconds:>8.2}{:>14.0}{:>9.0}",
        format!("{verdict:?}"),
        figures.rate(),
        figures.bytes_a_state(),
    );
    figures
}

fn ratio(label: &str, ratio: f64) {
    println!("  {label}: {ratio:.2}");
}

/// What a command prints, if it succeeds.
fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| format!("cannot run {name}: {error}"))?;
    let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    match output.status.success() {
        true => Ok(out.into_owned()),
        false => Err(format!("{name} failed: {out}{errors}").into()),
    }
}
