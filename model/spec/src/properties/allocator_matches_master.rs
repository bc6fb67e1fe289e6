use reckon_protocol::allocator::Weight;

use crate::prelude::*;

/// Both have the same agents, frameworks, roles, quotas and weights. The target is the view. What
/// is allocated is exactly the offers and the use.
///
/// Exempt: states with something queued between the two.
pub const PROPERTY: Property = Property {
    name: "allocator-matches-master",
    kind: Kind::Always,
    summary: "With nothing queued between them, the allocator's books equal the master's",
    steps: &[],
    states: &[State::Books(books_match)],
};

fn books_match(allocator: &Books, master: &Books) -> Judgement {
    for (agent, kept, known) in paired(&allocator.agents, &master.agents) {
        let (kept, known) = in_both(agent, kept, known)?;
        agent_matches(*agent, kept, known)?;
    }
    for (id, kept, known) in paired(&allocator.frameworks, &master.frameworks) {
        let ((kept, is_active), (known, is_connected)) = in_both(id, kept, known)?;
        activity_matches(id, *is_active, *is_connected)?;
        check!(
            kept == known,
            "{id}: the allocator has it with {}, but the master with {}",
            described(kept),
            described(known)
        );
    }
    for (role, kept, known) in paired(&allocator.quotas, &master.quotas) {
        let [kept, known] = [kept, known].map(|it| it.cloned().unwrap_or_default());
        check!(kept == known, "{role}: the allocator has {kept}, but the registry has {known}");
    }
    for (role, kept, known) in paired(&allocator.weights, &master.weights) {
        let [kept, known] = [kept, known].map(|it| it.unwrap_or(&Weight::ONE).0 as f64 / 1000.0);
        check!(
            kept == known,
            "{role}: its weight is {kept} in the allocator, but {known} in the registry"
        );
    }
    check!(
        allocator.paused == master.paused,
        "the allocator {} paused, but the master {} waiting for agents to return",
        is_or_not(allocator.paused),
        is_or_not(master.paused)
    );
    Ok(Judged::when(!master.agents.is_empty()))
}

fn in_both<A, M>(id: impl Display, kept: Option<A>, known: Option<M>) -> Result<(A, M)> {
    let (has, lacks) =
        if kept.is_some() { ("allocator", "master") } else { ("master", "allocator") };
    kept.zip(known)
        .ok_or_else(|| FailedCheck(format!("{id}: the {has} has it, but the {lacks} does not")))
}

fn activity_matches(id: impl Display, kept: bool, known: bool) -> Result {
    check!(
        kept == known,
        "{id}: it {} active in the allocator, but it {} in the master",
        is_or_not(kept),
        is_or_not(known)
    );
    Ok(())
}

fn agent_matches(agent: AgentId, kept: &AgentBook, known: &AgentBook) -> Result {
    check!(
        kept.target.same_as(&known.target),
        "{agent}: the allocator's target is {}, but the master's view is {}",
        shown(&kept.target),
        shown(&known.target)
    );
    let nothing = Resources::new();
    for ((framework, role), kept, known) in paired(&kept.held, &known.held) {
        let (kept, known) = (kept.unwrap_or(&nothing), known.unwrap_or(&nothing));
        check!(
            kept.same_as(known),
            "{agent}: the allocator has {} for {framework} as {role}, but the master's offers, tasks \
             and operations hold {}",
            shown(kept),
            shown(known)
        );
    }
    check!(
        kept.epoch == known.epoch,
        "{agent}: the allocator grants in {}, but the master is in {}",
        kept.epoch,
        known.epoch
    );
    activity_matches(agent, kept.active, known.active)
}
