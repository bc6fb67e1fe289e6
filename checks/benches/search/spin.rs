//! Spin on `two_phase_total.pml`.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use crate::measure::{Figures, Verdict, cpu_seconds};
use crate::{Result, output};

const MODEL: &str = include_str!("two_phase_total.pml");
const FASTEST: [&str; 5] = ["-O2", "-DSAFETY", "-DNOCOMP", "-DNOBOUNDCHECK", "-DNOFAIR"];

/// A state with no step left is no error. The stack and the table fit the large model, so Spin
/// neither cuts a path nor rehashes.
const SEARCH: [&str; 3] = ["-E", "-m100000", "-w25"];

/// Generating and compiling the verifier are not timed.
pub fn measure(definitions: &[&str]) -> Result<Figures> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("spin");
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join("model.pml"), MODEL)?;
    output(Command::new("spin").current_dir(&folder).args(definitions).args(["-a", "model.pml"]))?;
    output(Command::new("cc").current_dir(&folder).args(FASTEST).args(["-o", "pan", "pan.c"]))?;

    let (started, before) = (Instant::now(), cpu_seconds()?.children);
    let text = output(Command::new(folder.join("pan")).current_dir(&folder).args(SEARCH))?;
    let wall_seconds = started.elapsed().as_secs_f64();
    let figure = |label: &str| -> Result<f64> {
        let line = text.lines().find(|line| line.contains(label));
        let first = line.and_then(|line| line.split_whitespace().next());
        Ok(first.ok_or_else(|| format!("Spin printed no `{label}`:\n{text}"))?.parse()?)
    };
    let verdict = if text.contains("assertion violated (allocator[at].allocated<=") {
        Verdict::Violated
    } else if text.contains("errors: 0") && !text.contains("too small") {
        Verdict::Proved
    } else {
        return Err(format!("Spin gave no verdict:\n{text}").into());
    };
    Ok(Figures {
        verdict,
        states: figure("states, stored")? as u64,
        transitions: figure("transitions (=")? as u64,
        skipped: 0,
        depth: 0,
        wall_seconds,
        cpu_seconds: cpu_seconds()?.children - before,
        peak_bytes: (figure("memory usage")? * f64::from(1 << 20)) as u64,
        bytes_sent: 0,
    })
}
