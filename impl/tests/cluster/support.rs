//! Processes, clients and JSON for the tests.

pub mod disk;
mod node;
pub mod proxy;
mod scheduler;
pub mod wire;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

pub use node::{NOBODY, Node, Work, fixed_address, is_root, reckon};
pub use scheduler::Scheduler;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const RESOURCES: &str = "--resources=cpus:4;mem:1024;disk:1024";

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "this never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Says so even when the test's output is captured.
pub fn skip(what: &str, why: &str) {
    writeln!(std::io::stderr(), "skipping {what}: {why}").ok();
}

/// The exit status, and all that was printed.
pub fn outcome(output: Output) -> (i32, String) {
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (output.status.code().unwrap_or(-1), text)
}

/// Runs `check audit`, which `cargo test --workspace` has built beside `reckon`.
#[track_caller]
pub fn assert_audit(work: &Path, expected: i32) -> String {
    let built = Path::new(env!("CARGO_BIN_EXE_reckon")).with_file_name("check");
    let mut check = Command::new(&built);
    if !built.exists() {
        check = Command::new(env!("CARGO"));
        check.args(["run", "--quiet", "--bin", "check", "--"]);
        check.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    }
    let (code, text) = outcome(check.arg("audit").arg(work).output().unwrap());
    assert_eq!(code, expected, "{text}");
    text
}

/// Whether this process is alive and belongs to the task.
pub fn is_running(process: &str, task: &str) -> bool {
    let environment =
        std::fs::read(format!("/proc/{}/environ", process.trim())).unwrap_or_default();
    environment.split(|&byte| byte == 0).any(|it| it == format!("MESOS_TASK_ID={task}").as_bytes())
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }
}
