//! Shows a step to the properties that read it, and gathers what they say.

use std::fmt::Display;

use reckon_protocol::allocator::Grant;
use reckon_protocol::ids::AgentId;
use reckon_protocol::outbox::Outbox;
use reckon_protocol::{agent, allocator, provider};

use crate::events::Event;
use crate::history::{AgentHistory, FrameworkHistory, MasterHistory, OwnerHistory};
use crate::judgement::{Judged, Judgement};
use crate::property::{Kind, Property, Step};
use crate::steps::{AgentStep, AllocatorStep, MasterStep, OwnerStep, ProviderStep, QuotaStep};

/// A list of properties, ready to judge steps.
pub struct Spec {
    properties: Vec<Property>,
    /// Each with its property's position.
    steps: Vec<(usize, Step)>,
}

/// What a step shows: at most one judgement for each property, by its position in the list.
#[derive(Clone, Debug, Default)]
pub struct Findings(pub Vec<(usize, Judgement)>);

impl Findings {
    /// Keeps the first violation of the property, or else any `Holds`.
    fn add(&mut self, property: usize, new: Judgement) {
        if new != Ok(Judged::Nothing) {
            match self.0.iter_mut().find(|(known, _)| *known == property) {
                Some((_, Err(_))) => {}
                Some((_, old)) => *old = new,
                None => self.0.push((property, new)),
            }
        }
    }
}

/// Calls each function of one kind.
macro_rules! judge {
    ($spec:ident, $findings:ident, $kind:ident($($argument:expr),*)) => {
        for (property, step) in &$spec.steps {
            if let Step::$kind(function) = step {
                $findings.add(*property, function($($argument),*));
            }
        }
    };
}

impl Spec {
    pub fn new(properties: &[Property]) -> Self {
        let numbered = properties.iter().enumerate();
        let steps = numbered.flat_map(|(at, it)| it.steps.iter().map(move |&step| (at, step)));
        Self { properties: properties.to_vec(), steps: steps.collect() }
    }

    pub fn properties(&self) -> &[Property] {
        &self.properties
    }

    /// Whether the allocator's steps are read even if they grant nothing.
    pub fn reads_every_allocator_step(&self) -> bool {
        self.steps.iter().any(|(_, step)| matches!(step, Step::Allocator(_)))
    }

    fn any_step<E>(
        &self,
        actor: &dyn Display,
        out: &Outbox<E>,
        rest: impl FnOnce(&mut Findings),
    ) -> Findings {
        let mut findings = Findings::default();
        judge!(self, findings, Any(actor, out.failure.as_ref()));
        if out.failure.is_none() {
            rest(&mut findings);
        }
        findings
    }

    /// Adds the step to the history. `agents` has all whose records it may have changed.
    pub fn master_step(
        &self,
        step: &MasterStep,
        agents: &[AgentId],
        history: &mut MasterHistory,
    ) -> Findings {
        self.any_step(&"master", step.out, |findings| {
            for &agent in agents {
                judge!(self, findings, MasterOnAgent(step, agent));
            }
            judge!(self, findings, Master(step));
            history.note_input(step.before, step.input);
            judge!(self, findings, MasterWithPast(step, history));
            history.note_step(step.after, step.input, &step.out.effects);
        })
    }

    pub fn allocator_step(&self, step: &AllocatorStep) -> Findings {
        self.any_step(&"allocator", step.out, |findings| {
            judge!(self, findings, Allocator(step));
            if let allocator::Input::Cycle { .. } | allocator::Input::ShuffledCycle { .. } =
                step.input
            {
                judge!(self, findings, Cycle(step));
            }
            let grants: Vec<&Grant> = step.grants().collect();
            if grants.is_empty() {
                return;
            }
            judge!(self, findings, Grants(step, &grants));
            if step.before.quotas().is_empty() {
                return;
            }
            let summed = QuotaStep::of(step);
            for &(property, step) in &self.steps {
                match (step, &summed) {
                    (Step::Quota(function), Ok(summed)) => findings.add(property, function(summed)),
                    (Step::Quota(_), Err(why))
                        if self.properties[property].kind != Kind::Sometimes =>
                    {
                        findings.add(property, Err(why.clone()));
                    }
                    _ => {}
                }
            }
        })
    }

    /// Adds the step to the history, as far as the first `done` of its effects.
    pub fn agent_step(
        &self,
        step: &AgentStep,
        done: usize,
        history: &mut AgentHistory,
    ) -> Findings {
        self.any_step(&step.before.stored.id, step.out, |findings| {
            history.note_input(step.input);
            let mut stored = &step.before.stored;
            for effect in &step.out.effects[..done] {
                judge!(self, findings, AgentEffect(effect, stored, history));
                history.note_effect(effect, stored);
                if let agent::Effect::Store(new) = effect {
                    stored = new;
                }
            }
            if done == step.out.effects.len() {
                judge!(self, findings, Agent(step, stored, history));
                let owner = OwnerStep::of_agent(step);
                judge!(self, findings, Owner(&owner));
            }
        })
    }

    /// Adds the step to the history, as far as the first `done` of its effects.
    pub fn provider_step(
        &self,
        step: &ProviderStep,
        done: usize,
        history: &mut OwnerHistory,
    ) -> Findings {
        self.any_step(&step.before.id, step.out, |findings| {
            let mut stored = step.before;
            for effect in &step.out.effects[..done] {
                judge!(self, findings, ProviderEffect(effect, stored, history));
                history.note_effect(effect, stored);
                if let provider::Effect::Store(new) = effect {
                    stored = new;
                }
            }
            if done == step.out.effects.len() {
                judge!(self, findings, Provider(step, stored, history));
                let owner = OwnerStep::of_provider(step);
                judge!(self, findings, Owner(&owner));
            }
        })
    }

    /// Adds the event to the history.
    pub fn framework_step(&self, event: Event, history: &mut FrameworkHistory) -> Findings {
        let mut findings = Findings::default();
        if let Event::Hears(event) = event {
            judge!(self, findings, Framework(event, history));
        }
        history.note(event);
        findings
    }
}
