//! Times an allocation cycle, and the decline of all its offers, on the workloads that were timed
//! on Mesos 1.11.0. It prints one JSON line for each. `docs/figures.md` has the method.

use std::time::Duration;

use reckon_protocol::allocator::{Allocator, Call, Effect, Grant, Input, Options, Profile};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, Epoch, FrameworkId};
use reckon_protocol::outbox::Outbox;
use reckon_protocol::quota::Quota;
use reckon_protocol::resources::{Amount, Resources};
use reckon_protocol::role::Role;
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;

const AGENT: &str = "cpus:24;mem:4096;disk:4096;ports:[31000-32000]";
const ROUNDS: u64 = 15;
/// The user CPU time of `head -c 1000000000 /dev/zero | sha256sum` where Mesos was timed.
const MESOS_YARDSTICK_SECONDS: f64 = 3.16;

#[derive(Clone, Copy, PartialEq)]
enum Variant {
    Plain,
    Filters,
    Guarantees,
    Limits,
}

struct Workload {
    agents: u64,
    frameworks: u64,
    variant: Variant,
    /// What Mesos made, and its lowest times for the cycle and the declines in milliseconds.
    offers: usize,
    mesos_ms: (f64, f64),
}

fn workloads() -> impl Iterator<Item = Workload> {
    [
        (1_000, 200, Variant::Plain, 1_000, (33.0, 21.0)),
        (1_000, 200, Variant::Filters, 1_000, (24.0, 24.0)),
        (1_000, 200, Variant::Guarantees, 1_000, (45.0, 22.0)),
        (1_000, 200, Variant::Limits, 600, (223.0, 13.0)),
        (10_000, 1_000, Variant::Plain, 10_000, (773.0, 248.0)),
        (10_000, 1_000, Variant::Filters, 10_000, (714.0, 289.0)),
        (10_000, 1_000, Variant::Guarantees, 10_000, (1_941.0, 242.0)),
        (10_000, 1_000, Variant::Limits, 5_000, (16_354.0, 135.0)),
    ]
    .into_iter()
    .map(|(agents, frameworks, variant, offers, mesos_ms)| Workload {
        agents,
        frameworks,
        variant,
        offers,
        mesos_ms,
    })
}

impl Workload {
    /// Half of an equal split of the cluster.
    fn quota(&self) -> Quota {
        let agent = AGENT.parse::<Resources>().unwrap().quantities();
        let split = |it: Amount| it.thousandths() * self.agents / self.frameworks / 2;
        let half = || agent.iter().map(|(name, it)| (name, Amount::from_thousandths(split(it))));
        match self.variant {
            Variant::Plain | Variant::Filters => Quota::default(),
            Variant::Guarantees => Quota { guarantees: half().collect(), ..Quota::default() },
            Variant::Limits => Quota { guarantees: half().collect(), limits: half().collect() },
        }
    }

    fn set_up(&self) -> Allocator {
        let frameworks = (0..self.frameworks).flat_map(|number| {
            let role: Role = format!("role{number}").parse().unwrap();
            let profile = Profile { roles: [role.clone()].into(), ..Profile::default() };
            let framework = FrameworkId(number);
            [
                Call::SetQuota { role, quota: self.quota() },
                Call::AddFramework { framework, profile },
            ]
        });
        let agents = (0..self.agents).map(|number| {
            let total: Resources = AGENT.parse().unwrap();
            let (agent, target) = (AgentId(number), total.clone());
            Call::AddAgent { agent, epoch: Epoch(0), total, target, used: Vec::new() }
        });
        let mut allocator = Allocator::new(Options::mesos());
        run(&mut allocator, frameworks.chain(agents).map(Input::Call));
        allocator
    }

    /// The milliseconds of one cycle, and of declining its offers one call at a time.
    fn round(&self, allocator: &mut Allocator, seed: u64) -> (f64, f64) {
        let (cycle_ms, grants) = timed(|| run(allocator, [Input::ShuffledCycle { seed }]));
        assert_eq!(grants.len(), self.offers, "Mesos makes another number of offers");
        let filter = (self.variant == Variant::Filters).then_some(Duration::from_secs(5));
        let answer = |effect| match effect {
            Effect::Grant(Grant { agent, allocation, .. }) => {
                Input::Call(Call::Recover { agent, allocation, filter })
            }
            Effect::StartTimer { filter, .. } => Input::Expire(filter),
        };
        let (decline_ms, timers) = timed(|| run(allocator, grants.into_iter().map(answer)));
        run(allocator, timers.into_iter().map(answer));
        (cycle_ms, decline_ms)
    }
}

fn run(allocator: &mut Allocator, inputs: impl IntoIterator<Item = Input>) -> Vec<Effect> {
    let mut out = Outbox::default();
    inputs.into_iter().for_each(|input| Config::default().step(allocator, input, &mut out));
    assert_eq!(out.failure, None);
    out.effects
}

/// In milliseconds of the process's CPU time, as Mesos was timed.
fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let now = || {
        let time = clock_gettime(ClockId::ProcessCPUTime);
        time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
    };
    let start = now();
    let result = work();
    (now() - start, result)
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The most that the process has had resident so far, where the system says so.
fn peak_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}

fn main() {
    let yardstick = std::env::var("YARDSTICK_SECONDS").map_or(MESOS_YARDSTICK_SECONDS, |text| {
        text.trim().parse().expect("YARDSTICK_SECONDS must be a number")
    });
    let scale = yardstick / MESOS_YARDSTICK_SECONDS;
    let rounded = |number: f64| (number * 100.0).round() / 100.0;
    for workload in workloads() {
        let (setup_ms, mut allocator) = timed(|| workload.set_up());
        let (cycles, declines) =
            (0..ROUNDS).map(|seed| workload.round(&mut allocator, seed)).unzip();
        let (cycle_ms, decline_ms) = (median(cycles), median(declines));
        let line = json!({
            "agents": workload.agents,
            "frameworks": workload.frameworks,
            "quota": match workload.variant {
                Variant::Plain | Variant::Filters => "none",
                Variant::Guarantees => "guarantees",
                Variant::Limits => "limits",
            },
            "filters": workload.variant == Variant::Filters,
            "offers": workload.offers,
            "setup_ms": rounded(setup_ms),
            "cycle_ms": rounded(cycle_ms),
            "decline_ms": rounded(decline_ms),
            "cycle_us_per_offer": rounded(cycle_ms * 1e3 / workload.offers as f64),
            "cycle_speedup": rounded(workload.mesos_ms.0 * scale / cycle_ms),
            "decline_speedup": rounded(workload.mesos_ms.1 * scale / decline_ms),
            "peak_mb": peak_megabytes(),
        });
        println!("{line}");
    }
}
