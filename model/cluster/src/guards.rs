//! The rules that read more than one cell. None depends on the order of the facts.

use reckon_protocol::ids::{AgentId, FrameworkId, OfferId};

use crate::facts::retried;
use crate::{Actor, Fact, Fault, Message, Scenario};

/// Whether any rule asks how often a state has this fact, and not only whether.
pub(crate) fn is_counted(fact: &Fact) -> bool {
    matches!(fact, Fact::Grant(..))
}

pub(crate) fn needs_facts(input: &Message) -> bool {
    retried(input).is_some()
        || matches!(
            input,
            Message::Grant { .. } | Message::Fault(Fault::Disconnect { .. } | Fault::StrayTask(_))
        )
}

/// Whether [`admit`] can depend on the fact.
pub(crate) fn reads(input: &Message, fact: &Fact) -> bool {
    match (input, *fact) {
        (Message::Grant { grant, .. }, Fact::Offer(id)) => {
            (id.agent, id.framework) == (grant.agent, grant.allocation.framework)
        }
        (Message::Fault(fault), Fact::Down(client) | Fact::Leftover(client)) => {
            fault.victim() == client
        }
        (_, Fact::InFlight(status)) => retried(input) == Some(status),
        _ => false,
    }
}

/// `None` forbids the input. A grant's token is the serial of its offer.
pub(crate) fn admit(input: &Message, facts: &[Fact]) -> Option<u64> {
    if let Message::Grant { grant, .. } = input {
        let (agent, framework) = (grant.agent, grant.allocation.framework);
        let is_taken = |serial| facts.contains(&Fact::Offer(OfferId { agent, framework, serial }));
        return (1..).find(|&serial| !is_taken(serial));
    }
    let is_allowed = if let Message::Fault(Fault::Disconnect { client, first }) = *input {
        // Only a connection that is up can break. An agent sees its providers' ends in order.
        let is_behind = matches!(first, Actor::Agent(_)) && facts.contains(&Fact::Leftover(client));
        !facts.contains(&Fact::Down(client)) && !is_behind
    } else if let Message::Fault(Fault::StrayTask(agent)) = *input {
        !facts.contains(&Fact::Down(Actor::Agent(agent)))
    } else {
        retried(input).is_none_or(|status| !facts.contains(&Fact::InFlight(status)))
    };
    is_allowed.then_some(0)
}

/// Whether no framework has more grants out from one agent than it may.
pub(crate) fn within_bounds(scenario: &Scenario, facts: &[Fact]) -> bool {
    let mut pairs = facts.iter().filter_map(|fact| {
        let (Fact::Grant(agent, framework) | Fact::Offer(OfferId { agent, framework, .. })) = *fact
        else {
            return None;
        };
        Some((agent, framework))
    });
    pairs.all(|pair| grants_out(pair, facts) <= scenario.most_grants(pair.1))
}

fn grants_out(pair: (AgentId, FrameworkId), facts: &[Fact]) -> usize {
    let (mut unnamed, mut serials) = (0, 0_u64);
    for fact in facts {
        unnamed += usize::from(*fact == Fact::Grant(pair.0, pair.1));
        if let Fact::Offer(id) = fact
            && (id.agent, id.framework) == pair
        {
            serials |= 1 << id.serial;
        }
    }
    unnamed + serials.count_ones() as usize
}

/// Whether nothing is left to do but, perhaps, retries.
pub(crate) fn is_idle(facts: &[Fact]) -> bool {
    !facts.contains(&Fact::Busy)
}

pub(crate) fn is_retry_due(facts: &[Fact]) -> bool {
    facts.iter().any(|fact| matches!(fact, Fact::Unacknowledged(_)))
}
