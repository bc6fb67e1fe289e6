//! What each task and operation still waits for at the end of a run.

use std::collections::BTreeMap;

use reckon_cluster::{Actor, Cluster, Node};
use reckon_protocol::ids::{AgentId, OperationId};
use reckon_protocol::master::AgentRecord;
use reckon_protocol::messages::TaskState;
use reckon_search::State;

use crate::transcript::{Arrow, Delivery};

struct Waits<'a> {
    cluster: &'a Cluster,
    state: &'a State<Cluster>,
    /// By the task's or the operation's name. The first wait that is found explains the later ones.
    found: BTreeMap<String, String>,
}

pub fn of(cluster: &Cluster, state: &State<Cluster>, arrows: &[Arrow]) -> Vec<String> {
    let mut waits = Waits { cluster, state, found: BTreeMap::new() };
    let (master, unknown) = (&waits.node(Actor::Master).master().master, AgentRecord::default());
    for agent in cluster.layout.agents() {
        let record = master.agents.get(&agent).unwrap_or(&unknown);
        waits.tasks(agent, record);
        waits.operations(agent, record);
    }
    waits.frameworks();
    let line = |(name, wait): (String, String)| {
        let lost = arrows.iter().rev().find_map(|arrow| {
            let Delivery::Lost(step) = arrow.delivery else { return None };
            let message = &arrow.message;
            message
                .0
                .contains(&name)
                .then(|| format!("; {} was lost in step {step}", message.name()))
        });
        format!("{name} waits {wait}{}", lost.unwrap_or_default())
    };
    waits.found.into_iter().map(line).collect()
}

impl<'a> Waits<'a> {
    fn node(&self, actor: Actor) -> &'a Node {
        &self.state.nodes[self.cluster.layout.node(actor).0]
    }

    fn add(&mut self, name: impl ToString, wait: String) {
        self.found.entry(name.to_string()).or_insert(wait);
    }

    fn tasks(&mut self, agent: AgentId, record: &AgentRecord) {
        let host = self.node(Actor::Agent(agent)).agent();
        let (tasks, past) = (&host.agent.stored.tasks, &self.node(Actor::Master).master().history);
        for (id, task) in tasks.iter() {
            let wait = match (task.status.state, task.unacknowledged.first()) {
                (TaskState::Staging, _) => "to be started".to_owned(),
                (TaskState::Running, _) if !host.history.running.contains(id) => {
                    "for the end of its process to be noticed".to_owned()
                }
                (TaskState::Running, _) if task.stopping.is_some() => {
                    "for its process to end".to_owned()
                }
                (TaskState::Running, _) if past.dooms(id) => {
                    "for the kill that the master has accepted".to_owned()
                }
                (_, Some(status)) => format!("for the acknowledgement of {}", status.state.name()),
                (_, None) => continue,
            };
            self.add(id, format!("at {agent} {wait}"));
        }
        for (id, task) in record.tasks.iter() {
            let wait = match tasks.get(id).map(|it| it.status.state) {
                _ if task.status.state.is_terminal() => {
                    format!("{} to acknowledge {}", id.framework, task.status.state.name())
                }
                None => format!("a status from {agent}, which has no record of it"),
                Some(state) if state == task.status.state => continue,
                Some(TaskState::Running) if task.spec.is_executor() => continue,
                Some(state) => format!("a status from {agent}, where it is {}", state.name()),
            };
            self.add(id, format!("at the master for {wait}"));
        }
    }

    fn operations(&mut self, agent: AgentId, record: &AgentRecord) {
        let stored = &self.node(Actor::Agent(agent)).agent().agent.stored;
        let providers = self.cluster.layout.providers(agent);
        let providers = providers.map(|(it, _)| (it, &self.node(it).provider().provider.ledger));
        let owners = Vec::from_iter(providers.chain([(Actor::Agent(agent), &stored.ledger)]));
        let source = |id: &OperationId| {
            let known =
                owners.iter().find_map(|(it, ledger)| Some((it, ledger.operations.get(id)?)));
            known.map_or("its owner, which has no record of it".to_owned(), |(owner, it)| {
                format!("{owner}, where it is {}", it.status.state.name())
            })
        };
        for (id, operation) in record.operations.iter() {
            let wait = match operation.status.is_pending() {
                true => format!("a status from {}", source(id)),
                false => format!("the acknowledgement of {}", operation.status.state.name()),
            };
            self.add(id, format!("at the master for {wait}"));
        }
        for id in stored.forwarded.keys() {
            self.add(id, format!("at {agent} for a status from {}", source(id)));
        }
        for (owner, ledger) in &owners {
            for (id, update) in ledger.operations.iter() {
                let wait = match update.status.is_pending() {
                    true => "its disk to be converted".to_owned(),
                    false => format!("the acknowledgement of {}", update.status.state.name()),
                };
                self.add(id, format!("at {owner} for {wait}"));
            }
        }
    }

    fn frameworks(&mut self) {
        for id in self.cluster.layout.frameworks() {
            let framework = self.node(Actor::Framework(id)).framework();
            for (task, entry) in framework.history.tasks.iter() {
                let host = self.node(Actor::Agent(entry.agent)).agent();
                let heard = entry.status.state;
                let is_behind = heard == TaskState::Staging || !host.history.running.contains(task);
                if framework.tasks.contains_key(&task.name) && heard.is_live() && is_behind {
                    self.add(task, format!("at {id} for a status after {}", heard.name()));
                } else if entry.is_killing {
                    self.add(task, format!("at {id} for an answer to its KILL"));
                }
            }
            for name in framework.operations.keys() {
                self.add(format!("{id}/{name}"), format!("at {id} for its last status"));
            }
        }
    }
}
