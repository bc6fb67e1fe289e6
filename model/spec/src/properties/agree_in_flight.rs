use crate::prelude::*;

/// The owner's total, with the operations on their way to it, equals a copy with the results on
/// their way to that.
///
/// Exempt: a copy of another version, or across a broken connection, or with a request for a
/// snapshot on the way, and any copy beyond such a one.
pub const PROPERTY: Property = Property {
    name: "agree-in-flight",
    kind: Kind::Always,
    summary: "An owner's total and the master's view differ only by the messages between them",
    steps: &[],
    states: &[State::Pool(copies_agree)],
};

fn copies_agree(path: &PoolPath) -> Judgement {
    let mut judged = Judged::Nothing;
    for last in 0..path.hops.len() {
        match agrees(path, &path.hops[..=last])? {
            Judged::Holds => judged = Judged::Holds,
            Judged::Nothing => break,
        }
    }
    Ok(judged)
}

/// Judges the copy at the end of these hops.
fn agrees(&PoolPath { agent, pool, owner, .. }: &PoolPath, hops: &[Hop]) -> Judgement {
    let copy = hops[hops.len() - 1].copy;
    let is_agents = matches!(pool, Pool::Provider(_)) && hops.len() == 1;
    let name = if is_agents { "the agent's copy" } else { "the master's view" };
    let Some(version) = owner.version.filter(|_| owner.version == copy.version) else {
        return Ok(Judged::Nothing);
    };
    // The owner's next snapshot will replace the copy, and refuse all that follows.
    if hops.iter().any(|hop| hop.towards_owner.asks_for_snapshot) {
        return Ok(Judged::Nothing);
    }
    let cannot =
        |why| FailedCheck(format!("{agent}: a change of the {pool} pool cannot arrive: {why}"));
    let mut owned = owner.total.clone();
    let speculative = hops.iter().flat_map(|hop| &hop.towards_owner.speculative);
    for (_, operation) in speculative.filter(|(stamp, _)| *stamp == version) {
        let consumed = Resources::sum(results::input(operation))?;
        let converted = Resources::sum(results::output(operation).unwrap_or_default())?;
        owned.apply(&Conversion { consumed, converted }).map_err(cannot)?;
    }
    let (mut copied, mut awaited) = (copy.total.clone(), copy.awaited.clone());
    for (id, converted) in hops.iter().rev().flat_map(|hop| &hop.from_owner.results) {
        if let Some(consumed) = awaited.remove(id) {
            copied.apply(&Conversion { consumed, converted: converted.clone() }).map_err(cannot)?;
        }
    }
    check!(
        owned.same_as(&copied),
        "{agent}: at {version} of the {pool} pool, with all that is on its way, its owner has {}, \
         but {name} is {}",
        shown(&owned),
        shown(&copied)
    );
    Ok(Judged::Holds)
}
