//! `reckon run`: a framework of one task.
//!
//! It has no failover timeout, so the master kills the task as soon as this process is gone.

mod output;

use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use reckon_protocol::resources::Resources;
use reckon_protocol::resources::json::{Format, read_resources, write_resources};
use reckon_wire::credentials::Credentials;
use reckon_wire::ids::id;
use reckon_wire::status::EXIT_CODE_LABEL;
use serde_json::{Value as Json, json};

use crate::http::client::Endpoint;
use crate::http::framework::{Framework, REFUSED};
use crate::options::RunOptions;
use output::Output;

/// The exit status when the command has none to give, as with `env` and `docker run`.
pub const OWN_FAILURE: u8 = 125;
const TASK: &str = "run";
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Enough for a master that was started on the line before.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
const NOTICE_AFTER: Duration = Duration::from_secs(2);

struct Run<'a> {
    options: &'a RunOptions,
    master: Endpoint,
    framework: Framework,
    /// The agent and the output of the task, once it is launched.
    launched: Option<(Json, Output)>,
}

pub fn main(options: &RunOptions) -> Result<u8> {
    ensure!(!options.resources.is_empty(), "a task needs some --resources");
    let credentials = options.credentials.as_deref().map(Credentials::read).transpose()?;
    let authorization = credentials.as_ref().map(Credentials::authorization);
    let master = Endpoint { address: options.master.clone(), authorization };
    let framework = subscribe(options, &master, &Json::Null, FIRST_PATIENCE.min(options.wait))?;
    let mut run = Run { options, master, framework, launched: None };
    let result = run.follow();
    run.framework.call("TEARDOWN", Json::Null).ok();
    result
}

fn subscribe(
    options: &RunOptions,
    master: &Endpoint,
    id: &Json,
    patience: Duration,
) -> Result<Framework> {
    let capabilities = ["MULTI_ROLE", "RESERVATION_REFINEMENT", "PARTITION_AWARE", "GPU_RESOURCES"];
    let info = json!({
        "id": id,
        "name": "reckon run",
        "user": std::env::var("USER").ok().or_else(own_name).unwrap_or_default(),
        "roles": [options.role],
        "capabilities": capabilities.map(|it| json!({"type": it})),
    });
    let deadline = Instant::now() + patience;
    loop {
        match Framework::subscribe(master, json!({"framework_info": info})) {
            Ok(framework) => return Ok(framework),
            Err(error) if error.kind() == REFUSED => bail!("the master refuses: {error}"),
            Err(error) if Instant::now() >= deadline => {
                bail!(
                    "cannot reach a master at {}: {error}; `reckon local` starts one",
                    master.address
                )
            }
            Err(_) => std::thread::sleep(POLL_INTERVAL),
        }
    }
}

fn own_name() -> Option<String> {
    Some(nix::unistd::User::from_uid(nix::unistd::getuid()).ok()??.name)
}

impl Run<'_> {
    fn follow(&mut self) -> Result<u8> {
        let (began, mut has_noticed) = (Instant::now(), false);
        let RunOptions { resources, wait, .. } = self.options;
        loop {
            match self.framework.events.recv_timeout(POLL_INTERVAL) {
                Ok(event) => {
                    if let Some(code) = self.on_event(&event)? {
                        return Ok(code);
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => self.subscribe_again()?,
            }
            if let Some((_, output)) = &mut self.launched {
                // An agent that is restarting still has the output when it is back.
                output.copy().context("cannot write the task's output")?.ok();
                continue;
            }
            ensure!(began.elapsed() < *wait, "no agent has offered {resources} within --wait");
            if began.elapsed() > NOTICE_AFTER && !std::mem::replace(&mut has_noticed, true) {
                eprintln!("reckon: waiting for an offer of {resources}");
            }
        }
    }

    fn subscribe_again(&mut self) -> Result<()> {
        self.framework =
            subscribe(self.options, &self.master, &self.framework.id, self.options.wait)?;
        if let Some((agent, _)) = &self.launched {
            let tasks = json!({"tasks": [{"task_id": id(TASK), "agent_id": agent}]});
            self.call("RECONCILE", tasks)?;
        }
        Ok(())
    }

    /// A call that is lost with the master is made good after the next subscription.
    fn call(&mut self, kind: &str, body: Json) -> Result<()> {
        match self.framework.call(kind, body) {
            Err(error) if error.kind() == REFUSED => bail!("the master refuses {kind}: {error}"),
            _ => Ok(()),
        }
    }

    /// Returns the exit status once there is one.
    fn on_event(&mut self, event: &Json) -> Result<Option<u8>> {
        if let Some(why) = event["error"]["message"].as_str() {
            bail!("the master has hung up: {why}");
        }
        for offer in event["offers"]["offers"].as_array().into_iter().flatten() {
            self.on_offer(offer)?;
        }
        self.framework.acknowledge(event).ok();
        let status = &event["update"]["status"];
        let state = match status["state"].as_str() {
            None | Some("TASK_STAGING" | "TASK_STARTING" | "TASK_RUNNING") => return Ok(None),
            // It never started, so another offer will do.
            Some("TASK_DROPPED") => {
                self.launched = None;
                return self.call("REVIVE", Json::Null).map(|()| None);
            }
            // The agent's own status follows, and has the exit status.
            Some("TASK_FAILED") if status["reason"] == "REASON_RECONCILIATION" => return Ok(None),
            Some(state) => state,
        };
        if let Some((_, output)) = &mut self.launched
            && let Err(error) = output.copy().context("cannot write the task's output")?
        {
            eprintln!("reckon: the task's output may be incomplete: {error}");
        }
        let label = &status["labels"]["labels"][0];
        let code = label["value"].as_str().filter(|_| label["key"] == EXIT_CODE_LABEL);
        match (state, code.and_then(|it| it.parse().ok())) {
            ("TASK_FINISHED", _) => Ok(Some(0)),
            (_, Some(code)) => Ok(Some(code)),
            _ => bail!("{state}: {}", status["message"].as_str().unwrap_or("no reason is given")),
        }
    }

    fn on_offer(&mut self, offer: &Json) -> Result<()> {
        let wanted = &self.options.resources;
        let offered: Resources = read_resources(&offer["resources"])?.value;
        let usable = offered.filter(|it| {
            it.is_divisible() && it.amount().is_some() && !wanted.get(it.name()).is_zero()
        });
        if self.launched.is_some() || !usable.has_at_least(wanted) {
            return self.call("DECLINE", json!({"offer_ids": [offer["id"]]}));
        }
        let command = match &*self.options.command {
            [line] => json!({"value": line}),
            words => json!({"shell": false, "value": words[0], "arguments": words}),
        };
        let task = json!({
            "name": self.options.command.join(" ").chars().take(80).collect::<String>(),
            "task_id": id(TASK),
            "agent_id": offer["agent_id"],
            "resources": write_resources(&usable.shrunk(wanted, |_| true), None, Format::Refined),
            "command": command,
        });
        let output = Output::new(offer, TASK, self.master.authorization.clone());
        self.launched = Some((offer["agent_id"].clone(), output));
        let operations = json!([{"type": "LAUNCH", "launch": {"task_infos": [task]}}]);
        self.call("ACCEPT", json!({"offer_ids": [offer["id"]], "operations": operations}))?;
        self.call("SUPPRESS", Json::Null)
    }
}
