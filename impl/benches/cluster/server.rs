//! A master under measurement, and what the kernel says of its process.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use reckon::http::client::Endpoint;
use rustix::process::{Pid, Signal};

pub struct Server {
    pub endpoint: Endpoint,
    process: Option<Child>,
}

impl Server {
    pub fn at(address: &str, process: Option<Child>) -> Self {
        Self { endpoint: Endpoint { address: address.into(), authorization: None }, process }
    }

    pub fn start(command: &mut Command) -> Result<Self> {
        let mut process = command.stdout(Stdio::piped()).spawn()?;
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().context("no pipe")?).read_line(&mut line)?;
        let address = line.split_whitespace().find_map(|word| word.strip_prefix("http://"));
        let server = Self::at(address.unwrap_or_default(), Some(process));
        address.map(|_| server).with_context(|| format!("{command:?} printed no address"))
    }

    pub fn reckon(program: &Path, kind: &str, work: &Path, options: &[&str]) -> Result<Self> {
        let mut command = Command::new(program);
        command.args([kind, "--port=0", "--quiet", "--journal-size=4GB", "--work-dir"]).arg(work);
        Self::start(command.args(options))
    }

    fn proc_file(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.process.as_ref()?.id())).ok()
    }

    pub fn megabytes(&self, field: &str) -> Option<f64> {
        let status = self.proc_file("status")?;
        let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
        Some(rounded(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0))
    }

    /// In user and kernel mode, of the threads that it has now.
    pub fn cpu_seconds(&self) -> Option<f64> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.process.as_ref()?.id()));
        let nanoseconds = threads.ok()?.filter_map(|thread| {
            let times = std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
            times.split(' ').next()?.parse::<f64>().ok()
        });
        Some(nanoseconds.sum::<f64>() / 1e9)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            rustix::process::kill_process(Pid::from_child(process), Signal::TERM).ok();
            process.wait().ok();
        }
    }
}

pub fn rounded(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}
