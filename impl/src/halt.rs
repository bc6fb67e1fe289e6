//! How a node that cannot go on ends the process.

use anyhow::{Result, anyhow};
use reckon_protocol::outbox::Outbox;
use tokio::sync::mpsc;

/// `Ok` is from an agent that an operator has removed.
pub type Halt = mpsc::UnboundedSender<Result<()>>;

/// An actor that has found an assumption broken cannot be trusted with another input.
pub fn effects_of<E>(actor: &str, out: Outbox<E>) -> Result<Vec<E>> {
    match out.failure {
        None => Ok(out.effects),
        Some(failure) => Err(anyhow!(
            "a check failed in the {actor}: {failure}; `check audit` on the work directory shows \
             the steps that led there"
        )),
    }
}
