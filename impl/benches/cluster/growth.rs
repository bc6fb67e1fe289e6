//! How CPU time grows with the work: each job at one and ten times its size, on a new cluster.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reckon::http::client::Endpoint;
use reckon::http::framework::call;
use serde_json::{Value as Json, json};

use crate::client::{Client, ROLE, scalar};
use crate::server::Server;

const RESOURCES: &str = "--resources=cpus:1000;mem:100000;disk:1024";
/// Lets the cluster store the last acknowledgements.
const REST: Duration = Duration::from_millis(300);
/// An audit is timed in hundredths of a second, so a short one is repeated up to this.
const LEAST_AUDIT_SECONDS: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Job {
    Quotas,
    Launches,
    Reservations,
}

impl Job {
    pub const ALL: [Self; 3] = [Self::Quotas, Self::Launches, Self::Reservations];

    fn size(self) -> usize {
        match self {
            Self::Quotas => 100,
            Self::Launches => 200,
            Self::Reservations => 400,
        }
    }

    /// The CPU seconds of master and agent, without the tasks and their supervisors.
    fn run(self, server: &Server, size: usize) -> Result<f64> {
        match self {
            Self::Quotas => quotas(server, size),
            Self::Launches => launches(server, size),
            Self::Reservations => reservations(server, size),
        }
    }
}

fn timed(server: &Server, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let read = || {
        std::thread::sleep(REST);
        server.cpu_seconds().context("the cluster has ended")
    };
    let before = read()?;
    work()?;
    Ok(read()? - before)
}

fn operate(master: &Endpoint, kind: &str, body: Json) -> Result<Json> {
    let mut connection = master.connect()?;
    connection.socket().set_read_timeout(None)?;
    let status = connection.post("/api/v1", &[], &call(kind, body))?.status;
    let text = connection.text()?;
    ensure!(status == 200, "{kind} has status {status}: {text}");
    Ok(serde_json::from_str(&text).unwrap_or_default())
}

/// One UPDATE_QUOTA, until a framework in all those roles has an offer for each.
fn quotas(server: &Server, size: usize) -> Result<f64> {
    let roles = Vec::from_iter((0..size).map(|number| format!("role-{number}")));
    let mut client = Client::in_roles(&server.endpoint, &roles)?;
    client.call("REVIVE")?;
    client.next_offer()?;
    let share = json!({"cpus": {"value": 0.1}, "mem": {"value": 32}});
    let config = |role| json!({"role": role, "guarantees": share, "limits": share});
    let update = json!({"quota_configs": Json::from_iter(roles.iter().map(config))});
    timed(server, || {
        operate(&server.endpoint, "UPDATE_QUOTA", update)?;
        let mut rescinded = 0;
        // The first offer is rescinded too.
        while client.offers.len() + 1 < size + rescinded {
            rescinded += usize::from(client.next_event()?["type"] == "RESCIND");
        }
        Ok(())
    })
}

/// Acknowledges statuses until `count` have this state. A TASK_RUNNING may be repeated meanwhile.
fn await_statuses(client: &mut Client, state: &str, count: usize) -> Result<()> {
    let mut heard = std::collections::BTreeSet::new();
    while heard.len() < count {
        let event = client.next_event()?;
        client.framework.acknowledge(&event)?;
        let update = event.get("update").or(event.get("update_operation_status"));
        let Some(status) = update.map(|it| &it["status"]) else { continue };
        if status["state"] == state {
            heard.insert(status["uuid"].to_string());
        } else {
            ensure!(status["state"] == "TASK_RUNNING", "a status is not {state}: {event}");
        }
    }
    Ok(())
}

/// Tasks that all run at once, from their ACCEPT until they are killed and gone.
fn launches(server: &Server, size: usize) -> Result<f64> {
    let mut client = Client::new(&server.endpoint)?;
    client.call("REVIVE")?;
    let offer = client.next_offer()?;
    let id = |number: usize| json!({"value": number.to_string()});
    let task = |number| {
        json!({
            "name": "task",
            "task_id": id(number),
            "agent_id": offer["agent_id"],
            "resources": [scalar("cpus", 0.1), scalar("mem", 32.0)],
            "command": {"shell": false, "value": "sleep", "arguments": ["sleep", "600"]},
        })
    };
    let launch = json!({"task_infos": Json::from_iter((0..size).map(task))});
    timed(server, || {
        client.accept(&offer, json!([{"type": "LAUNCH", "launch": launch}]), 0)?;
        await_statuses(&mut client, "TASK_RUNNING", size)?;
        for number in 0..size {
            client.framework.call("KILL", json!({"task_id": id(number)}))?;
        }
        await_statuses(&mut client, "TASK_KILLED", size)
    })
}

/// One ACCEPT. Each reservation has a label of its own, so no two merge.
fn reservations(server: &Server, size: usize) -> Result<f64> {
    let mut client = Client::new(&server.endpoint)?;
    client.call("REVIVE")?;
    let offer = client.next_offer()?;
    let reserve = |number: usize| {
        let (mut memory, name) = (scalar("mem", 1.0), number.to_string());
        let labels = json!({"labels": [{"key": "id", "value": name}]});
        memory["reservations"] = json!([{"type": "DYNAMIC", "role": ROLE, "labels": labels}]);
        json!({"type": "RESERVE", "id": {"value": name}, "reserve": {"resources": [memory]}})
    };
    timed(server, || {
        client.accept(&offer, (0..size).map(reserve).collect(), 0)?;
        await_statuses(&mut client, "OPERATION_FINISHED", size)?;
        // A broken link would have the offer that followed the ACCEPT rescinded.
        client.next_offer()?;
        ensure!(client.offers.is_empty(), "the agent's link has broken");
        Ok(())
    })
}

/// In user and kernel mode, of those that have ended.
fn children_cpu_seconds() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(13).take(2);
    Ok(ticks.map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}

fn audit(check: &Path, work: &Path) -> Result<f64> {
    let (before, mut runs) = (children_cpu_seconds()?, 0.0);
    while children_cpu_seconds()? - before < LEAST_AUDIT_SECONDS {
        let status = Command::new(check).arg("audit").arg(work).stdout(Stdio::null()).status()?;
        ensure!(status.success(), "the audit of {} is not clean", work.display());
        runs += 1.0;
    }
    Ok((children_cpu_seconds()? - before) / runs)
}

/// Builds the `check` that goes with the `reckon` of this benchmark.
pub fn build_check() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--workspace", "--bin", "check"]);
    ensure!(cargo.status()?.success(), "`check` does not build");
    Ok(Path::new(env!("CARGO_BIN_EXE_reckon")).with_file_name("check"))
}

pub fn run(jobs: &[Job], reckon: &Path, check: &Path, work: &Path) -> Result<()> {
    for &job in jobs {
        let (name, sizes) = (format!("{job:?}").to_lowercase(), [job.size(), 10 * job.size()]);
        let (mut runs, mut audits) = ([0.0; 2], [0.0; 2]);
        for (at, size) in sizes.into_iter().enumerate() {
            let work = work.join(format!("{name}-{size}"));
            runs[at] = job.run(&Server::reckon(reckon, "local", &work, &[RESOURCES])?, size)?;
            audits[at] = audit(check, &work)?;
        }
        for (row, seconds) in [(name.clone(), runs), (format!("audit of {name}"), audits)] {
            let growth = (seconds[1] / seconds[0] * 10.0).round() / 10.0;
            let seconds = seconds.map(|it| (it * 1000.0).round() / 1000.0);
            println!(
                "{}",
                json!({"row": row, "sizes": sizes, "cpu_seconds": seconds, "growth": growth})
            );
        }
    }
    Ok(())
}
