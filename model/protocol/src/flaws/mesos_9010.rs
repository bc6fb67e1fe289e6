//! MESOS-9010: a provider's snapshot has an operation's result in its total. The agent leaves the
//! operation pending, and converts again when its status arrives.

use super::layer::{AgentStep, flaws};
use super::shortcuts::as_if_pending;
use crate::agent::{Effect, Input};
use crate::messages::{FromAgent, FromProvider};
use crate::outbox::Result;

flaws! {
    /// The agent leaves an operation pending that a provider's snapshot shows as ended
    "agent-reapplies-reported-operation": Ticket("MESOS-9010"),
        mirrors "Slave::handleResourceProviderMessage" => Agent(leave_pending);
}

fn leave_pending(step: &mut AgentStep) -> Result {
    let Input::FromProvider(_, FromProvider::Snapshot(snapshot)) = &mut step.input else {
        return step.run();
    };
    let true_one = snapshot.clone();
    as_if_pending(snapshot);
    step.run()?;
    for effect in &mut step.out.effects {
        if let Effect::ToMaster(FromAgent::Report(relayed)) = effect {
            *relayed = vec![true_one.clone()];
        }
    }
    Ok(())
}
