//! The allocator's host: its cycles, in every order, and its filters' timers.

use reckon_protocol::allocator::{Allocator, Effect, Input, Options, PossibleCycle};
use reckon_protocol::ids::AgentId;
use reckon_protocol::outbox::Outbox;
use reckon_search::{Variant, Verdict};
use reckon_spec::steps::ActorStep;

use super::{Choices, Draft, Variants, guarded, whim};
use crate::{Actor, Body, Message, Node, Scenario};

pub(crate) fn new(scenario: &Scenario) -> Body {
    let options =
        Options { min_allocatable: scenario.min_allocatable.clone(), ..Options::default() };
    Body::Allocator(Box::new(Allocator::new(options)))
}

pub(crate) fn choices(allocator: &Allocator) -> Choices {
    let expiries = allocator.filters().cloned().map(Input::Expire).map(Message::Allocator);
    [Message::Cycle].into_iter().chain(expiries).map(whim).collect()
}

pub(crate) fn step(draft: Draft, allocator: &Allocator, input: &Message) -> Variants {
    let input = match input.clone() {
        Message::Call(counted) => Input::Call(counted.call),
        Message::Allocator(input) => input,
        Message::Cycle => return cycles(&draft, allocator),
        Message::Restart => {
            let blank = new(&draft.cluster.scenario);
            return vec![draft.finish(blank)];
        }
        other => unreachable!("the allocator got {other:?}"),
    };
    let (mut after, mut out) = (allocator.clone(), Outbox::default());
    guarded(&mut out, |out| draft.cluster.config.step(&mut after, input.clone(), out));
    vec![carry_out(draft, allocator, &input, after, &out)]
}

/// One variant for each result that some agents, in some order, can have.
fn cycles(draft: &Draft, allocator: &Allocator) -> Variants {
    let known: Vec<_> = allocator.agents().keys().copied().collect();
    let longest = if draft.cluster.scenario.has_whole_cycles() { known.len() } else { 1 };
    let mut variants = Variants::new();
    for agents in orders(&known, longest) {
        let (mut possible, mut out) = (Vec::new(), Outbox::default());
        guarded(&mut out, |_| {
            possible = allocator.possible_cycles(&agents, |it, input, out| {
                draft.cluster.config.step(it, input, out)
            })
        });
        if out.failure.is_some() {
            possible.push(PossibleCycle { ties: Default::default(), next: allocator.clone(), out });
        }
        for cycle in possible {
            let PossibleCycle { ties, next, out } = cycle;
            let mut draft = draft.clone();
            let names: Vec<_> = agents.iter().map(AgentId::to_string).collect();
            draft.variant.note = names.join(", ");
            draft.variant.bounded = !out.effects.is_empty();
            let is_idle = out.effects.is_empty() && out.outcomes.is_empty() && next == *allocator;
            let input = Input::Cycle { agents: agents.clone(), ties };
            let new = carry_out(draft, allocator, &input, next, &out);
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

/// Every list of from one to `longest` different agents, shortest first.
fn orders(agents: &[AgentId], longest: usize) -> Vec<Vec<AgentId>> {
    let (mut all, mut latest) = (Vec::new(), vec![Vec::new()]);
    for _ in 0..longest {
        let longer = latest.iter().flat_map(|order: &Vec<AgentId>| {
            let unused = agents.iter().filter(|agent| !order.contains(agent));
            unused.map(|&agent| [order, &[agent][..]].concat())
        });
        latest = longer.collect();
        all.extend(latest.iter().cloned());
    }
    all
}

fn carry_out(
    mut draft: Draft,
    before: &Allocator,
    input: &Input,
    after: Allocator,
    out: &Outbox<Effect>,
) -> Variant<Node, Message> {
    let step = ActorStep { before, input, after: &after, out };
    draft.record(out, draft.cluster.spec.allocator_step(&step));
    for effect in &out.effects {
        match effect {
            Effect::Grant(grant) => {
                let grant = Message::Grant { grant: grant.clone(), serial: 0 };
                if draft.cluster.scenario.inline_allocator {
                    draft.tell(Actor::Master, grant);
                } else {
                    draft.send(Actor::Master, grant);
                }
            }
            // Any filter that the allocator holds may expire at any step.
            Effect::StartTimer { .. } => {}
        }
    }
    draft.finish(Body::Allocator(Box::new(after)))
}
