//! MESOS-8350: an agent returns without a reservation that was lost on its way. The master neither
//! takes the agent's total nor sends its own.

use super::layer::{MasterStep, flaws};
use crate::master::Input;
use crate::messages::FromAgent;
use crate::outbox::Result;
use crate::resources::Pool;

flaws! {
    /// The master keeps its own view of a known agent's own resources
    "reregister-ignores-checkpointed-resources": Ticket("MESOS-8350"),
        mirrors "Master::___reregisterSlave" => Master(keep_own_view);
}

fn keep_own_view(step: &mut MasterStep) -> Result {
    let pool = &Pool::Default;
    if let Some((record, snapshot)) = step.snapshot().filter(|(_, it)| it.pool == *pool) {
        snapshot.total = record.view.in_pool(pool);
    }
    // After a registry write the agent is added anew, and the master has no view of it.
    if let Input::FromAgent { agent, message: FromAgent::Register(new), .. } = &mut step.input
        && let Some(record) = step.actor.agents.get(agent)
        && step.actor.known_agents.get(agent).is_some_and(|it| it.writes == 0)
    {
        new.target = new.target.with_pool(pool, &record.view.in_pool(pool))?;
    }
    step.run()
}
