use reckon_protocol::master::{Input, RegistryChange};

use crate::prelude::*;

/// An agent stays deactivated until an operator reactivates or removes it, through any reconnection
/// or failover.
///
/// Exempt: a call that the registry has yet to store, and a grant on its way to the master.
pub const PROPERTY: Property = Property {
    name: "deactivation-respected",
    kind: Kind::Always,
    summary: "Nothing is on offer on an agent that an operator has deactivated",
    steps: &[Step::MasterOnAgent(follows_the_operator)],
    states: &[State::MasterOnAgent(nothing_is_offered)],
};

fn nothing_is_offered(master: &Master, agent: AgentId, record: &AgentRecord) -> Judgement {
    if !master.registry.deactivated.contains(&agent) {
        return Ok(Judged::Nothing);
    }
    check!(
        record.offers.is_empty(),
        "{agent}: it is deactivated, but on offer is {}",
        listed(record.offers.values().map(|it| format!("{} to {}", it.resources, it.framework)))
    );
    Ok(Judged::Holds)
}

fn follows_the_operator(step: &MasterStep, agent: AgentId) -> Judgement {
    let [was, is] = [step.before, step.after].map(|it| it.registry.deactivated.contains(&agent));
    let asked = if let Input::RegistryWritten(write) = step.input
        && let RegistryChange::Deactivated(named, asked) = write.change
        && named == agent
    {
        asked
    } else {
        was
    };
    let expected = asked && step.after.registry.agents.get(&agent) != Some(&RegistryStatus::Gone);
    check!(
        is == expected,
        "{agent}: it {} deactivated by the operator's calls, but it {} in the registry",
        is_or_not(expected),
        is_or_not(is)
    );
    Ok(Judged::when(was || is))
}
