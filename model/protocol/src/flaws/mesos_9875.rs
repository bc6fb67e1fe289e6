//! MESOS-9875: the agent stores a CREATE and crashes before it makes the directory. It then reports
//! a volume that does not exist.

use super::layer::{AgentStep, flaws};
use crate::agent::Effect;
use crate::outbox::Result;

flaws! {
    /// The agent stores a CREATE before it makes the volume's directory
    "commit-operation-before-volume-exists": Ticket("MESOS-9875"),
        mirrors "Slave::checkpointResourceState" => Agent(store_first);
}

fn store_first(step: &mut AgentStep) -> Result {
    step.run()?;
    if let [Effect::MakeVolumes(_), store @ Effect::Store(_), ..] = step.out.effects.as_slice() {
        step.out.effects.insert(0, store.clone());
    }
    Ok(())
}
