//! The last steps of an audit that failed, in the words of a counterexample.

use std::path::Path;

use reckon_cluster::Message;
use reckon_cluster::audit::{Replayed, Report, Sent as Effects};
use reckon_journal::Event;
use reckon_protocol::{agent, allocator, master, provider};

use super::{events, messages};
use crate::story::{Broken, Phrase, Sent, Setting, Step, Story};

pub fn story(directory: &Path, report: &Report) -> Story {
    let flaws = report.flaws.iter().map(ToString::to_string).collect();
    let setting =
        Setting { scenario: directory.display().to_string(), flaws, ..Setting::default() };
    let Some(failure) = &report.failure else { return Story { setting, ..Story::default() } };
    let broken = failure
        .broken
        .iter()
        .map(|(rule, reason)| Broken { property: rule.name().to_owned(), reason: reason.clone() });
    let steps = failure.steps.iter().map(step).collect();
    Story { setting, steps, broken: broken.collect(), ..Story::default() }
}

fn step(replayed: &Replayed) -> Step {
    let node = replayed.agents.first().map(ToString::to_string).unwrap_or_default();
    let (actor, event) = match &replayed.record.event {
        Event::Master(input) => ("master".to_owned(), of_master(input)),
        Event::Allocator(input) => ("allocator".to_owned(), of_allocator(input)),
        Event::Agent(input) => (node.clone(), of_agent(input)),
        Event::Provider(id, input) => (format!("{node}/{id}"), of_provider(input, &node)),
        Event::Link(session) => (node.clone(), format!("connects to the master in {session}")),
    };
    Step { actor, event, sent: sent(&replayed.sent, &node), ..Step::default() }
}

fn gets(message: Phrase, sender: impl std::fmt::Display) -> String {
    format!("gets {message} from {sender}")
}

fn of_master(input: &master::Input) -> String {
    use master::Input::*;

    match input {
        Started => "starts".to_owned(),
        FromAgent { agent, message, .. } => gets(messages::from_agent(message), agent),
        FromFramework { framework, call, .. } => gets(messages::framework_call(call), framework),
        Grant { grant, .. } => gets(messages::grant(grant), "allocator"),
        AgentClosed { agent, .. } => events::closed(agent),
        FrameworkClosed { framework, .. } => events::closed(framework),
        own => events::unprompted(&Message::Master(own.clone())).0,
    }
}

fn of_allocator(input: &allocator::Input) -> String {
    match input {
        allocator::Input::Call(call) => gets(messages::call(call), "master"),
        allocator::Input::Cycle { .. } | allocator::Input::ShuffledCycle { .. } => {
            "runs a cycle".to_owned()
        }
        own => events::unprompted(&Message::Allocator(own.clone())).0,
    }
}

fn of_agent(input: &agent::Input) -> String {
    use agent::Input::*;

    match input {
        Started => "starts".to_owned(),
        Connected => "is connected".to_owned(),
        FromMaster(message) => gets(messages::to_agent(message), "master"),
        FromProvider(provider, message) => gets(messages::from_provider(message), provider),
        ProviderClosed(provider) => events::closed(provider),
        own => events::unprompted(&Message::Agent(own.clone())).0,
    }
}

fn of_provider(input: &provider::Input, agent: &str) -> String {
    match input {
        provider::Input::Started => "starts".to_owned(),
        provider::Input::Connected => "is connected".to_owned(),
        provider::Input::FromAgent(message) => gets(messages::to_owner(message), agent),
        own => events::unprompted(&Message::Provider(own.clone())).0,
    }
}

fn sent(effects: &Effects, node: &str) -> Vec<Sent> {
    let to = |to: &dyn std::fmt::Display, message| Some(Sent { to: to.to_string(), message });
    match effects {
        Effects::Nothing => Vec::new(),
        Effects::Master(effects) => Vec::from_iter(effects.iter().filter_map(|it| match it {
            master::Effect::ToAllocator(call) => to(&"allocator", messages::call(call)),
            master::Effect::ToAgent { agent, message, .. } => {
                to(agent, messages::to_agent(message))
            }
            master::Effect::ToFramework { framework, event, .. } => {
                to(framework, messages::framework_event(event))
            }
            master::Effect::ToOperator { reply, .. } => {
                to(&"operator", messages::operator_reply(reply))
            }
            _ => None,
        })),
        Effects::Allocator(effects) => Vec::from_iter(effects.iter().filter_map(|it| match it {
            allocator::Effect::Grant(grant) => to(&"master", messages::grant(grant)),
            allocator::Effect::StartTimer { .. } => None,
        })),
        Effects::Agent(effects) => Vec::from_iter(effects.iter().filter_map(|it| match it {
            agent::Effect::ToMaster(message) => to(&"master", messages::from_agent(message)),
            agent::Effect::ToProvider(id, message) => to(id, messages::to_owner(message)),
            _ => None,
        })),
        Effects::Provider(effects) => Vec::from_iter(effects.iter().filter_map(|it| match it {
            provider::Effect::ToAgent(message) => to(&node, messages::from_provider(message)),
            _ => None,
        })),
    }
}
