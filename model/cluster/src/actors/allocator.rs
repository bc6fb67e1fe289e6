//! The allocator's host: its cycles, in every order, and its filters' timers.

use itertools::Itertools;
use reckon_protocol::allocator::{Allocator, Effect, Input, Options, PossibleCycle};
use reckon_protocol::outbox::Outbox;
use reckon_search::{Choice, Variant, Verdict};
use reckon_spec::steps::ActorStep;

use super::builder::{Builder, Variants, guarded, unfair};
use crate::{Actor, Body, Message, Node, Scenario};

pub(crate) fn new(scenario: &Scenario) -> Body {
    let options =
        Options { min_allocatable: scenario.min_allocatable.clone(), ..Options::default() };
    Body::Allocator(Box::new(Allocator::new(options)))
}

pub(crate) fn choices(allocator: &Allocator) -> Vec<Choice<Message>> {
    let expiries = allocator.filters().cloned().map(Input::Expire).map(Message::Allocator);
    [Message::Cycle].into_iter().chain(expiries).map(unfair).collect()
}

pub(crate) fn step(builder: Builder, allocator: &Allocator, input: Input) -> Variants {
    let (mut after, mut out) = (allocator.clone(), Outbox::default());
    guarded(&mut out, |out| builder.cluster.config.step(&mut after, input.clone(), out));
    vec![carry_out(builder, allocator, &input, after, &out)]
}

/// One variant for each result that some agents, in some order, can have.
pub(super) fn cycles(builder: &Builder, allocator: &Allocator) -> Variants {
    let known: Vec<_> = allocator.agents().keys().copied().collect();
    let longest = if builder.cluster.scenario.has_whole_cycles() { known.len() } else { 1 };
    let mut variants = Variants::new();
    for agents in (1..=longest).flat_map(|length| known.iter().copied().permutations(length)) {
        let (mut possible, mut out) = (Vec::new(), Outbox::default());
        guarded(&mut out, |_| {
            possible = allocator.possible_cycles(&agents, |it, input, out| {
                builder.cluster.config.step(it, input, out)
            })
        });
        if out.failure.is_some() {
            possible.push(PossibleCycle { ties: Default::default(), next: allocator.clone(), out });
        }
        for cycle in possible {
            let PossibleCycle { ties, next, out } = cycle;
            let mut builder = builder.clone();
            builder.variant.note = agents.iter().join(", ");
            builder.variant.bounded = !out.effects.is_empty();
            let is_idle = out.effects.is_empty() && out.outcomes.is_empty() && next == *allocator;
            let input = Input::Cycle { agents: agents.clone(), ties };
            let new = carry_out(builder, allocator, &input, next, &out);
            let is_clean = !new.verdicts.iter().any(|(_, it)| matches!(it, Verdict::Violated(_)));
            let is_same = |old: &Variant<Node, Message>| {
                (&old.sends, &old.outcomes, &old.verdicts, &old.node)
                    == (&new.sends, &new.outcomes, &new.verdicts, &new.node)
            };
            let is_worth_a_step = !is_idle || !is_clean;
            if is_worth_a_step && !variants.iter().any(is_same) {
                variants.push(new);
            }
        }
    }
    variants
}

fn carry_out(
    mut builder: Builder,
    before: &Allocator,
    input: &Input,
    after: Allocator,
    out: &Outbox<Effect>,
) -> Variant<Node, Message> {
    let step = ActorStep { before, input, after: &after, out };
    builder.record(out, builder.cluster.spec.allocator_step(&step));
    for effect in &out.effects {
        match effect {
            Effect::Grant(grant) => {
                let grant = Message::Grant { grant: grant.clone(), serial: 0 };
                if builder.cluster.scenario.inline_allocator {
                    builder.tell(Actor::Master, grant);
                } else {
                    builder.send(Actor::Master, grant);
                }
            }
            // Any filter that the allocator holds may expire at any step.
            Effect::StartTimer { .. } => {}
        }
    }
    builder.finish(Body::Allocator(Box::new(after)))
}
