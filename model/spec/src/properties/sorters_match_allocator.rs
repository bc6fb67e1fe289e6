use reckon_protocol::collections::Map;
use reckon_protocol::sorter::Account;

use crate::prelude::*;

/// That covers each sorter's totals, allocations, sums and active flags.
///
/// Exempt: what a framework holds before it has subscribed again, since it has no place in a sorter
/// yet.
pub const PROPERTY: Property = Property {
    name: "sorters-match-allocator",
    kind: Kind::Always,
    summary: "Every sorter and sum equals what the allocator's records of the agents add up to",
    steps: &[],
    states: &[State::Allocator(sorters_match)],
};

type ByAgent = BTreeMap<AgentId, Resources>;

/// For each role, the frameworks that are subscribed to it or hold something under it.
type Members = BTreeMap<Role, BTreeMap<FrameworkId, ByAgent>>;

fn sorters_match(allocator: &Allocator) -> Judgement {
    totals_match(allocator)?;
    quota_sums_match(allocator)?;
    let members = members(allocator)?;
    framework_sorters_match(allocator, &members)?;
    role_sorter_matches(allocator, &members)?;
    Ok(Judged::when(!allocator.agents().is_empty()))
}

/// A sorter's resources for each agent, and their sum.
fn books_match(
    whose: impl Display,
    (agents, quantities): (&Map<AgentId, Resources>, &Quantities),
    expected: &ByAgent,
) -> Result {
    let (nothing, mut sum) = (Resources::new(), Quantities::new());
    for (agent, kept, real) in paired(agents.iter(), expected) {
        let (kept, real) = (kept.unwrap_or(&nothing), real.unwrap_or(&nothing));
        check!(
            kept.same_as(real),
            "{agent}: {whose} is {}, but the allocator has {}",
            shown(kept),
            shown(real)
        );
        sum.add(&real.quantities());
    }
    check!(
        *quantities == sum,
        "{whose} is summed up as {}, but its parts make {}",
        counted(quantities),
        counted(&sum)
    );
    Ok(())
}

fn account_matches(whose: impl Display, account: &Account, expected: &ByAgent) -> Result {
    books_match(whose, (account.agents(), account.quantities()), expected)
}

fn totals_match(allocator: &Allocator) -> Result {
    let targets = |part: fn(&Resources) -> Resources| -> ByAgent {
        allocator.agents().iter().map(|(&id, agent)| (id, part(&agent.target))).collect()
    };
    let (roles, quota) = (allocator.role_sorter_total(), allocator.quota_sorter().total());
    let (whole, lasting) = (targets(Resources::clone), targets(Resources::non_revocable));
    books_match("the role sorter's total", (roles.agents(), roles.quantities()), &whole)?;
    books_match("the quota sorter's total", (quota.agents(), quota.quantities()), &lasting)
}

fn quota_sums_match(allocator: &Allocator) -> Result {
    let (sorter, usage) = (allocator.quota_sorter(), Usage::of_allocator(allocator)?);
    let sums = [
        ("reserved for", sorter.reserved(), &usage.reserved),
        ("allocated to", sorter.allocated(), &usage.allocated),
    ];
    let nothing = Quantities::new();
    for (how, kept, real) in sums {
        for (role, kept, real) in paired(kept.iter(), real) {
            let (kept, real) = (kept.unwrap_or(&nothing), real.unwrap_or(&nothing));
            check!(
                kept == real,
                "the quota sorter counts {} as {how} {role}, but the agents have {}",
                counted(kept),
                counted(real)
            );
        }
    }
    Ok(())
}

fn members(allocator: &Allocator) -> Result<Members> {
    let mut members = Members::new();
    for (&id, framework) in allocator.frameworks().iter() {
        for role in &framework.profile.roles {
            members.entry(role.clone()).or_default().entry(id).or_default();
        }
    }
    for (&id, agent) in allocator.agents().iter() {
        for Allocation { framework, role, resources } in &agent.allocations {
            if allocator.frameworks().contains_key(framework) {
                let held = members.entry(role.clone()).or_default().entry(*framework).or_default();
                held.entry(id).or_default().add(resources)?;
            }
        }
    }
    Ok(members)
}

fn are_same<'a, T: Ord + Display + 'a>(
    what: impl Display,
    kept: impl IntoIterator<Item = &'a T>,
    expected: impl IntoIterator<Item = &'a T>,
) -> Result {
    let (kept, expected) = (BTreeSet::from_iter(kept), BTreeSet::from_iter(expected));
    check!(kept == expected, "{what} are {}, but should be {}", listed(&kept), listed(&expected));
    Ok(())
}

fn framework_sorters_match(allocator: &Allocator, members: &Members) -> Result {
    let sorters = allocator.framework_sorters();
    are_same("the roles with a sorter", sorters.keys(), members.keys())?;
    for ((role, sorter), expected) in sorters.iter().zip(members.values()) {
        let clients = sorter.clients();
        are_same(format_args!("the clients of {role}'s sorter"), clients.keys(), expected.keys())?;
        for ((id, client), held) in clients.iter().zip(expected.values()) {
            let whose = format_args!("what {role}'s sorter has for {id}");
            account_matches(whose, &client.account, held)?;
            let wants_offers = allocator.frameworks().get(id).is_some_and(|it| {
                it.active
                    && it.profile.roles.contains(role)
                    && !it.profile.suppressed.contains(role)
            });
            check!(
                client.active == wants_offers,
                "{id} {} active in {role}'s sorter, but it {} open to offers as {role}",
                is_or_not(client.active),
                is_or_not(wants_offers)
            );
        }
    }
    for (id, framework) in allocator.frameworks().iter() {
        let roles = members.iter().filter(|(_, it)| it.contains_key(id)).map(|(role, _)| role);
        are_same(format_args!("the roles that track {id}"), &framework.tracked, roles)?;
    }
    Ok(())
}

fn role_sorter_matches(allocator: &Allocator, members: &Members) -> Result {
    let held_by = |roles: Vec<&Role>| -> Result<ByAgent> {
        let mut held = ByAgent::new();
        for (&agent, resources) in
            roles.into_iter().flat_map(|role| members[role].values().flatten())
        {
            held.entry(agent).or_default().add(resources)?;
        }
        Ok(held)
    };
    let sorter = allocator.role_sorter();
    are_same("the role sorter's clients", sorter.clients().keys(), members.keys())?;
    for (role, client) in sorter.clients().iter() {
        check!(client.active, "{role} is not active in the role sorter");
        let whose = format_args!("what the role sorter has for {role}");
        account_matches(whose, &client.account, &held_by(vec![role])?)?;
    }
    let parents: BTreeSet<Role> = members.keys().flat_map(Role::ancestors).collect();
    are_same("the role sorter's parent roles", sorter.groups().map(|(role, _)| role), &parents)?;
    for (role, account) in sorter.groups() {
        let whose = format_args!("what the role sorter has for {role} and its subroles");
        account_matches(
            whose,
            account,
            &held_by(members.keys().filter(|it| it.is_within(role)).collect())?,
        )?;
    }
    Ok(())
}
