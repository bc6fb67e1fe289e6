//! The last steps of an audit that failed, in the words of a counterexample.

use std::path::Path;

use reckon_audit::{Replayed, Report, Sent as Effects};
use reckon_journal::Event;
use reckon_protocol::{agent, allocator, master, provider};

use super::{events, handlers, messages};
use crate::transcript::{Sent, Setting, Step, Transcript, Violation};

pub fn transcript(directory: &Path, report: &Report) -> Transcript {
    let flaws = report.flaws.iter().map(ToString::to_string).collect();
    let setting =
        Setting { scenario: directory.display().to_string(), flaws, ..Setting::default() };
    let Some(failure) = &report.failure else {
        return Transcript { setting, ..Transcript::default() };
    };
    let broken = failure
        .broken
        .iter()
        .map(|(rule, reason)| Violation { property: rule.to_string(), reason: reason.clone() });
    let steps = failure.steps.iter().map(step).collect();
    Transcript { setting, steps, broken: broken.collect(), ..Transcript::default() }
}

fn step(replayed: &Replayed) -> Step {
    let node = replayed.agents.first().map(ToString::to_string).unwrap_or_default();
    let (actor, event) = match &replayed.record.event {
        Event::Master(input) => ("master".to_owned(), events::of_master(input).words("")),
        Event::Allocator(input) => {
            ("allocator".to_owned(), events::of_allocator(input).words("master"))
        }
        Event::Agent(input) => (node.clone(), events::of_agent(input).words("master")),
        Event::Provider(id, input) => {
            (format!("{node}/{id}"), events::of_provider(input).words(&node))
        }
        Event::Link(session) => (node.clone(), format!("connects to the master in {session}")),
    };
    let handler = match &replayed.record.event {
        Event::Master(input) => handlers::MASTER.handler(input, &[]),
        Event::Allocator(input) => handlers::ALLOCATOR.handler(input, &[]),
        Event::Agent(input) => handlers::AGENT.handler(input, &[]),
        Event::Provider(_, input) => handlers::PROVIDER.handler(input, &[]),
        Event::Link(_) => None,
    };
    Step { actor, event, handler, sent: sent(&replayed.sent, &node), ..Step::default() }
}

/// The messages among the effects.
fn sent(effects: &Effects, node: &str) -> Vec<Sent> {
    let to = |to: &dyn std::fmt::Display, message| Some(Sent { to: to.to_string(), message });
    match effects {
        Effects::Nothing => Vec::new(),
        Effects::Master(effects) => Vec::from_iter(effects.iter().filter_map(|effect| {
            use master::Effect::*;
            match effect {
                ToAllocator(call) => to(&"allocator", messages::call(call)),
                ToAgent { agent, message, .. } => to(agent, messages::to_agent(message)),
                ToFramework { framework, event, .. } => {
                    to(framework, messages::framework_event(event))
                }
                ToOperator { reply, .. } => to(&"operator", messages::operator_reply(reply)),
                CloseAgent { .. } | CloseFramework { .. } | WriteRegistry(_) | Defer(_) => None,
            }
        })),
        Effects::Allocator(effects) => Vec::from_iter(effects.iter().filter_map(|it| match it {
            allocator::Effect::Grant(grant) => to(&"master", messages::grant(grant)),
            allocator::Effect::StartTimer { .. } => None,
        })),
        Effects::Agent(effects) => Vec::from_iter(effects.iter().filter_map(|effect| {
            use agent::Effect::*;
            match effect {
                ToMaster(message) => to(&"master", messages::from_agent(message)),
                ToProvider(id, message) => to(id, messages::to_owner(message)),
                ToExecutor(id, event) => to(id, messages::to_executor(event)),
                PrepareTask(_) | StartTask(_) | StopTask(_) | WatchTask(_) => None,
                Store(_) | MakeVolumes(_) | KeepVolumes(_) | Exit => None,
            }
        })),
        Effects::Provider(effects) => Vec::from_iter(effects.iter().filter_map(|it| match it {
            provider::Effect::ToAgent(message) => to(&node, messages::from_provider(message)),
            provider::Effect::Store(_) | provider::Effect::ConvertDisk { .. } => None,
            provider::Effect::MakeVolumes(_) | provider::Effect::KeepVolumes(_) => None,
        })),
    }
}
