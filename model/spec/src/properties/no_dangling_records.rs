use crate::prelude::*;

/// That covers the master's records and questions, and the allocator's filters and sorters.
///
/// Exempt: what a framework holds that has yet to subscribe again. `allocator-matches-master`
/// judges that.
pub const PROPERTY: Property = Property {
    name: "no-dangling-records",
    kind: Kind::AtQuiescence,
    summary: "Every record belongs to an agent and a framework that exist, and the indexes match",
    steps: &[],
    states: &[State::Allocator(none_in_allocator), State::Master(none_in_master)],
};

fn none_in_master(master: &Master) -> Judgement {
    indexes_match(master)?;
    for (id, record) in master.frameworks.iter() {
        let is_removed = master.completed.contains(id);
        check!(!(is_removed && record.connected), "{id}: it is torn down, but counts as connected");
        check!(
            (record.profile.is_some() && !is_removed)
                || !record.tasks.is_empty()
                || !record.operations.is_empty(),
            "{id}: it is gone and holds nothing, but the master keeps its record"
        );
    }
    for (role, quota) in master.registry.quotas.iter() {
        check!(!quota.is_default(), "{role}: its quota is lifted, but the registry still lists it");
    }
    let is_admitted = |agent| master.registry.agents.get(agent) == Some(&RegistryStatus::Admitted);
    for agent in master.agents.keys().chain(master.awaited.iter()) {
        check!(
            is_admitted(agent),
            "{agent}: the master counts on it, but the registry does not admit it"
        );
    }
    for agent in master.agents.keys() {
        check!(
            !master.awaited.contains(agent),
            "{agent}: it is back, but the master still awaits it"
        );
        let has_kills = master.known_agents.get(agent).is_some_and(|it| !it.kills.is_empty());
        check!(!has_kills, "{agent}: it is back, but kills still wait for its return");
    }
    for (agent, known) in master.known_agents.iter() {
        check!(known.writes == 0, "{agent}: the master waits for a registry write that has ended");
        check!(known.waiting.is_none(), "{agent}: its registration is never answered");
    }
    for (agent, questions) in master.questions.iter() {
        let is_absent = |it| {
            master.awaited.contains(it)
                || master.registry.agents.get(it) == Some(&RegistryStatus::Unreachable)
        };
        let may_wait = agent.as_ref().map_or(!master.awaited.is_empty(), is_absent);
        if let Some((framework, _)) = questions.iter().next().filter(|_| !may_wait) {
            return Err(FailedCheck(format!(
                "{framework}: its question waits, but for no absent agent"
            )));
        }
    }
    Ok(Judged::when(!master.agents.is_empty()))
}

type Entries<T> = BTreeSet<(AgentId, FrameworkId, T)>;

fn indexes_match(master: &Master) -> Result {
    let (mut offers, mut tasks, mut operations) = <(Entries<_>, Entries<_>, Entries<_>)>::default();
    for (&agent, record) in master.agents.iter() {
        offers.extend(record.offers.keys().map(|id| (agent, id.framework, id)));
        tasks.extend(record.tasks.keys().map(|id| (agent, id.framework, id)));
        operations
            .extend(record.operations.keys().filter_map(|id| Some((agent, id.framework?, id))));
    }
    let frameworks = || master.frameworks.iter();
    index_matches(
        offers,
        frameworks().flat_map(|(&of, it)| it.offers.iter().map(move |id| (id.agent, of, id))),
    )?;
    index_matches(
        tasks,
        frameworks().flat_map(|(&of, it)| it.tasks.iter().map(move |(id, &on)| (on, of, id))),
    )?;
    index_matches(
        operations,
        frameworks().flat_map(|(&of, it)| it.operations.iter().map(move |(id, &on)| (on, of, id))),
    )
}

fn index_matches<T: Ord + Display>(
    mut on_agents: Entries<T>,
    of_frameworks: impl Iterator<Item = (AgentId, FrameworkId, T)>,
) -> Result {
    for entry in of_frameworks {
        let (agent, framework, id) = &entry;
        check!(
            on_agents.remove(&entry),
            "{agent}: the master lists {id} under {framework}, but not here"
        );
    }
    on_agents.first().map_or(Ok(()), |(agent, framework, id)| {
        Err(FailedCheck(format!("{agent}: the master lists {id} here, but not under {framework}")))
    })
}

fn none_in_allocator(allocator: &Allocator) -> Judgement {
    let totals = [allocator.role_sorter_total(), allocator.quota_sorter().total()];
    let roles = allocator.role_sorter().clients().values();
    let frameworks = allocator.framework_sorters().values().flat_map(|it| it.clients().values());
    let accounts = roles.chain(frameworks).map(|client| client.account.agents());
    let sorted = totals.into_iter().map(|it| it.agents()).chain(accounts).flat_map(|it| it.iter());
    for (agent, resources) in sorted {
        let exists = allocator.agents().contains_key(agent);
        check!(exists, "{agent}: it is removed, but a sorter still has its {resources}");
    }
    for agent in allocator.indexed_agents() {
        let exists = allocator.agents().contains_key(&agent);
        check!(
            exists,
            "{agent}: it is removed, but a filter or an index of the allocator names it"
        );
    }
    for filter in allocator.filters() {
        let (id, role) = (filter.refused.framework, &filter.refused.role);
        let has_role =
            allocator.frameworks().get(&id).is_some_and(|it| it.profile.roles.contains(role));
        check!(has_role, "{id}: it is removed or has left {role}, but its filter there stays");
    }
    Ok(Judged::when(!allocator.agents().is_empty()))
}
