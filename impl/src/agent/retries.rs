//! The timers that repeat statuses until they are acknowledged.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use reckon_journal::AgentNode;
use reckon_protocol::ids::{OperationId, ProviderId, TaskId};
use reckon_protocol::messages::TaskState;
use reckon_protocol::{agent, provider};

use super::Step;

/// A status is repeated up to this part of the interval late.
const LOOKS_IN_AN_INTERVAL: u32 = 10;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Task(TaskId, TaskState),
    Operation(Option<ProviderId>, OperationId),
}

pub struct Retries {
    interval: Duration,
    next_look: Instant,
    /// Whether the node has taken a step since the last look.
    has_changed: bool,
    due: BTreeMap<Status, Instant>,
}

impl Retries {
    pub fn new(interval: Duration) -> Self {
        Self { interval, next_look: Instant::now(), has_changed: false, due: BTreeMap::new() }
    }

    pub fn note_step(&mut self) {
        self.has_changed = true;
    }

    pub fn next_look(&self) -> Option<Instant> {
        (self.has_changed || !self.due.is_empty()).then_some(self.next_look)
    }

    pub fn take_due(&mut self, node: &AgentNode) -> Vec<Step> {
        let (now, mut inputs) = (Instant::now(), Vec::new());
        if self.next_look().is_none_or(|next| now < next) {
            return inputs;
        }
        self.has_changed = false;
        self.next_look = now + self.interval / LOOKS_IN_AN_INTERVAL;
        let earlier = std::mem::take(&mut self.due);
        for status in unacknowledged(node).filter(|_| node.agent.registered) {
            let due = earlier.get(&status).copied();
            inputs.extend(due.filter(|due| *due <= now).map(|_| status.retry()));
            self.due.insert(status, due.filter(|due| *due > now).unwrap_or(now + self.interval));
        }
        inputs
    }
}

impl Status {
    fn retry(&self) -> Step {
        match self {
            Self::Task(task, _) => Step::Agent(agent::Input::RetryTask(task.clone())),
            Self::Operation(None, id) => Step::Agent(agent::Input::RetryOperation(*id)),
            Self::Operation(Some(provider), id) => {
                Step::Provider(provider.clone(), provider::Input::RetryOperation(*id))
            }
        }
    }
}

fn unacknowledged(node: &AgentNode) -> impl Iterator<Item = Status> {
    let stored = &node.agent.stored;
    let tasks = stored.tasks.iter().filter_map(|(id, task)| {
        Some(Status::Task(id.clone(), task.unacknowledged.first()?.state))
    });
    let started = node.providers.iter().filter(|(id, _)| node.agent.providers.contains_key(*id));
    let ledgers = started.map(|(id, provider)| (Some(id), &provider.ledger));
    let operations = ledgers.chain([(None, &stored.ledger)]).flat_map(|(owner, ledger)| {
        ledger.unacknowledged().map(move |it| Status::Operation(owner.cloned(), it.tag.id))
    });
    tasks.chain(operations)
}
