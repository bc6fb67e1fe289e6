use crate::prelude::*;

/// Every agent is registered or removed, and every drain has ended.
///
/// Exempt: of a removed agent it asks only that the agent knows, and that nothing runs there.
pub const PROPERTY: Property = Property {
    name: "master-agent-agree",
    kind: Kind::AtQuiescence,
    summary: "Master, agent and providers agree on totals, versions, tasks and operations",
    steps: &[],
    states: &[State::Allocator(drains_have_ended), State::Machine(all_agree)],
};

/// At rest no reconnect is due, so an agent that is not connected never will be.
fn all_agree(machine: &Machine) -> Judgement {
    let (agent, stored) = (machine.id, &machine.agent.stored);
    if machine.is_gone() {
        check!(stored.removed, "{agent}: an operator has removed it, but it does not know");
        let running = listed(machine.history.running.iter());
        check!(machine.history.running.is_empty(), "{agent}: it is removed, but {running} runs on");
        return Ok(Judged::Nothing);
    }
    let record = machine.record().filter(|record| record.connected && machine.agent.registered);
    let record = record.ok_or_else(|| FailedCheck(format!("{agent}: it stays unregistered")))?;
    providers_agree(machine)?;
    check!(
        record.view.same_as(&stored.target),
        "{agent}: it has {}, but the master's view is {}",
        shown(&stored.target),
        shown(&record.view)
    );
    check!(
        stored.total.same_as(&stored.target),
        "{agent}: its total stays {}, and never becomes its target {}",
        shown(&stored.total),
        shown(&stored.target)
    );
    versions_agree(machine, record)?;
    tasks_agree(machine, record)?;
    operations_agree(machine, record)?;
    Ok(Judged::Holds)
}

fn providers_agree(machine: &Machine) -> Result {
    let agent = machine.id;
    for (Provider { id, total, ledger, .. }, _) in &machine.providers {
        let version = machine.agent.providers.get(id).copied().flatten();
        let copy = machine.agent.stored.target.in_pool(&Pool::Provider(id.clone()));
        check!(
            version == Some(ledger.version) && copy.same_as(total),
            "{agent}: {id} has {} at {}, but the agent's copy is {} at {}",
            shown(total),
            ledger.version,
            shown(&copy),
            named(version)
        );
    }
    Ok(())
}

fn versions_agree(machine: &Machine, record: &AgentRecord) -> Result {
    let stored = &machine.agent.stored;
    let mut owners = BTreeMap::from([(Pool::Default, stored.ledger.version)]);
    owners.extend((stored.estimates.0 > 0).then_some((Pool::Revocable, stored.estimates)));
    let providers = machine.providers.iter();
    owners.extend(providers.map(|(it, _)| (Pool::Provider(it.id.clone()), it.ledger.version)));
    for (pool, real, held) in paired(&owners, record.versions.iter()) {
        check!(
            real == held,
            "{}: the {pool} pool is at {}, but the master holds {}",
            machine.id,
            named(real.copied()),
            named(held.copied())
        );
    }
    Ok(())
}

fn tasks_agree(machine: &Machine, record: &AgentRecord) -> Result {
    let real: BTreeSet<_> = live_tasks(&machine.agent.stored).map(|task| &task.spec).collect();
    let live = record.tasks.values().filter(|task| task.status.state.is_live());
    let known: BTreeSet<_> = live.map(|task| &task.spec).collect();
    let [real_ones, known_ones] =
        [&real, &known].map(|it| it.iter().map(|it| format!("{} on {}", it.id, it.resources)));
    check!(
        real == known,
        "{}: its live tasks are {}, but the master's are {}",
        machine.id,
        listed(real_ones),
        listed(known_ones)
    );
    Ok(())
}

fn operations_agree(machine: &Machine, record: &AgentRecord) -> Result {
    let stored = &machine.agent.stored;
    let ledgers = machine.providers.iter().map(|(it, _)| &it.ledger).chain([&stored.ledger]);
    let statuses = ledgers.flat_map(|ledger| ledger.operations.iter());
    let real: BTreeSet<_> = statuses.filter(|it| it.1.status.is_pending()).map(|it| it.0).collect();
    let known = record.operations.iter().filter(|it| it.1.status.is_pending()).map(|it| it.0);
    for (who, pending) in
        [("master", known.collect()), ("agent", stored.forwarded.keys().collect())]
    {
        let pending: BTreeSet<_> = pending;
        check!(
            pending == real,
            "{}: the operations pending at their owners are {}, but the {who} has {}",
            machine.id,
            listed(&real),
            listed(&pending)
        );
    }
    Ok(())
}

fn named(version: Option<Version>) -> String {
    version.map_or("no version".to_owned(), |version| version.to_string())
}

fn drains_have_ended(allocator: &Allocator) -> Judgement {
    all(allocator.agents().iter().map(|(id, agent)| {
        check!(
            agent.total.same_as(&agent.target),
            "{id}: the allocator's total stays {}, and never becomes its target {}",
            shown(&agent.total),
            shown(&agent.target)
        );
        Ok(Judged::Nothing)
    }))
}
