//! Entries that would clutter most ledgers. One is shown only in a run whose reason speaks of it.

use itertools::Itertools;
use reckon_cluster::{Actor, Body, Node};
use reckon_protocol::allocator::Allocator;
use reckon_protocol::master::Master;
use reckon_protocol::sorter::Account;
use reckon_spec::history::{OwnerHistory, Process};

use super::messages::task_status;
use crate::text::listed;

/// Each as its field and its value.
pub fn of(actor: Actor, node: &Node) -> Vec<(String, String)> {
    let mut details = Vec::new();
    let mut add = |field: String, value: String| details.push((field, value));
    let own_version = "version of its pool".to_owned();
    match (&node.body, actor) {
        (Body::Master(host), _) => master(&host.master, &mut add),
        (Body::Allocator(allocator), _) => sorters(allocator, &mut add),
        (Body::Agent(host), _) => {
            add(own_version, host.agent.stored.ledger.version.to_string());
            owner(&host.history.owner, &mut add);
            for task in host.history.running.iter().chain(host.history.ended.keys()) {
                let fate = match host.history.process(task) {
                    Process::NeverStarted => continue,
                    Process::Running => "runs",
                    Process::Succeeded => "has exited with status 0",
                    Process::Failed => "has failed",
                    Process::Stopped => "was stopped",
                };
                add(format!("process of {task}"), fate.to_owned());
            }
        }
        (Body::Provider(host), _) => {
            add(own_version, host.provider.ledger.version.to_string());
            owner(&host.history, &mut add);
        }
        (Body::Framework(framework), Actor::Framework(id)) => {
            for (task, entry) in framework.history.tasks.iter() {
                add(format!("news of {task}"), task_status(&entry.status));
            }
            for ((_, serial), entry) in framework.history.operations.iter() {
                add(format!("news of {id}/operation-{serial}"), entry.state.name().to_owned());
            }
        }
        (Body::Framework(_) | Body::Operator | Body::Faults(_) | Body::Observer(_), _) => {}
    }
    details
}

fn master(master: &Master, add: &mut impl FnMut(String, String)) {
    for (agent, record) in master.agents.iter() {
        for (it, version) in record.versions.iter() {
            add(format!("version of the {it} pool of {agent}"), version.to_string());
        }
    }
    for (id, record) in master.frameworks.iter() {
        add(format!("principal of {id}"), record.principal.as_deref().unwrap_or("none").to_owned());
    }
}

fn sorters(allocator: &Allocator, add: &mut impl FnMut(String, String)) {
    let held = |account: &Account| {
        let parts = account.agents().iter().map(|(agent, it)| format!("{it} on {agent}"));
        let parts = parts.pad_using(1, |_| "nothing".to_owned());
        format!("{}, summed up as {}", listed(parts), account.quantities())
    };
    for (role, client) in allocator.role_sorter().clients().iter() {
        add(format!("role sorter's account of {role}"), held(&client.account));
    }
    for (role, sorter) in allocator.framework_sorters().iter() {
        for (framework, client) in sorter.clients().iter() {
            let activity = if client.active { "active" } else { "inactive" };
            let value = format!("{}; {activity}", held(&client.account));
            add(format!("{role}'s sorter's account of {framework}"), value);
        }
    }
    for (role, quantities) in allocator.quota_sorter().allocated().iter() {
        add(format!("quota sorter's account of {role}"), quantities.to_string());
    }
}

fn owner(past: &OwnerHistory, add: &mut impl FnMut(String, String)) {
    let names = past.directories.iter().filter_map(|it| Some(it.volume_id()?.to_string()));
    add("directories".to_owned(), listed(names.pad_using(1, |_| "none".to_owned())));
    past.applied.iter().for_each(|id| add(format!("effect of {id}"), "applied".to_owned()));
}
