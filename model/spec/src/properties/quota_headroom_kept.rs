use crate::prelude::*;

/// A cycle that grants beyond a guarantee leaves enough free for all of them.
pub const PROPERTY: Property = Property {
    name: "quota-headroom-kept",
    kind: Kind::Always,
    summary: "No allocation cycle gives away what is needed for the unmet guarantees",
    steps: &[Step::Quota(keeps_headroom)],
    states: &[],
};

fn keeps_headroom(step: &QuotaStep) -> Judgement {
    let needed = step.after.shortfalls(step.quotas);
    let mut has_judged = false;
    for role in step.after.allocated.keys() {
        let beyond = step.gain(role).saturating_sub(&step.before.shortfall(step.quotas, role));
        for (name, amount) in beyond.iter() {
            let (free, needed) = (step.after.free.get(name), needed.get(name));
            has_judged |= step.quotas.values().any(|it| !it.guarantees.get(name).is_zero());
            check!(
                free >= needed,
                "a cycle gives {role} {amount} {name} beyond any guarantee, which leaves {free} \
                 free, but the unmet guarantees need {needed}"
            );
        }
    }
    Ok(Judged::when(has_judged))
}
