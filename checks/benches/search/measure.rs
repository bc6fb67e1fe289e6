//! One search in a process of its own, so that its time and peak memory are its alone.

use std::fs::read_to_string;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use reckon_cluster::{Cluster, Scenario};
use reckon_protocol::flaws::Config;
use reckon_search::{
    Checkpoint, Conclusion, Engine, Identity, Liveness, Options, Peers, Stop, Walks,
};
use serde::{Deserialize, Serialize};

use crate::Result;

/// The argument that makes the benchmark run one [`Job`].
pub const CHILD: &str = "job";

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub enum Way {
    #[default]
    LevelOrder,
    Boxes,
    Stateright,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// A bundled scenario's name, or a file's path from `checks`.
    pub scenario: String,
    pub way: Way,
    pub threads: usize,
    pub reduce: bool,
    pub flaws: Vec<String>,
    pub max_states: Option<u64>,
    /// Simulates so many walks, in place of a search.
    pub walks: Option<u64>,
    /// With this process's place among them.
    pub hosts: Option<(Vec<SocketAddr>, usize)>,
    pub checkpoint: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Proved,
    Violated,
    Cut,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Figures {
    pub verdict: Verdict,
    pub states: u64,
    pub transitions: u64,
    /// By the partial-order reduction.
    pub skipped: u64,
    /// The steps of the trace, if there is one.
    pub depth: usize,
    pub wall_seconds: f64,
    /// User and system time.
    pub cpu_seconds: f64,
    pub peak_bytes: u64,
    pub bytes_sent: u64,
}

impl Figures {
    /// States for each second of processor time.
    pub fn rate(&self) -> f64 {
        self.states as f64 / self.cpu_seconds.max(0.01)
    }

    pub fn bytes_a_state(&self) -> f64 {
        self.peak_bytes as f64 / self.states as f64
    }
}

impl Job {
    /// Unreduced, on one thread.
    pub fn of(scenario: &str) -> Job {
        Job { scenario: scenario.into(), threads: 1, ..Job::default() }
    }

    pub fn measure(&self) -> Result<Figures> {
        let mut child = Command::new(std::env::current_exe()?);
        let output = crate::output(child.args([CHILD, &serde_json::to_string(self)?]))?;
        Ok(serde_json::from_str(&output)?)
    }

    /// The figures of each process, on loopback.
    pub fn measure_over(&self, processes: usize) -> Result<Vec<Figures>> {
        let listeners = Vec::from_iter((0..processes).map(|_| TcpListener::bind("127.0.0.1:0")));
        let hosts: std::io::Result<Vec<_>> =
            listeners.into_iter().map(|it| it?.local_addr()).collect();
        let hosts = hosts?;
        let part = |process| {
            let job = Job { hosts: Some((hosts.clone(), process)), ..self.clone() };
            std::thread::spawn(move || job.measure().map_err(|error| error.to_string()))
        };
        let parts = Vec::from_iter((0..processes).map(part));
        parts.into_iter().map(|it| Ok(it.join().expect("it only waits")?)).collect()
    }

    /// Runs it in this process.
    pub fn run(&self) -> Result<Figures> {
        let bundled = reckon_check::bundled().into_iter().find(|it| it.0.name == self.scenario);
        let scenario = match bundled {
            Some((scenario, _)) => scenario,
            None => Scenario::parse(&self.scenario, &read_to_string(&self.scenario)?)?,
        };
        let cluster = Cluster::new(scenario, Config::default().with_names(&self.flaws)?);
        let engine = match self.way {
            Way::LevelOrder => Engine::LevelOrder,
            Way::Boxes => Engine::Boxes,
            Way::Stateright => Engine::Stateright,
        };
        let Job { threads, reduce, max_states, .. } = *self;
        let peers = self.hosts.as_ref().map(|(hosts, process)| {
            Peers::meet(hosts, *process, threads, Identity::default(), Duration::from_secs(60))
        });
        let checkpoint = self.checkpoint.as_ref();
        let checkpoint = checkpoint.map(|it| Checkpoint::open(it, Identity::default(), true));
        let options = Options {
            peers: peers.transpose()?.map(Arc::new),
            checkpoint: checkpoint.transpose()?.map(Arc::new),
            engine,
            threads,
            reduce,
            max_states,
            liveness: Liveness::Skipped,
            ..Options::default()
        };
        let report = match self.walks {
            None => reckon_cluster::search(Arc::new(cluster), &options),
            walks => {
                let walks = Walks { walks, ..Walks::default() };
                reckon_cluster::simulate(Arc::new(cluster), &options, &walks)
            }
        };
        Ok(Figures {
            verdict: match report.conclusion {
                Conclusion::Proved => Verdict::Proved,
                Conclusion::Violated => Verdict::Violated,
                Conclusion::Incomplete(Stop::MaxStates | Stop::WalksDone) => Verdict::Cut,
                Conclusion::Incomplete(stop) => return Err(format!("stopped: {stop:?}").into()),
            },
            states: report.states,
            transitions: report.transitions,
            skipped: report.skipped,
            depth: report.depth,
            wall_seconds: report.elapsed.as_secs_f64(),
            cpu_seconds: cpu_seconds()?.own,
            peak_bytes: peak_bytes()?,
            bytes_sent: options.peers.map_or(0, |it| it.bytes_sent()),
        })
    }
}

pub struct CpuSeconds {
    pub own: f64,
    /// Of the children that have ended.
    pub children: f64,
}

pub fn cpu_seconds() -> Result<CpuSeconds> {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = read_to_string("/proc/self/stat")?;
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let ticks = after_name.split_whitespace().skip(11).take(4).map(str::parse::<f64>);
    let [user, system, their_user, their_system] = ticks.flatten().collect::<Vec<_>>()[..] else {
        return Err("/proc/self/stat has no times".into());
    };
    Ok(CpuSeconds {
        own: (user + system) / TICKS_A_SECOND,
        children: (their_user + their_system) / TICKS_A_SECOND,
    })
}

fn peak_bytes() -> Result<u64> {
    let status = read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes = line.and_then(|line| line.split_whitespace().next());
    Ok(kibibytes.ok_or("/proc/self/status has no peak")?.parse::<u64>()? << 10)
}
