//! A real master with simulated agents: the protocol's agent on a real link, with no disk, whose
//! tasks end as soon as they start.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::{Result, ensure};
use reckon::http::client::Endpoint;
use reckon::link::{self, Hello};
use reckon_protocol::agent::{Agent, Effect, Exit, Input};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::AgentId;
use reckon_protocol::outbox::Outbox;
use reckon_protocol::resources::Resources;
use rustix::process::{Resource, getrlimit, setrlimit};
use serde_json::json;

use crate::client::{Client, scalar};
use crate::server::{Server, rounded};

const REPORTS: u64 = 10;

async fn simulate(master: Endpoint, id: AgentId) -> Result<()> {
    let configured: Resources = "cpus:1;mem:1024".parse()?;
    let mut agent = Agent::new(id, configured.clone());
    let hello = Hello {
        id,
        hostname: "localhost".into(),
        address: "127.0.0.1:0".parse()?,
        configured,
        directory: None,
        missing_volumes: Default::default(),
    };
    let (_, socket) = link::dial(master, hello).await?;
    let (sender, outgoing) = tokio::sync::mpsc::unbounded_channel();
    let mut take = move |input| {
        let mut inputs = VecDeque::from([input]);
        while let Some(input) = inputs.pop_front() {
            let mut out = Outbox::default();
            Config::default().step(&mut agent, input, &mut out);
            for effect in out.effects {
                match effect {
                    Effect::ToMaster(message) => drop(sender.send(message)),
                    Effect::PrepareTask(task) => inputs.push_back(Input::TaskPrepared(task.id)),
                    Effect::StartTask(task) => {
                        inputs.push_back(Input::TaskExited(task.id, Exit::Code(0)))
                    }
                    _ => {}
                }
            }
        }
    };
    take(Input::Started);
    take(Input::Connected);
    link::carry(socket, outgoing, |message| take(Input::FromMaster(message))).await
}

pub fn run(master: &Server, agents: u64, tasks: u64) -> Result<()> {
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files)?;
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    for number in 1..=agents {
        runtime.spawn(simulate(master.endpoint.clone(), AgentId(number)));
    }
    let mut client = Client::new(&master.endpoint)?;
    client.call("REVIVE")?;
    while (client.offers.len() as u64) < agents {
        client.next_event()?;
    }
    let began = Instant::now();
    let report = |finished: u64| {
        let (seconds, cpu) =
            (rounded(began.elapsed().as_secs_f64()), master.cpu_seconds().map(rounded));
        let memory = master.megabytes("VmRSS");
        println!(
            "{}",
            json!({"agents": agents, "tasks": finished, "seconds": seconds, "master_cpu_seconds": cpu, "master_mb": memory})
        );
    };
    report(0);
    let (mut launched, mut finished) = (0, 0);
    while finished < tasks {
        while launched < tasks
            && let Some(offer) = client.offers.pop_front()
        {
            launched += 1;
            let task = json!({
                "name": "task",
                "task_id": {"value": launched.to_string()},
                "agent_id": offer["agent_id"],
                "resources": [scalar("cpus", 1.0), scalar("mem", 1024.0)],
                "command": {"value": "true"},
            });
            client.accept(
                &offer,
                json!([{"type": "LAUNCH", "launch": {"task_infos": [task]}}]),
                0,
            )?;
        }
        let event = client.next_event()?;
        client.framework.acknowledge(&event)?;
        if let Some(state) =
            event["update"]["status"].get("state").filter(|it| *it != "TASK_RUNNING")
        {
            ensure!(state == "TASK_FINISHED", "a task has failed: {event}");
            finished += 1;
            if finished % tasks.div_ceil(REPORTS) == 0 {
                report(finished);
            }
        }
    }
    Ok(())
}
