//! Steps the master and the allocator, and carries out their effects.

use anyhow::Result;
use reckon_journal::Event;
use reckon_protocol::allocator::{self, Call, Filter};
use reckon_protocol::master::{Effect, Input, RegistryChange, RegistryWrite};
use reckon_protocol::messages::{FrameworkCall, ToAgent};
use reckon_protocol::outbox::Outbox;

use super::registry::Write;
use super::{Host, Timer};
use crate::halt::effects_of;

fn may_wait_for_a_cycle(input: &Input) -> bool {
    // Offering again at once what was refused without a filter would be a busy loop.
    let is_refusal = matches!(
        input,
        Input::FromFramework {
            call: FrameworkCall::Accept { filter: None, .. }
                | FrameworkCall::Decline { filter: None, .. },
            ..
        }
    );
    // The next role of the same call would rescind the offers. The call ends with a cycle.
    let is_for_one_role = matches!(
        input,
        Input::RegistryWritten(RegistryWrite {
            change: RegistryChange::Quota(..) | RegistryChange::Weight(..),
            ..
        })
    );
    is_refusal || is_for_one_role
}

impl Host {
    pub(super) fn step(&mut self, input: Input) {
        self.guarded(|host| host.step_master(input));
    }

    fn step_master(&mut self, input: Input) -> Result<()> {
        let may_wait = may_wait_for_a_cycle(&input);
        self.journal.record(Event::Master(input.clone()))?;
        let (mut out, completed) = (Outbox::default(), self.node.master.completed.len());
        self.settings.config.step(&mut self.node.master, input, &mut out);
        self.timeouts.note_step();
        let stays_here = |effect: &Effect| matches!(effect, Effect::ToAllocator(_));
        if out.failure.is_some() || !out.effects.iter().all(stays_here) {
            self.journal.flush()?;
        }
        let effects = effects_of("master", out)?;
        let is_prompt = match effects.iter().find(|it| matches!(it, Effect::ToAgent { .. })) {
            // Until its first report, an agent refuses operations. The report prompts a cycle.
            Some(Effect::ToAgent { message: ToAgent::Registered { .. }, .. }) => false,
            to_agent => to_agent.is_some() || !may_wait,
        };
        for effect in effects {
            if let (Effect::ToAllocator(call), true) = (&effect, is_prompt) {
                self.cycles.prompt_after(call);
            }
            self.perform(effect);
        }
        if self.node.master.completed.len() > completed {
            let present = self.frameworks.keys().copied();
            let ended =
                Vec::from_iter(present.filter(|id| self.node.master.completed.contains(id)));
            ended.into_iter().for_each(|framework| self.on_torn_down(framework));
        }
        Ok(())
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::ToAllocator(call) => {
                if let Call::RemoveAgent { agent } = call {
                    self.on_agent_removed(agent);
                }
                self.node.calls.push_back(call);
            }
            Effect::Defer(call) => self.node.deferred.push_back(call),
            Effect::ToAgent { agent, session, message } => {
                self.send_to_agent(agent, session, message)
            }
            Effect::CloseAgent { session, .. } => self.close_link(session),
            Effect::ToFramework { framework, session, event } => {
                self.send_to_framework(framework, session, event);
            }
            Effect::CloseFramework { session, .. } => drop(self.subscribers.remove(&session)),
            Effect::ToOperator { ticket, reply } => {
                self.tickets.remove(&ticket).map(|waiting| waiting.send(reply));
            }
            Effect::WriteRegistry(write) => {
                self.node.writes.push_back(write.clone());
                // A writer that has ended has sent its failure.
                self.registry.send(Write::Registry(write)).ok();
            }
        }
    }

    fn step_allocator(&mut self, input: allocator::Input) {
        self.guarded(|host| {
            if matches!(input, allocator::Input::Call(_) | allocator::Input::Expire(_)) {
                host.cycles.note_change();
            }
            host.journal.record(Event::Allocator(input.clone()))?;
            let mut out = Outbox::default();
            host.settings.config.step(&mut host.node.allocator, input, &mut out);
            if out.failure.is_some() {
                host.journal.flush()?;
            }
            for effect in effects_of("allocator", out)? {
                match effect {
                    allocator::Effect::Grant(grant) => {
                        host.cycles.note_change();
                        host.node.grants.push_back(grant);
                    }
                    allocator::Effect::StartTimer { filter, after } => {
                        host.timers.start(after, Timer::Filter(filter));
                    }
                }
            }
            Ok(())
        });
    }

    pub(super) fn expire(&mut self, filter: Filter) {
        self.cycles.prompt_on(filter.agent);
        self.step_allocator(allocator::Input::Expire(filter));
    }

    pub(super) fn run_queues(&mut self) {
        self.cycle_if_due();
        self.empty_queues();
        if let Some(cycle) = self.cycles.take_prompt() {
            self.step_allocator(cycle);
            self.empty_queues();
        }
    }

    /// As in Mesos, a tick does not wait for the calls that are queued.
    fn empty_queues(&mut self) {
        while self.failure.is_none() {
            if let Some(call) = self.node.calls.pop_front() {
                self.step_allocator(allocator::Input::Call(call));
                self.cycle_if_due();
            } else if let Some(grant) = self.node.grants.pop_front() {
                let serial = self.fresh_number();
                self.step(Input::Grant { grant, serial });
            } else if let Some(call) = self.node.deferred.pop_front() {
                self.step(Input::Deferred(call));
            } else {
                break;
            }
        }
    }

    fn cycle_if_due(&mut self) {
        self.cycles.take_due().into_iter().for_each(|cycle| self.step_allocator(cycle));
    }
}
