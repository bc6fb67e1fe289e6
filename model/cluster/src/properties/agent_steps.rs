//! What each step of an agent must respect.

use reckon_protocol::agent::{Agent, Checkpoint, Effect, Exit, Input, Task};
use reckon_protocol::check;
use reckon_protocol::collections::Set;
use reckon_protocol::ids::{AgentId, TaskId};
use reckon_protocol::messages::{
    FromAgent, FromProvider, Reason, Snapshot, TaskSpec, TaskState, TaskStatus, ToAgent, ToOwner,
};
use reckon_protocol::outbox::FailedCheck;
use reckon_protocol::resources::Pool;

use super::conversions::{self, OwnerChange};
use super::sums::{excess, live_tasks, shown, spelled, used_on_agent};
use super::{
    AgentHistory, Findings, Judged, Judgement, Life, OwnerHistory, Property, Step, all, truth,
    witnesses,
};

type AgentStep<'a> = Step<'a, Agent, Input, Effect>;

impl AgentHistory {
    /// For an agent whose past is known only from its checkpoint.
    pub fn implied_by(stored: &Checkpoint) -> Self {
        let owner =
            OwnerHistory::implied_by(&stored.target.in_pool(&Pool::Default), &stored.ledger);
        let mut history = Self { owner, ..Self::default() };
        for (id, task) in stored.tasks.iter() {
            match task.status.state {
                TaskState::Staging if task.stopping.is_none() => false,
                TaskState::Dropped => false,
                TaskState::Staging | TaskState::Running => history.running.insert(id.clone()),
                state => history.ended.insert(id.clone(), state == TaskState::Finished),
            };
        }
        history
    }

    /// For an agent that has recovered this checkpoint. Its journal cannot show whether a task that
    /// is stored as staging got a process, so it may have one.
    pub fn after_crash(self, stored: &Checkpoint) -> Self {
        let implied = Self::implied_by(stored);
        let mut history = Self {
            owner: OwnerHistory { applied: self.owner.applied, ..implied.owner },
            running: Set::new(),
            ended: self.ended,
        };
        for task in live_tasks(stored) {
            history.ended.remove(&task.spec.id);
            history.running.insert(task.spec.id.clone());
        }
        history
    }

    /// Follows an agent's step, of whose effects the first `done` were carried out.
    pub fn step(&mut self, step: &AgentStep<'_>, done: usize) -> Findings {
        let Step { before, input, after, out } = *step;
        let agent = before.stored.id;
        let mut findings = Findings::of_checks(agent, out);
        if out.failure.is_some() {
            return findings;
        }
        if let Input::TaskExited(task, exit) = input
            && self.running.remove(task)
        {
            self.ended.insert(task.clone(), *exit == Exit::Code(0));
        }
        let mut stored = &before.stored;
        for effect in &out.effects[..done] {
            self.carry_out(effect, stored, &mut findings);
            witnesses::agent_effect(effect, stored, self, &mut findings);
            if let Effect::Store(new) = effect {
                stored = new;
            }
        }
        if done == out.effects.len() {
            findings.add(Property::StatusTruthful, self.is_durable(stored, &after.stored));
            findings.add(Property::StatusTruthful, evicts_only_for_room(step));
            findings.add(Property::NoDoubleUse, self.accounts_for_its_use(&after.stored));
            findings.add(Property::ConversionsApplyOnce, follows_estimates(step));
            findings.add(Property::ConversionsApplyOnce, ends_reported_operations(step));
            follows_operations(step, &mut findings);
        }
        findings
    }

    fn carry_out(&mut self, effect: &Effect, stored: &Checkpoint, findings: &mut Findings) {
        match effect {
            Effect::Store(new) => {
                let once = self.owner.store(&stored.id, &stored.ledger, &new.ledger);
                findings.add(Property::ConversionsApplyOnce, once);
            }
            Effect::MakeVolumes(volumes) => self.owner.make_volumes(volumes),
            Effect::KeepVolumes(volumes) => self.owner.keep_volumes(volumes),
            Effect::StartTask(spec) => {
                findings.add(Property::StatusTruthful, self.start(stored.id, spec))
            }
            Effect::ToMaster(message) => {
                findings.add(Property::StatusTruthful, self.may_send(stored, message));
            }
            Effect::Exit => findings.add(Property::NoDoubleUse, self.may_exit(stored)),
            Effect::ToProvider(..)
            | Effect::PrepareTask(_)
            | Effect::StopTask(_)
            | Effect::WatchTask(_) => {}
        }
    }

    fn start(&mut self, agent: AgentId, spec: &TaskSpec) -> Judgement {
        let is_first = self.life(&spec.id) == Life::NeverStarted;
        self.running.insert(spec.id.clone());
        check!(is_first, "{agent}: {} starts a second time", spec.id);
        Ok(Judged::Holds)
    }

    fn may_exit(&self, stored: &Checkpoint) -> Judgement {
        check!(stored.removed, "{}: it exits although nobody has removed it", stored.id);
        match self.running.iter().next() {
            Some(task) => Err(FailedCheck(format!("{}: it exits while {task} runs", stored.id))),
            None => Ok(Judged::Holds),
        }
    }

    fn may_send(&self, stored: &Checkpoint, message: &FromAgent) -> Judgement {
        match message {
            FromAgent::TaskUpdate { task, status, latest } => {
                all([status, latest].map(|status| self.may_report(stored, task, status)))
            }
            FromAgent::Register(registration) => all(registration
                .tasks
                .iter()
                .map(|(spec, status)| self.may_report(stored, &spec.id, status))),
            FromAgent::OperationUpdate(update) if update.tag.pool == Pool::Default => {
                self.owner.may_send(&stored.id, &stored.ledger, update)
            }
            FromAgent::Report(snapshots) => {
                all(snapshots.iter().map(|it| may_report_pool(stored, it)))
            }
            FromAgent::OperationUpdate(_) | FromAgent::ProviderAbsent(_) => Ok(Judged::Nothing),
        }
    }

    fn may_report(&self, stored: &Checkpoint, id: &TaskId, status: &TaskStatus) -> Judgement {
        let agent = stored.id;
        let is_stored =
            |task: &Task| task.status == *status || task.unacknowledged.contains(status);
        check!(
            stored.tasks.get(id).is_some_and(is_stored),
            "{agent}: it reports {id} as {}, but has not stored that",
            spelled(status.state)
        );
        truth::task(id, status.state, self.life(id))
            .map_err(|why| FailedCheck(format!("{agent}: {why}")))
    }

    fn is_durable(&self, stored: &Checkpoint, held: &Checkpoint) -> Judgement {
        check!(stored == held, "{}: it ends a step with a change that it has not stored", held.id);
        self.owner.has_directories_of(&held.id, &held.target.in_pool(&Pool::Default))?;
        Ok(Judged::Holds)
    }

    /// A new master starts from the agent's total and tasks, so they must cover what really runs.
    fn accounts_for_its_use(&self, stored: &Checkpoint) -> Judgement {
        let agent = stored.id;
        for id in self.running.iter() {
            let is_live = stored.tasks.get(id).is_some_and(|task| task.status.state.is_live());
            check!(is_live, "{agent}: {id} has a process, but is not among the agent's live tasks");
        }
        let used = used_on_agent(stored)?;
        let lacking = excess(&used, &stored.total);
        check!(
            lacking.is_empty(),
            "{agent}: its tasks and operations use {used}, but its total is {}, which lacks {lacking}",
            shown(&stored.total)
        );
        Ok(Judged::when(!used.is_empty()))
    }
}

fn may_report_pool(stored: &Checkpoint, snapshot: &Snapshot) -> Judgement {
    let version = match snapshot.pool {
        Pool::Default => stored.ledger.version,
        Pool::Revocable => stored.estimates,
        Pool::Provider(_) => snapshot.version,
    };
    truth::snapshot(&stored.id, snapshot, (version, &stored.target.in_pool(&snapshot.pool)))
}

fn is_evicted(task: &Task) -> bool {
    task.stopping == Some(Reason::Evicted) || task.status.reason == Some(Reason::Evicted)
}

/// An evicted task uses something of which the target has too little for all.
fn evicts_only_for_room(step: &AgentStep<'_>) -> Judgement {
    let (before, after) = (&step.before.stored, &step.after.stored);
    let spared = live_tasks(before).filter(|task| !is_evicted(task));
    let evicted = spared.filter(|task| after.tasks.get(&task.spec.id).is_some_and(is_evicted));
    all(evicted.map(|task| {
        let wanted = Checkpoint { forwarded: after.forwarded.clone(), ..before.clone() };
        let lacking = excess(&used_on_agent(&wanted)?, &after.target);
        check!(
            !lacking.intersection(&task.spec.resources).is_empty()
                || lacking.overlaps(&task.spec.resources),
            "{}: it evicts {}, although {} has room for its {}",
            after.id,
            task.spec.id,
            shown(&after.target),
            task.spec.resources
        );
        Ok(Judged::Holds)
    }))
}

fn follows_estimates(step: &AgentStep<'_>) -> Judgement {
    let expected = match step.input {
        Input::Estimate(estimate) => estimate,
        _ => &step.before.stored.target,
    };
    let after = &step.after.stored;
    let [expected, held] = [expected, &after.target].map(|it| it.in_pool(&Pool::Revocable));
    check!(
        held == expected,
        "{}: the last estimate is {}, but its revocable pool is {}",
        after.id,
        shown(&expected),
        shown(&held)
    );
    Ok(Judged::when(!held.is_empty()))
}

fn ends_reported_operations(step: &AgentStep<'_>) -> Judgement {
    let Input::FromProvider(provider, FromProvider::Snapshot(snapshot)) = step.input else {
        return Ok(Judged::Nothing);
    };
    if step.after.providers.get(provider) != Some(&Some(snapshot.version)) {
        return Ok(Judged::Nothing);
    }
    let stored = &step.after.stored;
    conversions::awaits_no_included(stored.id, "the agent", snapshot, |id| {
        stored.forwarded.contains_key(&id)
    })
}

fn follows_operations(step: &AgentStep<'_>, findings: &mut Findings) {
    let arrived = match step.input {
        Input::FromMaster(ToAgent::ToOwner { message: ToOwner::Apply { spec, .. }, .. }) => {
            Some(spec)
        }
        _ => None,
    };
    let (before, after) = (&step.before.stored, &step.after.stored);
    let change = OwnerChange {
        owner: &before.id,
        pool: Pool::Default,
        before: (&before.target, &before.ledger),
        after: (&after.target, &after.ledger),
        specs: arrived.as_slice(),
    };
    change.judge(findings);
}
