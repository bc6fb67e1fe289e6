//! MESOS-8195: an operation is lost with its connection. The next report lacks it, and the master
//! takes no notice, so it stays pending and keeps what it holds.

use super::layer::{AgentStep, MasterStep, ProviderStep, flaws};
use super::shortcuts::withdraw_questions;
use crate::master::Effect;
use crate::messages::{FromAgent, OperationState, OperationUpdate, Reason, ToAgent, ToOwner};
use crate::outbox::Result;
use crate::resources::Pool;
use crate::{agent, provider};

flaws! {
    /// The master does nothing about a pending operation that a report does not list
    "never-ask-about-operations": Ticket("MESOS-8195"), mirrors "Master::updateSlave"
        => Master(never_ask);
    /// The master asks about a missing operation only once
    "ask-only-once": HalfFix("MESOS-8195") => Master(ask_only_once);
    /// The agent reports a provider's pending operations dropped when it disconnects
    "agent-answers-for-absent-provider": HalfFix("MESOS-8195") => Agent(answer_for_provider);
    /// Asked about an unknown operation, the agent only repeats its report, so the master asks
    /// again
    "answer-question-with-report": HalfFix("MESOS-8195") => Agent(answer_with_report);
    /// Asked about an unknown operation, a provider sends a new snapshot, so the master asks again
    "answer-question-with-snapshot": HalfFix("MESOS-8195") => Provider(answer_with_snapshot);
}

fn never_ask(step: &mut MasterStep) -> Result {
    step.run()?;
    withdraw_questions(&mut step.out);
    Ok(())
}

/// A pending status has no reason in the reference, so it has room to remember the question.
fn ask_only_once(step: &mut MasterStep) -> Result {
    step.run()?;
    let mut is_repeated = false;
    for effect in &mut step.out.effects {
        if let Effect::ToAgent { agent, message: ToAgent::ToOwner { message, .. }, .. } = effect
            && let ToOwner::Reconcile(tags) = message
        {
            let operations = &mut step.actor.agent_mut(*agent)?.operations;
            tags.retain(|tag| {
                let record = operations.get_mut(&tag.id);
                record.is_some_and(|it| it.status.reason.replace(Reason::Reconciliation).is_none())
            });
            is_repeated = tags.is_empty();
        }
    }
    if is_repeated {
        withdraw_questions(&mut step.out);
    }
    Ok(())
}

fn answer_for_provider(step: &mut AgentStep) -> Result {
    step.run()?;
    if let agent::Input::ProviderClosed(provider) = &step.input
        && step.took(agent::Outcome::ProviderLeft)
    {
        let pool = Pool::Provider(provider.clone());
        for spec in step.before.stored.forwarded.values().filter(|it| it.tag.pool == pool) {
            let status = OperationState::Dropped.because(Reason::NeverArrived);
            let update = OperationUpdate { tag: spec.tag.clone(), status };
            step.actor.relay_status(update, &mut step.out)?;
        }
    }
    Ok(())
}

fn answer_with_report(step: &mut AgentStep) -> Result {
    let agent::Input::FromMaster(ToAgent::ToOwner {
        pool: Pool::Default | Pool::Revocable,
        message: ToOwner::Reconcile(_),
    }) = step.input
    else {
        return step.run();
    };
    step.actor.send(FromAgent::Report(vec![step.actor.default_snapshot()]), &mut step.out);
    Ok(())
}

fn answer_with_snapshot(step: &mut ProviderStep) -> Result {
    if let provider::Input::FromAgent(ToOwner::Reconcile(asked)) = &step.input
        && asked.iter().any(|tag| !step.before.ledger.operations.contains_key(&tag.id))
    {
        step.input = provider::Input::FromAgent(ToOwner::Refresh);
    }
    step.run()
}
