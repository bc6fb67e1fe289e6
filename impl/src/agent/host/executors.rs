//! The executors' event streams.

use anyhow::Result;
use reckon_protocol::agent::Input;
use reckon_protocol::ids::TaskId;
use reckon_protocol::messages::{FromExecutor, ToExecutor};
use reckon_protocol::resources::json::{Format, write_resources};
use reckon_wire::executor;
use reckon_wire::ids::id;
use serde_json::json;

use super::Host;
use crate::http::stream::EventStream;

impl Host {
    /// Returns whether the executor is subscribed.
    pub(super) fn on_executor_call(
        &mut self,
        executor: TaskId,
        message: FromExecutor,
        stream: Option<EventStream>,
    ) -> Result<bool> {
        self.streams.extend(stream.map(|stream| (executor.clone(), stream)));
        self.step_agent(Input::FromExecutor(executor.clone(), message))?;
        let is_subscribed = self.node.agent.executors.contains(&executor);
        if !is_subscribed {
            self.streams.remove(&executor);
        }
        Ok(is_subscribed)
    }

    pub(super) fn send_to_executor(&mut self, to: &TaskId, event: &ToExecutor) -> Result<()> {
        self.commit()?;
        if let Some((stream, task)) =
            self.streams.get_mut(to).zip(self.node.agent.stored.tasks.get(to))
        {
            let hello = self.hello.borrow();
            let agent = json!({"id": id(hello.id), "hostname": hello.hostname, "port": hello.address.port(), "resources": write_resources(&hello.configured, None, Format::Both)});
            stream.send(&executor::event(event, &task.spec, &agent));
            stream.end_burst();
        }
        Ok(())
    }

    /// For an agent that quits with its tasks. This is to an executor what SIGTERM is to a command.
    pub(super) fn dismiss_executors(&mut self) -> Result<()> {
        let subscribed = Vec::from_iter(self.streams.keys().cloned());
        subscribed.iter().try_for_each(|it| self.send_to_executor(it, &ToExecutor::Shutdown))
    }
}
