//! Work under a fault with two of a thing, since a handler that is right for one may mix up two.

use itertools::iproduct;
use reckon_cluster::Budget;
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::draft::{Draft, Framework};
use super::work::Work;

#[derive(Clone, Copy, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
enum Two {
    Agents,
    Frameworks,
    Roles,
    Tasks,
    Operations,
    Providers,
    Offers,
}

pub fn of_one_thing() -> Vec<Draft> {
    let works = [Work::Offers, Work::Reservations].into_iter().chain(Work::MAIN);
    let all = iproduct!(works, Budget::of_faults(), Two::iter());
    all.filter_map(|(work, fault, two)| with_two(work, fault, two)).collect()
}

/// `None` if the work has no such thing, or has two already.
fn with_two(work: Work, fault: Budget, two: Two) -> Option<Draft> {
    let is_larger = matches!(two, Two::Tasks | Two::Operations | Two::Offers);
    let mut draft = work.under(fault, 1 + u32::from(is_larger));
    match (two, work.budgets()) {
        (Two::Agents, _) => draft.agents.push(draft.agents[0].clone()),
        (Two::Frameworks, _) => divide(&mut draft, work),
        (Two::Roles, _) => {
            draft.frameworks.push(Framework::in_role("c"));
            draft.agents[0].add("mem(c):1");
        }
        (Two::Tasks, &[budget @ (Budget::Launch | Budget::ExecutorLaunch)])
        | (Two::Operations, &[budget @ Budget::Operation(_)]) => draft.allow(budget, 2),
        (Two::Tasks | Two::Operations, _) | (Two::Offers, []) => return None,
        (Two::Providers, _) => {
            let providers = &mut draft.agents[0].providers;
            providers.push(providers.first()?.clone());
        }
        (Two::Offers, _) => drop(draft.bounds.insert("offers", 2)),
    }
    let two: &str = two.into();
    Some(suffixed(draft, &format!("two-{two}"), &format!("with two {two}")))
}

/// A second framework in the same role takes every other budget.
fn divide(draft: &mut Draft, work: Work) {
    draft.frameworks.push(draft.frameworks[0].clone());
    for (place, budget) in work.budgets().iter().enumerate() {
        draft.frameworks[1 - place % 2].may.remove(budget.name());
    }
}

pub fn of_everything() -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (work, fault) in iproduct!(Work::MAIN, Budget::of_faults()) {
        let mut draft = work.under(fault, 1);
        divide(&mut draft, work);
        draft.agents.push(draft.agents[0].clone());
        drafts.push(suffixed(draft, "divided", "on two agents, divided between two frameworks"));
    }
    for (agents, fault) in iproduct!(2..=3, Budget::of_faults()) {
        let mut draft = Work::Tasks.under(fault, 1);
        draft.agents = vec![draft.agents[0].clone(); agents];
        draft.frameworks.push(draft.frameworks[0].clone());
        let words = format!("for each of two frameworks on {agents} agents");
        drafts.push(suffixed(draft, &format!("{agents}a2f"), &words));
    }
    drafts
}

fn suffixed(draft: Draft, name: &str, words: &str) -> Draft {
    let (name, title) = (format!("{}-{name}", draft.name), format!("{}, {words}", draft.title));
    draft.named(name, title)
}
