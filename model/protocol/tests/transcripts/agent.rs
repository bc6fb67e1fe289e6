//! An agent's inputs.

use reckon_protocol::agent::{Agent, Checkpoint, Effect, Exit, Input};
use reckon_protocol::messages::ToAgent;
use reckon_protocol::resources::Pool;

use crate::words::{AGENT, number, resources, state, task, task_id, to_owner};
use crate::{shown, step};

#[derive(Default)]
pub struct Host(Option<Agent>);

impl Host {
    pub fn take(&mut self, words: &[&str]) -> Vec<String> {
        let from_master = Input::FromMaster;
        let input = match *words {
            ["start", total] => {
                self.0 = Some(Agent::new(AGENT, resources(total)));
                Input::Started
            }
            ["restart"] => {
                self.0 = self.0.take().map(|agent| Agent::recover(agent.stored));
                Input::Started
            }
            ["connected"] => Input::Connected,
            ["estimate", total] => Input::Estimate(resources(total).into_revocable()),
            ["prepared"] => Input::TaskPrepared(task_id()),
            ["exited", code] => Input::TaskExited(task_id(), Exit::Code(number(code) as i32)),
            ["vanished"] => Input::TaskExited(task_id(), Exit::Vanished),
            ["retry"] => Input::RetryTask(task_id()),
            ["registered"] => from_master(ToAgent::Registered { missing: Vec::new() }),
            ["registered", "missing", size] => {
                from_master(ToAgent::Registered { missing: vec![task(size)] })
            }
            ["run", size] => from_master(ToAgent::RunTask(task(size))),
            ["run", "revocable", size] => {
                let mut task = task(size);
                task.resources = task.resources.into_revocable();
                from_master(ToAgent::RunTask(task))
            }
            ["kill"] => from_master(ToAgent::KillTask(task_id())),
            ["acknowledge", name] => {
                from_master(ToAgent::AcknowledgeTask { task: task_id(), state: state(name) })
            }
            _ => from_master(ToAgent::ToOwner {
                pool: Pool::Default,
                message: to_owner(Pool::Default, words),
            }),
        };
        let show = |effect| {
            let Effect::Store(Checkpoint { total, target, ledger, tasks, .. }) = effect else {
                return shown(effect);
            };
            let drain =
                if total == target { String::new() } else { format!(" draining to {target}") };
            let tasks = Vec::from_iter(tasks.values().map(|it| it.status.state));
            let operations = Vec::from_iter(ledger.operations.values().map(|it| it.status.state));
            format!(
                "Store {total}{drain} at {}, tasks {tasks:?}, operations {operations:?}",
                ledger.version
            )
        };
        step(self.0.as_mut().unwrap(), input).into_iter().map(show).collect()
    }
}
