//! What each actor has on its books. A copy that equals its original, and a flag that has its
//! usual value, are left out.

use std::fmt::Display;

use reckon_cluster::{Actor, AgentHost, Body, Cluster, Framework, Presence};
use reckon_protocol::allocator::{Allocation, Allocator};
use reckon_protocol::master::{Master, RegistryStatus};
use reckon_protocol::owner::Ledger;
use reckon_protocol::provider::Provider;
use reckon_search::State;

use super::messages::{self, operation_status, with};
use super::mismatches::{self, Field};
use super::{blame, details};
use crate::transcript::{Entry, Violation};

/// The entries of one actor, as they are written down.
struct Entries(Vec<(Field, String)>);

/// With those details that a reason for the violations speaks of.
pub fn of(cluster: &Cluster, state: &State<Cluster>, broken: &[Violation]) -> Vec<Entry> {
    let mismatches = mismatches::of(cluster, state);
    let mut entries = Vec::new();
    for (&actor, node) in cluster.layout.actors().iter().zip(&state.nodes) {
        let mut page = Entries(Vec::new());
        match &node.body {
            Body::Master(host) => page.master(&host.master),
            Body::Allocator(allocator) => page.allocator(allocator),
            Body::Agent(host) => page.agent(host),
            Body::Provider(host) => page.provider(&host.provider),
            Body::Framework(framework) => page.framework(framework),
            Body::Operator | Body::Faults(_) | Body::Observer(_) => {}
        }
        page.note_if(node.aborted, "state", "aborted on a failed check");
        for (field, value) in broken.first().map(|_| details::of(actor, node)).unwrap_or_default() {
            page.note_if(blame::is_named(&actor.to_string(), &field, broken), field, value);
        }
        entries.extend(page.0.into_iter().map(|(field, value)| Entry {
            actor: Actor::to_string(&actor),
            mismatches: mismatches.about(actor, &field),
            field: field.to_string(),
            value,
            is_blamed: false,
        }));
    }
    entries
}

impl Entries {
    fn put(&mut self, field: Field, value: impl Display) {
        self.0.push((field, value.to_string()));
    }

    fn note(&mut self, field: impl Display, value: impl Display) {
        self.put(Field::Other(field.to_string()), value);
    }

    fn note_if(&mut self, is_unusual: bool, field: impl Display, value: impl Display) {
        if is_unusual {
            self.note(field, value);
        }
    }

    fn master(&mut self, master: &Master) {
        for (agent, &status) in master.registry.agents.iter() {
            self.note_if(status != RegistryStatus::Admitted, agent, messages::status(status));
        }
        for agent in master.registry.deactivated.iter() {
            self.note(format!("activation of {agent}"), "deactivated");
        }
        for agent in master.awaited.iter() {
            self.note(format!("{agent} since the failover"), "not yet back");
        }
        for (&agent, record) in master.agents.iter() {
            self.note_if(!record.connected, format!("{agent} link"), "down");
            self.put(Field::View(agent), &record.view);
            for (&id, offer) in record.offers.iter() {
                self.put(Field::Offer(id), messages::allocation(offer));
            }
            for (id, task) in record.tasks.iter() {
                let kill = with(task.kill_requested.then_some("to be killed"));
                let (state, resources) = (task.status.state.name(), &task.spec.resources);
                self.put(Field::Task(id.clone()), format!("{state} on {resources}{kill}"));
            }
            for (&id, operation) in record.operations.iter() {
                let (name, status) = (operation.spec.operation.name(), &operation.status);
                self.put(Field::Operation(id), format!("{name}, {}", operation_status(status)));
            }
        }
        for (id, record) in master.frameworks.iter() {
            let is_over = master.completed.contains(id);
            self.note_if(!record.connected, id, if is_over { "torn down" } else { "disconnected" });
        }
    }

    fn allocator(&mut self, allocator: &Allocator) {
        self.note_if(allocator.is_paused(), "cycles", "paused");
        for (&id, agent) in allocator.agents().iter() {
            self.note_if(!agent.active, id, "inactive");
            self.put(Field::Total(Some(id)), &agent.total);
            if agent.target != agent.total {
                self.put(Field::Target(Some(id)), &agent.target);
            }
            for Allocation { framework, role, resources } in &agent.allocations {
                self.put(Field::Allocated(id, *framework, role.clone()), resources);
            }
        }
        for (field, copy) in mismatches::drifted_copies(allocator) {
            self.put(field, copy);
        }
        for (id, framework) in allocator.frameworks().iter() {
            self.note_if(!framework.active, id, "inactive");
            let suppressed = &framework.profile.suppressed;
            self.note_if(!suppressed.is_empty(), format!("{id} offers"), "suppressed");
        }
        for (role, quota) in allocator.quotas().iter() {
            self.note(format!("quota of {role}"), quota);
        }
        for (filter, number) in allocator.filters().zip(1..) {
            self.note(format!("filter {number}"), messages::filter(filter));
        }
    }

    fn agent(&mut self, host: &AgentHost) {
        let stored = &host.agent.stored;
        self.note_if(stored.removed, "state", if host.exited { "exited" } else { "shutting down" });
        self.note_if(!host.agent.registered && !stored.removed, "link", "not registered");
        self.put(Field::Total(None), &stored.total);
        if stored.target != stored.total {
            self.put(Field::Target(None), &stored.target);
        }
        for (id, task) in stored.tasks.iter() {
            let stopping = with(task.stopping.as_ref().map(|_| "stopping"));
            let (state, resources) = (task.status.state.name(), &task.spec.resources);
            self.put(Field::Task(id.clone()), format!("{state} on {resources}{stopping}"));
        }
        for task in host.processes.keys().filter(|&task| !stored.tasks.contains_key(task)) {
            self.put(Field::Task(task.clone()), "runs, with no record");
        }
        self.operations(&stored.ledger);
        for (&id, spec) in stored.forwarded.iter() {
            self.put(Field::Operation(id), format!("{}, sent on", spec.operation.name()));
        }
    }

    fn provider(&mut self, provider: &Provider) {
        self.put(Field::Total(None), &provider.total);
        self.operations(&provider.ledger);
    }

    fn operations(&mut self, ledger: &Ledger) {
        for (&id, update) in ledger.operations.iter() {
            self.put(Field::Operation(id), operation_status(&update.status));
        }
    }

    fn framework(&mut self, framework: &Framework) {
        match framework.presence {
            Presence::Subscribed => {}
            Presence::Subscribing => self.note("state", "subscribing"),
            Presence::Left => self.note("state", "gone"),
        }
        for (id, offer) in framework.offers.iter() {
            self.note(id, &offer.resources);
        }
        for (name, task) in framework.tasks.iter() {
            self.note(name, task.heard.name());
        }
        for name in framework.operations.keys() {
            self.note(name, "awaits feedback");
        }
    }
}
